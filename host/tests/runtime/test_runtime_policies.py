"""Each policy serves, and places requests as it says."""

import pytest

from memcached_client import Client
from runtime_probe import Probe
from server import free_port, run

NOT_BY_KEY = ["flow", "steal", "central"]


@pytest.fixture
def serve(variant, tmp_path):
    return lambda policy: Probe(variant, tmp_path, "--exclusion", "none", "--policy", policy)


def busy_workers(probe):
    return sum(probe.stat(f"worker_{worker}_requests") > 0 for worker in range(4))


@pytest.mark.parametrize("policy", ["lease", "key", *NOT_BY_KEY])
def test_every_path_reaches_its_keys_partition(serve, policy):
    with serve(policy) as probe:
        tcp, udp = probe.tcp(), probe.udp()
        tcp.send("W x", "W y", "W x", "R x", "N")
        assert tcp.lines(5) == ["1", "1", "2", "2", "OK"]
        # The card's parse is right for W, wrong for X and Y, and missing for U.
        assert [udp.ask(f"{verb} x") for verb in "WXYU"] == ["3", "4", "5", "6"]
        assert udp.fetch("M x y") == b"6\n1\nEND\n"
        assert (probe.stat("resubmits") == 0) == (policy in NOT_BY_KEY)
        assert udp.fetch("T x y") == b"7\n2\n"
        tcp.send("T y x", "P z 1")
        assert tcp.lines(3) == ["3", "8", "1"]
        probe.wait_for("tasks", 1)
        assert tcp.ask("R z") == "1"
        probe.settle()


@pytest.mark.parametrize("policy", NOT_BY_KEY)
def test_two_connections_write_one_key_at_once(serve, policy):
    with serve(policy) as probe:
        probe.tell("shut")
        probe.tcp().send("H x")
        probe.tcp().send("H x")
        probe.wait_for("at_gate", 2)


@pytest.mark.parametrize(("kind", "verb"), [("tcp", "W"), ("udp", "W"), ("udp", "U")])
def test_a_flow_stays_on_one_worker(serve, kind, verb):
    with serve("flow") as probe:
        client = getattr(probe, kind)()
        assert [client.ask(f"{verb} key{n}") for n in range(12)] == ["1"] * 12
        if verb == "W":
            for n in range(12):
                client.ask(f"T a{n} b{n}")
        probe.wait_for("requests", 24 if verb == "W" else 12)
        assert busy_workers(probe) == 1


def test_steal_runs_a_connections_reads_one_at_a_time(serve):
    with serve("steal") as probe:
        client = probe.tcp()
        probe.tell("shut")
        client.send("J a", "J b", "J c")
        probe.wait_for("parks", 1)
        probe.wait_for("at_gate", 1)
        assert (probe.stat("follows"), probe.stat("at_gate")) == (1, 1)
        probe.tell("open")
        assert client.lines(3) == ["0"] * 3


def test_central_runs_a_flows_writes_at_once(serve):
    with serve("central") as probe:
        client = probe.udp()
        probe.tell("shut")
        for _ in range(4):
            client.send("H x")
        probe.wait_for("at_gate", 4)


def test_the_cache_serves_under_key(start):
    with Client(start("keyway-memcached", "--policy", "key")) as client:
        client.set(b"greeting", b"hello")
        assert client.get(b"greeting") == b"hello"


@pytest.mark.parametrize("policy", NOT_BY_KEY)
def test_the_cache_refuses_a_policy_that_does_not_exclude_by_key(bin_dir, policy):
    result = run(bin_dir / "keyway-memcached", "-p", free_port(), "--policy", policy)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == (
        f"keyway-memcached: policy {policy} does not exclude by key, which this server relies on; "
        "use lease or key\n"
    )
