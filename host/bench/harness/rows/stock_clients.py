"""The TCP rows again, from generators that are not ours."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import servers
from harness.bench import Bench
from harness.figures import BenchError, Figure
from harness.machine import cpu_seconds, output_of, pinned
from harness.rows.efficiency import PIPELINED, TCP, TCP_TARGET, UNIT
from harness.servers import Subject

# They take a count rather than a time. These are about what the peers serve in a second.
MEMCASLAP_RATE, REDIS_BENCHMARK_RATE = 120_000, 600_000


def per_cpu_second(subject: Subject, client: Callable[[Subject], int]) -> float:
    with subject.turn():
        before = cpu_seconds(subject.server.pid)
        requests = client(subject)
        return requests / (cpu_seconds(subject.server.pid) - before) / 1000


def run_memcaslap(bench: Bench, settings: Path, subject: Subject) -> int:
    """It stores each key before it gets it, and checks one value in ten."""
    count = TCP.connections * max(30, round(MEMCASLAP_RATE * bench.seconds / TCP.connections))
    output = output_of(
        *(*pinned(bench.generator_core), "memcaslap", "--threads=1", "--win_size=1k"),
        *(f"--servers={subject.server.host}:{subject.server.port}", f"--cfg_cmd={settings}"),
        *(f"--concurrency={TCP.connections}", f"--execute_number={count}", "--verify=0.1"),
    )
    counts = {name: int(count) for name, count in re.findall(r"(\w+): (\d+)\s", output)}
    if any(counts[fault] for fault in ("get_misses", "verify_misses", "verify_failed")):
        raise BenchError(f"memcaslap saw misses or wrong values: {counts}")
    if "ERROR" in output or counts["cmd_get"] + counts["cmd_set"] < count:
        raise BenchError(f"memcaslap did not finish cleanly: {output[-300:]}")
    return counts["cmd_get"] + counts["cmd_set"]


def memcaslap(bench: Bench) -> Iterator[Figure]:
    with ExitStack() as stack:
        settings = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "settings"
        settings.write_text(
            f"key\n{TCP.key_size} {TCP.key_size} 1\n"
            f"value\n{bench.value_size} {bench.value_size} 1\n"
            f"cmd\n0 {(100 - TCP.gets) / 100}\n1 {TCP.gets / 100}\n"
        )
        client = partial(run_memcaslap, bench, settings)
        starts = (servers.keyway_memcached, servers.memcached)
        subjects = [stack.enter_context(start(bench)) for start in starts]
        sides = {subject: partial(per_cpu_second, subject, client) for subject in subjects}
        ours, theirs = bench.alternate(sides).values()
    work = "TCP, 32 connections, 90% GET, from memcaslap"
    yield Figure(work, "`memcached -t 1`", UNIT, ours, theirs, TCP_TARGET)


def ask(subject: Subject, requests: bytes) -> bytes:
    with subject.server.connect() as connection, connection.makefile("rb") as replies:
        connection.sendall(requests + b"QUIT\r\n")
        return bytes(replies.read())


def store_benchmark_keys(bench: Bench, subject: Subject) -> None:
    batch, value = 1000, b"x" * bench.value_size
    for first in range(0, bench.keys, batch):
        keys = range(first, min(first + batch, bench.keys))
        ask(subject, b"".join(b"SET key:%012d %s\r\n" % (key, value) for key in keys))


def run_redis_benchmark(bench: Bench, subject: Subject) -> int:
    """It cannot mix commands, so the SETs follow the GETs. An error reply makes it fail."""
    window, total = PIPELINED.connections * PIPELINED.depth, 0
    for test, percent in (("get", PIPELINED.gets), ("set", 100 - PIPELINED.gets)):
        count = window * max(
            1, round(REDIS_BENCHMARK_RATE * bench.seconds * percent / 100 / window)
        )
        output_of(
            *(*pinned(bench.generator_core), "redis-benchmark", "-q", "-p", subject.server.port),
            *("-c", PIPELINED.connections, "-P", PIPELINED.depth, "-t", test, "-n", count),
            *("-r", bench.keys, "-d", bench.value_size),
        )
        total += count
    if b"keyspace_misses:0\r\n" not in ask(subject, b"INFO stats\r\n"):
        raise BenchError("redis-benchmark's GETs missed")
    return total


def redis_benchmark(bench: Bench) -> Iterator[Figure]:
    with ExitStack() as stack:
        starts = (servers.keyway_rocksdb, servers.redis)
        subjects = [stack.enter_context(start(bench)) for start in starts]
        for subject in subjects:
            with subject.turn():
                store_benchmark_keys(bench, subject)
        client = partial(run_redis_benchmark, bench)
        sides = {subject: partial(per_cpu_second, subject, client) for subject in subjects}
        ours, theirs = bench.alternate(sides).values()
    work = "TCP, pipelined 32 deep, `keyway-rocksdb`, from redis-benchmark"
    yield Figure(work, "Redis", UNIT, ours, theirs)
