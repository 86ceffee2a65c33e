"""keyway-rocksdb as a server for a test, and a client that shows replies' bytes."""

import contextlib
import tempfile

import redis

from server import TIMEOUT
from variants import KeywayServer


@contextlib.contextmanager
def keyway_rocksdb(variant, *args):
    with (
        tempfile.TemporaryDirectory(prefix="keyway-rocksdb-") as directory,
        KeywayServer(variant, "keyway-rocksdb", "--dir", directory, *args, udp=False) as server,
    ):
        yield server


def redis_py(server, **options):
    return redis.Redis(server.host, server.port, socket_timeout=TIMEOUT, **options)


def as_bytes(word):
    return word if isinstance(word, bytes) else str(word).encode()


def encode(*words):
    strings = (b"$%d\r\n%s\r\n" % (len(word), word) for word in map(as_bytes, words))
    return b"*%d\r\n" % len(words) + b"".join(strings)


def read_reply(stream):
    """The bytes of one reply, or none if the stream has ended."""
    line = stream.readline()
    kind = line[:1]
    if kind in (b"$", b"=") and int(line[1:]) >= 0:
        return line + stream.read(int(line[1:]) + 2)
    if kind in (b"*", b"~", b"%"):
        count = int(line[1:]) * (2 if kind == b"%" else 1)
        return line + b"".join(read_reply(stream) for _ in range(count))
    return line


class Wire(contextlib.AbstractContextManager):
    """One connection. Calling it sends a command and returns the reply's bytes."""

    def __init__(self, server):
        self.socket = server.connect()
        self._stream = self.socket.makefile("rb")

    def __exit__(self, *_):
        self._stream.close()
        self.socket.close()

    def __call__(self, *words):
        return self.send(encode(*words))

    def send(self, data):
        self.socket.sendall(data)
        return self.read()

    def read(self):
        try:
            return read_reply(self._stream)
        except ConnectionResetError:
            return b""
