"""What keyway-rocksdb keeps through kill -9, a power loss, a torn log and a full disk."""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from rocksdb_disk import SmallDisk, connect, contents, serving
from server import BIN_DIRS, wait_until

SYNC_RECORDER = BIN_DIRS["plain"].parent / "meson/host/tests/rocksdb/libsync-recorder.so"


def value_of(number):
    return b"%d " % number * 3000  # a batch of these spans several of the log's blocks


def by_set(client, values):
    client.set(*values.popitem())


def by_mset(client, values):
    client.mset(values)


def by_exec(client, values):
    transaction = client.pipeline()
    for key, value in values.items():
        transaction.set(key, value)
    transaction.execute()


class Writer:
    """Writes 1, 2, 3... to all of its keys at once, until the server has gone."""

    def __init__(self, write, key_count):
        self.write = write
        self.keys = [f"{write.__name__}:{index}" for index in range(key_count)]
        self.acknowledged = 0

    def run(self, server):
        with contextlib.suppress(redis.ConnectionError), connect(server) as client:
            for number in range(self.acknowledged + 1, self.acknowledged + 10000):
                self.write(client, dict.fromkeys(self.keys, value_of(number)))
                self.acknowledged = number

    def count_lost(self, client):
        values = set(client.mget(self.keys))
        assert len(values) == 1, f"{self.write.__name__} was applied in part"
        value = values.pop() or value_of(0)
        stored = int(value.split()[0])
        assert value == value_of(stored)
        assert stored <= self.acknowledged + 1
        lost, self.acknowledged = max(0, self.acknowledged - stored), stored
        return lost


def new_writers():
    return [Writer(by_set, 1), Writer(by_mset, 6), Writer(by_exec, 6)]


def kill_while_writing(server, writers):
    goals = {writer: writer.acknowledged + 10 for writer in writers}
    with ThreadPoolExecutor(len(writers)) as pool:
        running = [pool.submit(writer.run, server) for writer in writers]
        try:
            wait_until(
                lambda: all(writer.acknowledged >= goal for writer, goal in goals.items()),
                "each writer has made progress",
            )
        finally:
            server.kill()
            for future in running:
                future.result()


@pytest.mark.build("plain")
def test_acknowledged_writes_survive_kill_9_whole(variant, tmp_path):
    writers = new_writers()
    for kills_left in reversed(range(6)):
        with serving(variant, tmp_path) as (server, client):
            assert [writer.count_lost(client) for writer in writers] == [0, 0, 0]
            if kills_left:
                kill_while_writing(server, writers)


@pytest.mark.parametrize("flags", [["--sync"], []], ids=["sync", "no-sync"])
@pytest.mark.build("plain")
def test_acknowledged_writes_survive_a_power_loss_only_with_sync(variant, tmp_path, flags):
    directory, record, writers = tmp_path / "store", tmp_path / "syncs", new_writers()
    recording = ["env", f"LD_PRELOAD={SYNC_RECORDER}", f"SYNC_RECORD={record}"]
    with serving(variant, directory, *flags, prefix=recording) as (server, _):
        kill_while_writing(server, writers)

    synced = dict(line.split(" ", 1)[::-1] for line in record.read_text().splitlines())
    for pattern in ("*.log", "*.sst", "MANIFEST-*"):
        for path in (directory / "data").glob(pattern):
            os.truncate(path, int(synced.get(str(path.resolve()), 0)))
    with serving(variant, directory) as (_, client):
        lost = sum(writer.count_lost(client) for writer in writers)
    assert (lost == 0) == bool(flags)


def test_a_torn_log_loses_only_the_torn_write(variant, tmp_path):
    with serving(variant, tmp_path) as (server, client):
        client.set("whole", "1")
        client.mset({"torn": value_of(1), "too": "2"})
        server.kill()
    (log,) = tmp_path.glob("data/*.log")
    os.truncate(log, log.stat().st_size - 1)
    with serving(variant, tmp_path) as (server, client):
        client.set("later", "3")
        server.kill()
        assert server.output() == ""
    with serving(variant, tmp_path) as (_, client):
        assert contents(client) == {b"whole": b"1", b"later": b"3"}


def test_a_log_that_is_damaged_within_is_reported_and_kept(variant, tmp_path):
    with serving(variant, tmp_path) as (server, client):
        for key in ("before", "spoilt", "after"):
            client.set(key, "1")
        server.kill()
    (log,) = tmp_path.glob("data/*.log")
    damaged = log.read_bytes().replace(b"spoilt", b"SPOILT")
    log.write_bytes(damaged)
    with serving(variant, tmp_path) as (server, client):
        assert "the log is damaged (Corruption: checksum mismatch" in server.output()
        assert f"{tmp_path}/data/damaged" in server.output()
        client.set("later", "2")
        server.kill()
    with serving(variant, tmp_path) as (server, client):
        assert contents(client) == {b"before": b"1", b"later": b"2"}
        assert server.output() == ""
    assert (tmp_path / "data/damaged" / log.name).read_bytes() == damaged


def test_expiry_and_flushes_last_through_a_restart(variant, tmp_path):
    with serving(variant, tmp_path) as (server, client), connect(server, 1) as other:
        client.mset({"flushed": "1", "again": "1"})
        other.set("spared", "1")
        client.flushdb()
        client.set("again", "2", pxat=7258118400000)
        client.set("brief", "1", px=200)
        gone = time.time() + 0.201
        server.kill()
    wait_until(lambda: time.time() > gone, "the value has expired")
    with serving(variant, tmp_path) as (server, client), connect(server, 1) as other:
        assert contents(client) == {b"again": b"2"}
        assert client.pexpiretime("again") == 7258118400000
        assert contents(other) == {b"spared": b"1"}


def accepts(client, key):
    with contextlib.suppress(redis.ResponseError):
        return client.set(key, "1")
    return False


def check_writes_are_refused(client):
    for write in (by_mset, by_exec, by_set):
        with pytest.raises(redis.ResponseError, match="No space left on device"):
            write(client, {"refused": value_of(1), "kept": value_of(2)})
    with pytest.raises(redis.ResponseError, match="No space left on device"):
        client.flushdb()


def test_a_full_disk_refuses_writes_and_loses_nothing(variant, tmp_path):
    directory, expected = tmp_path / "store", {b"kept": value_of(0)}
    with SmallDisk(tmp_path, 8) as disk:
        with serving(variant, directory, prefix=disk.prefix) as (server, client):
            client.mset(expected)
            disk.fill()
            check_writes_are_refused(client)
            assert contents(client) == expected

            disk.make_room()
            wait_until(lambda: accepts(client, "resumed"), "writes resume")
            expected[b"resumed"] = b"1"
            assert contents(client) == expected
            assert "writes are accepted again" in server.output()

            disk.fill()
            check_writes_are_refused(client)  # which leaves a part of a record in the log
            server.kill()

        with serving(variant, directory, prefix=disk.prefix) as (_, client):
            assert contents(client) == expected
            check_writes_are_refused(client)
            disk.make_room()
            wait_until(lambda: accepts(client, "restarted"), "writes resume")
            expected[b"restarted"] = b"1"
            disk.fill()  # it must stop cleanly all the same

        disk.make_room()
        with serving(variant, directory, prefix=disk.prefix) as (_, client):
            assert contents(client) == expected
