"""Servers on loopback whose every reply a test chooses."""

import contextlib
import socket
import threading

from memcached_client import UDP_HEADER
from server import LOOPBACK


def datagram(request_id, payload, index=0, total=1):
    return UDP_HEADER.pack(request_id, index, total, 0) + payload


class Scripted(contextlib.AbstractContextManager):
    def __init__(self, kind, script):
        self._socket = socket.socket(type=kind)
        self._socket.bind((LOOPBACK, 0))
        self._socket.settimeout(0.02)
        if kind == socket.SOCK_STREAM:
            self._socket.listen()
        self.host, self.port = self._socket.getsockname()
        self._script, self._open = script, True
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def __exit__(self, *_):
        self._open = False
        self._thread.join()
        self._socket.close()

    def _serve(self):
        while self._open:
            with contextlib.suppress(TimeoutError, ConnectionError):
                self._step()


class ScriptedUdp(Scripted):
    """`script(id, request)` gives the datagrams to send back."""

    def __init__(self, script):
        super().__init__(socket.SOCK_DGRAM, script)

    def _step(self):
        data, sender = self._socket.recvfrom(65536)
        for reply in self._script(UDP_HEADER.unpack_from(data)[0], data[UDP_HEADER.size :]):
            self._socket.sendto(reply, sender)


class ScriptedTcp(Scripted):
    """Serves one connection at a time. `script(line)` gives the pieces to send back."""

    def __init__(self, script):
        super().__init__(socket.SOCK_STREAM, script)

    def _step(self):
        connection, _ = self._socket.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection, connection.makefile("rb") as lines:
            for line in lines:
                for piece in self._script(line):
                    connection.sendall(piece)
