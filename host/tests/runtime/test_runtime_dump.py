"""`keywayctl dump`, of a server on the simulated card."""

import re
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import google_crc32c
import pytest

from keywayctl_dump import GREETING, Control, await_socket, dump, keywayctl
from runtime_probe import Probe
from server import TIMEOUT, run, wait_until

PARTITIONS = WIRE_TAGS = 4096
PARTITION_LIMIT = WIRE_TAGS // 4
LISTED = 16
WORKERS = 2


@pytest.fixture(scope="module")
def shared_probe(variant, tmp_path_factory):
    directory = tmp_path_factory.mktemp("dump")
    # At depth 1 nothing follows a holder.
    args = "--control", directory / "control", "--depth", 1, "--threads", WORKERS
    with Probe(variant, directory, *args) as server:
        server.path = directory / "control"
        await_socket(server.path)
        yield server


def partition_of(key):
    return google_crc32c.value(key.encode()) % PARTITIONS


def hold(probe, key):
    waiting = probe.tell("shut")["at_gate"]
    probe.udp().send(f"H {key}")
    probe.wait_for("at_gate", waiting + 1)


def without_tags(rows):
    return [re.sub(r"^(\d+) \d+ ", r"\1 ", row) for row in rows]


def test_an_idle_server_prints_this(variant, probe):
    if "dedicated" in variant.options:
        pytest.skip("not in dedicated: its workers never sleep")

    def all_asleep():
        return all(row.endswith("yes") for row in dump(variant.bin_dir, probe.path)["Workers"])

    link = "up" if variant.device == "dpdk" else "none"
    wait_until(all_asleep, "the workers sleep")
    assert keywayctl(variant.bin_dir, probe.path, "dump").stdout == (
        "Rows are read one at a time, so under traffic they are not from one instant.\n\n"
        "Server\n"
        f"  {'PID':{len(str(probe.pid))}}  DEVICE  POLICY  DEPTH  LINK\n"
        f"  {probe.pid:<3}  {variant.device:6}  lease   1      {link}\n\n"
        "Partitions that are held or parked on: none\n\n"
        "Parked lists, oldest first: none\n\n"
        "Workers\n"
        "  WORKER  OUTSTANDING  CREDIT  ACTIVE  ASLEEP\n"
        "  0       0            yes     yes     yes\n"
        "  1       0            yes     yes     yes\n\n"
        "Tags\n"
        "  FROM  USED  TOTAL  WAITING\n"
        "  wire  0     4096   0\n"
        "  host  0     4096   -\n\n"
        "Drops and faults: none\n"
    )


def test_a_held_lease_shows_with_what_is_parked_behind_it(variant, probe):
    hot = partition_of("hot")
    hold(probe, "hot")
    requests = (
        (probe.udp, "R hot"),
        (probe.tcp, "w hot"),
        (probe.udp, "W hot"),
        (probe.tcp, "R hot"),
    )
    for count, (client, line) in enumerate(requests, 1):
        client().send(line)
        probe.wait_for("parks", count)
    tables = dump(variant.bin_dir, probe.path)
    (row,) = tables["Partitions"]
    # The epochs may move the home.
    owner = int(re.fullmatch(f"{hot} 1 1 ([01]) [01] no no 4 no", row)[1])
    claims = "wire 0 read no", "host 1 write no", "wire 0 write no", "host 0 read no"
    assert without_tags(tables["Parked"]) == [f"{hot} {claim}" for claim in claims]
    assert len({row.split()[1] for row in tables["Parked"]}) == 4
    assert tables["Workers"][owner] == f"{owner} 1 no yes no"
    assert tables["Workers"][1 - owner].startswith(f"{1 - owner} 0 yes yes")
    assert tables["Tags"] == ["wire 3 4096 2", "host 2 4096 -"]

    # Now every worker is hung.
    hold(probe, "other")
    tables = dump(variant.bin_dir, probe.path)
    owners = {int(row[0]): int(row[3]) for row in map(str.split, tables["Partitions"])}
    assert owners == {hot: owner, partition_of("other"): 1 - owner}
    assert tables["Workers"] == ["0 1 no yes no", "1 1 no yes no"]


@pytest.mark.parametrize("partition", [0, PARTITIONS - 1])
def test_the_first_and_last_partitions_show(variant, probe, partition):
    hold(probe, next(str(n) for n in range(100_000) if partition_of(str(n)) == partition))
    assert [row.split()[0] for row in dump(variant.bin_dir, probe.path)["Partitions"]] == [
        str(partition)
    ]


def test_a_long_list_is_cut_short_and_drops_show(variant, probe):
    hold(probe, "hot")
    client = probe.udp()
    for sent in range(1, PARTITION_LIMIT + 4):
        client.send("R hot")
        if sent % 64 == 0:
            probe.wait_for("parks", sent)
    probe.wait_for("drop_partition_full", 3)
    client.socket.send(b"x")
    probe.wait_for("datagram_drop_malformed", 1)
    tables, hot = dump(variant.bin_dir, probe.path), partition_of("hot")
    assert tables["Partitions"][0].endswith(f" {PARTITION_LIMIT} no")
    more = f"{hot} and {PARTITION_LIMIT - LISTED} more"
    assert without_tags(tables["Parked"]) == [f"{hot} wire 0 read no"] * LISTED + [more]
    assert tables["Drops"] == ["datagram_drop_malformed 1", "drop_partition_full 3"]


def test_dumping_under_traffic_loses_nothing(probe):
    finished, keys, batch = threading.Event(), ("a", "b", "c"), 8

    def add(client, key):
        numbers = []
        while not finished.is_set():
            if hasattr(client, "lines"):
                client.send(*[f"W {key} 200"] * batch)
                numbers += client.lines(batch)
            else:
                for _ in range(batch):
                    client.send(f"W {key} 200")
                numbers += [client.message()[1] for _ in range(batch)]
        return list(map(int, numbers))

    with ThreadPoolExecutor(2 * len(keys)) as pool, Control(probe.path) as control:
        adders = {
            key: [pool.submit(add, client, key) for client in (probe.tcp(), probe.udp())]
            for key in keys
        }
        busy_dumps = []

        def dumped_enough():
            *records, last = control.ask(b"dump")
            assert last == "ok"
            shown = {int(n) for n in re.findall(r"partition=(\d+)", " ".join(records))}
            assert shown <= set(map(partition_of, keys))
            busy_dumps.extend(records[:1] if any(r.startswith("parked") for r in records) else ())
            return len(busy_dumps) >= 5

        try:
            wait_until(dumped_enough, "five dumps have shown parked requests")
        finally:
            finished.set()
        for tcp, udp in adders.values():
            numbers = sorted(tcp.result() + udp.result())
            assert numbers == list(range(1, len(numbers) + 1))


def test_a_server_that_will_not_stop_still_answers(variant, tmp_path):
    path = tmp_path / "control"
    with Probe(variant, tmp_path, "--control", path, "--mode", "spread", "--drain", 0) as probe:
        await_socket(path)
        hold(probe, "hot")
        wait_until(lambda: "gateway" in probe.threads(), "the gateway has its thread")
        probe.process.send_signal(signal.SIGTERM)
        wait_until(lambda: "gateway" not in probe.threads(), "the gateway has stopped")
        assert len(dump(variant.bin_dir, path)["Partitions"]) == 1
        probe.tell("open")
        assert probe.process.wait(TIMEOUT) == 0


def test_without_a_server_it_says_what_to_do(bin_dir, tmp_path):
    result = run(bin_dir / "keywayctl", "dump")
    assert (result.returncode, result.stdout) == (2, "")
    assert "start that with --control PATH" in result.stderr
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(tmp_path / "stale"))
    for name, words in ("none", "start one"), ("stale", "start one"), ("x" * 108, "1 to 107 bytes"):
        result = keywayctl(bin_dir, tmp_path / name, "dump")
        assert (result.returncode, result.stdout) == (1, "")
        assert words in result.stderr


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (GREETING + b"new a=1\ndrop new=2 reason=\x1bx count=7\nok\n", 0, "  ?x      7\n"),
        (GREETING + b"drop reason=x count=7\n", 1, "hung up before it had answered"),
        (GREETING + b"error no luck\n", 1, "the server says: no luck"),
        (b"keyway-control 12\n", 1, "speaks control version 12 and this program version 1"),
        (b"220 ready\n", 1, "not a Keyway server's control socket"),
        (b"x" * 2000, 1, "not a Keyway server's control socket"),
    ],
    ids=["later-release", "cut-short", "error", "other-version", "stranger", "endless-line"],
)
def test_other_servers_answers(bin_dir, tmp_path, answer, status, words):
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor(1) as pool:
        listener.bind(str(tmp_path / "mock"))
        listener.listen()
        listener.settimeout(TIMEOUT)
        running = pool.submit(keywayctl, bin_dir, tmp_path / "mock", "dump")
        with listener.accept()[0] as peer:
            peer.sendall(answer)
            peer.shutdown(socket.SHUT_WR)
            result = running.result()
    assert result.returncode == status
    assert words in (result.stderr if status else result.stdout)
    assert not (status and result.stdout)
