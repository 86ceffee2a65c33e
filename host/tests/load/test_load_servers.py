"""keyway-load against real servers, whose own counters must agree with its counts."""

import json
import re
import signal
import time

import pytest

from load_command import Load, schedule
from memcached_client import Client
from rocksdb.resp_peers import redis_py
from server import stock_memcached, stock_redis

RUNS = [
    "--rate 4k --mix etc --threads 2",
    "--closed-loop --depth 32 --zipf 0.99",
    "--rate 4k --transport udp --mix usr --depth 8",
    "--closed-loop --transport udp --depth 8 --gets 50%",
    "--closed-loop --transport udp --depth 8 --gets 50% --gso off",
]


@pytest.fixture
def load(bin_dir):
    return Load(bin_dir)


def cache_counts(server):
    with Client(server) as client:
        stats = client.stats()
    return [int(stats[name]) for name in ("get_hits", "get_misses", "cmd_set")]


def own_counts(*results):
    replies = [result["whole_run"]["replies"] for result in results]
    return [sum(each[name] for each in replies) for name in ("hits", "misses", "stored")]


def assert_cache_agrees(load, server, flags):
    with Client(server) as client:
        client.ask(b"flush_all\r\n")
    before = cache_counts(server)
    result = load(server, f"--keys 200 {flags}")
    assert result["whole_run"]["requests"]["lost"] == 0 < result["whole_run"]["requests"]["sent"]
    after = cache_counts(server)
    assert [a - b for a, b in zip(after, before, strict=True)] == own_counts(result)
    return result


@pytest.mark.parametrize("flags", RUNS)
def test_counts_match_stock_memcached(load, stock, flags):
    result = assert_cache_agrees(load, stock, flags)
    assert result["loop"] == ("open" if "--rate" in flags else "closed")


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_counts_match_keyway_memcached(keyway_memcached, variant, transport):
    flags = f"--closed-loop --depth 4 --transport {transport}"
    assert_cache_agrees(Load(variant.bin_dir), keyway_memcached, flags)


@pytest.mark.concurrent
def test_full_rings_lose_and_repeat_nothing(start, variant):
    """At the greatest depth, a worker's ring runs dry and fills again while the worker polls."""
    server = start("keyway-memcached", "-t", 2, "--depth", 32)
    flags = "--closed-loop --connections 16 --depth 64 --duration 400ms"
    assert_cache_agrees(Load(variant.bin_dir), server, flags)


def test_counts_match_stock_redis(load):
    with stock_redis() as server, redis_py(server) as client:
        cold = load(server, "--protocol resp --mix etc --keys 500 --closed-loop --depth 16")
        warm = load(server, "--protocol resp --mix etc --keys 500 --rate 4k --preload")
        info = client.info("all")
        assert client.dbsize() == warm["preloaded"] == 500
    counts = [info["keyspace_hits"], info["keyspace_misses"], info["cmdstat_set"]["calls"] - 500]
    assert counts == own_counts(cold, warm)
    assert warm["replies"]["misses"] == 0 < cold["whole_run"]["replies"]["misses"]


def test_keyway_rocksdb_returns_what_was_preloaded(start, variant, tmp_path):
    server = start("keyway-rocksdb", "--dir", tmp_path, udp=False)
    result = Load(variant.bin_dir)(server, "--protocol resp --keys 50 --preload --rate 1k")
    assert result["replies"]["misses"] == 0 < result["replies"]["hits"]


def test_keyway_spin_burns_a_workloads_service_times(start, variant, tmp_path):
    workload = tmp_path / "slow.workload"
    workload.write_text(
        "keyway workload 1\nslo 1s\nclass short\nclass long suspendable\nkeys uniform 9\n"
        "writes 50%\nservice fixed 4ms share 50% class long\nservice fixed 4ms share 50%\n"
    )
    flags = f"--protocol spin --workload {workload} --rate 100 --depth 1"
    result = Load(variant.bin_dir)(start("keyway-spin"), flags)
    assert result["replies"]["done"] == result["requests"]["offered"] > 5
    assert result["latency_us"]["min"] > 500  # its calibration is rough on a busy machine


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_one_run_reads_the_large_values_that_another_stored(load, stock, transport):
    size = {"tcp": 1_000_000, "udp": 20_000}[transport]
    items = f"--keys 5 --key-size 40 --value-size {size} --transport {transport}"
    preload = load.run(stock, f"{items} --preload --duration 0 --json --threads 2")
    assert json.loads(preload.stdout) == {"preloaded": 5}
    result = load(stock, f"{items} --closed-loop --gets 100% --seed 9 --connections 1")
    assert result["whole_run"]["replies"]["hits"] == result["whole_run"]["requests"]["sent"] > 0


def test_a_traces_keys_are_preloaded(load, stock, tmp_path):
    trace = tmp_path / "trace.csv"
    trace.write_text("key,op\n" + "".join(f"user:{i},get\n" for i in range(50)))
    result = load(stock, f"--workload {trace} --preload --rate 2k")
    assert result["preloaded"] == 50
    assert result["replies"]["hits"] == result["requests"]["offered"] > 50


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_a_pause_delays_every_request_that_fell_due_in_it(load, transport):
    """With one request in flight, timing from the real send would show one slow request."""
    flags = f"--transport {transport} --connections 1 --depth 1 --rate 1k --duration 60s"
    with stock_memcached() as server, load.running(server, flags) as running:
        running.wait_until_answered()
        server.process.send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        running.process.send_signal(signal.SIGINT)
        server.process.send_signal(signal.SIGCONT)
        result = running.result(130)
    assert result["ending"] == "interrupted"
    assert result["requests"]["answered"] == result["requests"]["offered"]
    assert sum(count for below, count in result["histogram"] if below > 100_000) > 150
    due = schedule(f"--rate 1k --duration {result['seconds']}s --warm-up 30ms")
    assert abs(result["whole_run"]["requests"]["offered"] - len(due)) <= 1


def test_it_says_when_it_fell_behind_itself(load, stock):
    with load.running(stock, "--rate 1k --duration 60s") as running:
        running.wait_until_answered()
        running.process.send_signal(signal.SIGSTOP)
        time.sleep(0.4)
        running.process.send_signal(signal.SIGTERM)
        running.process.send_signal(signal.SIGCONT)
        generator = running.result(143)["generator"]
    assert generator["bottleneck"]
    assert generator["lag_p99_us"] > 300_000


@pytest.mark.parametrize(
    ("transport", "cause"), [("tcp", "lost a connection"), ("udp", "nothing listens")]
)
def test_a_server_that_dies(load, transport, cause):
    flags = f"--transport {transport} --rate 2k --threads 2 --duration 60s"
    with stock_memcached() as server, load.running(server, flags) as running:
        running.wait_until_answered()
        server.kill()
        result = running.result(1)
    assert result["ending"] == "failed"
    assert f"port {server.port}: {cause}" in result["stderr"]
    assert result["whole_run"]["requests"]["answered"] > 0


def test_the_servers_cpu_time(load):
    with stock_memcached() as server:
        result = load(server, f"--closed-loop --server-pid {server.pid} --duration 300ms")
        with Client(server) as client:
            stats = client.stats()
    whole_life = float(stats["rusage_user"]) + float(stats["rusage_system"])
    assert 0 < result["server_cpu_seconds"] < whole_life


def test_the_text_report(load, stock):
    text = load.run(stock, "--closed-loop --keys 10 --key-size 9").stdout
    assert text.startswith("Closed loop, memcached over tcp, 4 connections of depth 1")
    assert "leave out queueing" in text
    bars = re.findall(r"^ +[\d.]+ +(\d+) +([\d.]+)%  #+$", text, re.MULTILINE)
    assert f"+ {sum(int(count) for count, _ in bars)} answered" in text
    assert bars[-1][1] == "100.000"
