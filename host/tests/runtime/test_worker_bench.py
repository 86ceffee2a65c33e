"""worker-bench checks every reply and doorbell, so a short run tests a worker's whole path."""

import json

import pytest

from server import run


def bench(bin_dir, flags):
    return run(bin_dir.parent / "meson/host/bench/worker/worker-bench", *flags.split())


@pytest.mark.parametrize(
    "flags",
    [
        "--keys 20000 --sets 10",
        "--keys 3 --sets 50",
        "--keys 500 --value-size 1024 --burst 7",
        "--keys 500 --value-size 0 --burst 1",
    ],
)
def test_every_reply_is_right(bin_dir, flags):
    result = bench(bin_dir, f"{flags} --milliseconds 50")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["requests"] > 0


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [("--sets 101", "from 0 to 100"), ("--megabytes 2", "need --megabytes 124")],
)
def test_a_bad_flag_is_named(bin_dir, flags, complaint):
    result = bench(bin_dir, flags)
    assert result.returncode == 2
    assert complaint in result.stderr
