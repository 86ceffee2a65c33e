"""What must be true of a server after any faults."""

import contextlib
import re
import statistics
from collections import Counter
from pathlib import Path

from history import check
from memcached_client import DatagramClient, lines
from server import SANITIZER_REPORT, TIMEOUT
from soak_server import happens

HELD = ("wire_tags_used", "host_tags_used", "queued", "stacks_in_use")
HELD += ("resubmitted_datagrams", "kept_reply_bytes")
# The pools that a burst fills are bounded, but a later burst may fill them a little further.
MEMORY_SLACK = {"heap": 1 << 20, "resident": 6 << 20}


def check_nothing_is_held(counters):
    held = {name: counters[name] for name in HELD if counters[name]}
    assert not held, f"not free: {held}"


def check_accounting(counters, doorbells_rung):
    """For a server that holds no tag."""

    def total(*names):
        return sum(counters[name] for name in names)

    drops = [name for name in counters if name.startswith("drop_")]
    assert total("frames_in") == total("wire_dispatched", "slow_frames", "queued", *drops), (
        f"the frames do not add up: {counters}"
    )
    requests = total("wire_dispatched", "submits")
    assert total("dones") == requests, f"the dones do not add up: {counters}"
    assert total("dispatches") == requests + total("suspends", "resubmits"), (
        f"the dispatches do not add up: {counters}"
    )
    counted = counters["bad_tag_doorbells"], counters["bad_ring_doorbells"]
    assert counted == doorbells_rung, f"{doorbells_rung} bad doorbells were counted as {counted}"


def check_at_rest(server, patience=TIMEOUT):
    """Once the last datagrams and closes have arrived."""
    counters = {}

    def rests():
        counters.update(server.counters())
        return not any(counters[name] for name in (*HELD, "curr_connections"))

    happens(rests, patience)
    check_nothing_is_held(counters)
    assert counters["curr_connections"] == 0, "connections are left open"
    check_accounting(counters, server.doorbells_rung(server.serving))
    assert not SANITIZER_REPORT.search(server.output()), server.output()


def check_at_handover(server, pid):
    counters = server.last_counters(pid)
    check_nothing_is_held(counters)
    check_accounting(counters, server.doorbells_rung(pid))


def check_descriptors(server, patience=TIMEOUT):
    # An heir also has a socket to the stand-in.
    expected = server.descriptors_at_rest + Counter(socket=int(server.serving != server.pid))
    assert happens(lambda: server.descriptors() == expected, patience), (
        f"the descriptors were {expected}, and are {server.descriptors()}"
    )


def measure_memory(server):
    memory = {"heap": server.heap_bytes()}
    # A sanitizer's own memory grows with each address that the server has ever used.
    if server.variant.build == "plain":
        status = Path(f"/proc/{server.serving}/status").read_text()
        memory["resident"] = sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status))) << 10
    return memory


def check_memory(samples):
    """Returns each kind's median in the first third of the samples, and in the last."""
    third = max(len(samples) // 3, 1)
    medians = {}
    for kind in samples[0]:
        sizes = [sample[kind] for sample in samples]
        first, last = statistics.median_low(sizes[:third]), statistics.median_low(sizes[-third:])
        assert last - first <= MEMORY_SLACK[kind], f"the {kind} memory grew: {sizes}"
        medians[kind] = first, last
    return medians


def check_datagrams(server, patience=TIMEOUT):
    """A history is linearizable even if all of them were lost."""

    def is_answered():
        with DatagramClient(server) as client, contextlib.suppress(TimeoutError):
            client.socket.settimeout(1)
            return client.ask(lines(b"get nothing")) == b"END\r\n"
        return False

    assert happens(is_answered, patience), "no datagram is answered"


def check_history(history):
    status, output = check(history)
    assert status == 0, output
