"""Goodput when the offered load is twice the server's capacity."""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from harness import servers, spin_flood
from harness.bench import Bench
from harness.figures import Figure, Target
from harness.generator import Load, Result, measure, prepare
from harness.rows.efficiency import PIPELINED, UDP
from harness.servers import Started, Subject

SPIN_US = 50
OVERLOAD = 2
BRINK = 1.1  # of the capacity: where an open loop's goodput is highest
NEARLY = 0.95
MOST_CLIMBS = 5


def figure(work: str, floods: list[float], peaks: list[float]) -> Figure:
    return Figure(
        f"Goodput at twice the capacity, {work}",
        "its own peak",
        "k replies a second",
        [rate / 1000 for rate in floods],
        [rate / 1000 for rate in peaks],
        Target("above", 0.9),
    )


def flood(bench: Bench, subject: Subject, closed: Load, rate: float) -> Result:
    # A lost datagram holds its place in the generator until it times out.
    depth, timeout = (256, 1) if closed.transport == "tcp" else (16384, 0.1)
    load = replace(closed, rate=rate, depth=depth, timeout=timeout, may_lose=True)
    return measure(bench, subject, load)


def find_capacity(bench: Bench, subject: Subject, closed: Load) -> float:
    """An open loop may make larger batches than a closed one, and so get more."""
    brief = replace(bench, seconds=bench.seconds / 2)
    capacity = measure(brief, subject, closed).goodput
    for _ in range(MOST_CLIMBS):
        rate = 1.25 * capacity
        capacity = max(capacity, flood(brief, subject, closed, rate).goodput)
        if capacity < NEARLY * rate:
            break
    return capacity


def twice(bench: Bench, work: str, started: Started, closed: Load, pushes_back: bool) -> Figure:
    """On a wire that pushes back, the excess waits in the generator and is given up there."""
    with ExitStack() as stack:
        subject = prepare(bench, stack, started, closed)
        capacity = find_capacity(bench, subject, closed)
        sides = {
            "closed": lambda: measure(bench, subject, closed),
            "brink": lambda: flood(bench, subject, closed, BRINK * capacity),
            "twice": lambda: flood(bench, subject, closed, OVERLOAD * capacity),
        }
        *peaks, floods = bench.alternate(sides).values()
    overload = statistics.median(run.offered if pushes_back else run.sent for run in floods)
    # By the median: the higher of two noisy figures in each round would overstate the peak.
    best = max(([run.goodput for run in runs] for runs in peaks), key=statistics.median)
    result = figure(work, [run.goodput for run in floods], best)
    if overload >= NEARLY * OVERLOAD * capacity:
        return result
    shortfall = f"no verdict: the generator reached only {overload / capacity:.1f} times"
    return replace(result, target=None, note=shortfall)


def udp(bench: Bench) -> Iterator[Figure]:
    work = "UDP GET, from clients that send several at once"
    yield twice(bench, work, servers.keyway_memcached(bench), UDP, pushes_back=False)
    most = 1e6 / SPIN_US  # the capacity is a little less
    with servers.keyway_spin(bench) as subject:
        offer = partial(spin_flood.goodput, bench, subject, SPIN_US)
        sides = {times: partial(offer, times * most) for times in (1, OVERLOAD)}
        peaks, floods = bench.briefly().alternate(sides).values()
    yield figure(f"UDP, `keyway-spin` at {SPIN_US} us", floods, peaks)


def tcp(bench: Bench) -> Iterator[Figure]:
    yield twice(bench, "TCP", servers.keyway_memcached(bench), PIPELINED, pushes_back=True)
    work, load = f"TCP, `keyway-spin` at {SPIN_US} us", replace(PIPELINED, spin_us=SPIN_US)
    yield twice(bench, work, servers.keyway_spin(bench), load, pushes_back=True)


def dpdk(bench: Bench) -> Iterator[Figure]:
    yield twice(bench, "memif", servers.keyway_memcached_on_memif(bench), UDP, pushes_back=True)
