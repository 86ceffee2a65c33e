"""Follows docs/scaling.md: three servers behind a proxy or a client's hashing, and one killed."""

import contextlib
import random
import re
import shlex
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pylibmc
import pymemcache
import pytest

from server import BIN_DIRS, LOOPBACK, Server, free_port, wait_until

PAGE = Path(__file__).parents[3] / "docs/scaling.md"
FAILURES = (pylibmc.Error, pymemcache.MemcacheServerError)
KEYS = [f"key{number}" for number in range(400)]
CLIENTS = 4
STEP = 600  # requests from each client in each phase


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class Cluster:
    """What the page sets up, on free ports."""

    def __init__(self, directory, stack):
        self._directory, self._stack = directory, stack
        ports = []
        while len(set(ports)) < 5:
            ports = [str(free_port()) for _ in range(5)]
        text = re.sub(r"1131(\d)", lambda port: ports[int(port[1])], PAGE.read_text())
        blocks = re.findall(r"```\w+\n(.*?)```", text, re.DOTALL)
        starts, self._yaml, self._proxy_command, self._client_code = blocks
        self._commands = [shlex.split(line) for line in starts.splitlines()]
        self.servers = [self.start(index) for index in range(len(self._commands))]

    def start(self, index):
        """In the foreground, where its exit can be checked."""
        program, _, port, *flags = (word for word in self._commands[index] if word != "-d")
        in_directory = ("env", "-C", self._directory)
        server = Server(
            BIN_DIRS["plain"] / program, *flags, udp=False, port=int(port), prefix=in_directory
        )
        return self._stack.enter_context(server)

    @contextlib.contextmanager
    def twemproxy(self, without=None):
        """Gives a function that makes clients."""
        lines = self._yaml.splitlines(keepends=True)
        kept = (line for line in lines if not without or f":{without.port}:" not in line)
        (self._directory / "nutcracker.yml").write_text("".join(kept))
        port = int(re.search(r"listen: .*:(\d+)", self._yaml)[1])
        command = shlex.split(self._proxy_command)
        with subprocess.Popen(command, cwd=self._directory) as proxy:
            try:
                wait_until(lambda: proxy.poll() is not None or listens(port), "twemproxy listens")
                assert proxy.poll() is None
                table = Path(f"/proc/{proxy.pid}/net/tcp").read_text()
                assert f" 0100007F:{int(command[-1]):04X} " in table, (
                    "its stats are not on loopback"
                )
                yield lambda: pymemcache.Client((LOOPBACK, port), default_noreply=False)
            finally:
                proxy.kill()

    @contextlib.contextmanager
    def libmemcached(self, without=None):
        code = self._client_code
        if without:
            code = code.replace(f'"{LOOPBACK}:{without.port}", ', "")

        def connect():
            names = {}
            exec(code, names)
            return names["cache"]

        yield connect


def held_by(server):
    with contextlib.closing(pymemcache.Client(server.address)) as client:
        return client.get_many(KEYS)


class Load:
    """A client that alone writes its keys, and so knows what each may hold."""

    def __init__(self, client, keys, doomed):
        self._client, self._keys, self._doomed = client, keys, doomed
        self.possible = {key: {key.encode()} for key in keys}
        self.requests, self.failures, self.may_fail = 0, 0, False
        self.stop = threading.Event()

    def run(self):
        choices = random.Random(self._keys[0])
        while not self.stop.is_set():
            key = choices.choice(self._keys)
            try:
                self._write(key) if choices.random() < 0.3 else self._read(key)
            except FAILURES:
                if not (self.may_fail and key in self._doomed):
                    raise
                self.failures += 1
            self.requests += 1

    def _write(self, key):
        value = f"{key} at {self.requests};".encode() * (1 + self.requests % 40)
        self.possible[key].add(value)  # a write that fails may have happened
        assert self._client.set(key, value) or (self.may_fail and key in self._doomed)
        self.possible[key] = {value}

    def _read(self, key):
        value = self._client.get(key)
        if value is None and self.may_fail and key in self._doomed:
            return
        assert value in self.possible[key]


@contextlib.contextmanager
def running(loads):
    """Gives a function that waits until each load has made more requests, and meets a condition."""
    with ThreadPoolExecutor(len(loads)) as pool:
        runs = [pool.submit(load.run) for load in loads]

        def go_on(what, condition=lambda: True):
            goals = [load.requests + STEP for load in loads]

            def is_reached():
                for run in filter(lambda run: run.done(), runs):
                    run.result()
                return all(map(lambda load, goal: load.requests >= goal, loads, goals))

            wait_until(lambda: is_reached() and condition(), what)

        try:
            yield go_on
        finally:
            for load in loads:
                load.stop.set()
        for run in runs:
            run.result()


@pytest.fixture
def cluster(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Cluster(tmp_path, stack)


def fill(client, cluster):
    """Returns each server's keys."""
    for key in KEYS:
        assert client.set(key, key.encode())
    shares = [set(held_by(server)) for server in cluster.servers]
    assert sorted(key for share in shares for key in share) == sorted(KEYS)
    assert all(shares)
    return shares


FRONTS = pytest.mark.parametrize("front", [Cluster.twemproxy, Cluster.libmemcached])


@FRONTS
def test_a_server_that_is_killed_under_load_takes_only_its_own_keys(cluster, front):
    with front(cluster) as connect:
        shares = fill(connect(), cluster)
        assert connect().get_multi(KEYS) == {key: key.encode() for key in KEYS}
        loads = [Load(connect(), KEYS[n::CLIENTS], doomed=shares[1]) for n in range(CLIENTS)]
        with running(loads) as go_on:
            go_on("all three have served")
            for load in loads:
                load.may_fail = True
            cluster.servers[1].kill()
            go_on("the others have served alone", lambda: any(load.failures for load in loads))
            cluster.servers[1] = cluster.start(1)
            go_on("it serves again", lambda: held_by(cluster.servers[1]))

    possible = {key: values for load in loads for key, values in load.possible.items()}
    first, restarted, third = map(held_by, cluster.servers)
    assert (set(first), set(third)) == (shares[0], shares[2])
    assert set(restarted) <= shares[1]
    for key, value in (first | restarted | third).items():
        assert value in possible[key]


@FRONTS
def test_a_server_taken_off_the_list_moves_only_its_own_keys(cluster, front):
    with front(cluster) as connect:
        shares = fill(connect(), cluster)
    cluster.servers[1].kill()
    with front(cluster, without=cluster.servers.pop(1)) as connect:
        client = connect()
        assert client.get_multi(KEYS) == {key: key.encode() for key in shares[0] | shares[2]}
        first, third = fill(client, cluster)
    assert first > shares[0]
    assert third > shares[2]
