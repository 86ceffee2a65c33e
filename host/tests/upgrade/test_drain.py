"""SIGTERM: the server answers what it has received, takes no more, and exits with 0."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from line_server import Client as LineClient
from memcached_client import Client, hit, store
from server import TIMEOUT, wait_until
from test_runtime_greeter import Greeter
from upgradable import Upgradable
from variants import on_soft

LONG = ("--drain", 3600)


def terminate(server):
    def refuses():
        with socket.socket() as trial:
            trial.settimeout(TIMEOUT)
            return trial.connect_ex(server.address) != 0

    server.process.send_signal(signal.SIGTERM)
    wait_until(refuses, "the server has stopped listening")


@pytest.mark.concurrent
def test_requests_that_have_begun_to_arrive_are_answered(variant, tmp_path):
    value = bytes(range(256)) * 400
    reply = hit(b"large", value) + b"END\r\n"
    with (
        Upgradable(variant, tmp_path, "keyway-memcached", *LONG) as server,
        Client(server) as slow,
        Client(server) as halfway,
        Client(server) as idle,
    ):
        slow.set(b"large", value)
        slow.send(b"get large\r\n" * 300)
        halfway.send(b"mn\r\n" + store(b"key", b"value")[:-4])
        assert (halfway.line(), idle.ask(b"mn\r\n")) == (b"MN", b"MN")
        server.wait_until_stalled()
        terminate(server)
        assert idle.read() == b""
        assert slow.read() == reply * 300
        halfway.send(b"ue\r\nget key\r\n")
        assert halfway.read() == b"STORED\r\n"
        assert server.process.wait(TIMEOUT) == 0


@pytest.mark.parametrize("transport", ["connect", "connect_udp"])
def test_queued_requests_run_to_their_end(variant, tmp_path, transport):
    with (
        Upgradable(variant, tmp_path, "keyway-spin", "-t", 1, *LONG) as server,
        getattr(server, transport)() as connection,
    ):
        client = LineClient(connection).send(*["write yield 10000 key"] * 20)
        server.wait_for("dispatches", 1)
        server.process.send_signal(signal.SIGTERM)
        assert [client.line().split()[0] for _ in range(20)] == ["done"] * 20
        assert server.process.wait(TIMEOUT) == 0


@on_soft
@pytest.mark.parametrize("seconds", [0, 1, 3600], ids=["no-time", "deadline", "second-signal"])
def test_a_client_cannot_keep_the_server(variant, tmp_path, seconds):
    with (
        Upgradable(variant, tmp_path, "keyway-memcached", "--drain", seconds) as server,
        Client(server) as stuck,
    ):
        assert stuck.ask(b"mn\r\nset key") == b"MN"
        terminate(server)
        if seconds == 3600:
            assert server.process.poll() is None
            refusal = server.refusal(server.script("exit 3"))
            assert refusal.endswith("the server is stopping")
            server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(TIMEOUT) == 0


@on_soft
def test_a_new_program_that_is_starting_does_not_keep_the_port_open(variant, tmp_path):
    with (
        Upgradable(variant, tmp_path, "keyway-memcached", *LONG) as server,
        Client(server) as halfway,
        ThreadPoolExecutor(1) as pool,
    ):
        assert halfway.ask(b"mn\r\nm") == b"MN"
        refusal = pool.submit(server.refusal, server.false_heir("offer", "hangs"))
        wait_until(lambda: "hangs at offer" in server.output(), "it has the sockets")
        terminate(server)
        assert refusal.result().endswith("the server is stopping")
        assert halfway.ask(b"n\r\n") == b"MN"
        assert server.process.wait(TIMEOUT) == 0


@on_soft
def test_a_client_that_has_only_been_greeted_is_owed_nothing(variant):
    with Greeter(variant, *LONG) as server:
        server.stop()
        assert server.observer.socket.recv(1) == b""
