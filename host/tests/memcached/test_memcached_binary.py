"""The binary protocol's corners, each asked of stock memcached too unless we mean to differ."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from binary_client import (
    DO_NOT_CREATE,
    EXISTS,
    INVALID,
    KEYED,
    NOT_FOUND,
    OK,
    TOO_LARGE,
    UNKNOWN,
    BinaryClient,
    BinaryDatagramClient,
    Op,
    command,
    packet,
    parse,
)
from memcached_client import MB, Client, DatagramClient, hit, lines
from server import wait_until

GET_A = command(Op.GET, b"a")
FRESH = packet(Op.FLUSHQ) + command(Op.SETQ, b"a", b"A")


def number(value):
    return value.to_bytes(8)


@pytest.fixture
def client(keyway_memcached):
    with BinaryClient(keyway_memcached) as connection:
        assert connection.exchange(FRESH) == []
        yield connection


@pytest.fixture
def oracle(stock):
    with BinaryClient(stock) as connection:
        assert connection.exchange(FRESH) == []
        yield connection


# Requests, and each reply's status, opaque, key and value.
CASES = {
    "a quiet multi-get": (
        command(Op.GETKQ, b"zz", opaque=1)
        + command(Op.GETKQ, b"a", opaque=2)
        + packet(Op.NOOP, opaque=3),
        [(OK, 2, b"a", b"A"), (OK, 3, b"", b"")],
    ),
    "a quiet write speaks only to fail": (
        command(Op.SETQ, b"b", b"B", opaque=1) + command(Op.ADDQ, b"b", b"C", opaque=2),
        [(EXISTS, 2, b"", b"Data exists for key.")],
    ),
    "vbucket": (command(Op.GET, b"a", vbucket=513), [(OK, 0, b"", b"A")]),
    "the longest key, after extras": (
        command(Op.SETQ, b"k" * 250, b"K") + command(Op.GATK, b"k" * 250),
        [(OK, 0, b"k" * 250, b"K")],
    ),
    "any bytes in a key": (
        command(Op.SETQ, b"a \r\n\0\xff", b"K") + command(Op.GET, b"a \r\n\0\xff") + GET_A,
        [(OK, 0, b"", b"K"), (OK, 0, b"", b"A")],
    ),
    "incr creates": (
        command(Op.INCR, b"n", initial=7, delta=2) * 2 + command(Op.GET, b"n"),
        [(OK, 0, b"", number(7)), (OK, 0, b"", number(9)), (OK, 0, b"", b"9")],
    ),
    "incr told not to create": (
        command(Op.INCR, b"n", exptime=DO_NOT_CREATE) + command(Op.GETQ, b"n"),
        [(NOT_FOUND, 0, b"", b"Not found")],
    ),
    "a created counter has an expiry": (
        command(Op.DECRQ, b"n", exptime=2592001) + command(Op.GETK, b"n"),
        [(NOT_FOUND, 0, b"n", b"")],
    ),
    "an expiry has no sign": (
        command(Op.SETQ, b"a", b"B", exptime=2**32 - 1) + GET_A,
        [(OK, 0, b"", b"B")],
    ),
    "too large a set removes the old value": (
        command(Op.SETQ, b"a", bytes(2 * MB), cas=1) + command(Op.GETQ, b"a"),
        [(TOO_LARGE, 0, b"", b"Too large.")],
    ),
    "too large an append keeps it": (
        command(Op.APPEND, b"a", bytes(2 * MB)) + GET_A,
        [(TOO_LARGE, 0, b"", b"Too large."), (OK, 0, b"", b"A")],
    ),
    "a flush to come": (packet(Op.FLUSHQ, extras=number(1000)[4:]) + GET_A, [(OK, 0, b"", b"A")]),
    "SASL": (
        packet(Op.SASL_LIST) + packet(Op.SASL_AUTH, b"PLAIN", b"\0name\0word") + GET_A,
        [(UNKNOWN, 0, b"", b"Unknown command")] * 2 + [(OK, 0, b"", b"A")],
    ),
    "unknown stats": (packet(Op.STAT, b"nonsense"), [(NOT_FOUND, 0, b"", b"Not found")]),
}


def outline(replies):
    return [(reply.status, reply.opaque, reply.key, reply.value) for reply in replies]


@pytest.mark.parametrize("case", CASES)
def test_like_memcached(client, oracle, case):
    requests, expected = CASES[case]
    assert outline(oracle.exchange(requests)) == expected
    assert outline(client.exchange(requests)) == expected


def test_a_counter_has_64_bits(client):
    replies = client.exchange(command(Op.INCR, b"n", initial=2**64 - 2, delta=2**63 + 1) * 3)
    assert [int.from_bytes(reply.value) for reply in replies] == [2**64 - 2, 2**63 - 1, 0]


def test_a_quiet_hit_needs_no_noop(client):
    assert client.ask(command(Op.GETKQ, b"a")).value == b"A"


def test_every_opcode_treats_a_token_as_memcached_does(client, oracle):
    def attempt(connection, opcode, token):
        stale = connection.ask(command(Op.SET, b"n", b"40")).cas
        right = connection.ask(command(Op.SET, b"n", b"50")).cas
        key = b"absent" if token == "absent" else b"n"
        replies = connection.exchange(
            command(opcode, key, b"7", cas=right if token == "right" else stale)
            + command(Op.GET, key)
            + command(Op.DELETEQ, key)
        )
        names = {0: "none", right: "same"}
        return [each._replace(cas=names.setdefault(each.cas, len(names))) for each in replies]

    for opcode, token in itertools.product(KEYED, ["right", "stale", "absent"]):
        assert attempt(client, opcode, token) == attempt(oracle, opcode, token), (opcode, token)


@pytest.mark.parametrize(
    ("request_bytes", "statuses"),
    [
        (command(Op.GET, b"k" * 251), [INVALID]),
        (packet(Op.SET, b"a", b"B"), [INVALID]),
        (packet(Op.GET, b"a", body_size=0), [UNKNOWN]),
        (packet(Op.QUIT), [OK]),
        (packet(Op.QUITQ), []),
        (lines(b"set a 0 0 7", b"changed", b"version"), []),
    ],
)
def test_the_server_closes_and_runs_no_more(
    client, oracle, keyway_memcached, request_bytes, statuses
):
    for connection in (oracle, client):
        connection.send(request_bytes + command(Op.DELETE, b"a"))
        assert [reply.status for reply in iter(connection.reply, None)] == statuses
    with Client(keyway_memcached) as other:
        assert other.get(b"a") == b"A"


@pytest.mark.parametrize(
    ("start_of_request", "status"),
    [
        (command(Op.ADD, b"b", body_size=2**32 - 1), TOO_LARGE),
        (packet(0xFE, body_size=2**32 - 1), UNKNOWN),
        (packet(Op.GET, b"k" * 65535)[:24], INVALID),
    ],
    ids=["value", "opcode", "key"],
)
def test_a_refusal_does_not_wait_for_the_body(client, start_of_request, status):
    assert client.ask(start_of_request).status == status


def test_the_intended_differences(client, oracle):
    verbosity = packet(Op.VERBOSITY, extras=bytes(4))
    assert client.ask(verbosity).status == OK
    assert oracle.ask(verbosity + bytes(4)).status == UNKNOWN  # it skips the extras twice
    unknown, found = client.exchange(packet(0xFE, b"key", b"value", b"extras") + GET_A)
    assert (unknown.status, found.value) == (UNKNOWN, b"A")
    refusal, closed = client.exchange(packet(Op.TOUCH, b"a", command(Op.DELETE, b"a"), bytes(4)))
    assert (refusal.status, closed) == (INVALID, None)


def test_a_write_that_waits_for_room_answers_once(start):
    with BinaryClient(start("keyway-memcached", "-m", 1, "-I", "400k")) as small:
        for index in range(8):
            key, value = b"%d" % index, bytes([index]) * 400000
            stored, found = small.exchange(command(Op.SET, key, value) + command(Op.GET, key))
            assert (stored.status, stored.cas, found.value) == (OK, found.cas, value)
        assert small.stats()["direct_reclaims"] > 0


def test_each_spelling_of_a_key_finds_one_item(client, keyway_memcached):
    token = client.ask(command(Op.SET, b"k", b"41", flags=2**32 - 1)).cas
    with Client(keyway_memcached) as text, DatagramClient(keyway_memcached) as udp:
        assert text.ask(lines(b"cas k 5 0 2 %d" % token, b"51")) == b"STORED"
        assert parse(udp.ask(command(Op.INCR, b"k")))[0].value == number(52)
        assert udp.ask(lines(b"get k")) == hit(b"k", b"52", 5) + lines(b"END")


@pytest.mark.fragments
def test_datagrams_are_answered_as_memcached_answers_them(keyway_memcached, stock):
    value = random.Random(0).randbytes(3000)
    for server in (stock, keyway_memcached):
        with BinaryDatagramClient(server) as udp:
            assert udp.ask(command(Op.SET, b"big", value)).status == OK
            udp.send(command(Op.GET, b"big"))
            pieces = udp.pieces()
            assert [len(piece) for piece in pieces] == [1392, 1392, 244]
            assert parse(b"".join(pieces))[0].value == value
            udp.send(command(Op.GETKQ, b"zz") + packet(Op.NOOP, opaque=1))
            if server is stock:
                assert udp.pieces() == [b""]  # an intended difference
            assert outline(udp.message()) == [(OK, 1, b"", b"")]
            udp.send(packet(Op.STAT, b"settings"))
            assert (OK, 0, b"udpport", b"%d" % server.port) in outline(udp.message())


def test_an_unfinished_datagram_does_nothing(client, keyway_memcached):
    whole = command(Op.SET, b"a", b"changed")
    before = client.stats(b"keyway")["datagram_drop_malformed"]
    with BinaryDatagramClient(keyway_memcached) as udp:
        for size in range(1, len(whole)):
            udp.send(whole[:size])
        wait_until(
            lambda: client.stats(b"keyway")["datagram_drop_malformed"] == before + len(whole) - 1,
            "each is dropped",
        )
        assert udp.ask(GET_A).value == b"A"


def test_every_opcode_takes_the_fast_path(client, keyway_memcached):
    requests = [
        command(opcode, key, b"1") for opcode in KEYED for key in (b"k", b"a b", b"k" * 250)
    ] + [packet(Op.FLUSH, extras=bytes(4)), packet(Op.VERSION), packet(Op.STAT, b"sizes")]
    before = client.stats(b"keyway")
    with BinaryDatagramClient(keyway_memcached) as udp:
        for request in requests:
            udp.send(request + packet(Op.NOOP))
            replies = []
            while Op.NOOP not in [reply.opcode for reply in replies]:
                replies = parse(udp.socket.recv(2000)[8:])
    client.wait_for_free_tags()
    after = client.stats(b"keyway")
    change = {name: after[name] - before[name] for name in after}
    assert change["wire_dispatched"] == len(requests)
    assert change["resubmits"] == change["host_datagrams"] == 0


def test_increments_in_both_protocols_on_both_transports_lose_no_update(client, keyway_memcached):
    kinds, each = [Client, DatagramClient, BinaryClient, BinaryDatagramClient] * 2, 150

    def increment(kind):
        with kind(keyway_memcached) as connection:
            if kind in (Client, DatagramClient):
                return [int(connection.ask(lines(b"incr hot 1"))) for _ in range(each)]
            request = command(Op.INCR, b"hot")
            return [int.from_bytes(connection.ask(request).value) for _ in range(each)]

    assert client.ask(command(Op.INCR, b"hot")).value == number(0)
    before = client.stats(b"keyway")["resubmits"]
    with ThreadPoolExecutor(len(kinds)) as pool:
        seen = sorted(itertools.chain(*pool.map(increment, kinds)))
    assert seen == list(range(1, len(kinds) * each + 1))
    assert client.stats(b"keyway")["resubmits"] == before
