"""Runs each row beside its peer and prints a table. Fails on a faulty run or a missed target."""

import argparse
import os
import shlex
import signal
import sys
import time
from pathlib import Path

from harness import machine, report
from harness.bench import Bench
from harness.figures import BenchError, Figure
from harness.rows import ROWS


def parse() -> tuple[Bench, list[str], Path | None]:
    parser = argparse.ArgumentParser(prog="bench-host", description=__doc__)
    parser.add_argument("--rows", default=" ".join(ROWS), help=f"of: {', '.join(ROWS)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.6, help="for each side in each round")
    parser.add_argument("--keys", type=int, default=100_000)
    parser.add_argument("--value-size", type=int, default=32)
    parser.add_argument("--flags", default="", help="more flags for Keyway's servers")
    parser.add_argument("--json", type=Path, help="a file for every round's figures")
    args = parser.parse_args()
    rows = args.rows.replace(",", " ").split()
    if not rows or not set(rows) <= set(ROWS):
        parser.error(f"the rows are {', '.join(ROWS)}; not '{args.rows}'")
    for name in ("rounds", "seconds", "keys", "value_size"):
        if not 0 < getattr(args, name) < 1e9:
            parser.error(f"--{name.replace('_', '-')} must be above 0 and under a billion")
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("it needs two cores: one for the server and one for the generator")
    bench = Bench(
        rounds=args.rounds,
        seconds=args.seconds,
        server_core=cores[-1],
        generator_core=cores[0],
        keys=args.keys,
        value_size=args.value_size,
        flags=tuple(shlex.split(args.flags)),
    )
    return bench, rows, args.json


def run_row(bench: Bench, row: str) -> report.Outcome:
    figures: list[Figure] = []
    try:
        figures.extend(ROWS[row](bench))
    except (BenchError, AssertionError) as error:  # a Server asserts that it starts and stops
        return report.Outcome(row, figures, str(error))
    return report.Outcome(row, figures)


def others_seconds(bench: Bench) -> float:
    """Goes up by the cores' busy time that no process of ours, once ended, was charged for."""
    return machine.busy_seconds([bench.server_core, bench.generator_core]) - sum(os.times()[:4])


def main() -> int:
    bench, rows, json_path = parse()
    os.sched_setaffinity(0, [bench.generator_core])
    # So that the servers are thawed and stopped.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    description = machine.describe()
    started, others = time.monotonic(), others_seconds(bench)
    print(report.HEADER, flush=True)
    outcomes = []
    for row in rows:
        outcomes.append(run_row(bench, row))
        print(*report.lines(outcomes[-1]), sep="\n", flush=True)
    elapsed = time.monotonic() - started
    others_share = max(0, others_seconds(bench) - others) / elapsed / 2
    print("\n" + report.conditions(bench, description, others_share))
    if json_path:
        json_path.write_text(report.as_json(bench, description, others_share, outcomes))
    failed = [outcome.row for outcome in outcomes if not outcome.holds]
    verdict = f"not met: {', '.join(failed)}" if failed else "every target is met"
    print(f"bench-host: {verdict} ({elapsed:.0f} s)", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
