"""Requests that hold several partitions at once, on the bank that bank_protocol.c describes."""

import random
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import google_crc32c
import pytest

from runtime_probe import Probe
from server import wait_until

pytestmark = pytest.mark.concurrent

PARTITIONS = HOST_TAGS = 4096
MAX_ADDED_PARTITIONS = 1024

# One key for each partition, in ascending order of partition.
KEYS = [
    key
    for _, key in sorted(
        {google_crc32c.value(b"%d" % n) % PARTITIONS: str(n) for n in range(20_000)}.items()
    )
]


def line(verb, keys):
    return " ".join([verb, *keys])


def open_bank(variant, directory, *args):
    return Probe(variant, directory, "--threads", 4, "--depth", 2, *args, name="bank")


@pytest.fixture(scope="module")
def shared_bank(variant, tmp_path_factory):
    with open_bank(variant, tmp_path_factory.mktemp("bank")) as server:
        yield server


@pytest.fixture
def bank(shared_bank):
    yield shared_bank
    shared_bank.settle()


def balances(bank, keys):
    client = bank.tcp()
    client.send(*(f"S {key}" for key in keys))
    return dict(zip(keys, map(int, client.lines(len(keys))), strict=True))


def hold_at_gate(bank, *keys):
    bank.tell("shut")
    client = bank.tcp()
    client.send(line("H", keys))
    bank.wait_for("at_gate", 1)
    return client


@pytest.mark.parametrize("policy", ["lease", "key"])
def test_transfers_keep_the_sum_that_readers_see(variant, tmp_path, policy):
    accounts = KEYS[:6]

    def work(seed, client, verbs):
        choices, moved = random.Random(seed), Counter()
        for _ in range(40):
            verb = choices.choice(verbs)
            keys = choices.sample(accounts, choices.randint(2, 4))
            if verb in "Ss":
                assert client.ask(line(verb, choices.sample(accounts, len(accounts)))) == "0"
                continue
            answer = client.ask(line(verb, keys))
            assert answer.lstrip("-").isdigit() if verb == "V" else answer == "OK"
            moved.update({keys[0]: 1 - len(keys)} | dict.fromkeys(keys[1:], 1))
        return moved

    with open_bank(variant, tmp_path, "--policy", policy) as bank, ThreadPoolExecutor(9) as pool:
        clients = [(bank.tcp(), verbs) for verbs in ("Tt", "YV", "TY", "Ss")]
        clients += [(bank.udp(), verbs) for verbs in ("T", "S", "tV", "Y", "s")]
        expected = Counter()
        for result in [pool.submit(work, seed, *client) for seed, client in enumerate(clients)]:
            expected.update(result.result())
        assert balances(bank, accounts) == dict(expected)
        assert bank.stat("transactions") == 9 * 40
        assert bank.stat("wire_dispatched") == 2 * 40
        assert bank.stat("host_datagrams") == 3 * 40
        assert bank.stat("parks") > 0
        bank.settle()


@pytest.mark.parametrize("policy", ["flow", "steal", "central"])
def test_without_exclusion_a_transaction_is_an_ordinary_request(variant, tmp_path, policy):
    keys = KEYS[:3]
    with open_bank(variant, tmp_path, "--exclusion", "none", "--policy", policy) as bank:
        for before, client in (0, bank.tcp()), (-8, bank.udp()):
            assert [client.ask(line(verb, keys)) for verb in "TtY"] == ["OK"] * 3
            assert client.ask(line("V", keys)) == str(before - 8)
        assert list(balances(bank, keys).values()) == [-16, 8, 8]
        assert [bank.stat(name) for name in ("transactions", "holds", "resubmits")] == [0, 0, 2]
        bank.settle()


def test_opposite_key_orders_do_not_deadlock(bank):
    keys = KEYS[10:13]
    before = balances(bank, keys)
    # Both queue behind the middle key, each with whatever it could take first.
    holder = hold_at_gate(bank, keys[1])
    forward, backward = bank.tcp(), bank.tcp()
    forward.send(*[line("T", keys)] * 50)
    backward.send(*[line("T", keys[::-1])] * 50)
    bank.wait_for("parks", 2)
    assert bank.stat("holds") == 1
    bank.tell("open")
    assert holder.lines(1) + forward.lines(50) + backward.lines(50) == ["OK"] * 101
    changes = [after - before[key] for key, after in balances(bank, keys).items()]
    assert changes == [-50, 100, -50]


@pytest.mark.parametrize(("verb", "waiting"), [("J", 0), ("M", 1), ("H", 2)])
def test_each_partition_is_held_once_at_the_strongest_access_named(bank, verb, waiting):
    low, high = KEYS[20:22]
    bank.tell("shut")
    holder = bank.tcp()
    holder.send(line(verb, [low, high, high, low]))
    bank.wait_for("at_gate", 1)
    assert (bank.stat("host_tags_used"), bank.stat("holds")) == (2, 1)
    readers = [bank.tcp(), bank.tcp()]
    readers[0].send(f"S {low}")
    readers[1].send(f"S {high}")
    bank.wait_for("requests", 2 - waiting)
    # A reader that may not share either parks, or follows the holder into its worker's ring.
    bank.wait_for("parks", min(waiting, 1))
    bank.wait_for("submits", 4)
    assert bank.stat("requests") == 2 - waiting
    bank.tell("open")
    assert all(client.lines(1) != [""] for client in (holder, *readers))


def test_keys_in_one_partition_make_an_ordinary_request(bank):
    assert bank.tcp().ask(line("T", [KEYS[30]] * 3)) == "OK"
    assert [bank.stat(name) for name in ("submits", "holds", "transactions")] == [1, 0, 0]


@pytest.mark.parametrize("verb", ["T", "t"], ids=["wire", "host"])
def test_a_datagram_goes_on_after_each_transaction(bank, verb):
    a, b, c = KEYS[40:43]
    before = balances(bank, [a, b, c])
    client = bank.udp()
    client.send(f"{verb} {c} {a}", f"S {a}", f"T {b} {a} {c}", f"S {b}", f"S {a} {b}")
    answers = sorted(client.message()[1].decode().strip() for _ in range(5))
    sums = [before[a] + 1, before[b] - 2, before[a] + before[b]]
    assert answers == sorted(["OK", "OK", *map(str, sums)])
    assert bank.stat("wire_dispatched") == (verb == "T")


def test_more_transactions_than_tags_wait_their_turn_beside_other_requests(bank):
    keys, clients = KEYS[100:150], [bank.tcp() for _ in range(90)]
    assert len(keys) * len(clients) > HOST_TAGS
    before = balances(bank, keys)
    holder = hold_at_gate(bank, keys[0])
    for client in clients:
        client.send(line("T", keys))
    admitted = HOST_TAGS // 4 // len(keys)
    bank.wait_for("tag_waits", len(clients) - admitted)
    assert bank.stat("host_tags_used") == 1 + admitted
    assert bank.tcp().ask(f"T {KEYS[99]}") == "OK"
    bank.tell("open")
    assert [client.lines(1) for client in (holder, *clients)] == [["OK"]] * (1 + len(clients))
    assert {after - before[key] for key, after in balances(bank, keys[1:]).items()} == {90}


@pytest.mark.fragments
def test_the_limit_on_partitions(bank):
    most, client = KEYS[:MAX_ADDED_PARTITIONS], bank.tcp()
    too_many = [*most, KEYS[-1]]
    assert client.ask(line("T", most + most)) == "OK"
    assert bank.stat("holds") == MAX_ADDED_PARTITIONS - 1
    assert client.ask(line("T", too_many)) == "ERROR"
    assert bank.udp().ask(line("T", too_many)) == "ERROR"

    # If the framer ignores the refusal, the handler does not run.
    bank.udp().send(line("I", too_many))
    client.send(line("T", KEYS[:2]), line("I", too_many))
    assert client.lines(2) == ["OK", ""]
    bank.wait_for("oversize_requests", 2)
    assert bank.stat("requests") == 4


def test_clients_that_vanish_leave_nothing_held(bank):
    keys = KEYS[2000:2400]
    holder = hold_at_gate(bank, keys[200])
    # One holds half of its partitions, one waits for its first, and one waits for its tags.
    clients = [bank.tcp() for _ in range(3)]
    clients[0].send(line("T", keys))
    bank.wait_for("parks", 1)
    assert bank.stat("holds") == 200
    clients[1].send(line("T", keys))
    bank.wait_for("parks", 2)
    # The reply to its first request is what finds the connection gone.
    clients[2].send(f"J {KEYS[0]}", line("S", keys))
    bank.wait_for("tag_waits", 1)
    for client in clients:
        client.vanish()
        bank.clients.remove(client)
    bank.tell("open")
    assert holder.lines(1) == ["OK"]
    assert bank.tcp().ask(line("T", keys)) == "OK"


def test_a_deferred_transaction_gives_up_its_leases_and_runs_later(bank):
    keys, client = KEYS[50:53], bank.tcp()
    hold_at_gate(bank, keys[0])  # or the gateway may stop submitting before any is deferred
    client.send(*[line("B", keys)] * 120)
    bank.wait_for("parks", 100)
    bank.tell("open")
    bank.wait_for("deferrals", 1)
    assert bank.tcp().ask(line("T", keys)) == "OK"
    assert len({answer.strip() for answer in client.lines(120)}) == 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=["at-once", "drained"])
def test_the_server_stops_cleanly_with_transactions_at_every_stage(variant, tmp_path, how):
    with open_bank(variant, tmp_path) as bank:
        for _ in range(30):
            bank.tcp().send(*[line("T", KEYS[:100])] * 50)
            bank.udp().send(*[line("T", KEYS[:50])] * 4)
        bank.wait_for("tag_waits", 30)
        bank.stop(how)


def test_a_transaction_that_gives_way_keeps_all_its_leases(variant, tmp_path):
    accounts = KEYS[:3]
    with open_bank(variant, tmp_path, "--threads", 1) as bank:
        writer, reader, other = bank.tcp(), bank.tcp(), bank.tcp()

        def gave_way_often():
            writer.send(*[line("Y", accounts)] * 20)
            reader.send(*[line("S", accounts)] * 20)
            other.send(*[f"S {KEYS[9]}"] * 200)
            assert writer.lines(20) == ["OK"] * 20
            assert reader.lines(20) + other.lines(200) == ["0"] * 220
            return bank.stat("suspends") >= 10

        wait_until(gave_way_often, "the transfers have given way")
        bank.settle()


def test_a_transaction_may_name_partitions_by_number(bank):
    keys = KEYS[70:72]
    first, second = (google_crc32c.value(key.encode()) % PARTITIONS for key in keys)
    before = balances(bank, keys)
    holder = hold_at_gate(bank, f"@{first}", f"@{second + PARTITIONS}")
    readers = {key: bank.tcp() for key in keys}
    for key, reader in readers.items():
        reader.send(f"S {key}")
    bank.wait_for("host_tags_used", 4)
    bank.tell("open")
    assert holder.lines(1) == ["OK"]
    assert [int(readers[key].lines(1)[0]) - before[key] for key in keys] == [-1, 1]
    assert holder.ask(line("S", [f"@{n}" for n in range(MAX_ADDED_PARTITIONS + 1)])) == "ERROR"
