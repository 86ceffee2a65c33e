"""Floods keyway-spin with datagrams. keyway-load cannot, since the replies carry no request id."""

import contextlib
import socket
import time

from harness.bench import Bench
from harness.figures import BenchError
from harness.generator import WARM_UP_SHARE
from harness.servers import Subject

SILENCE = 0.05  # seconds with no reply, after which the server's backlog is gone
MOST_BEHIND = 0.05  # of the requests due


def take_replies(connection: socket.socket) -> int:
    count = 0
    with contextlib.suppress(BlockingIOError, TimeoutError):
        while True:
            if not (reply := connection.recv(256)).startswith(b"done "):
                raise BenchError(f"keyway-spin answered {reply!r}")
            count += 1
    return count


def goodput(bench: Bench, subject: Subject, spin_us: int, rate: float) -> float:
    """Replies a second in the measured window, to evenly spaced requests."""
    request, sent, replies = b"none plain %d\n" % spin_us, 0, 0
    warm_up = WARM_UP_SHARE * bench.seconds
    with subject.turn(), subject.server.connect_udp() as connection:
        connection.setblocking(False)
        start = time.monotonic()
        while (elapsed := time.monotonic() - start) < warm_up + bench.seconds:
            if sent < elapsed * rate:
                connection.send(request)
                sent += 1
            replies += take_replies(connection) * (elapsed >= warm_up)
        connection.settimeout(SILENCE)
        take_replies(connection)
    if sent < (1 - MOST_BEHIND) * elapsed * rate:
        raise BenchError(f"only {sent / elapsed:.0f} of {rate:.0f} requests a second were sent")
    return replies / bench.seconds
