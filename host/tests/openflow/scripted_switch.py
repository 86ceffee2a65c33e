"""A switch that sends what a test tells it to. Open vSwitch's decoder reads what comes back."""

import contextlib
import functools
import itertools
import re
import struct
import subprocess

from server import TIMEOUT

PROGRAM = "keyway-openflow"
V10, V13 = 1, 4
HELLO, ERROR, ECHO_REQUEST, ECHO_REPLY, EXPERIMENTER = range(5)
FEATURES_REPLY, PACKET_IN, PORT_STATUS = 6, 10, 12
NO_BUFFER = 0xFFFFFFFF
BLOCKED, FORWARDING = {V10: 0x300, V13: 2}, {V10: 0x200, V13: 4}  # a port's states
XID, FENCE_XID = 7, 0xFE
A, B, C, D = (f"02:00:00:00:00:0{digit}" for digit in "abcd")
BROADCAST = "ff:ff:ff:ff:ff:ff"
DATAPATH_IDS = itertools.count(0x1122334455660001)


def message(version, kind, body=b"", xid=XID):
    return struct.pack(">BBHI", version, kind, 8 + len(body), xid) + body


def hello(version, offered=()):
    bitmap = struct.pack(">HHI", 1, 8, sum(1 << each for each in offered))
    return message(version, HELLO, bitmap if offered else b"")


def features(version, datapath_id, auxiliary=0):
    return message(version, FEATURES_REPLY, struct.pack(">QIBB10x", datapath_id, 0, 1, auxiliary))


def ethernet(source, destination, vlan=None, size=60):
    tag = b"" if vlan is None else struct.pack(">HH", 0x8100, vlan)
    head = bytes.fromhex((destination + source).replace(":", "")) + tag + b"\x88\xb5"
    return head.ljust(size, b"*")


def packet_in(version, port, frame, buffer=NO_BUFFER, full_size=None):
    head = struct.pack(">IH", buffer, full_size or len(frame))
    if version == V10:
        return message(version, PACKET_IN, head + struct.pack(">H2x", port & 0xFFFF) + frame)
    metadata, in_port = struct.pack(">IQ", 0x80000408, 5), struct.pack(">II", 0x80000004, port)
    match = struct.pack(">HH", 1, 24) + metadata + in_port
    return message(version, PACKET_IN, head + bytes(10) + match + bytes(2) + frame)


def port_status(version, port, reason=2, config=0, state=0):
    layout = ">B7xH6x16sII16x" if version == V10 else ">B7xI12x16sII24x"
    return message(version, PORT_STATUS, struct.pack(layout, reason, port, b"eth", config, state))


@functools.cache
def decode(data):
    """What `ovs-ofctl` makes of some messages, which it must find no fault with."""
    result = subprocess.run(
        ["ovs-ofctl", "ofp-parse", "-"], input=data, capture_output=True, timeout=TIMEOUT
    )
    # An error quotes the faulty message, and the decoder warns of that too.
    assert result.returncode == 0
    assert data[1] == ERROR or result.stderr == b"", result.stderr
    return result.stdout.decode()


def summary(data):
    """Each message's first line, without what depends on the version or the time."""
    lines = re.findall(r"^OFPT_(.*)", decode(data) if data else "", re.MULTILINE)
    noise = r" \(OF1\.\d\)| \(xid=\w+\)|(?<=vlan_tci=0x0000)/0x1fff|(?<= hard):\d+| data_len=\d+"
    noise += r"|(?<=DEL) table:255"
    return [re.sub(noise, "", line).rstrip(": ") for line in lines]


class Switch(contextlib.AbstractContextManager):
    """A connection to the controller, which has sent its `greeting`."""

    def __init__(self, server, version=V13, datapath_id=None):
        self.server, self.version = server, version
        self.datapath_id = next(DATAPATH_IDS) if datapath_id is None else datapath_id
        self.socket = server.connect()
        self._file = self.socket.makefile("rb")
        self.greeting = self.receive()

    def __exit__(self, *_):
        self._file.close()
        self.socket.close()

    def receive(self):
        """One message, or nothing once the controller has closed."""
        header = self._file.read(8)
        return header and header + self._file.read(int.from_bytes(header[2:4]) - 8)

    def exchange(self, data):
        """Sends bytes, and returns all that they cause. An echo marks the end."""
        self.socket.sendall(data + message(self.version, ECHO_REQUEST, xid=FENCE_XID))
        replies = []
        while (reply := self.receive()) != message(self.version, ECHO_REPLY, xid=FENCE_XID):
            assert reply, f"the controller closed:\n{self.server.output()}"
            assert reply[0] == self.version
            replies.append(reply)
        return b"".join(replies)

    def ask(self, data):
        return summary(self.exchange(data))

    def last_words(self, data):
        """Sends bytes, and returns what comes before the controller closes."""
        self.socket.sendall(data)
        return self._file.read()

    def join(self, auxiliary=0):
        """Goes through the handshake, and returns what follows the features reply."""
        assert self.ask(hello(self.version)) == ["FEATURES_REQUEST"]
        return self.ask(features(self.version, self.datapath_id, auxiliary))

    def sees(self, port, source, destination, vlan=None):
        """Reports a frame, and returns the controller's orders."""
        return self.ask(packet_in(self.version, port, ethernet(source, destination, vlan)))

    def log(self):
        """The controller's lines about this connection."""
        host, port = self.socket.getsockname()
        return re.findall(rf" at {host}:{port}: (.*)", self.server.output())


# ---- Orders, as `summary` gives them ----

BARRIER = "BARRIER_REQUEST"


def flood(port):
    return f"PACKET_OUT: in_port={port} actions=ALL"


def forward(port, out_port):
    return f"PACKET_OUT: in_port={port} actions=output:{out_port}"


def flow(port, source, destination, out_port, vlan=None):
    tag = "vlan_tci=0x0000" if vlan is None else f"dl_vlan={vlan}"
    match = f"in_port={port},{tag},dl_src={source},dl_dst={destination}"
    action = f"output:{out_port}" if out_port else "drop"
    return f"FLOW_MOD: ADD priority=1,{match} idle:60 hard actions={action}"


def unicast(port, source, destination, out_port, vlan=None):
    return [flow(port, source, destination, out_port, vlan), forward(port, out_port)]


def delete(match):
    return f"FLOW_MOD: DEL {match} actions=drop"


def moved(host):
    sides = "dst", "src"
    return [*(delete(f"priority=0,vlan_tci=0x0000,dl_{side}={host}") for side in sides), BARRIER]
