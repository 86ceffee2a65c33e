"""Leases, order and framing, as an application and its clients see them."""

import itertools
import socket
from concurrent.futures import ThreadPoolExecutor

import google_crc32c
import pytest

from runtime_probe import HEADER, MEGABYTE, Probe, pattern
from server import wait_until

pytestmark = pytest.mark.concurrent

KEYS = (f"k{number}" for number in itertools.count())

PARTITIONS = 4096


@pytest.fixture(scope="module", params=[(0, 2), (7, 8)], ids=["steady", "jitter-deep"])
def shared_probe(request, variant, tmp_path_factory):
    jitter, depth = request.param
    directory = tmp_path_factory.mktemp("probe")
    with Probe(variant, directory, *variant.jitter(jitter), "--depth", depth) as server:
        yield server


@pytest.fixture
def key(probe):
    """A key whose partition no test has written."""
    return unused_key(probe)


def unused_key(probe):
    client = probe.udp()
    return next(key for key in KEYS if client.ask(f"R {key}") == "0")


def test_writers_run_alone_whichever_way_they_arrive(probe, key):
    ways = [(probe.tcp(), verb) for verb in "WWR"] + [(probe.udp(), verb) for verb in "WXYUR"]
    rounds = 25

    def run(way):
        client, verb = way
        replies = [int(client.ask(f"{verb} {key} 200")) for _ in range(rounds)]
        return [] if verb == "R" else replies

    with ThreadPoolExecutor(len(ways)) as pool:
        written = sorted(itertools.chain(*pool.map(run, ways)))
    assert written == list(range(1, 6 * rounds + 1))
    assert probe.stat("resubmits") == 2 * rounds  # X and Y, which the firmware misparses
    assert probe.stat("host_datagrams") == rounds  # U, which it does not claim


def test_readers_run_together_and_a_writer_waits_for_them(probe, key):
    probe.tell("shut")
    readers = [probe.tcp(), probe.udp(), probe.tcp()]
    for count, reader in enumerate(readers, 1):
        reader.send(f"J {key}")
        probe.wait_for("at_gate", count)
    writer = probe.udp()
    writer.send(f"X {key}")  # gets in as a fourth reader
    probe.wait_for("parks", 1)
    assert probe.stat("resubmits") == 1
    probe.tell("open")
    assert readers[0].lines(1) == readers[2].lines(1) == ["0"]
    assert readers[1].message()[1] == b"0\n"
    assert writer.message()[1] == b"1\n"


def test_one_connections_reads_overlap_but_its_replies_keep_their_order(probe, key):
    client = probe.tcp()
    assert client.ask(f"W {key}") == "1"
    other = unused_key(probe)
    probe.tell("shut")
    client.send(f"J {key}", f"J {other}", f"W {other}", f"R {other}")
    probe.wait_for("at_gate", 2)
    assert probe.stat("host_tags_used") == 2  # the write waits for both reads, the last read for it
    probe.tell("open")
    assert client.lines(4) == ["1", "0", "1", "1"]
    client.send(f"R {key} 30000", "B x 0", f"M {unused_key(probe)}", f"R {other}")
    assert client.lines(4) == ["1", "0", "END", "1"]


def test_a_reply_does_not_wait_for_a_slow_request_after_it(probe, key):
    probe.tell("shut")
    client = probe.tcp()
    client.send(f"W {key}", f"H {key}")
    assert client.lines(1) == ["1"]


def test_a_long_pipeline_keeps_the_order_of_its_effects(probe, key):
    verbs = "WRRRSRwrN" * 150
    expected, number = [], 0
    for verb in verbs:
        number += verb in "WSw"
        expected += {"S": [], "N": ["OK"]}.get(verb, [str(number)])
    client = probe.tcp()
    client.send(*(f"{verb} {key} {'.' * (index % 90)}" for index, verb in enumerate(verbs)))
    assert client.lines(len(expected)) == expected


def test_a_request_may_arrive_in_pieces_or_outgrow_the_buffer(probe, key):
    client = probe.tcp()
    before = probe.stat("bytes_read")
    for sent, byte in enumerate(f"W {key}\n".encode(), 1):
        client.socket.send(bytes([byte]))
        probe.wait_for("bytes_read", before + sent)
    client.send(f"R {key} 5000", f"W {key} {'.' * 90000}", f"R {key}")
    assert client.lines(4) == ["1", "1", "2", "2"]


def test_a_frame_may_discard_bytes_yet_to_come(probe, key):
    client = probe.tcp()
    junk = f"W {key}\n".encode() * 50000
    assert client.ask(f"D {len(junk)}") == "OK"
    client.socket.sendall(junk)
    assert client.ask(f"R {key}") == "0"


@pytest.mark.parametrize(
    ("ending", "last_words", "counter"),
    [("Q", b"OK\n", None), ("F x", b"", "out_of_memory")],
    ids=["closing-frame", "no-memory"],
)
def test_a_connection_closes_after_its_earlier_replies(probe, key, ending, last_words, counter):
    client = probe.tcp()
    client.send(f"W {key}", ending, f"W {key}")
    assert client.file.read() == b"1\n" + last_words
    assert probe.tcp().ask(f"R {key}") == "1"
    assert not counter or probe.stat(counter) == 1


def test_an_oversize_request_closes_its_connection(probe, key):
    client = probe.tcp()
    client.socket.sendall(f"W {key}\n".encode() + b"x" * 100000)
    assert client.file.read() == b"1\n"
    assert probe.stat("oversize_requests") == 1


def test_a_half_closed_client_gets_its_replies(probe, key):
    client = probe.tcp()
    client.send(*[f"W {key}"] * 300)
    client.socket.sendall(b"W unfinished")
    client.socket.shutdown(socket.SHUT_WR)
    assert client.file.read().split() == [b"%d" % number for number in range(1, 301)]


@pytest.mark.parametrize("prefix", ["", "D 0\n"], ids=["wire-tag", "host-tag"])
def test_a_datagram_is_walked_in_order_on_one_tag(probe, key, prefix):
    client = probe.udp()
    assert client.ask(f"W {key}") == "1"
    other = unused_key(probe)
    probe.settle()
    client = probe.udp()
    client.send(f"{prefix}W {key}", f"S {other}", f"M {key} {other} {other}", "Q", f"W {key}")
    expected = [b"OK\n"] * bool(prefix) + [b"2\n", b"2\n1\n1\nEND\n", b"OK\n"]
    # Messages from different workers' rings may pass one another.
    assert sorted(client.message()[1] for _ in expected) == sorted(expected)
    assert probe.stat("submits") == bool(prefix)
    assert probe.stat("resubmits") == 3 + bool(prefix)
    assert client.ask(f"R {key}") == "2"


@pytest.mark.parametrize("transport", ["tcp", "udp"])
@pytest.mark.parametrize("verb", "Tt")  # the firmware does not claim t
def test_a_handler_may_resubmit_and_keeps_its_reply(probe, key, transport, verb):
    client = getattr(probe, transport)()
    assert client.ask(f"W {key}") == "1"
    client.send(f"{verb} {key} {unused_key(probe)}")
    reply = client.file.read(4) if transport == "tcp" else client.message()[1]
    assert reply == b"2\n1\n"
    assert probe.stat("resubmits") == 1


@pytest.mark.parametrize("verb", "Bb")
@pytest.mark.parametrize("size", [1, 1394, 1395, 150000])  # the last is twice a transmit ring
def test_a_message_is_cut_into_datagrams(probe, verb, size):
    assert probe.udp().fetch(f"{verb} x {size}") == pattern(size)
    pieces = -(-size // 1394) if verb == "B" else 0
    # On a port, what a socket sends also leaves through the card, as do Linux's own frames.
    wait_until(
        lambda: probe.stat("tx_frames") - probe.stat("slow_from_host") == pieces,
        f"the worker has transmitted {pieces} frames",
    )


def test_a_megabyte_goes_through_the_transmit_ring(probe):
    probe.udp().send(f"B x {MEGABYTE}")
    probe.wait_for("tx_frames", -(-MEGABYTE // 1394))
    assert probe.stat("reply_drop_unsent") == 0


@pytest.mark.fragments
def test_a_datagram_too_long_for_a_frame_is_served(probe, key):
    assert probe.udp().ask(f"W {key} {'.' * 60000}") == "1"
    probe.wait_for("host_datagrams", 1)  # the gateway counts it after the submit
    assert probe.stat("host_datagrams") == 1


def test_bad_datagrams_are_dropped_and_counted(probe, key):
    client = probe.udp()
    line = f"W {key}".encode()
    whole, split = HEADER.pack(9, 0, 1), HEADER.pack(9, 0, 2)
    bad = [b"", b"abc", whole, whole + line, split + line + b"\n", whole + b"U unfinished"]
    for datagram in bad:
        client.socket.send(datagram)
    client.send("F x")
    client.send("M" + f" {MEGABYTE}" * 20)
    probe.wait_for("datagram_drop_malformed", len(bad))
    probe.wait_for("out_of_memory", 1)
    probe.wait_for("reply_drop_size", 1)
    assert client.ask(f"R {key}") == "0"


def test_one_datagram_draws_a_bounded_reply(probe):
    client = probe.udp()
    client.send(*[f"M {3 * MEGABYTE}"] * 10)
    probe.wait_for("reply_drop_size", 1)
    assert probe.stat("bytes_written") // MEGABYTE == 15


def test_tasks_run_once_each_from_handlers_and_other_threads(probe, key):
    client = probe.tcp()
    assert client.ask(f"P {key} 150") == "150"
    assert probe.tell(f"post {key} 150")["posted"] == 150
    for _ in range(20):
        client.ask(f"W {key} 100")
    probe.wait_for("tasks", 300)
    assert client.ask(f"R {key}") == "320"


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_a_frame_may_name_its_partition(probe, key, transport):
    partition = google_crc32c.value(key.encode()) % PARTITIONS
    client = getattr(probe, transport)()
    before = int(client.ask(f"R {key}"))
    assert client.ask(f"A {partition}") == str(before + 1)
    assert client.ask(f"A {partition + PARTITIONS}") == str(before + 2)
    assert client.ask(f"R {key}") == str(before + 2)


def test_a_connection_ends_once_with_its_state_after_its_last_handler(probe, key):
    # A connection ends a moment after its socket closes and its last tag comes back.
    def all_have_ended():
        probe.settle()
        return probe.baseline["ended_connections"] == probe.baseline["total_connections"]

    wait_until(all_have_ended, "the earlier connections have ended")
    client = probe.tcp()
    probe.tell("shut")
    client.send("N", f"J {key}")
    probe.wait_for("at_gate", 1)
    client.vanish()
    assert probe.udp().ask("N") == "OK"
    assert probe.stat("ended_connections") == 0
    wait_until(all_have_ended, "the connection has ended")
    client = probe.tcp()
    assert [client.ask("N") for _ in range(3)] == ["OK"] * 3
    client.close()
    probe.wait_for("ended_connections", 1)
    assert (probe.stat("ended_connections"), probe.stat("ended_frames")) == (1, 3)
