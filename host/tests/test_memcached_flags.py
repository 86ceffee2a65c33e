"""The command line."""

import os
import pwd
import re
import signal
import socket
from pathlib import Path

import pytest

from memcached_client import MB, Client, lines, store
from server import LOOPBACK, free_port, run
from variants import on_loopback

ROOT = Path(__file__).parents[2]


def assert_one_line_naming(cause, result):
    assert result.returncode > 0
    assert result.stdout == ""
    assert re.fullmatch(r"keyway-memcached: [^\n]+\n", result.stderr), result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--nonsense", "--nonsense"),
        ("-vZ", "-Z"),
        ("stray", "stray"),
        ("-m", "needs a value"),
        ("--device", "needs a value"),
        ("--help=me", "takes no value"),
        ("-p 65536", "65536"),
        ("-U x", "udp-port"),
        ("-t 0", "threads"),
        ("-t 65", "64"),
        ("-c -1", "conn-limit"),
        ("-m 0", "memory-limit"),
        ("-m 64x", "64x"),
        ("-m 99999999999999999999", "memory-limit"),
        ("-I 1023", "max-item-size"),
        ("-I 1025m", "max-item-size"),
        ("-I k", "max-item-size"),
        ("-m 2 -I 1025k", "half"),
        ("-u no-such-user", "no-such-user"),
        ("--order none", "connection or key"),
        ("-a 778", "octal"),
        ("-a 1777", "octal"),
        ("-l 127.0.0.1:0", "HOST:PORT"),
        ("-l [::1]:65536", "HOST:PORT"),
        ("-l 127.0.0.1:80x", "HOST:PORT"),
        ("-s /no/such/socket", "Unix socket /no/such/socket"),
        ("-P /no/such/file", "pid file /no/such/file"),
        ("-d -P /no/such/file", "pid file /no/such/file"),
        ("-d -u no-such-user", "no-such-user"),
        ("-o modern,ext_path=file:1G", "-o ext_path is not supported"),
        ("--device nonsense", "nonsense"),
        ("--firmware /no/such/file", "/no/such/file"),
    ],
)
def test_a_bad_flag_gets_one_line(bin_dir, arguments, cause):
    result = run(bin_dir / "keyway-memcached", "-p", free_port(), *arguments.split())
    assert_one_line_naming(cause, result)


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
@on_loopback
def test_a_busy_port_gets_one_line(variant, kind):
    port = free_port()
    with socket.socket(type=kind) as holder:
        holder.bind((LOOPBACK, port))
        result = run(variant.bin_dir / "keyway-memcached", *variant.flags, "-p", port, "-U", port)
    assert_one_line_naming(str(port), result)
    assert "in use" in result.stderr


def test_help_and_the_manual_list_the_same_flags(bin_dir):
    result = run(bin_dir / "keyway-memcached", "-h")
    assert (result.returncode, result.stderr) == (0, "")
    flags = set(re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", result.stdout, re.MULTILINE))
    assert {"--port", "--memory-limit", "--device", "--trace"} <= flags
    manual = (ROOT / "docs/memcached.md").read_text()
    table = re.findall(r"^\| `(?:-\w`, `)?(--[a-z-]+)", manual, re.MULTILINE)
    assert flags == set(table)


def test_version(bin_dir):
    result = run(bin_dir / "keyway-memcached", "-V")
    assert result.returncode == 0
    assert re.fullmatch(r"keyway-memcached \d+\.\d+\.\d+\n", result.stdout)


@on_loopback
def test_defaults_are_loopback_and_no_udp(start):
    server = start("keyway-memcached", udp=False)
    with Client(server) as client:
        settings = client.stats(b"settings")
    names = ["maxbytes", "item_size_max", "num_threads", "maxconns", "udpport"]
    assert [settings[name] for name in names] == [64 * MB, MB, 4, 1024, 0]
    # Either bind would fail if the server held the port on every address, or for UDP.
    with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        tcp.bind(("127.0.0.2", server.port))
        udp.bind(server.address)
    server.stop(signal.SIGINT)
    assert server.output() == ""


@pytest.mark.parametrize(
    "arguments",
    [
        "-l 127.0.0.2 -m 8 -t 2 -c 7 -I 2m -vv -f 1.1 -n 64 -R 20 -b 9 -L -o modern,hashpower=20",
        "--listen=127.0.0.2 --memory-limit=8m --threads 2 --conn-limit 7 --max-item-size 2048K"
        " --verbose --verbose",
    ],
)
@on_loopback
def test_flags_take_effect(start, arguments):
    server = start("keyway-memcached", *arguments.split(), host="127.0.0.2")
    with Client(server) as client, socket.socket() as default_address:
        default_address.bind((LOOPBACK, server.port))
        settings = client.stats(b"settings")
        names = ["maxbytes", "num_threads", "maxconns", "verbosity"]
        assert [settings[name] for name in names] == [8 * MB, 2, 7, 2]
        client.set(b"k", b"x" * 2 * MB)
        assert client.ask(store(b"k", b"x" * (2 * MB + 1))).startswith(b"SERVER_ERROR")
    assert "connection" in server.output()


def test_a_connection_beyond_the_limit_is_told_so(start):
    server = start("keyway-memcached", "-c", 1)
    with Client(server) as first:
        first.set(b"k", b"v")
        with Client(server) as second:
            assert second.read() == lines(b"ERROR Too many open connections")
        assert first.stats()["rejected_connections"] == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")
def test_user(start):
    server = start("keyway-memcached", "-u", "nobody")
    with Client(server) as client:
        client.set(b"k", b"v")
    status = Path(f"/proc/{server.pid}/status").read_text()
    assert "Uid:" + f"\t{pwd.getpwnam('nobody').pw_uid}" * 4 in status
