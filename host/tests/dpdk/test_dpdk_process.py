"""What --device dpdk does to its process and its host, and what it says when it cannot start."""

import contextlib
import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest

from dpdk_rig import MEMIF_CLIENT, ON_VETH, flags_for, serve
from server import BIN_DIRS, Server, free_port, run, wait_until
from test_wire import wired_namespaces
from wire_client import Network, ask

TWO_PORTS = f"--vdev net_null0,no-rx=1 {ON_VETH['af_packet']}"


@pytest.fixture
def namespaces():
    with wired_namespaces() as (host, client):
        client.run("ethtool -K eth0 tx off")
        yield host, client


def assert_serves(client, port):
    with contextlib.ExitStack() as sockets:
        udp = Network(client, port, sockets).connect(4, socket.SOCK_DGRAM)
        assert ask(udp, b"get absent\r\n") == b"END\r\n"


def status(path, field):
    return re.search(rf"^{field}:\s*(.*)", (Path(path) / "status").read_text(), re.M)[1]


def test_other_devices_do_not_load_dpdk(bin_dir):
    with Server(bin_dir / "keyway-memcached", "--device", "soft") as server:
        assert not re.search("libkeyway-dpdk|librte_", Path(f"/proc/{server.pid}/maps").read_text())


def test_a_build_without_dpdk_says_how_to_get_it(bin_dir, tmp_path):
    (tmp_path / "bin").mkdir()
    program = shutil.copy(bin_dir / "keyway-memcached", tmp_path / "bin")
    result = run(program, *flags_for(MEMIF_CLIENT))
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "this build has no DPDK" in line
    assert line.endswith("make dpdk")


def test_the_eal_takes_no_cpu_and_no_signal(bin_dir, namespaces):
    with serve(bin_dir, "tap", *namespaces) as server:
        assert_serves(namespaces[1], server.port)
        tasks = list(Path(f"/proc/{server.pid}/task").iterdir())
        assert not [task for task in tasks if "rte-worker" in status(task, "Name")]
        assert os.sched_getaffinity(server.pid) == os.sched_getaffinity(0)
        taps = namespaces[0].run(f"grep -ls ^iff: /proc/{server.pid}/fdinfo/* || true").split()
        flags = [int(re.search(r"flags:\s*(\d+)", Path(tap).read_text())[1], 8) for tap in taps]
        assert len(flags) >= 2
        assert not any(flag & os.O_ASYNC for flag in flags)


@pytest.mark.parametrize("driver", ON_VETH)
def test_a_server_leaves_the_interface_as_it_found_it(bin_dir, namespaces, driver):
    host, client = namespaces
    state = "ip link show wire0 | grep -oE 'PROMISC|xdp|ether [^ ]*'; ip -brief link | wc -l;"
    state += "cat /proc/sys/net/ipv4/conf/wire0/arp_ignore"
    before = host.run(state)
    with serve(bin_dir, driver, host, client) as server:
        assert_serves(client, server.port)
        assert "PROMISC" in host.run(state)
    wait_until(lambda: host.run(state) == before, "the interface is as it was")


def test_the_link_follows_the_interface(bin_dir, namespaces):
    host, client = namespaces
    with serve(bin_dir, "af_packet", host, client) as server, contextlib.ExitStack() as sockets:
        assert_serves(client, server.port)
        local = Network(host, server.port, sockets)
        for state, up in [("down", 0), ("up", 1)]:
            client.run(f"ip link set eth0 {state}")
            wait_until(lambda up=up: local.counters()["link_up"] == up, f"the link is {state}")
        assert_serves(client, server.port)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_daemon_serves_as_another_user(bin_dir, namespaces):
    host, client = namespaces
    port = free_port()
    flags = [*flags_for(ON_VETH["af_packet"]), "-p", port, "-U", port, "-d", "-u", "nobody"]
    result = run(bin_dir / "keyway-memcached", *flags, prefix=host.prefix)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    pid = int(re.search(r"pid=(\d+)", host.run("ss -Hltp"))[1])
    try:
        assert_serves(client, port)
        users = {status(task, "Uid") for task in Path(f"/proc/{pid}/task").iterdir()}
        assert len(users) == 1
        assert "0" not in users.pop().split()
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: "keyway" not in host.run("ip link"), "the daemon has ended")


@pytest.mark.parametrize("choice", ["net_af_packet0", "1"])
def test_a_port_is_chosen_by_name_or_number(bin_dir, namespaces, choice):
    host, client = namespaces
    flags = [*flags_for(TWO_PORTS), "--dpdk-port", choice]
    with Server(bin_dir / "keyway-memcached", *flags, prefix=host.prefix) as server:
        assert_serves(client, server.port)


@pytest.mark.parametrize(
    ("eal", "flags", "reason"),
    [
        ("--vdev net_null0 --bogus", [], "unrecognized option '--bogus'"),
        ("--vdev net_null0 stray", [], "'stray', which is not one of the EAL's options"),
        ("--vdev net_absent", [], "net_absent"),
        ("--vdev net_af_packet0,iface=absent0", [], "No such device"),
        ("--vdev net_null0 -m 8", [], "give the EAL 64 MB"),
        ("--no-pci " * 200, [], "more than 128 arguments"),
        (MEMIF_CLIENT, [], "Failed to connect"),
        (TWO_PORTS, [], "--dpdk-port: net_null0, net_af_packet0"),
        (TWO_PORTS, ["--dpdk-port", "2"], "no port '2', only net_null0, net_af_packet0"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_an_unusable_port_gets_one_line(bin_dir, namespaces, eal, flags, reason):
    result = run(bin_dir / "keyway-memcached", *flags_for(eal), *flags, prefix=namespaces[0].prefix)
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert reason in line
    assert "a physical port" not in line


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_user_is_told_that_a_port_needs_root(namespaces):
    # It keeps the right to read the build, wherever that is.
    caps = "--inh-caps +dac_read_search --ambient-caps +dac_read_search"
    user = f"setpriv --reuid 65534 --regid 65534 --clear-groups {caps}".split()
    flags = flags_for(ON_VETH["af_packet"])
    result = run(
        BIN_DIRS["plain"] / "keyway-memcached", *flags, prefix=[*namespaces[0].prefix, *user]
    )
    assert result.returncode == 1
    assert result.stderr.endswith("also need root\n")
