"""The faults. Each returns whether a counter or the log showed it, and checks its own replies."""

import contextlib
import resource
import socket
import struct
import time

from memcached_client import UDP_HEADER, Client, DatagramClient, hit, lines, store
from soak_checks import check_at_handover
from soak_server import PATIENCE, WORKERS, happens

LARGE_KEY, LARGE_VALUE = b"large", bytes(range(256)) * 256
LARGE_REPLY = hit(LARGE_KEY, LARGE_VALUE) + b"END\r\n"
LARGE_GETS = 120  # their replies exceed all that the kernel and the server buffer
PIPELINE = 128  # the most requests that a server takes from one connection
BURST = 200  # datagrams
STALL_SECONDS = 5


def flood(server, request, until, patience=PATIENCE):
    """Sends bursts of `request(number)` by UDP, and reads no reply."""
    header = UDP_HEADER.pack(0, 0, 1, 0)
    with server.connect_udp() as sender:

        def is_enough():
            for number in range(BURST):
                sender.send(header + request(number))
            return until()

        return happens(is_enough, patience)


def hung_worker(server, choices):
    start = len(server.output())
    with server.gate("hang") as (_, has_started):
        return happens(has_started) and happens(
            lambda: f"{has_started()[1]} has been in one request" in server.output()[start:],
            STALL_SECONDS + PATIENCE,
        )


def flood_on_one_key(server, choices):
    """Reads by UDP, beside increments by TCP, each of which must happen once."""
    key = b"hot%d" % next(server.names)
    waited = server.rise("parks", "follows")
    bursts, numbers = choices.randint(3, 8), []
    with server.clients(4) as writers:
        writers[0].set(key, b"0")

        def increment():
            for writer in writers:
                writer.send(lines(b"incr %s 1" % key) * 16)
            numbers.extend(int(writer.line()) for writer in writers for _ in range(16))
            return len(numbers) >= bursts * 16 * len(writers) and waited()

        seen = flood(server, lambda _: lines(b"get " + key), increment)
        assert sorted(numbers) == list(range(1, len(numbers) + 1))
        assert writers[0].ask(lines(b"delete " + key)) == b"DELETED"
    return seen


def flood_behind_a_lease(server, choices):
    # Under `key` they wait in the home's ring, and so meet the class's limit.
    dropped = server.rise("drop_partition_full", "drop_class_full")
    with server.gate("hang") as (key, has_started):
        return happens(has_started) and flood(server, lambda _: lines(b"get " + key), dropped)


def no_wire_tags(server, choices):
    dropped = server.rise("drop_class_full")
    with server.gate("freeze") as (_, has_started):
        return happens(has_started) and flood(server, lambda n: lines(b"get w%d" % n), dropped)


def no_host_tags(server, choices):
    waited = server.rise("tag_waits")
    with server.clients(36) as readers:
        with server.gate("freeze") as (_, has_started):
            happens(has_started)
            for number, reader in enumerate(readers):
                reader.send(lines(*(b"get h%d.%d" % (number, i) for i in range(PIPELINE))))
            seen = happens(waited)
        for reader in readers:
            assert reader.replies() == b"END\r\n" * PIPELINE
    return seen


def limit_descriptors(pid, limit):
    """Returns the last limit. An upgrade may have ended the process."""
    with contextlib.suppress(ProcessLookupError):
        last, most = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, most))
        return last
    return limit


def no_descriptors(server, choices):
    """Those who come too late must wait, and then be served."""
    paused, pid = server.rise("accept_pauses"), server.serving
    usual = limit_descriptors(pid, server.descriptors_at_rest.total() + 20)
    with server.clients(80) as latecomers:
        seen = happens(paused, PATIENCE / 4)
        time.sleep(choices.uniform(0, 0.5))
        limit_descriptors(pid, usual)
        for client in latecomers:
            assert client.ask(lines(b"get nothing")) == b"END"
    return seen


def slow_clients(server, choices):
    """One leaves its replies unread, while another sends a byte at a time."""
    deferred = server.rise("deferrals")
    key = b"slow%d" % next(server.names)
    with server.clients(2) as (reader, writer):
        reader.send(lines(b"get " + LARGE_KEY) * LARGE_GETS)
        for byte in store(key, b"tortoise") + lines(b"get " + key, b"delete " + key):
            writer.send(bytes([byte]))
            time.sleep(choices.uniform(0, 0.02))
        seen = happens(deferred, PATIENCE / 4)
        assert writer.replies() == b"STORED\r\n" + hit(key, b"tortoise") + b"END\r\nDELETED\r\n"
        for _ in range(LARGE_GETS):
            assert reader.read(len(LARGE_REPLY)) == LARGE_REPLY
        assert reader.replies() == b""
    return seen


def vanishing_clients(server, choices):
    """Each goes with replies unread and a request half sent, by a reset or a close."""
    accepted, count = server.rise("total_connections"), 12
    for _ in range(count):
        with server.connect() as client:
            half = store(b"never", LARGE_VALUE)[: choices.randint(1, 4000)]
            client.sendall(lines(b"get " + LARGE_KEY) * choices.randint(1, 30) + half)
            if choices.random() < 0.5:
                assert client.recv(1) == LARGE_REPLY[:1]
            if choices.random() < 0.5:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        with DatagramClient(server) as client:
            client.send(lines(b"get " + LARGE_KEY))
        time.sleep(choices.uniform(0, 0.04))
    with Client(server) as client:
        assert client.get(b"never") is None
    return accepted() >= count


def bad_doorbells(server, choices):
    counted = server.rise("bad_tag_doorbells"), server.rise("bad_ring_doorbells")
    with Client(server) as client, DatagramClient(server) as sender:
        for _ in range(choices.randint(2, 10)):
            sender.send(lines(b"delete !doorbells:wire"))
            assert client.ask(lines(b"delete !doorbells:host")) == b"NOT_FOUND"
            time.sleep(choices.uniform(0, 0.05))
    return all(amount() for amount in counted)


def long_requests(server, choices):
    """More than there are workers, so that they take turns and move."""
    preempted = server.rise("preemptions_by_yield")
    with server.gate("yield", WORKERS + 2):
        return happens(lambda: preempted() >= 100, PATIENCE / 4)


def policy_changes(server, choices):
    shown = []
    for policy in ("key", "lease"):
        server.insist("set", "policy", policy)
        shown.append(server.policy() == policy)
        time.sleep(choices.uniform(0.1, 0.4))
    return all(shown)


def worker_changes(server, choices):
    shown = []
    for count in (choices.randint(1, WORKERS - 1), WORKERS):
        server.insist("set", "workers", count)
        shown.append(happens(lambda n=count: server.counters()["active_workers"] == n, 1))
        time.sleep(choices.uniform(0.1, 0.4))
    return all(shown)


def upgrade(server, choices):
    last, upgrades = server.serving, server.counters()["upgrades"]
    logs_counters = server.runs_the_saboteur()
    server.insist("upgrade", server.program)
    if logs_counters:
        check_at_handover(server, last)
    return server.counters()["upgrades"] == upgrades + 1


BY_CLIENTS = (flood_on_one_key, no_descriptors, slow_clients, vanishing_clients)
BY_OPERATORS = (policy_changes, worker_changes)
BY_THE_SABOTEUR = (
    hung_worker,
    flood_behind_a_lease,
    no_wire_tags,
    no_host_tags,
    bad_doorbells,
    long_requests,
)
