"""make deb."""

import re

import pytest

from installation import Installation, InstallationChecks, files_in, output

pytestmark = pytest.mark.usefixtures("network")


@pytest.fixture(scope="module")
def root(package, tmp_path_factory):
    directory = tmp_path_factory.mktemp("package") / "root"
    output("dpkg-deb", "--raw-extract", package, directory)
    return directory


@pytest.fixture(scope="module")
def installation(root):
    return Installation(root / "usr", sysroot=root)


class TestPackage(InstallationChecks):
    pass


def test_it_depends_on_the_owner_of_each_library_that_it_needs(package, root):
    binaries = [path for path in files_in(root) if path.read_bytes().startswith(b"\x7fELF")]
    needed = set(re.findall(r"Shared library: \[(.*)\]", output("readelf", "-d", *binaries)))
    depends = output("dpkg-deb", "--field", package, "Depends")
    names = [entry.split()[0] for entry in depends.split(",")]
    names.remove("python3")
    architecture = output("dpkg-deb", "--field", package, "Architecture").strip()
    owned = output("dpkg-query", "--listfiles", *(f"{name}:{architecture}" for name in names))
    assert any(name.startswith("librocksdb") for name in needed)
    assert needed <= {path.rpartition("/")[2] for path in owned.splitlines()}


def test_its_files_are_roots_and_match_their_sums(package, root):
    for line in output("dpkg-deb", "--contents", package).splitlines():
        assert re.match(r"(drwxr-xr-x|-rwxr-xr-x|-rw-r--r--|lrwxrwxrwx) root/root ", line)
    output("md5sum", "--check", "--quiet", "DEBIAN/md5sums", cwd=root)


def test_it_enables_no_service(root):
    assert {path.name for path in root.iterdir()} == {"DEBIAN", "usr"}
    assert not list(root.rglob("*.wants"))
    verbs = re.findall(r"systemctl (?:--\S+ )*(\S+)", (root / "DEBIAN/postinst").read_text())
    assert verbs == ["daemon-reload"]


def test_a_program_built_on_it_gets_no_rpath(root):
    assert "rpath" not in (root / "usr/lib/pkgconfig/keyway.pc").read_text()
