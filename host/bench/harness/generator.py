"""Runs keyway-load on the generator's core, and refuses a run with a miss, an error or a loss."""

import json
import math
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness.bench import Bench
from harness.figures import BenchError
from harness.machine import output_of, pinned
from harness.servers import BIN, Started, Subject

WARM_UP_SHARE = 0.15


@dataclass(frozen=True)
class Load:
    transport: str = "tcp"  # unless the server has a wire of its own
    connections: int = 32
    depth: int = 1  # requests in flight on each, at most
    gets: int = 90  # percent
    rate: float = 0  # 0 is a closed loop
    keys: int = 0  # 0 is the run's number
    key_size: int = 16
    spin_us: int = 0  # for keyway-spin, each request's work in place of the keys and the mix
    timeout: float = 1  # seconds
    may_lose: bool = False


@dataclass(frozen=True)
class Result:
    goodput: float  # replies a second
    offered: float  # requests a second
    sent: float
    cores: float  # the server's CPU seconds a second
    p99_us: float

    @property
    def per_cpu_second(self) -> float:
        return self.goodput / self.cores


def milliseconds(seconds: float) -> str:
    return f"{max(1, round(seconds * 1000))}ms"


def request_flags(bench: Bench, load: Load, workload: Path) -> tuple[object, ...]:
    if load.spin_us:
        workload.write_text(f"keyway workload 1\nslo 1s\nservice fixed {load.spin_us}us\n")
        return ("--workload", workload)
    sizes = ("--key-size", load.key_size, "--value-size", bench.value_size)
    return ("--keys", load.keys or bench.keys, "--gets", f"{load.gets}%", *sizes)


def generate(bench: Bench, subject: Subject, load: Load, *flags: object) -> Any:
    """Returns keyway-load's report."""
    with tempfile.TemporaryDirectory() as directory, subject.turn():
        output = output_of(
            *(*pinned(bench.generator_core), BIN / "keyway-load", "--json", "--quiet"),
            *("--transport", load.transport, *subject.flags),
            *("--connections", load.connections, "--depth", load.depth),
            *("--timeout", milliseconds(load.timeout)),
            *(("--rate", round(load.rate)) if load.rate else ("--closed-loop",)),
            *request_flags(bench, load, Path(directory) / "spin.workload"),
            *flags,
        )
    return json.loads(output)


def preload(bench: Bench, subject: Subject, load: Load) -> None:
    generate(bench, subject, load, "--preload", "--duration", 0, "--warm-up", 0)


def check(report: Any, load: Load) -> None:
    counts = report["whole_run"]["requests"] | report["whole_run"]["replies"]
    faults = ["misses", "errors", "wrong", *([] if load.may_lose else ["lost", "unsent", "stray"])]
    if found := [f"{counts[fault]} {fault}" for fault in faults if counts[fault]]:
        raise BenchError(f"of {counts['offered']} requests: {', '.join(found)}")


def measure(bench: Bench, subject: Subject, load: Load) -> Result:
    window = ("--duration", milliseconds(bench.seconds))
    warm_up = ("--warm-up", milliseconds(bench.seconds * WARM_UP_SHARE))
    report = generate(bench, subject, load, *window, *warm_up, "--server-pid", subject.server.pid)
    check(report, load)
    if not report["goodput"] or not report["server_cpu_seconds"]:
        raise BenchError("the server did nothing in the measured window")
    return Result(
        goodput=report["goodput"],
        offered=report["offered_rate"],
        sent=report["requests"]["sent"] / report["seconds"],
        cores=report["server_cpu_seconds"] / report["seconds"],
        p99_us=report["latency_us"]["p99"] if report["latency_us"] else math.inf,
    )


def prepare(bench: Bench, stack: ExitStack, started: Started, load: Load) -> Subject:
    """Keeps the server for as long as the stack, and stores every key in it."""
    subject = stack.enter_context(started)
    if not load.spin_us:
        preload(bench, subject, load)
    return subject


def compare(bench: Bench, load: Load, **servers: Callable[[], Started]) -> dict[str, list[Result]]:
    """Gives each of the servers the same load, by turns."""
    with ExitStack() as stack:
        subjects = {name: prepare(bench, stack, start(), load) for name, start in servers.items()}
        return bench.alternate(
            {name: partial(measure, bench, subject, load) for name, subject in subjects.items()}
        )
