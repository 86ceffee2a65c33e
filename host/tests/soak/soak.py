"""Rounds of overlapping faults under a recorded load, each followed by the checks."""

import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import soak_checks as checks
import soak_faults as faults
from history import KEYS, Binary, Datagrams, Meta, Stream, Text, record_on
from memcached_client import Client, lines
from server import TIMEOUT, wait_until

FAULTS_AT_ONCE = 4
TRIES = 5  # in a row, for a fault to be seen
WINDOW_SECONDS = 0.25  # then the load takes new keys, so that each key's history stays short
BEAT_SECONDS = 0.02  # the load's clients all send on the beat, so that they race
UDP_PATIENCE = 0.5


class Soak:
    def __init__(self, server, seed):
        self.server, self.choices = server, random.Random(seed)
        self.rounds = self.operations = self.lost = 0
        self.seen, self.misses = Counter(), Counter()
        with Client(server) as client:
            client.set(faults.LARGE_KEY, faults.LARGE_VALUE)

    def round(self, chosen):
        """Returns the faults that were seen."""
        self.rounds += 1
        print(f"round {self.rounds}:", *(fault.__name__ for fault in chosen), flush=True)
        done = threading.Event()
        with ThreadPoolExecutor(len(chosen) + 1) as pool:
            load = pool.submit(self._record, done, self.choices.getrandbits(32))
            try:
                seeds = [self.choices.getrandbits(32) for _ in chosen]
                outcomes = dict(zip(chosen, pool.map(self._inject, chosen, seeds), strict=True))
            finally:
                done.set()
            history = load.result()
        checks.check_at_rest(self.server)
        checks.check_descriptors(self.server)
        checks.check_history(history)
        checks.check_datagrams(self.server)
        self._forget(history)
        for fault, seen in outcomes.items():
            self.seen[fault.__name__] += seen
            self.misses[fault] = 0 if seen else self.misses[fault] + 1
            assert self.misses[fault] < TRIES, f"{fault.__name__} was not seen in {TRIES} tries"
        return {fault for fault, seen in outcomes.items() if seen}

    def see_each(self, kinds):
        """Plays rounds until each of these faults has been seen."""
        unseen = list(kinds)
        while unseen:
            seen = self.round(self.choices.sample(unseen, min(FAULTS_AT_ONCE, len(unseen))))
            unseen = [fault for fault in unseen if fault not in seen]

    def at_random(self, kinds, until, least, always=()):
        """Plays at least so many rounds, and then until that time. Yields after each."""
        end = self.rounds + least
        while self.rounds < end or time.monotonic() < until:
            count = self.choices.randint(1, min(FAULTS_AT_ONCE, len(kinds)))
            self.round([*self.choices.sample(kinds, count), *always])
            yield

    def fill_pools(self):
        """Has more replies wait at once than the server keeps jobs for, each behind a lease."""
        count, behind = 40, faults.PIPELINE - 1
        served = self.server.rise("requests")
        with self.server.clients(count) as clients:
            with self.server.gate("yield") as (key, has_started):
                wait_until(has_started, "the lease is held")
                for client in clients:
                    client.send(lines(b"get " + key) + lines(b"get nothing") * behind)
                wait_until(lambda: served() >= count * behind, "the replies wait")
            for client in clients:
                assert client.replies() == b"END\r\n" * faults.PIPELINE

    def drain(self):
        """SIGTERM, with a client that has yet to read."""
        with Client(self.server) as client:
            client.send(lines(b"get " + faults.LARGE_KEY) * 16)
            assert client.read(1) == faults.LARGE_REPLY[:1]
            self.server.process.send_signal(signal.SIGTERM)
            assert client.read() == (faults.LARGE_REPLY * 16)[1:]
        self.server.process.wait(TIMEOUT)
        self.server.stop()

    def _inject(self, fault, seed):
        choices = random.Random(seed)
        time.sleep(choices.uniform(0.05, 0.3))
        seen = fault(self.server, choices)
        time.sleep(0.05)
        return bool(seen)

    def _record(self, done, seed):
        def next_keys(_):
            if done.wait(BEAT_SECONDS - time.monotonic() % BEAT_SECONDS):
                return ()
            window = int(time.monotonic() / WINDOW_SECONDS)
            return [f"recorded-{key}-{window}" for key in KEYS[:2]]

        depths = {Text: 8, Binary: 4, Meta: 2}
        streams = [Stream(self.server, protocol, depth) for protocol, depth in depths.items()]
        datagrams = [Datagrams(self.server, protocol) for protocol in depths]
        for client in datagrams:
            client.socket.settimeout(UDP_PATIENCE)
        return record_on(streams + datagrams, next_keys, seed)

    def _forget(self, history):
        """Deletes the load's keys, so that the cache does not grow."""
        self.operations += len(history)
        self.lost += sum(op.lost for op in history)
        with Client(self.server) as client:
            client.exchange(lines(*{b"delete " + op.key.encode() for op in history}))


def soak(server, seed, seconds):
    """The whole run, which takes longer if it needs to. Returns lines that tell of it."""
    run, start = Soak(server, seed), time.monotonic()
    outside = (*faults.BY_CLIENTS, *faults.BY_OPERATORS)
    every = (*outside, *faults.BY_THE_SABOTEUR)
    upgrade = [faults.upgrade]
    # A hung worker takes seconds to be reported, so a short run has it only once.
    kinds = every if seconds else [fault for fault in every if fault is not faults.hung_worker]

    run.fill_pools()
    run.see_each(every)
    memory = [checks.measure_memory(server)]
    memory += (
        checks.measure_memory(server) for _ in run.at_random(kinds, start + 0.55 * seconds, 2)
    )
    medians = checks.check_memory(memory)

    run.round([faults.long_requests, faults.policy_changes, *upgrade])
    list(run.at_random(kinds, start + 0.85 * seconds, 1, upgrade))

    server.program = server.variant.bin_dir / "keyway-memcached"
    run.see_each(upgrade)
    list(run.at_random(outside, start + seconds, 1, upgrade))
    assert not server.runs_the_saboteur()
    run.drain()
    return [
        f"{run.rounds} rounds in {time.monotonic() - start:.0f} s, with seed {seed}",
        f"{run.operations} operations are linearizable, with {run.lost} lost datagrams",
        "seen: " + ", ".join(f"{name} {count}" for name, count in sorted(run.seen.items())),
        f"keywayctl was refused {server.refusals} times, and tried again",
        *(
            f"{kind} memory went from {first >> 10} to {last >> 10} KiB in {len(memory) - 1} rounds"
            for kind, (first, last) in medians.items()
        ),
    ]
