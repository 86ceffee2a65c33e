"""Runs dump.c."""

import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

BUILD = Path(os.environ["KEYWAY_BUILD"])
PLAIN, SANITIZED = (
    build / "meson/host/workload/workload_dump" for build in (BUILD, BUILD / "sanitized")
)
NONE, READ, WRITE = range(3)


class Request(NamedTuple):
    arrival: float
    service: float
    key: int
    flow: int
    access: int
    class_id: int


def run(*args, program=SANITIZED, **options):
    return subprocess.run([program, *map(str, args)], capture_output=True, text=True, **options)


def output(*args, **options):
    result = run(*args, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def info(workload, count=0, **options):
    return json.loads(output(workload, count, **options))


def streams(workload, count, *seeds_and_rates):
    """The requests after each start of one open workload."""
    _, text = output(workload, count, *seeds_and_rates).split("\n", 1)
    return [
        [
            Request(float(arrival), float(service), *map(int, rest))
            for arrival, service, *rest in map(str.split, stream.splitlines())
        ]
        for stream in text.split("\n\n")[:-1]
    ]


def requests(workload, count=100_000, rate=1e6):
    return streams(workload, count, 1, rate)[0]


def refusal(path):
    """The one line of the error, after the file's name."""
    result = run(path, 0)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    name = Path(path).name
    assert name in line
    return line.split(name, 1)[1]


def write_workload(directory, *statements):
    path = directory / "test.workload"
    path.write_text("\n".join(["keyway workload 1", *statements, ""]))
    return path
