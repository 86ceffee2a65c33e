"""Each of the soak's checks finds a bug that is planted for it. planted.c has the bugs."""

import contextlib

import pytest

import soak_checks as checks
import soak_faults as faults
from memcached_client import Client, lines
from server import wait_until
from soak import TRIES, Soak
from soak_server import SoakServer

pytestmark = [
    pytest.mark.devices("soft", reason="the checks are the same on any device"),
    pytest.mark.build("plain"),
]


@pytest.fixture
def planted(variant, tmp_path):
    with contextlib.ExitStack() as servers:
        yield lambda plant=None: servers.enter_context(SoakServer(variant, tmp_path, plant=plant))


def some_load(server, choices):
    requests = server.rise("requests")
    return wait_until(lambda: requests() > 300, "the load has run")


@pytest.mark.parametrize(
    ("plant", "complaint"),
    [
        ("drop_checksum", "the frames do not add up"),
        ("dones", "the dones do not add up"),
        ("dispatches", "the dispatches do not add up"),
        ("bad_tag_doorbells", "bad doorbells were counted as"),
        ("bad_ring_doorbells", "bad doorbells were counted as"),
    ],
)
def test_a_miscount(planted, plant, complaint):
    server = planted(plant)
    with pytest.raises(AssertionError, match=complaint):
        checks.check_at_rest(server)
    with pytest.raises(AssertionError, match=complaint):
        faults.upgrade(server, None)


def test_a_tag_and_a_stack_that_are_never_freed(planted):
    server = planted()
    with server.gate("yield") as (_, has_started):
        wait_until(has_started, "it has a stack")
        with pytest.raises(AssertionError, match=r"not free: .*host_tags_used.*stacks_in_use"):
            checks.check_at_rest(server, patience=0)


def test_a_server_that_answers_no_datagram(planted):
    server = planted()
    checks.check_datagrams(server)
    with server.frozen(), pytest.raises(AssertionError, match="no datagram is answered"):
        checks.check_datagrams(server, patience=0)


def test_a_descriptor_that_leaks(planted):
    server = planted("descriptor")
    checks.check_descriptors(server)
    with Client(server) as client:
        client.ask(lines(b"delete key"))
    wait_until(lambda: server.counters()["curr_connections"] == 0, "the client has gone")
    with pytest.raises(AssertionError, match=r"and are .*'/dev/null': 2"):
        checks.check_descriptors(server, patience=0)


def test_memory_that_leaks(planted):
    server = planted("memory")
    samples = [checks.measure_memory(server)]
    with Client(server) as client:
        client.exchange(lines(b"delete key noreply") * 10000)
    samples.append(checks.measure_memory(server))
    for kind in checks.MEMORY_SLACK:
        with pytest.raises(AssertionError, match=f"the {kind} memory grew"):
            checks.check_memory([{kind: sample[kind]} for sample in samples])


def test_a_write_that_is_lost(planted):
    with pytest.raises(AssertionError, match="is not linearizable"):
        Soak(planted("lost_write"), seed=0).round([some_load])


def test_a_fault_that_does_not_happen(planted):
    def nothing(server, choices):
        return False

    with pytest.raises(AssertionError, match=f"nothing was not seen in {TRIES} tries"):
        Soak(planted(), seed=0).see_each([nothing])
