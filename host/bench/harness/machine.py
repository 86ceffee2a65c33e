"""The machine: what it is, and where its CPU time goes."""

import ctypes
import os
import platform
import re
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

from harness.figures import BenchError

LIBC = ctypes.CDLL(None)


def cpu_seconds(pid: int) -> float:
    """User and system time over all threads, past and present, from the scheduler's own clock."""
    clock = ctypes.c_int()
    if failure := LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise BenchError(f"cannot read the CPU clock of process {pid}: {os.strerror(failure)}")
    return time.clock_gettime(clock.value)


def busy_seconds(cores: Iterable[int]) -> float:
    """Goes up by all the time that the cores are not idle, whoever is charged for it."""
    rows = {name: row for name, *row in map(str.split, Path("/proc/stat").read_text().splitlines())}
    idle = [sum(map(int, rows[f"cpu{core}"][3:5])) / os.sysconf("SC_CLK_TCK") for core in cores]
    return len(idle) * time.monotonic() - sum(idle)


def pinned(*cores: int) -> tuple[str, ...]:
    """A prefix for a command."""
    return ("taskset", "-c", ",".join(map(str, cores)))


def output_of(*command: object, timeout: float = 300) -> str:
    words = [str(word) for word in command]
    try:
        result = subprocess.run(words, capture_output=True, text=True, timeout=timeout)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(str(error)) from error
    if result.returncode:
        raise BenchError(f"{' '.join(words)} exited {result.returncode}: {result.stderr.strip()}")
    return result.stdout


def describe() -> str:
    processors = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", processors, re.MULTILINE)
    kind = "virtual machine" if re.search(r"\bhypervisor\b", processors) else "machine"
    linux = platform.release().partition("-")[0]
    memcached = output_of("memcached", "--version").strip()
    redis = output_of("redis-server", "--version").split()[2].removeprefix("v=")
    return (
        f"a {os.cpu_count()}-core {kind} ({model[1] if model else platform.machine()}),"
        f" with Linux {linux}, {memcached} and Redis {redis}"
    )
