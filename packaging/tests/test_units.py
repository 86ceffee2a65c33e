"""The systemd units, without a running systemd. slow/test_systemd.py boots one."""

import functools
import os
import re
import shutil
import socket
import sys
from pathlib import Path

import pytest

from installation import SERVERS, TOOLCHAIN, attempt, output, public_directory
from memcached_client import Client, hit, store
from server import TIMEOUT, Server, wait_until

pytestmark = pytest.mark.usefixtures("network")

STOCK_UNITS = TOOLCHAIN / "deploy/root/lib/systemd/system"
URING = "io_uring_setup,io_uring_enter,io_uring_register"
# What each server answers, and then says.
EXCHANGES = {
    "keyway-memcached": (store(b"k", b"v"), b"STORED\r\n"),
    "keyway-openflow": (b"", b"\4\0"),
    "keyway-rocksdb": (b"SET k v\r\n", b"+OK\r\n"),
    "keyway-search": (b"help\n", b"find "),
}


@pytest.fixture(params=["as installed", "with vfio.conf"])
def units(request, prefix, tmp_path):
    """The units' paths, and the most exposure, of 10, that systemd may find in them."""
    shutil.copytree(prefix / "lib/systemd/system", tmp_path, dirs_exist_ok=True)
    paths = sorted(tmp_path.iterdir())
    assert [path.stem for path in paths] == SERVERS
    if request.param == "as installed":
        return paths, 1.5
    for path in paths:
        os.mkdir(f"{path}.d")
        shutil.copy(prefix / "share/doc/keyway/examples/vfio.conf", f"{path}.d")
    return paths, 2.0


def analyze(*arguments):
    return attempt("env", f"SYSTEMD_UNIT_PATH={STOCK_UNITS}", "systemd-analyze", *arguments)


def test_systemd_finds_no_fault_in_them(units):
    result = analyze("verify", "--man=no", "--recursive-errors=no", *units[0])
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_systemd_finds_them_hardened(units):
    paths, most = units
    report = analyze("security", "--offline=true", *paths).stdout
    levels = re.findall(r"Overall exposure level for \S+: ([\d.]+)", report)
    assert len(levels) == report.count("Service runs under a transient non-root user") == len(paths)
    assert max(map(float, levels)) <= most


@functools.cache
def system_calls(name):
    if not name.startswith("@"):
        return {name}
    _, *lines = map(str.strip, output("systemd-analyze", "syscall-filter", name).splitlines())
    return set().union(*(system_calls(line) for line in lines if line and line[0] != "#"))


class Unit:
    """A unit's commands, under its filter of system calls, with its directories in `home`."""

    def __init__(self, prefix, name, home, denied=""):
        text = (prefix / f"lib/systemd/system/{name}.service").read_text()
        text = re.sub(rf" /(run|var/lib)/{name}", rf" {home}/\1", text).replace(" $FLAGS", "")
        self._text = text
        for directory in ("run", "var/lib"):
            (home / directory).mkdir(parents=True)
            (home / directory).chmod(0o777)
        (home / "var").chmod(0o755)
        allowed = set()
        for line in self.settings("SystemCallFilter"):
            calls = set().union(*map(system_calls, line.removeprefix("~").split()))
            allowed = allowed - calls if line.startswith("~") else allowed | calls
        confined = Path(__file__).with_name("confined.py")
        self.confine = sys.executable, "-S", confined, ",".join(allowed), denied

    def settings(self, name):
        return re.findall(rf"^{name}=(.*)", self._text, re.MULTILINE)

    def command(self, name):
        (line,) = self.settings(name)
        return line.split()


@pytest.fixture
def home():
    with public_directory() as directory:
        yield directory


def manager_at(address):
    manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    manager.settimeout(TIMEOUT)
    manager.bind(address.replace("@", "\0"))
    if not address.startswith("@"):
        os.chmod(address, 0o666)
    return manager


def start(unit, notify, *flags):
    prefix = "env", f"NOTIFY_SOCKET={notify}", *unit.confine
    return Server(*unit.command("ExecStart"), *flags, udp=False, prefix=prefix)


@pytest.mark.parametrize("name", SERVERS)
def test_each_server_gets_ready_and_serves_within_its_filter(prefix, home, name):
    request, reply = EXCHANGES[name]
    with (
        manager_at(f"@{home}") as manager,
        start(Unit(prefix, name, home), f"@{home}") as server,
    ):
        assert manager.recv(100) == b"READY=1"
        assert Path(f"/proc/{server.pid}/status").read_text().count("\nUid:\t0\t") == 0
        with Client(server) as client:
            client.send(request)
            assert client.read(len(reply)) == reply


@pytest.mark.parametrize(("device", "denied"), [("soft", ""), ("soft", URING), ("sim", "")])
def test_a_reload_upgrades_within_the_filter(prefix, home, device, denied):
    unit, notify = Unit(prefix, "keyway-memcached", home, denied), f"{home}/notify"
    flags = "--device", device, "--cpus", min(os.sched_getaffinity(0))
    with manager_at(notify) as manager, start(unit, notify, *flags) as server:
        assert manager.recv(100) == b"READY=1"
        with Client(server) as client:
            assert client.ask(store(b"k", b"v")) == b"STORED"
            for _ in range(2):
                assert "now serves" in output(*unit.confine, *unit.command("ExecReload"))
            client.send(b"get k\r\n")
            assert b"".join(client.lines_until(b"END\r\n")) == hit(b"k", b"v")
        server.stop()
        # systemd would hear only the main process, and warn of any other.
        manager.setblocking(False)
        with pytest.raises(BlockingIOError):
            manager.recv(100)


@pytest.mark.parametrize(
    ("name", "cause"), [("{}/absent", "No such file"), ("absent", "not a Unix socket's address")]
)
def test_a_server_that_cannot_tell_its_manager_says_so_and_serves(prefix, tmp_path, name, cause):
    setting = "env", f"NOTIFY_SOCKET={name.format(tmp_path)}"
    with (
        Server(prefix / "bin/keyway-memcached", prefix=setting) as server,
        Client(server) as client,
    ):
        wait_until(lambda: cause in server.output(), "it names the cause")
        assert client.ask(store(b"k", b"v")) == b"STORED"
