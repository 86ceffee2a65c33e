"""Both servers with many connections, deep pipelines and clients that do not read."""

import contextlib
import re
import resource

import pytest

from memcached_client import Client, hit, lines, store
from server import wait_until
from variants import KeywayServer

WORKERS = 4
PIPELINE = 128  # a connection's requests whose replies are unwritten
BACKLOG = 256 << 10  # and the bytes of its large replies, before it is deferred
CONNECTIONS = 10_000


class Memcached:
    program = "keyway-memcached"
    refusal = lines(b"ERROR Too many open connections")
    stored = b"STORED"
    counters, names = lines(b"stats"), ("get_hits", "bytes_read", "bytes_written")
    set = staticmethod(store)

    @staticmethod
    def flags(_):
        return ()

    @staticmethod
    def get(keys, value):
        """The request for keys that all have this value, and its reply."""
        reply = b"".join(hit(key, value) for key in keys) + lines(b"END")
        return lines(b"get " + b" ".join(keys)), reply

    @staticmethod
    def unit(keys, value):
        """The most reply that one run of a handler makes."""
        return len(Memcached.get(keys[:1], value)[1])

    @staticmethod
    def read_counters(client):
        return lines(*iter(client.line, b"END"), b"END")


def bulk(data):
    return lines(b"$%d" % len(data), data)


class Rocksdb:
    program = "keyway-rocksdb"
    refusal = lines(b"-ERR max number of clients reached")
    stored = b"+OK"
    counters = lines(b"INFO stats")
    names = ("keyspace_hits", "total_net_input_bytes", "total_net_output_bytes")

    @staticmethod
    def flags(directory):
        return ("--dir", directory)

    @staticmethod
    def set(key, value):
        return lines(b"*3") + bulk(b"SET") + bulk(key) + bulk(value)

    @staticmethod
    def get(keys, value):
        if len(keys) == 1:
            return lines(b"GET " + keys[0]), bulk(value)
        return lines(b"MGET " + b" ".join(keys)), lines(b"*%d" % len(keys)) + bulk(value) * len(
            keys
        )

    @staticmethod
    def unit(keys, value):
        return len(Rocksdb.get(keys, value)[1])

    @staticmethod
    def read_counters(client):
        header = client.line()
        return lines(header) + client.read(int(header[1:]) + 2)


@pytest.fixture(params=[Memcached, Rocksdb])
def kind(request):
    return request.param


def start(variant, kind, directory, *args):
    flags = (*kind.flags(directory), "--threads", WORKERS, *args)
    return KeywayServer(variant, kind.program, *flags, udp=False)


@pytest.fixture
def many_descriptors():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < CONNECTIONS + 1000:
        pytest.skip(f"the hard limit on descriptors is only {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.usefixtures("many_descriptors")
def test_ten_thousand_connections_are_served_and_one_more_is_refused(variant, kind, tmp_path):
    keys = [b"key%d" % n for n in range(100)]
    with (
        start(variant, kind, tmp_path, "--conn-limit", CONNECTIONS) as server,
        contextlib.ExitStack() as stack,
    ):
        first = stack.enter_context(Client(server))
        for key in keys:
            assert first.ask(kind.set(key, key)) == kind.stored
        clients = [stack.enter_context(server.connect()) for _ in range(CONNECTIONS - 1)]
        exchanges = [kind.get([key], key) for key in keys] * (CONNECTIONS // len(keys))
        for client, (request, _) in zip(clients, exchanges, strict=False):
            client.sendall(request)
        for client, (_, reply) in zip(clients, exchanges, strict=False):
            assert client.recv(100) == reply

        request, reply = exchanges[0]
        with Client(server) as extra:
            extra.send(request)
            assert extra.read(len(kind.refusal)) == kind.refusal
        clients.pop().close()

        def is_served():
            with Client(server) as client:
                return reply.startswith(client.ask(request))

        wait_until(is_served, "a closed connection makes room for another")


class Observer:
    """Reads the server's counters, less what this connection and earlier requests added."""

    def __init__(self, kind, client):
        self.kind, self.client = kind, client
        self.base = [0, 0, 0]
        self.base = [a + b for a, b in zip(self.sample(), self.base, strict=True)]

    def sample(self):
        """Hits, bytes read and bytes written."""
        self.client.send(self.kind.counters)
        text = self.kind.read_counters(self.client)
        values = [
            int(re.search(rf"\b{name}[ :](\d+)", text.decode())[1]) for name in self.kind.names
        ]
        self.base[1] += len(self.kind.counters)
        growth = [value - base for value, base in zip(values, self.base, strict=True)]
        self.base[2] += len(text)
        return growth

    def unsent(self, bytes_per_hit):
        """At most what the server held at the first sample, since it goes on writing."""
        hits = self.sample()[0]
        return hits * bytes_per_hit - self.sample()[2]


@pytest.mark.parametrize(
    ("size", "key_count", "depth"),
    [
        pytest.param(3000, 1, 3000, id="deep pipeline"),
        pytest.param(500_000, 1, 200, id="large values"),
        pytest.param(100_000, 20, 50, id="multi-gets"),
    ],
)
def test_a_client_that_does_not_read_is_held_back(variant, kind, tmp_path, size, key_count, depth):
    keys, value = [b"key%02d" % n for n in range(key_count)], b"v" * size
    request, reply = kind.get(keys, value)
    unit = kind.unit(keys, value)
    if unit < 4096:
        # A full pipeline is not refilled until half of it is written.
        least, most = PIPELINE // 2 * unit, PIPELINE * unit
    else:
        # Beyond the backlog: the reply that crossed it, the first in line, and each worker's.
        least, most = 1, BACKLOG + (2 + WORKERS) * unit
    with start(variant, kind, tmp_path) as server, Client(server) as client, Client(server) as deaf:
        for key in keys:
            assert client.ask(kind.set(key, value)) == kind.stored
        observer = Observer(kind, client)
        # Far more than the server will take. The kernel accepts what it has room for.
        sent = deaf.socket.send(request * (1_000_000 // len(request)))
        assert sent >= depth * len(request)

        samples = []

        def has_stalled():
            samples.append(observer.unsent(len(reply) / key_count))
            assert samples[-1] <= most
            return samples[-1] >= least and samples[-10:] == samples[-1:] * 10

        wait_until(has_stalled, "the server stops serving the client")
        hits, read, _ = observer.sample()
        assert read <= hits / key_count * len(request) + (64 << 10)
        for _ in range(depth):
            assert deaf.read(len(reply)) == reply
