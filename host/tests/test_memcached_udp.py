"""The text protocol over UDP, whose requests pass through the card's parser."""

import random
import socket

import pytest

from memcached_client import UDP_HEADER, Client, DatagramClient, hit, lines, store
from server import wait_until

A, END, STORED = hit(b"a", b"A"), lines(b"END"), lines(b"STORED")


@pytest.fixture
def udp(keyway_memcached):
    with DatagramClient(keyway_memcached) as client:
        assert client.ask(store(b"a", b"A")) == STORED
        yield client


@pytest.mark.parametrize("header", [{}, {"sequence": 7}, {"reserved": 7}])
def test_the_header_matches_memcached(udp, stock, header):
    with DatagramClient(stock) as oracle:
        assert oracle.ask(store(b"a", b"A")) == STORED
        udp.request_id = oracle.request_id = 0xABCC
        udp.send(lines(b"get a"), **header)
        oracle.send(lines(b"get a"), **header)
        expected = UDP_HEADER.pack(0xABCD, 0, 1, 0) + A + END
        assert udp.socket.recv(2000) == oracle.socket.recv(2000) == expected


@pytest.mark.parametrize(
    ("request_bytes", "count"),
    [
        (lines(b"delete a"), 2),
        (lines(b"delete a"), 0),
        (lines(b"delete a"), 257),
        (b"", 1),
        (b"delete a", 1),
        (b"set a 0 0 5\r\nB\r\n", 1),
        (store(b"b", b"B", suffix=b" noreply"), 1),
    ],
)
def test_no_reply(udp, keyway_memcached, request_bytes, count):
    udp.send(request_bytes, count=count)
    assert udp.ask(lines(b"get a")) == A + END
    with Client(keyway_memcached) as client:
        client.wait_for_free_tags()
    assert udp.ask(lines(b"get a")) == A + END  # a late reply would have the wrong id


@pytest.mark.parametrize(
    ("value_size", "sizes"),
    [(1369, [1392]), (1370, [1392, 1]), (2761, [1392, 1392]), (3000, [1392, 1392, 239])],
)
@pytest.mark.fragments
def test_a_large_reply_is_cut_as_memcached_cuts_it(udp, stock, value_size, sizes):
    value = random.Random(0).randbytes(value_size)
    with DatagramClient(stock) as oracle:
        for client in (oracle, udp):
            assert client.ask(store(b"b", value)) == STORED
            client.send(lines(b"get b"))
            pieces = client.pieces()
            assert [len(piece) for piece in pieces] == sizes
            assert b"".join(pieces) == hit(b"b", value) + END


@pytest.mark.fragments
def test_a_request_may_fill_a_datagram(udp):
    udp.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
    value = random.Random(0).randbytes(65000)
    assert udp.ask(store(b"b", value)) == STORED
    assert udp.ask(lines(b"get b")) == hit(b"b", value) + END


def test_a_multi_get_is_one_message(udp):
    value = b"B" * 1000
    assert udp.ask(store(b"b", value)) == STORED
    assert udp.ask(lines(b"get b zz a b zz")) == hit(b"b", value) + A + hit(b"b", value) + END


def test_commands_in_one_datagram_run_in_order(udp):
    udp.send(lines(b"get a") + store(b"n", b"1") + lines(b"incr n 1 noreply", b"?", b"incr n 1"))
    replies = [A + END, STORED, lines(b"ERROR"), lines(b"3")]
    assert [udp.pieces() for _ in replies] == [[reply] for reply in replies]


@pytest.mark.parametrize("line", [b"get a\n", b"  get a\r\n", b"get   a \r\n", b"gat  0  a\r\n"])
def test_odd_spacing_finds_the_key(udp, line):
    assert udp.ask(line) == A + END


@pytest.mark.parametrize("key", [b"k", b"k" * 250, "\x10é☃".encode()])
def test_udp_and_tcp_share_items(udp, keyway_memcached, key):
    with Client(keyway_memcached) as client:
        udp.send(store(key, b"41", suffix=b" noreply"))
        wait_until(lambda: client.get(key) == b"41", "the value arrives")
        assert client.ask(lines(b"incr %s 1" % key)) == b"42"
        assert udp.ask(lines(b"get " + key)) == hit(key, b"42") + END
