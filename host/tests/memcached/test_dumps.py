"""`lru_crawler metadump` and `stats cachedump`, read directly and by the stock tools."""

import re
import shutil
import socket
import time
from pathlib import Path
from urllib.parse import unquote_to_bytes

import pytest

from memcached_client import Client, DatagramClient, lines, store
from server import run, wait_until
from variants import KeywayServer

PARTITIONS = 4096
DATE = int(time.time()) + 100000
ODD_KEY, BINARY_KEY = "%é/\x10~".encode(), b"a b\r\n"
METADATA = re.compile(rb"key=(\S+) exp=(-1|\d+) la=(\d+) cas=\d+ fetch=(yes|no) cls=\d+ size=\d+")
TEXT_KEYS = {b"k%d" % i for i in range(50)} | {b"dated", ODD_KEY}


def fill(server):
    with Client(server) as client:
        client.exchange(
            store(b"flushed", b"v")
            + lines(b"flush_all")
            + b"".join(store(key, b"value") for key in TEXT_KEYS)
            + store(b"expired", b"v", exptime=-1)
            + lines(b"touch dated %d" % DATE, b"ms YSBiDQo= 1 b", b"v")
        )


@pytest.fixture(scope="module")
def ours(variant):
    with KeywayServer(variant, "keyway-memcached") as server:
        fill(server)
        yield server


def read_metadump(client):
    """The expiry of each key and whether it was fetched."""
    items = {}
    for line in client.lines_until(b"END\r\n"):
        key, expiry, access, fetched = METADATA.fullmatch(line[:-1]).groups()
        assert abs(int(access) - time.time()) < 1000
        assert unquote_to_bytes(key) not in items
        items[unquote_to_bytes(key)] = (key, int(expiry), fetched)
    return items


def test_metadump_matches_memcached(ours, stock):
    fill(stock)
    with Client(stock) as oracle, Client(ours) as client:
        oracle.send(lines(b"lru_crawler metadump hash"))
        client.send(lines(b"lru_crawler metadump all", b"mn"))
        client.socket.shutdown(socket.SHUT_WR)
        items = read_metadump(client)
        assert items == read_metadump(oracle)
        assert client.read() == lines(b"MN")
    assert set(items) == TEXT_KEYS | {BINARY_KEY}
    assert items[b"dated"] == (b"dated", DATE, b"yes")


def test_cachedump_keeps_to_its_limit(ours):
    with Client(ours) as client:
        everything = client.exchange(lines(b"stats cachedump 1 1000")).splitlines()
        assert client.exchange(lines(b"stats cachedump 1 7")) == lines(*everything[:7], b"END")
    assert everything.pop() == b"END"
    assert sorted(everything) == sorted(
        b"ITEM %s [5 b; %d s]" % (key, DATE if key == b"dated" else 0) for key in TEXT_KEYS
    )


def test_other_classes_are_empty(ours):
    with Client(ours) as client:
        requests = lines(b"stats cachedump 2 0", b"lru_crawler metadump 2,3")
        assert client.exchange(requests) == lines(b"END", b"END")


def test_a_datagram_is_refused(ours):
    with DatagramClient(ours) as udp:
        for request in (b"lru_crawler metadump all", b"stats cachedump 1 5"):
            assert udp.ask(lines(request)) == lines(b"CLIENT_ERROR a dump needs a connection")


def test_memcdump(ours):
    result = run("memcdump", f"--servers={ours.host}:{ours.port}")
    assert result.returncode == 0, result.stderr
    expected = TEXT_KEYS - {ODD_KEY} | {b"%"}  # it ends a key at the first unprintable byte
    assert sorted(result.stdout.encode().splitlines()) == sorted(expected)


def test_memcached_tool(ours):
    tool = Path(shutil.which("memcached")).parents[1] / "root/usr/share/memcached/scripts"
    result = run("perl", tool / "memcached-tool", f"{ours.host}:{ours.port}", "keys")
    assert result.returncode == 0, result.stderr
    assert len(METADATA.findall(result.stdout.encode())) == len(TEXT_KEYS) + 1


def keys_of_one_partition(count):
    """Long keys with one CRC32C: adding a multiple of its polynomial does not change it."""
    polynomial = 0x105EC76F1
    for number in range(count):
        bits = sum(polynomial << 40 * i for i in range(number.bit_length()) if number >> i & 1)
        key = (bits ^ int.from_bytes(b"\x80" * 250, "little")).to_bytes(250, "little")
        assert not set(key) & set(b" \r\n")
        yield key


@pytest.mark.build("plain")
def test_a_crowded_partition_is_dumped_in_shares_and_only_as_the_client_reads(variant):
    keys = set(keys_of_one_partition(1500))
    with KeywayServer(variant, "keyway-memcached") as server, Client(server) as client:

        def requests_during(action):
            before = client.stats(b"keyway")["requests"]
            action()
            return client.stats(b"keyway")["requests"] - before - 1  # less one `stats`

        def dump():
            client.send(lines(b"lru_crawler metadump all"))
            assert set(read_metadump(client)) == keys

        client.exchange(b"".join(store(key, b"", suffix=b" noreply") for key in keys))
        assert requests_during(dump) == PARTITIONS + 2
        with Client(server) as idle:
            idle.send(lines(b"lru_crawler metadump all") * 1000)  # over a gigabyte of replies
            wait_until(lambda: not requests_during(lambda: time.sleep(0.3)), "the dumps stop")
            # The kernel's buffers take a few.
            assert client.stats(b"keyway")["requests"] < 20 * PARTITIONS
            client.wait_for_free_tags()
            assert set(read_metadump(idle)) == keys
