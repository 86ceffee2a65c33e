"""Runs a server for a test: on free ports, and stopped by its pid with its exit checked."""

import contextlib
import os
import random
import re
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

LOOPBACK = "127.0.0.1"
TIMEOUT = 60  # seconds; only a hang should ever reach it

BUILD = Path(os.environ.get("KEYWAY_BUILD", Path(__file__).parents[2] / "build"))
BIN_DIRS = {"plain": BUILD / "bin", "sanitized": BUILD / "sanitized" / "bin"}

SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")
SUPPRESSIONS = Path(__file__).with_name("leaks.supp")
os.environ.setdefault("LSAN_OPTIONS", f"suppressions='{SUPPRESSIONS}':print_suppressions=0")
TCP_LISTEN, UDP_UNCONNECTED = "0A", "07"


def free_port():
    """A port free for TCP and UDP, below the range that the kernel gives to clients."""
    for port in random.SystemRandom().sample(range(12000, 32000), 100):
        with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            try:
                tcp.bind((LOOPBACK, port))
                udp.bind((LOOPBACK, port))
            except OSError:
                continue
            return port
    raise RuntimeError("found no free port")


def wait_until(condition, what, timeout=TIMEOUT):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.02)
    return value


def run(program, *args, prefix=()):
    """Runs a program that should exit by itself, and returns its CompletedProcess."""
    command = [str(word) for word in (*prefix, program, *args)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


class Endpoint:
    """Where clients find a server."""

    def __init__(self, host, port):
        self.host, self.port, self.address = host, port, (host, port)

    def connect(self):
        """A TCP connection to the server."""
        connection = socket.create_connection(self.address, timeout=TIMEOUT)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def connect_udp(self):
        """A UDP socket connected to the server."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        connection = socket.socket(family, socket.SOCK_DGRAM)
        connection.settimeout(TIMEOUT)
        connection.connect(self.address)
        return connection


class Server(Endpoint):
    """A running program that takes memcached's -p and -U. Use it as a context manager.

    `prefix` is a command that execs the program, such as `ip netns exec NAME`. `host` is where
    clients find the server; pass -l among `args` if that is not the program's default.
    """

    def __init__(self, program, *args, udp=True, prefix=(), host=LOOPBACK, port=None):
        super().__init__(host, port or free_port())
        ports = ["-p", self.port, *(["-U", self.port] if udp else [])]
        command = [str(word) for word in (*prefix, program, *ports, *args)]
        self._directory = tempfile.TemporaryDirectory(prefix="keyway-server-")
        self._log = Path(self._directory.name) / "output"
        self._final_output = None
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.pid = self.process.pid
        try:
            wait_until(lambda: self._is_ready(udp), f"{program} listens")
        except BaseException:
            self._end(signal.SIGKILL)
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def output(self):
        """All that the server has written to stdout and stderr."""
        if self._final_output is not None:
            return self._final_output
        return self._log.read_text(errors="replace")

    @contextlib.contextmanager
    def frozen(self):
        """No thread of the server runs inside this block."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(self.process.pid, os.WUNTRACED)
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self, how=signal.SIGTERM):
        """Stops the server, which must exit 0 with no sanitizer report. Safe to repeat."""
        if self._final_output is not None:
            return
        self._end(how)
        status, output = self.process.returncode, self.output()
        assert status == 0, f"the server exited with {status}:\n{output}"
        assert not SANITIZER_REPORT.search(output), output

    def kill(self):
        """Ends the server as `kill -9` does. It must still be running, with no sanitizer report."""
        self._end(signal.SIGKILL)
        assert self.process.returncode == -signal.SIGKILL, self.output()
        assert not SANITIZER_REPORT.search(self.output()), self.output()

    def _end(self, how):
        self.process.send_signal(how)
        try:
            self.process.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._final_output = self.output()
        self._directory.cleanup()

    def _is_ready(self, udp):
        status = self.process.poll()
        assert status is None, f"the server exited with {status} at start:\n{self.output()}"
        return self._is_bound("tcp", TCP_LISTEN) and (
            not udp or self._is_bound("udp", UDP_UNCONNECTED)
        )

    def _is_bound(self, protocol, state):
        # Unlike a trial connection, this sees into a namespace and moves no counter.
        for table in (protocol, protocol + "6"):
            try:
                rows = Path(f"/proc/{self.pid}/net/{table}").read_text().splitlines()[1:]
            except OSError:
                continue
            for _, local, _, row_state, *_ in map(str.split, rows):
                if row_state == state and local.endswith(f":{self.port:04X}"):
                    return True
        return False


def stock_memcached(*args, **options):
    """The memcached on PATH, on loopback."""
    user = ["-u", "root"] if os.geteuid() == 0 else []
    return Server("memcached", "-l", LOOPBACK, *user, *args, **options)


def stock_redis(prefix=()):
    """The redis-server on PATH, on loopback, storing nothing."""
    # Server gives the port as `-p N`, which redis-server does not take.
    script = f'exec "$0" --port "$2" --bind {LOOPBACK} --save "" --appendonly no'
    return Server("redis-server", udp=False, prefix=(*prefix, "sh", "-c", script))
