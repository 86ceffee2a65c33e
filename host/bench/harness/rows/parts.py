"""The worker and the scheduler, each in a program of its own."""

import json
import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import product

from harness import servers
from harness.bench import Bench
from harness.figures import Figure, Target
from harness.generator import Load, measure, prepare
from harness.machine import output_of, pinned
from harness.rows.efficiency import UDP, UDP_CLIENTS
from server import BUILD

PROGRAMS = BUILD / "meson/host/bench"
WORKER_KEY_SIZE = 26  # the mean of worker-bench's
SCHEDULER_SECONDS_SHARE = 0.25  # it has no noise from a second core, so short rounds do


def worker(bench: Bench) -> Iterator[Figure]:
    load = replace(UDP, keys=10 * bench.keys, key_size=WORKER_KEY_SIZE)

    def alone() -> float:
        sizes = ("--keys", load.keys, "--value-size", bench.value_size)
        window = ("--milliseconds", max(1, round(bench.seconds * 1000)))
        command = (*pinned(bench.server_core), PROGRAMS / "worker/worker-bench", *sizes, *window)
        return float(json.loads(output_of(*command))["ns_per_request"])

    def stock(client: Load) -> float:
        sized = replace(client, keys=load.keys, key_size=load.key_size)
        return 1e9 / measure(bench, peer, sized).per_cpu_second

    with ExitStack() as stack:
        peer = prepare(bench, stack, servers.memcached(bench, keys=load.keys), load)
        sides = {name: partial(stock, client) for name, client in UDP_CLIENTS.items()}
        ours, *peers = bench.alternate({"ours": partial(alone), **sides}).values()
    theirs = min(peers, key=statistics.median)
    work = f"A worker alone, ring entry to reply, {load.keys:,} keys"
    target = Target("at least", 30)
    yield Figure(work, "memcached's UDP GET", "ns of CPU", ours, theirs, target, is_cost=True)


def cycles(bench: Bench, workers: int, burst: int) -> dict[str, float]:
    program = (*pinned(bench.server_core), PROGRAMS / "scheduler/scheduler-cycles")
    output = output_of(*program, workers, burst, bench.seconds * SCHEDULER_SECONDS_SHARE)
    return {name: float(count) for name, count in map(str.split, output.splitlines())}


def scheduler(bench: Bench) -> Iterator[Figure]:
    for burst, workers in product((1, 32), (1, 4)):
        rounds = [cycles(bench, workers, burst) for _ in range(bench.rounds)]
        ours = [counts.pop("keyway") for counts in rounds]
        yield Figure(
            f"The C scheduler, burst {burst}, {workers} worker{'s' * (workers > 1)}",
            "`event_sw`, atomic flows",
            "cycles an event",
            ours,
            [min(counts.values()) for counts in rounds],
            Target("above", 1),
            is_cost=True,
        )
