"""The cost of a request with ten times the keys, or ten times the connections."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path

from harness import servers
from harness.bench import Bench
from harness.figures import BenchError, Figure, Target
from harness.generator import Load, check, generate, measure, milliseconds, preload, prepare
from harness.machine import output_of, pinned
from harness.rows.efficiency import PIPELINED, TCP

TIMEOUT = 30  # seconds, for a reply from under callgrind
LEAST_REQUESTS = 10_000  # so that the work which goes by the clock is a small part


def cases(bench: Bench) -> dict[str, tuple[str, Load, Load]]:
    """Keys are tried pipelined, where the kernel's share of the cost cannot hide theirs."""
    few_keys = replace(PIPELINED, keys=bench.keys)
    many_keys = replace(PIPELINED, keys=10 * bench.keys)
    crowd = replace(TCP, connections=10 * TCP.connections)
    return {
        f"{many_keys.keys:,} keys, pipelined": (f"{bench.keys:,} keys", many_keys, few_keys),
        f"{crowd.connections} connections": (f"{TCP.connections} connections", crowd, TCP),
    }


def cpu(bench: Bench) -> Iterator[Figure]:
    for work, (peer, *loads) in cases(bench).items():
        with ExitStack() as stack:
            sides = {}
            for load in loads:
                subject = prepare(bench, stack, servers.keyway_memcached(bench), load)
                sides[load] = partial(measure, bench, subject, load)
            results = bench.alternate(sides).values()
        ours, theirs = ([1e9 / run.per_cpu_second for run in runs] for runs in results)
        yield Figure(f"Cost with {work}", peer, "ns of CPU", ours, theirs)


class Callgrind:
    """keyway-memcached under callgrind, which counts its instructions outside the kernel."""

    def __init__(self, bench: Bench, stack: ExitStack) -> None:
        self.bench = bench
        self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        valgrind = ("valgrind", "--tool=callgrind", "--quiet", "--instr-atstart=no")
        output = f"--callgrind-out-file={self.directory}/counts"
        # Valgrind cannot follow io_uring. Epochs go by the clock, so its slowness would swell them.
        flags = ("--io", "epoll", "--epoch", "1s")
        prefix = (*pinned(bench.server_core), *valgrind, output)
        self.subject = stack.enter_context(servers.keyway_memcached(bench, *flags, prefix=prefix))
        self.keys = 0

    def control(self, flag: str) -> None:
        with self.subject.turn():
            output_of("callgrind_control", flag, self.subject.server.pid)

    def count(self, load: Load, seconds: float) -> tuple[int, int]:
        """A run's instructions and requests."""
        window = ("--duration", milliseconds(seconds), "--warm-up", 0)
        report = generate(self.bench, self.subject, replace(load, timeout=TIMEOUT), *window)
        check(report, load)
        self.control("--dump")
        (dump,) = self.directory.glob("counts.*")
        total = re.search(r"^totals: ([1-9]\d*)", dump.read_text(), re.MULTILINE)
        dump.unlink()
        if not total:
            raise BenchError("callgrind counted no instructions")
        return int(total[1]), report["whole_run"]["requests"]["answered"]

    def per_request(self, load: Load) -> float:
        if (keys := load.keys or self.bench.keys) > self.keys:
            self.control("--instr=off")
            preload(self.bench, self.subject, load)
            self.control("--instr=on")
            self.keys = keys
        # The difference of two runs leaves out the cost of connecting.
        short = self.count(load, 0)
        for seconds in (1, 2, 4, 8, 16):
            long = self.count(load, seconds)
            if long[1] - short[1] >= LEAST_REQUESTS:
                return (long[0] - short[0]) / (long[1] - short[1])
        raise BenchError("too few requests were answered under callgrind")


def instructions(bench: Bench) -> Iterator[Figure]:
    """A count, which one round settles."""
    loads = [load for _, *pair in cases(bench).values() for load in pair]
    with ExitStack() as stack:
        callgrind = Callgrind(bench, stack)
        counts = {
            load: callgrind.per_request(load) for load in sorted(loads, key=attrgetter("keys"))
        }
    for work, (peer, more, fewer) in cases(bench).items():
        target = Target("at most", 1.05)
        yield Figure(
            f"Cost with {work}", peer, "instructions", [counts[more]], [counts[fewer]], target
        )
