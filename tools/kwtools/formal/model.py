"""Turns a proof's RTL into and-inverter graphs, and a solver's counterexample into a waveform."""

import json
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kwtools.mutants import Mutant, locate

from .proof import Proof

HARDWARE = Path(__file__).resolve().parents[3] / "hw"

# A clocked property counts in the cycle that it samples, as an immediate one does. Yosys would
# delay it by one, and an assumption would then come too late for an immediate assertion.
CHECK_MAP = r"""
module \$check (A, EN, TRG, ARGS);
  parameter FLAVOR = "", PRIORITY = 0, FORMAT = "", ARGS_WIDTH = 0;
  parameter TRG_ENABLE = 0, TRG_WIDTH = 0, TRG_POLARITY = 0;
  input A, EN;
  input [TRG_WIDTH-1:0] TRG;
  input [ARGS_WIDTH-1:0] ARGS;
  if (FLAVOR == "assert") \$assert _TECHMAP_REPLACE_ (.A(A), .EN(EN));
  else if (FLAVOR == "assume") \$assume _TECHMAP_REPLACE_ (.A(A), .EN(EN));
  else if (FLAVOR == "cover") \$cover _TECHMAP_REPLACE_ (.A(A), .EN(EN));
  else wire _TECHMAP_FAIL_ = 1;
endmodule
"""

# Each clock becomes an input, which is high in the steps where it has an edge.
CLOCK_MAP = r"""
module \$dff (CLK, D, Q);
  parameter WIDTH = 0, CLK_POLARITY = 1;
  input CLK;
  input [WIDTH-1:0] D;
  output [WIDTH-1:0] Q;
  \$ff #(.WIDTH(WIDTH)) _TECHMAP_REPLACE_ (.D(CLK ? D : Q), .Q(Q));
endmodule
"""

# A cover is reached where the assertion of its opposite fails.
COVER_MAP = r"""
module \$cover (input A, EN);
  \$assert _TECHMAP_REPLACE_ (.A(!A), .EN(EN));
endmodule
"""

# The step of an induction: an assertion is assumed for some cycles, and checked after them.
STEP_MAP = r"""
module \$assert (input A, EN);
  (* init = CYCLES'b0 *) wire [CYCLES-1:0] past;
  wire [CYCLES:0] next = {past, 1'b1};
  \$ff #(.WIDTH(CYCLES)) age (.D(next[CYCLES-1:0]), .Q(past));
  \$assume hypothesis (.A(A), .EN(EN && !next[CYCLES]));
  \$assert _TECHMAP_REPLACE_ (.A(A), .EN(EN && next[CYCLES]));
endmodule
"""


class ToolError(Exception):
    """A tool failed or ran out of time, so there is no verdict."""


def run_tool(command: Sequence[str], log: Path, seconds: int) -> str:
    """Runs `command` in the directory of `log`, and returns its output.

    The limit is on CPU time, so that a busy machine fails no proof.
    """
    limited = ["prlimit", f"--cpu={seconds}:{seconds + 1}", "--core=0", *command]
    with log.open("w") as output:
        status = subprocess.call(
            limited, cwd=log.parent, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    if status == -signal.SIGXCPU:
        raise ToolError(f"{command[0]} took more than {seconds} s; see {log}")
    if status:
        errors = [line for line in log.read_text().splitlines() if "error:" in line.lower()]
        raise ToolError("\n".join([f"{command[0]} failed; see {log}", *errors[:5]]))
    return log.read_text()


def yosys(script: Sequence[str], log: Path, seconds: int) -> None:
    run_tool(["yosys", "-p", "; ".join(script)], log, seconds)


@dataclass(frozen=True)
class Model:
    """`path`.aig has one output for each of `properties`, which is high where it fails."""

    path: Path
    seconds: int

    @property
    def properties(self) -> list[str]:
        names = json.loads(self.path.with_suffix(".json").read_text())["asserts"]
        return [".".join(part.lstrip("\\") for part in name) for name in names]

    def waveform(self, witness: Path) -> Path:
        """Replays ABC's counterexample. yosys-witness would convert it, but conda's cannot run."""
        names = json.loads(self.path.with_suffix(".json").read_text())
        bits = [(bit, False) for bit in names["inputs"] + names["seqs"]]
        bits += [(bit, True) for bit in names["inits"]]
        cycles = witness.read_text().partition("#")[0].split()[1:]
        trace = {
            "format": "Yosys Witness Trace",
            "clocks": names["clocks"],
            "signals": [
                {"path": bit["path"], "offset": bit["offset"], "width": 1, "init_only": initial}
                for bit, initial in bits
            ],
            "steps": [
                {"bits": "".join(cycle[bit["input"]] for bit, _ in reversed(bits))}
                for cycle in cycles
            ],
        }
        witness.with_suffix(".yw").write_text(json.dumps(trace))
        replay = f"sim -q -hdlname -r {witness.stem}.yw -vcd {witness.stem}.vcd"
        log = witness.with_suffix(".replay.log")
        yosys(["read_rtlil design.il", replay], log, self.seconds)
        return witness.with_suffix(".vcd")


def with_geometry(package: str, geometry: Mapping[str, int]) -> str:
    for name, value in geometry.items():
        package, count = re.subn(
            rf"(localparam int unsigned {name} =) \d+", rf"\1 {value}", package
        )
        if count != 1:
            raise ToolError(f"kw_abi_pkg has no constant {name}")
    return package


def copy_sources(proof: Proof, edits: Sequence[Mutant], abi: Path, directory: Path) -> list[str]:
    texts = {abi.name: with_geometry(abi.read_text(), proof.geometry)}
    texts |= {source: (HARDWARE / source).read_text() for source in proof.sources}
    for edit in edits:
        source = f"rtl/{edit.file}"
        if source not in texts:
            raise ToolError(f"{edit.name} changes {source}, which is not among the sources")
        start, end = locate(edit, texts[source])
        texts[source] = texts[source][:start] + edit.wrong + texts[source][end:]
    for source, text in texts.items():
        (directory / Path(source).name).write_text(text)
    return [Path(source).name for source in texts]


class Builder:
    """Collects the models that are wanted of one design, and writes them in one run of Yosys.

    Only the properties in the selection `wanted` are kept, with the logic that they depend on.
    """

    def __init__(
        self, proof: Proof, abi: Path, directory: Path, wanted: str, bugs: Sequence[Mutant] = ()
    ):
        directory.mkdir(parents=True)
        self.directory, self.seconds = directory, proof.seconds
        sources = copy_sources(proof, [*proof.edits, *bugs], abi, directory)
        self.script = [
            f"read_slang -j 1 --no-synthesis-define --no-implicit-memories --top {proof.top} "
            + " ".join(sources),
            *(f"select -assert-any w:{cut}; cutpoint w:{cut}" for cut in proof.cuts),
            self.techmap("check", CHECK_MAP),
            f"select -set wanted {wanted}; delete t:$assert t:$cover %u @wanted %d",
            self.techmap("cover", COVER_MAP),
            "delete -output; opt_clean; memory_collect; memory_map; dffunmap",
            *([self.techmap("dff", CLOCK_MAP)] if proof.several_clocks else []),
            # Unknown values become free before any pass can choose convenient ones.
            "formalff -clk2ff -ff2anyinit; setundef -undriven -anyseq",
            "opt_clean; write_rtlil design.il",
            "opt_clean -purge; bwmuxmap; bmuxmap; demuxmap; aigmap; techmap; aigmap",
        ]

    def techmap(self, cell: str, text: str) -> str:
        (self.directory / f"{cell}.v").write_text(text)
        return f"techmap -max_iter 1 -map {cell}.v t:${cell}"

    def model(self, name: str = "model") -> Model:
        self.script += [f"write_aiger -I -B -zinit -no-startoffset -ywmap {name}.json {name}.aig"]
        return Model(self.directory / name, self.seconds)

    def step(self, cycles: int) -> Model:
        """It changes the design, so it is the last model."""
        step = self.techmap("assert", STEP_MAP.replace("CYCLES", str(cycles)))
        self.script += ["setattr -unset init w:*", step, "techmap; aigmap"]
        return self.model("step")

    def build(self) -> None:
        yosys(self.script, self.directory / "yosys.log", self.seconds)
