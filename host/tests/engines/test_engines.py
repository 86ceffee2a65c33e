"""The modes, pinning and NUMA policies, seen through counters and /proc."""

import os
import time
from itertools import pairwise
from pathlib import Path

import pytest

from line_server import LineServer
from runtime_probe import Probe
from server import run, wait_until

MODES = ["dedicated", "spread", "compact"]
CPUS = sorted(os.sched_getaffinity(0))
two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="it needs two CPUs")
TWO_CPUS = ",".join(map(str, CPUS[:2]))
HELPERS = {"keyway-spin", "monitor", "supervisor", "spare"}


def spin(variant, *args):
    return LineServer(variant, "keyway-spin", *args, stats="stats")


def threads(server):
    """Each thread's status, with the times that it has been given a CPU as `switches`."""
    found = []
    for path in Path(f"/proc/{server.pid}/task").glob("*/status"):
        status = dict(line.split(":\t", 1) for line in path.read_text().splitlines())
        switches = (status[f"{kind}voluntary_ctxt_switches"] for kind in ("", "non"))
        found.append(status | {"switches": sum(map(int, switches))})
    return found


def engine_threads(server, count):
    """Each engine thread's status by name, once `count` of them have taken their names."""

    def named():
        found = {t["Name"]: t for t in threads(server) if t["Name"] not in HELPERS}
        return found if len(found) == count else None

    return wait_until(named, "the threads have their names")


def pinned_threads(server):
    return [t["Pid"] for t in threads(server) if t["Cpus_allowed_list"] == str(CPUS[0])]


def test_the_decisions_of_compact(bin_dir):
    result = run(bin_dir.parent / "meson/host/tests/engines/compaction_test")
    assert result.returncode == 0, result.stderr


def version_1(directory, quota):
    return {f"{directory}/cpu.cfs_quota_us": quota, f"{directory}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("cgroups", "files", "cpus"),
    [
        ("0::/", {}, "none"),
        ("0::/", {"cpu.max": "max 100000"}, "none"),
        ("0::/", {"cpu.max": "200000 100000"}, "2"),
        ("0::/", {"cpu.max": "1000 100000"}, "1"),
        ("0::/a/b", {"a/b/cpu.max": "125000 50000", "a/c/cpu.max": "1000 100000"}, "3"),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "400000 100000"}, "4"),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/a\n0::/", version_1("cpu", "150000"), "2"),
        ("3:cpuset:/a\n2:cpu:/", version_1("cpu/a", "100000"), "none"),
        ("2:cpu:/a", version_1("cpu/a", "-1"), "none"),
        ("nonsense\n\n0:", {"cpu.max": "200000 100000"}, "none"),
    ],
)
def test_a_cpu_quota_is_read_from_any_cgroup(bin_dir, tmp_path, cgroups, files, cpus):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": cgroups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    result = run(bin_dir.parent / "meson/host/tests/engines/print_cpu_quota", tmp_path)
    assert result.stdout == cpus + "\n"


@pytest.mark.parametrize("mode", MODES)
def test_each_mode_counts_every_write(variant, tmp_path, mode):
    with Probe(variant, tmp_path, "--mode", mode) as probe:
        clients = [probe.tcp() for _ in range(3)]
        for client in clients:
            client.send(*["W shared"] * 10)
        counts = [int(line) for client in clients for line in client.lines(10)]
        assert sorted(counts) == list(range(1, 31))
        assert probe.udp().ask("W shared") == "31"


@pytest.mark.parametrize("mode", MODES)
def test_one_worker_means_one_thread(soft, mode):
    with spin(soft, "--threads", 1, "--mode", mode) as server:
        assert server.client("udp").ask("none plain 1") == "done 1 2"
        wait_until(lambda: server.stats()["engine_threads"] == 1, "one thread is in use")
        assert list(engine_threads(server, 1)) == ["engines-0"]


@two_cpus
@pytest.mark.parametrize(
    ("mode", "places"),
    [
        ("compact", {"engines-0": 0}),
        ("dedicated", {"engines-0": 0, "engines-1": 1}),
        ("spread", {"gateway": 0, "card": 1, "worker-0": 0, "worker-1": 1, "epochs": 0}),
    ],
)
def test_threads_are_pinned_in_the_order_of_the_list(soft, mode, places):
    cpus = [CPUS[1], CPUS[0]]
    flags = ("--threads", 2, "--mode", mode, "--cpus", f"{cpus[0]},{cpus[1]}")
    with spin(soft, *flags) as server:
        found = engine_threads(server, len(places))
    pins = {name: thread["Cpus_allowed_list"] for name, thread in found.items()}
    assert pins == {name: str(cpus[place]) for name, place in places.items()}


def test_no_thread_leaves_the_list(soft):
    with spin(soft, "--cpus", CPUS[-1]) as server:
        server.client().ask("none plain 60000")
        assert server.stats()["engine_rescues"] >= 1
        assert {thread["Cpus_allowed_list"] for thread in threads(server)} == {str(CPUS[-1])}


def memory_policies(server, thread):
    rows = Path(f"/proc/{server.pid}/task/{thread}/numa_maps").read_text().splitlines()
    return [row.split()[1] for row in rows]


def test_memory_prefers_the_node_of_its_cpu(soft):
    nodes = list(Path(f"/sys/devices/system/cpu/cpu{CPUS[0]}").glob("node*"))
    if not nodes:
        pytest.skip("this kernel has no NUMA")
    with spin(soft) as server:
        server.stats()
        assert set(memory_policies(server, server.pid)) == {"default"}
    with spin(soft, "--cpus", CPUS[0]) as server:
        thread = engine_threads(server, 1)["engines-0"]["Pid"]
        policies = set(memory_policies(server, thread))
        status = Path(f"/proc/{server.pid}/status").read_text()
    if policies == {"default"} and "Seccomp:\t2" in status:
        pytest.skip("this container forbids memory policies")
    assert policies == {f"prefer:{nodes[0].name.removeprefix('node')}"}


@pytest.mark.parametrize(
    ("flag", "value", "fault"),
    [
        ("--mode", "packed", "mode must be dedicated, spread or compact, not 'packed'"),
        ("--cpus", "", "cpus needs a value"),
        *(
            ("--cpus", text, f"cpus must be a list like 0-3,8, not '{text}': it takes numbers")
            for text in ("all", "0,", ",0", "0,,1", "-1", "0-", "0-1-2", "0 1", "0x1", "+1")
        ),
        ("--cpus", "3-1", "the range 3-1 runs backwards"),
        ("--cpus", "0-2,1", "CPU 1 comes twice"),
        ("--cpus", "0-1024", "the highest CPU is 1023"),
        ("--cpus", "9" * 30, "the highest CPU is 1023"),
        ("--cpus", "1023", "cpus names CPU 1023, which is absent, offline or outside"),
        ("--cpus", f"{CPUS[0]},1023", "cpus names CPU 1023, which is absent, offline or outside"),
    ],
)
def test_bad_values_are_refused(bin_dir, flag, value, fault):
    result = run(bin_dir / "keyway-spin", flag, value)
    assert result.returncode != 0
    assert fault in result.stderr


@two_cpus
def test_compact_follows_a_load_step_and_loses_nothing(soft):
    with spin(soft, "--cpus", TWO_CPUS) as server:
        clients = [server.client() for _ in range(4)]
        numbers = []

        def offer(requests, microseconds):
            for client in clients:
                client.send(*[f"none plain {microseconds}"] * requests)
            for client in clients:
                for _ in range(requests):
                    numbers.extend(map(int, client.line().split()[1:]))
            return server.stats()

        def is_on_one_thread():
            stats = offer(1, 1)
            return stats["engine_threads"] == 1 and stats["engine_splits"] == stats["engine_merges"]

        for step in (1, 2):
            wait_until(lambda n=step: offer(400, 50)["engine_splits"] >= n, "it scales out")
            wait_until(is_on_one_thread, "it scales in")
        stats = server.settle()
    assert sorted(numbers) == list(range(1, len(numbers) + 1))
    assert stats["engine_migrations"] >= 4
    assert all(stats[f"busy_us_worker_{number}"] > 0 for number in range(4))


@pytest.mark.parametrize("mode", ["compact", "dedicated"])
def test_blocked_workers_take_no_other_engine_with_them(soft, tmp_path, mode):
    flags = ("--mode", mode, "--cpus", CPUS[0], "--depth", 1)
    with Probe(soft, tmp_path, *flags) as probe:
        probe.tell("shut")
        holders = [probe.tcp() for _ in range(3)]
        for number, holder in enumerate(holders):
            holder.send(f"H key{number}")
        probe.wait_for("engine_threads", 4)
        assert probe.tcp().ask("W other") == "1"
        assert probe.udp().ask("W other") == "2"
        probe.tell("open")
        assert [holder.lines(1) for holder in holders] == [["1"]] * 3
        wait_until(lambda: probe.stat("engine_threads") == 1, "the workers are back")
        probe.settle()


@pytest.mark.parametrize("transport", ["tcp", "udp"])
@pytest.mark.parametrize(("how", "cause"), [("yield", "yield"), ("region", "signal")])
def test_a_handler_gives_way_on_one_thread(soft, how, cause, transport):
    def overtakes_with_no_other_thread():
        before = server.stats()
        long.send(f"none {how} 20000")
        shorts = []
        while not long.has_reply():
            shorts.append(int(short.ask("none plain 1").split()[1]))
        start, end = map(int, long.line().split()[1:])
        # On a busy machine the monitor's signal may be so late that the engines are rescued.
        moved = server.stats()["engine_rescues"] - before["engine_rescues"]
        alone = before["engine_threads"] == 1 and moved == 0
        return alone and any(start < number < end for number in shorts)

    with spin(soft, "--threads", 1) as server:
        long, short = server.client(transport), server.client(transport)
        long.ask(f"none {how} 5000")
        stats = server.settle()
        assert stats[f"preemptions_by_{cause}"] == 0, "a turn for the engines is no preemption"
        wait_until(overtakes_with_no_other_thread, "a short request overtakes")
        assert server.settle()[f"preemptions_by_{cause}"] >= 1


@pytest.mark.parametrize("how", ["yield", "region"])
def test_handlers_that_give_way_do_not_keep_a_rescued_worker_apart(soft, how):
    def is_back():
        # Three more are always queued, so the worker is never idle.
        long.send(*[f"none {how} 20000"] * 3)
        for _ in range(3):
            long.line()
        return server.stats()["engine_threads"] == 1

    with spin(soft, "--threads", 1) as server:
        long = server.client()
        long.send("none plain 60000", *[f"none {how} 20000"] * 3).line()
        assert server.stats()["engine_rescues"] >= 1
        wait_until(is_back, "the worker is back")


def test_a_turn_for_the_engines_lets_no_request_in_at_depth_1(soft):
    with spin(soft, "--threads", 1, "--depth", 1) as server:
        long, short = server.client(), server.client()
        long.send("none yield 30000")
        time.sleep(0.005)
        spans = [short.ask("none plain 1"), long.line()]
    assert sorted(spans) == ["done 1 2", "done 3 4"]


@pytest.mark.parametrize("mode", ["compact", "spread"])
def test_an_idle_server_sleeps(soft, mode):
    def is_still():
        before = sum(thread["switches"] for thread in threads(server))
        time.sleep(0.25)
        after = threads(server)
        asleep = all(thread["State"].startswith("S") for thread in after)
        return asleep and sum(thread["switches"] for thread in after) == before

    with spin(soft, "--mode", mode) as server:
        server.client().ask("none region 1000")
        wait_until(is_still, "no thread wakes for a quarter of a second")


@two_cpus
def test_a_stuck_worker_is_not_kept_on_the_cpu_of_the_rescued_engines(soft, tmp_path):
    def is_unpinned():
        return [t for t in threads(probe) if t["Pid"] == stuck and t["Cpus_allowed_list"] in both]

    both = {TWO_CPUS, TWO_CPUS.replace(",", "-")}
    with Probe(soft, tmp_path, "--threads", 1, "--cpus", TWO_CPUS) as probe:
        probe.tell("shut")
        [stuck] = wait_until(lambda: pinned_threads(probe), "the engines' thread is pinned")
        holder = probe.tcp()
        holder.send("H key")
        try:
            wait_until(is_unpinned, "the worker may use both CPUs")
            wait_until(lambda: pinned_threads(probe), "the other engines have the first")
        finally:
            probe.tell("open")
        assert holder.lines(1) == ["1"]


@two_cpus
def test_workers_that_share_a_thread_take_turns(soft):
    def no_request_waits_for_many():
        for client in clients:
            client.send(*["none plain 100"] * 40)
        starts = [[int(client.line().split()[1]) for _ in range(40)] for client in clients]
        # Each request takes two numbers, so a fair wait is 16.
        gaps = [later - earlier for row in starts for earlier, later in pairwise(row)]
        return max(gaps) < 40

    flags = ("--threads", 2, "--mode", "dedicated", "--cpus", TWO_CPUS, "--depth", 4)
    with spin(soft, *flags) as server:
        clients = [server.client() for _ in range(8)]
        wait_until(no_request_waits_for_many, "a round is fair")
