"""--metrics: what Prometheus gets, and scrapers that misbehave."""

import contextlib
import re
import socket
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote_to_bytes

import pytest

from binary_client import Op, packet
from memcached_client import Client
from runtime_probe import program
from server import BUILD, LOOPBACK, TIMEOUT, free_port, run, wait_until
from variants import on_soft
from watched import Keywayctl

CLIENTS = 8


def http(port, request):
    """The whole response."""
    with socket.create_connection((LOOPBACK, port), TIMEOUT) as client:
        client.sendall(request)
        with client.makefile("rb") as file:
            return file.read()


class Page:
    def __init__(self, text):
        self.text = text
        self.types = dict(re.findall(r"^# TYPE (\w+) (\w+)$", text, re.MULTILINE))
        samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
        self.values = {name: float(value) for name, value in samples}
        assert len(self.values) == len(samples)

    def __getitem__(self, name):
        return self.values[f"keyway_{name}"]

    def check(self):
        result = subprocess.run(
            ["promtool", "check", "metrics"],
            input=self.text,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def scrape(port, host=LOOPBACK):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{host}:{port}/metrics", timeout=TIMEOUT) as response:
        assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        return Page(response.read().decode("ascii"))


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def probe(watch, port):
    return watch("--metrics", port)


def test_promtool_accepts_it_and_it_agrees_with_keywayctl(variant, watch, port):
    probe = watch("--metrics", f"0.0.0.0:{port}" if variant.device == "dpdk" else port)
    tcp, udp = probe.tcp(), probe.udp()
    for _ in range(5):
        assert tcp.ask("r x 1000") == udp.ask("R y") == "0"
    probe.ctl("set workers 3")
    probe.ctl("set slo 1 250us")
    busy = scrape(port, probe.host)
    assert busy["curr_connections"] == busy['gateway_connections{gateway="0"}'] == 1
    probe.ctl("set workers 2")
    probe.settle()

    page, stats = scrape(port, probe.host), probe.ctl.stats()
    page.check()
    assert page[f'info{{application="probe",device="{variant.device}",policy="lease"}}'] == 1
    assert page["requests_total"] == 10
    assert page['slo_seconds{class="1"}'] == 0.00025
    for worker in stats["workers"]:
        labels = f'{{worker="{worker["worker"]}"}}'
        assert page[f"worker_requests_total{labels}"] == worker["requests"]
        assert page[f"worker_active{labels}"] == (worker["worker"] < 2)
    cpu = [page[f'engine_cpu_seconds_total{{engine="{x["engine"]}"}}'] for x in stats["engines"]]
    assert 0 < sum(cpu) <= page.values["process_cpu_seconds_total"]
    for kind in "queue_delay", "ring_delay", "latency":
        histogram = stats["classes"][1][kind]
        assert page.types[f"keyway_{kind}_seconds"] == "histogram"
        assert page[f'{kind}_seconds_count{{class="1"}}'] == histogram["count"]
        assert page[f'{kind}_seconds_sum{{class="1"}}'] == pytest.approx(histogram["sum_ns"] / 1e9)
        below = 0
        for bucket in histogram["buckets"]:
            below += bucket["count"]
            end = f"{bucket['below_ns'] / 1e9:.9f}"
            assert page[f'{kind}_seconds_bucket{{class="1",le="{end}"}}'] == below
    assert page['queue_delay_seconds_bucket{class="1",le="+Inf"}'] == 5

    fell = {
        name.partition("{")[0]
        for name, old in busy.values.items()
        if page.values.get(name, old) < old
    }
    assert fell >= {"keyway_curr_connections", "keyway_active_workers"}
    assert {page.types[name] for name in fell} == {"gauge"}
    reference = (BUILD / "gen/abi-reference.md").read_text().splitlines()
    gauges = [re.search(r"[A-Za-z_]+", line)[0].lower() for line in reference if "Gauge:" in line]
    assert {page.types[f"keyway_{name}"] for name in gauges} == {"gauge"}


@on_soft
def test_keys_are_escaped_wherever_they_show(start, tmp_path, port):
    control = tmp_path / "control"
    server = start("keyway-memcached", "--control", control, "--metrics", port, "-vv")
    ctl = Keywayctl(server.variant.bin_dir, control)
    nasty, long = b'\x1b[2J\x9b\x07\xff"} 1\n\\%41\0', b"\x01" * 250
    keys = {nasty: "%1B[2J%9B%07%FF%22}%201%0A%5C%2541%00", long: "%01" * 96}
    assert unquote_to_bytes(keys[nasty]) == nasty

    with Client(server) as client:

        def shown(read):
            """Binary gets of both, until both are in what `read` gives."""

            def attempt():
                for key in [*keys] * 20:
                    client.send(packet(Op.GET, key))
                    client.read(int.from_bytes(client.read(24)[8:12], "big"))
                text = read()
                return all(escaped in text for escaped in keys.values()) and text

            text = wait_until(attempt, "both keys show")
            assert re.fullmatch(r"[ -~\n]*", text)
            return text

        assert f"{keys[long]}...\n" in shown(lambda: ctl("stats"))
        assert f"{keys[nasty]}\n" in shown(lambda: ctl("top --frames 1"))
        shown(lambda: str(ctl.stats()["hot_partitions"]))
        Page(shown(lambda: scrape(port).text)).check()
    assert re.fullmatch(r"[ -~\n]*", server.output())


@on_soft
def test_other_requests(probe, port):
    for request, status in (
        (b"GET /metrics?name=x HTTP/1.0\n\n", 200),
        (b"GET / HTTP/1.1\r\n\r\n", 404),
        (b"GET /metricsx HTTP/1.1\r\n\r\n", 404),
        (b"POST /metrics HTTP/1.1\r\n\r\n", 405),
        (b"GET /metrics\r\n\r\n", 400),
        (b"\0\xff\n\n", 400),
        (b"\n\n", 400),
        (b"GET /metrics HTTP/1.1\r\n".ljust(8192, b"x"), 431),
    ):
        head, body = http(port, request).split(b"\r\n\r\n", 1)
        assert head.startswith(b"HTTP/1.1 %d " % status)
        assert b"\r\nContent-Length: %d\r\n" % len(body) in head
    assert re.fullmatch(
        rb"HTTP/1.1 200 OK\r\n(.+\r\n)+\r\n", http(port, b"HEAD /metrics HTTP/1.1\n\n")
    )
    # A bare port is only on 127.0.0.1, so another loopback address is still free.
    with socket.socket() as other:
        other.bind(("127.0.0.2", port))


@on_soft
def test_slow_scrapers_and_a_hung_worker_block_nothing(probe, port):
    probe.tell("shut")
    probe.tcp().send("H x")
    probe.wait_for("at_gate", 1)
    with contextlib.ExitStack() as stack:
        slow = [
            stack.enter_context(socket.create_connection((LOOPBACK, port), TIMEOUT))
            for _ in range(CLIENTS + 1)
        ]
        assert slow[0].recv(1) == b"", "the ninth takes the first one's place"
        deaf = stack.enter_context(socket.socket())
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        deaf.connect((LOOPBACK, port))
        deaf.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
        slow[-1].sendall(b"GET /met")
        assert scrape(port)["host_tags_used"] == 1
        assert probe.tcp().ask("W y") == "1"
        assert slow[-1].recv(1) == b"", "its time runs out"


@on_soft
def test_no_scrape_fails_across_upgrades(probe, port):
    done = threading.Event()

    def keep_scraping():
        seen = [0]
        while not done.wait(0.005):
            seen.append(scrape(port)["upgrades_total"])
        return seen

    with ThreadPoolExecutor() as pool:
        scraper = pool.submit(keep_scraping)
        try:
            assert "cannot upgrade" in probe.ctl.refusal(
                f"upgrade {probe.heir('--exclusion key --policy flow')}"
            )
            probe.upgrade()
            probe.upgrade()
        finally:
            done.set()
    assert scraper.result() == sorted(scraper.result())
    assert scrape(port)["upgrades_total"] == 2


@on_soft
def test_a_scraper_that_the_old_process_accepted_is_sent_to_the_new_one(probe, port):
    def answer_across_an_upgrade():
        """Empty if the old process gave up on the scraper, which it does after half a second."""
        with socket.create_connection((LOOPBACK, port), TIMEOUT) as early:
            scrape(port)  # connections are accepted in order
            probe.upgrade()
            with contextlib.suppress(ConnectionError):
                early.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
                return early.recv(1000)
        return b""

    answer = wait_until(answer_across_an_upgrade, "the old process answers")
    assert answer.startswith(b"HTTP/1.1 307 Temporary Redirect\r\nLocation: /metrics\r\n")


def test_bad_addresses(bin_dir, port):
    def refusal(address):
        result = run(program(bin_dir), "-p", free_port(), "--metrics", address)
        assert result.returncode != 0
        return result.stderr

    for address in "0", "65536", "localhost", ":9100", "127.0.0.1:", "::1", "127.0.0.1:1,2":
        assert "metrics must be PORT or HOST:PORT, with a port from 1" in refusal(address)
    with socket.create_server((LOOPBACK, port)):
        assert f"metrics: cannot listen on TCP port {port} of 127.0.0.1: " in refusal(port)
