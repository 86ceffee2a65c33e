"""Sends the same look-aside Zipf loads to stock memcached and to keyway-memcached.

Fails if our hit ratio is the lower in any row, or our resident memory is over its bound.
"""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from server import BIN_DIRS, BUILD, Server, stock_memcached

KB, MB = 1 << 10, 1 << 20
LOAD = BUILD / "meson/host/bench/cache/cache-load"
# Beyond -m: the bound that docs/memcached.md states, and a tighter one for the store alone.
SERVER_OVERHEAD_MB, IN_PROCESS_OVERHEAD_MB = 24, 4


@dataclass(frozen=True)
class Values:
    least: int  # 0 for the ETC distribution
    most: int
    keys_per_mb: int  # of -m
    gets_per_mb: int  # in each half of a run


# The items come to between 5 and 50 times -m.
VALUES = {
    "tiny": Values(21, 21, 60000, 25000),  # fills memcached's smallest chunk exactly
    "small": Values(20, 200, 30000, 20000),
    "1k": Values(1000, 1000, 8000, 6000),
    "etc": Values(0, 1000000, 16000, 12000),
    "wide": Values(16, 64 * KB, 6000, 3000),
    "medium": Values(KB, 16 * KB, 2000, 2000),
    "large": Values(16 * KB, 512 * KB, 60, 200),
}


@dataclass(frozen=True)
class Row:
    values: str  # "a>b" moves to other keys, with b's sizes, in mid-run
    skew: float
    megabytes: int
    served: bool = True  # by the real server on soft, and not by its store alone

    def phases(self, scale: float) -> list[str]:
        first, shifts, second = self.values.partition(">")
        words: list[object] = []
        for letter, name in [("a", first), ("b", second) if shifts else ("a", first)]:
            values = VALUES[name]
            # The greater the skew, the longer it takes to fill the cache.
            gets = round(values.gets_per_mb * self.megabytes * scale * (2 if self.skew > 1 else 1))
            words += [letter, values.keys_per_mb * self.megabytes, values.least, values.most, gets]
        return [str(word) for word in (self.skew, *words)]


SHIFTS = ("small>medium", "medium>small", "etc>large", "large>etc", "etc>etc", "wide>wide")
QUICK_ROWS = [
    *(Row(values, 0.7, 16) for values in ("wide", "large")),
    *(Row(values, 0.99, 16) for values in (*VALUES, *SHIFTS) if values != "small"),
    Row("wide", 1.2, 16),
    Row("wide", 0.99, 64),
]
ALL_ROWS = [
    Row(values, skew, megabytes)
    for megabytes in (16, 64)
    for values in (*VALUES, *SHIFTS)
    for skew in (0.7, 0.99, 1.2)
]


@dataclass(frozen=True)
class Outcome:
    hit_ratio: float
    peak_mb: float


def run_load(target: str, number: int, phases: list[str]) -> dict[str, float]:
    output = subprocess.check_output([str(LOAD), target, str(number), *phases], text=True)
    figures = {name: float(value) for name, value in map(str.split, output.splitlines())}
    return figures | {"hit_ratio": figures["hits"] / int(phases[-1])}


def measure_server(server: Server, phases: list[str]) -> Outcome:
    with server:
        figures = run_load("port", server.port, phases)
        status = Path(f"/proc/{server.pid}/status").read_text()
    return Outcome(figures["hit_ratio"], int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / KB)


def measure_stock(row: Row, scale: float) -> Outcome:
    return measure_server(stock_memcached("-m", row.megabytes, udp=False), row.phases(scale))


def measure_ours(row: Row, scale: float) -> Outcome:
    if row.served:
        flags = ("--device", "soft", "-m", row.megabytes)
        server = Server(BIN_DIRS["plain"] / "keyway-memcached", *flags, udp=False)
        return measure_server(server, row.phases(scale))
    figures = run_load("memory", row.megabytes, row.phases(scale))
    return Outcome(figures["hit_ratio"], figures["peak_kb"] / KB)


def compare(row: Row, scale: float) -> bool:
    """Prints the row, and returns whether it holds."""
    stock, ours = measure_stock(row, scale), measure_ours(row, scale)
    bound = row.megabytes + (SERVER_OVERHEAD_MB if row.served else IN_PROCESS_OVERHEAD_MB)
    faults = ["LOWER"] * (ours.hit_ratio < stock.hit_ratio) + ["OVER"] * (ours.peak_mb > bound)
    print(
        f"{row.values:15}{row.skew:5}{row.megabytes:4}"
        f"{stock.hit_ratio:11.4f}{ours.hit_ratio:8.4f}"
        f"{stock.peak_mb:11.1f}{ours.peak_mb:8.1f}{bound:7}",
        *faults,
        flush=True,
    )
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="every load at every skew and -m")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of gets")
    parser.add_argument("--only", default="", help="runs the loads whose names match this pattern")
    parser.add_argument("--store", action="store_true", help="our store alone, with no server")
    args = parser.parse_args()
    rows = [r for r in (ALL_ROWS if args.all else QUICK_ROWS) if re.search(args.only, r.values)]
    if not rows:
        parser.error(f"no load's name matches {args.only}")

    print(f"{'':24}{'hit ratio':>19}{'peak resident MB':>26}")
    print("values          skew  -m  memcached  Keyway  memcached  Keyway  bound")
    failed = sum(not compare(replace(row, served=not args.store), args.scale) for row in rows)
    print(f"{len(rows) - failed} of {len(rows)} rows hold")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
