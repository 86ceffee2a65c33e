"""One server on the card, and stock clients at the far end of its cable."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import kw_abi
from guest_server import serving
from keywayctl_dump import read_tables
from server import TIMEOUT, wait_until
from wire_client import (
    CARD,
    CARD_MAC,
    ask,
    check_tcp_passes_through_the_slow_ring,
    each_version,
    set_request,
)

CONTROL = "/run/control"


@pytest.fixture(scope="module")
def network(guest, client):
    with serving(guest, client, "--control", CONTROL) as (server, network):
        yield network
        assert server.output() == ""


def interrupts_taken(guest):
    """Linux's count for each of the card's vectors."""
    rows = guest.run("grep vfio-msix /proc/interrupts").splitlines()
    return [int(row.split()[1]) for row in rows]


def dump(guest):
    return read_tables(guest.attempt(f"keywayctl --control {CONTROL} dump"))


@each_version
def test_ping_finds_the_card(network, version):
    network.client.run("ip neighbour flush dev eth0")
    network.client.run(f"ping -c 1 -w {TIMEOUT // 2} {CARD[version]}")
    assert CARD_MAC in network.client.run(f"ip neighbour show {CARD[version]}")


@each_version
def test_udp_takes_the_fast_path(network, version):
    udp = network.connect(version, socket.SOCK_DGRAM)
    sizes = [0, 1, 2, 63, 64, 65, 127, 128, 129, 511, 1300]
    with network.counting(wire_dispatched=2 * len(sizes)):
        for size in sizes:
            value = random.Random(size).randbytes(size)
            assert ask(udp, set_request(b"fast", value)) == b"STORED\r\n"
            assert ask(udp, b"get fast\r\n") == b"VALUE fast 0 %d\r\n%s\r\nEND\r\n" % (size, value)


def test_each_worker_is_woken_by_its_own_vector(guest, network):
    udp, keys = network.connect(4, socket.SOCK_DGRAM), iter(range(1 << 20))
    before = interrupts_taken(guest)

    def every_worker_was_woken():
        assert ask(udp, b"get absent%d\r\n" % next(keys)) == b"END\r\n"
        now = interrupts_taken(guest)
        return now[0] > before[0] and now[1] > before[1]

    assert len(before) == 3, "a vector for each of two workers, and one for the slow ring"
    wait_until(every_worker_was_woken, "both workers have had an interrupt")


@each_version
def test_tcp_passes_through_the_slow_ring(network, version):
    check_tcp_passes_through_the_slow_ring(network, version)


def test_concurrent_incr_loses_nothing(network):
    each, memcache = 100, network.memcache(4)
    assert memcache.set("count", 0)
    udp = [network.connect(version, socket.SOCK_DGRAM) for version in (4, 4, 6, 6)]
    tcp = [network.memcache(version) for version in (4, 6)]
    steps = [lambda udp=one: int(ask(udp, b"incr count 1\r\n")) for one in udp]
    steps += [lambda tcp=one: tcp.incr("count", 1) for one in tcp]
    with network.counting(wire_dispatched=each * len(udp)), ThreadPoolExecutor(len(steps)) as pool:
        seen = pool.map(lambda step: [step() for _ in range(each)], steps)
        values = sorted(value for one in seen for value in one)
    assert values == list(range(1, each * len(steps) + 1))


@pytest.mark.usefixtures("network")
def test_dump_reads_the_card_through_the_server(guest):
    tables = dump(guest)
    _, device, *_, link = tables["Server"][0].split()
    assert (device, link) == ("vfio", "up")
    assert [row.split()[0] for row in tables["Workers"]] == ["0", "1"]
    assert tables["Tags"][0].startswith(f"wire 0 {kw_abi.WIRE_TAGS}")


def test_the_link_drops_and_returns(guest, network):
    udp, memcache = network.connect(4, socket.SOCK_DGRAM), network.memcache(4)
    assert memcache.set("kept", "value")
    losses = network.counters()["link_losses"]

    guest.card("cable out")
    wait_until(lambda: guest.card()["quiet"], "the card has seen it")
    assert dump(guest)["Server"][0].endswith(" down")
    udp.send(bytes(8) + set_request(b"kept", b"lost"))
    wait_until(lambda: guest.card()["quiet"], "the frame has gone")
    guest.card("cable in")
    wait_until(lambda: guest.card()["link_up"], "the link is up")

    assert memcache.get("kept") == b"value"
    assert ask(udp, b"get kept\r\n") == b"VALUE kept 0 5\r\nvalue\r\nEND\r\n"
    assert network.counters()["link_losses"] == losses + 1
    assert f"link_losses {losses + 1}" in dump(guest)["Drops"]
