"""What a given -m buys and costs: hits on Zipf loads, and resident memory."""

import contextlib
import re
import socket
from pathlib import Path

import pytest

from memcached_client import MB, Client, lines, store
from server import BUILD, run, wait_until
from variants import KeywayServer

LOAD = BUILD / "meson/host/bench/cache/cache-load"
FIXED_OVERHEAD = {"soft": 24 * MB, "sim": 24 * MB, "dpdk": 64 * MB}  # as docs/memcached.md states

WIDE = "96000 16 65536 48000"

# Rows of `make bench-cache` at -m 16, with the hit ratios that it measured for memcached 1.6.18.
LOADS = {
    "1k": ("0.99 a 128000 1000 1000 96000 a 128000 1000 1000 96000", 0.748),
    "etc": ("0.99 a 256000 0 1000000 192000 a 256000 0 1000000 192000", 0.798),
    "wide": (f"0.7 a {WIDE} a {WIDE}", 0.473),
    "wide>wide": (f"0.99 a {WIDE} b {WIDE}", 0.643),
    "small>medium": ("0.99 a 480000 20 200 320000 b 32000 1024 16384 32000", 0.657),
}


@pytest.mark.parametrize("name", LOADS)
def test_the_hit_ratio_is_at_least_memcacheds(name):
    load, theirs = LOADS[name]
    result = run(LOAD, "memory", 16, *load.split())
    assert result.returncode == 0, result.stderr
    figures = dict(map(str.split, result.stdout.splitlines()))
    assert int(figures["evictions"]) > 10000
    assert int(figures["hits"]) / int(load.split()[-1]) >= theirs


def resident(server, field="VmRSS"):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024


@pytest.mark.build("plain")
def test_a_full_server_stays_within_its_overhead_and_a_flush_empties_it(variant):
    # Not the sanitized build, whose shadow memory would count.
    with (
        KeywayServer(variant, "keyway-memcached", "-m", 16) as server,
        Client(server) as client,
    ):
        for number in range(600):
            assert client.ask(store(b"k%d" % number, bytes(100000))) == b"STORED"
        assert client.stats()["bytes"] > 14 * MB
        assert 16 * MB < resident(server, "VmHWM") <= 16 * MB + FIXED_OVERHEAD[variant.device]

        assert client.ask(lines(b"flush_all")) == b"OK"
        wait_until(lambda: client.stats()["bytes"] == 0, "the flushed items are reclaimed")


@pytest.mark.parametrize(
    "request_bytes",
    [
        pytest.param(lines(b"set k 0 0 %d" % MB) + bytes(MB - 1), id="unfinished values"),
        pytest.param(lines(b"get large") * 100, id="large replies"),
        pytest.param(lines(b"get small") * 1500, id="small replies"),
    ],
)
@pytest.mark.build("plain")
def test_the_buffers_of_closed_connections_are_given_back(variant, request_bytes):
    with (
        KeywayServer(variant, "keyway-memcached", "-m", 2) as server,
        Client(server) as client,
        contextlib.ExitStack() as staying,
    ):
        client.set(b"large", bytes(MB))
        client.set(b"small", bytes(4000))
        before = resident(server)
        with contextlib.ExitStack() as leaving:
            for _ in range(50):
                deaf = leaving.enter_context(socket.socket())
                # So that the kernel takes few of the replies.
                deaf.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 500)
                deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                deaf.connect(server.address)
                deaf.sendall(request_bytes)
                # These leave allocations that outlast the buffers around them.
                assert staying.enter_context(Client(server)).get(b"none") is None
            wait_until(lambda: resident(server) > before + 24 * MB, "the buffers fill")
        wait_until(lambda: resident(server) < before + 10 * MB, "the buffers are given back")
