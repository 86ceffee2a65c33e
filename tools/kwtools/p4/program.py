"""Compiles the P4 reference, with the ABI's constants and layouts printed as P4."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import kw_abi

COMPILER = "p4c-bm2-ss"
ENUMS = (kw_abi.Access, kw_abi.CounterId, kw_abi.KeyKind, kw_abi.RingOp, kw_abi.TagOp)
REGISTERS = (kw_abi.DepthReg, kw_abi.SetHomeReg, kw_abi.SetWorkerReg, kw_abi.TakeSnapshotReg)
LAYOUTS = (kw_abi.RingEntry, kw_abi.RingDoorbell, kw_abi.TagDoorbell, *REGISTERS)


def snake_name(kind: type) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", kind.__name__).lower()


def header(layout: type[kw_abi.Layout]) -> Iterator[str]:
    """P4 puts the highest bit first, so in a packet the layout is one big-endian number."""
    yield f"header {snake_name(layout)}_h {{"
    top = 8 * layout.BYTES
    for name, (low, width) in sorted(layout.FIELDS.items(), key=lambda field: -field[1][0]):
        if top > low + width:
            yield f"    bit<{top - low - width}> unused_{low + width};"
        yield f"    bit<{width}> {name};"
        top = low
    yield "}"


def abi() -> Iterator[str]:
    yield "// Generated from hw/regs. Do not edit."
    constants = {name: value for name, value in vars(kw_abi).items() if isinstance(value, int)}
    for enum in ENUMS:
        prefix = snake_name(enum).upper()
        constants |= {f"{prefix}_{member.name}": member.value for member in enum}
        constants[f"{prefix}_COUNT"] = len(enum)
    constants |= {f"{snake_name(each).upper()}_OFFSET": each.OFFSET for each in REGISTERS}
    yield from (f"const int {name} = {value};" for name, value in constants.items())
    for layout in LAYOUTS:
        yield from header(layout)


def compile_program(source: Path, directory: Path) -> Path:
    """Returns BMv2's form of the program whose files are in `source`. A warning is an error."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "kw_abi.p4").write_text("\n".join(abi()) + "\n")
    output = directory / "keyway.json"
    options = ["--Werror", "-I", str(directory), "-o", str(output)]
    subprocess.run([COMPILER, *options, source / "keyway.p4"], check=True)
    return output
