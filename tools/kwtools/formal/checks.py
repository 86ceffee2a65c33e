"""The three checks of a proof: its assertions, its covers and its planted bugs."""

from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from . import solver
from .model import Builder, Model, ToolError
from .proof import Bounded, Bug, Induction, Pdr, Proof


@dataclass(frozen=True)
class Result:
    subject: str
    verdict: str
    expected: bool = True


def broken(model: Model, failure: solver.Failure, verdict: str) -> list[Result]:
    return [Result(failure.name, f"{verdict}: {model.waveform(failure.witness)}", expected=False)]


def has_bug(name: str, proof: Proof) -> bool:
    return any(name in bug.caught_by for bug in proof.bugs)


def check_assertions(proof: Proof, abi: Path, directory: Path) -> list[Result]:
    builder = Builder(proof, abi, directory, "t:$assert")
    model = builder.model()
    step = builder.step(proof.method.cycles) if isinstance(proof.method, Induction) else None
    builder.build()
    if not model.properties:
        raise ToolError(f"{proof.top} has no assertion")

    match proof.method:
        case Pdr():
            failure, verdict = solver.prove(model), "proved unbounded (PDR)"
        case Induction(cycles):
            failure, verdict = (
                solver.search(model, cycles),
                f"proved unbounded ({cycles}-induction)",
            )
        case Bounded(cycles):
            failure, verdict = solver.search(model, cycles), f"holds to depth {cycles}"
    if failure:
        return broken(model, failure, f"fails in cycle {failure.cycle}")
    if step and (failure := solver.search(step, cycles + 1)):
        return broken(step, failure, "is not inductive")
    return [
        Result(name, verdict)
        if has_bug(name, proof) or any(fnmatch(name, glob) for glob in proof.unplanted)
        else Result(name, "has no planted bug to show that it can fail", expected=False)
        for name in sorted(model.properties)
    ]


def check_covers(proof: Proof, abi: Path, directory: Path) -> list[Result]:
    builder = Builder(proof, abi, directory, "t:$cover")
    model = builder.model()
    builder.build()
    if not model.properties:
        raise ToolError(f"{proof.top} has no cover, so its assumptions may exclude everything")
    return [find(model, name, proof, "reached") for name in sorted(model.properties)]


def check_bug(bug: Bug, proof: Proof, abi: Path, directory: Path) -> list[Result]:
    wanted = " ".join(f"c:{name}" for name in bug.caught_by)
    builder = Builder(proof, abi, directory, wanted, [bug.mutant])
    model = builder.model()
    builder.build()
    if absent := set(bug.caught_by) - set(model.properties):
        raise ToolError(f"{proof.top} has no assertion {', '.join(sorted(absent))}")
    return [find(model, name, proof, f"broken by {bug.mutant.name}") for name in bug.caught_by]


def find(model: Model, name: str, proof: Proof, event: str) -> Result:
    if (cycle := solver.hunt(model, name, proof.depth)) is None:
        return Result(name, f"not {event} in {proof.depth} cycles", expected=False)
    return Result(name, f"{event} in cycle {cycle}")
