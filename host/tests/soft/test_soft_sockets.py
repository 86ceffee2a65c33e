"""UDP on the software card's sockets, where the kernel joins requests and cuts replies."""

import socket
from collections import defaultdict

import pytest

from memcached_client import UDP_HEADER, hit, lines, store
from namespaces import Namespace
from server import Server

UDP_SEGMENT = 103
SIZES = [40, 40, 40, 7, 40, 90, 90, 1300, 1300, 4000, 0, 40]


def value(number):
    return bytes([65 + number]) * SIZES[number]


def request(number, line):
    return UDP_HEADER.pack(number, 0, 1, 0) + line


def read_replies(client, count):
    """Each message's pieces must come in order."""
    pieces, replies = defaultdict(list), {}
    while len(replies) < count:
        datagram = client.recv(65536)
        number, sequence, total, _ = UDP_HEADER.unpack_from(datagram)
        assert sequence == len(pieces[number])
        pieces[number].append(datagram[UDP_HEADER.size :])
        if len(pieces[number]) == total:
            replies[number] = b"".join(pieces[number])
    return replies


# At the smaller MTU the kernel refuses to cut a message into replies of 1,400 bytes.
@pytest.mark.parametrize("mtu", [65536, 1280])
@pytest.mark.parametrize("listen", ["0.0.0.0,::", "127.0.0.1,127.0.0.2,::1"])
def test_a_burst_is_answered_from_the_addresses_asked(bin_dir, listen, mtu):
    flags = ("--device", "soft", "-t", 1, "-l", listen)
    with Namespace() as host:
        host.run(f"ip link set lo up mtu {mtu}")
        if "::1" not in host.run("ip address show lo"):
            pytest.skip("this machine has no IPv6")
        with Server(bin_dir / "keyway-memcached", *flags, prefix=host.prefix) as server:
            clients = []
            for address in ("127.0.0.1", "127.0.0.2", "127.0.0.2", "::1"):
                family = socket.AF_INET6 if ":" in address else socket.AF_INET
                clients.append(host.socket(family, socket.SOCK_DGRAM))
                # Connected, so that it takes replies from that address alone.
                clients[-1].connect((address, server.port))
            keys = [b"k%02d" % number for number in range(len(SIZES))]
            for number, key in enumerate(keys):
                clients[0].send(request(0, store(key, value(number))))
                assert read_replies(clients[0], 1) == {0: lines(b"STORED")}

            # The last request is shorter than the others, and no rule claims it.
            burst = [request(number, lines(b"get " + key)) for number, key in enumerate(keys)]
            burst.append(request(len(keys), lines(b"?")))
            with server.frozen():
                for datagram in burst:
                    clients[0].send(datagram)
                    clients[1].send(datagram)
                for client in clients[2:]:
                    client.setsockopt(socket.SOL_UDP, UDP_SEGMENT, len(burst[0]))
                    client.send(b"".join(burst))

            expected = [hit(key, value(n)) + lines(b"END") for n, key in enumerate(keys)]
            for client in clients:
                with client:
                    replies = read_replies(client, len(burst))
                assert replies == dict(enumerate([*expected, lines(b"ERROR")]))
