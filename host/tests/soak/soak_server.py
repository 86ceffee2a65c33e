"""The server of a soak: the saboteur at first, and whatever it is upgraded to."""

import contextlib
import itertools
import re
import threading
import time
from collections import Counter
from pathlib import Path

from keywayctl_dump import Control, keywayctl
from memcached_client import Client, lines
from server import TIMEOUT, wait_until
from upgradable import REPORT, Upgradable

WORKERS = 4
# How long a fault waits to be seen, in seconds. Another may be in its way, so it is tried again.
PATIENCE = 8
# What a hung worker, a want of descriptors or a busy machine makes keywayctl say.
OBSTACLES = re.compile(
    r"did not finish in \d+ seconds|no answer in time|Too many open files|too many descriptors"
    r"|waits for the epochs"
)


def saboteur(variant):
    return variant.bin_dir.parent / "meson/host/tests/soak/saboteur"


def happens(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.03)
    return True


class SoakServer(Upgradable):
    def __init__(self, variant, directory, *flags, plant=None):
        self.gates = directory / "gates"
        self.gates.mkdir()
        self.names = itertools.count()
        self.refusals = 0
        # The control socket runs one command at a time, and hangs up on others at an upgrade.
        self._turn = threading.RLock()
        prefix = ["env", f"SABOTEUR_GATES={self.gates}"]
        prefix += [f"SABOTEUR_PLANT={plant}"] if plant else []
        super().__init__(
            variant, directory, saboteur(variant), "-t", WORKERS, *flags, prefix=prefix
        )
        # The second reply shows that the server has closed every earlier client of the socket.
        with Control(self.control) as control, Client(self) as client:
            client.replies()
            control.ask(b"help")
            control.ask(b"help")
            self.descriptors_at_rest = self.descriptors() - Counter(socket=2)

    def counters(self):
        with self._turn:
            return super().counters()

    def rise(self, *names):
        """A function that says how much these counters have risen, from now or the last upgrade."""
        before = self.counters()

        def amount():
            now = self.counters()
            same_process = now["upgrades"] == before["upgrades"]
            return sum(now[name] - before[name] * same_process for name in names)

        return amount

    def policy(self):
        with self._turn, Control(self.control) as control:
            return re.search(r"policy=(\w+)", "\n".join(control.ask(b"dump")))[1]

    def runs_the_saboteur(self):
        return Path(f"/proc/{self.serving}/exe").resolve().name == "saboteur"

    def descriptors(self):
        """How many of each kind the serving process has."""
        kinds = Counter()
        for link in Path(f"/proc/{self.serving}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                kinds[re.sub(r":\[\d+\]", "", str(link.readlink()))] += 1
        # The supervisor reads its threads' states.
        return Counter({kind: n for kind, n in kinds.items() if not kind.startswith("/proc/")})

    def find(self, pattern):
        return re.search(pattern, self.output())

    def insist(self, *words):
        """Runs keywayctl until nothing is in its way, and returns its output."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            with self._turn:
                result = keywayctl(self.variant.bin_dir, self.control, *words)
                if report := REPORT.fullmatch(result.stdout):
                    self.serving = int(report[1])
            if result.returncode == 0:
                return result.stdout
            assert OBSTACLES.search(result.stderr), result.stderr
            assert time.monotonic() < deadline, result.stderr
            self.refusals += 1
            time.sleep(0.5)

    @contextlib.contextmanager
    def gate(self, order, count=1):
        """Keeps requests in one of saboteur.c's orders. Gives a key, and a test that one began."""
        names = [str(next(self.names)) for _ in range(count)]
        keys = [f"!{order}:{name}".encode() for name in names]
        with self.clients(count) as clients:
            try:
                for client, name, key in zip(clients, names, keys, strict=True):
                    (self.gates / name).touch()
                    client.send(lines(b"delete " + key))
                yield keys[0], lambda: self.find(rf"(worker-\d+), stays at {names[0]}\n")
            finally:
                for name in names:
                    (self.gates / name).unlink(missing_ok=True)
            for client in clients:
                assert client.line() == b"NOT_FOUND"

    @contextlib.contextmanager
    def clients(self, count):
        with contextlib.ExitStack() as stack:
            yield [stack.enter_context(Client(self)) for _ in range(count)]

    def heap_bytes(self):
        name = next(self.names)
        with Client(self) as client:
            assert client.ask(lines(b"delete !heap:%d" % name)) == b"NOT_FOUND"
        return int(self.find(rf"the heap at {name} has (\d+) bytes")[1])

    def doorbells_rung(self, pid):
        """The bad tag doorbells and ring doorbells that a process has logged."""
        rung = re.findall(rf"process {pid} rang (\d+) bad tag and (\d+) bad ring", self.output())
        return sum(int(tags) for tags, _ in rung), sum(int(rings) for _, rings in rung)

    def last_counters(self, pid):
        """A saboteur's, as it handed over."""
        wait_until(lambda: self.find(f"process {pid} has finished"), f"process {pid} finishes")
        found = re.findall(rf"process {pid} ends with (\w+) (\d+)\n", self.output())
        return {name: int(value) for name, value in found}
