"""Runs a program without root, and kills it at any system call that is not allowed.

confined.py ALLOWED,... DENIED,... PROGRAM [ARGUMENT]...   A denied call fails with EPERM.
"""

import ctypes
import errno
import os
import sys

NOBODY = 65534
KILL_PROCESS, FAIL, ALLOW = map(ctypes.c_uint32, (0x80000000, 0x50000 | errno.EPERM, 0x7FFF0000))

if __name__ == "__main__":
    allowed, denied, *command = sys.argv[1:]
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(KILL_PROCESS))
    actions = dict.fromkeys(allowed.split(","), ALLOW) | dict.fromkeys(denied.split(","), FAIL)
    for name, action in actions.items():
        number = seccomp.seccomp_syscall_resolve_name(name.encode())
        assert number < 0 or seccomp.seccomp_rule_add(rules, action, number, 0) == 0, name
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    assert seccomp.seccomp_load(rules) == 0
    os.execv(command[0], command)
