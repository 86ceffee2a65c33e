"""The proof runner passes a sound design, and fails for each reason that it should."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ABI = Path(os.environ["KEYWAY_BUILD"]) / "gen/kw_abi_pkg.sv"

# The real sweep, which counts from 0 to 4 and stops at 5.
TOP = """module top(input logic clk_i, input logic [63:0] a, b);
  logic rst = 1, active;
  logic [2:0] index;
  always_ff @(posedge clk_i) rst <= 0;
  kw_sweep #(.DEPTH(5)) u_sweep(.clk_i, .rst_i(rst), .active_o(active), .index_o(index));
  {}
endmodule
"""
PROOFS = """from kwtools.formal import *
from kwtools.mutants import Mutant
LATE = Mutant("late", "core/kw_sweep.sv", "«DEPTH - 1»", "DEPTH")
EARLY = Mutant("early", "core/kw_sweep.sv", "«DEPTH - 1»", "DEPTH - 2")
PROOFS = [Proof("p", "top", ["rtl/core/kw_sweep.sv", "{}"], depth=12, {})]
"""
IN_RANGE = "in_range: assert property (@(posedge clk_i) rst || !active || index < 5);"
ENDS = "ends: cover property (@(posedge clk_i) !rst && !active);"
FALSE = "always_comb if (!rst) small_index: assert (index < 3);"


def prove(tmp_path, body, options="", only=""):
    (tmp_path / "top.sv").write_text(TOP.format(body))
    (tmp_path / "proofs.py").write_text(PROOFS.format(tmp_path / "top.sv", options))
    command = [sys.executable, "-m", "kwtools.formal", "--abi", ABI, "--directory", tmp_path]
    command += ["--only", only, tmp_path / "proofs.py"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return result.returncode, " ".join(result.stdout.split())


def test_a_sound_design_passes(tmp_path):
    status, output = prove(tmp_path, IN_RANGE + ENDS, "bugs=[Bug(LATE, ['in_range'])]")
    assert status == 0, output
    assert "ok in_range proved unbounded (PDR)" in output
    assert "ok ends reached in cycle 6" in output
    assert "ok in_range broken by late in cycle 6" in output


def test_a_bounded_proof_claims_only_its_depth(tmp_path):
    status, output = prove(tmp_path, FALSE, "method=Bounded(4), unplanted=['*']", "p/assertions")
    assert status == 0, output
    assert "ok small_index holds to depth 4" in output


@pytest.mark.parametrize("method", ["Pdr()", "Bounded(5)", "Induction(5)"])
def test_a_false_assertion_fails_with_a_waveform(tmp_path, method):
    status, output = prove(tmp_path, IN_RANGE + FALSE, f"method={method}", "p/assertions")
    assert status == 1
    assert "FAIL small_index fails in cycle 4" in output
    assert "index_o" in (tmp_path / "p/assertions/model.vcd").read_text()


def test_an_induction_passes(tmp_path):
    status, output = prove(tmp_path, IN_RANGE, "method=Induction(1), unplanted=['*']", "p/assert")
    assert status == 0, output
    assert "ok in_range proved unbounded (1-induction)" in output


def test_several_clocks_may_have_any_ratio(tmp_path):
    body = """logic [2:0] ticks = 0;
      always_ff @(posedge a[0]) ticks <= ticks + 1;
      always_comb outruns: cover (rst && ticks == 7);"""
    status, output = prove(tmp_path, body, "several_clocks=True", "p/covers")
    assert status == 0, output
    assert "ok outruns reached in cycle 7" in output


HARD = "always_comb distributes: assert (a * (b + 1) == a * b + a);"
VACUOUS = "always_comb assume (rst);" + ENDS


@pytest.mark.parametrize(
    ("body", "options", "only", "message"),
    [
        (FALSE, "method=Induction(1)", "p/assertions", "small_index is not inductive"),
        (VACUOUS, "", "p/covers", "ends not reached in 12 cycles"),
        (IN_RANGE, "", "p/covers", "top has no cover"),
        (IN_RANGE, "", "p/assertions", "in_range has no planted bug"),
        (ENDS, "", "p/assertions", "top has no assertion"),
        (IN_RANGE, "bugs=[Bug(EARLY, ['in_range'])]", "p/bugs", "not broken by early in 12 cycles"),
        (IN_RANGE + FALSE, "bugs=[Bug(EARLY, ['in_range'])]", "p/bugs", "not broken by early"),
        (IN_RANGE, "bugs=[Bug(LATE, ['absent'])]", "p/bugs", "top has no assertion absent"),
        (HARD, "seconds=1", "p/assertions", "took more than 1 s"),
        ("assign absent.x = 1;", "", "p/assertions", "yosys failed"),
        (IN_RANGE, "", "q", "no job's name starts with 'q'"),
    ],
)
def test_anything_short_of_a_verdict_fails(tmp_path, body, options, only, message):
    status, output = prove(tmp_path, body, options, only)
    assert status == 1
    assert message in output
