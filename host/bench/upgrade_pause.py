"""Measures the pause of keyway-memcached's live upgrade under load, at two sizes of cache.

Fails if a request fails, an item is lost, or the pause is too long or grows with the cache.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness import machine, servers
from harness.bench import Bench
from harness.figures import BenchError
from harness.generator import Load, check, generate, prepare
from harness.servers import BIN, Subject
from memcached_client import Client

TARGET_MS = 25
GROWTH_MS = 1  # the most that ten times the cache may add to the median
VALUE_BYTES = 1000
CASES = [(100, 32), (1000, 32), (1000, 1000)]  # megabytes of values, and connections
LOAD = Load(rate=50_000, depth=1024)
SECONDS, UPGRADE_AT = 1.5, 0.5


@dataclass(frozen=True)
class Round:
    pause_ms: float
    worst_ms: float  # of any request, from when it was due
    whole_ms: float  # the command's


def upgrade(control: Path) -> tuple[float, float]:
    time.sleep(UPGRADE_AT)
    started = time.monotonic()
    said = machine.output_of(
        BIN / "keywayctl", "--control", control, "upgrade", BIN / "keyway-memcached"
    )
    return float(re.findall(r"([\d.]+) ms", said)[0]), (time.monotonic() - started) * 1000


def run_round(bench: Bench, subject: Subject, load: Load, control: Path | None) -> Round:
    with ThreadPoolExecutor(1) as pool:
        upgrading = pool.submit(upgrade, control) if control else None
        report = generate(bench, subject, load, "--duration", f"{SECONDS}s", "--warm-up", "200ms")
        pause_ms, whole_ms = upgrading.result() if upgrading else (0, 0)
    check(report, load)
    return Round(pause_ms, report["latency_us"]["max"] / 1000, whole_ms)


def measure(bench: Bench, megabytes: int, connections: int) -> dict[bool, list[Round]]:
    """The rounds with an upgrade, and those with none."""
    load = replace(LOAD, connections=connections, keys=megabytes * 1_000_000 // VALUE_BYTES)
    with ExitStack() as stack:
        control = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "control"
        started = servers.keyway_memcached(bench, "-m", megabytes * 5 // 4, "--control", control)
        subject = prepare(bench, stack, started, replace(load, rate=0, connections=8, depth=32))
        sides = {True: control, False: None}
        rounds = bench.alternate(
            {side: partial(run_round, bench, subject, load, path) for side, path in sides.items()}
        )
        with subject.turn(), Client(subject.server) as client:
            if (items := client.stats()["curr_items"]) != load.keys:
                raise BenchError(f"{items} of {load.keys} items are left")
    return rounds


def summary(figures: list[float]) -> str:
    return f"{statistics.median(figures):.1f} ({max(figures):.1f})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    cores = sorted(os.sched_getaffinity(0))
    bench = Bench(parser.parse_args().rounds, SECONDS, cores[-1], cores[0], 0, VALUE_BYTES)
    print("| Cache | Connections | Pause | Slowest request | With no upgrade | Whole command |")
    print("|---|---|---|---|---|---|")
    pauses = []
    for megabytes, connections in CASES:
        rounds = measure(bench, megabytes, connections)
        pauses.append([each.pause_ms for each in rounds[True]])
        worst, usual = ([each.worst_ms for each in rounds[side]] for side in (True, False))
        columns = (pauses[-1], worst, usual, [each.whole_ms for each in rounds[True]])
        print(f"| {megabytes:,} MB | {connections:,} | {' | '.join(map(summary, columns))} |")
    print(f"\nWall-clock milliseconds on {machine.describe()}: the median, and the most.")
    longest = max(map(max, pauses))
    growth = statistics.median(pauses[1]) - statistics.median(pauses[0])
    print(f"The longest pause is {longest:.1f} ms (target {TARGET_MS}).")
    print(f"Ten times the cache changes it by {growth:+.1f} ms (at most {GROWTH_MS}).")
    return 0 if longest <= TARGET_MS and growth <= GROWTH_MS else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench-upgrade: {error}")
