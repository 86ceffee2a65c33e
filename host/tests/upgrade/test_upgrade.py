"""Live upgrades: what passes to the new process, and that the old one outlives any failure."""

import contextlib
import hashlib
import os
import re
import select
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from binary_client import Op, packet
from line_server import Client as LineClient
from memcached_client import MB, Client, DatagramClient, hit, lines, store
from runtime_probe import pattern, program
from server import SANITIZER_REPORT, TIMEOUT, free_port, run, wait_until
from upgradable import MEMCACHED_FORMAT, Upgradable, has_ended
from variants import hands_over, on_soft


@pytest.fixture
def serve(variant, tmp_path):
    with contextlib.ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(
            Upgradable(variant, tmp_path, *args, **options)
        )


def wait_for_deferrals(server):
    server.wait_until_stalled()
    # On one thread, the gateway submits a whole pipeline before any of it runs.
    assert (
        server.variant.device != "soft" or server.variant.options or server.counters()["deferrals"]
    )


def count_up(server, key, done):
    """Pipelines increments, and checks that each took effect exactly once."""
    with Client(server) as client:
        client.set(key, b"0")
        total = 0
        while not done.is_set():
            client.send(lines(b"incr %s 1" % key, b"get " + key) * 8)
            for number in range(total + 1, total + 9):
                reply = lines(b"%d" % number) + hit(key, b"%d" % number) + b"END\r\n"
                assert client.read(len(reply)) == reply
            total += 8
    return total


def count_up_by_datagram(server, key, done):
    with DatagramClient(server) as client:
        assert client.ask(store(key, b"0")) == b"STORED\r\n"
        total = 0
        while not done.is_set():
            total += 1
            assert client.ask(lines(b"incr %s 1" % key)) == lines(b"%d" % total)
    return total


def count_up_by_connection(server, key, done):
    total = 0
    with Client(server) as client:
        client.set(key, b"0")
    while not done.wait(0.002):
        total += 1
        with Client(server) as client:
            assert client.ask(lines(b"incr %s 1" % key)) == b"%d" % total
    return total


@contextlib.contextmanager
def load(server):
    loops = [count_up, count_up, count_up_by_datagram, count_up_by_connection]
    done = threading.Event()
    with ThreadPoolExecutor(len(loops)) as pool:
        totals = [pool.submit(loop, server, b"n%d" % i, done) for i, loop in enumerate(loops)]

        def goes_on():
            goal = server.counters()["requests"] + 100
            wait_until(
                lambda: any(t.done() for t in totals) or server.counters()["requests"] >= goal,
                "more requests are served",
            )

        try:
            goes_on()
            yield goes_on
            goes_on()
        finally:
            done.set()
        assert all(total.result() > 0 for total in totals)


@hands_over
@pytest.mark.concurrent
def test_under_load_no_request_fails_and_no_item_is_lost(serve):
    server = serve("keyway-memcached")
    items = {b"key%d" % i: b"%d" % i * (i % 300) for i in range(300)}
    with Client(server) as idle:
        assert idle.exchange(b"".join(store(*item) for item in items.items())).count(b"\n") == 300
        before = idle.exchange(b"mg key1 c f s\r\n")
        with load(server) as goes_on:
            for _ in range(3):
                assert server.upgrade() >= 3
                goes_on()
        assert idle.get_many(items) == items
        assert idle.exchange(b"mg key1 c f s\r\n") == before
        assert idle.stats()["pid"] == server.serving
        idle.wait_for_free_tags()
        assert idle.stats(b"keyway")["upgrades"] == 3
    server.stop()
    assert has_ended(server.serving)
    assert (server.output(), server.control.exists()) == ("", False)


@hands_over
def test_a_full_cache_goes_on_evicting_and_expiring(serve):
    server = serve("keyway-memcached", "-m", 4)
    with Client(server) as client:
        for number in range(160):
            client.set(b"key%d" % number, bytes([number]) * 50_000)
            if number == 100:
                client.set(b"brief", b"", exptime=1)
                server.upgrade()
        kept = client.get_many([b"key%d" % number for number in range(160)])
        assert 60 < len(kept) < 84
        assert b"key159" in kept
        assert all(value == bytes([int(key[3:])]) * 50_000 for key, value in kept.items())
        wait_until(lambda: client.get(b"brief") is None, "the item has expired")


@hands_over
def test_a_request_may_be_cut_anywhere(serve):
    server = serve("keyway-memcached")
    value = os.urandom(200_000)
    binary_noop = b"\x80\x0a" + bytes(22)
    long_get = b"get" + b" absent" * 160_000 if server.variant.device == "soft" else b"get absent"
    cases = [
        (b"se", b"t a 0 0 1\r\nx\r\n", b"STORED\r\n"),
        (store(b"b", value)[:150_000], store(b"b", value)[150_000:], b"STORED\r\n"),
        (binary_noop + binary_noop[:9], binary_noop[9:], (b"\x81" + binary_noop[1:]) * 2),
        (long_get, b" b\r\n", hit(b"b", value) + b"END\r\n"),
        (
            b"set c 0 0 %d\r\n" % (2 * MB) + bytes(MB),
            bytes(MB) + b"\r\nmn\r\n",
            b"SERVER_ERROR object too large for cache\r\nMN\r\n",
        ),
    ]
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(server)) for _ in cases]
        for client, (start, _, _) in zip(clients, cases, strict=True):
            client.send(start)
        server.wait_for("bytes_read", sum(len(start) for start, _, _ in cases))
        assert server.upgrade() == len(cases)
        for client, (_, rest, reply) in zip(clients, cases, strict=True):
            client.send(rest)
            assert client.read(len(reply)) == reply


@hands_over
@pytest.mark.parametrize("order", ["connection", "key"])
def test_a_client_that_does_not_read_keeps_its_replies_and_its_requests(serve, order):
    server = serve("keyway-memcached", "--order", order, "-t", 1)
    value = os.urandom(300_000)
    with Client(server) as slow, Client(server) as ended:
        slow.set(b"large", value)
        slow.set(b"n", b"0")
        slow.send((b"get large\r\n" * 60 + b"incr n 1\r\n") * 3)
        ended.send(b"get large\r\n" * 60)
        ended.socket.shutdown(socket.SHUT_WR)
        wait_for_deferrals(server)
        reply = hit(b"large", value) + b"END\r\n"
        for number in 1, 2, 3:
            assert server.upgrade() == 2
            assert all(slow.read(len(reply)) == reply for _ in range(60))
            assert slow.line() == b"%d" % number
        assert ended.read() == reply * 60


@on_soft
def test_a_new_order_holds_for_the_requests_that_are_inherited(serve, variant):
    by_key = ("--key-order", "allowed", "--order", "key")
    server = serve(program(variant.bin_dir), "--upgrade-format", 1, "--threads", 1, *by_key)
    with server.connect() as connection, connection.makefile("rb") as replies:
        # T writes b in a second step, which only the connection's order keeps before the read.
        connection.sendall(b"B x 300000\n" * 60 + b"T a b\nR c\n")
        wait_for_deferrals(server)
        server.upgrade(server.with_flags("--order", "connection"))
        connection.sendall(b"R b\n")
        assert all(replies.read(300_000) == pattern(300_000) for _ in range(60))
        assert [int(replies.readline()) for _ in range(4)] == [1, 1, 0, 1]


@on_soft
def test_a_reply_of_many_parts_may_be_cut(serve):
    server = serve("keyway-memcached")
    keys = [b"%05d" % number + b"/" * 200 for number in range(20_000)]
    value = os.urandom(100_000)

    with Client(server) as dump, Client(server) as multi_get, Client(server) as quiet:
        dump.send(b"".join(store(key, b"", suffix=b" noreply") for key in keys))
        dump.set(b"large", value)
        cas = int(dump.ask(b"mg large c\r\n").removeprefix(b"HD c"))
        gets = packet(Op.GETQ, b"large") + packet(Op.GETQ, b"absent")
        dump.send(b"lru_crawler metadump all\r\n")
        multi_get.send(b"get" + b" large absent" * 150 + b"\r\n")
        quiet.send(gets * 150 + packet(Op.NOOP))
        server.wait_until_stalled()
        assert server.upgrade() == 3
        written = server.counters()["bytes_written"]

        reply = hit(b"large", value) * 150 + b"END\r\n"
        assert multi_get.read(len(reply)) == reply
        found = b"\x81" + packet(Op.GETQ, b"", value, bytes(4), cas=cas)[1:]
        reply = found * 150 + b"\x81" + packet(Op.NOOP)[1:]
        assert quiet.read(len(reply)) == reply
        assert server.counters()["bytes_written"] > written + len(reply)

        requests = server.counters()["requests"]
        listed = [line.split()[0] for line in dump.lines_until(b"END\r\n")]
        assert sorted(listed) == [b"key=" + key.replace(b"/", b"%2F") for key in [*keys, b"large"]]
        assert server.counters()["requests"] > requests


@hands_over
def test_transactions_that_wait_for_a_slow_client_still_hold_every_lease(serve, variant):
    server = serve(program(variant.bin_dir, "bank"), "--upgrade-format", 1, "--threads", 1)
    with server.connect() as connection, connection.makefile("rb") as replies:
        connection.sendall(b"B a b c\n" * 200)
        wait_for_deferrals(server)
        server.upgrade()
        assert all(replies.readline().strip() == b"0" for _ in range(200))
        counters = server.counters()
        assert counters["transactions"] == counters["requests"] > 0
        assert counters["holds"] >= 2 * counters["transactions"]


@hands_over
def test_a_suspended_request_finishes_first(serve):
    server = serve("keyway-spin", "-t", 1)
    with server.connect() as first, server.connect() as second:
        clients = [LineClient(end).send(*["none yield 2000"] * 100) for end in (first, second)]
        server.wait_for("preemptions_by_yield", 1)
        server.upgrade()
        assert all(client.line().startswith("done ") for client in clients for _ in range(100))


@on_soft
def test_more_connections_than_one_message_carries_go_to_other_gateways(serve):
    server = serve("keyway-memcached", "-c", 600)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(server)) for _ in range(600)]
        server.wait_for("curr_connections", 600)
        # So much that the server is still sending when the new process gives up.
        large = store(b"large", bytes(900_000))
        clients[0].send(large[:-2])
        server.wait_for("bytes_read", len(large) - 2)
        cramped = server.script(f'ulimit -n 300; exec {server.program} "$@" -c 10')
        assert "too many descriptors for the limit (ulimit -n)" in server.refusal(cramped)
        assert server.upgrade(server.with_flags("--gateways", 3, "-t", 2)) == 600
        assert clients[0].ask(large[-2:]) == b"STORED"
        assert all(client.ask(b"mn\r\n") == b"MN" for client in clients)
        assert clients[0].stats(b"keyway")["gateway_2_connections"] == 200
        with Client(server) as one_more:
            assert one_more.line() == b"ERROR Too many open connections"


@on_soft
def test_whatever_the_new_program_does_the_old_one_serves_on(serve, variant):
    server = serve("keyway-memcached")
    not_a_program = server.directory / "text"
    not_a_program.write_text("text")
    not_a_program.chmod(0o755)
    false_heir = server.false_heir
    failures = [
        (lambda: server.directory / "absent", "cannot run .*: No such file or directory"),
        (lambda: not_a_program, "cannot start it: Exec format error"),
        (lambda: server.script("exit 3"), "it exited with status 3; see the server's stderr"),
        (lambda: variant.bin_dir / "keyway-spin", "it is keyway-spin, and this server is keyway-m"),
        (lambda: server.with_flags("-m", 32), "its memory-limit is not that of the server's cache"),
        (lambda: server.with_flags("--firmware", "absent"), "cannot read the firmware absent"),
        (lambda: server.script(f'{server.program} "$@"; exit'), "must start that with exec"),
        (lambda: server.script(f'{server.program} "$@" &'), "must start that with exec"),
        (lambda: false_heir("start", "babbles"), "it is not a Keyway server"),
        (
            lambda: false_heir("state", "is-newer"),
            "handover version 2, and this server has version",
        ),
        (
            lambda: false_heir("state", "hangs", 7),
            "format version 7, and this server has version 2",
        ),
        (lambda: false_heir("offer", "crashes"), "it ended: Killed"),
        (lambda: false_heir("state", "crashes"), "it ended: Killed"),
        (lambda: false_heir("state", "declines"), "it would rather not"),
        (lambda: false_heir("state", "hangs"), "it gave no answer in time"),
    ]
    with Client(server) as client, load(server) as goes_on:
        client.set(b"key", b"value")
        for new_program, cause in failures:
            assert re.search(cause, server.refusal(new_program()))
            goes_on()
        assert client.stats()["pid"] == server.pid
        children = Path(f"/proc/{server.pid}/task").glob("*/children")
        assert [path.read_text() for path in children if path.read_text()] == []
        server.upgrade()
        assert client.get(b"key") == b"value"


@on_soft
def test_the_new_program_cannot_change_what_it_inherits(serve, tmp_path):
    server = serve("keyway-memcached")
    bystander = tmp_path / "bystander"
    bystander.touch()
    for flag, value in [
        ("--port", free_port()),
        ("--udp-port", 0),
        ("--listen", "127.0.0.2"),
        ("--unix-socket", tmp_path / "socket"),
        ("--control", bystander),
        ("--device", "sim"),
    ]:
        assert f"its {flag} is not the server's" in server.refusal(server.with_flags(flag, value))
    metrics = ("127.0.0.1", free_port())
    same = ("--port", server.address[1], "--device", "soft")
    server.upgrade(server.with_flags(*same, "--metrics", f"127.0.0.1:{metrics[1]}"))
    moved = server.with_flags("--metrics", f"127.0.0.2:{metrics[1]}")
    assert "its --metrics is not the server's" in server.refusal(moved)
    socket.create_connection(metrics, TIMEOUT).close()
    server.stop()
    assert (bystander.exists(), server.control.exists()) == (True, False)


@on_soft
def test_a_real_program_of_another_format_is_refused(serve, variant):
    server = serve(program(variant.bin_dir), "--upgrade-format", 1)
    refusal = server.refusal(server.with_flags("--upgrade-format", 2))
    assert refusal.endswith("it has format version 2, and this server has version 1")
    assert refusal.partition("the server says: ")[2] in server.output()


@on_soft
def test_a_request_that_does_not_finish_stops_the_upgrade(serve):
    server = serve("keyway-spin", "-t", 2)
    with server.connect() as stuck, server.connect() as other:
        stuck.sendall(b"none plain 60000000\n")
        server.wait_for("dispatches", 1)
        assert "some requests did not finish in 2 seconds" in server.refusal(server.program)
        assert LineClient(other).ask("none plain 0").startswith("done ")
        server.stop(signal.SIGINT)


@on_soft
def test_a_server_that_cannot_hand_over_says_so(serve, tmp_path):
    server = serve("keyway-rocksdb", "--dir", tmp_path / "data", udp=False)
    assert "cannot hand its state to another process" in server.refusal(server.program)


@pytest.mark.devices("dpdk", reason="it is about that device")
def test_a_dpdk_port_is_not_handed_over(serve):
    server = serve("keyway-memcached")
    assert "DPDK cannot pass a port to another process" in server.refusal(server.program)
    with Client(server) as client:
        client.set(b"key", b"value")


@on_soft
@pytest.mark.parametrize(
    ("victim", "how", "status"),
    [
        ("pid", signal.SIGINT, 0),
        ("serving", signal.SIGTERM, 0),
        ("serving", signal.SIGKILL, 128 + signal.SIGKILL),
        ("pid", signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_the_first_process_stands_in_for_the_one_that_serves(
    variant, tmp_path, victim, how, status
):
    server = Upgradable(variant, tmp_path, "keyway-memcached")
    try:
        server.upgrade()
        server.upgrade()
        assert "keyway-memcached (deleted)" not in Path(f"/proc/{server.pid}/maps").read_text()
        heir = os.pidfd_open(server.serving)
        os.kill(getattr(server, victim), how)
        assert server.process.wait(TIMEOUT) == status
        assert select.select([heir], [], [], TIMEOUT)[0]
        os.close(heir)
        assert ("ended: Killed" in server.output()) == (status > 0)
    finally:
        server._end(signal.SIGKILL)
    assert not SANITIZER_REPORT.search(server.output()), server.output()


def test_a_daemon_keeps_its_pid_file_and_its_unix_socket(bin_dir, tmp_path):
    control, path, pid_file = (tmp_path / name for name in ("control", "socket", "pid"))
    memcached = bin_dir / "keyway-memcached"
    assert run(memcached, "-d", "-P", pid_file, "-s", path, "--control", control).returncode == 0
    pid = int(pid_file.read_text())
    first = os.pidfd_open(pid)
    try:
        # By a relative path, from another directory than the server's.
        upgrade = ("env", "-C", bin_dir, "./keywayctl", "--control", control, "upgrade")
        assert run(*upgrade, "keyway-memcached").returncode == 0
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(path))
            client.sendall(b"mn\r\n")
            assert client.recv(100) == b"MN\r\n"
        assert int(pid_file.read_text()) == pid
    finally:
        signal.pidfd_send_signal(first, signal.SIGTERM)
        assert select.select([first], [], [], TIMEOUT)[0]
        os.close(first)
    assert list(tmp_path.iterdir()) == []


def test_bad_usage(bin_dir, tmp_path):
    for args, words in [
        (("upgrade",), "upgrade needs a PROGRAM"),
        (("upgrade", "a", "b"), "unexpected argument 'b'"),
        (("upgrade", "a"), "start that with --control PATH"),
    ]:
        result = run(bin_dir / "keywayctl", *args)
        assert result.returncode == 2
        assert words in result.stderr
    result = run("env", "KEYWAY_HANDOVER=77", bin_dir / "keyway-memcached", "-p", free_port())
    assert result.returncode == 1
    assert "KEYWAY_HANDOVER is for a server to set" in result.stderr


def test_the_format_version_changes_with_the_layouts():
    """If this fails, raise STORE_FORMAT or PROTOCOL_FORMAT, and then record the new pair."""
    passed_on = (
        "state|phase|protocol|text_request|text_action|text_message|binary_request|binary_action"
        "|command|verb|detour|dump|report|header|partition|hand|rent|rent_group|heap_state"
        "|heap_piece|heap_claim|hole|item|item_state"
    )
    definition = re.compile(rf"^(?:struct|enum) (?:{passed_on}) {{(?:.*}};|(?s:.*?)^}};)", re.M)
    sources = sorted((Path(__file__).parents[2] / "apps/memcached").rglob("*.[ch]"))
    text = re.sub(r"//.*", "", "".join(path.read_text() for path in sources))
    layouts = sorted("".join(found.split()) for found in definition.findall(text))
    assert len(layouts) == passed_on.count("|") + 1
    digest = hashlib.sha256("".join(layouts).encode()).hexdigest()[:12]
    assert (MEMCACHED_FORMAT, digest) == (201, "3ec8c326aba7")
