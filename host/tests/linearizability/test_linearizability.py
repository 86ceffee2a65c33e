"""Concurrent clients see each key as if one thread served them, by Porcupine's check."""

from collections import Counter
from dataclasses import replace

import pytest

from history import Binary, Datagrams, Meta, Operation, Resp, Stream, Text, check, record

pytestmark = pytest.mark.concurrent("plain-soft-dedicated", "sanitized-dpdk-spread")

LINEARIZABLE = (0, "")
OPERATIONS = 250  # by each client


def overlapping(history):
    """The share of operations that began while another client's on their key was under way."""
    ends, count = {}, 0
    for op in sorted(history, key=lambda op: op.call):
        others = ends.setdefault(op.key, {})
        count += any(end > op.call for client, end in others.items() if client != op.client)
        others[op.client] = op.return_
    return count / len(history)


def assert_linearizable_until_spoilt(history):
    assert check(history) == LINEARIZABLE
    assert overlapping(history) > 0.1
    # An early read, so that the search is short, gives a value that is written only after it.
    read = min(
        (op for op in history if op.verb == "get" and not op.lost), key=lambda op: op.return_
    )
    write = max((op for op in history if op.verb == "set"), key=lambda op: op.call)
    spoilt = [replace(op, reply=write.value) if op is read else op for op in history]
    assert check(spoilt) == (1, f"the history of {read.key} is not linearizable\n")


@pytest.mark.parametrize(("order", "jitter"), [("connection", 0), ("key", 7)])
def test_memcached_over_udp_and_tcp(variant, start, order, jitter):
    server = start("keyway-memcached", "-t", 4, "--order", order, *variant.jitter(jitter))
    depths = {Text: 8, Binary: 4, Meta: 2}
    clients = [Stream(server, protocol, depth) for protocol, depth in depths.items()]
    history = record(clients + [Datagrams(server, protocol) for protocol in depths], OPERATIONS)
    outcomes = Counter((op.verb, op.reply) for op in history)
    assert all(outcomes[verb, reply] for verb in ("add", "cas") for reply in ("done", "exists"))
    assert 6 <= sum(op.lost for op in history) < 30
    assert_linearizable_until_spoilt(history)


def test_rocksdb_over_tcp(start, tmp_path):
    server = start("keyway-rocksdb", "--dir", tmp_path, "--threads", 4, udp=False)
    history = record([Stream(server, Resp, depth) for depth in (1, 1, 1, 2, 4, 8)], OPERATIONS)
    assert_linearizable_until_spoilt(history)


def op(client, verb, call, end, value="", reply="done", **more):
    return Operation(client, call, verb, "k", value, call=call, return_=end, reply=reply, **more)


SET = op(0, "set", 0, 1, "1")
GETS = op(0, "gets", 2, 3, reply="1", token=9)
LOST = op(1, "set", 2, 0, "2", lost=True)


@pytest.mark.parametrize(
    ("history", "status"),
    [
        pytest.param([SET, op(1, "get", 2, 3, reply="absent")], 1, id="stale read"),
        pytest.param([SET, op(1, "get", 0, 3, reply="absent")], 0, id="overlapping read"),
        pytest.param([SET, *(op(n, "incr", 2, 5, reply="2") for n in (0, 1))], 1, id="lost update"),
        pytest.param(
            [SET, GETS, *(op(n, "cas", 4, 5, "2", token=9) for n in (0, 1))], 1, id="two winners"
        ),
        pytest.param(
            [SET, GETS, op(0, "set", 4, 5, "1"), op(0, "gets", 6, 7, reply="1", token=9)],
            1,
            id="unchanged token",
        ),
        pytest.param(
            [op(0, "set", 0, 5, "1"), op(0, "get", 1, 6, reply="absent")], 1, id="out of order"
        ),
        pytest.param([SET, LOST, op(0, "get", 8, 9, reply="1")], 0, id="lost request"),
        pytest.param([SET, LOST, op(0, "get", 8, 9, reply="2")], 0, id="lost reply"),
        pytest.param(
            [SET, LOST, op(0, "get", 6, 7, reply="2"), op(0, "get", 8, 9, reply="1")],
            1,
            id="lost and undone",
        ),
    ],
)
def test_the_checker(history, status):
    assert check(history)[0] == status
