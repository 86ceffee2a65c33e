"""The 99th percentile, in an open loop that offers both servers the same arrivals."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from harness import servers
from harness.bench import Bench
from harness.figures import Figure, Target
from harness.generator import measure, prepare
from harness.rows.efficiency import TCP

SHARES = (0.3, 0.7)  # of what memcached reaches in a closed loop
DEPTH = 1024  # so that an arrival never waits in the generator
# One stall of the machine decides its round's p99, so the time goes on many short rounds.
SLICES = 5


def latency(bench: Bench) -> Iterator[Figure]:
    with ExitStack() as stack:
        keyway = prepare(bench, stack, servers.keyway_memcached(bench), TCP)
        memcached = prepare(bench, stack, servers.memcached(bench), TCP)
        capacity = measure(bench, memcached, TCP).goodput
        bench = replace(bench, rounds=bench.rounds * SLICES, seconds=bench.seconds / SLICES)
        for share in SHARES:
            load = replace(TCP, rate=share * capacity, depth=DEPTH)
            sides = {side: partial(measure, bench, side, load) for side in (keyway, memcached)}
            results = bench.alternate(sides)
            yield Figure(
                f"TCP p99, at {share:.0%} of memcached's capacity",
                "`memcached -t 1`",
                "us",
                [run.p99_us for run in results[keyway]],
                [run.p99_us for run in results[memcached]],
                Target("at least", 1),
                is_cost=True,
                note=f"{load.rate / 1000:.0f} k a second",
            )
