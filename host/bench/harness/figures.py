"""What a row measures: a figure beside its peer's, round by round, and their ratio's target."""

import math
import operator
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

COMPARISONS = {"at least": operator.ge, "above": operator.gt, "at most": operator.le}


class BenchError(Exception):
    """A run went wrong, so its figures would mean nothing."""


@dataclass(frozen=True)
class Target:
    comparison: Literal["at least", "above", "at most"]
    ratio: float

    def is_met(self, ratio: float) -> bool:
        return bool(COMPARISONS[self.comparison](ratio, self.ratio))

    def __str__(self) -> str:
        return f"{self.comparison} {self.ratio:g}"


@dataclass(frozen=True)
class Figure:
    work: str
    peer: str
    unit: str
    ours: Sequence[float]
    theirs: Sequence[float]
    target: Target | None = None
    is_cost: bool = False  # the ratio is then the peer's over ours, so that more is better
    note: str = ""

    @property
    def ratios(self) -> list[float]:
        """One for each round, so that a drift in the machine's speed cancels."""
        over, under = (self.theirs, self.ours) if self.is_cost else (self.ours, self.theirs)
        return [a / b if b else math.inf for a, b in zip(over, under, strict=True)]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    @property
    def is_met(self) -> bool | None:
        return self.target.is_met(self.ratio) if self.target else None
