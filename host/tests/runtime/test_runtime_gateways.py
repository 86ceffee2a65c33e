"""Several gateways: how they share connections, limits and transactions."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from runtime_probe import Probe, Tcp, program
from server import TIMEOUT, run, wait_until

HOST_TAGS = 4096
PIPELINE = 128
LARGEST_TRANSACTION = 1024


@pytest.fixture
def open_probe(soft, tmp_path):
    return lambda gateways, *args, **options: Probe(
        soft, tmp_path, "--gateways", gateways, "--mode", "spread", *args, **options
    )


def connect(probe, count, line="N"):
    """Clients that the server has taken in turn, so the first are on gateways 0, 1 and so on."""
    clients = []
    for _ in range(count):
        clients.append(probe.tcp())
        assert clients[-1].ask(line)
    return clients


def shares(probe):
    stats = probe.tell("stats")
    return [stats[f"gateway_{n}_connections"] for n in range(stats["gateways"])]


def transaction(verb, partitions):
    return " ".join([verb, *(f"@{partition}" for partition in partitions)])


def test_connections_are_shared_evenly_under_one_limit(open_probe):
    with open_probe(3, "--conn-limit", 9) as probe:
        clients = connect(probe, 9)
        assert shares(probe) == [3, 3, 3]
        assert probe.tcp().file.read() == b"FULL\n"
        for client in clients[1::3]:
            client.close()
        wait_until(lambda: shares(probe) == [3, 0, 3], "one gateway's clients have gone")
        connect(probe, 3)
        assert shares(probe) == [3, 3, 3]
        assert probe.tcp().file.read() == b"FULL\n"
        names = ("curr_connections", "total_connections", "rejected_connections", "bytes_read")
        assert [probe.stat(name) for name in names] == [9, 12, 2, 24]


def test_a_second_server_is_refused_the_port(bin_dir, open_probe):
    with open_probe(2) as first:
        result = run(program(bin_dir), "-p", first.port, "--gateways", 2)
    assert result.returncode == 1
    assert "Address already in use" in result.stderr


def test_a_unix_socket_feeds_every_gateway(bin_dir, tmp_path, open_probe, monkeypatch):
    path = tmp_path / "socket"
    monkeypatch.setattr(Probe, "_is_bound", lambda *_: path.exists())
    with open_probe(2, "--unix-socket", path) as probe:
        for count in range(1, 5):
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(TIMEOUT)
            connection.connect(str(path))
            probe.clients.append(Tcp(connection))
            assert probe.clients[-1].ask("W k") == str(count)
        assert shares(probe) == [2, 2]
    assert not path.exists()


@pytest.mark.parametrize("threads", [1, 4])
def test_gateways_datagrams_and_tasks_share_the_leases(open_probe, threads):
    with open_probe(4, "--threads", threads) as probe:
        clients, datagrams = connect(probe, 8), probe.udp()
        for client in clients:
            client.send("P hot 20", *["W hot"] * 200)
        seen = [int(datagrams.ask("W hot")) for _ in range(40)]
        for client in clients:
            posted, *counts = map(int, client.lines(201))
            assert posted == 20
            assert counts == sorted(counts)
            seen += counts
        probe.wait_for("tasks", 160)
        assert len(set(seen)) == 1640
        assert clients[3].ask("R hot") == "1800"
        probe.settle()


@pytest.mark.parametrize("gateways", [2, 5])
def test_one_partition_gets_a_quarter_of_all_the_tags(open_probe, gateways):
    with open_probe(gateways) as probe:
        clients = connect(probe, 5 * gateways)
        probe.tell("shut")
        probe.udp().send("H hot")
        probe.wait_for("at_gate", 1)
        for client in clients:
            client.send(*["R hot"] * PIPELINE)
        probe.wait_for("host_tags_used", HOST_TAGS // 4)
        probe.wait_for("tag_waits", gateways)
        connect(probe, gateways)
        assert probe.stat("host_tags_used") == HOST_TAGS // 4
        probe.tell("open")
        assert all(client.lines(PIPELINE) == ["1"] * PIPELINE for client in clients)
        probe.settle()


def test_the_largest_transaction_fits_on_each_of_the_most_gateways(open_probe):
    with open_probe(16, name="bank") as bank:
        clients = connect(bank, 16, "S @0")
        for client in clients:
            client.send(transaction("T", range(LARGEST_TRANSACTION)), transaction("S", [1, 2]))
        for client in clients:
            status, total = client.lines(2)
            assert status == "OK"
            assert int(total) in range(2, 33, 2)
        assert clients[5].ask("S @1023") == "16"
        assert bank.stat("lent_transactions") == 15
        bank.settle()


def test_transactions_of_all_sizes_from_all_gateways_keep_the_sum(open_probe):
    def work(number, client):
        for size in [2, 100, 3, 200]:
            order = range(size) if number % 2 else reversed(range(size))
            assert client.ask(transaction("T", order)) == "OK"
            assert client.ask(transaction("S", range(200))) == "0"

    with open_probe(4, name="bank") as bank, ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8), connect(bank, 8, "S @0")))
        assert bank.stat("transactions") == 64
        bank.settle()


def test_lent_transactions_outlast_their_clients_and_stop_with_the_server(open_probe):
    large = transaction("T", range(600))
    with open_probe(3, name="bank") as bank:
        holder, *others = connect(bank, 6, "S @0")
        bank.tell("shut")
        holder.send("H @300")
        bank.wait_for("at_gate", 1)
        for client in others:
            client.send(large)
        bank.wait_for("lent_transactions", 4)
        for client in others:
            client.vanish()
        bank.settle()

        for client in connect(bank, 9, "S @0"):
            client.send(*[large] * 10)
        bank.wait_for("lent_transactions", 6)
        bank.stop(signal.SIGINT)
        assert bank.output() == "finished\n"
