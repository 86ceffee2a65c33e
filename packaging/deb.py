"""Packs a build as a Debian package: deb.py BUILD OUTPUT_DIRECTORY COMPRESSION"""

import email.utils
import gzip
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tree
import units

DEBIAN = tree.HERE / "debian"
SCRIPTS = ("postinst", "prerm", "postrm")


def output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.check_output(command, cwd=cwd, text=True).strip()


def source_time() -> int:
    """That of the last commit, if there is one."""
    if (tree.CHECKOUT / ".git").exists():
        return int(output("git", "log", "-1", "--format=%ct", cwd=tree.CHECKOUT))
    return int(time.time())


def filled(template: str, values: dict[str, str]) -> str:
    text = (DEBIAN / template).read_text()
    for name, value in values.items():
        text = text.replace(f"@{name}@", value)
    return text


def compress(path: Path) -> None:
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    path.unlink()


def follow_policy(usr: Path, values: dict[str, str]) -> None:
    """What Debian wants of a package, beyond an ordinary prefix."""
    compiler = usr / "bin/keyway-firmware"
    shebang, archive = compiler.read_bytes().split(b"\n", 1)
    # As long as before, since the archive's offsets count from the start of the file.
    compiler.write_bytes(b"#!/usr/bin/python3".ljust(len(shebang)) + b"\n" + archive)
    changelog = usr / tree.DOC / "changelog"
    changelog.write_text(filled("changelog", values))
    for path in (changelog, *tree.files_in(usr / "share/man")):
        compress(path)
    tree.copy(DEBIAN / "lintian-overrides", usr / "share/lintian/overrides/keyway")
    tree.set_modes(usr)


def library_dependencies(work: Path, root: Path) -> str:
    (work / "debian/control").touch()  # dpkg-shlibdeps wants a source package around it
    binaries = filter(tree.is_elf, tree.files_in(root))
    found = output("dpkg-shlibdeps", "-O", "--warnings=0", *binaries, cwd=work)
    return found.removeprefix("shlibs:Depends=")


def write_control_files(root: Path, values: dict[str, str]) -> None:
    files = [path for path in tree.files_in(root / "usr") if not path.is_symlink()]
    kilobytes = sum(-(-path.stat().st_size // 1024) for path in files)
    values = values | {"SIZE": str(kilobytes)}
    control = root / "DEBIAN"
    for name in ("control", "shlibs", "triggers", *SCRIPTS):
        (control / name).write_text(filled(name, values))
        (control / name).chmod(0o755 if name in SCRIPTS else 0o644)
    sums = (f"{hashlib.md5(p.read_bytes()).hexdigest()}  {p.relative_to(root)}\n" for p in files)
    (control / "md5sums").write_text("".join(sums))


def main() -> None:
    build, directory, compression = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    os.umask(0o022)
    moment = int(os.environ.setdefault("SOURCE_DATE_EPOCH", str(source_time())))
    maintainer = (
        os.environ.get("DEBFULLNAME", "Keyway"),
        os.environ.get("DEBEMAIL", "packager@keyway.invalid"),
    )
    values = {
        # Each commit's package is newer than the last, so apt will upgrade to it.
        "VERSION": tree.version(build) + time.strftime("+%Y%m%d.%H%M%S", time.gmtime(moment)),
        "ARCHITECTURE": output("dpkg", "--print-architecture"),
        "MAINTAINER": "{} <{}>".format(*maintainer),
        "DATE": email.utils.formatdate(moment).replace("-0000", "+0000"),
        "SONAME": (build / "lib/libkeyway.so").readlink().suffix.lstrip("."),
        "UNITS": " ".join(f"{name}.service" for name in units.SERVICES),
    }
    package = directory / f"keyway_{values['VERSION']}_{values['ARCHITECTURE']}.deb"
    with tempfile.TemporaryDirectory() as work:
        root = Path(work, "debian/keyway")
        (root / "DEBIAN").mkdir(parents=True)
        tree.lay_out(build, Path("/usr"), root / "usr")
        follow_policy(root / "usr", values)
        values["LIBRARIES"] = library_dependencies(Path(work), root)
        write_control_files(root, values)
        directory.mkdir(parents=True, exist_ok=True)
        output("dpkg-deb", "--root-owner-group", f"-Z{compression}", "--build", root, package)
    if directory == build:
        for older in set(build.glob("keyway_*.deb")) - {package}:
            older.unlink()
    print(package)


if __name__ == "__main__":
    main()
