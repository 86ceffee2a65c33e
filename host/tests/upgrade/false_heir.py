"""Plays keyway-memcached's heir up to a step, and then fails. Usage: false_heir.py STEP HOW FORMAT

It is written from the protocol's description, so it also holds the layout that never changes.
"""

import os
import signal
import socket
import struct
import sys

HEADING, ITEM, HELLO = struct.Struct("8sQQ"), struct.Struct("16sQQ"), struct.Struct("II56s")
MAGIC = b"keyway\n"
DESCRIPTORS_PER_BYTE = 253

channel = socket.socket(fileno=int(os.environ["KEYWAY_HANDOVER"]))
step, how, format_version = sys.argv[1:4]


def say(kind, data=b""):
    item = ITEM.pack(kind, len(data), 0) + data + bytes(-len(data) % 8)
    channel.sendall(HEADING.pack(MAGIC, 0, len(item)) + item)


def expect(kind):
    _, descriptors, size = HEADING.unpack(channel.recv(HEADING.size, socket.MSG_WAITALL))
    for _ in range(0, descriptors, DESCRIPTORS_PER_BYTE):
        socket.recv_fds(channel, 1, DESCRIPTORS_PER_BYTE)
    assert channel.recv(size, socket.MSG_WAITALL).startswith(kind + b"\0")


def reach(name):
    if name != step:
        return
    if how == "crashes":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "declines":
        say(b"failure", b"it would rather not")
    if how == "babbles":
        channel.sendall(bytes(100))
    print(how, "at", step, file=sys.stderr, flush=True)
    signal.alarm(120)
    signal.pause()


reach("start")
say(b"hello", HELLO.pack(2 if how == "is-newer" else 1, int(format_version), b"keyway-memcached"))
expect(b"offer")
reach("offer")
say(b"ready")
expect(b"state")
reach("state")
