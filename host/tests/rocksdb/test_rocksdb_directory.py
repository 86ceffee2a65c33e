"""Which directories keyway-rocksdb opens, and how it refuses the others."""

import pytest

import format_version_1
from rocksdb_disk import PROGRAM, SmallDisk, connect, contents, serving
from server import free_port, run


def write(directory, files):
    for name, data in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(data)


def everything_in(directory):
    paths = [directory, *directory.rglob("*")]
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


def refusal(directory, prefix=()):
    result = run(PROGRAM, "--port", free_port(), "--dir", directory, prefix=prefix)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert str(directory) in line
    return line


def test_a_version_1_directory_is_read(variant, tmp_path):
    write(tmp_path, format_version_1.FILES)
    with serving(variant, tmp_path) as (server, _):
        for database, expected in format_version_1.CONTENTS.items():
            with connect(server, database) as client:
                assert contents(client) == expected
        with connect(server, 15) as client:
            assert client.pexpiretime("expiring") == format_version_1.EXPIRY


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            format_version_1.FILES | {"FORMAT": b"keyway-rocksdb format 2\nmore\n"},
            "has format version 2, and this release reads version 1",
        ),
        ({"FORMAT": b"1\n"}, "is not a keyway-rocksdb directory"),
        ({"dump.rdb": b"REDIS0010"}, "is not a keyway-rocksdb directory"),
        ({"data/CURRENT": b"MANIFEST-000001\n"}, "is not a keyway-rocksdb directory"),
        ({"FORMAT": b"keyway-rocksdb format 1\n"}, "data is missing"),
    ],
    ids=["newer", "unknown-marker", "foreign", "no-marker", "no-data"],
)
def test_a_refused_directory_is_untouched(tmp_path, files, cause):
    write(tmp_path, files)
    before = everything_in(tmp_path)
    assert cause in refusal(tmp_path)
    assert everything_in(tmp_path) == before


def test_a_directory_in_use_is_refused(variant, tmp_path):
    with serving(variant, tmp_path) as (_, client):
        client.set("a", "1")
        before = set(tmp_path.rglob("*"))
        assert "is in use by another process" in refusal(tmp_path)
        assert set(tmp_path.rglob("*")) == before
        assert client.incr("a") == 2


def test_an_unwritable_directory_is_refused(tmp_path):
    with SmallDisk(tmp_path, 8) as disk:
        for name in ("old", "empty"):
            (disk.outside / name).mkdir()
        write(disk.outside / "old", format_version_1.FILES)
        disk.run(f"mount -o remount,bind,ro '{tmp_path}'")
        for name in ("old", "empty", "missing"):
            assert "Read-only file system" in refusal(tmp_path / name, disk.prefix)


def test_a_new_directory_on_a_nearly_full_disk_is_refused(tmp_path):
    with SmallDisk(tmp_path, 1) as disk:
        assert "No space left on device" in refusal(tmp_path / "new", disk.prefix)


@pytest.mark.parametrize(
    "files",
    [
        {"FORMAT.new": b"keyway-ro"},
        {"FORMAT.new": b"keyway-rocksdb format 1\n", "data/MANIFEST-000001": b"\x01\x02"},
    ],
    ids=["marker", "manifest"],
)
def test_a_creation_that_was_cut_short_is_finished(variant, tmp_path, files):
    write(tmp_path, files)
    with serving(variant, tmp_path) as (_, client):
        assert client.incr("a") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["FORMAT", "data"]
    assert (tmp_path / "FORMAT").read_bytes() == b"keyway-rocksdb format 1\n"
