"""keyway-spin. Its replies number each request's start and end."""

import re
from pathlib import Path

import pytest

from line_server import LineServer
from server import run, wait_until

TRANSPORTS = pytest.mark.parametrize("transport", ["tcp", "udp"])
ROUNDS = 50


def spin(variant, *args):
    return LineServer(variant, "keyway-spin", "--threads", 1, *args, stats="stats")


def span(reply):
    start, end = re.fullmatch(r"done (\d+) (\d+)", reply).groups()
    return int(start), int(end)


def race(server, transport, how):
    """Sends short requests until a 50 ms one ends. Counts those inside it, and those after it."""
    long, short = server.client(transport), server.client(transport)
    long.send(f"none {how} 50000")
    shorts = []
    while not long.has_reply():
        shorts.append(span(short.ask("none plain 1")))
    start, end = span(long.line())
    return sum(start < s and e < end for s, e in shorts), sum(end < s for s, _ in shorts)


def assert_shorts_overtake(server, transport, how):
    # A busy machine may keep this process from sending anything for one round's 50 ms.
    assert any(race(server, transport, how)[0] >= 2 for _ in range(ROUNDS))


def assert_shorts_wait(server, transport, how):
    for _ in range(ROUNDS):
        inside, after = race(server, transport, how)
        assert inside == 0
        if after:
            break
    assert after
    stats = server.settle()
    assert (stats["preemptions_by_yield"], stats["preemptions_by_signal"]) == (0, 0)


@TRANSPORTS
def test_short_requests_overtake_at_yield_points(variant, transport):
    with spin(variant) as server:
        assert_shorts_overtake(server, transport, "yield")
        stats = server.settle()
    assert stats["preemptions_by_yield"] >= 1
    assert (stats["preemptions_by_signal"], stats["preemption_signals"]) == (0, 0)
    assert (stats["wire_dispatched"] > 0) == (transport == "udp")


@TRANSPORTS
def test_short_requests_overtake_by_signal_alone(variant, transport):
    with spin(variant) as server:
        assert_shorts_overtake(server, transport, "region")
        stats = server.settle()
    assert min(stats["preemptions_by_signal"], stats["preemption_signals"]) >= 1
    assert stats["preemptions_by_yield"] == 0


@pytest.mark.parametrize(
    ("flags", "hows"),
    [
        ("", ["plain"]),
        ("--preempt off", ["yield", "region"]),
        ("--policy key", ["yield", "region"]),
        ("--policy flow", ["yield", "region"]),
    ],
)
def test_short_requests_wait_without_preemption(variant, flags, hows):
    with spin(variant, *flags.split()) as server:
        for how in hows:
            assert_shorts_wait(server, "tcp", how)
            assert_shorts_wait(server, "udp", how)


@pytest.mark.parametrize("policy", ["steal", "central"])
def test_the_other_policies_preempt(variant, policy):
    with spin(variant, "--policy", policy) as server:
        assert_shorts_overtake(server, "tcp", "yield")
        assert_shorts_overtake(server, "udp", "region")


def test_the_firmware_agrees_with_the_framer(variant):
    with spin(variant) as server:
        client = server.client("udp")
        for access, key in ("none", ""), ("read", " k"), ("write", " k"):
            for how in "plain", "yield", "region":
                span(client.ask(f"{access} {how} 1{key}"))
        client.socket.send(b"write yield 1 no-newline")
        span(client.line())
        stats = server.settle()
    assert (stats["wire_dispatched"], stats["resubmits"]) == (10, 0)


def test_a_bad_line_is_named_and_the_connection_lives(variant):
    causes = {
        "": "a request is stats, or",
        "none fast 1": "a request is stats, or",
        "read plain 1 a b": "a request is stats, or",
        "none plain -1": "MICROSECONDS",
        "none plain 1x": "MICROSECONDS",
        "none plain 60000001": "MICROSECONDS",
        "write plain 1": "KEY",
        "none plain 1 k": "KEY",
        "read plain 1 " + "k" * 500: "512 bytes",
        "none plain 1\0": "text",
    }
    with spin(variant) as server:
        for client in server.client("tcp"), server.client("udp"):
            for line, cause in causes.items():
                assert re.match(f"error .*{cause}", client.ask(line))
            span(client.ask("none  plain 0\r"))


@pytest.mark.parametrize("flag", ["--preempt maybe", "--stacks 0", "--stack-size 63"])
def test_a_bad_flag_gets_one_line(bin_dir, flag):
    result = run(bin_dir / "keyway-spin", *flag.split())
    name, value = flag[2:].split()
    assert result.returncode == 2
    assert re.fullmatch(f"keyway-spin: {name} must be .*'{value}'\n", result.stderr)


def test_the_monitor_sleeps_outside_regions(variant):
    with spin(variant) as server:
        client = server.client()
        span(client.ask("none region 5000"))
        tasks = Path(f"/proc/{server.pid}/task").iterdir()
        (monitor,) = (task for task in tasks if (task / "comm").read_text() == "monitor\n")

        def wakeups():
            return re.search(r"\nvoluntary_ctxt.*", (monitor / "status").read_text())[0]

        def sleeps_through_a_request():
            before = wakeups()
            span(client.ask("none yield 20000"))
            return wakeups() == before and "S (sleeping)" in (monitor / "status").read_text()

        wait_until(sleeps_through_a_request, "the monitor sleeps", timeout=10)


def test_the_end_of_a_drain_cuts_long_requests_short(variant):
    with spin(variant, "--drain", 1) as server:
        for how in "yield", "region":
            server.client("tcp").send(f"none {how} 60000000")
            server.client("udp").send(f"none {how} 60000000")
        server.wait_for("stacks_in_use", 4)
    assert (server.process.returncode, server.output()) == (0, "")
