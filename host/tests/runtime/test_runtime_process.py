"""Starting, listening, idling and stopping."""

import os
import pwd
import re
import signal
import socket
from collections import Counter
from pathlib import Path

import pytest

import kw_abi
from runtime_probe import HEADER, Probe, Tcp, program
from server import LOOPBACK, TIMEOUT, free_port, run, wait_until
from variants import KeywayServer, on_loopback

DOCS = Path(__file__).parents[3] / "docs"


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def assert_refused(bin_dir, args, words):
    result = run(program(bin_dir), *args)
    assert result.returncode == 1
    assert result.stdout == ""
    assert re.fullmatch(f"probe: .*{re.escape(words)}.*\n", result.stderr)


@pytest.mark.parametrize(
    "name",
    [
        "admission_test",
        "inbox_test",
        "lookahead_test",
        "pace_test",
        "scheduler_test",
        "sender_test",
    ],
)
def test_unit(bin_dir, name):
    result = run(program(bin_dir, name))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("--port 65536", "port must be a number from 0 to 65535, not '65536'"),
        ("--port 0", "nothing to serve"),
        ("--udp-port -1", "udp-port must be a number"),
        ("--threads 4x", "threads must be a number from 1"),
        ("--threads 65", "64"),
        ("--depth 33", "depth must be a number from 1 to 32, or auto, not '33'"),
        ("--policy fair", "policy must be lease, key, flow, steal or central, not 'fair'"),
        ("--min-threads 5", "min-threads 5 is more than threads 4"),
        ("--epoch 5", "epoch must be a whole number of us, ms or s, from 100us to 1s, not '5'"),
        ("--epoch 99us", "epoch must be"),
        ("--epoch 18446744074s", "epoch must be"),
        ("--pcie-jitter 18446744073709551616", "pcie-jitter must be a number"),
        ("--user", "user needs a value"),
        ("--colour blue", "there is no option 'colour'"),
        ("--device abacus", "abacus"),
        ("--listen 127.0.0.1,", "listen must be addresses or names"),
        ("--address 192.0.2.1", "address must be an IP address and a prefix length"),
        ("--address 192.0.2.1/33", "address must be an IP address and a prefix length"),
        ("--address 192.0.2.1/24 --address 192.0.2.2/24", "given twice for IPv4"),
        ("--device sim --address 2001:db8::1/64", "address needs a wire"),
        ("--device sim --wire kw0", "wire needs an address"),
        ("--mac 03:00:00:00:00:01", "mac must be a unicast MAC address"),
        ("--mac 02:00:00:00:00", "mac must be a unicast MAC address"),
        ("--firmware {tmp}/none", "none: No such file or directory"),
        ("--firmware {tmp}", "Is a directory"),
        ("--firmware /dev/zero", "too large to be a firmware image"),
        ("--firmware /dev/null", "firmware"),
        ("--remote {tmp}/no/socket", "cannot open the remote socket: No such file"),
    ],
)
def test_a_bad_option_gets_one_line(bin_dir, tmp_path, args, words):
    words_of_args = [word.format(tmp=tmp_path) for word in args.split()]
    assert_refused(bin_dir, ["-p", free_port(), *words_of_args], words)


@pytest.mark.parametrize(("flag", "protocol"), [("-p", "TCP"), ("-U", "UDP")])
@on_loopback
def test_a_busy_port_gets_one_line(variant, flag, protocol):
    with KeywayServer(variant, program(variant.bin_dir)) as first:
        words = f"{protocol} port {first.port} of 127.0.0.1: Address already in use"
        assert_refused(
            variant.bin_dir, [*variant.flags, flag, first.port, "--ready-message", "ready"], words
        )


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_loaded_server_cleanly(variant, tmp_path, how):
    with Probe(variant, tmp_path, "--ready-message", "ready") as probe:
        probe.tell("post x 5000")
        for _ in range(10):
            probe.tcp().send(*["R x 2000"] * 200, "W unfinished")
            probe.udp().send("M 20000 x y x")
            probe.udp().send("U x", "M 20000 y x")
        probe.wait_for("tag_waits", 1)
        probe.stop(how)
        assert probe.output() == "ready\nfinished\n"


def test_open_connections_end_before_the_application_finishes(variant, tmp_path):
    with Probe(variant, tmp_path) as probe:
        assert probe.tcp().ask("N") == probe.tcp().ask("N") == "OK"
        probe.stop()
    assert probe.output() == "finished\n"


@pytest.mark.parametrize("second", ["127.0.0.2", "::1"])
@on_loopback
def test_each_listed_address_is_served(variant, tmp_path, second):
    if second == "::1" and not has_ipv6():
        pytest.skip("this machine has no IPv6 loopback address")
    args = ["--listen", f"localhost,{LOOPBACK}", "--listen", second]
    with Probe(variant, tmp_path, *args) as probe:
        replies = []
        for probe.host in (LOOPBACK, second):
            probe.address = (probe.host, probe.port)
            replies += [probe.tcp().ask("W x"), probe.udp().ask("W x"), probe.udp().ask("U x")]
        assert replies == list("123456")
        with pytest.raises(ConnectionRefusedError):
            Tcp(socket.create_connection(("127.0.0.3", probe.port)))


@on_loopback
def test_a_wildcard_socket_replies_from_the_address_that_was_asked(variant, tmp_path):
    # The namespace keeps the wildcard off this machine's other interfaces.
    inside = ["unshare", "--user", "--map-root-user", "--net"]
    if run(*inside, "ip", "link", "set", "lo", "up").returncode != 0:
        pytest.skip("this machine allows no network namespace")
    prefix = [*inside, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    with Probe(variant, tmp_path, "--listen", "0.0.0.0", prefix=prefix) as probe:
        enter = ["nsenter", "--preserve-credentials", "--user", "--net", "--target", probe.pid]
        for line in (b"W x\n", b"U x\n"):
            client = (
                "import socket\n"
                "client = socket.socket(type=socket.SOCK_DGRAM)\n"
                f"client.settimeout({TIMEOUT // 2})\n"
                f"client.sendto({HEADER.pack(1, 0, 1) + line!r}, ('127.0.0.9', {probe.port}))\n"
                "print(client.recvfrom(100)[1][0])"
            )
            assert run("python", "-c", client, prefix=enter).stdout == "127.0.0.9\n"


def test_root_becomes_the_named_user(variant):
    if os.geteuid() != 0:
        pytest.skip("only root changes user")
    assert_refused(variant.bin_dir, ["-p", free_port(), "--user", "no-such"], "no user 'no-such'")
    # LeakSanitizer cannot inspect a process that has changed user.
    prefix = ["env", "ASAN_OPTIONS=detect_leaks=0"]
    with KeywayServer(
        variant, program(variant.bin_dir), "--user", "nobody", prefix=prefix
    ) as server:
        client = Tcp(server.connect())
        assert client.ask("W x") == "1"
        client.close()
        for status in Path(f"/proc/{server.pid}/task").glob("*/status"):
            uids = re.search(r"Uid:(.*)", status.read_text())[1].split()
            assert uids == [str(pwd.getpwnam("nobody").pw_uid)] * 4


@pytest.mark.devices("soft", "sim", reason="its port has no interrupt, so the card only naps")
def test_an_idle_server_ticks_and_its_engines_sleep(variant, tmp_path):
    if "dedicated" in variant.options:
        pytest.skip("dedicated threads spin")

    def sleeps(probe):
        """How often each thread of engines has slept, by its name. None if one is awake."""
        texts = {
            name: text
            for name, text in probe.threads().items()
            if re.match("worker|gateway|card|engines", name)
        }
        if texts and all("S (sleeping)" in text for text in texts.values()):
            return Counter({n: int(re.search(r"\nvol.*\s(\d+)", t)[1]) for n, t in texts.items()})
        return None

    with Probe(variant, tmp_path) as probe:
        assert probe.tcp().ask("W x") == "1"
        assert probe.udp().ask("U x") == "2"
        probe.wait_for("ticks", probe.stat("ticks") + 1)

        def sleep_through_a_tick():
            before = sleeps(probe)
            probe.wait_for("ticks", probe.stat("ticks") + 1)
            after = sleeps(probe)
            # A shared thread has the epochs too, which end once a second.
            return (
                before
                and after
                and all(
                    name.startswith("engines") and count <= 4
                    for name, count in (after - before).items()
                )
            )

        wait_until(sleep_through_a_tick, "the engines sleep through a tick", timeout=20)


def test_every_counter_is_documented(variant, tmp_path):
    with Probe(variant, tmp_path, "--threads", 2) as probe:
        assert probe.tcp().ask("N") == "OK"
        counters = probe.tell("stats")
    assert counters.pop("worker_0_requests") + counters.pop("worker_1_requests") == 1
    card = {counter.name.lower() for counter in kw_abi.CounterId}
    assert card <= counters.keys()
    own = (
        counters.keys()
        - card
        - {"at_gate", "violations", "ticks", "ended_connections", "ended_frames"}
    )
    patterns = {re.sub(r"^busy_us_.*", "busy_us_ENGINE", re.sub(r"_\d+_", "_N_", n)) for n in own}
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    assert patterns - set(re.findall(r"`(\w+)`", manual)) == set()
