"""Runs the store's own checks, which are in memcached_store_test.c."""

import pytest

from server import run

CASES = """
    roomy full one-partition huge scan size-shift large-value hurry claim expiry memory-back
    by-size hot-large stale-small ghost few-laps index-full index-huge index-skewed steady-room
    search-steps
"""


@pytest.mark.parametrize("case", CASES.split())
def test_store(bin_dir, case):
    result = run(bin_dir.parent / "meson/host/tests/memcached-store-test", case)
    assert result.returncode == 0, result.stderr
