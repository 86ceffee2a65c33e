"""keyway-load against servers that lose, repeat, delay and spoil replies."""

import itertools
import signal
import socket
import time

import pytest

from load_command import Load, schedule
from scripted_server import ScriptedTcp, ScriptedUdp, datagram
from server import BIN_DIRS, LOOPBACK, Endpoint, wait_until

MISS = b"END\r\n"
UDP = "--transport udp --gets 100% --connections 1"
TCP = "--gets 100% --connections 1 --keys 1 --key-size 1 --closed-loop --duration 30ms"


@pytest.fixture
def load(bin_dir):
    return Load(bin_dir)


@pytest.fixture(scope="module")
def value():
    """The 32 bytes that key 0 holds."""
    lines = []

    def script(line):
        lines.append(line)
        return [b"STORED\r\n"] if len(lines) == 2 else []

    with ScriptedTcp(script) as server:
        Load(BIN_DIRS["plain"]).run(server, "--preload --duration 0 --keys 1 --connections 1")
    return lines[1].rstrip()


def test_it_sends_its_schedule_and_never_early(load):
    seen = []

    def script(request_id, request):
        seen.append((time.monotonic_ns(), request))
        return [datagram(request_id, MISS)]

    with ScriptedUdp(script) as server:
        started = time.monotonic_ns()
        load(server, f"{UDP} --rate 500 --depth 16")
    rows = schedule("--rate 500 --duration 180ms")
    assert [request for _, request in seen] == [b"get %s\r\n" % row["key"].encode() for row in rows]
    assert all(at - started > int(row["due_ns"]) for (at, _), row in zip(seen, rows, strict=True))


def test_losses_and_strays_are_counted(load):
    numbers = itertools.count()

    def script(request_id, _):
        reply = datagram(request_id, MISS)
        return [[reply, reply, b"short", datagram(request_id ^ 0x8000, MISS)], [], [reply]][
            min(next(numbers) % 10, 2)
        ]

    with ScriptedUdp(script) as server:
        whole = load(server, f"{UDP} --rate 300 --timeout 500ms")["whole_run"]
    sent = next(numbers)
    assert whole["requests"]["sent"] == sent
    assert whole["requests"]["lost"] == len(range(1, sent, 10)) > 3
    assert whole["replies"]["stray"] == 3 * len(range(0, sent, 10))


@pytest.mark.parametrize(("timeout", "late"), [("30s", False), ("50ms", True)])
def test_an_unanswered_id_is_skipped_when_the_ids_wrap(timeout, late):
    ids = []

    def script(request_id, _):
        ids.append(request_id)
        held = [datagram(ids[0], MISS)] if len(ids) == 66_000 else []
        return [*held, datagram(request_id, MISS)] if len(ids) > 1 else []

    flags = f"{UDP} --closed-loop --depth 64 --duration 600s --timeout {timeout} --quiet"
    with ScriptedUdp(script) as server, Load(BIN_DIRS["plain"]).running(server, flags) as running:
        wait_until(lambda: len(ids) > 66_100, "the ids have wrapped")
        running.process.send_signal(signal.SIGINT)
        whole = running.result(130)["whole_run"]
    assert len(set(ids[:66_000])) < 66_000
    assert ids[:66_000].count(ids[0]) == 1
    assert (whole["requests"]["lost"] > 0, whole["replies"]["stray"] > 0) == (late, late)


@pytest.mark.parametrize(
    ("pieces", "strays"),
    [([(2, 3), (0, 3), (1, 3)], 0), ([(1, 3), (1, 3), (0, 4), (3, 3), (0, 3), (2, 3)], 3)],
)
def test_a_reply_is_joined_from_its_datagrams(load, value, pieces, strays):
    reply = b"VALUE 0 0 32\r\n%s\r\nEND\r\n" % value

    def script(request_id, _):
        return [datagram(request_id, reply[20 * i : 20 * i + 20], i, total) for i, total in pieces]

    with ScriptedUdp(script) as server:
        whole = load(server, f"{TCP} {UDP}")["whole_run"]
    assert whole["replies"]["hits"] == whole["requests"]["sent"] > 0
    assert whole["replies"]["stray"] == strays * whole["requests"]["sent"]


def answering(pieces):
    """Answers each GET of key 0, in either protocol."""
    return ScriptedTcp(lambda line: pieces() if line in (b"get 0\r\n", b"0\r\n") else [])


@pytest.mark.parametrize(
    ("protocol", "reply", "outcome"),
    [
        ("memcached", b"VALUE 0 0 32\r\n@\r\nEND\r\n", "hits"),
        ("memcached", b"VALUE 1 0 32\r\n@\r\nEND\r\n", "wrong"),
        ("memcached", b"VALUE 0 5 32\r\n@\r\nEND\r\n", "wrong"),
        ("memcached", b"VALUE 0 0 33\r\n@x\r\nEND\r\n", "wrong"),
        ("memcached", b"VALUE 0 0 32\r\n" + b"x" * 32 + b"\r\nEND\r\n", "wrong"),
        ("memcached", b"STORED\r\n", "wrong"),
        ("memcached", b"SERVER_ERROR out of memory\r\n", "errors"),
        ("resp", b"$32\r\n@\r\n", "hits"),
        ("resp", b"$32\r\n" + b"x" * 32 + b"\r\n", "wrong"),
        ("resp", b"+OK\r\n", "wrong"),
        ("resp", b"-NOAUTH Authentication required.\r\n", "errors"),
    ],
)
def test_a_reply_is_judged_as_it_trickles_in(load, value, protocol, reply, outcome):
    def pieces():
        for byte in reply.replace(b"@", value):
            yield bytes([byte])
            time.sleep(0.0002)

    with answering(pieces) as server:
        result = load(server, f"{TCP} --protocol {protocol}", status=0 if outcome == "hits" else 3)
    assert result["whole_run"]["replies"][outcome] == result["whole_run"]["requests"]["sent"] > 0
    if outcome != "hits":
        assert f"the first began '{reply[:3].decode()}" in result["stderr"]
        assert result["goodput"] == 0


@pytest.mark.parametrize(
    ("protocol", "reply", "cause"),
    [
        ("memcached", b"-ERR what\r\n", r"is not in --protocol memcached: '-ERR what\r\n'"),
        ("memcached", b"x" * 2000, "is not in --protocol memcached: 'xxx"),
        ("memcached", b"VALUE 0 0 99999999999999999999\r\n", "is not in --protocol"),
        ("memcached", b"VALUE 0 0 1\r\nabcdefghij", "is not in --protocol"),
        ("memcached", MISS * 2, "answers no request"),
        ("resp", b"ERROR\r\n", "is not in --protocol resp"),
        ("resp", b"$\r\n", "is not in --protocol resp"),
    ],
    ids=range(7),
)
def test_a_stream_that_cannot_be_followed(load, protocol, reply, cause):
    with answering(lambda: [reply]) as server:
        assert cause in load(server, f"{TCP} --protocol {protocol}", status=1)["stderr"]


def test_a_server_that_reads_nothing(load):
    with socket.create_server((LOOPBACK, 0)) as listener:
        server = Endpoint(LOOPBACK, listener.getsockname()[1])
        flags = "--connections 1 --rate 2k --gets 0% --value-size 500000 --timeout 50ms"
        result = load(server, flags, status=1)
    assert "stopped answering" in result["stderr"]
    assert result["whole_run"]["requests"]["lost"] > 0 < result["requests"]["unsent"]
    assert result["latency_us"] is None


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--gets 100%", "requests was answered"),
        ("--gets 0% --value-size 1390", "too large for one datagram"),
    ],
)
def test_a_run_with_no_replies_fails(load, flags, cause):
    with ScriptedUdp(lambda *_: []) as server:
        assert cause in load(server, f"{UDP} --rate 1k --timeout 200ms {flags}", status=1)["stderr"]


@pytest.mark.parametrize("flags", ["", "--preload"])
def test_an_absent_server(load, flags):
    with socket.socket() as bound:  # ours, and not listening
        bound.bind((LOOPBACK, 0))
        server = Endpoint(LOOPBACK, bound.getsockname()[1])
        process = load.run(server, f"--rate 1k {flags}")
    assert (process.returncode, process.stdout) == (1, "")
    assert f"{LOOPBACK} port {server.port}: cannot connect: Connection refused" in process.stderr
