"""A client for the probe, whose commands probe_protocol.c describes."""

import contextlib
import itertools
import socket
import struct
from pathlib import Path

from server import TIMEOUT, wait_until
from variants import KeywayServer

HEADER = struct.Struct("<HHH")  # id, index, count
PIECE_BYTES = 1400 - HEADER.size
MEGABYTE = 1 << 20


def program(bin_dir, name="probe"):
    return bin_dir.parent / "meson/host/tests/runtime" / name


def pattern(size):
    return (bytes(range(251)) * (size // 251 + 1))[:size]


class Tcp:
    def __init__(self, connection):
        self.socket = connection
        self.file = connection.makefile("rb")

    def send(self, *lines):
        self.socket.sendall("".join(line + "\n" for line in lines).encode())

    def lines(self, count):
        return [self.file.readline().decode().rstrip("\n") for _ in range(count)]

    def ask(self, line):
        self.send(line)
        return self.lines(1)[0]

    def close(self):
        self.file.close()
        self.socket.close()

    def vanish(self):
        """Resets the connection."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()


class Udp:
    def __init__(self, connection):
        self.socket = connection
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * MEGABYTE)
        self.ids = itertools.count(1)

    def send(self, *lines):
        """Sends the lines in one datagram, and returns its id."""
        number = next(self.ids)
        self.socket.send(HEADER.pack(number, 0, 1) + "".join(f"{x}\n" for x in lines).encode())
        return number

    def message(self):
        """The id and the bytes of the next message."""
        pieces = []
        while True:
            datagram = self.socket.recv(2048)
            number, index, count = HEADER.unpack_from(datagram)
            assert index == len(pieces)
            pieces.append(datagram[HEADER.size :])
            if len(pieces) == count:
                assert all(len(piece) == PIECE_BYTES for piece in pieces[:-1])
                return number, b"".join(pieces)

    def fetch(self, line):
        sent = self.send(line)
        number, message = self.message()
        assert number == sent
        return message

    def ask(self, line):
        return self.fetch(line).decode().rstrip("\n")

    def close(self):
        self.socket.close()


class Probe(KeywayServer):
    def __init__(self, variant, directory, *args, name="probe", **options):
        path = Path(directory) / "remote"
        path_of_program = program(variant.bin_dir, name)
        super().__init__(variant, path_of_program, "--remote", path, *args, **options)
        self.clients = []
        self.remote = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.remote.settimeout(TIMEOUT)
        self.remote.bind(f"{path}-peer")
        wait_until(lambda: self.remote.connect_ex(str(path)) == 0, "the remote socket opens")
        self.baseline = {}

    def __exit__(self, *details):
        self.hang_up()
        super().__exit__(*details)
        self.remote.close()

    def tcp(self):
        self.clients.append(Tcp(self.connect()))
        return self.clients[-1]

    def udp(self):
        self.clients.append(Udp(self.connect_udp()))
        return self.clients[-1]

    def tell(self, message):
        """Sends a message to the remote socket, and returns the counters."""
        self.remote.send(message.encode())
        rows = map(str.split, self.remote.recv(8192).decode().splitlines())
        return {name: int(value) for name, value in rows}

    def threads(self):
        """The text of each thread's status, by its name."""
        statuses = {}
        for path in Path(f"/proc/{self.pid}/task").glob("*/status"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                status = path.read_text()
                statuses[status.split()[1]] = status
        return statuses

    def stat(self, name):
        """A counter's growth since the last `settle`."""
        return self.tell("stats")[name] - self.baseline.get(name, 0)

    def wait_for(self, name, value):
        wait_until(lambda: self.stat(name) >= value, f"{name} reaches {value}")

    def hang_up(self):
        if self.process.poll() is None:
            self.tell("open")
        while self.clients:
            self.clients.pop().close()

    def settle(self):
        """Closes every client, and checks that nothing leaked and no lease was broken."""
        self.hang_up()
        gauges = (
            "curr_connections",
            "host_tags_used",
            "wire_tags_used",
            "resubmitted_datagrams",
            "kept_reply_bytes",
        )

        # Counters are read one at a time, so the first idle answer may begin with busy ones.
        def idle():
            answers = [self.tell("stats") for _ in range(2)]
            self.baseline = answers[-1]
            return not any(answer[name] for answer in answers for name in gauges)

        wait_until(idle, "every connection and tag is free")
        faults = ("violations", "bad_tag_doorbells", "bad_ring_doorbells", "tx_errors")
        assert {name: self.baseline[name] for name in faults} == dict.fromkeys(faults, 0)
