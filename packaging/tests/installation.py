"""Installs a build with make, and checks an installation as its user would."""

import contextlib
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from memcached_client import Client, hit, store
from server import BUILD, TIMEOUT, Server

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLCHAIN = Path(os.environ.get("KEYWAY_TOOLCHAIN", CHECKOUT / ".toolchain"))
PAGE = (CHECKOUT / "docs/install.md").read_text()
SERVERS = ["keyway-memcached", "keyway-openflow", "keyway-rocksdb", "keyway-search"]
DEVICES = pytest.mark.parametrize("device", ["soft", "sim"])


def commands_under(heading):
    return re.search(rf"# {heading}\n.*?```sh\n(.*?)```", PAGE, re.DOTALL)[1]


def attempt(*command, **options):
    options = {"timeout": 5 * TIMEOUT, "capture_output": True, "text": True} | options
    return subprocess.run(list(map(str, command)), **options)


def output(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*arguments):
    """A command that uses the build as it is, since other tests are running it."""
    flags = "--no-print-directory", "--assume-old=all"
    return "make", "-C", CHECKOUT, *flags, f"BUILD={BUILD}", *arguments


def files_in(directory):
    return {path for path in directory.rglob("*") if path.is_symlink() or path.is_file()}


@contextlib.contextmanager
def public_directory():
    """Unlike pytest's, one that any user may enter."""
    with tempfile.TemporaryDirectory(prefix="keyway-") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


@dataclass(frozen=True)
class Installation:
    """`sysroot` stands for / if the files are not where they were meant to be."""

    prefix: Path
    sysroot: Path | None = None
    sources: tuple = (CHECKOUT, BUILD, TOOLCHAIN)

    @property
    def shell(self):
        """A command prefix for a user who has neither the checkout nor the toolchain."""
        settings = [f"PATH={self.prefix}/bin:/usr/bin:/bin"]
        settings += [f"PKG_CONFIG_PATH={self.prefix}/lib/pkgconfig"]
        if self.sysroot:
            settings += [f"PKG_CONFIG_SYSROOT_DIR={self.sysroot}"]
            settings += [f"LD_LIBRARY_PATH={self.prefix}/lib"]
        return "env", "-i", "-C", "/", *settings

    def run(self, *command):
        return output(*self.shell, *command)


class InstallationChecks:
    """What holds for any installation. A subclass's module has the fixture `installation`."""

    @DEVICES
    def test_it_serves_with_the_installed_firmware(self, installation, device):
        flags = (
            "--device",
            device,
            "--firmware",
            installation.prefix / "share/keyway/memcached.kwfw",
        )
        with (
            Server("keyway-memcached", *flags, prefix=installation.shell) as server,
            Client(server) as client,
            server.connect_udp() as udp,
        ):
            assert Path(f"/proc/{server.pid}/exe").resolve().is_relative_to(installation.prefix)
            assert client.ask(store(b"hello", b"world")) == b"STORED"
            header = b"\0\1\0\0\0\1\0\0"
            udp.send(header + b"get hello\r\n")
            assert udp.recv(100) == header + hit(b"hello", b"world") + b"END\r\n"
            client.send(b"stats keyway\r\n")
            assert b"STAT wire_dispatched 1\r\n" in list(client.lines_until(b"END\r\n"))

    @DEVICES
    def test_the_example_serves_on_the_shared_library(self, installation, example, device):
        flags = "--device", device, "--threads", 1
        with (
            Server(example, *flags, prefix=installation.shell) as server,
            Client(server) as long,
            server.connect_udp() as short,
        ):
            maps = Path(f"/proc/{server.pid}/maps").read_text()
            assert f"{installation.prefix}/lib/libkeyway.so.0" in maps

            def preemptions():
                long.send(b"stats\n")
                counters = dict(line.split() for line in long.lines_until(b"end\n"))
                return int(counters[b"preemptions_by_signal"])

            # The signal's handler and its thread-locals are what a shared library changes.
            for _ in range(100):
                long.send(b"write region 20000 ada\n")
                for _ in range(5):
                    short.send(b"none plain 1\n")
                    assert short.recv(100).startswith(b"done ")
                assert long.read(5) == b"done "
                while long.read(1) != b"\n":
                    pass
                if preemptions():
                    break
            assert preemptions()

    def test_the_compiler_needs_only_the_systems_python(self, installation, tmp_path):
        share, image = installation.prefix / "share/keyway", tmp_path / "image.kwfw"
        programs = share / "memcached_text.kw", share / "memcached_binary.kw"
        installation.run("keyway-firmware", "compile", *programs, "-o", image)
        assert image.read_bytes() == (share / "memcached.kwfw").read_bytes()

        capture = tmp_path / "empty.pcap"
        capture.write_bytes(bytes.fromhex("a1b2c3d4 0002 0004 0000000000000000 0000ffff 00000001"))
        assert "0 frames" in installation.run("keyway-firmware", "explain", "-U", 1, image, capture)

    def test_nothing_names_the_checkout_or_the_toolchain(self, installation):
        for path in files_in(installation.prefix):
            data = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
            for directory in installation.sources:
                assert os.fsencode(f"{directory}/") not in data, path
            if data.startswith(b"\x7fELF"):
                assert b".toolchain" not in data, path
                assert not re.search("RPATH|RUNPATH", output("readelf", "--dynamic", path)), path

    def test_the_servers_do_not_need_the_shared_library(self, installation):
        for name in SERVERS:
            needs = output("readelf", "--dynamic", installation.prefix / "bin" / name)
            assert "libc.so" in needs
            assert "libkeyway" not in needs
