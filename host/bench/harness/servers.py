"""The servers, pinned to the server's core, each with the best of its ordinary settings."""

import contextlib
import os
import signal
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.bench import Bench
from harness.machine import pinned
from server import BIN_DIRS, Server, stock_memcached, stock_redis

BIN = BIN_DIRS["plain"]
MEGABYTES = 1024  # nothing is evicted
MEMIF_SERVER, MEMIF_CLIENT = "198.18.0.1", "198.18.0.2"  # from the range for benchmarks


@dataclass(frozen=True)
class Subject:
    """A server that is frozen between its turns, so that its idle work cannot slow another."""

    server: Server
    flags: tuple[object, ...]  # tell keyway-load how to reach it

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        os.kill(self.server.pid, signal.SIGCONT)
        try:
            yield
        finally:
            os.kill(self.server.pid, signal.SIGSTOP)


Started = contextlib.AbstractContextManager[Subject]


@contextlib.contextmanager
def subject(server: Server, protocol: str, *flags: object) -> Iterator[Subject]:
    with server:
        try:
            yield Subject(server, ("--port", server.port, "--protocol", protocol, *flags))
        finally:
            server.process.send_signal(signal.SIGCONT)


def keyway_server(
    bench: Bench, program: str, *flags: object, udp: bool = True, prefix: Sequence[object] = ()
) -> Server:
    flags = ("--device", "soft", "--threads", 1, *flags, *bench.flags)
    return Server(BIN / program, *flags, udp=udp, prefix=prefix or pinned(bench.server_core))


def keyway_memcached(bench: Bench, *flags: object, prefix: Sequence[object] = ()) -> Started:
    server = keyway_server(bench, "keyway-memcached", "-m", MEGABYTES, *flags, prefix=prefix)
    return subject(server, "memcached")


def keyway_spin(bench: Bench, *flags: object, prefix: Sequence[object] = ()) -> Started:
    return subject(keyway_server(bench, "keyway-spin", *flags, prefix=prefix), "spin")


@contextlib.contextmanager
def keyway_rocksdb(bench: Bench) -> Iterator[Subject]:
    with tempfile.TemporaryDirectory(prefix="keyway-bench-") as directory:
        server = keyway_server(bench, "keyway-rocksdb", "--dir", directory, udp=False)
        with subject(server, "resp") as started:
            yield started


@contextlib.contextmanager
def keyway_memcached_on_memif(bench: Bench) -> Iterator[Subject]:
    with tempfile.TemporaryDirectory(prefix="keyway-bench-") as directory:
        port = f"--vdev net_memif0,socket={directory}/memif,socket-abstract=no"
        device = ("--device", "dpdk", "--eal", f"{port},role=server")
        flags = ("-m", MEGABYTES, *device, "--address", f"{MEMIF_SERVER}/24")
        # The slow path's TAP goes in a network namespace of its own.
        prefix = (*pinned(bench.server_core), "unshare", "--map-root-user", "--net")
        server = keyway_server(bench, "keyway-memcached", *flags, prefix=prefix)
        wire = ("--transport", "dpdk", f"--eal={port},role=client")
        addresses = ("--host", MEMIF_SERVER, "--source-ip", MEMIF_CLIENT)
        with subject(server, "memcached", *wire, *addresses) as started:
            yield started


def memcached(bench: Bench, threads: int = 1, keys: int = 0) -> Started:
    # Its table never grows under load, and it takes a whole pipeline in one turn.
    table = f"hashpower={max(16, (keys or bench.keys).bit_length())}"
    flags = ("-t", threads, "-m", MEGABYTES, "-R", 1000, "-o", table)
    return subject(stock_memcached(*flags, prefix=pinned(bench.server_core)), "memcached")


def redis(bench: Bench) -> Started:
    return subject(stock_redis(prefix=pinned(bench.server_core)), "resp")
