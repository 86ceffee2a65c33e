"""keyway-load refuses a bad command line before it sends anything."""

import re
from pathlib import Path

import pytest

from server import run

DOCS = Path(__file__).parents[3] / "docs/load.md"


def refusal(bin_dir, *words):
    process = run(bin_dir / "keyway-load", *words)
    assert (process.returncode, process.stdout) == (2, "")
    assert process.stderr.count("\n") == 1
    return process.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--speed 5", "unknown option '--speed'"),
        ("--keys", "--keys needs a value"),
        ("--port 65536", "--port takes a whole number from 1 to 65535"),
        *((f"--rate {rate}", "--rate takes") for rate in ("0", "nan", "1G", "5x", "5,", ",5")),
        ("--closed-loop", "--closed-loop does not go with --rate"),
        ("--duration 5", "a time with a unit"),
        ("--duration 0", "--duration 0 is only for --preload"),
        ("--duration 1000s --interval 1ms", "more than 100000 times --interval"),
        ("--gets 0.9", "a percentage"),
        ("--zipf -1", "an exponent from 0 to 10"),
        ("--keys 1.5", "a whole number"),
        ("--keys 1M --key-size 4", "--key-size must be at least 5"),
        ("--mix var", "plain, etc or usr, not 'var'"),
        ("--mix etc --value-size 9", "--value-size does not go with this --mix"),
        ("--protocol http", "memcached, resp or spin"),
        ("--protocol resp --transport udp", "needs --transport tcp"),
        ("--protocol spin", "needs --workload"),
        ("--workload bimodal", "has no keys"),
        ("--workload exp1 --keys 5", "--keys does not go with --workload"),
        ("--workload exp1 --trace-limit 5", "needs a trace"),
        ("--workload nothing", "neither a file nor a built-in workload"),
        ("--source-ip 192.0.2.2", "needs --transport dpdk"),
        ("--threads 4 --connections 3", "more than --connections"),
        ("--connections 60000 --depth 1000", "times --depth"),
        ("--cpus 3-1", "a list of CPUs"),
        ("--cpus 1023", "may not use CPU 1023"),
        ("--server-pid 4194304", "a running process"),
    ],
)
def test_a_bad_flag(bin_dir, flags, cause):
    assert cause in refusal(bin_dir, "--dry-run", "--rate", 1, *flags.split())


def test_there_is_no_default_port(bin_dir):
    assert "--port is required" in refusal(bin_dir, "--rate", 1)


def test_a_bad_file_is_named_with_its_line(bin_dir, tmp_path):
    trace = tmp_path / "trace.csv"
    trace.write_text("key,op\na,get\nb,fetch\n")
    assert f"{trace}:3: 'fetch'" in refusal(bin_dir, "--dry-run", "--rate", 1, "--workload", trace)


def test_every_flag_is_documented(bin_dir):
    flags = re.findall(r"^  (--[a-z-]+)", run(bin_dir / "keyway-load", "-h").stdout, re.MULTILINE)
    assert set(flags) - set(re.findall(r"--[a-z-]+", DOCS.read_text())) == {"--help"}
