"""keyway-openflow against a scripted switch."""

import contextlib
import re
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from scripted_switch import (
    BARRIER,
    BLOCKED,
    BROADCAST,
    ECHO_REPLY,
    ECHO_REQUEST,
    ERROR,
    EXPERIMENTER,
    FEATURES_REPLY,
    FORWARDING,
    HELLO,
    PACKET_IN,
    PORT_STATUS,
    PROGRAM,
    V10,
    V13,
    A,
    B,
    C,
    D,
    Switch,
    decode,
    delete,
    ethernet,
    features,
    flood,
    flow,
    forward,
    hello,
    message,
    moved,
    packet_in,
    port_status,
    summary,
    unicast,
)
from server import run, wait_until
from variants import KeywayServer, on_loopback


@pytest.fixture(scope="module")
def controller(variant):
    with KeywayServer(variant, PROGRAM, udp=False) as server:
        yield server


@pytest.fixture(params=[V10, V13], ids=["1.0", "1.3"])
def switch(request, controller):
    with Switch(controller, request.param) as joined:
        joined.join()
        yield joined


def test_the_script_says_what_it_means():
    for version in V10, V13:
        frame = ethernet(A, B, vlan=9)
        assert "dpid:00000000000000ab" in decode(features(version, 0xAB))
        text = decode(packet_in(version, 3, frame, buffer=0x51, full_size=99))
        for part in "total_len=99", "in_port=3 ", "buffer=0x00000051", "dl_vlan=9", f"dl_src={A}":
            assert part in text
        text = decode(port_status(version, 3, config=1, state=1))
        assert re.search(r"MOD: 3\(eth\).*config: +PORT_DOWN\s+state: +LINK_DOWN", text, re.DOTALL)
        assert "DEL: 3(eth)" in decode(port_status(version, 3, reason=1))
        assert "BLOCK" in decode(port_status(version, 3, state=BLOCKED[version]))
    assert "version bitmap: 0x01, 0x06" in decode(hello(6, (1, 6)))
    assert "auxiliary_id:2" in decode(features(V13, 1, auxiliary=2))


# ---- The handshake ----


def test_the_highest_common_version_is_agreed(controller):
    unknown_element = struct.pack(">HHB3x", 9, 5, 0)
    for theirs, agreed in [
        (hello(V10), V10),
        (hello(V13), V13),
        (hello(6), V13),
        (hello(6, (1, 4, 6)), V13),
        (hello(6, (1, 6)), V10),
        (message(6, HELLO, unknown_element + hello(6, (1, 6))[8:]), V10),
        (message(V10, HELLO, b"any bytes"), V10),
    ]:
        with Switch(controller, agreed) as switch:
            assert "version bitmap: 0x01, 0x04" in decode(switch.greeting)
            assert switch.ask(theirs) == ["FEATURES_REQUEST"]


def test_a_failed_negotiation_is_explained_and_closed(controller):
    for first, reason in [
        (hello(3), "this controller speaks only OpenFlow 1.0 and 1.3"),
        (hello(6, (5, 6)), "this controller speaks only OpenFlow 1.0 and 1.3"),
        (message(V13, ECHO_REQUEST), "the first message must be a hello"),
        (b"GET / HT", "the first message must be a hello"),
    ]:
        with Switch(controller) as switch:
            text = decode(switch.last_words(first))
            assert "OFPHFC_INCOMPATIBLE" in text
            assert reason in text
            assert switch.log() == [f"refused, with wire version {first[0]}: {reason}"]


def test_open_vswitch_negotiates_and_gets_its_echo(controller):
    target = f"tcp:{controller.host}:{controller.port}"
    for offer in "OpenFlow10", "OpenFlow13", "OpenFlow10,OpenFlow15", "OpenFlow13,OpenFlow14":
        assert run("ovs-ofctl", "-O", offer, "probe", target).returncode == 0
    refused = run("ovs-ofctl", "-O", "OpenFlow14", "probe", target)
    assert refused.returncode == 1
    assert "version negotiation failed" in refused.stderr


def test_a_switch_that_connects_is_reset(switch):
    switch.sees(1, A, BROADCAST)
    reset = ["SET_CONFIG: frags=normal miss_send_len=65535", delete("priority=0"), BARRIER]
    if switch.version == V13:
        reset.append("FLOW_MOD: ADD priority=0 actions=CONTROLLER:65535")
    # A switch that has restarted leaves its old connection open.
    with Switch(switch.server, switch.version, switch.datapath_id) as again:
        assert again.join() == reset
        assert again.sees(2, B, A) == [flood(2)]
        assert again.log() == [f"connected with OpenFlow 1.{switch.version - 1}"]


def test_nothing_is_learned_before_the_switch_is_named(controller):
    with Switch(controller) as switch:
        switch.ask(hello(V13))
        assert switch.sees(1, A, BROADCAST) == switch.ask(port_status(V13, 1, state=1)) == []
        assert switch.ask(message(V13, FEATURES_REPLY, bytes(23))) == ["ERROR: OFPBRC_BAD_LEN"]
        assert BARRIER in switch.ask(features(V13, switch.datapath_id))
        assert switch.sees(2, B, A) == [flood(2)]


def test_an_echo_of_any_size_returns_with_its_xid(switch):
    for body in b"", b"x", bytes(range(256)) * 255 + bytes(247):
        request, reply = (
            message(switch.version, kind, body, 0xDEADBEEF) for kind in (ECHO_REQUEST, ECHO_REPLY)
        )
        assert switch.exchange(request) == reply


# ---- Learning ----


def test_unknown_hosts_are_flooded_to_and_known_ones_get_flows(switch):
    assert switch.sees(1, A, B) == [flood(1)]
    assert switch.sees(2, B, A) == unicast(2, B, A, 1)
    assert switch.sees(1, A, B) == unicast(1, A, B, 2)
    assert switch.sees(1, A, BROADCAST) == switch.sees(1, A, "01:00:5e:00:00:01") == [flood(1)]
    assert switch.sees(1, C, A) == [flow(1, C, A, None)], "A has already heard it"


def test_the_switchs_own_port_is_a_port(switch):
    assert switch.sees(0xFFFFFFFE, A, BROADCAST) == [flood("LOCAL")]
    orders = switch.sees(2, B, A)
    assert [order.split()[-1] for order in orders] == ["actions=LOCAL"] * 2


def test_vlans_are_learned_apart(switch):
    switch.sees(1, A, BROADCAST, vlan=10)
    assert switch.sees(3, A, BROADCAST, vlan=20) == [flood(3)]
    assert switch.sees(2, B, A) == [flood(2)]
    assert switch.sees(2, B, A, vlan=0xE000 | 10) == unicast(2, B, A, 1, vlan=10)
    assert switch.sees(2, B, A, vlan=20) == unicast(2, B, A, 3, vlan=20)


def test_a_frame_returns_whole_or_by_its_buffer(switch):
    frame = ethernet(A, B, size=9000)
    assert switch.exchange(packet_in(switch.version, 1, frame)).endswith(frame)
    cut = dict(port=1, frame=frame[:128], full_size=len(frame))
    assert switch.ask(packet_in(switch.version, buffer=0x51, **cut)) == [
        f"{flood(1)} buffer=0x00000051"
    ]
    assert switch.ask(packet_in(switch.version, **cut)) == []
    assert "cut short" in switch.log()[-1]


def test_frames_that_no_bridge_forwards_are_dropped(switch):
    for frame in [
        ethernet(BROADCAST, B),
        ethernet("00:00:00:00:00:00", B),
        ethernet(A, "01:80:c2:00:00:0e"),
        ethernet(A, B)[:13],
        ethernet(A, B, vlan=1)[:17],
    ]:
        assert switch.ask(packet_in(switch.version, 1, frame)) == []
    assert switch.ask(packet_in(switch.version, 1, b"runt", buffer=5)) == [
        "PACKET_OUT: in_port=1 actions=drop buffer=0x00000005"
    ]
    assert switch.sees(2, B, A) == switch.sees(2, B, BROADCAST) == [flood(2)]


def test_a_host_that_moves_loses_its_flows(switch):
    switch.sees(1, A, BROADCAST)
    switch.sees(2, B, A)
    assert switch.sees(3, A, B) == [*moved(A), *unicast(3, A, B, 2)]
    assert switch.sees(2, B, A) == unicast(2, B, A, 3)


def test_a_port_that_goes_down_loses_its_hosts_and_flows(switch):
    switch.sees(3, C, BROADCAST)
    for change in (
        dict(reason=1),
        dict(config=1),
        dict(state=1),
        dict(state=BLOCKED[switch.version]),
    ):
        switch.sees(1, A, BROADCAST)
        assert switch.ask(port_status(switch.version, 1, state=FORWARDING[switch.version])) == []
        assert switch.sees(2, B, A) == unicast(2, B, A, 1)
        assert switch.ask(port_status(switch.version, 1, **change)) == [
            delete("priority=0,in_port=1"),
            delete("priority=0 out_port:1"),
            BARRIER,
        ]
        assert switch.sees(2, B, A) == [flood(2)]
    assert switch.sees(2, B, C) == unicast(2, B, C, 3)


@pytest.mark.concurrent
def test_connections_share_a_table_only_if_their_switch_is_the_same(controller):
    """Three connections of each of two switches teach the same addresses at once."""

    def hosts(share):
        return [f"02:00:00:01:{share:02x}:{number:02x}" for number in range(40)]

    def teach(job):
        connection, share, port = job
        frames = (ethernet(host, BROADCAST) for host in hosts(share))
        return connection.ask(b"".join(packet_in(V13, port, frame) for frame in frames))

    with contextlib.ExitStack() as stack:
        mains, jobs = [stack.enter_context(Switch(controller)) for _ in range(2)], []
        for index, main in enumerate(mains):
            main.join()
            for share in 1, 2, 3:
                auxiliary = stack.enter_context(Switch(controller, V13, main.datapath_id))
                assert auxiliary.join(auxiliary=share) == []
                jobs.append((auxiliary, share, 10 * index + share))
        with ThreadPoolExecutor(len(jobs)) as pool:
            assert list(pool.map(teach, jobs)) == [[flood(port)] * 40 for *_, port in jobs]
        for index, main in enumerate(mains):
            ports = {host: 10 * index + share for share in (1, 2, 3) for host in hosts(share)}
            orders = main.ask(b"".join(packet_in(V13, 99, ethernet(A, host)) for host in ports))
            assert orders[::2] == [flow(99, A, host, port) for host, port in ports.items()]


# ---- Faults ----


def test_a_bad_message_gets_an_error_and_the_connection_goes_on(switch):
    version = switch.version
    good = packet_in(version, 1, ethernet(A, B))
    cases = [
        (message(5, ECHO_REQUEST), "BAD_VERSION", "its version is not the one agreed"),
        (message(version, 200, bytes(100)), "BAD_TYPE", "the type is not one"),
        (message(version, EXPERIMENTER, bytes(8)), "BAD_VENDOR", "no extension"),
        (message(version, PACKET_IN, good[8:17]), "BAD_LEN", "cut short"),
        (message(version, PORT_STATUS, bytes(55)), "BAD_LEN", "too short"),
    ]
    if version == V13:
        long_match, no_port = good[:26] + b"\xff" + good[27:], good[:42] + b"\2" + good[43:]
        cases += [(long_match, "BAD_LEN", "cut short"), (no_port, "BAD_LEN", "names no port")]
    for bad, code, cause in cases:
        error = switch.exchange(bad)
        assert summary(error)[0] == f"ERROR: OFPBRC_{code}"
        assert (error[4:8], error[12:]) == (bad[4:8], bad[:64])
        assert cause in switch.log()[-1]
    assert switch.ask(good) == [flood(1)]


def test_an_impossible_length_closes_the_connection(switch):
    error = switch.last_words(struct.pack(">BBHI", switch.version, ECHO_REQUEST, 7, 1))
    assert summary(error)[0] == "ERROR: OFPBRC_BAD_LEN"
    assert switch.log()[-1] == "refused a message of type 2: its length is less than a header's"


def test_a_switchs_errors_are_logged_and_never_answered(switch):
    table_full = struct.pack(">HH", 5, 1) + message(switch.version, 14)
    for body in table_full, b"":
        assert switch.ask(message(switch.version, ERROR, body)) == []
    assert switch.log()[1:] == [
        "sent error type 5 code 1, for a message of type 14",
        "refused a message of type 1: it is too short",
    ]


# ---- Bounds ----


@on_loopback
def test_full_tables_flood(start):
    server = start(PROGRAM, "--max-hosts", 2, "--max-switches", 1)
    with Switch(server) as first, Switch(server) as second:
        first.join()
        first.sees(1, A, BROADCAST)
        first.sees(2, B, BROADCAST)
        assert first.sees(3, C, A) == [forward(3, 1)], "a flow would hide C from the controller"
        assert first.sees(4, D, C) == [flood(4)]
        assert first.log()[1:] == ["no room within --max-hosts, so frames to new hosts are flooded"]
        first.ask(port_status(V13, 2, state=1))
        assert first.sees(3, C, A) == unicast(3, C, A, 1)

        second.join()
        second.sees(1, A, BROADCAST)
        assert second.sees(2, B, A) == [flood(2)]
        assert "no room within --max-switches" in second.log()[1]


@on_loopback
def test_silent_hosts_and_switches_make_room(start):
    server = start(PROGRAM, "--max-age", 2, "--max-hosts", 2, "--max-switches", 1)

    def gets_a_flow(switch, source, destination):
        switch.sees(1, destination, BROADCAST)
        return switch.sees(2, source, destination) == unicast(2, source, destination, 1)

    with Switch(server) as first, Switch(server) as second:
        first.join()
        wait_until(lambda: gets_a_flow(first, B, A), "the table is full")
        wait_until(lambda: gets_a_flow(first, D, C), "other hosts have room")
        assert first.sees(2, D, A) == [flood(2)]
        second.join()
        wait_until(lambda: gets_a_flow(second, B, A), "another switch has room")


@on_loopback
def test_a_flow_ends_no_later_than_its_destination_is_forgotten(start):
    with Switch(start(PROGRAM, "--max-age", 1000, "--idle-timeout", 7)) as switch:

        def hard_timeout():
            text = decode(switch.exchange(packet_in(V13, 2, ethernet(B, A))))
            return int(re.search(r" idle:7 hard:(\d+) ", text)[1])

        switch.join()
        switch.sees(1, A, BROADCAST)
        first = hard_timeout()
        assert 900 < first <= 1000
        wait_until(lambda: hard_timeout() < first, "A has aged")


@on_loopback
def test_the_log_is_bounded_and_counts_what_it_leaves_out(start):
    server = start(PROGRAM)
    with Switch(server) as switch:
        switch.ask(hello(V13))
        wait_until(
            lambda: switch.exchange(message(V13, 200) * 300) and "left out" in server.output(),
            "lines are left out",
        )


@on_loopback
def test_it_listens_on_loopback_alone_and_only_for_tcp(controller):
    sockets = run("ss", "-Hltunp").stdout.splitlines()
    ours = [row.split() for row in sockets if f"pid={controller.pid}," in row]
    assert [(row[0], row[4]) for row in ours] == [("tcp", f"127.0.0.1:{controller.port}")]


def test_a_bad_flag_is_named(bin_dir):
    for flag, value in [
        ("max-switches", "0"),
        ("max-hosts", "8k"),
        ("max-age", "1"),
        ("idle-timeout", "65536"),
    ]:
        result = run(bin_dir / PROGRAM, f"--{flag}", value)
        assert result.returncode != 0
        assert re.search(f"{flag} .*'{value}'", result.stderr)
