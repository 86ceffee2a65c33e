"""Asks ABC about a model. Only an explicit verdict counts as one."""

import re
from dataclasses import dataclass
from pathlib import Path

from .model import Model, ToolError, run_tool


@dataclass(frozen=True)
class Failure:
    name: str
    cycle: int
    witness: Path


def abc(model: Model, commands: str) -> tuple[str, Path]:
    log = model.path.with_suffix(".log")
    script = f"read {model.path.name}.aig; fold; strash; scleanup; {commands}"
    return run_tool(["yosys-abc", "-s", "-c", script], log, model.seconds), log


def first_failure(model: Model, engine: str, success: str) -> Failure | None:
    witness = model.path.with_suffix(".aiw")
    output, log = abc(model, f"{engine}; write_cex -a {witness.name}")
    if found := re.search(r"Output (\d+) of miter .* was asserted in frame (\d+)", output):
        return Failure(model.properties[int(found[1])], int(found[2]), witness)
    if not re.search(success, output):
        raise ToolError(f"ABC gave no verdict; see {log}")
    return None


def prove(model: Model) -> Failure | None:
    return first_failure(model, "pdr", "Property proved")


def search(model: Model, cycles: int) -> Failure | None:
    """The earliest failure in the first `cycles` cycles."""
    success = rf"No output asserted in {cycles} frames|Explored all reachable states"
    return first_failure(model, f"bmc3 -g -F {cycles}", success)


def hunt(model: Model, name: str, cycles: int) -> int | None:
    """Some cycle in which the property fails. The first try skips the cycles that are hard."""
    index = model.properties.index(name)
    alone = "".join(f"zeropo -N {n}; " for n in range(len(model.properties)) if n != index)
    for effort in ("-C 1000 -D 3000 -J 2", "-g"):
        output, _ = abc(model, f"{alone}scleanup; bmc3 {effort} -F {cycles}")
        if found := re.search(rf"Output {index} of .* was asserted in frame (\d+)", output):
            return int(found[1])
    return None
