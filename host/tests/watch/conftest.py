import contextlib

import pytest

from line_server import LineServer
from watched import Keywayctl, Watched


@pytest.fixture
def watch(variant, tmp_path):
    with contextlib.ExitStack() as servers:
        yield lambda *args: servers.enter_context(Watched(variant, tmp_path, *args))


@pytest.fixture
def stager(variant, tmp_path):
    """Started under a policy that has no preemption."""
    program = variant.bin_dir.parent / "meson/host/tests/preempt/stager"
    flags = ("--policy", "key", "--mode", "compact", "--control", tmp_path / "control")
    with LineServer(variant, program, *flags, stats="-n- stats") as server:
        server.ctl = Keywayctl(variant.bin_dir, tmp_path / "control")
        yield server
