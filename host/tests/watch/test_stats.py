"""keywayctl stats: each measurement moves with the thing that it measures."""

import time

import pytest

from keywayctl_dump import keywayctl
from server import wait_until
from variants import on_soft
from watched import Keywayctl

MILLISECOND = 1_000_000


def slower_than(histogram, nanoseconds):
    """The requests in the buckets that may hold such a time."""
    return sum(
        bucket["count"]
        for bucket in histogram["buckets"]
        if bucket["below_ns"] is None or bucket["below_ns"] > nanoseconds
    )


def engine(stats, name):
    return next(each for each in stats["engines"] if each["engine"] == name)


def test_a_wait_is_charged_to_its_class(watch):
    probe = watch("--threads", 1, "--depth", 1)
    probe.tell("shut")
    holder, waiter = probe.tcp(), probe.tcp()
    holder.send("H x")
    probe.wait_for("at_gate", 1)
    waiter.send("w y")
    probe.wait_for("host_tags_used", 2)
    time.sleep(0.1)
    assert probe.ctl.stats()["workers"][0]["busy_ns"] > 100 * MILLISECOND
    probe.tell("open")
    assert holder.lines(1) == waiter.lines(1) == ["1"]

    stats = probe.ctl.stats()
    held, waited = stats["classes"]
    assert [each["queue_delay"]["count"] for each in (held, waited)] == [1, 1]
    assert held["queue_delay"]["sum_ns"] + 100 * MILLISECOND < held["latency"]["sum_ns"]
    (bucket,) = waited["queue_delay"]["buckets"]
    assert bucket["below_ns"] / 2 <= waited["queue_delay"]["sum_ns"] < bucket["below_ns"]
    assert 100 * MILLISECOND < waited["queue_delay"]["sum_ns"] < waited["latency"]["sum_ns"]
    assert stats["workers"][0]["requests"] == stats["counters"]["requests"] == 2


@on_soft
def test_samples_stand_for_all_requests(watch):
    probe = watch("--threads", 1)
    client, total = probe.tcp(), 40_000
    # With a period that divides any round stride. The rings go round several times.
    lines = ["R hot", "R hot", "R warm", "r cold"] * 50
    for _ in range(total // len(lines)):
        client.send(*lines)
        client.lines(len(lines))
    stats = probe.ctl.stats()
    assert [each["queue_delay"]["count"] for each in stats["classes"]] == [30_000, 10_000]
    sampled = [each["latency"]["count"] for each in stats["classes"]]
    assert total - 500 < sum(sampled) <= total
    assert 0.1 < sampled[1] / total < 0.4

    def ranks():
        client.send(*lines * 10)
        client.lines(10 * len(lines))
        return [each["key"] for each in probe.ctl.stats()["hot_partitions"]]

    wait_until(lambda: ranks() in (["hot", "warm", "cold"], ["hot", "cold", "warm"]), "hot leads")


@on_soft
def test_a_backlog_in_the_ring_counts_too(watch):
    # This policy dispatches at once, so the device sees no wait.
    probe = watch("--threads", 1, "--policy", "key")
    client = probe.tcp()

    def burst_is_seen():
        client.send(*["R x 2000"] * 30)
        client.lines(30)
        delays = probe.ctl.stats()["classes"][0]
        return all(
            slower_than(delays[kind], 20 * MILLISECOND) for kind in ("ring_delay", "latency")
        )

    wait_until(burst_is_seen, "a sample has waited behind others")


@on_soft
def test_preemptions_drops_and_cpu(stager):
    stager.ctl("set policy lease")
    stager.client().send("tny wait 0")
    stager.wait_for("preemptions_by_yield", 3)
    stager.client("udp").socket.send(b"no end of line")
    stager.wait_for("datagram_drop_malformed", 1)
    wait_until(
        lambda: engine(stager.ctl.stats(), "worker-0")["cpu_ns"] > 50 * MILLISECOND, "it has spun"
    )
    assert stager.observer.ask("-n- open") == "open"
    preemptions = stager.settle()["preemptions_by_yield"]

    stats = stager.ctl.stats()
    assert stats["drops"] == {"datagram_drop_malformed": 1}
    assert sum(each["cpu_ns"] for each in stats["engines"]) <= stats["server"]["cpu_ns"]
    assert max(stats["engines"], key=lambda each: each["cpu_ns"])["engine"] == "worker-0"
    assert stats["classes"][1]["queue_delay"]["count"] == 1, "a resumption is not another request"
    rows = {
        words[0]: words[1:] for words in map(str.split, stager.ctl("stats").split("\n")) if words
    }
    assert rows["preemptions"][1] == rows["preemptions_by_yield"][0] == str(preemptions)
    assert rows["drops"][1] == "1"


@on_soft
def test_a_hung_worker_shows_and_a_quiet_partition_fades(watch):
    probe = watch("--threads", 2, "--mode", "spread")
    probe.tell("shut")
    probe.tcp().send("H x")
    wait_until(lambda: probe.stat("active_workers") == 1, "the worker is found stalled")
    stats = probe.ctl.stats()
    assert sorted(each["state"] for each in stats["workers"]) == ["active", "stalled"]
    assert stats["hot_partitions"] == []
    # The handler sleeps.
    (hung,) = (each for each in stats["workers"] if each["state"] == "stalled")
    assert 0 < engine(stats, f"worker-{hung['worker']}")["cpu_ns"] < hung["busy_ns"] / 2


@on_soft
@pytest.mark.parametrize(
    ("name", "line"),
    [("rocksdb", "*2\r\n$3\r\nGET\r\n$5\r\ncafé"), ("search", "find café")],
    ids=["rocksdb", "search"],
)
def test_a_framer_that_gives_partitions_still_shows_keys(start, tmp_path, name, line):
    flags = ("--dir", tmp_path / "data") if name == "rocksdb" else ()
    server = start(f"keyway-{name}", "--control", tmp_path / "control", *flags, udp=False)
    ctl = Keywayctl(server.variant.bin_dir, tmp_path / "control")
    with server.connect() as client:

        def keys():
            client.sendall(f"{line}\r\n".encode())
            assert client.recv(1000)
            return [each["key"] for each in ctl.stats()["hot_partitions"]]

        assert wait_until(keys, "a partition is hot") == ["caf%C3%A9"]


def test_bad_flags(bin_dir, tmp_path):
    for words, status, reason in (
        ("stats", 1, "no server is at"),
        ("top", 1, "no server is at"),
        ("stats now", 2, "unexpected argument 'now'"),
        ("top --json", 2, "only stats prints JSON"),
        ("stats --json=yes", 2, "unknown flag '--json=yes'"),
        ("top --interval 1", 2, "from 10ms to 3600s, not '1'"),
        ("top --frames 0", 2, "frames must be a number from 1, not '0'"),
    ):
        result = keywayctl(bin_dir, tmp_path / "none", *words.split())
        assert (result.returncode, result.stdout) == (status, "")
        assert reason in result.stderr
