"""A full cache makes room for any value, under the leases of other partitions."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memcached_client import MB, Client, DatagramClient, hit, lines, store
from server import wait_until

ITEM_FATES = ("curr_items", "evictions")


def value_of(key, size):
    return random.Random(key).randbytes(size)


def fill(client, prefix, count, size):
    keys = [b"%s%d" % (prefix, number) for number in range(count)]
    for key in keys:
        client.send(store(key, value_of(key, size), suffix=b" noreply"))
    assert client.replies() == b""
    return keys


def assert_intact(values, size):
    assert all(value == value_of(key, size) for key, value in values.items())


def wait_for_items(client, keys):
    """The items among `keys`, once they are all that `stats` counts: eviction may be under way."""

    def all_items():
        items = client.get_many(keys)
        return len(items) == client.stats()["curr_items"] and items

    return wait_until(all_items, "the count of items is right")


def test_old_unused_items_make_way(start):
    with Client(start("keyway-memcached", "-m", 4)) as client:
        client.set(b"hot", b"v")
        keys = []
        for batch in range(30):
            keys += fill(client, b"%d-" % batch, 40, 10000)
            assert client.get(b"hot") == b"v"
        stats = client.stats()
        assert 3.5 * MB < stats["bytes"] + stats["hash_bytes"] <= 4 * MB
        kept = wait_for_items(client, [b"hot", *keys])
        assert kept.pop(b"hot") == b"v"
        wait_until(
            lambda: sum(map(client.stats().get, ITEM_FATES)) == len(keys) + 1, "none is lost"
        )
        assert set(keys[-100:]) <= set(kept) <= set(keys[-600:])
        assert_intact(kept, 10000)


def test_memory_follows_a_change_of_size(start):
    with Client(start("keyway-memcached", "-m", 1, "-I", "512k")) as client:
        for size, count in [(100, 8000), (MB // 2, 3), (100, 1000), (30000, 120), (1000, 3500)]:
            keys = fill(client, b"%d-%d-" % (size, count), count, size)
            kept = client.get_many(keys)
            assert keys[-1] in kept
            assert len(kept) >= min(count, MB * 3 // 4 // (size + 64))
            assert_intact(kept, size)
        assert client.stats()["direct_reclaims"] > 0


@pytest.mark.parametrize(("verb", "halves"), [(b"append", 1), (b"replace", 2)])
def test_a_write_that_needs_room_keeps_its_old_value(start, verb, halves):
    half = value_of(b"half", MB // 2)
    with Client(start("keyway-memcached", "-m", 2)) as client:
        client.set(b"log", half)
        fill(client, b"filler", 140, 10000)  # leaves `log` the oldest, in a cache nearly full
        before = client.stats()
        client.set(b"log", half * halves, verb=verb)
        assert (before["evictions"], before["direct_reclaims"]) == (0, 0)
        assert client.stats()["direct_reclaims"] > 0
        assert client.get(b"log") == half + half
        # There is no room for two such values, even briefly.
        client.set(b"log", value_of(b"new", MB), verb=b"replace")
        assert client.get(b"log") == value_of(b"new", MB)


@pytest.mark.fragments
def test_a_datagram_can_make_room(start):
    server = start("keyway-memcached", "-m", 1, "-I", "64k")
    with Client(server) as client, DatagramClient(server) as udp:
        keys = fill(client, b"filler", 100, 10000)
        value = value_of(b"large", 60000)
        for key in keys[:5]:
            udp.send(store(key + b"+", value) + lines(b"touch %s+ 0" % key))
            assert [udp.pieces(), udp.pieces()] == [[lines(b"STORED")], [lines(b"TOUCHED")]]
            assert client.exchange(lines(b"get %s+" % key)) == hit(key + b"+", value) + b"END\r\n"
        assert client.stats()["direct_reclaims"] > 0
        client.wait_for_free_tags()


def test_small_writes_do_not_starve_large_ones(start):
    server = start("keyway-memcached", "-m", 8)
    numbers, finished = itertools.count(), threading.Event()
    most = 60000  # small writes in all, far more than the turns need

    def write_small():
        with Client(server) as client:
            while not finished.is_set() and (number := next(numbers)) < most:
                client.set(b"small%d" % number, bytes(20000))

    def wait_for_turnover(client):
        target = client.stats()["evictions"] + 600
        wait_until(lambda: client.stats()["evictions"] > target, "small items fill the cache")

    with ThreadPoolExecutor(48) as pool, Client(server) as first, Client(server) as second:
        writers = [pool.submit(write_small) for _ in range(48)]
        try:
            for turn in range(10):
                wait_for_turnover(first)
                first.send(store(b"first%d" % turn, bytes(MB)))
                second.send(store(b"second%d" % turn, bytes(MB)))
                assert (first.line(), second.line()) == (b"STORED", b"STORED")
                assert next(numbers) < most
        finally:
            finished.set()
        for writer in writers:
            writer.result()


@pytest.mark.concurrent
def test_concurrent_writers_all_get_room(variant, start):
    server = start("keyway-memcached", "-m", 4, "-t", 4, *variant.jitter(1))

    def write(seed):
        rng = random.Random(seed)
        hits = 0
        with Client(server) as client:
            for _ in range(60):
                key = b"k%d" % rng.randrange(100)
                size = rng.choice([10, 1000, 50000, 300000, MB])
                client.set(key, value_of(key + b"%d" % size, size))
                key = b"k%d" % rng.randrange(100)
                if (value := client.get(key)) is not None:
                    assert value == value_of(key + b"%d" % len(value), len(value))
                    hits += 1
        return hits

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(write, range(8))) > 0
    with Client(server) as client:
        client.wait_for_free_tags()
        stats = client.stats()
        assert stats["total_items"] == 8 * 60
        assert stats["direct_reclaims"] > 0
        assert wait_for_items(client, [b"k%d" % number for number in range(100)])
