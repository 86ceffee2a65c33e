"""Runs `keywayctl dump` and reads its tables, and speaks the control socket's protocol."""

import re
import socket

from server import TIMEOUT, run, wait_until

GREETING = b"keyway-control 1\n"


def keywayctl(bin_dir, path, *words, **options):
    return run(bin_dir / "keywayctl", "--control", path, *words, **options)


def dump(bin_dir, path):
    return read_tables(keywayctl(bin_dir, path, "dump"))


def read_tables(result):
    """Each table by its title's first word, as rows without the heading and with single spaces."""
    assert (result.returncode, result.stderr) == (0, "")
    caveat, *tables = result.stdout.split("\n\n")
    assert "not from one instant" in caveat
    return {
        table.split()[0]: [" ".join(row.split()) for row in table.splitlines()[2:]]
        for table in tables
    }


def await_socket(path):
    def listens():
        with socket.socket(socket.AF_UNIX) as trial:
            return trial.connect_ex(str(path)) == 0

    wait_until(listens, "the control socket listens")


class Control:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.settimeout(TIMEOUT)
        self.file = self.socket.makefile("rb")
        assert self.file.readline() == GREETING

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def reply(self):
        lines = []
        while not lines or lines[-1].split()[0] not in ("ok", "error"):
            lines.append(self.file.readline().decode().rstrip("\n"))
            assert lines[-1], "the server hung up"
        return lines

    def ask(self, line):
        self.socket.sendall(line + b"\n")
        return self.reply()


def counters(path):
    """The counters of the server whose control socket this is."""
    with Control(path) as control:
        *records, status = control.ask(b"stats")
    assert status == "ok"
    pairs = re.findall(r"^counter name=(\w+) value=(\d+)$", "\n".join(records), re.MULTILINE)
    return {name: int(value) for name, value in pairs}
