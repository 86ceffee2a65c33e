"""What a file in hw/formal may ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kwtools.mutants import Mutant


@dataclass(frozen=True)
class Pdr:
    """Unbounded: the solver finds its own invariant."""


@dataclass(frozen=True)
class Induction:
    """Unbounded: if all the assertions hold for `cycles` cycles, they hold in the next."""

    cycles: int


@dataclass(frozen=True)
class Bounded:
    """Only the first `cycles` cycles."""

    cycles: int


@dataclass(frozen=True)
class Bug:
    """A fault that must break each assertion in `caught_by`, in a run from the initial state."""

    mutant: Mutant
    caught_by: list[str]


@dataclass(frozen=True)
class Proof:
    """Every assertion under `top` must hold, and every cover be reached.

    The inputs of `top` are free in every cycle, and a register with no initial value starts with
    any. A property's name is its label, after its instance's path.
    """

    name: str
    top: str
    # Under hw/, packages first. The generated kw_abi_pkg comes before them.
    sources: Sequence[str]
    method: Pdr | Induction | Bounded = field(default_factory=Pdr)
    geometry: Mapping[str, int] = field(default_factory=dict)  # constants of kw_abi_pkg
    edits: Sequence[Mutant] = ()  # for a width that is no parameter
    cuts: Sequence[str] = ()  # signals, as u_a.u_b.name, that take any value in every cycle
    several_clocks: bool = False  # any of them may have an edge in each step
    bugs: Sequence[Bug] = ()
    unplanted: Sequence[str] = ()  # globs of the assertions that need no bug, such as lemmas
    depth: int = 40  # within which covers and bugs must be found
    seconds: int = 120  # of CPU, for each run of a tool
    deep: bool = False  # left to `make formal-deep`
