"""SCAN's guarantee and cursors, the range scan, and how scans share a worker."""

import itertools

import pytest
import redis

from resp_peers import Wire, encode, keyway_rocksdb, redis_py
from server import BIN_DIRS, run, wait_until

# They share a prefix that is longer than any cursor.
KEYS = [b"a-long-shared-prefix:%03d" % number for number in range(200)]


@pytest.fixture(scope="module")
def server(variant):
    with keyway_rocksdb(variant, "-t", 1, "--depth", 4) as server:
        yield server


@pytest.fixture
def client(server):
    with redis_py(server) as client:
        client.flushall()
        client.mset({key: key[-3:] for key in KEYS})
        yield client


def test_scan_gives_each_lasting_key_once_whatever_the_connection(server, client):
    lasting, doomed = KEYS[::2], KEYS[1::2]
    seen, cursor = [], 0
    for page in itertools.count():
        with redis_py(server) as another:
            cursor, keys = another.scan(cursor, count=7)
        seen += keys
        if cursor == 0:
            break
        assert cursor < 2**53
        client.delete(*doomed[4 * page : 4 * page + 4], "nothing")
        client.set(KEYS[page * 37 % 200] + b"+", "new")
    assert page > 10
    assert [key for key in seen if key in lasting] == lasting


def test_a_cursor_may_be_repeated_and_an_unknown_one_starts_again(client):
    cursor, first = client.scan(0, count=5)
    assert first == KEYS[:5]
    assert client.scan(cursor, count=5)[1] == client.scan(cursor, count=5)[1] == KEYS[5:10]
    assert client.scan(cursor ^ 2**20, count=5)[1] == client.scan(2**64 - 1, count=5)[1] == first


def test_which_cursors_are_forgotten():
    result = run(BIN_DIRS["sanitized"].parent / "meson/host/tests/rocksdb/bookmarks-test")
    assert result.returncode == 0, result.stderr


def test_a_pattern_with_a_prefix_visits_only_those_keys(client):
    assert client.scan(0, match=KEYS[150][:-1] + b"[0-4]", count=10) == (0, KEYS[150:155])


def test_scans_leave_out_expired_keys(client):
    client.pexpire(KEYS[0], 1)
    wait_until(lambda: not client.exists(KEYS[0]), "the key expires")
    assert client.keys() == list(client.scan_iter(count=50)) == KEYS[1:]
    assert client.dbsize() == len(KEYS) - 1
    assert client.execute_command("RANGE", "-", "+", "LIMIT", 1) == [KEYS[1], b"001"]


def test_range_obeys_its_bounds_and_limit(client):
    keys = [b"", b"\x00", b"a", b"a\x00", b"ab", b"b", b"\xff"]
    client.flushall()
    client.mset({key: b"of " + key for key in keys})
    # Each bound as a place among the keys, before or after its own.
    lower = {b"-": (b"", -1), b"+": (b"\xff\xff", 0)}
    upper = dict(lower)
    for key in (b"", b"a", b"aa", b"b"):
        lower |= {b"[" + key: (key, -1), b"(" + key: (key, 1)}
        upper |= {b"[" + key: (key, 1), b"(" + key: (key, -1)}
    for low, high in itertools.product(lower, upper):
        within = [key for key in keys if lower[low] < (key, 0) < upper[high]]
        expected = [word for key in within for word in (key, b"of " + key)]
        assert client.execute_command("RANGE", low, high) == expected
        assert client.execute_command("RANGE", low, high, "limit", 2) == expected[:4]
    assert client.execute_command("RANGE", "-", "+", "LIMIT", 0) == []


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("a +", "not valid string range"),
        ("- ++", "not valid string range"),
        ("- + LIMIT", "syntax"),
        ("- + LIMIT -1", "syntax"),
        ("- + COUNT 1", "syntax"),
        ("- + LIMIT x", "not an integer"),
    ],
)
def test_range_refuses(server, words, error):
    with redis_py(server) as client, pytest.raises(redis.ResponseError, match=error):
        client.execute_command("RANGE", *words.split())


def test_a_scan_gives_way_to_writers_and_ends_when_the_server_stops(variant):
    # Matching this pattern against all these keys would take many minutes.
    keys = {b"a" * 3000 + b"%d" % number: 1 for number in range(1000)}
    slow = encode("KEYS", b"*[" + b"b" * 200 + b"a]" + b"a" * 1500 + b"c")
    endless = encode("MULTI") + slow * 200 + encode("EXEC")
    with (
        keyway_rocksdb(variant, "-t", 1, "--depth", 4) as server,
        redis_py(server) as client,
        Wire(server) as scanner,
    ):
        client.mset(keys)
        assert client.info("keyway")["stacks_in_use"] == 0
        scanner.socket.sendall(endless)
        wait_until(lambda: client.info("keyway")["stacks_in_use"] == 1, "the scan gives way")
        assert client.incr(next(iter(keys))) == 2
        assert client.info("keyway")["stacks_in_use"] == 1
        server.stop()
