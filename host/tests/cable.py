"""A veth from the tests' own network namespace to a server's."""

import contextlib
import ctypes
import itertools
import os
import subprocess

import pytest

from namespaces import Namespace
from server import TIMEOUT

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)
NUMBERS = itertools.count()


def shell(command):
    script = f"PATH=$PATH:/usr/sbin:/sbin; {command}"
    subprocess.run(["sh", "-ec", script], check=True, timeout=TIMEOUT)


@contextlib.contextmanager
def own_network():
    """Puts this thread, and all that it starts, in a new network namespace. Says if it could."""
    with open("/proc/thread-self/ns/net") as outside:
        # Leave only if there is a way back.
        if LIBC.setns(outside.fileno(), CLONE_NEWNET) != 0 or LIBC.unshare(CLONE_NEWNET) != 0:
            yield False
            return
        try:
            shell("ip link set lo up")
            yield True
        finally:
            assert LIBC.setns(outside.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())


class Cable(contextlib.AbstractContextManager):
    """Programs run with `prefix` have its far end, `interface`, and may serve `host` there.

    Make it inside `own_network`. Linux drops what arrives at the far end, so a request is answered
    only if the server itself took it from the interface.
    """

    interface = "wire0"

    def __init__(self):
        number = next(NUMBERS) % (1 << 16)
        subnet, self._near = f"10.{number >> 8}.{number & 255}", f"cable{number}"
        self.host, self.address = f"{subnet}.1", f"{subnet}.1/24"
        self._far = Namespace()
        self.prefix = self._far.prefix
        made = self._far.attempt(
            "ip tuntap add probe mode tap; ip link set lo up;"
            "echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6 || true;"
            "echo 0 >/proc/sys/net/ipv4/conf/all/rp_filter;"
            f"ip link add name {self.interface} arp off type veth"
            f" peer name {self._near} netns /proc/{os.getpid()}/ns/net;"
            f"echo 1 >/proc/sys/net/ipv4/conf/{self.interface}/rp_filter;"
            f"ip link set {self.interface} up"
        )
        if made.returncode != 0:
            self.__exit__()
            pytest.skip(f"needs a TAP and a veth in a namespace: {made.stderr}")
        # Without offloads, frames are as they would be on a real cable.
        shell(
            f"echo 1 >/proc/sys/net/ipv6/conf/{self._near}/disable_ipv6 || true;"
            f"ethtool -K {self._near} tx off >/dev/null;"
            f"ip address add {subnet}.2/24 dev {self._near}; ip link set {self._near} up"
        )

    def __exit__(self, *details):
        self._far.__exit__(*details)

    def hand_to_linux(self):
        """Once the server has gone, lets Linux tell its clients so, as it would on a socket."""
        device = f"dev {self.interface}"
        self._far.run(f"ip link set {device} arp on; ip address add {self.address} {device}")
