"""Too many requests, and clients that stall or vanish."""

import os
import re
from pathlib import Path

import pytest

from runtime_probe import MEGABYTE, Probe, pattern
from server import wait_until

HOST_TAGS = WIRE_TAGS = 4096
PIPELINE = 128  # the requests that one connection may have in flight


@pytest.fixture(scope="module")
def shared_probe(variant, tmp_path_factory):
    # A fixed depth fixes how many requests can follow one that is held. One gateway has every tag.
    args = (*variant.jitter(3), "--depth", 2, "--gateways", 1)
    with Probe(variant, tmp_path_factory.mktemp("probe"), *args) as server:
        yield server


def hold(probe, *keys):
    """Has a writer wait at the gate on each key. Each takes up a worker and a wire tag."""
    probe.tell("shut")
    for count, key in enumerate(keys, 1):
        probe.udp().send(f"H {key}")
        probe.wait_for("at_gate", count)


def flood(probe, count, line):
    """Opens `count` connections, each with a full pipeline of `line(n)` for distinct n."""
    clients = [probe.tcp() for _ in range(count)]
    for index, client in enumerate(clients):
        client.send(*map(line, range(index * PIPELINE, (index + 1) * PIPELINE)))
    return clients


def drain(probe, clients):
    probe.tell("open")
    for client in clients:
        assert all(line.isdigit() for line in client.lines(PIPELINE))


def peak_memory(probe):
    status = Path(f"/proc/{probe.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) << 10


def test_one_connection_or_partition_cannot_take_every_tag(probe):
    hold(probe, "hot")
    greedy = probe.tcp()
    greedy.send(*["R hot"] * (2 * PIPELINE))
    probe.wait_for("host_tags_used", PIPELINE)
    assert probe.udp().ask("N") == "OK"
    assert probe.stat("host_tags_used") == PIPELINE
    clients = flood(probe, 10, lambda _: "R hot")
    probe.wait_for("tag_waits", 3)
    assert probe.stat("host_tags_used") == HOST_TAGS // 4
    assert probe.tcp().ask("R cold") == "0"
    drain(probe, [greedy, greedy, *clients])


def test_with_no_tag_connections_wait_and_datagrams_are_dropped(probe):
    hold(probe, "a", "b", "c", "d")
    clients = flood(probe, 26, lambda n: f"R key{n}")
    probe.wait_for("host_tags_used", HOST_TAGS * 3 // 4)
    probe.wait_for("tag_waits", 2)
    assert probe.stat("host_tags_used") == HOST_TAGS * 3 // 4
    clients += flood(probe, 12, lambda n: f"r other{n}")
    probe.wait_for("host_tags_used", HOST_TAGS)
    probe.udp().send("U x")
    probe.wait_for("datagram_drop_no_tag", 1)
    clients.pop().vanish()
    drain(probe, clients)


def test_resubmitted_datagrams_are_bounded(probe):
    hold(probe, "busy")
    client, limit = probe.udp(), WIRE_TAGS // 4
    # A few requests may follow the held one to its worker, and wait there unread.
    for sent in range(1, limit + 51):
        client.send("N", "S busy")
        if sent % 50 == 0:
            probe.wait_for("frames_in", sent)
    probe.wait_for("datagram_drop_resubmit_full", 40)
    assert probe.stat("resubmitted_datagrams") == limit
    assert probe.tcp().ask("N") == "OK"


def test_the_replies_that_resubmitted_datagrams_keep_are_bounded(probe):
    hold(probe, "busy")
    client = probe.udp()
    for sent in range(1, 9):
        # The last key makes the message too long, which saves the test from receiving it.
        client.send(f"M {10 * MEGABYTE} busy {10 * MEGABYTE}")
        probe.wait_for("resubmits", sent)
    assert probe.stat("kept_reply_bytes") // MEGABYTE == 60
    assert probe.stat("reply_drop_size") == 2


def test_waiting_tasks_are_bounded(probe):
    hold(probe, "chores")
    posted = probe.tell("post chores 10000")["posted"]
    assert 8192 <= posted <= 8192 + 256
    assert probe.stat("tasks_refused") == 10000 - posted
    assert probe.tcp().ask("N") == "OK"
    probe.tell("open")
    probe.wait_for("tasks", posted)
    assert probe.tcp().ask("R chores") == str(posted + 1)


def defer(probe, client, key, *lines):
    """Holds the key until many requests wait, or the gateway may stop submitting in time."""
    hold(probe, key)
    client.send(*lines)
    probe.wait_for("host_tags_used", 60)
    probe.tell("open")
    probe.wait_for("deferrals", 1)


def test_a_client_that_never_reads_holds_no_tag_and_little_memory(variant, tmp_path):
    with Probe(variant, tmp_path) as probe:
        before = peak_memory(probe)
        deaf = probe.tcp()
        defer(probe, deaf, str(MEGABYTE), "M" + f" {MEGABYTE}" * 10000)
        other = probe.tcp()
        assert [other.ask("W x") for _ in range(200)] == [str(n) for n in range(1, 201)]
        wait_until(lambda: probe.stat("host_tags_used") == 0, "the deaf client holds no tag")
        assert peak_memory(probe) - before < 48 * MEGABYTE
        expected = pattern(MEGABYTE)
        assert all(deaf.file.read(MEGABYTE) == expected for _ in range(150))
        deaf.vanish()
        probe.settle()


def test_deferred_replies_keep_their_order(probe):
    sizes = [MEGABYTE, 3, 300000, 0, 5000] * 12
    client = probe.tcp()
    defer(probe, client, "held", *(f"B held {size}" for size in sizes), "N")
    assert all(client.file.read(size) == pattern(size) for size in sizes)
    assert client.lines(1) == ["OK"]


def test_clients_that_stall_or_vanish_leak_nothing(probe):
    hold(probe, "held")
    for _ in range(5):
        probe.tcp().socket.sendall(b"W half a requ")
    clients = flood(probe, 4, lambda _: "R held")
    probe.wait_for("host_tags_used", 4 * PIPELINE)
    for client in clients[:2]:
        client.vanish()
    for client in clients[2:]:
        client.close()
    assert probe.tcp().ask("N") == "OK"


def test_a_stuck_worker_is_reported_and_keeps_its_lease(probe):
    hold(probe, "stuck")
    waiting = probe.tcp()
    waiting.send("W stuck")
    wait_until(lambda: "has been in one request for 5 seconds" in probe.output(), "it is reported")
    assert probe.tcp().ask("N") == "OK"
    assert probe.stat("host_tags_used") == 1
    probe.tell("open")
    assert waiting.lines(1) == ["2"]


def test_connections_beyond_the_limit_are_refused(variant, tmp_path):
    with Probe(variant, tmp_path, "--conn-limit", 2) as probe:
        first, second = probe.tcp(), probe.tcp()
        assert first.ask("N") == second.ask("N") == "OK"
        assert probe.tcp().file.read() == b"FULL\n"
        first.close()
        wait_until(lambda: probe.stat("curr_connections") == 1, "the first has gone")
        assert probe.tcp().ask("N") == "OK"
        names = ("max_connections", "total_connections", "rejected_connections", "bytes_written")
        assert [probe.stat(name) for name in names] == [2, 3, 1, 9]


def test_running_out_of_descriptors_pauses_accepting(variant, tmp_path):
    # Root could raise the hard limit again, unless it gives up that capability.
    prefix = ["setpriv", "--bounding-set=-sys_resource"] * (os.geteuid() == 0)
    with Probe(variant, tmp_path, prefix=[*prefix, "prlimit", "--nofile=30:60"]) as probe:
        needed = 1176 if "gateways2" in variant.options else 1170
        assert f"conn-limit 1024 needs {needed} descriptors but the limit is 60" in probe.output()
        clients = [probe.tcp() for _ in range(60)]
        probe.wait_for("accept_pauses", 2)
        assert probe.stat("accept_pauses") < 1000  # it does not spin
        for client in clients:
            assert client.ask("N") == "OK"
            client.close()
        probe.settle()
