"""keyway-rocksdb answers as stock Redis does, byte for byte. KEYWAY_SEEDS sets how many streams."""

import os
import time

import pytest

from differential import compare
from resp_peers import encode, keyway_rocksdb
from resp_streams import END, Stream
from server import stock_redis


@pytest.fixture(scope="module")
def servers(variant):
    with keyway_rocksdb(variant, "-t", 2) as ours, stock_redis() as stock:
        yield ours, stock


@pytest.mark.parametrize("seed", range(int(os.environ.get("KEYWAY_SEEDS", "8"))))
def test_random_streams(servers, seed):
    stream = Stream(seed, int(time.time()))
    replies = compare(*servers, stream.commands(600), seed, END, stream.normalize)
    assert replies.endswith(END[1])


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"*x\r\n",
        b"*01\r\n",
        b"*99999999999\r\n",
        b"*1\r\n+PING\r\n",
        b"*1\r\n\r\n",
        b"*1\r\n$-1\r\n",
        b"*1\r\n$\r\n",
        b"*2\r\n$3\r\nGET\r\n$9999999999\r\n",
        b'SET a "open\r\n',
        b"SET a 'open\r\n",
        b'SET a "closed"early\r\n',
        b'SET a "escaped\\"\r\n',
        b"QUIT\r\n",
        b"MULTI\r\nQUIT now\r\n",
    ],
)
def test_what_ends_a_connection(servers, request_bytes):
    # Nothing follows: a close with unread input resets the connection, and may lose the reply.
    replies = compare(*servers, [b"PING\r\n"], 0, (request_bytes, b"no last reply"))
    assert replies.startswith(b"+PONG\r\n")
    assert b"\r\n-ERR Protocol error: " in replies or replies.endswith(b"+OK\r\n")


def test_corners_that_random_streams_miss(servers):
    lines = [
        "FLUSHALL",
        "*0",
        "*-1",
        "",
        r'ECHO mid"dle \x41\x4g\t\b\a\q"',
        r"ECHO 'a\b\'c'",
        "ECHO a\vb",
        "SET a 1 PXAT 4102444800499",
        "EXPIRETIME a",
        "PEXPIREAT a 4102444800500",
        "EXPIRETIME a",
        "PEXPIRETIME a",
        "INCRBYFLOAT f 10.5",
        "INCRBYFLOAT f 0.1",
        "MEMORY USAGE nothing",
        "MEMORY USAGE a SAMPLES -1",
        "MEMORY USAGE a SAMPLES",
        "CONFIG GET save",
        "CONFIG GET Databas?s nothing",
        "CONFIG",
        "HELLO 3 AUTH nobody word junk",
        "HELLO 3 SETNAME kept junk",
        "CLIENT GETNAME",
        "LATENCY LATEST",
        "LATENCY HISTORY command",
        "COMMAND INFO nothing",
        "COMMAND DOCS nothing",
        "INFO nothing",
        "INFO cluster",
        "CLIENT MAINT_NOTIFICATIONS on",
    ]
    commands = [f"{line}\r\n".encode() for line in lines]
    for protocol in (2, 3):
        hello = encode("HELLO", protocol)
        compare(*servers, [hello, *commands], protocol, END, Stream(0, 0).normalize)
