"""A server with a control socket, which a test upgrades with the real keywayctl."""

import re
import shlex
import sys
from pathlib import Path

from keywayctl_dump import await_socket, counters, keywayctl
from server import wait_until
from variants import KeywayServer

MEMCACHED_FORMAT = 201
FALSE_HEIR = Path(__file__).with_name("false_heir.py")
REPORT = re.compile(
    r"Process (\d+) now serves\. It took over (\d+) connections, in a pause of [\d.]+ ms\.\n"
)


def has_ended(pid):
    return not Path(f"/proc/{pid}").exists()


class Upgradable(KeywayServer):
    """`pid` is the first process, and `serving` the one that serves now."""

    def __init__(self, variant, directory, program, *args, **options):
        self.directory, self.program = directory, variant.bin_dir / program
        self.control = directory / "control"
        super().__init__(variant, program, "--control", self.control, *args, **options)
        self.serving = self.pid
        await_socket(self.control)

    def attempt(self, program):
        return keywayctl(self.variant.bin_dir, self.control, "upgrade", program)

    def upgrade(self, program=None):
        """Returns the number of connections that were handed over."""
        result = self.attempt(program or self.program)
        assert (result.returncode, result.stderr) == (0, ""), self.output()
        last = self.serving
        self.serving, connections = map(int, REPORT.fullmatch(result.stdout).groups())
        assert self.serving != last
        if last != self.pid:
            wait_until(lambda: self._is_dead(last), "the last heir has ended")
        return connections

    def refusal(self, program):
        result = self.attempt(program)
        assert (result.returncode, result.stdout) == (1, "")
        (line,) = result.stderr.splitlines()
        return line

    def script(self, text):
        path = self.directory / "new server"
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def with_flags(self, *flags):
        """The same program, with flags that override the server's."""
        return self.script(f'exec {self.program} "$@" {shlex.join(map(str, flags))}')

    def false_heir(self, step, how, format_version=MEMCACHED_FORMAT):
        return self.script(f"exec {sys.executable} {FALSE_HEIR} {step} {how} {format_version}")

    def counters(self):
        return counters(self.control)

    def wait_for(self, name, least):
        wait_until(lambda: self.counters()[name] >= least, f"{name} reaches {least}")

    def wait_until_stalled(self):
        """Until its clients, which do not read, have filled their sockets."""
        seen = []

        def has_stalled():
            seen.append(self.counters()["bytes_written"])
            return seen[-1] > 100_000 and seen[-3:] == seen[-1:] * 3

        wait_until(has_stalled, "the server can write no more")

    @staticmethod
    def _is_dead(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
        except (FileNotFoundError, ProcessLookupError):
            return True
