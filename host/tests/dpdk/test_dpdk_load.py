"""keyway-load's DPDK transport: against --device dpdk on memif, and against Linux on a veth."""

import contextlib
import json
import subprocess

import pytest

from dpdk_rig import MEMIF_CLIENT, ON_VETH, serve
from server import TIMEOUT, Server, run, wait_until
from test_wire import wired_namespaces
from wire_client import CARD, CARD_MAC, CLIENT, Network

KEYS = 500


def load(bin_dir, port, eal, host, source):
    addresses = ["--host", host, "--port", port, "--source-ip", source]
    work = ["--closed-loop", "--connections", 4, "--depth", 8, "--keys", KEYS, "--gets", "100%"]
    flags = ["--transport", "dpdk", "--eal", eal, *addresses, *work, "--warm-up", "0s"]
    return [bin_dir / "keyway-load", *flags, "--timeout", "10s", "--json", "--quiet"]


def answered(command, prefix):
    """Runs a short load in which every GET must hit, and returns how many there were."""
    result = run(*command, "--preload", "--duration", "100ms", prefix=prefix)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)["whole_run"]
    assert report["requests"]["sent"] == report["requests"]["answered"] == report["replies"]["hits"]
    assert report["replies"]["hits"] > 0
    return report["replies"]["hits"]


@pytest.fixture(scope="module")
def memif(bin_dir):
    with (
        wired_namespaces() as (host, client),
        serve(bin_dir, "memif", host, client, "-t", 1) as server,
        contextlib.ExitStack() as sockets,
    ):
        yield host, Network(host, server.port, sockets)


def await_link(local, up):
    wait_until(lambda: local.counters()["link_up"] == up, f"link_up is {up}")


@pytest.mark.parametrize(("version", "flags"), [(4, []), (6, ["--server-mac", CARD_MAC])])
def test_every_request_on_memif_takes_the_fast_path(bin_dir, memif, version, flags):
    host, local = memif
    await_link(local, False)
    before = local.counters()["wire_dispatched"]
    command = load(bin_dir, local.port, MEMIF_CLIENT, CARD[version], CLIENT[version])
    gets = answered([*command, *flags], host.prefix)
    assert local.counters()["wire_dispatched"] - before == KEYS + gets


@pytest.mark.parametrize("end", [subprocess.Popen.terminate, subprocess.Popen.kill])
def test_a_server_outlives_a_peer_that_leaves_under_load(bin_dir, memif, end):
    host, local = memif
    command = load(bin_dir, local.port, MEMIF_CLIENT, CARD[4], CLIENT[4])
    await_link(local, False)
    before = local.counters()["wire_dispatched"]
    words = map(str, [*host.prefix, *command, "--duration", f"{TIMEOUT}s"])
    with subprocess.Popen(list(words), stdout=subprocess.DEVNULL) as peer:
        try:
            wait_until(lambda: local.counters()["wire_dispatched"] > before + 1000, "load comes")
        finally:
            end(peer)
    await_link(local, False)
    wait_until(lambda: local.counters()["wire_tags_used"] == 0, "every wire tag is free")
    answered(command, host.prefix)


def test_linux_accepts_the_generators_arp_and_checksums(bin_dir):
    with wired_namespaces() as (host, client):
        client.run("ethtool -K eth0 tx off rx off")
        with Server("memcached", "-u", "root", prefix=client.prefix) as stock:
            answered(
                load(bin_dir, stock.port, ON_VETH["af_packet"], CLIENT[4], CARD[4]), host.prefix
            )
        neighbour = client.run(f"ip neighbour show {CARD[4]}")
    assert "02:4c:c0:00:02:01" in neighbour


@pytest.mark.parametrize(
    ("host", "source", "flags", "reason"),
    [
        (CARD[4], CLIENT[6], [], "--source-ip, an unused IPv4 address"),
        (CARD[6], CLIENT[6], [], "--server-mac for IPv6"),
        (CARD[4], CLIENT[4], ["--server-mac", "02:00"], "not '02:00'"),
        (CARD[4], CLIENT[4], ["--threads", 2], "one thread"),
    ],
)
def test_unusable_flags_get_one_line(bin_dir, host, source, flags, reason):
    result = run(*load(bin_dir, 11211, "--vdev net_null0", host, source), *flags)
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    assert reason in line
