"""make install and make uninstall."""

import re
import shutil
import stat
from pathlib import Path

import pytest

from installation import Installation, InstallationChecks, attempt, files_in, make, output
from server import BUILD, Server

pytestmark = pytest.mark.usefixtures("network")

# Removing one of these, or changing what it takes, needs a new soversion.
EXPORTS = Path(__file__).with_name("exported-symbols").read_text().split()


@pytest.fixture(scope="module")
def installation(prefix):
    return Installation(prefix)


class TestPrefix(InstallationChecks):
    pass


def test_the_library_exports_the_headers_names_alone(prefix):
    library = prefix / "lib/libkeyway.so"
    assert "soname: [libkeyway.so.0]" in output("readelf", "--dynamic", library)
    symbols = output("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    assert set(symbols) == {"KEYWAY_0", *(f"{name}@@KEYWAY_0" for name in EXPORTS)}


def test_the_header_declares_what_the_library_exports(prefix, tmp_path):
    listing = tmp_path / "declarations"
    output("gcc", "-fsyntax-only", "-aux-info", listing, "-xc", prefix / "include/keyway.h")
    assert sorted(re.findall(r"keyway\.h:.*?(\w+) \(", listing.read_text())) == sorted(EXPORTS)


def test_each_flag_of_each_program_has_an_entry_in_its_man_page(prefix):
    commands = [[path.name] for path in (prefix / "bin").iterdir()]
    commands += [["keyway-firmware", "compile"], ["keyway-firmware", "explain"]]
    for program, *command in commands:
        name = "-".join([program, *command])
        page = (prefix / f"share/man/man1/{name}.1").read_text()
        page = re.sub(r"\\f[BIRP]|\\[/,&]", "", page).replace("\\-", "-")
        assert re.search(rf"\.SH NAME\n{name} - \w.* \w+", page)
        # An entry's tag is a line that holds the flag and none of its description.
        tags = re.findall(r"^\.TP\n(.*)\n[^.]", page, re.MULTILINE)
        described = {flag for tag in tags for flag in re.findall(r"--[\w-]+", tag)}
        usage = output(prefix / "bin" / program, *command, "--help")
        flags = set(re.findall(r"^ {2,6}(?:-\w(?: \w+)?, )?(--[\w-]+)", usage, re.MULTILINE))
        assert "--help" in flags
        assert flags <= described, name


def test_anyone_can_read_it_whatever_the_umask(prefix):
    for path in (prefix, *prefix.rglob("*")):
        runs = path.is_dir() or path.parent.name in ("bin", "libexec")
        assert stat.S_IMODE(path.stat().st_mode) == (0o755 if runs else 0o644), path


def test_destdir_reinstall_and_uninstall(prefix, tmp_path):
    destdir = tmp_path / "a root's $name"
    root = destdir / "opt/keyway"
    place = "PREFIX=/opt/keyway/", f"DESTDIR={destdir}".replace("$", "$$")
    shutil.copytree(prefix, root, symlinks=True)
    (root / "bin/keyway-of-an-older-version").touch()
    with (root / "share/keyway/installed-files").open("a") as manifest:
        print("bin/keyway-of-an-older-version", file=manifest)
    others = {root / "bin/another", root / "share/keyway/mine.kwfw"}
    for path in others:
        path.touch()

    with Server(root / "bin/keyway-memcached"):
        output(*make("install", *place))
    assert files_in(destdir) - others == {root / p.relative_to(prefix) for p in files_in(prefix)}
    assert "prefix=/opt/keyway\n" in (root / "lib/pkgconfig/keyway.pc").read_text()
    unit = (root / "lib/systemd/system/keyway-memcached.service").read_text()
    assert "ExecStart=/opt/keyway/bin/keyway-memcached " in unit
    assert not any(bytes(tmp_path) in path.read_bytes() for path in files_in(destdir))

    output(*make("uninstall", *place))
    assert files_in(destdir) == others
    assert not (root / "share/doc/keyway").exists()
    assert "has put nothing in" in attempt(*make("uninstall", *place)).stderr


def test_destdir_does_not_divert_the_build(tmp_path):
    assert output(*make("shell", f"DESTDIR={tmp_path}", "CMD=echo [$$DESTDIR]")) == "[]\n"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("", "PREFIX is empty"), ("/my programs", "has ' '"), ("/100%", "has '%'")],
)
def test_a_prefix_that_cannot_work_is_refused(tmp_path, name, cause):
    result = attempt(*make("install", f"PREFIX={name}", f"DESTDIR={tmp_path}"))
    assert result.returncode != 0
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_build_is_refused_as_a_prefix(tmp_path):
    (tmp_path / "link").symlink_to(BUILD)
    assert (
        "the build's own directory" in attempt(*make("install", f"PREFIX={tmp_path}/link")).stderr
    )


def test_a_damaged_manifest_removes_nothing(tmp_path):
    manifest, outside = tmp_path / "prefix/share/keyway/installed-files", tmp_path / "outside"
    manifest.parent.mkdir(parents=True)
    manifest.write_text("../outside\n")
    outside.touch()
    assert "is damaged" in attempt(*make("uninstall", f"PREFIX={tmp_path}/prefix")).stderr
    assert outside.exists()
