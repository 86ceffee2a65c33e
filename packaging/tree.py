"""Lays out an installation's files in a directory, for install.py and deb.py."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import manual
import units

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent
DOC = Path("share/doc/keyway")
DPDK_PLUGIN = Path("lib/libkeyway-dpdk.so")
STRIP = ["strip", "--strip-unneeded", "--remove-section=.comment"]


def is_elf(path: Path) -> bool:
    if path.is_symlink():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def files_in(directory: Path) -> list[Path]:
    return sorted(path for path in directory.rglob("*") if path.is_symlink() or path.is_file())


def introspect(build: Path, topic: str) -> Any:
    return json.loads((build / f"meson/meson-info/intro-{topic}.json").read_text())


def version(build: Path) -> str:
    return str(introspect(build, "projectinfo")["version"])


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target, follow_symlinks=False)


def copy_build(build: Path, tree: Path) -> None:
    """build/ is a prefix too. Meson's list leaves out what older builds put there."""
    names = {Path(path).relative_to(build) for path in introspect(build, "installed").values()}
    if (build / "dpdk-found").read_text().startswith("/"):
        names.discard(DPDK_PLUGIN)
        print("Leaving out --device dpdk, since this build's DPDK is the toolchain's.")
        print("To have it, install libdpdk-dev first.")
    for name in names:
        copy(build / name, tree / name)
    # This also drops the debugging information, which names the checkout.
    subprocess.run([*STRIP, *filter(is_elf, files_in(tree))], check=True)


def relocate_pkg_config(file: Path, prefix: Path) -> None:
    text = re.sub(r"(?m)^prefix=.*", lambda _: f"prefix={prefix}", file.read_text())
    if prefix == Path("/usr"):
        text = text.replace(" -Wl,-rpath,${libdir}", "")
    file.write_text(text)


def copy_documents(doc: Path) -> None:
    copy(CHECKOUT / "README.md", doc / "README.md")
    copy(HERE / "copyright", doc / "copyright")
    for page in files_in(CHECKOUT / "docs"):
        copy(page, doc / page.relative_to(CHECKOUT))
    for example in (CHECKOUT / "host/apps/spin/spin.c", HERE / "systemd/vfio.conf"):
        copy(example, doc / "examples" / example.name)


def set_modes(tree: Path) -> None:
    """Whatever the umask."""
    for path in (tree, *tree.rglob("*")):
        if not path.is_symlink():
            runs = path.parent in (tree / "bin", tree / "libexec")
            path.chmod(0o755 if runs or path.is_dir() else 0o644)


def lay_out(build: Path, prefix: Path, tree: Path) -> None:
    """Fills `tree` with the files that are to be found in `prefix`."""
    copy_build(build, tree)
    relocate_pkg_config(tree / "lib/pkgconfig/keyway.pc", prefix)
    copy_documents(tree / DOC)
    programs = [build / "bin" / path.name for path in files_in(tree / "bin")]
    manual.write_pages(programs, version(build), prefix / DOC, tree / "share/man/man1")
    units.write_units(prefix, tree / "lib/systemd/system")
    set_modes(tree)
