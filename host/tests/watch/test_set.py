"""keywayctl set: each setting takes effect, under load, and outlasts an upgrade."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from server import TIMEOUT, run, wait_until
from variants import hands_over, on_soft

ANY_POLICY = ("--exclusion", "none")


def workers_that_serve(probe, client, keys=40):
    """It must be under `key` or `flow`, which go by homes."""
    probe.baseline = probe.tell("stats")
    for key in range(keys):
        client.ask(f"W spread{key}")
    probe.wait_for("requests", keys)
    return [n for n in range(4) if probe.stat(f"worker_{n}_requests") > 0]


def class_served_first(probe, older, meanwhile=()):
    """A request of each class waits for the only worker, which has a depth of 1."""
    probe.tell("shut")
    holder = probe.tcp()
    holder.send("H gate")
    probe.wait_for("at_gate", 1)
    for line in meanwhile:
        probe.ctl(line)
    clients = {}
    for number in older, 1 - older:
        clients[number] = probe.tcp()
        clients[number].send(f"{'Ww'[number]} race")
        probe.wait_for("host_tags_used", 1 + len(clients))
    probe.tell("open")
    holder.lines(1)
    places = {number: int(client.lines(1)[0]) for number, client in clients.items()}
    probe.settle()
    return min(places, key=places.get)


def test_policy_changes_where_requests_run(watch):
    probe = watch(*ANY_POLICY)
    for client in probe.tcp(), probe.udp():
        probe.ctl("set policy flow")
        assert len(workers_that_serve(probe, client)) == 1
        probe.ctl("set policy key")
        assert workers_that_serve(probe, client) == [0, 1, 2, 3]
    probe.settle()

    probe.ctl("set policy central")
    probe.tell("shut")
    readers = [probe.tcp(), probe.udp()]
    for client in readers:
        client.send("J x")
    probe.wait_for("at_gate", 2)
    assert "Partitions that are held or parked on: none" in probe.ctl("dump")
    probe.tell("open")

    probe.ctl("set policy default")
    assert probe.ctl.device_policy() == "lease"
    # The card takes X for a read, which only a server that goes by key corrects.
    assert probe.udp().ask("X x") == "1"
    assert probe.stat("resubmits") == 1
    probe.settle()


def test_changes_under_load_lose_nothing_and_break_no_lease(watch):
    probe, done, totals = watch(), threading.Event(), [0, 0, 0]

    def count_up(number, client):
        while not done.is_set():
            totals[number] += 1
            assert client.ask(f"W own{number}") == str(totals[number])
            client.ask("W shared 50")

    changes = ("policy key", "workers 1", "slo 0 5us", "policy lease", "workers 3", "policy key")
    with ThreadPoolExecutor() as pool:
        clients = (probe.tcp(), probe.tcp(), probe.udp())
        loads = [pool.submit(count_up, *each) for each in enumerate(clients)]
        try:
            for change in (*changes, "quantum 1ms", "workers default", "policy lease"):
                before = sum(totals)
                wait_until(lambda: sum(totals) > before + 5, "the load goes on")  # noqa: B023
                probe.ctl(f"set {change}")
        finally:
            done.set()
    assert [load.result() for load in loads] == [None] * 3
    assert probe.tcp().ask("R shared") == str(sum(totals))
    probe.settle()


def test_workers_change_while_one_is_hung(watch):
    probe = watch("--policy", "key")
    client = probe.tcp()
    probe.ctl("set workers 2")
    assert workers_that_serve(probe, client) == [0, 1]
    probe.ctl("set workers default")
    assert workers_that_serve(probe, client) == [0, 1, 2, 3]

    probe.tell("shut")
    probe.tcp().send("H x")
    probe.wait_for("at_gate", 1)
    probe.ctl("set workers 1")
    assert len(probe.ctl.device_workers()) == 1


@on_soft
def test_a_number_of_workers_holds_against_min_threads(watch):
    probe = watch("--min-threads", 1, "--epoch", "1ms")
    client = probe.tcp()

    def light_load_has(condition):
        return [client.ask("N") for _ in range(10)] and condition()

    assert "workers - 1-4 flags" in probe.ctl.settings()
    wait_until(lambda: light_load_has(lambda: probe.stat("active_workers") == 1), "3 retire")
    probe.ctl("set workers 3")
    end = probe.stat("epochs") + 64
    wait_until(lambda: light_load_has(lambda: probe.stat("epochs") > end), "reviews pass")
    assert probe.ctl.device_workers() == [0, 1, 2]


@on_soft
def test_a_policy_waits_only_so_long_for_a_hung_worker(watch):
    probe = watch()
    probe.tell("shut")
    probe.tcp().send("H x")
    probe.wait_for("at_gate", 1)
    assert "did not finish in 2 seconds" in probe.ctl.refusal("set policy key")
    assert "policy - lease flags" in probe.ctl.settings()
    assert probe.tcp().ask("W y") == "1"


def test_slos_order_the_classes(watch):
    probe = watch("--threads", 1, "--depth", 1)
    assert class_served_first(probe, older=0) == 0
    assert class_served_first(probe, 0, meanwhile=("set slo 4s", "set slo 1 1us")) == 1
    assert class_served_first(probe, 1, meanwhile=("set slo 4s", "set slo 0 1us")) == 0
    assert class_served_first(probe, 1, meanwhile=("set slo default",)) == 1


def test_preemption_follows_the_policy_and_the_quantum(stager):
    def gives_way(milliseconds):
        """Whether a request of class 3 does, to one that waits for the gate."""
        return stager.client().ask(f"pny watch {milliseconds}") == "shared"

    stager.ctl("set policy lease")
    stager.client().send("tny wait 0")
    stager.wait_for("started", 1)
    assert not gives_way(30)
    stager.ctl("set quantum 3 5us")
    assert gives_way(TIMEOUT * 1000)
    stager.ctl("set quantum 3 default")
    assert not gives_way(30)
    assert stager.observer.ask("-n- open") == "open"

    stager.ctl("set policy key")
    before = stager.settle()["suspends"]
    client = stager.client()
    assert client.send("tny watch 30", "tny watch 30").line() == client.line() == "alone"
    assert stager.settle()["suspends"] == before


@on_soft
def test_a_request_framed_under_one_policy_runs_under_the_next(stager):
    client = stager.client()

    def stacks_after(old, new):
        """A write holds back a suspendable request, which says whether it has a stack itself."""
        stager.ctl(f"set policy {old}")
        submits = stager.ctl.stats()["counters"]["submits"]
        client.send("-w- watch 200", "tw- stats")
        wait_until(lambda: stager.ctl.stats()["counters"]["submits"] > submits, "both are framed")
        stager.ctl(f"set policy {new}")
        assert client.line() == "alone"
        return dict(map(str.split, iter(client.line, "end")))["stacks_in_use"]

    # On a busy machine, both may be over before the change.
    wait_until(lambda: stacks_after("key", "lease") == "1", "it may be suspended")
    wait_until(lambda: stacks_after("lease", "key") == "0", "it runs to completion")
    stager.settle()


@hands_over
def test_settings_outlast_upgrades(watch):
    probe = watch("--depth", 1, *ANY_POLICY)
    for change in "policy steal", "workers 1", "slo 4s", "slo 1 1us", "quantum 2 7us":
        probe.ctl(f"set {change}")
    before = probe.ctl.settings()
    assert {"slo 0 4s set", "quantum 2 7us set", "quantum 3 5us firmware"} < set(before)
    assert "policy steal does not exclude by key" in probe.ctl.refusal(
        f"upgrade {probe.heir('--exclusion key')}"
    )
    probe.upgrade("--policy key")
    assert probe.ctl.settings() == before
    assert (probe.ctl.device_policy(), probe.ctl.device_workers()) == ("steal", [0])
    assert class_served_first(probe, older=0) == 1

    probe.ctl("set workers 3")
    probe.ctl("set policy default")
    probe.upgrade("--threads 2")
    assert probe.ctl.settings()[:2] == ["policy - key flags", "workers - 2 set"]
    assert (probe.ctl.device_policy(), probe.ctl.device_workers()) == ("key", [0, 1])


@on_soft
def test_a_bad_setting_changes_nothing(watch):
    probe = watch()
    before = probe.ctl.settings()
    usage = "set takes policy NAME, workers N, quantum [CLASS] TIME or slo [CLASS] TIME"
    times = ("0us", "5", "1.5ms", "4295ms", "us", "9" * 30 + "s")
    refusals = {
        "policy flow": "policy flow does not exclude by key, which this server relies on",
        "policy fast": "policy must be lease, key, flow, steal or central, not 'fast'",
        "workers 0": "workers must be a number from 1 to 4, not '0'",
        "workers 5": "workers must be a number from 1 to 4, not '5'",
        "slo 4 1ms": "class must be a number from 0 to 3, not '4'",
        **dict.fromkeys(("policy", "depth 2", "workers 1 2", "slo 1 1ms 2ms"), usage),
    }
    for name, time in itertools.product(("slo", "quantum"), times):
        refusals[f"{name} {time}"] = f"from 1ns to 4294ms, not '{time}'"
    for line, reason in refusals.items():
        assert reason in probe.ctl.refusal(f"set {line}")
    for word in "2\nset policy key", "", "9" * 2000:
        assert run(*probe.ctl.command, "set", "workers", word).returncode == 2
    assert probe.ctl.settings() == before
    assert probe.output() == ""
    probe.ctl("set workers 2")
    assert probe.output() == "probe: set workers 2\n"
