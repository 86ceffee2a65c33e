"""Runs keyway-load, and checks what must hold of every result."""

import contextlib
import csv
import json
import subprocess

from server import BIN_DIRS, SANITIZER_REPORT, TIMEOUT, run

# A later flag overrides these. The timeout is long, so that a busy machine loses nothing.
BRIEF = f"--duration 150ms --warm-up 30ms --timeout {TIMEOUT // 2}s --connections 4 --wait sleep"
OUTCOMES = ("hits", "misses", "stored", "done", "errors", "wrong")


def checked(output):
    result = json.loads(output)
    for part in (result, result["whole_run"]):
        requests = part["requests"]
        assert requests["offered"] == requests["unsent"] + requests["sent"]
        assert requests["sent"] == requests["answered"] + requests["lost"]
        assert requests["answered"] == sum(part["replies"][name] for name in OUTCOMES)
    assert sum(count for _, count in result["histogram"]) == result["requests"]["answered"]
    return result


class Load:
    """One build's keyway-load. Flags are one string, and the server is always named."""

    def __init__(self, bin_dir):
        self.program = bin_dir / "keyway-load"

    def _words(self, server, flags):
        return f"--host {server.host} --port {server.port} {BRIEF} {flags}".split()

    def run(self, server, flags):
        return run(self.program, *self._words(server, flags))

    def __call__(self, server, flags, status=0):
        """The result, with what was written to stderr."""
        process = self.run(server, f"--json {flags}")
        assert process.returncode == status, process.stderr
        return checked(process.stdout) | {"stderr": process.stderr}

    @contextlib.contextmanager
    def running(self, server, flags):
        words = self._words(server, f"--json --interval 20ms {flags}")
        pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        with subprocess.Popen([self.program, *words], **pipes) as process:
            try:
                yield Running(process)
            finally:
                process.kill()


class Running:
    def __init__(self, process):
        self.process = process

    def wait_until_answered(self):
        """Reads progress lines until replies have come in the measured time."""
        for line in self.process.stderr:
            if "measuring" in line and " 0 answered" not in line:
                return
        raise AssertionError("it showed no progress")

    def result(self, status):
        output, errors = self.process.communicate(timeout=TIMEOUT)
        assert not SANITIZER_REPORT.search(errors), errors
        assert self.process.returncode == status, errors
        return checked(output) | {"stderr": errors}


def schedule(flags):
    """The rows of a dry run."""
    process = run(BIN_DIRS["plain"] / "keyway-load", "--dry-run", "--warm-up", 0, *flags.split())
    assert process.returncode == 0, process.stderr
    return list(csv.DictReader(process.stdout.splitlines()))
