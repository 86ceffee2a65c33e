"""The control socket: its file, who may use it, and clients that misbehave."""

import contextlib
import os
import pwd
import re
import resource
import socket
import stat
import tempfile
from pathlib import Path

import pytest

from keywayctl_dump import GREETING, Control, await_socket, dump
from runtime_probe import Probe, program
from server import TIMEOUT, free_port, run, wait_until
from variants import KeywayServer

CLIENTS = 8
HELP = [*(f"command name={name}" for name in ("help", "dump", "stats", "set", "upgrade")), "ok"]


@pytest.fixture(scope="module")
def probe(variant, tmp_path_factory):
    directory = tmp_path_factory.mktemp("control")
    no_mask = ["sh", "-c", 'umask 0 && exec "$@"', "sh"]
    with Probe(variant, directory, "--control", directory / "control", prefix=no_mask) as server:
        server.path = directory / "control"
        await_socket(server.path)
        yield server


def refusal(bin_dir, path, *args, **options):
    result = run(program(bin_dir), "-p", free_port(), "--control", path, *args, **options)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line


def switches(probe):
    """Of the control thread, once it sleeps."""
    status = probe.threads()["control"]
    return "S (sleeping)" in status and re.findall(r"ctxt_switches:\s+(\d+)", status)


def test_its_mode_is_0600_whatever_the_umask(probe):
    assert probe.path.lstat().st_mode == stat.S_IFSOCK | 0o600


def test_commands_and_bad_lines(probe):
    with Control(probe.path) as control:
        assert control.ask(b"help\r") == HELP
        for line in b"", b"dum", b"dumps", b"\xff\0":
            assert control.ask(line) == ["error there is no such command; help lists them"]
        assert control.ask(b"dump all") == ["error dump takes no arguments"]
        control.socket.sendall(b"help\nhelp\nhe")
        assert control.reply() == control.reply() == control.ask(b"lp") == HELP
        control.socket.sendall(b"x" * 1024)
        assert control.reply() == ["error a line takes at most 1024 bytes"]
        assert control.file.read() == b""
    with Control(probe.path) as control:
        control.socket.sendall(b"help\n")
        control.socket.shutdown(socket.SHUT_WR)
        assert control.reply() == HELP


def test_silent_and_deaf_clients_block_nothing_and_cost_no_work(variant, probe):
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(Control(probe.path)) for _ in range(CLIENTS)]
        silent[-1].socket.sendall(b"du")
        deaf = stack.enter_context(Control(probe.path))
        assert silent[0].file.read() == b""

        # The server stops reading, so the socket fills long before all of this is sent.
        deaf.socket.setblocking(False)
        with pytest.raises(BlockingIOError):
            deaf.socket.sendall(b"help\n" * (4 << 20))
        assert len(dump(variant.bin_dir, probe.path)["Workers"]) == 4

        def rests_for_a_tick():
            before = switches(probe)
            probe.wait_for("ticks", probe.stat("ticks") + 1)
            return before and switches(probe) == before

        wait_until(rests_for_a_tick, "the control thread rests")
        with pytest.raises(BlockingIOError):
            deaf.socket.sendall(b"help\n" * (4 << 20))
        deaf.socket.settimeout(TIMEOUT)
        assert all(deaf.reply() == HELP for _ in range(1000))


def test_it_answers_when_descriptors_have_run_out(variant, tmp_path):
    path = tmp_path / "control"
    with Probe(variant, tmp_path, "--control", path) as probe:
        await_socket(path)
        _, hard = resource.prlimit(probe.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(probe.pid, resource.RLIMIT_NOFILE, (60, hard))
        for _ in range(60):
            probe.tcp()
        probe.wait_for("accept_pauses", 2)
        with Control(path) as control:
            assert control.ask(b"help") == HELP


def test_a_live_socket_and_other_files_are_left_alone(variant, probe, tmp_path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(tmp_path / "stale"))
    (tmp_path / "link").symlink_to("stale")
    (tmp_path / "file").write_text("precious")
    with socket.socket(socket.AF_UNIX) as starting:
        starting.bind(str(tmp_path / "starting"))
        for path, words in (
            (probe.path, "is in use by another process"),
            (tmp_path / "starting", "is in use by another process"),
            (tmp_path / "file", "is not a socket"),
            (tmp_path / "link", "is not a socket"),
        ):
            before = path.lstat()
            assert words in refusal(variant.bin_dir, path)
            assert path.lstat() == before
    assert "No such file or directory" in refusal(variant.bin_dir, tmp_path / "no/control")
    with Control(probe.path) as control:
        assert control.ask(b"help") == HELP


def test_a_killed_servers_socket_is_replaced_and_only_its_own_is_removed(variant, tmp_path):
    path = tmp_path / "control"
    with KeywayServer(variant, program(variant.bin_dir), "--control", path) as killed:
        await_socket(path)
        killed.kill()
    assert path.is_socket()
    with KeywayServer(variant, program(variant.bin_dir), "--control", path) as displaced:
        await_socket(path)
        path.unlink()
        with KeywayServer(variant, program(variant.bin_dir), "--control", path):
            await_socket(path)
            displaced.stop()
            assert path.is_socket()
    assert not path.exists()


def test_it_belongs_to_the_user_that_the_server_becomes(variant):
    if os.geteuid() != 0:
        pytest.skip("only root changes user")
    nobody = pwd.getpwnam("nobody").pw_uid

    def first_line_as(uid):
        with socket.socket(socket.AF_UNIX) as client:
            os.seteuid(uid)
            try:
                client.connect(str(path))
            finally:
                os.seteuid(0)
            client.settimeout(TIMEOUT)
            return client.recv(100)

    # LeakSanitizer cannot inspect a process that has changed user.
    prefix = ["env", "ASAN_OPTIONS=detect_leaks=0"]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "control"
        path.parent.chmod(0o755)
        line = refusal(variant.bin_dir, path, "--user", "nobody", prefix=prefix)
        assert f"as user {nobody}: Permission denied" in line
        os.chown(directory, nobody, -1)
        with KeywayServer(
            variant, program(variant.bin_dir), "--control", path, "--user", "nobody", prefix=prefix
        ):
            await_socket(path)
            assert path.stat().st_uid == nobody
            assert first_line_as(nobody) == first_line_as(0) == GREETING
            with pytest.raises(PermissionError):
                first_line_as(nobody - 1)
            path.chmod(0o666)
            assert first_line_as(nobody - 1).startswith(b"error only the server's user and root")
        assert not path.exists()
