"""The package under dpkg and a running systemd, in the QEMU guest. The tests run in order."""

import contextlib
import re
import shutil
import socket
from pathlib import Path

import pytest

from guest import BOOT_TIMEOUT, PCI_ADDRESS, Guest, lay_cable
from guest_image import PROGRAMS, shared_libraries
from installation import PAGE, SERVERS, TOOLCHAIN, commands_under, output
from namespaces import Namespace
from server import BUILD
from wire_client import UDP_HEADER, Network

SYSTEMD = TOOLCHAIN / "deploy/root"
HELPERS = ["dpkg", "dpkg-deb", "dpkg-split", "tar", "install", "perl", "deb-systemd-invoke"]
UNITS = "*.target", "*.slice", "systemd-journald.service", "systemd-journald*.socket"
CACHE = "keyway-memcached"


def add(tree, source, path=None):
    target = tree / (path or Path(source).relative_to("/"))
    target.parent.mkdir(parents=True, exist_ok=True)
    if Path(source).is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copy(source, target)


def add_systemd(tree):
    """With its targets and its journal, but no service that sets a machine up."""
    units = (path for name in UNITS for path in SYSTEMD.glob(f"lib/systemd/system/{name}"))
    programs = ["lib/systemd/systemd", "lib/systemd/systemd-journald"]
    programs += ["bin/systemctl", "bin/journalctl"]
    for path in (*units, *(SYSTEMD / name for name in programs)):
        add(tree, path, path.relative_to(SYSTEMD))
    (libraries,) = SYSTEMD.glob("usr/lib/*/systemd")
    add(tree, libraries, libraries.relative_to(SYSTEMD))
    search = f"LD_LIBRARY_PATH={libraries}:{libraries.parent}"
    listing = output("env", search, "ldd", *(SYSTEMD / name for name in programs))
    for library in set(re.findall(r"=> (/\S+)", listing)):
        add(tree, library, library.removeprefix(str(SYSTEMD)).lstrip("/"))
    add(tree, "/usr/lib/os-release")
    (tree / "init").rename(tree / "shell")
    add(tree, Path(__file__).with_name("init"), "init")


def add_package(tree, package):
    """With dpkg, and the libraries that apt would install."""
    for name in PROGRAMS:
        (tree / "bin" / name).unlink()
    add(tree, package, "keyway.deb")
    helpers = [Path("/usr/bin", name) for name in HELPERS]
    for program in (*helpers, "/sbin/ldconfig", *Path("/usr/lib").glob("*/perl-base")):
        add(tree, program)
    for program in (*helpers[:-1], *(BUILD / "bin" / name for name in SERVERS)):
        for library in shared_libraries(program):
            add(tree, library)
    for name in ("var/lib/dpkg", "var/log", "var/tmp", "etc/default"):
        (tree / name).mkdir(parents=True)


@pytest.fixture(scope="module")
def client():
    with Namespace() as namespace:
        lay_cable(namespace)
        yield namespace


@pytest.fixture(scope="module")
def run(package, client, tmp_path_factory):
    """Runs commands in the guest as root, once it has installed the package."""

    def amend(tree):
        add_systemd(tree)
        add_package(tree, package)

    def run(commands):
        preamble = 'PATH=/usr/bin:/bin:/sbin; sudo() { "$@"; }'
        result = guest.attempt(f"{preamble}\n{commands}", BOOT_TIMEOUT)
        assert result.returncode == 0, (
            result.stdout + result.stderr + guest.attempt("journalctl -n 40; dmesg | tail").stdout
        )
        return result.stdout

    with contextlib.ExitStack() as stack:
        guest = Guest(tmp_path_factory.mktemp("guest"), client, "wire0", stack, amend)
        guest.bind()
        run("until systemctl is-active multi-user.target; do sleep 1; done")
        assert run("cat /proc/1/comm") == "systemd\n"
        run("/usr/bin/dpkg --force-depends --install /keyway.deb")
        yield run


def ask(run, port, request):
    return run(f"printf '{request}' | nc 127.0.0.1 {port}")


def show(run, unit, name):
    return run(f"systemctl show --value --property {name} {unit}").strip()


def test_installing_starts_and_enables_nothing(run):
    for unit in SERVERS:
        assert show(run, unit, "ActiveState") == "inactive"
        assert show(run, unit, "UnitFileState") == "disabled"


def test_the_cache_serves_confined_and_a_reload_keeps_its_items(run):
    # The guest has less memory than the page gives the cache.
    run(commands_under("Running under systemd").replace("-m 1024 -t 8", "-m 16 -t 2"))
    pid = show(run, CACHE, "MainPID")
    status = dict(line.split(":\t", 1) for line in run(f"cat /proc/{pid}/status").splitlines())
    assert "0" not in status["Uid"].split()
    assert (int(status["CapBnd"], 16), status["Seccomp"], status["NoNewPrivs"]) == (0, "2", "1")
    assert ask(run, 11211, r"set k 0 0 1\r\nv\r\n") == "STORED\r\n"
    assert "io_uring" in run(f"ls -l /proc/{pid}/fd")

    run(f"/usr/bin/dpkg --force-depends --install /keyway.deb; systemctl reload {CACHE}")
    run(f"systemctl reload {CACHE}")
    assert run(f"readlink /proc/{pid}/exe").endswith("(deleted)\n")
    assert show(run, CACHE, "MainPID") == pid
    assert "STAT upgrades 2\r\n" in ask(run, 11211, r"stats keyway\r\n")
    assert ask(run, 11211, r"get k\r\n") == "VALUE k 0 1\r\nv\r\nEND\r\n"


def test_a_failed_reload_leaves_the_old_program_serving(run):
    run(
        f"cd /usr/bin; mv {CACHE} good; printf '#!/bin/sh\\nexit 1\\n' >{CACHE}; chmod +x {CACHE};"
        f"if systemctl reload {CACHE}; then exit 1; fi; mv good {CACHE}"
    )
    assert ask(run, 11211, r"get k\r\n") == "VALUE k 0 1\r\nv\r\nEND\r\n"


def test_an_upgraded_server_that_crashes_is_started_again(run):
    first = show(run, CACHE, "MainPID")
    processes = run(f"cat /sys/fs/cgroup/system.slice/{CACHE}.service/cgroup.procs").split()
    (heir,) = set(processes) - {first}
    run(
        f"kill -KILL {heir}; until systemctl show {CACHE} | grep -x NRestarts=1; do sleep 1; done;"
        f"until systemctl is-active {CACHE}; do sleep 1; done"
    )
    assert ask(run, 11211, r"get k\r\n") == "END\r\n"


def test_a_stop_after_a_reload_answers_a_request_that_has_begun(run):
    run(f"echo 'FLAGS=\"--drain 60\"' >/etc/default/{CACHE}; systemctl restart {CACHE}")
    said = run(
        rf"""systemctl reload {CACHE}
        (
            printf 'get k\r\nset k 0 0 1\r\n'
            until grep -q END /tmp/said; do sleep 1; done
            systemctl stop --no-block {CACHE}
            while netstat -ltn | grep -q :11211; do sleep 1; done
            sleep 1
            printf 'v\r\n'
        ) | nc 127.0.0.1 11211 >/tmp/said
        systemctl stop {CACHE}
        cat /tmp/said"""
    )
    assert said == "END\r\nSTORED\r\n"
    assert (show(run, CACHE, "Result"), show(run, CACHE, "ExecMainStatus")) == ("success", "0")


def test_it_falls_back_to_epoll(run):
    drop_ins = f"/run/systemd/system/{CACHE}.service.d"
    setting = re.search(r"`(SystemCallFilter=.*?)`", PAGE)[1]
    run(
        f"mkdir -p {drop_ins}; printf '[Service]\\n{setting}\\n' >{drop_ins}/epoll.conf;"
        f"systemctl daemon-reload; systemctl restart {CACHE}; rm -r {drop_ins}"
    )
    assert ask(run, 11211, r"get k\r\n") == "END\r\n"
    assert "io_uring" not in run(f"ls -l /proc/{show(run, CACHE, 'MainPID')}/fd")


def test_the_other_servers_start_and_rocksdb_keeps_its_data(run):
    run("systemctl start keyway-rocksdb keyway-search keyway-openflow")
    assert "quit" in ask(run, 7700, r"help\n")
    assert ask(run, 6653, "").startswith("\4\0")
    assert ask(run, 6379, r"SET k v\r\n") == "+OK\r\n"
    run("systemctl restart keyway-rocksdb")
    assert ask(run, 6379, r"GET k\r\n") == "$1\r\nv\r\n"


def test_it_serves_and_reloads_on_a_card(run, client):
    # The guest has the group already, and no udev to set these modes.
    run(
        f"card={PCI_ADDRESS}; groupadd() {{ :; }}; chmod 666 /dev/vfio/vfio /dev/net/tun\n"
        + commands_under("On a card")
    )
    assert "\nUid:\t0\t" not in run(f"cat /proc/{show(run, CACHE, 'MainPID')}/status")
    with contextlib.ExitStack() as sockets:
        network = Network(client, 11211, sockets)
        assert network.memcache(4).set("k", b"v")
        run(f"systemctl reload {CACHE}")
        udp = network.connect(4, socket.SOCK_DGRAM)
        with network.counting(wire_dispatched=1):
            udp.send(UDP_HEADER + b"get k\r\n")
            assert udp.recv(100) == UDP_HEADER + b"VALUE k 0 1\r\nv\r\nEND\r\n"


def test_purging_stops_the_servers_and_keeps_the_data(run):
    run("/usr/bin/dpkg --purge keyway")
    assert "/usr/bin/keyway" not in run("ps")
    assert run("find /usr /etc/systemd/system/*.wants -name '*keyway*'") == ""
    assert "CURRENT" in run("find /var/lib/keyway-rocksdb/")
