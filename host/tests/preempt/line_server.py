"""A server that speaks in lines, and its clients, on TCP or on UDP with no header."""

import select
import socket
import struct

from server import wait_until
from variants import KeywayServer


class Client:
    def __init__(self, connection):
        self.socket = connection
        self.unread = b""

    def send(self, *lines):
        self.socket.sendall("".join(line + "\n" for line in lines).encode())
        return self

    def has_reply(self):
        return bool(self.unread or select.select([self.socket], [], [], 0)[0])

    def line(self):
        while b"\n" not in self.unread:
            data = self.socket.recv(1 << 16)
            assert data, "the server closed the connection"
            self.unread += data
        line, self.unread = self.unread.split(b"\n", 1)
        return line.decode()

    def ask(self, line):
        return self.send(line).line()

    def vanish(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()


class LineServer(KeywayServer):
    """`stats` is the line that asks for the counters."""

    def __init__(self, variant, program, *args, stats, **options):
        super().__init__(variant, program, *args, **options)
        self.stats_line = stats
        self.clients = []
        self.observer = self.client()

    def __exit__(self, *details):
        try:
            super().__exit__(*details)
        finally:
            for client in self.clients:
                client.socket.close()

    def client(self, transport="tcp"):
        self.clients.append(Client(self.connect() if transport == "tcp" else self.connect_udp()))
        return self.clients[-1]

    def stats(self):
        self.observer.send(self.stats_line)
        rows = map(str.split, iter(self.observer.line, "end"))
        return {name: int(value) for name, value in rows}

    def wait_for(self, name, least):
        wait_until(lambda: self.stats()[name] >= least, f"{name} reaches {least}")

    def wait_for_more(self, name, more):
        self.wait_for(name, self.stats()[name] + more)

    def settle(self):
        """Checks that nothing is left but the request that asks, and returns the counters."""
        idle = {"host_tags_used": 1, "wire_tags_used": 0, "stacks_in_use": 0}
        idle |= {"resubmitted_datagrams": 0, "kept_reply_bytes": 0, "bad_tag_doorbells": 0}
        wait_until(lambda: idle.items() <= self.stats().items(), "every tag and stack is free")
        return self.stats()
