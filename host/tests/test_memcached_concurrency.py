"""Many clients at once: leases make updates atomic, and a bad client harms only itself."""

import contextlib
import random
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from memcached_client import MB, UDP_HEADER, Client, DatagramClient, hit, lines, store
from server import wait_until

pytestmark = pytest.mark.concurrent

HOT_KEYS = [b"hot0", b"hot1", b"hot2"]
CLIENTS, INCREMENTS = 4, 450  # for each transport, and by each client


@pytest.mark.parametrize(("jitter", "depth"), [(0, "auto"), (1, 2)])
def test_udp_and_tcp_increments_lose_no_update(variant, start, jitter, depth):
    server = start("keyway-memcached", "-t", 4, "--depth", depth, *variant.jitter(jitter))

    def increment(kind):
        keys = HOT_KEYS * (INCREMENTS // len(HOT_KEYS))
        with kind(server) as client:
            return [(key, int(client.ask(lines(b"incr %s 1" % key)))) for key in keys]

    with Client(server) as client:
        for key in HOT_KEYS:
            client.set(key, b"0")
        before = client.stats(b"keyway")
        with ThreadPoolExecutor(2 * CLIENTS) as pool:
            results = list(pool.map(increment, [Client, DatagramClient] * CLIENTS))
        after = client.stats(b"keyway")

        total = 2 * CLIENTS * INCREMENTS // len(HOT_KEYS)
        expected = [(key, value) for key in HOT_KEYS for value in range(1, total + 1)]
        assert sorted(pair for result in results for pair in result) == expected
        assert client.get_many(HOT_KEYS) == dict.fromkeys(HOT_KEYS, b"%d" % total)
        client.wait_for_free_tags()

    change = {name: after[name] - before[name] for name in after}
    assert change["wire_dispatched"] == CLIENTS * INCREMENTS
    assert change["submits"] == CLIENTS * INCREMENTS + 1  # and one `stats`
    assert change["resubmits"] == 0  # the card's parser named each lease rightly
    assert all(change[f"worker_{worker}_requests"] > 0 for worker in range(4))


def test_readers_never_see_half_of_a_write(keyway_memcached):
    def rewrite(seed):
        rng = random.Random(seed)
        with Client(keyway_memcached) as client:
            for _ in range(40):
                client.set(b"shared", bytes([rng.randrange(256)]) * 200000)
                value = client.get(b"shared")
                assert value == value[:1] * 200000

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(rewrite, range(6)))


@pytest.fixture
def bystander(keyway_memcached):
    """A client that must be unharmed at the end, when nothing else may be left behind."""
    with Client(keyway_memcached) as client:
        client.set(b"mine", b"safe")
        yield client
        assert client.get(b"mine") == b"safe"
        wait_until(lambda: client.stats()["curr_connections"] == 1, "the others have closed")
        client.wait_for_free_tags()


def reset_on_close(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def test_a_stalled_request_holds_nothing(keyway_memcached, bystander):
    request = store(b"slow", b"value")
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(keyway_memcached)) for _ in request]
        for cut, client in enumerate(clients):
            client.send(request[:cut])
        bystander.set(b"slow", b"first")
        bystander.wait_for_free_tags()
        for cut, client in enumerate(clients):
            assert client.ask(request[cut:]) == b"STORED"


def test_a_client_that_does_not_read_delays_no_other(keyway_memcached, bystander):
    value = b"x" * MB
    bystander.set(b"large", value)
    with Client(keyway_memcached) as client:
        client.send(lines(b"get large") * 40)
        assert client.line() == b"VALUE large 0 %d" % MB
        bystander.set(b"large", value)
        bystander.wait_for_free_tags()
        replies = (hit(b"large", value) + lines(b"END")) * 40
        rest = replies[replies.index(value) :]
        assert client.read(len(rest)) == rest


@pytest.mark.parametrize("reset", [False, True])
def test_clients_may_vanish(keyway_memcached, bystander, reset):
    bystander.set(b"large", b"x" * MB)
    for request in [
        b"",
        b"get mi",
        store(b"mine", b"never whole")[:-1],
        b"set other 0 0 2000000000\r\nxyz",
        lines(b"get" + b" large mine" * 100),
        lines(b"incr absent 1") * 300,
    ]:
        with Client(keyway_memcached) as client:
            client.send(request)
            if reset:
                reset_on_close(client.socket)


def test_a_half_closed_client_gets_its_replies(keyway_memcached, bystander):
    with Client(keyway_memcached) as client:
        client.send(lines(b"get mine") * 50)
        client.socket.shutdown(socket.SHUT_WR)
        assert client.read() == (hit(b"mine", b"safe") + lines(b"END")) * 50


@pytest.mark.parametrize(
    ("request_bytes", "reply"),
    [
        (lines(b"get absent", b"quit", b"delete mine"), lines(b"END")),
        (lines(b"POST / HTTP/1.1", b"", b"delete mine"), b""),
        (b"\x80\x07" + bytes(22) + lines(b"delete mine"), b"\x81\x07" + bytes(22)),
    ],
)
def test_the_server_closes(keyway_memcached, bystander, request_bytes, reply):
    with Client(keyway_memcached) as client:
        client.send(request_bytes)
        assert client.read() == reply


def test_garbage_gets_only_the_protocols_replies(keyway_memcached, bystander):
    rng = random.Random(0)
    words = b"get gets gat set cas append incr touch delete stats noreply k 0 1 -1 \r \0".split(
        b" "
    )
    words += [b"", b"9" * 30, b"k" * 251, b"\xff" * 2100]

    def garbage():
        return b" ".join(rng.choices(words, k=rng.randrange(7))) + rng.choice([b"\r\n", b"\n", b""])

    with Client(keyway_memcached) as client, keyway_memcached.connect_udp() as udp:
        for _ in range(1000):
            client.send(garbage())
            datagram = UDP_HEADER.pack(0, 0, 1, 0) + garbage()
            udp.send(datagram[: rng.choice([None, None, rng.randrange(12)])])
        client.socket.shutdown(socket.SHUT_WR)
        first_words = {line.split()[0] for line in client.read().splitlines()}
    assert {b"ERROR", b"CLIENT_ERROR"} <= first_words
    assert first_words <= {b"ERROR", b"CLIENT_ERROR", b"END", b"NOT_FOUND", b"STAT"}
