"""Measures the CPU that an idle keyway-memcached uses, and fails at 2% of a core or more."""

import sys
import time

from harness.machine import cpu_seconds
from memcached_client import Client, DatagramClient, hit, lines
from server import BIN_DIRS, Server

SECONDS = 5
LIMIT = 0.02


def idle_share(device: str) -> float:
    with (
        Server(BIN_DIRS["plain"] / "keyway-memcached", "--device", device, "-t", 4) as server,
        Client(server) as tcp,
        DatagramClient(server) as udp,
    ):
        for number in range(100):
            key = b"key%d" % number
            tcp.set(key, b"value", exptime=3600)
            assert udp.ask(lines(b"get " + key)) == hit(key, b"value") + lines(b"END")

        started, used = time.monotonic(), cpu_seconds(server.pid)
        time.sleep(SECONDS)
        share = (cpu_seconds(server.pid) - used) / (time.monotonic() - started)
        assert tcp.get(b"key0") == b"value"
    return share


def main() -> int:
    shares = {device: idle_share(device) for device in ("soft", "sim")}
    for device, share in shares.items():
        print(f"idle on {device}: {share:.3%} of a core over {SECONDS} s (limit {LIMIT:.0%})")
    return 0 if max(shares.values()) < LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
