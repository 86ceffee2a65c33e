"""The gateway's two ways to reach its sockets, and what it does where io_uring is refused."""

import ctypes
import errno
import os
import socket

import pytest

from runtime_probe import MEGABYTE, Probe, pattern, program
from server import free_port, run, wait_until

IO_URING_SETUP = 425  # on every architecture


def kernel_allows_uring():
    """A kernel that does finds fault with the null parameters."""
    ctypes.CDLL(None, use_errno=True).syscall(IO_URING_SETUP, 1, None)
    return ctypes.get_errno() == errno.EFAULT


needs_uring = pytest.mark.skipif(not kernel_allows_uring(), reason="io_uring is forbidden here")
on_both = pytest.mark.parametrize("io", [pytest.param("uring", marks=needs_uring), "epoll"])
REFUSALS = [
    ("setup", errno.EPERM),
    ("setup", errno.ENOSYS),
    pytest.param("enter", errno.EPERM, marks=needs_uring),
]


@pytest.fixture
def open_probe(soft, tmp_path):
    return lambda *args, **options: Probe(soft, tmp_path, *args, **options)


def without_uring(bin_dir, what, cause):
    return [program(bin_dir, "without_uring"), what, cause]


def send_at_once(probe, lines):
    """A client for each list of lines. The server is stopped meanwhile, so it finds a batch."""
    clients = [probe.tcp() for _ in lines]
    assert [client.ask("N") for client in clients] == ["OK"] * len(clients)
    with probe.frozen():
        for client, own in zip(clients, lines, strict=True):
            client.send(*own)
    return clients


def check_pipelines(probe):
    clients = send_at_once(probe, [[f"W {n}", f"R {n}"] * 100 for n in range(40)])
    for client in clients:
        client.socket.shutdown(socket.SHUT_WR)
    for client in clients:
        assert client.file.read().split() == [b"%d" % (n // 2 + 1) for n in range(200)]
    probe.settle()


@on_both
def test_a_batch(bin_dir, io):
    result = run(program(bin_dir, "batch_test"), io)
    assert result.returncode == 0, result.stderr


@on_both
@pytest.mark.parametrize("threads", [1, 4])
def test_pipelines_are_served_by_the_back_end_that_stats_names(open_probe, io, threads):
    with open_probe("--io", io, "--threads", threads) as probe:
        check_pipelines(probe)
        stats = probe.tell("stats")
        assert stats["uring_gateways"] == (stats["uring_transfers"] > 0) == (io == "uring")


@on_both
def test_slow_and_vanishing_readers_share_batches_with_others(open_probe, io):
    sizes = [1, 900, 4 * MEGABYTE, 0, 3000, 20] * 3
    with open_probe("--io", io, "--threads", 1) as probe:
        *readers, gone = send_at_once(probe, [[f"B k {size}" for size in sizes]] * 4)
        probe.wait_for("deferrals", 1)
        gone.vanish()
        check = probe.tcp()
        assert [check.ask("W x") for _ in range(50)] == [str(n + 1) for n in range(50)]
        for size in sizes:
            assert all(reader.file.read(size) == pattern(size) for reader in readers)
        wait_until(lambda: probe.stat("curr_connections") == 4, "the reset is noticed")
        probe.settle()


@needs_uring
def test_the_default_is_uring(open_probe):
    with open_probe("--gateways", 2) as probe:
        assert probe.stat("uring_gateways") == 2


@pytest.mark.parametrize(("what", "cause"), REFUSALS)
def test_where_uring_is_refused(bin_dir, open_probe, what, cause):
    prefix = without_uring(bin_dir, what, cause)
    reason = f"probe: cannot use io_uring: io_uring_{what}: {os.strerror(cause)}"
    with open_probe("--verbosity", 1, prefix=prefix) as probe:
        check_pipelines(probe)
        assert probe.tell("stats")["uring_gateways"] == 0
        assert probe.output() == f"{reason}; using epoll\n"

    result = run(program(bin_dir), "-p", free_port(), "--io", "uring", prefix=prefix)
    assert result.returncode == 1
    assert result.stderr == f"{reason}; remedy: allow io_uring, or use --io epoll\n"


@needs_uring
def test_a_ring_that_fails_in_use_loses_nothing(bin_dir, open_probe):
    with open_probe(prefix=without_uring(bin_dir, "batches", errno.ENOMEM)) as probe:
        assert probe.stat("uring_gateways") == 1
        check_pipelines(probe)
        assert probe.tell("stats")["uring_gateways"] == 0
        assert probe.output() == "probe: io_uring failed: Cannot allocate memory; using epoll\n"
