"""The harness of `make bench-host` runs and reports. Nothing here depends on speed."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness import generator, report, servers
from harness.bench import Bench
from harness.figures import BenchError, Figure, Target

HOST = Path(__file__).parents[2]
BENCH = Bench(rounds=3, seconds=0.2, server_core=0, generator_core=0, keys=500, value_size=32)


def harness(*words):
    paths = f"PYTHONPATH={HOST / 'bench'}:{HOST / 'tests'}"
    command = ["env", paths, sys.executable, "-m", "harness", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_table_the_json_and_the_status_agree(tmp_path):
    rows = ["tcp", "udp", "worker", "memcaslap", "redis-benchmark"]
    path = tmp_path / "report.json"
    sizes = ("--rounds", 1, "--seconds", 0.2, "--keys", 500)
    result = harness("--rows", ",".join(rows), *sizes, "--json", path)
    outcomes = json.loads(path.read_text())["rows"]
    assert {name: row["failure"] for name, row in outcomes.items()} == dict.fromkeys(rows)

    figures = [figure for row in outcomes.values() for figure in row["figures"]]
    table = [line.split(" | ") for line in result.stdout.splitlines() if line.startswith("| ")]
    assert len(figures) == 6
    for figure, cells in zip(figures, table[1:], strict=True):
        assert float(cells[5]) == pytest.approx(figure["ratio"], rel=0.01)
        assert ("**no**" in cells[-1]) == (figure["met"] is False)
    assert result.returncode == any(figure["met"] is False for figure in figures)


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [("--rows", "tpc", "the rows are tcp,"), ("--seconds", "nan", "--seconds must be above 0")],
)
def test_a_bad_setting_is_named(flag, value, message):
    result = harness(flag, value)
    assert result.returncode == 2
    assert message in result.stderr


def test_a_run_with_misses_gives_no_figure():
    with servers.keyway_memcached(BENCH) as empty, pytest.raises(BenchError, match=r"\d+ misses"):
        generator.measure(BENCH, empty, generator.Load(gets=100))


def test_the_sides_alternate():
    order = []
    BENCH.alternate({side: lambda side=side: order.append(side) for side in "ab"})
    assert "".join(order) == "abbaab"


def test_the_ratio_is_the_median_of_the_rounds_own():
    target = Target("at least", 3)
    cost = Figure("work", "peer", "ns", [1, 10, 1000], [4, 20, 2500], target, is_cost=True)
    assert report.line(cost) == (
        "| work | peer | ns | 10.0 | 20.0 | 2.50 | 2.00 to 4.00 | at least 3 | **no** |"
    )
    assert not report.Outcome("row", [cost]).holds
    assert not report.Outcome("row", [], "a fault").holds
    assert report.Outcome("row", [Figure("work", "peer", "a second", [3], [1], target)]).holds
