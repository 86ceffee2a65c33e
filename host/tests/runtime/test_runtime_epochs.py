"""Homes, depth and workers change under traffic, and no request is lost or reordered."""

import google_crc32c
import pytest

from runtime_probe import Probe, program
from server import run, wait_until

PARTITIONS, WORKERS = 4096, 4
WINDOW = 4  # one client's writes in flight to its own key

both_policies = pytest.mark.parametrize("policy", ["lease", "key"])


def keys_of_worker_0(count):
    """Keys on different partitions, all with worker 0 as their first home."""
    keys = {}
    for number in range(1000):
        partition = google_crc32c.value(b"k%d" % number) % PARTITIONS
        if partition % WORKERS == 0:
            keys[partition] = f"k{number}"
    return list(keys.values())[:count]


class Traffic:
    """Four TCP and four UDP clients. Each counts up a key of its own, and one that all share."""

    def __init__(self, probe):
        self.probe = probe
        self.shared, *keys = keys_of_worker_0(9)
        self.tcp = {key: probe.tcp() for key in keys[:4]}
        self.udp = {key: probe.udp() for key in keys[4:]}
        self.rounds = 0

    def round(self, microseconds=""):
        def lines(key):
            return [f"W {key} {microseconds}"] * WINDOW + [f"W {self.shared}"]

        for key, client in self.tcp.items():
            client.send(*lines(key))
        ids = {key: [client.send(line) for line in lines(key)] for key, client in self.udp.items()}
        replies = [client.lines(WINDOW + 1) for client in self.tcp.values()]
        for key, client in self.udp.items():
            by_id = dict(client.message() for _ in ids[key])
            replies.append([by_id[number] for number in ids[key]])

        def next_numbers(count):
            return list(range(self.rounds * count + 1, (self.rounds + 1) * count + 1))

        assert [list(map(int, own)) for *own, _ in replies] == [next_numbers(WINDOW)] * 8
        assert sorted(int(shared) for *_, shared in replies) == next_numbers(8)
        self.rounds += 1

    def until(self, what, condition, microseconds=""):
        """Runs rounds until `condition(counters, workers)` holds for those that served the last."""

        def holds():
            before = self.probe.tell("stats")
            for _ in range(3):
                self.round(microseconds)
            after = self.probe.tell("stats")
            names = [f"worker_{worker}_requests" for worker in range(WORKERS)]
            return condition(
                after, {n for n, name in enumerate(names) if after[name] > before[name]}
            )

        wait_until(holds, what)

    def finish(self):
        reader = self.probe.tcp()
        assert {reader.ask(f"R {key}") for key in self.tcp | self.udp} == {
            str(self.rounds * WINDOW)
        }
        assert reader.ask(f"R {self.shared}") == str(self.rounds * 8)
        self.probe.settle()
        assert self.probe.baseline["requests"] == self.rounds * 8 * (WINDOW + 1) + 9


@pytest.fixture
def serve(variant, tmp_path):
    return lambda *args: Probe(variant, tmp_path, "--epoch", "2ms", *variant.jitter(5), *args)


def test_the_decisions(bin_dir):
    result = run(program(bin_dir, "epoch_test"))
    assert result.returncode == 0, result.stderr


@both_policies
def test_homes_move_off_an_overloaded_worker(serve, policy):
    with serve("--policy", policy, "--depth", 3) as probe:
        traffic = Traffic(probe)
        traffic.until("all serve", lambda stats, used: stats["homes_moved"] >= 3 and len(used) == 4)
        traffic.finish()
        names = ("depth", "active_workers", "workers_added", "workers_retired")
        assert [probe.baseline[name] for name in names] == [3, 4, 0, 0]


@both_policies
def test_depth_follows_the_service_time(serve, policy):
    with serve("--policy", policy) as probe:
        traffic = Traffic(probe)
        assert probe.stat("depth") == 2
        traffic.until("the depth rises", lambda stats, _: stats["depth"] >= 8)
        traffic.until("the depth falls", lambda stats, _: stats["depth"] < 8, 5000)
        traffic.until("it rises again", lambda stats, _: stats["depth"] >= 8)
        traffic.finish()


def test_the_card_takes_the_automatic_depth(serve):
    with serve() as probe:
        traffic, client = Traffic(probe), probe.udp()

        def many_follow_a_held_request():
            traffic.until("the depth rises", lambda stats, _: stats["depth"] >= 8)
            probe.baseline = probe.tell("shut")
            for _ in range(8):
                client.send("H held")
            wait_until(lambda: probe.stat("wire_dispatched") + probe.stat("parks") == 8, "all wait")
            follows = probe.stat("follows")
            probe.tell("open")
            for _ in range(8):
                client.message()
            return follows == 7

        wait_until(many_follow_a_held_request, "eight are outstanding on one worker")


@both_policies
def test_workers_are_retired_and_added(serve, policy):
    with serve("--policy", policy, "--min-threads", 1) as probe:
        traffic = Traffic(probe)
        traffic.until(
            "two are retired", lambda stats, used: stats["workers_retired"] >= 2 and used <= {0, 1}
        )
        added = probe.stat("workers_added")
        traffic.until(
            "a third serves", lambda stats, used: stats["workers_added"] > added and 2 in used, 2000
        )
        traffic.until("it is retired", lambda _, used: used <= {0, 1})
        traffic.finish()

        def rests():
            stats = probe.tell("stats")
            return (
                stats["active_workers"] == 1
                and stats["workers_retired"] == stats["workers_added"] + 3
            )

        wait_until(rests, "one worker is left")


def test_a_retired_worker_answers_what_it_holds(variant, tmp_path_factory):
    key = next(k for k in "abcdefghijklmnop" if google_crc32c.value(k.encode()) % WORKERS == 3)
    args = ("--policy", "key", "--min-threads", 3, "--epoch", "20ms")

    def served_by_worker_3():
        with Probe(variant, tmp_path_factory.mktemp("probe"), *args) as probe:
            client = probe.udp()
            probe.tell("shut")
            ids = [client.send(f"H {key}") for _ in range(3)]
            probe.wait_for("workers_retired", 1)
            ids += [client.send(f"W {key}") for _ in range(3)]
            probe.wait_for("frames_in", 6)
            probe.tell("open")
            replies = dict(client.message() for _ in ids)
            assert [int(replies[number]) for number in ids] == [1, 2, 3, 4, 5, 6]
            probe.settle()
            return probe.baseline["worker_3_requests"]

    # On a slow machine the worker may be retired before the first three reach it.
    wait_until(lambda: served_by_worker_3() == 3, "a worker is retired while it holds requests")


def test_a_stalled_worker_loses_its_homes_but_not_its_lease(serve):
    stuck, other = keys_of_worker_0(2)
    with serve("--policy", "key") as probe:
        holder, waiter = probe.tcp(), probe.tcp()
        probe.tell("shut")
        holder.send(f"H {stuck}")
        wait_until(lambda: "worker-0 has been in one request" in probe.output(), "it is reported")
        wait_until(lambda: probe.stat("active_workers") == 3, "it is inactive")
        assert probe.stat("homes_moved") == PARTITIONS // WORKERS
        waiter.send(f"W {stuck}")
        probe.wait_for("parks", 1)
        assert probe.tcp().ask(f"W {other}") == "1"
        assert probe.udp().ask(f"W {other}") == "2"
        probe.tell("open")
        assert holder.lines(1) + waiter.lines(1) == ["1", "2"]
        wait_until(lambda: "worker-0 answers again" in probe.output(), "it is reported")
        probe.wait_for("active_workers", 4)
        client = probe.tcp()
        client.send(*(f"R spread{n}" for n in range(64)))
        client.lines(64)
        assert probe.stat("worker_0_requests") > 1
        probe.settle()
