"""What the tests of keyway-rocksdb's directory share."""

import contextlib
from pathlib import Path

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from namespaces import Namespace
from server import BIN_DIRS, TIMEOUT
from variants import KeywayServer

PROGRAM = BIN_DIRS["sanitized"] / "keyway-rocksdb"


def connect(server, database=0):
    """A client that never sends a command twice."""
    once = Retry(NoBackoff(), 0)
    return redis.Redis(*server.address, db=database, socket_timeout=TIMEOUT, retry=once)


@contextlib.contextmanager
def serving(variant, directory, *args, prefix=()):
    """Gives a server on the directory, and a client that it has answered."""
    with (
        KeywayServer(
            variant,
            "keyway-rocksdb",
            "--dir",
            directory,
            "--threads",
            2,
            *args,
            udp=False,
            prefix=prefix,
        ) as server,
        connect(server) as client,
    ):
        client.ping()
        yield server, client


def contents(client):
    keys = client.keys()
    return dict(zip(keys, client.mget(keys), strict=True)) if keys else {}


class SmallDisk(Namespace):
    """A tmpfs at `path`, for programs run with `prefix`. The test sees it at `outside`."""

    def __init__(self, path, mebibytes):
        super().__init__(kind="mount")
        self.path = path
        self.outside = Path(f"/proc/{self.pid}/root{path}")
        mounted = self.attempt(f"mount -t tmpfs -o size={mebibytes}m tmpfs '{path}'")
        if mounted.returncode:
            self.__exit__()
            pytest.skip(f"cannot mount a tmpfs: {mounted.stderr}")

    def fill(self):
        assert (
            "No space left"
            in self.attempt(f"LC_ALL=C cat /dev/zero >>'{self.path}/ballast'").stderr
        )

    def make_room(self):
        self.run(f"rm '{self.path}/ballast'")
