"""The workload language, and its errors."""

import re
from pathlib import Path

import pytest

from workload_dump import info, output, refusal, run, write_workload

ROOT = Path(__file__).parents[3]
BASE = ("slo 20us", "service fixed 1us")


def test_every_shipped_file_is_built_in(tmp_path):
    files = {path.stem: path for path in (ROOT / "workloads").iterdir()}
    assert sorted(output().split()) == sorted(files)
    for name, path in files.items():
        assert output(name, 20, 1, 1e6, cwd=tmp_path) == output(path, 20, 1, 1e6)


def test_the_documented_examples_work(tmp_path):
    examples = re.findall(r"```workload\n(.*?)```", (ROOT / "docs/workloads.md").read_text(), re.S)
    assert examples
    (tmp_path / "cluster52.csv").write_text("0,a,1,1,1,get,0\n")
    for example in examples:
        (tmp_path / "example").write_text(example)
        assert info(tmp_path / "example")["mean"] > 0


def test_classes_and_their_defaults(tmp_path):
    path = write_workload(
        tmp_path,
        "slo slowdown 10",
        "class a",
        "class b suspendable requeue head quantum 2.5us slo 1ms",
        "service fixed 1us share 25%",
        "service exponential 4us share 50% class a",
        "service fixed 0.1ms class b share 25%",
    )
    described = info(path)
    assert described["mean"] == 27_250
    assert described["classes"] == [["a", 30_000, 0, "tail", 0], ["b", 1e6, 2500, "head", 1]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_as_people_type_it(tmp_path, encoding, ending):
    lines = [
        "# Café",
        "",
        "Keyway Workload 1",
        "\tSLO  20 \N{MICRO SIGN}s# p99",
        "service\N{NO-BREAK SPACE}fixed 1000ns ",
        "keys zipf .99 over 1000 k",
        "writes 5 %",
    ]
    path = tmp_path / "typed.txt"
    path.write_bytes(ending.join(lines).encode(encoding))
    assert output(path, 50, 1, 1e6) == output("zipf-5w", 50, 1, 1e6)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("speed 3", "expected slo, class, service,"),
        ("slo 1ms", "'slo' was already given on line 2"),
        ("service fixed 1", "expected a time from 1ns to 4s, such as 10us, not '1'"),
        ("service fixed 0us", "expected a time"),
        ("service fixed 1,5us", "not '1,5us'"),
        ("service fixed nanus", "expected a time"),
        ("service normal 1us", "expected 'fixed', 'exponential' or 'lognormal', not 'normal'"),
        ("service lognormal 1us", "expected 'sigma' after '1us'"),
        ("service fixed 2us share 50%", "each needs a share"),
        ("service fixed 2us share 5% share 6%", "'share' is given twice"),
        ("service fixed 2us class long", "no class 'long' is declared"),
        ("class a requeue front", "expected 'head' or 'tail'"),
        ("class a,b", "only letters, digits"),
        ("class " + "a" * 32, "at most 31 characters"),
        ("keys uniform 0", "expected a whole number"),
        ("keys uniform 1.000", "not '1.000'"),
        ("keys uniform 1 000", "expected the end of the line, not '000'"),
        ("keys uniform 1m", "not '1m'"),
        ("keys zipf 1M", "expected a number from 0 to 10"),
        ("keys hot 3 of 3 share 5%", "fewer than all the keys"),
        ("keys hot 3 of 1M every 2ms", "expected 'share' after '2ms'"),
        ("writes 0.5", "expected a share from 0% to 100%"),
        ("writes 101%", "expected a share"),
        ("writes 5%", "writes need keys"),
        ("arrivals bursty share 5% speed 2", "each of 'share', 'length' and 'speed'"),
        ("arrivals bursty share 90% speed 2 length 3", "at most 75%"),
        ('trace "a b', "a quote is not closed"),
        ("keys none\0", "zero byte"),
        pytest.param("flows " * 17, "too many words", id="many words"),
        pytest.param("#" * 9000, "longer than 8 KB", id="long line"),
    ],
)
def test_a_bad_statement_is_named(tmp_path, statement, cause):
    message = refusal(write_workload(tmp_path, *BASE, statement))
    assert message.startswith(":4: ")
    assert cause in message


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (BASE[:1], ": there is no service time"),
        (BASE[1:], ": there is no SLO"),
        (("slo 1ms", "service fixed 1us share 60%"), ":3: the service times' shares add up to 60%"),
        (("class a", "class b", *BASE), ": class 'b' has no requests"),
        (("class a", "class A"), ":3: class 'A' is declared twice"),
        ([f"class c{i}" for i in range(5)], ":6: a workload has at most 4 classes"),
        (["service fixed 1us share 1%"] * 17, ":18: a workload has at most 16 service times"),
        ((*BASE, "keys none", "trace a.csv"), ":4: the trace decides the keys"),
    ],
)
def test_statements_must_fit_together(tmp_path, statements, message):
    assert refusal(write_workload(tmp_path, *statements)).startswith(message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("keyway workload 2\n", ":1: expected version 1, not '2'"),
        ("slo 20us\n", ":1: a workload file starts with 'keyway workload 1'"),
        ("keyway firmware 1\n", ":1: a workload file starts with 'keyway workload 1'"),
        ("", ": this is neither a workload file"),
    ],
)
def test_the_version_comes_first(tmp_path, text, message):
    (tmp_path / "file").write_text(text)
    assert refusal(tmp_path / "file").startswith(message)


def test_what_is_not_a_file(tmp_path):
    assert "nor a built-in workload: exp10 exp25" in refusal("exp11")
    assert refusal(tmp_path / ("d" * 250) / "absent.csv") == ": No such file or directory"
    assert refusal(tmp_path) == ": this is a directory"
    assert "cannot be read twice" in run("/dev/stdin", 0, input="key,op\na,get\n").stderr
