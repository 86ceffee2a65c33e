"""Measures keyway-rocksdb's GET latency among scans, with and without preemption, on one worker.

Fails unless preemption cuts the 99th percentile at least 3 times.
"""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness.machine import busy_seconds, cpu_seconds, pinned
from server import BIN_DIRS, BUILD, Server, run

CLIENT = BUILD / "meson/host/bench/rocksdb-client"
LOAD = 0.25  # of the capacity without preemption
SECONDS = 1.5  # for each server in each round
TARGET = 3

Samples = dict[str, list[float]]  # milliseconds, by kind of request


def start(directory: Path, preempt: str, core: int) -> Server:
    flags = ["--device", "soft", "--dir", directory / preempt, "--threads", 1, "--preempt", preempt]
    return Server(BIN_DIRS["plain"] / "keyway-rocksdb", *flags, udp=False, prefix=pinned(core))


def foreign_seconds(servers: list[Server], cores: list[int]) -> float:
    """Goes up by the time that the cores give to anything but this benchmark."""
    own = sum(cpu_seconds(server.pid) for server in servers) + sum(os.times()[:4])
    return busy_seconds(cores) - own


def drive(server: Server, value_size: int, *arguments: float) -> Samples:
    result = run(CLIENT, server.port, value_size, *arguments)
    if result.returncode:
        sys.exit(result.stderr)
    samples: Samples = {"get": [], "scan": []}
    for kind, nanoseconds in map(str.split, result.stdout.splitlines()):
        samples[kind].append(int(nanoseconds) / 1e6)
    return samples


def capacity(server: Server, value_size: int) -> float:
    drive(server, value_size, 0, 1, 0)  # fills the block cache
    return sum(map(len, drive(server, value_size, 0, SECONDS, 0).values())) / SECONDS


def p99(times: list[float]) -> float:
    return statistics.quantiles(times, n=100)[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--value-size", type=int, default=1000, help="the default is YCSB's")
    parser.add_argument("--rounds", type=int, default=8)
    args = parser.parse_args()
    if min(args.value_size, args.rounds) < 1:
        parser.error("--value-size and --rounds must be above 0")
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("this benchmark needs two cores")
    with tempfile.TemporaryDirectory() as temporary, contextlib.ExitStack() as stack:
        servers = {}
        for preempt in ("off", "on"):
            # The restart moves the keys from the log into tables.
            with start(Path(temporary), preempt, cores[1]) as server:
                drive(server, args.value_size)
            servers[preempt] = stack.enter_context(start(Path(temporary), preempt, cores[1]))
        os.sched_setaffinity(0, cores[:1])

        started, foreign = time.monotonic(), foreign_seconds([*servers.values()], cores)
        capacities = {
            preempt: capacity(server, args.value_size) for preempt, server in servers.items()
        }
        rate = LOAD * capacities["off"]

        pooled: dict[str, Samples] = {preempt: {"get": [], "scan": []} for preempt in servers}
        for seed in range(args.rounds):
            for preempt in sorted(servers, reverse=bool(seed % 2)):
                for kind, times in drive(
                    servers[preempt], args.value_size, rate, SECONDS, seed
                ).items():
                    pooled[preempt][kind] += times
        foreign = foreign_seconds([*servers.values()], cores) - foreign
        foreign_share = max(0, foreign) / (time.monotonic() - started) / len(cores)

    print(f"{rate:.0f} requests a second, open loop, on soft; wall-clock milliseconds")
    print("preempt  capacity/s    GETs  GET p50  GET p99  scans  scan p50")
    for preempt, samples in pooled.items():
        gets, scans = samples["get"], samples["scan"]
        print(
            f"{preempt:7} {capacities[preempt]:11.0f} {len(gets):7} {statistics.median(gets):8.2f}"
            f" {p99(gets):8.2f} {len(scans):6} {statistics.median(scans):9.2f}"
        )
    print(f"other programs took {foreign_share:.0%} of the two cores, which should be idle")
    ratio = p99(pooled["off"]["get"]) / p99(pooled["on"]["get"])
    print(f"preemption cuts the GET p99 {ratio:.1f} times (target {TARGET})")
    return 0 if ratio >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
