"""Merges Verilator's coverage counts by place in the source, and reports them by file.

A point is covered if any instance, in any model, reached it. verilator_coverage keeps apart the
copies of a module that differ in top level or parameters, so it cannot say that.
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

RTL = "hw/rtl/"
RECORD = re.compile(r"C '\x01(.*)' (\d+)")


class CoverageError(Exception):
    """The counts cannot be read, or fall short."""


@dataclass(frozen=True, order=True)
class Point:
    """A block or a branch's arm, or else one direction of change of one bit."""

    file: str
    line: int
    column: int
    name: str
    is_toggle: bool


@dataclass(frozen=True)
class Share:
    covered: int
    total: int

    @property
    def percent(self) -> float:
        return 100 * self.covered / self.total if self.total else 100

    def __str__(self) -> str:
        return f"{self.covered:>6}/{self.total:<6} {self.percent:5.1f}%"


def read(path: Path) -> Iterator[tuple[Point, int]]:
    for number, text in enumerate(path.read_text().splitlines(), 1):
        if text.startswith("#"):
            continue
        record = RECORD.fullmatch(text)
        if not record:
            raise CoverageError(f"{path}:{number} is not a coverage record")
        keys = dict(field.split("\x02") for field in record[1].split("\x01"))
        _, in_rtl, file = keys["f"].rpartition(RTL)
        if in_rtl:
            point = Point(file, int(keys["l"]), int(keys["n"]), keys["o"], keys["t"] == "toggle")
            yield point, int(record[2])


def merge(directories: Iterable[Path]) -> Counter[Point]:
    counts: Counter[Point] = Counter()
    for directory in directories:
        records = [record for path in directory.glob("*.dat") for record in read(path)]
        if not records:
            raise CoverageError(f"{directory} has no counts for {RTL}")
        for point, count in records:
            counts[point] += count
    return counts


def require_fresh(directories: Sequence[Path], sources: Iterable[Path]) -> None:
    """Points are matched by line and column, so counts of another text would merge wrongly."""
    for source in sources:
        for counts in (path for directory in directories for path in directory.glob("*.dat")):
            if counts.stat().st_mtime < source.stat().st_mtime:
                raise CoverageError(f"{counts.parent} is older than {source}: repeat that run")


def shares(counts: Counter[Point], points: Iterable[Point]) -> tuple[Share, Share]:
    """Of the lines, and of the toggles."""
    tally = Counter((point.is_toggle, counts[point] > 0) for point in points)
    lines, toggles = (
        Share(tally[kind, True], tally[kind, True] + tally[kind, False]) for kind in (False, True)
    )
    return lines, toggles


def table(counts: Counter[Point]) -> Iterator[str]:
    def row(name: str, points: Iterable[Point]) -> str:
        lines, toggles = shares(counts, points)
        return f"{name:<38}{lines}  {toggles}"

    files = defaultdict(list)
    for point in sorted(counts):
        files[point.file].append(point)
    yield f"{'':<38}{'Lines':>20}  {'Toggles':>20}  Uncovered lines"
    for file, points in files.items():
        missed = sorted({each.line for each in points if not each.is_toggle and not counts[each]})
        yield f"{row(file, points)}  {' '.join(map(str, missed))}".rstrip()
    yield row("The core", (point for point in counts if point.file.startswith("core/")))
    yield row("The whole card", counts)


def still_signals(counts: Counter[Point]) -> Iterator[str]:
    """Each signal that has a toggle uncovered, with how many."""
    signals = defaultdict(list)
    for point in sorted(counts):
        if point.is_toggle:
            name = re.sub(r"\[\d+\]|:.->.$", "", point.name)
            signals[f"{RTL}{point.file}:{point.line}: {name}"].append(counts[point])
    for signal, toggles in signals.items():
        if 0 in toggles:
            yield f"{signal} lacks {toggles.count(0)} of {len(toggles)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="kwtools.coverage", description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path, help="of .dat files")
    parser.add_argument("--line-floor", type=float, default=0, help="the least percentage")
    parser.add_argument("--toggle-floor", type=float, default=0, help="the least percentage")
    parser.add_argument("--toggles", type=Path, help="list the uncovered signals in this file")
    parser.add_argument("--sources", type=Path, nargs="+", default=[], help="refuse older counts")
    arguments = parser.parse_args()
    try:
        require_fresh(arguments.directories, arguments.sources)
        counts = merge(arguments.directories)
        print(*table(counts), sep="\n")
        if arguments.toggles:
            arguments.toggles.write_text("".join(f"{each}\n" for each in still_signals(counts)))
            print(f"The uncovered toggles are in {arguments.toggles}")
        floors = dict(line=arguments.line_floor, toggle=arguments.toggle_floor)
        for (kind, floor), share in zip(floors.items(), shares(counts, counts), strict=True):
            if share.percent < floor:
                raise CoverageError(f"{kind} coverage is {share.percent:.2f}%, below {floor}%")
    except (CoverageError, OSError) as error:
        raise SystemExit(f"{parser.prog}: {error}") from None


if __name__ == "__main__":
    main()
