"""The results as the Markdown of docs/performance.md, and as JSON."""

import dataclasses
import json
import math
import statistics
from dataclasses import dataclass

from harness.bench import Bench
from harness.figures import Figure

HEADER = (
    "| Work | Peer | Unit | Keyway | Peer's | Ratio | Spread | Target | Met |\n"
    "|---|---|---|---|---|---|---|---|---|"
)
VERDICTS = {True: "yes", False: "**no**", None: ""}


@dataclass(frozen=True)
class Outcome:
    row: str
    figures: list[Figure]
    failure: str = ""

    @property
    def holds(self) -> bool:
        return not self.failure and all(figure.is_met is not False for figure in self.figures)


def rounded(value: float) -> str:
    """To three significant digits."""
    if value == 0 or math.isinf(value):
        return f"{value:g}"
    places = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, places):,.{max(places, 0)}f}"


def line(figure: Figure) -> str:
    cells = (
        figure.work + (f" ({figure.note})" if figure.note else ""),
        figure.peer,
        figure.unit,
        rounded(statistics.median(figure.ours)),
        rounded(statistics.median(figure.theirs)),
        rounded(figure.ratio),
        f"{rounded(min(figure.ratios))} to {rounded(max(figure.ratios))}",
        str(figure.target or "none"),
        VERDICTS[figure.is_met],
    )
    return f"| {' | '.join(cells)} |"


def lines(outcome: Outcome) -> list[str]:
    failure = " ".join(outcome.failure.split())
    failed = [f"| `{outcome.row}` failed: {failure} {'| ' * 8}{VERDICTS[False]} |"]
    return [*map(line, outcome.figures), *(failed if failure else [])]


def conditions(bench: Bench, machine: str, others_share: float) -> str:
    flags = f" Keyway's servers also had `{' '.join(bench.flags)}`." if bench.flags else ""
    return (
        f"Wall-clock, on {machine}.\n"
        f"Medians of {bench.rounds} rounds of {bench.seconds:g} s, with {bench.keys:,} keys and"
        f" values of {bench.value_size} bytes.{flags}\n"
        f"Kernel threads and other programs took {others_share:.1%} of the two cores."
    )


def as_json(bench: Bench, machine: str, others_share: float, outcomes: list[Outcome]) -> str:
    def with_verdict(figure: Figure) -> dict[str, object]:
        verdict = {"ratios": figure.ratios, "ratio": figure.ratio, "met": figure.is_met}
        return dataclasses.asdict(figure) | verdict

    rows = {
        outcome.row: {
            "holds": outcome.holds,
            "failure": outcome.failure or None,
            "figures": [*map(with_verdict, outcome.figures)],
        }
        for outcome in outcomes
    }
    settings = dataclasses.asdict(bench)
    report = {"machine": machine, "settings": settings, "others_share": others_share, "rows": rows}
    return json.dumps(report, indent=1) + "\n"
