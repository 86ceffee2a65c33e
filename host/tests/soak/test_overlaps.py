"""Pairs of faults, each of which needs its exact moment."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memcached_client import Client, lines
from server import TIMEOUT, wait_until
from soak_faults import limit_descriptors
from soak_server import SoakServer, happens, saboteur
from upgradable import Upgradable

UDP_SEGMENT = 103

pytestmark = pytest.mark.devices(
    "soft", reason="only it sheds, and for the rest any device will do"
)


def test_a_hung_worker_gets_a_thread_though_no_descriptor_is_free(variant, tmp_path):
    with SoakServer(variant, tmp_path, "--mode", "compact") as server, Client(server) as other:
        other.replies()
        limit_descriptors(server.pid, server.descriptors().total() + 1)
        with server.gate("hang") as (_, has_started):
            wait_until(has_started, "the worker hangs")
            assert other.ask(lines(b"mn")) == b"MN"
        limit_descriptors(server.pid, 1024)


@pytest.mark.parametrize("second", [signal.SIGTERM, signal.SIGINT])
def test_sigterm_to_both_the_stand_in_and_the_server_is_one_signal(variant, tmp_path, second):
    """As a shell sends it to a job, or a service manager to a control group."""

    def has_taken_its_signals(pid):
        with open(f"/proc/{pid}/status") as status:
            return re.search(r"ShdPnd:\s*0+\n", status.read())

    with (
        Upgradable(variant, tmp_path, "keyway-memcached", "--drain", 3600) as server,
        Client(server) as halfway,
        Client(server) as stuck,
        Client(server) as idle,
    ):
        server.upgrade()
        for client in (halfway, stuck):
            assert client.ask(b"mn\r\nset key 0 0 5\r\nval") == b"MN"
        os.kill(server.serving, signal.SIGTERM)
        assert idle.read() == b""
        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: has_taken_its_signals(server.pid), "the stand-in takes its signal")
        assert not happens(lambda: server.process.poll() is not None, 0.3)
        assert halfway.ask(b"ue\r\n") == b"STORED"
        server.process.send_signal(second)
        assert server.process.wait(TIMEOUT) == 0


def test_an_upgrade_waits_for_the_server_to_have_its_cache(variant, tmp_path):
    (gate := tmp_path / "init").touch()
    prefix = ["env", f"SABOTEUR_GATES={tmp_path}"]
    with (
        Upgradable(variant, tmp_path, saboteur(variant), prefix=prefix) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        upgrading = pool.submit(server.upgrade, variant.bin_dir / "keyway-memcached")
        ended_early = happens(upgrading.done, 0.5)
        gate.unlink()
        upgrading.result()
        assert not ended_early


def test_an_heir_is_offered_no_socket_that_a_drain_has_closed(variant, tmp_path):
    (gate := tmp_path / "gate").touch()
    started = tmp_path / "started"
    with (
        Upgradable(variant, tmp_path, "keyway-memcached", "--drain", 3600) as server,
        Client(server) as stuck,
        Client(server) as idle,
        ThreadPoolExecutor(1) as pool,
    ):
        assert stuck.ask(b"mn\r\nset key") == idle.ask(b"mn\r\n") == b"MN"
        waits = f"touch '{started}'; while [ -e '{gate}' ]; do sleep 0.02; done"
        refusal = pool.submit(server.refusal, server.script(f'{waits}; exec {server.program} "$@"'))
        wait_until(started.exists, "the heir starts")
        server.process.send_signal(signal.SIGTERM)
        assert idle.read() == b""
        gate.unlink()
        assert refusal.result().endswith("the server is stopping")


@contextlib.contextmanager
def flooded(server, request):
    """Faster than the server reads, since Linux cuts each write into many datagrams."""
    done = threading.Event()

    def send():
        with server.connect_udp() as sender:
            sender.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, len(request))
            while not done.is_set():
                sender.send(request * 64)

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        try:
            yield
        finally:
            done.set()
        sending.result()


def test_an_upgrade_during_a_flood_leaves_the_socket_its_whole_buffer(variant, tmp_path):
    def buffer_bytes():
        command = ["ss", "-Huanm", f"sport = :{server.port}"]
        return int(re.search(r"\brb(\d+)", subprocess.check_output(command, text=True))[1])

    with Upgradable(variant, tmp_path, "keyway-spin", "-t", 1) as server:
        whole = buffer_bytes()
        if whole < 2 << 20:
            pytest.skip("net.core.rmem_max is too low for the server to shorten a buffer")
        with flooded(server, b"write yield 20 key\n"):
            wait_until(lambda: buffer_bytes() < whole, "the server shortens the buffer")
            wait_until(lambda: server.attempt(server.program).returncode == 0, "it upgrades")
        wait_until(lambda: buffer_bytes() == whole, "the buffer is whole")
