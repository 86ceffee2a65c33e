"""Linux as the client, in a namespace whose eth0 is at the far end of the card's wire."""

import contextlib
import random
import socket
import struct

import pytest
from pymemcache.client.base import Client

from server import TIMEOUT, wait_until

CARD_MAC, CLIENT_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
CARD = {4: "192.0.2.1", 6: "2001:db8::1"}
CLIENT = {4: "192.0.2.2", 6: "2001:db8::2"}
FAMILY = {4: socket.AF_INET, 6: socket.AF_INET6}
ADDRESSES = ["--address", f"{CARD[4]}/24", "--address", f"{CARD[6]}/64"]

UDP_HEADER = struct.pack(">4H", 7, 0, 1, 0)

each_version = pytest.mark.parametrize("version", [4, 6], ids=["ipv4", "ipv6"])


def give_addresses(client):
    client.run(
        f"ip link set eth0 up; ip address add {CLIENT[4]}/24 dev eth0;"
        f"ip address add {CLIENT[6]}/64 dev eth0 nodad"
    )


class Network:
    """A client's ways to reach a server on the card's addresses. `sockets` closes them."""

    def __init__(self, client, port, sockets):
        self.client, self.port = client, port
        self._sockets = sockets
        self._control = self.memcache(4)

    def connect(self, version, kind):
        connection = self._sockets.enter_context(self.client.socket(FAMILY[version], kind))
        connection.connect((CARD[version], self.port))
        return connection

    def memcache(self, version):
        client = Client((CARD[version], self.port), default_noreply=False, timeout=TIMEOUT)
        client.sock = self.connect(version, socket.SOCK_STREAM)
        return client

    def counters(self):
        return {name.decode(): value for name, value in self._control.stats("keyway").items()}

    @contextlib.contextmanager
    def counting(self, **expected):
        """Expects these counters to rise by exactly this much, no other drop, and no tag kept."""
        before = self.counters()
        yield
        drops = {name: 0 for name in before if name.startswith("drop_")}
        wanted = drops | {"wire_dispatched": 0, "tx_errors": 0} | expected

        def rises():
            now = self.counters()
            return {name: now[name] - before[name] for name in wanted}

        wait_until(lambda: all(n >= wanted[name] for name, n in rises().items()), f"{expected}")
        assert rises() == wanted
        wait_until(lambda: self.counters()["wire_tags_used"] == 0, "every wire tag is free")


def ask(connection, request):
    connection.send(UDP_HEADER + request)
    return reply_from(connection)


def reply_from(connection):
    reply = connection.recv(65536)
    assert reply.startswith(UDP_HEADER)
    return reply.removeprefix(UDP_HEADER)


def set_request(key, value):
    return b"set %s 0 0 %d\r\n%s\r\n" % (key, len(value), value)


def check_tcp_passes_through_the_slow_ring(network, version):
    memcache, value = network.memcache(version), random.Random(version).randbytes(200_000)
    before = network.counters()
    with network.counting():
        assert memcache.set("large", value)
        assert memcache.get("large") == value
    after = network.counters()
    for name in ("slow_frames", "slow_to_host", "slow_from_host", "tx_frames"):
        assert after[name] - before[name] > len(value) // 1500
