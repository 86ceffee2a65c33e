"""A connection's start, formatted replies, the log, and requests that change class or never end."""

import socket
import subprocess
import tempfile

import pytest

from line_server import Client, LineServer
from runtime_probe import program
from server import TIMEOUT, Server, run
from variants import on_loopback

RESUBMITTED_DATAGRAMS = 1024


class Greeter(LineServer):
    def __init__(self, variant, *args):
        path = program(variant.bin_dir, "greeter")
        super().__init__(variant, path, "--threads", 1, *args, stats="stats")

    def client(self, transport="tcp"):
        client = super().client(transport)
        if transport == "tcp":
            assert client.line() == "hello {}:{}".format(*client.socket.getsockname())
        return client


def test_a_greeting_comes_first_and_a_refused_connection_has_none(variant):
    with Greeter(variant, "--seats", 2) as server:
        with server.connect() as eager:
            client = Client(eager).send("early")
            assert client.line().startswith("hello ")
            assert client.line() == "<early>"
        with server.connect() as refused:
            assert refused.recv(1) == b""
        server.wait_for("total_connections", 3)
    assert server.output() == "2 departures, 0 abandoned\n"


@on_loopback
def test_ipv6_and_unix_peers_are_named(variant):
    path = program(variant.bin_dir, "greeter")
    with (
        Server(path, *variant.flags, "--listen", "::1", host="::1") as server,
        server.connect() as connection,
    ):
        assert Client(connection).line() == f"hello [::1]:{connection.getsockname()[1]}"
    with (
        tempfile.TemporaryDirectory() as directory,
        socket.socket(socket.AF_UNIX) as connection,
        subprocess.Popen(
            [path, *variant.flags, "-s", f"{directory}/s", "--ready-message", "ready"],
            stdout=subprocess.PIPE,
        ) as process,
    ):
        try:
            process.stdout.readline()
            connection.settimeout(TIMEOUT)
            connection.connect(f"{directory}/s")
            assert Client(connection).line() == "hello unix"
        finally:
            process.terminate()


def test_formatted_replies_are_whole_and_log_lines_are_tame(variant):
    with Greeter(variant, "--verbosity", 1) as server:
        for size in (0, 254, 255, 256, 100_000):
            assert server.observer.ask("x" * size) == f"<{'x' * size}>"
        server.observer.ask("a\x1b[2J\rb")
    assert "greeter: heard a?[2J?b\n" in server.output()
    assert f"greeter: heard {'x' * 505}\n" in server.output()


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_a_request_that_turns_out_long_gives_way(variant, transport):
    with Greeter(variant) as server:
        long = server.client(transport).send("wait")
        server.wait_for("preemptions_by_yield", 1)  # the only worker answers meanwhile
        assert not long.has_reply()
        server.observer.send("go")
        assert long.line() == "went"
        assert server.settle()["resubmits"] == 1


def test_resubmitted_requests_are_abandoned_at_the_stop(variant):
    with Greeter(variant, "--drain", 0) as server:
        server.client("udp").send("loop")
        server.client().send("loop")
        server.client().send("loop").vanish()
        server.wait_for("loops", 3)
        assert server.stats()["abandoned"] == 0
    assert server.output() == "3 departures, 3 abandoned\n"


@pytest.mark.devices("soft", reason="a thousand requests that never end take too long")
def test_a_dropped_datagram_is_abandoned(variant):
    total = RESUBMITTED_DATAGRAMS + 26
    with Greeter(variant, "--drain", 0) as server:
        client = server.client("udp")
        for sent in range(1, total + 1):
            client.send("loop")
            if sent % 50 == 0:
                server.wait_for("loops", sent)
        stats = server.stats()
        assert stats["abandoned"] == stats["datagram_drop_resubmit_full"] == 26
    assert server.output() == f"1 departures, {total} abandoned\n"


def test_a_signal_ends_a_long_init_and_nothing_is_served(bin_dir):
    with Server(program(bin_dir, "greeter"), "--slow-init", "--ready-message", "ready") as server:
        pass
    assert server.output() == "0 departures, 0 abandoned\n"


@pytest.mark.parametrize("value", ["0", "101", "-1", "7x", "", "4294967297"])
def test_a_bad_number_is_refused(bin_dir, value):
    result = run(program(bin_dir, "greeter"), "--seats", value)
    assert result.returncode == 2
    assert result.stderr == f"greeter: seats must be a number from 1 to 100, not '{value}'\n"
