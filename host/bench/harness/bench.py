"""The settings of a run, and the order in which the sides of a row take their turns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

FEW_ROUNDS = 3

Side = TypeVar("Side")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Bench:
    rounds: int
    seconds: float  # for each side in each round
    server_core: int
    generator_core: int
    keys: int
    value_size: int
    flags: tuple[str, ...] = ()  # added to those of every Keyway server

    def briefly(self) -> "Bench":
        """For a row whose rounds are long."""
        return replace(self, rounds=min(self.rounds, FEW_ROUNDS))

    def alternate(self, sides: Mapping[Side, Callable[[], Result]]) -> dict[Side, list[Result]]:
        """Every side runs once a round, and every other round is in reverse."""
        results: dict[Side, list[Result]] = {side: [] for side in sides}
        for number in range(self.rounds):
            for side in list(sides)[:: -1 if number % 2 else 1]:
                results[side].append(sides[side]())
        return results
