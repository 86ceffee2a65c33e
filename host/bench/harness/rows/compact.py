"""How the compact mode's threads and CPU follow the load, on keyway-spin with two workers."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness import servers
from harness.bench import Bench
from harness.figures import Figure, Target
from harness.generator import Load, check, generate, measure, milliseconds
from harness.machine import pinned
from harness.servers import Subject

LOAD = Load(depth=1024, spin_us=100)
FLAGS = ("--threads", 2, "--mode", "compact")
LOW, HIGH = 0.2, 1.3  # cores' worth of work: one thread cannot do the second
TRACKED = (0.05, 0.25, 0.5, 0.75)
AT_WORK = 0.02  # of a core


@dataclass(frozen=True)
class Step:
    cores: float
    threads: int  # at work


def rate_for(cores: float) -> int:
    return round(cores * 1e6 / LOAD.spin_us)


def thread_seconds(pid: int) -> dict[str, float]:
    threads = Path(f"/proc/{pid}/task").iterdir()
    return {path.name: int((path / "schedstat").read_text().split()[0]) / 1e9 for path in threads}


def watch(pid: int, start: float, end: float) -> Step:
    time.sleep(max(0, start - time.monotonic()))
    start, before = time.monotonic(), thread_seconds(pid)
    time.sleep(max(0, end - start))
    elapsed, after = time.monotonic() - start, thread_seconds(pid)
    shares = [(used - before.get(thread, 0)) / elapsed for thread, used in after.items()]
    return Step(sum(shares), sum(share > AT_WORK for share in shares))


def up_and_down(bench: Bench, subject: Subject) -> tuple[Step, Step, Step, int, int]:
    """The latter part of each step, then the requests answered and offered."""
    length = 2 * bench.seconds
    rates = ",".join(str(rate_for(cores)) for cores in (LOW, HIGH, LOW))
    flags = ("--rate", rates, "--duration", milliseconds(3 * length), "--warm-up", 0)
    load = replace(LOAD, rate=rate_for(LOW))
    with ThreadPoolExecutor(1) as pool:
        start = time.monotonic()
        # The generator must leave most of its core to the second thread.
        running = pool.submit(generate, bench, subject, load, *flags, "--wait", "sleep")
        before, high, after = (
            watch(subject.server.pid, start + (step + 0.5) * length, start + (step + 1) * length)
            for step in range(3)
        )
        report = running.result()
    check(report, load)
    requests = report["whole_run"]["requests"]
    return before, high, after, requests["answered"], requests["offered"]


def step(bench: Bench) -> Iterator[Figure]:
    both = pinned(bench.server_core, bench.generator_core)
    with servers.keyway_spin(bench, *FLAGS, prefix=both) as subject:
        rounds = [up_and_down(bench, subject) for _ in range(bench.briefly().rounds)]
    before, high, after, answered, offered = zip(*rounds, strict=True)
    work = f"`compact`, a step from {LOW} cores of work to {HIGH} and back"
    yield Figure(work, "offered", "requests answered", answered, offered, Target("at least", 1))
    threads = [[step.threads for step in steps] for steps in (before, high, after)]
    cores = [[step.cores for step in steps] for steps in (before, after)]
    first, unit = "before the step", "threads at work"
    yield Figure("`compact`, on the step", first, unit, threads[1], threads[0], Target("above", 1))
    yield Figure("`compact`, after it", first, unit, threads[2], threads[0], Target("at most", 1))
    yield Figure("`compact`, after it", first, "cores", cores[1], cores[0], Target("at most", 1.25))


def tracking(bench: Bench) -> Iterator[Figure]:
    with ExitStack() as stack:
        subject = stack.enter_context(servers.keyway_spin(bench, *FLAGS))
        loads = {cores: replace(LOAD, rate=rate_for(cores)) for cores in TRACKED}
        sides = {cores: partial(measure, bench, subject, loads[cores]) for cores in TRACKED}
        results = bench.briefly().alternate(sides)
    for cores, runs in results.items():
        yield Figure(
            f"`compact`, CPU at {cores:.0%} load",
            "the handlers' work",
            "cores",
            [run.cores for run in runs],
            [run.goodput * LOAD.spin_us / 1e6 for run in runs],
            Target("at most", 1.5),
        )
