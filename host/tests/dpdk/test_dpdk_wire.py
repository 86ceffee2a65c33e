"""Linux as the client of --device dpdk. net_tap has checksum offloads, and the others have none."""

import contextlib
import json
import socket

import pytest

from dpdk_rig import serve
from server import run, wait_until
from test_wire import (  # noqa: F401 - the simulated card's tests hold for this device too
    RawNetwork,
    test_a_reply_keeps_its_vlan_and_has_right_checksums,
    test_bad_frames_are_counted_drops,
    test_ping_finds_the_card_and_nothing_else_answers,
    test_tcp_passes_through_the_slow_ring,
    test_udp_takes_the_fast_path,
    wired_namespaces,
)
from test_wire import test_fragments_pass_through_the_slow_ring as fragments_pass
from wire_client import UDP_HEADER, Network, ask, each_version, reply_from, set_request


@pytest.fixture(scope="module", params=["af_packet", "af_xdp", "tap"])
def driver(request):
    return request.param


@pytest.fixture(scope="module")
def network(bin_dir, driver):
    with (
        wired_namespaces() as (host, client),
        serve(bin_dir, driver, host, client, "-t", 2) as server,
        contextlib.ExitStack() as sockets,
    ):
        network = RawNetwork(client, server.port, sockets)
        # Its requests go from the host to the TAP's address, and so cross no port.
        network.local = Network(host, server.port, sockets)
        yield network


@each_version
def test_fragments_pass_or_are_counted(network, driver, version):
    recent_dpdk = run("pkg-config", "--atleast-version=25.03", "libdpdk").returncode == 0
    if (driver, version) != ("af_packet", 4) or recent_dpdk:
        fragments_pass(network, version)
        return
    # The driver has Linux join them, and then cuts the whole to the size of its buffer.
    with network.counting(drop_truncated=1):
        udp = network.connect(version, socket.SOCK_DGRAM)
        udp.send(UDP_HEADER + set_request(b"fragmented", bytes(5000)))


@each_version
def test_checksums_are_offloaded_where_the_port_can(network, driver, version):
    udp = network.connect(version, socket.SOCK_DGRAM)
    before = network.local.counters()
    assert ask(udp, b"get absent\r\n") == b"END\r\n"
    after = network.local.counters()
    offloads = driver == "tap"
    assert after["port_tx_offloaded"] - before["port_tx_offloaded"] == offloads
    assert (after["port_rx_verified"] > before["port_rx_verified"]) == offloads
    assert after["port_has_interrupts"] == (driver == "tap")


def test_every_frame_is_accounted_for(network):
    def unexplained():
        """What each count differs by from its neighbour's, which is constant at rest."""
        (link,) = json.loads(network.client.run("ip -json -stats link show eth0"))
        card = network.local.counters()
        dropped = sum(value for name, value in card.items() if name.startswith("drop_"))
        return (
            link["stats64"]["tx"]["packets"] - card["port_rx_frames"],
            card["port_rx_frames"] - card["wire_dispatched"] - card["slow_frames"] - dropped,
            card["tx_frames"] - card["port_tx_frames"],
            card["port_tx_frames"] - link["stats64"]["rx"]["packets"],
        )

    def at_rest():
        return (first := unexplained()) == unexplained() and first

    udp, rounds, burst = network.connect(4, socket.SOCK_DGRAM), 100, 100
    before = wait_until(at_rest, "the wire is quiet")
    # This is more frames than the port has buffers, so none may leak.
    with network.local.counting(wire_dispatched=rounds * burst):
        for _ in range(rounds):
            for key in range(burst):
                udp.send(UDP_HEADER + b"get absent%d\r\n" % key)
            assert [reply_from(udp) for _ in range(burst)] == [b"END\r\n"] * burst
    wait_until(lambda: unexplained() == before, "the counts agree")
    assert before[1:3] == (0, 0)
