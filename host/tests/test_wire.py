"""keyway-memcached behind a veth: every frame passes through the RTL, and Linux is the client."""

import contextlib
import random
import socket
import struct

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q, Ether

from namespaces import Namespace
from server import TIMEOUT, Server, run
from wire_client import (
    ADDRESSES,
    CARD,
    CARD_MAC,
    CLIENT,
    CLIENT_MAC,
    UDP_HEADER,
    Network,
    ask,
    check_tcp_passes_through_the_slow_ring,
    each_version,
    give_addresses,
    reply_from,
    set_request,
)

WIRE_MAC = "02:00:00:00:00:03"
WIRE = ["--device", "sim", "--wire", "wire0"]
RAW_PORT = 5555
ETH_P_ALL, SOL_PACKET, PACKET_AUXDATA, UDP_SEGMENT = 3, 263, 8, 103


@contextlib.contextmanager
def wired_namespaces():
    """A host's namespace and a client's, joined by a veth whose offloads are left on."""
    with Namespace() as host, Namespace(beside=host) as client:
        probe = host.attempt(
            "ip tuntap add probe mode tap; ip link del probe;"
            f"ip link add name wire0 address {WIRE_MAC} up type veth"
            f" peer name eth0 address {CLIENT_MAC} netns {client.pid};"
            "ip link set lo up; ip address show lo | grep -q inet6 || ! echo no IPv6 >&2"
        )
        if probe.returncode != 0:
            pytest.skip(f"needs a TAP, a veth and IPv6 in a namespace: {probe.stderr}")
        give_addresses(client)
        yield host, client


class RawNetwork(Network):
    """A client that also makes and reads whole frames."""

    def raw(self):
        raw = self.client.socket(socket.AF_PACKET, socket.SOCK_RAW)
        raw.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        raw.bind(("eth0", ETH_P_ALL))
        return self._sockets.enter_context(raw)

    def frame(self, version, payload, vlan=None):
        link = Ether(src=CLIENT_MAC, dst=CARD_MAC)
        if vlan:
            link /= Dot1Q(vlan=vlan)
        ip = (IP if version == 4 else IPv6)(src=CLIENT[version], dst=CARD[version])
        return link / ip / UDP(sport=RAW_PORT, dport=self.port) / (UDP_HEADER + payload)


@pytest.fixture(scope="module")
def network(bin_dir):
    # The sanitized build also runs on a link that delays and reorders.
    jitter = ["--pcie-jitter", 1] if "sanitized" in bin_dir.parts else []
    flags = [*WIRE, *ADDRESSES, "--mac", CARD_MAC, "-t", 2, *jitter]
    with (
        wired_namespaces() as (host, client),
        Server(bin_dir / "keyway-memcached", *flags, prefix=host.prefix) as server,
        contextlib.ExitStack() as sockets,
    ):
        yield RawNetwork(client, server.port, sockets)
        assert "losing frames" not in server.output()


def raw_reply(raw):
    """The card's next UDP frame to RAW_PORT, and the VLAN tag that the kernel took from it."""
    for _ in range(1000):
        data, ((_, _, auxiliary),), _, _ = raw.recvmsg(65536, 64)
        frame = Ether(data)
        if UDP in frame and frame.src == CARD_MAC and frame[UDP].dport == RAW_PORT:
            return frame, struct.unpack("IIIHHHH", auxiliary)[5]
    raise AssertionError("no reply among 1000 frames")


@each_version
def test_ping_finds_the_card_and_nothing_else_answers(network, version):
    raw = network.raw()
    network.client.run("ip neighbour flush dev eth0")
    before = network.counters()
    network.client.run(f"ping -c 1 -w {TIMEOUT // 2} {CARD[version]}")
    assert CARD_MAC in network.client.run(f"ip neighbour show {CARD[version]}")
    assert network.counters()["slow_frames"] > before["slow_frames"] + 2

    raw.setblocking(False)
    senders = set()
    with contextlib.suppress(BlockingIOError):
        while frame := Ether(raw.recv(65536)):
            if frame.dst == CLIENT_MAC:
                senders.add(frame.src)
    assert senders == {CARD_MAC}


@each_version
def test_tcp_passes_through_the_slow_ring(network, version):
    check_tcp_passes_through_the_slow_ring(network, version)


@each_version
def test_udp_takes_the_fast_path(network, version):
    udp = network.connect(version, socket.SOCK_DGRAM)
    sizes = [0, 1, 2, 63, 64, 65, 1300]
    with network.counting(wire_dispatched=2 * len(sizes)):
        for size in sizes:
            value = random.Random(size).randbytes(size)
            assert ask(udp, set_request(b"fast", value)) == b"STORED\r\n"
            assert ask(udp, b"get fast\r\n") == b"VALUE fast 0 %d\r\n%s\r\nEND\r\n" % (size, value)


@each_version
def test_fragments_pass_through_the_slow_ring(network, version):
    value = random.Random(version).randbytes(5000)
    with network.counting():
        udp = network.connect(version, socket.SOCK_DGRAM)
        assert ask(udp, set_request(b"fragmented", value)) == b"STORED\r\n"
    assert network.memcache(version).get("fragmented") == value


@each_version
def test_datagrams_sent_as_one_offloaded_frame_are_cut_apart(network, version):
    udp = network.connect(version, socket.SOCK_DGRAM)
    requests = [UDP_HEADER + set_request(b"cut", value) for value in (b"11", b"22", b"3")]
    udp.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, len(requests[0]))
    with network.counting(wire_dispatched=len(requests)):
        udp.send(b"".join(requests))
        assert [reply_from(udp) for _ in requests] == [b"STORED\r\n"] * len(requests)
    assert network.memcache(version).get("cut") == b"3"


@each_version
def test_a_reply_keeps_its_vlan_and_has_right_checksums(network, version):
    raw = network.raw()
    with network.counting(wire_dispatched=1):
        raw.send(bytes(network.frame(version, b"get absent\r\n", vlan=42)))
        reply, vlan = raw_reply(raw)
    assert (vlan, reply.dst, reply.payload.src) == (42, CLIENT_MAC, CARD[version])
    assert bytes(reply[UDP].payload) == UDP_HEADER + b"END\r\n"
    recomputed = reply.copy()
    del recomputed[UDP].chksum
    if version == 4:
        del recomputed[IP].chksum
    assert bytes(recomputed) == bytes(reply)


@each_version
def test_bad_frames_are_counted_drops(network, version):
    def request(**udp_fields):
        frame = network.frame(version, set_request(b"damaged", b"value"))
        frame[UDP].fields.update(udp_fields)
        return bytes(frame)

    good = request()
    truncated = [good[:20], good[:-1], request(len=20), request(len=200)]
    wrong_checksum = [good[:-3] + b"E\r\n"]
    if version == 4:
        wrong_checksum.append(good[:22] + b"\x01" + good[23:])  # the TTL
    else:
        wrong_checksum.append(request(chksum=0))

    raw = network.raw()
    with network.counting(drop_truncated=4, drop_checksum=2, wire_dispatched=1):
        for frame in [*truncated, *wrong_checksum]:
            raw.send(frame)
        raw.send(bytes(network.frame(version, b"get damaged\r\n")))
        assert bytes(raw_reply(raw)[0][UDP].payload) == UDP_HEADER + b"END\r\n"


def test_a_server_leaves_the_host_as_it_found_it(bin_dir):
    state = "ip -brief link | cut -d' ' -f1; cat /proc/sys/net/ipv4/conf/wire0/arp_ignore"
    with wired_namespaces() as (host, client):
        before = host.run(state)
        with Server(bin_dir / "keyway-memcached", *WIRE, *ADDRESSES, prefix=host.prefix):
            client.run(f"ping -c 1 -w {TIMEOUT // 2} {CARD[4]}")
            assert "02:4b:" in client.run(f"ip neighbour show {CARD[4]}")
            assert host.run(state) != before
        assert host.run(state) == before


@pytest.mark.parametrize(
    ("flags", "without", "reason"),
    [
        (["--wire", "absent0"], None, "absent0: no such interface"),
        (["--wire", "lo"], None, "lo: it is not Ethernet"),
        (["--wire", "down0"], None, "down0: it is down"),
        ([*WIRE, "--mac", WIRE_MAC], None, "a MAC address of its own"),
        (WIRE, "net_raw", "CAP_NET_RAW"),
        (WIRE, "net_admin", "CAP_NET_ADMIN"),
    ],
)
def test_an_unusable_wire_gets_one_line(bin_dir, flags, without, reason):
    with wired_namespaces() as (host, _):
        host.run("ip link add name down0 type veth peer name down1")
        drop = ["setpriv", f"--bounding-set=-{without}", f"--inh-caps=-{without}"]
        prefix = [*host.prefix, *(drop if without else [])]
        result = run(
            bin_dir / "keyway-memcached", "--device", "sim", *flags, *ADDRESSES, prefix=prefix
        )
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    assert reason in line
