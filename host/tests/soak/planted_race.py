"""ThreadSanitizer sees a race between two fibers. Only `make test-tsan` collects this file."""

import pytest

from server import wait_until
from soak_server import SoakServer


def test_a_write_without_a_lease_is_reported(variant, tmp_path):
    server = SoakServer(variant, tmp_path, "--mode", "spread")
    with server.gate("race") as (_, first):
        wait_until(first, "the first has written")
        with server.gate("race") as (_, second):
            wait_until(second, "the second has written")
    with pytest.raises(AssertionError, match=r"(?s)data race.*run_handler.*global 'unprotected'"):
        server.stop()
