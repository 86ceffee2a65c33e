"""Installs a build in a prefix, or removes it again."""

import argparse
import contextlib
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import tree

MANIFEST = Path("share/keyway/installed-files")
OWN_DIRECTORIES = (tree.DOC, MANIFEST.parent)


def checked_prefix(text: str) -> Path:
    if not text:
        sys.exit("PREFIX is empty. Name a directory, such as /usr/local.")
    prefix = Path(os.path.abspath(os.path.expanduser(text)))
    if odd := re.search(r"[^A-Za-z0-9/._+-]", str(prefix)):
        sys.exit(
            f"PREFIX {str(prefix)!r} has {odd[0]!r}. Units and pkg-config's flags will hold it,"
            " so use only letters, digits and / . _ + -"
        )
    return prefix


def listed(root: Path) -> set[Path]:
    """What the last installation put in `root`."""
    if not (root / MANIFEST).exists():
        return set()
    names = set(map(Path, (root / MANIFEST).read_text().splitlines()))
    for name in names:
        if name.is_absolute() or ".." in name.parts or not name.parts:
            sys.exit(f"{root / MANIFEST} is damaged: it lists '{name}', which is no file of {root}")
    return names


def write_manifest(root: Path, names: set[Path]) -> None:
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"{name}\n" for name in sorted(names))
        file.flush()
        os.chmod(file.name, 0o644)
        replace(Path(file.name), root / MANIFEST)


def replace(source: Path, target: Path) -> None:
    """In one step, so that a running server keeps its old program, and none starts half of one."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        shutil.copy(source, partial, follow_symlinks=False)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def install(build: Path, prefix: Path, root: Path) -> None:
    if root.resolve() == build.resolve():
        sys.exit(f"PREFIX is the build's own directory, {build}. Name another.")
    os.umask(0o022)
    old = listed(root)
    with tempfile.TemporaryDirectory() as directory:
        staged = Path(directory)
        tree.lay_out(build, prefix, staged)
        new = {path.relative_to(staged) for path in tree.files_in(staged)}
        # First, so that an installation that fails part of the way can be removed.
        write_manifest(root, old | new)
        for name in sorted(new):
            replace(staged / name, root / name)
    for name in old - new:
        (root / name).unlink(missing_ok=True)
    write_manifest(root, new)
    print(f"Installed Keyway {tree.version(build)} in {root}")


def remove(root: Path) -> None:
    names = listed(root)
    if not names:
        sys.exit(f"`make install` has put nothing in {root}: there is no {MANIFEST}")
    for name in (*names, MANIFEST):
        (root / name).unlink(missing_ok=True)
    for directory in sorted({parent for name in names for parent in name.parents}, reverse=True):
        if any(map(directory.is_relative_to, OWN_DIRECTORIES)):
            with contextlib.suppress(OSError):  # it holds someone else's file
                (root / directory).rmdir()
    print(f"Removed Keyway from {root}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", required=True, help="where the files will be used")
    parser.add_argument("--destdir", default="", help="a directory that stands for /")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--build", type=Path, help="install this")
    action.add_argument("--remove", action="store_true")
    arguments = parser.parse_args()
    prefix = checked_prefix(arguments.prefix)
    root = Path(os.path.expanduser(arguments.destdir) or "/") / prefix.relative_to("/")
    try:
        if arguments.remove:
            remove(root)
        else:
            install(arguments.build, prefix, root)
    except OSError as error:
        advice = ". Use sudo, or another PREFIX" if isinstance(error, PermissionError) else ""
        sys.exit(f"{error.filename2 or error.filename or root}: {error.strerror}{advice}")


if __name__ == "__main__":
    main()
