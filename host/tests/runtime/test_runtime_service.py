"""What a service manager uses: -d, -P, -s, -a and -l HOST:PORT."""

import contextlib
import os
import select
import signal
import socket
import stat
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from memcached_client import Client, DatagramClient, hit, lines
from server import LOOPBACK, TIMEOUT, free_port, run
from variants import on_loopback


@pytest.fixture
def directory():
    """One that the user nobody can write, with a path short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="keyway-") as name:
        Path(name).chmod(0o777)
        yield Path(name)


@pytest.fixture
def place(variant):
    with variant.place() as place:
        yield place


@pytest.fixture
def launch(variant, place):
    """Runs a server's command on the variant's device, until the command returns."""
    return lambda *args, program="keyway-memcached", prefix=(): run(
        variant.bin_dir / program, *place.flags, *args, prefix=(*place.prefix, *prefix)
    )


@contextlib.contextmanager
def daemon(launch, pid_file, *args, ending=signal.SIGTERM, **options):
    """`run` reads the output to its end, so this also shows that the server lets go of it."""
    result = launch("-d", *args, "-P", pid_file, **options)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    pid = int(pid_file.read_text())
    process = os.pidfd_open(pid)
    try:
        yield pid
    finally:
        signal.pidfd_send_signal(process, ending)
        assert select.select([process], [], [], TIMEOUT)[0], "the server did not stop"
        os.close(process)


def client_of(address, family=socket.AF_INET):
    connection = socket.socket(family)
    connection.settimeout(TIMEOUT)
    connection.connect(address)
    return Client(SimpleNamespace(connect=lambda: connection))


@on_loopback
def test_debians_command_line(launch, directory):
    port, pid_file = free_port(), directory / "pid"
    flags = ("-m", 64, "-p", port, "-u", "nobody", "-l", LOOPBACK)
    with daemon(launch, pid_file, *flags) as pid, client_of((LOOPBACK, port)) as client:
        assert client.stats()["pid"] == os.getsid(pid) == pid
        second = launch("-d", *flags, "-P", pid_file)
        assert second.returncode == 1
        assert "in use" in second.stderr
        assert pid_file.read_text() == f"{pid}\n"
    assert not pid_file.exists()


def test_a_daemon_may_start_with_its_streams_closed(launch, place, directory):
    port, closing = free_port(), ("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh")
    with (
        daemon(launch, directory / "pid", "-p", port, prefix=closing),
        client_of((place.host, port)) as client,
    ):
        client.set(b"k", b"v")


def test_a_daemon_survives_the_hangup_that_log_rotation_sends(launch, place, directory):
    port = free_port()
    with daemon(launch, directory / "pid", "-p", port) as pid:
        os.kill(pid, signal.SIGHUP)
        with client_of((place.host, port)) as client:
            client.set(b"k", b"v")


def test_a_pid_file_that_another_server_took_over_stays(launch, directory):
    pid_file = directory / "pid"
    with daemon(launch, pid_file, "-p", free_port()):
        pid_file.write_text(f"{os.getpid()}\n")
    assert pid_file.exists()


@pytest.mark.parametrize(("flags", "mode"), [((), 0o700), (("-a", "0766"), 0o766)])
def test_a_unix_socket_takes_the_place_of_the_ports(launch, directory, flags, mode):
    path, port = directory / "socket", free_port()
    flags = ("-s", path, *flags, "-p", port, "-U", port, "-u", "nobody")
    with daemon(launch, directory / "pid", *flags), client_of(str(path), socket.AF_UNIX) as client:
        assert stat.S_IMODE(path.stat().st_mode) == mode
        client.set(b"k", b"v" * 500_000)
        assert client.get(b"k") == b"v" * 500_000
        assert client.stats(b"settings")["tcpport"] == 0
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            with socket.socket(type=kind) as other:
                other.bind((LOOPBACK, port))
    assert not path.exists()


@pytest.mark.devices("soft", "sim", reason="two servers would need a port each")
def test_only_a_stale_unix_socket_is_replaced(launch, directory):
    path, pid_file = directory / "socket", directory / "pid"
    with daemon(launch, pid_file, "-s", path, ending=signal.SIGKILL):
        for taken, cause in ((path, "in use by another"), (pid_file, "is not a socket")):
            result = launch("-s", taken)
            assert result.returncode == 1
            assert cause in result.stderr
    assert path.is_socket()
    with daemon(launch, pid_file, "-s", path), client_of(str(path), socket.AF_UNIX) as client:
        client.set(b"k", b"v")


@on_loopback
def test_a_host_may_have_its_own_port(start):
    own = free_port()
    server = start("keyway-memcached", "-l", f"127.0.0.2:{own},{LOOPBACK}")
    with Client(server) as client:
        client.set(b"k", b"v")
    with socket.socket() as other:
        other.bind(("127.0.0.2", server.port))
    server.address = ("127.0.0.2", own)
    with Client(server) as client, DatagramClient(server) as datagrams:
        assert client.get(b"k") == b"v"
        assert datagrams.ask(lines(b"get k")) == hit(b"k", b"v") + lines(b"END")


def test_the_rocksdb_server_has_the_same_flags(launch, directory):
    path, pid_file = directory / "socket", directory / "pid"
    flags = ("--dir", directory / "data", "-s", path)
    with (
        daemon(launch, pid_file, *flags, program="keyway-rocksdb"),
        client_of(str(path), socket.AF_UNIX) as client,
    ):
        assert client.ask(lines(b"INCR k")) == b":1"
    assert [file.name for file in directory.iterdir()] == ["data"]
