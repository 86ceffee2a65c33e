"""Preemption's promises. stager.c describes the commands."""

import contextlib
import math
import signal
from fractions import Fraction

import pytest

from line_server import LineServer
from server import TIMEOUT, wait_until

MECHANISMS = pytest.mark.parametrize("how", [pytest.param("y", marks=pytest.mark.yields), "i"])
PREEMPTIONS = {"y": "preemptions_by_yield", "i": "preemptions_by_signal"}
LANES, SUM_STEPS = 8, 20000
BRIEFLY, FOR_EVER = 30, TIMEOUT * 1000  # how long `watch` waits, in milliseconds


@pytest.fixture
def stager(variant):
    program = variant.bin_dir.parent / "meson/host/tests/preempt/stager"
    with contextlib.ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(
            LineServer(variant, program, *args, stats="-n- stats", **options)
        )


def open_gate(server):
    assert server.observer.ask("-n- open") == "open"


def waiting(server, line, transport="tcp"):
    """A client whose request has started, and has given way to the one that saw that."""
    started = server.stats()["started"]
    client = server.client(transport).send(line)
    server.wait_for("started", started + 1)
    return client


@MECHANISMS
@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_a_suspended_writer_keeps_its_lease(stager, how, transport):
    server = stager("-t", 2)
    writer = waiting(server, f"tw{how} wait 7", transport)
    # With both workers busy, whatever else runs has made a request give way.
    others = [waiting(server, f"tn{how} wait 0") for _ in range(2)]
    rivals = [server.client().send(f"-{access}- ended 7") for access in "rw"]
    server.wait_for("parks", 2)
    server.wait_for_more(PREEMPTIONS[how], 20)
    assert server.client().ask("-w- ended 8") == "ended 0"
    assert not any(rival.has_reply() for rival in rivals)
    open_gate(server)
    assert [client.line() for client in (writer, *others)] == ["passed 7", "passed 0", "passed 0"]
    assert "ended 0" not in [rival.line() for rival in rivals]
    server.settle()


@pytest.mark.parametrize(("how", "transport"), [("y", "tcp"), ("i", "udp")])
def test_a_suspended_request_keeps_all_of_its_partitions(stager, how, transport):
    server = stager()
    holder = waiting(server, f"tm{how} wait 7", transport)
    rivals = [server.client().send(f"-r- ended {key}") for key in ("7", "other")]
    server.wait_for("parks", 2)
    server.wait_for_more(PREEMPTIONS[how], 3)
    open_gate(server)
    assert [client.line() for client in (holder, *rivals)] == ["passed 7", "ended 1", "ended 1"]
    server.settle()


def expected_sum(seed):
    """What stager.c's `compute` gives. An odd seed rounds upwards."""

    def add(a, b):
        total = a + b
        error = math.fsum((a, b, -total))
        return math.nextafter(total, math.inf) if seed % 2 and error > 0 else total

    integer, real = seed, 0.0
    for _ in range(SUM_STEPS):
        integer = (integer * 6364136223846793005 + 1) % (1 << 64)
    for lane in range(1, LANES + 1):
        state, step = float(lane), lane / seed
        if seed % 2 and Fraction(step) < Fraction(lane, seed):
            step = math.nextafter(step, math.inf)
        for _ in range(SUM_STEPS):
            state = add(state, step)
        real = add(real, state)
    return integer, real


@MECHANISMS
def test_a_computation_survives_moves_between_workers(stager, how):
    server = stager("-t", 2, "--mode", "spread")  # so that a move is also to another thread
    # TCP, two wire tags, and a datagram on a host tag.
    paths = {3: ("tcp", "t"), 6: ("udp", "t"), 7: ("udp", "t"), 10: ("udp", "s"), 11: ("tcp", "t")}
    clients = {
        seed: waiting(server, f"{kind}n{how} sum {seed}", transport)
        for seed, (transport, kind) in paths.items()
    }
    server.wait_for_more("resumed_elsewhere", 100)
    server.wait_for("moved_sums", 1)  # a sum looks at its worker only now and then

    threads = set()

    def saw_both_workers():
        threads.add(tuple(server.observer.ask("-n- thread").split()))
        return len({worker for worker, _, _ in threads}) == 2

    wait_until(saw_both_workers, "each worker answers")
    assert len(threads) == len({signal_stack for _, signal_stack, _ in threads}) == 2
    assert {blocked for _, _, blocked in threads} == {"0"}

    open_gate(server)
    workers_seen = set()
    for seed, client in clients.items():
        integer, real, faults, workers = client.line().split()
        assert (int(integer), float.fromhex(real), int(faults)) == (*expected_sum(seed), 0)
        workers_seen.add(int(workers))
    assert 0b11 in workers_seen
    stats = server.settle()
    assert stats["host_datagrams"] == 1
    assert stats[PREEMPTIONS["i" if how == "y" else "y"]] == 0


@MECHANISMS
@pytest.mark.parametrize("kind", ["t", "s"], ids=["wire-tag", "host-tag"])
def test_a_datagram_suspends_in_the_middle_of_its_walk(stager, how, kind):
    server = stager("-t", 2)
    clients = [server.client("udp") for _ in range(3)]
    for number, client in enumerate(clients):
        client.send(f"{kind}n- dive 1", f"tn{how} wait {number}", "-w- ended 5")
    assert [client.line() for client in clients] == ["surfaced"] * 3
    server.wait_for("started", 3)
    server.wait_for_more("resumed_elsewhere", 5)
    open_gate(server)
    for number, client in enumerate(clients):
        replies = sorted([client.line(), client.line()])
        assert replies[0] in ("ended 1", "ended 2", "ended 3")
        assert replies[1] == f"passed {number}"
    server.settle()


def test_earlier_replies_leave_before_a_long_handler(stager):
    # Nothing follows these, so only the handler's start can flush the first one's reply.
    server = stager("--depth", 32)
    assert server.client("udp").send("tn- dive 1", "tny wait 0").line() == "surfaced"
    assert server.stats()["preemptions_by_yield"] == 1


@pytest.mark.yields
@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_a_resubmit_outlasts_a_suspension(stager, transport):
    server = stager()
    client = waiting(server, "tny move 9", transport)
    open_gate(server)
    assert client.line() == "moved 9"
    assert server.settle()["resubmits"] == 1


@pytest.mark.yields
@pytest.mark.parametrize(("kind", "started"), [("h", 2), ("t", 3)], ids=["head", "tail"])
def test_requeue(stager, kind, started):
    # Two requests fill the worker's ring. From the head they never let a third start.
    server = stager()
    clients = [waiting(server, f"{kind}ny wait {number}") for number in range(2)]
    clients.append(server.client().send(f"{kind}ny wait 2"))
    server.wait_for("host_tags_used", 4)
    server.wait_for_more("preemptions_by_yield", 50)
    assert server.stats()["started"] == started
    open_gate(server)
    assert [client.line() for client in clients] == ["passed 0", "passed 1", "passed 2"]


def test_only_what_may_give_way_does(stager):
    server = stager()
    waiting(server, "tny wait 0")
    tcp, udp = server.client("tcp"), server.client("udp")
    for client in tcp, udp:
        for how in "yie":
            assert client.ask(f"tn{how} watch {FOR_EVER}") == "shared"
    for client, line in [
        (tcp, "tn- watch"),  # neither mechanism
        (tcp, "-ny watch"),  # the frame is not suspendable
        (tcp, "-ni watch"),
        (udp, "uny watch"),  # nor here, though the firmware says that it is
        (udp, "xny watch"),  # the frame is, but the firmware says not
        (udp, "xni watch"),
        (tcp, "pny watch"),  # its class's quantum is not over
        (udp, "pni watch"),
        (tcp, "tny library"),  # inside the library, within a region
    ]:
        assert client.ask(f"{line} {BRIEFLY}") == "alone", line
    assert server.stats()["bad_tag_doorbells"] == 0


def test_library_calls_are_safe_in_a_region(stager):
    server = stager("-t", 2)
    clients = [waiting(server, "tni chatter 0") for _ in range(4)]
    server.wait_for_more("resumed_elsewhere", 100)
    open_gate(server)
    posted = 0
    for client in clients:
        reply = client.line()
        assert reply
        assert reply == ("0123456789" * len(reply))[: len(reply)]
        posted += math.ceil(len(reply) / 1000)
    server.wait_for("tasks", posted)
    assert server.settle()["tasks"] == posted


def test_with_no_stack_free_a_request_runs_to_completion(stager):
    server = stager("--stacks", 2)
    client = server.client()
    waiters = [waiting(server, "tny wait 0")]
    assert client.ask(f"tny watch {FOR_EVER}") == "shared"
    waiters.append(waiting(server, "tni wait 0"))
    for how in "yi":
        assert client.ask(f"tn{how} watch {BRIEFLY}") == "alone"
    stats = server.stats()
    assert (stats["stacks_in_use"], stats["stack_shortages"]) == (2, 2)
    open_gate(server)
    assert [waiter.line() for waiter in waiters] == ["passed 0"] * 2
    assert client.ask("tny dive 1") == "surfaced"
    assert server.settle()["stack_shortages"] == 2


def last_words(server):
    server.process.wait(TIMEOUT)
    with pytest.raises(AssertionError, match="the server exited with"):
        server.stop()
    return server.output()


@pytest.mark.parametrize("line", ["tn- dive 128", "tni perch 128"], ids=["call", "signal-frame"])
def test_an_overflow_is_named(stager, line):
    server = stager("--stack-size", 128, prefix=["prlimit", "--core=0"])
    assert server.client().ask("tn- dive 64") == "surfaced"
    server.client().send(line)

    def has_ended():
        # A request that waits behind it makes the monitor send its signal.
        with contextlib.suppress(ConnectionError):
            server.observer.send(server.stats_line)
        return server.process.poll() is not None

    wait_until(has_ended, "the server ends")
    assert last_words(server) == (
        "stager: a suspendable request overflowed its stack of 128 KiB; raise stack-size\n"
    )
    assert server.process.returncode == -signal.SIGABRT


def test_another_fault_is_not_called_an_overflow(stager):
    server = stager(prefix=["prlimit", "--core=0"])
    server.client().send("tn- crash 0")
    output = last_words(server)
    assert "overflowed" not in output
    assert server.process.returncode == -signal.SIGSEGV or "AddressSanitizer: SEGV" in output


def test_a_client_that_vanishes_leaks_nothing(stager):
    server = stager()
    for how in "yi":
        waiting(server, f"tw{how} wait {ord(how)}").vanish()
    server.wait_for_more("preemptions_by_signal", 5)
    open_gate(server)
    server.settle()
    wait_until(lambda: server.stats()["curr_connections"] == 1, "the connections close")
    assert server.observer.ask(f"-w- ended {ord('y')}") == "ended 2"


def test_a_stop_finishes_the_suspended_handlers(stager):
    server = stager("-t", 2, "--drain", 0)
    for how in "yi":
        for transport, kind in ("tcp", "t"), ("udp", "t"), ("udp", "s"):
            waiting(server, f"{kind}n{how} wait 0", transport)
    waiting(server, "tmy wait 7", "udp")
    server.stop()
    assert server.output() == "started 7, ended 7\n"


def test_a_stop_starts_no_request_that_waits_in_a_ring(stager):
    server = stager("-t", 2, "--drain", 0)
    waiting(server, "-w- wait 7")
    server.client().send("-w- wait 7")
    server.wait_for("follows", 1)
    server.stop()
    assert server.output() == "started 1, ended 1\n"
