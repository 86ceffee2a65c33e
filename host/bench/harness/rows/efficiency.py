"""Requests for each second of the server's CPU, in a closed loop."""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from harness import servers
from harness.bench import Bench
from harness.figures import Figure, Target
from harness.generator import Load, Result, compare, measure, prepare

UNIT = "k requests a CPU second"
TCP = Load()
PIPELINED = replace(TCP, depth=32)
# 128 datagrams fit a socket's default buffer, so a closed loop loses none.
UDP = Load(transport="udp", depth=4, gets=100)
# With one request a port, the kernel can join neither requests nor replies.
LONE_DATAGRAMS = replace(UDP, connections=UDP.connections * UDP.depth, depth=1)
# Where Keyway is not on sockets, memcached is tried with both and keeps its better figure.
UDP_CLIENTS = {"joined": UDP, "lone": LONE_DATAGRAMS}
TCP_TARGET = Target("at least", 1.15)


def figure(
    work: str, peer: str, ours: list[Result], theirs: list[Result], target: Target | None = None
) -> Figure:
    rates = ([run.per_cpu_second / 1000 for run in runs] for runs in (ours, theirs))
    return Figure(work, peer, UNIT, next(rates), next(rates), target)


def beside_memcached(bench: Bench, load: Load, threads: int = 1) -> list[list[Result]]:
    ours = partial(servers.keyway_memcached, bench, "--threads", threads)
    theirs = partial(servers.memcached, bench, threads)
    return [*compare(bench, load, ours=ours, theirs=theirs).values()]


def tcp(bench: Bench) -> Iterator[Figure]:
    ours, theirs = beside_memcached(bench, TCP)
    yield figure("TCP, 32 connections, 90% GET", "`memcached -t 1`", ours, theirs, TCP_TARGET)


def threads(bench: Bench) -> Iterator[Figure]:
    ours, theirs = beside_memcached(bench, TCP, threads=4)
    yield figure("TCP, the default `-t 4` on one core", "`memcached -t 4`", ours, theirs)


def pipelined(bench: Bench) -> Iterator[Figure]:
    ours, memcached, redis, rocksdb = compare(
        bench,
        PIPELINED,
        ours=partial(servers.keyway_memcached, bench),
        memcached=partial(servers.memcached, bench),
        redis=partial(servers.redis, bench),
        rocksdb=partial(servers.keyway_rocksdb, bench),
    ).values()
    work = "TCP, pipelined 32 deep"
    yield figure(work, "`memcached -t 1`", ours, memcached, Target("at least", 5))
    yield figure(work, "Redis, in RESP", ours, redis, Target("above", 1))
    yield figure(f"{work}, `keyway-rocksdb`", "Redis", rocksdb, redis)


def udp(bench: Bench) -> Iterator[Figure]:
    ours, theirs = beside_memcached(bench, LONE_DATAGRAMS)
    yield figure("UDP GET on sockets", "`memcached -U`", ours, theirs, Target("at least", 1.3))
    ours, theirs = beside_memcached(bench, UDP)
    yield figure(
        "UDP GET on sockets, from clients that send 4 at once", "`memcached -U`", ours, theirs
    )


def dpdk(bench: Bench) -> Iterator[Figure]:
    with ExitStack() as stack:
        keyway = prepare(bench, stack, servers.keyway_memcached_on_memif(bench), UDP)
        peer = prepare(bench, stack, servers.memcached(bench), UDP)
        sides = {
            "ours": partial(measure, bench, keyway, UDP),
            **{name: partial(measure, bench, peer, load) for name, load in UDP_CLIENTS.items()},
        }
        ours, *peers = bench.alternate(sides).values()
    theirs = max(peers, key=lambda runs: statistics.median(run.per_cpu_second for run in runs))
    work = "UDP GET on DPDK memif, which is another wire"
    yield figure(work, "`memcached -U` on sockets", ours, theirs, Target("at least", 15))


def io(bench: Bench) -> Iterator[Figure]:
    uring, epoll = compare(
        bench,
        TCP,
        uring=partial(servers.keyway_memcached, bench, "--io", "uring"),
        epoll=partial(servers.keyway_memcached, bench, "--io", "epoll"),
    ).values()
    yield figure("TCP, `--io uring`", "`--io epoll`", uring, epoll)
