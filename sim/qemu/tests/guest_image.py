"""The guest's kernel, and an initramfs with busybox, VFIO's modules and the build's programs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from server import BIN_DIRS, TIMEOUT

UNPACKED = Path(os.environ.get("KEYWAY_GUEST", ".toolchain/guest")).resolve()
QEMU = UNPACKED / "bin" / "qemu-system-x86_64"
ROOT = UNPACKED / "root"
PROGRAMS = ["keyway-memcached", "keywayctl"]
MODULES = ["vfio*", "iommufd", "irqbypass", "tun"]


def kernel():
    found = list(ROOT.glob("boot/vmlinuz-*"))
    assert found, f"{ROOT} has no kernel: run `make test-vfio`"
    return found[0]


def shared_libraries(program):
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    return [Path(path) for path in re.findall(r"(/\S+) \(0x", listing)]


def contents():
    """The file on this machine for each path in the guest."""
    (busybox,) = ROOT.glob("**/bin/busybox")
    files = {"init": Path(__file__).with_name("init"), "bin/busybox": busybox}
    (modules,) = ROOT.glob("**/lib/modules/*")
    for name in MODULES:
        for module in modules.rglob(f"{name}.ko*"):
            files[f"lib/modules/{modules.name}/{module.name}"] = module
    programs = {f"bin/{name}": BIN_DIRS["plain"] / name for name in PROGRAMS}
    programs["usr/bin/setpriv"] = shutil.which("setpriv")  # busybox's cannot change the user
    for path, program in programs.items():
        files[path] = program
        files |= {str(library.relative_to("/")): library for library in shared_libraries(program)}
    return files


def make_initramfs(directory, amend=None):
    """`amend(tree)` may change the guest's files."""
    tree, archive = directory / "tree", directory / "initramfs"
    for path, source in contents().items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, tree / path)
    if amend:
        amend(tree)
    subprocess.run(
        "chmod -R a+rX . && find . | bin/busybox cpio -o -H newc -R 0:0 >../initramfs",
        shell=True,
        cwd=tree,
        check=True,
        capture_output=True,
        timeout=TIMEOUT,
    )
    shutil.rmtree(tree)
    return archive
