"""What one connection of keyway-rocksdb may see of another's writes."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from resp_peers import Wire, encode, keyway_rocksdb, redis_py
from server import stock_redis, wait_until

pytestmark = pytest.mark.concurrent


RAN, STOPPED = b"*1\r\n+OK\r\n", b"*-1\r\n"


@pytest.fixture(scope="module")
def ours(variant):
    # Waiting for the disk makes handlers overlap, even behind a card as slow as sim.
    with keyway_rocksdb(variant, "-t", 4, "--depth", 1, "--sync") as server:
        yield server


@pytest.fixture(scope="module")
def stock():
    with stock_redis() as server:
        yield server


@pytest.fixture(params=["ours", "stock"])
def either(request, ours, stock):
    """Stock Redis runs these tests too, to show that they expect the right thing."""
    return ours if request.param == "ours" else stock


@pytest.fixture
def client(ours):
    with redis_py(ours) as client:
        client.flushall()
        yield client


def try_to_write(wire):
    assert wire("MULTI") + wire("SET", "result", 1) == b"+OK\r\n+QUEUED\r\n"
    return wire("EXEC")


@pytest.mark.parametrize(
    ("meanwhile", "outcome"),
    [
        ("SET present 1", STOPPED),
        ("INCR present; DECR present", STOPPED),
        ("SET absent 1; DEL absent", STOPPED),
        ("MSET other 1 absent 2", STOPPED),
        ("EXPIRE present 1000", STOPPED),
        ("RENAME present other", STOPPED),
        ("MULTI; APPEND present x; EXEC", STOPPED),
        ("FLUSHDB", STOPPED),
        ("FLUSHDB; SET present 1", STOPPED),
        ("SELECT 1; FLUSHALL", STOPPED),
        ("MULTI; SET absent 1; FLUSHDB; EXEC", STOPPED),
        ("GET present; SET other 1; DEL absent; PERSIST present; SETNX present 2", RAN),
        ("SELECT 1; SET present 2; FLUSHDB", RAN),
        ("MULTI; SET present 2; DISCARD", RAN),
    ],
)
def test_a_watch_sees_changes_to_its_keys_alone(either, meanwhile, outcome):
    with Wire(either) as watcher, Wire(either) as other:
        watcher("FLUSHALL")
        watcher("SET", "present", 1)
        assert watcher("WATCH", "present", "absent") == b"+OK\r\n"
        for command in meanwhile.split(";"):
            assert not other(*command.split()).startswith(b"-")
        assert try_to_write(watcher) == outcome
        assert try_to_write(watcher) == RAN


def test_a_watch_sees_expiry(either):
    with Wire(either) as wire:

        def watches_a_live_key():
            wire("UNWATCH")
            wire("SET", "brief", 1, "PX", 300)
            wire("WATCH", "brief")
            return wire("EXISTS", "brief") == b":1\r\n"

        wait_until(watches_a_live_key, "a key is watched before it expires")
        wait_until(lambda: wire("EXISTS", "brief") == b":0\r\n", "the key expires")
        assert try_to_write(wire) == STOPPED


def test_pipelined_reads_follow_a_select_only_if_its_exec_ran(either):
    setup = "FLUSHALL; SET k zero; SELECT 1; SET k one; SELECT 0"
    stopped = "WATCH w; SET w 1; MULTI; SELECT 1; EXEC; GET k"
    ran = "WATCH w; MULTI; SELECT 1; GET k; EXEC; GET k; SELECT 0"
    commands = "; ".join([setup, *[stopped, ran] * 20]).split(";")
    with Wire(either) as wire:
        wire.socket.sendall(b"".join(encode(*command.split()) for command in commands))
        values = [reply for reply in (wire.read() for _ in commands) if reply.startswith(b"$")]
    assert values == [b"$4\r\nzero\r\n", b"$3\r\none\r\n"] * 20


def test_a_client_may_leave_in_a_transaction(ours, client):
    with Wire(ours) as wire:
        wire("WATCH", "k")
        assert wire("MULTI") + wire("SET", "k", 1) == b"+OK\r\n+QUEUED\r\n"
    assert client.incr("k") == 1  # and the server's exit shows that nothing leaked


def linger(pipe):
    """Keeps a transaction from its commit a while, with work that changes nothing."""
    return pipe.exists(*[f"nothing:{threading.get_ident()}"] * 400)


def at_once(writers, check):
    """Runs the writers to their ends, while two threads repeat the check."""
    done = threading.Event()

    def keep_checking():
        while not done.wait(0.002):
            check()

    with ThreadPoolExecutor(len(writers) + 2) as pool:
        checkers = [pool.submit(keep_checking) for _ in range(2)]
        try:
            for writer in [pool.submit(writer) for writer in writers]:
                writer.result()
        finally:
            done.set()
        for checker in checkers:
            checker.result()
    check()


def test_transfers_keep_their_sum(client):
    accounts = [f"account:{number}" for number in range(6)]
    client.mset(dict.fromkeys(accounts, 1000))
    moves, sums_seen = [], []

    def by_watch(source, target, amount):
        def move(pipe):
            balances = [int(balance) for balance in pipe.mget(source, target)]
            pipe.multi()
            linger(pipe.set(source, balances[0] - amount).set(target, balances[1] + amount))

        client.transaction(move, source, target)

    def by_multi(source, target, amount):
        linger(client.pipeline().decrby(source, amount).incrby(target, amount)).execute()

    def teller(transfer, seed):
        rng = random.Random(seed)
        for _ in range(60):
            moves.append(move := (*rng.sample(accounts, 2), rng.randint(1, 99)))
            transfer(*move)

    def audit():
        sums_seen.append(sum(map(int, client.mget(accounts))))
        sums_seen.append(sum(map(int, client.execute_command("RANGE", "-", "+")[1::2])))

    ways = [by_watch, by_multi] * 3
    at_once([lambda job=job: teller(job[1], job[0]) for job in enumerate(ways)], audit)
    assert set(sums_seen) == {6000}
    expected = dict.fromkeys(accounts, 1000)
    for source, target, amount in moves:
        expected[source] -= amount
        expected[target] += amount
    assert list(map(int, client.mget(accounts))) == list(expected.values())


def test_increments_and_msets_are_atomic(client):
    keys = [f"key:{number}" for number in range(8)]
    counts = []

    def write():
        for _ in range(50):
            counts.append(count := client.incr("counter"))
            client.mset(dict.fromkeys(keys, count))

    def check():
        assert len(set(client.mget(keys))) == 1

    at_once([write] * 4, check)
    assert sorted(counts) == list(range(1, 201))


def test_no_append_is_lost(client):
    client.set("log", bytes(1 << 20))  # so that each append takes a while
    with ThreadPoolExecutor(4) as pool:
        sizes = list(pool.map(lambda _: client.append("log", "x"), range(40)))
    assert sorted(size - (1 << 20) for size in sizes) == list(range(1, 41))


def test_a_scan_in_a_transaction_excludes_other_writers(client):
    sizes = []

    def write(name):
        for number in range(3):
            sizes.append(linger(client.pipeline().dbsize().set(f"{name}{number}", 1)).execute()[0])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "abcd"))
    assert sorted(sizes) == list(range(12))
