"""Clients that race on a few keys and record what they saw, for main.go to check."""

import base64
import io
import itertools
import json
import random
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass

import binary_client as binary
from memcached_client import UDP_HEADER, lines, store
from server import BUILD

KEYS = ("red", "green", "blue")
UDP_PATIENCE = 10  # seconds


@dataclass
class Operation:
    client: int
    sequence: int
    verb: str
    key: str
    value: str = ""
    token: int = 0
    call: int = 0
    return_: int = 0
    reply: str = ""
    lost: bool = False


def check(history):
    """The checker's exit status and output."""
    checker = BUILD / "linearizable"
    assert checker.exists(), f"{checker} is missing: `make test` builds it"
    rows = [{name.rstrip("_"): x for name, x in asdict(op).items()} for op in history]
    result = subprocess.run([checker], input=json.dumps(rows), capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


class Text:
    """memcached's text protocol."""

    verbs = ("get", "gets", "gets", "set", "add", "cas", "cas", "incr", "incr", "append", "delete")

    @staticmethod
    def encode(op):
        verb, key = op.verb.encode(), op.key.encode()
        if op.verb in ("set", "add", "cas", "append"):
            suffix = b" %d" % op.token if op.verb == "cas" else b""
            return store(key, op.value.encode(), verb, suffix=suffix)
        return lines(b"%s %s%s" % (verb, key, b" 1" if op.verb == "incr" else b""))

    @staticmethod
    def decode(op, file):
        line = file.readline().decode().rstrip()
        if line.startswith("VALUE"):
            if op.verb == "gets":
                op.token = int(line.split()[4])
            value = file.readline().decode().rstrip()
            assert file.readline() == b"END\r\n"
            return value
        if "non-numeric" in line:
            return "not a number"
        return {
            "STORED": "done",
            "DELETED": "done",
            "END": "absent",
            "NOT_FOUND": "absent",
            "EXISTS": "exists",
            "NOT_STORED": "exists" if op.verb == "add" else "absent",
        }.get(line, line)


class Meta:
    """memcached's meta commands, with keys in base64, which the card cannot hash."""

    verbs = Text.verbs
    commands = (
        ("get", "mg {key} b v"),
        ("gets", "mg {key} b v c"),
        ("set", "ms {key} {size} b\r\n{value}"),
        ("add", "ms {key} {size} b ME\r\n{value}"),
        ("cas", "ms {key} {size} b C{token}\r\n{value}"),
        ("append", "ms {key} {size} b MA\r\n{value}"),
        ("incr", "ma {key} b v"),
        ("delete", "md {key} b"),
    )

    @classmethod
    def encode(cls, op):
        key = base64.b64encode(op.key.encode()).decode()
        form = dict(cls.commands)[op.verb]
        return lines(form.format_map(asdict(op) | {"key": key, "size": len(op.value)}).encode())

    @staticmethod
    def decode(op, file):
        line = file.readline().decode().rstrip()
        if line.startswith("VA "):
            if op.verb == "gets":
                op.token = int(line.partition(" c")[2])
            return file.readline().decode().rstrip()
        if "non-numeric" in line:
            return "not a number"
        refusal = "exists" if op.verb == "add" else "absent"
        return {"HD": "done", "EN": "absent", "NF": "absent", "EX": "exists", "NS": refusal}[line]


class Binary:
    """memcached's binary protocol."""

    verbs = Text.verbs

    @staticmethod
    def encode(op):
        return binary.command(
            binary.Op[{"gets": "get", "cas": "set"}.get(op.verb, op.verb).upper()],
            op.key.encode(),
            op.value.encode(),
            exptime=binary.DO_NOT_CREATE if op.verb == "incr" else 0,
            cas=(op.token or 2**63) if op.verb == "cas" else 0,  # 0 would match any item
        )

    @staticmethod
    def decode(op, file):
        reply = binary.read_reply(file.read)
        if reply.status != binary.OK:
            return {
                binary.NOT_FOUND: "absent",
                binary.NOT_STORED: "absent",
                binary.EXISTS: "exists",
                binary.NOT_A_NUMBER: "not a number",
            }[reply.status]
        if op.verb == "gets":
            op.token = reply.cas
        if op.verb == "incr":
            return str(int.from_bytes(reply.value))
        return reply.value.decode() or "done"


class Resp:
    """Redis's protocol."""

    commands = (
        ("get", "GET {key}"),
        ("set", "SET {key} {value}"),
        ("add", "SET {key} {value} NX"),
        ("incr or create", "INCR {key}"),
        ("append or create", "APPEND {key} {value}"),
        ("delete", "DEL {key}"),
    )
    verbs = ("get", *dict(commands))

    @classmethod
    def encode(cls, op):
        words = dict(cls.commands)[op.verb].format(key=op.key, value=op.value).encode().split()
        return lines(b"*%d" % len(words), *(b"$%d\r\n%s" % (len(word), word) for word in words))

    @staticmethod
    def decode(op, file):
        line = file.readline().decode().rstrip()
        if line == "$-1":
            return "exists" if op.verb == "add" else "absent"
        if line.startswith("$"):
            return file.readline().decode().rstrip()
        if op.verb == "delete":
            return {":0": "absent", ":1": "done"}[line]
        if "not an integer" in line:
            return "not a number"
        return "done" if line == "+OK" else line.removeprefix(":")


class Stream:
    """A TCP client, which sends up to `depth` requests before it reads their replies."""

    def __init__(self, server, protocol, depth):
        self.socket, self.protocol, self.depth = server.connect(), protocol, depth

    def run(self, batches):
        with self.socket, self.socket.makefile("rb") as file:
            for batch in batches:
                self.socket.sendall(b"".join(map(self.protocol.encode, batch)))
                for op in batch:
                    op.reply = self.protocol.decode(op, file)
                    op.return_ = time.monotonic_ns()


class Datagrams:
    """A UDP client. Loopback loses little, so it also loses one request and one reply itself."""

    depth = 1
    LOST_REQUEST, LOST_REPLY = 40, 80

    def __init__(self, server, protocol):
        self.socket, self.protocol = server.connect_udp(), protocol
        self.socket.settimeout(UDP_PATIENCE)

    def run(self, batches):
        with self.socket:
            for (op,) in batches:
                if op.sequence != self.LOST_REQUEST:
                    header = UDP_HEADER.pack(op.sequence, 0, 1, 0)
                    self.socket.send(header + self.protocol.encode(op))
                op.lost = op.sequence in (self.LOST_REQUEST, self.LOST_REPLY) or not self._await(op)

    def _await(self, op):
        try:
            while not (reply := self.socket.recv(2048)).startswith(struct.pack(">H", op.sequence)):
                pass
        except TimeoutError:
            return False
        op.return_ = time.monotonic_ns()
        op.reply = self.protocol.decode(op, io.BytesIO(reply[UDP_HEADER.size :]))
        return True


def _batches(number, client, next_keys, history, seed):
    """Yields lists of operations, each of which the client completes before it takes the next."""
    choices, tokens, sequences = random.Random(seed + number), {}, itertools.count()
    while keys := next_keys(len(history)):
        batch = []
        for sequence in itertools.islice(sequences, choices.randint(1, client.depth)):
            op = Operation(number, sequence, choices.choice(client.protocol.verbs), "")
            op.key = choices.choice(keys)
            if op.verb == "cas" and tokens:
                op.key, op.token = tokens.popitem()
            # No value starts with 0, which only memcached would take for a number.
            op.value = str(
                number % 9 + 1 if "append" in op.verb else (number + 1) * 1000 + sequence
            )
            op.call = time.monotonic_ns()
            batch.append(op)
        yield batch
        history += batch
        tokens |= {op.key: op.token for op in batch if op.verb == "gets" and op.token}


def record(clients, count):
    """Has the clients, all at once, make about `count` operations each."""
    return record_on(clients, lambda made: KEYS if made < count else ())


def record_on(clients, next_keys, seed=0):
    """Before each batch, `next_keys(operations so far)` gives a client its keys, or none to end."""
    histories = [[] for _ in clients]

    def work(number):
        client = clients[number]
        client.run(_batches(number, client, next_keys, histories[number], seed))

    with ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(work, range(len(clients))))
    return list(itertools.chain(*histories))
