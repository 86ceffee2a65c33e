"""What the card steers by openflow.kw, and what it leaves to the gateway."""

import pytest

from keywayctl_dump import await_socket, counters
from scripted_switch import (
    BROADCAST,
    ECHO_REPLY,
    ECHO_REQUEST,
    PROGRAM,
    V10,
    V13,
    A,
    B,
    Switch,
    ethernet,
    flood,
    message,
    moved,
    packet_in,
    summary,
    unicast,
)
from server import wait_until
from variants import KeywayServer


@pytest.fixture(scope="module")
def controller(variant, tmp_path_factory):
    control = tmp_path_factory.mktemp("openflow") / "control"
    with KeywayServer(variant, PROGRAM, "--control", control) as server:
        server.control = control
        await_socket(control)
        yield server


def growth(server, before, *names):
    now = counters(server.control)
    return tuple(now[name] - before[name] for name in names)


def by_datagram(server, datapath_id, data):
    prefix = datapath_id.to_bytes(8)
    with server.connect_udp() as client:
        client.send(prefix + data)
        reply = client.recv(2000)
    assert reply[:8] == prefix
    return reply[8:]


@pytest.mark.parametrize("version", [V10, V13])
def test_the_card_steers_a_datagram_to_its_switchs_partition(controller, version):
    steering = "wire_dispatched", "resubmits", "host_datagrams"
    before = counters(controller.control)
    with Switch(controller, version) as switch:
        switch.join()
        switch.sees(1, A, BROADCAST)
        assert growth(controller, before, *steering) == (0, 0, 0), "the card parses no TCP"
        for port, orders in (2, unicast(2, B, A, 1)), (3, [*moved(B), *unicast(3, B, A, 1)]):
            frame = ethernet(B, A, size=1152 - 8 - len(packet_in(version, port, b"")))
            reply = by_datagram(controller, switch.datapath_id, packet_in(version, port, frame))
            assert summary(reply) == orders
            assert reply.endswith(frame)
        assert switch.sees(1, A, B) == unicast(1, A, B, 3)
    # A wrong partition or access would have cost a resubmit.
    assert growth(controller, before, *steering) == (2, 0, 0)


def test_other_datagrams_are_not_claimed(controller):
    before = counters(controller.control)
    with controller.connect_udp() as client:
        client.send(bytes(8) + message(5, ECHO_REQUEST))
        client.send(bytes(8) + message(V13, ECHO_REQUEST)[:7])
    wait_until(
        lambda: growth(controller, before, "datagram_drop_malformed") == (2,), "both are dropped"
    )
    assert growth(controller, before, "wire_dispatched") == (0,)


def test_a_datagram_needs_a_known_switch_and_one_short_message(controller):
    echo = message(V13, ECHO_REQUEST)
    with Switch(controller) as switch:

        def answer(data):
            return by_datagram(controller, switch.datapath_id, data)

        assert summary(answer(echo))[0] == "ERROR: OFPBRC_EPERM"
        switch.join()
        assert answer(echo) == message(V13, ECHO_REPLY)
        for bad in echo + echo, message(V13, ECHO_REQUEST, bytes(1153 - 16)):
            assert summary(answer(bad))[0] == "ERROR: OFPBRC_BAD_LEN"
        assert summary(answer(packet_in(V13, 1, ethernet(A, B)))) == [flood(1)]
