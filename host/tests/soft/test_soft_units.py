"""Runs the software card's unit test, and compares the card with the RTL."""

import pytest

from server import run

CANNOT_TELL = 77


def check(bin_dir, program, *args):
    result = run(bin_dir.parent / "meson/host/tests/soft" / program, *args)
    if result.returncode == CANNOT_TELL:
        pytest.skip("net.core.rmem_max is too small for a queue to be long")
    assert (result.returncode, result.stderr) == (0, "")


def test_engine(bin_dir):
    check(bin_dir, "engine_test")


def test_shedder(bin_dir):
    check(bin_dir, "shedder_test")


def test_random_programs_and_frames_are_decided_as_by_the_rtl(bin_dir):
    check(bin_dir, "twins_test", "1", "12")
