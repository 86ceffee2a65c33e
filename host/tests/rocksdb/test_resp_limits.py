"""keyway-rocksdb at each of its limits and one beyond, and what it refuses."""

import pytest

from resp_peers import Wire, encode, keyway_rocksdb, redis_py
from server import BIN_DIRS, free_port, run

KIB, MIB = 1 << 10, 1 << 20
MAX_KEY, MAX_VALUE, MAX_LINE, MAX_ARGUMENTS, MAX_WATCHED = 16 * KIB, 16 * MIB, 64 * KIB, MIB, 4096
OK, QUEUED = b"+OK\r\n", b"+QUEUED\r\n"
ABORTED = b"-EXECABORT Transaction discarded because of"


@pytest.fixture(scope="module")
def server(variant):
    with keyway_rocksdb(variant, "-t", 2) as server:
        yield server


@pytest.fixture
def wire(server):
    with Wire(server) as wire:
        assert wire("FLUSHALL") == OK
        yield wire


def too_large(what):
    return b"-ERR %s exceeds maximum allowed size\r\n" % what


def assert_protocol_error(wire, request, cause):
    assert wire.send(request) == b"-ERR Protocol error: %s\r\n" % cause
    assert wire.read() == b""


def test_key(wire):
    key = b"k" * MAX_KEY
    assert wire("MSET", key, 1, "a", 1) == OK
    assert key in wire("SCAN", wire("SCAN", 0, "COUNT", 1).split()[2])
    assert wire("MSET", "b", 1, key + b"k", 1) == too_large(b"key")
    assert wire("RANGE", b"[k" + key, "+") == too_large(b"key")
    assert wire("KEYS", key + b"*") == wire("CONFIG", "GET", key + b"*") == too_large(b"pattern")
    assert wire("CLIENT", "SETNAME", key + b"k") == too_large(b"name")
    assert wire("MULTI") + wire("SET", "b", 1) == OK + QUEUED
    assert wire("GET", key + b"k") == too_large(b"key")
    assert wire("EXEC").startswith(ABORTED)
    assert wire("DBSIZE") == b":2\r\n"


def test_value_and_reply(wire):
    value = bytes(range(256)) * (MAX_VALUE // 256)
    assert wire("SET", "k", value) == OK
    assert wire("GET", "k") == b"$%d\r\n%s\r\n" % (MAX_VALUE, value)
    for command in (["APPEND", "k", "x"], ["SETRANGE", "k", 2**63 - 1, "x"]):
        assert wire(*command).startswith(b"-ERR string exceeds maximum allowed size")

    assert wire("MGET", *"kkkk") == too_large(b"reply")
    for command in (["MULTI"], ["DEL", "a"], ["SET", "a", 1], ["MGET", *"kkkk"], ["SELECT", 1]):
        wire(*command)
    assert wire("EXEC") == ABORTED + b": reply exceeds maximum allowed size\r\n"
    assert wire("EXISTS", "a", "k") == b":1\r\n"

    header = b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n" % (MAX_VALUE + 1)
    assert_protocol_error(wire, header, b"invalid bulk length")


def test_line(wire):
    word = b"x" * (MAX_LINE - len(b"ECHO \r\n"))
    assert word in wire.send(b"ECHO %s\r\n" % word)
    assert_protocol_error(wire, b"x" * MAX_LINE, b"too big inline request")


def test_endless_length(wire):
    assert_protocol_error(wire, b"*1\r\n$" + b"1" * 21, b"invalid bulk length")


def test_argument_count(wire):
    request = b"*%d\r\n$4\r\nPING\r\n" % MAX_ARGUMENTS + b"$0\r\n\r\n" * (MAX_ARGUMENTS - 1)
    assert wire.send(request) == b"-ERR wrong number of arguments for 'ping' command\r\n"
    assert_protocol_error(wire, b"*%d\r\n" % (MAX_ARGUMENTS + 1), b"invalid multibulk length")


def test_request(wire):
    header = b"$%d\r\n" % MAX_VALUE
    request = b"*5\r\n$3\r\nDEL\r\n" + (header + bytes(MAX_VALUE) + b"\r\n") * 3 + header
    assert_protocol_error(wire, request, b"too big request")


def test_queued_bytes(wire):
    assert wire("MULTI") == OK
    replies = [wire("SET", "k", bytes(MAX_VALUE)) for _ in range(4)]
    assert replies == [QUEUED] * 3 + [too_large(b"transaction")]
    assert wire("EXEC").startswith(ABORTED)
    assert wire("DBSIZE") == b":0\r\n"


def test_written_bytes(wire):
    assert wire("MULTI") + wire("SELECT", 1) == OK + QUEUED
    for key in range(8):
        assert wire("SETRANGE", key, MAX_VALUE - 1, "x") == QUEUED
    assert wire("EXEC") == ABORTED + b": writes exceed maximum allowed size\r\n"
    assert b" db=0 " in wire("CLIENT", "INFO")
    assert wire("SELECT", 1) + wire("DBSIZE") == OK + b":0\r\n"


def test_watched_keys(wire):
    assert wire("WATCH", *range(MAX_WATCHED)) == wire("WATCH", 7) == OK
    assert wire("WATCH", "more") == b"-ERR too many watched keys\r\n"
    assert wire("MULTI") + wire("EXEC") == OK + b"*-1\r\n"
    assert wire("WATCH", "more") + wire("MULTI") + wire("EXEC") == OK + OK + b"*0\r\n"


def test_ten_thousand_keys_in_one_command(server, wire):
    values = {b"key:%d" % number: b"%d" % number for number in range(10_000)}
    with redis_py(server) as client:
        assert client.mset(values)
        assert client.mget(values) == list(values.values())
        assert client.delete(*values, *values) == 10_000
    assert wire("DBSIZE") == b":0\r\n"


@pytest.mark.parametrize(
    "start", [b"POST / HTTP/1.1\r\n", b"GET / HTTP/1.1\r\nHost: localhost\r\n"]
)
def test_http_closes_the_connection(server, wire, start):
    with Wire(server) as browser:
        browser.socket.sendall(start + b"\r\nSET planted 1\r\n")
        assert OK not in iter(browser.read, b"")
    assert wire("DBSIZE") == b":0\r\n"


@pytest.mark.parametrize(
    "command", ["LPUSH l a", "HSET h f v", "ZADD z 1 a", "SUBSCRIBE c", "EVAL x 0", "SCRIPT LOAD x"]
)
def test_other_commands_are_unknown_and_the_connection_lives(wire, command):
    words = command.split()
    assert wire(*words).startswith(b"-ERR unknown command '%s'" % words[0].encode())
    assert wire.send(encode("PING")) == b"+PONG\r\n"


def test_connections(variant):
    with keyway_rocksdb(variant, "-t", 1, "--conn-limit", 1) as server, Wire(server) as first:
        assert first("PING") == b"+PONG\r\n"
        with Wire(server) as second:
            assert second.read() == b"-ERR max number of clients reached\r\n"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "--dir is needed"),
        ("--dir DIR --udp-port 7", "no datagrams"),
        ("--dir DIR --cache 0", "cache must be"),
        ("--dir DIR --order key", "order"),
        ("--dir DIR --policy steal", "steal"),
    ],
)
def test_flags_that_are_refused(tmp_path, flags, cause):
    words = [tmp_path if word == "DIR" else word for word in flags.split()]
    result = run(BIN_DIRS["sanitized"] / "keyway-rocksdb", "--port", free_port(), *words)
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert "unknown flag" not in line
