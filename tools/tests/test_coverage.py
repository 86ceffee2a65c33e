"""The coverage report merges counts by place in the source, and fails below its floors."""

import os
import subprocess
import sys

import pytest


def record(kind, line, name, count, top="kw_core", file="/clone/hw/rtl/core/kw_fifo.sv"):
    keys = dict(f=file, l=line, n=3, t=kind, o=name, h=top)
    return "C '" + "".join(f"\x01{key}\x02{value}" for key, value in keys.items()) + f"' {count}"


@pytest.fixture
def report(tmp_path):
    """Two models cover two of three lines and one of two toggles between them."""
    runs = dict(
        core=[record("line", 10, "block", 5), record("branch", 11, "if", 0)],
        card=[record("branch", 11, "if", 2, "kw_card"), record("branch", 11, "else", 0, "kw_card")],
        bits=[record("toggle", 4, "q[0]:0->1", 1), record("toggle", 4, "q[0]:1->0", 0)],
    )
    runs["core"].append(record("line", 1, "block", 0, file="/clone/build/gen/kw_registers.sv"))
    for name, records in runs.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.dat").write_text("\n".join(["# SystemC::Coverage-3", *records]))
    for name, changed in ("before.sv", 0), ("after.sv", 2**31 - 1):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (changed, changed))
    command = [sys.executable, "-m", "kwtools.coverage", *runs]
    return lambda *more: subprocess.run(
        [*command, *more], cwd=tmp_path, capture_output=True, text=True
    )


def test_merges_models_and_lists_what_is_uncovered(report, tmp_path):
    floors = "--line-floor=66", "--toggle-floor=50"
    result = report(*floors, "--toggles=toggles.txt", "--sources=before.sv")
    assert result.returncode == 0, result.stderr
    assert "core/kw_fifo.sv 2/3 66.7% 1/2 50.0% 11" in " ".join(result.stdout.split())
    assert (tmp_path / "toggles.txt").read_text() == "hw/rtl/core/kw_fifo.sv:4: q lacks 1 of 2\n"


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("--line-floor=67", "line coverage is 66.67%, below 67.0%"),
        ("--toggle-floor=51", "toggle coverage is 50.00%, below 51.0%"),
        ("--sources=after.sv", "core is older than after.sv"),
        ("missing", "missing has no counts"),
    ],
)
def test_fails_with_the_cause(report, argument, cause):
    result = report(argument)
    assert result.returncode == 1
    assert cause in result.stderr
