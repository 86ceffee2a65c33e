"""keywayctl top, on a real pseudo-terminal and on a pipe."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios

import pytest

from server import TIMEOUT, wait_until
from variants import on_soft

pytestmark = on_soft

ENTER, LEAVE = "\033[?1049h\033[?25l", "\033[?25h\033[?1049l"
HEADINGS = ("WORKER ", "CLASS ", "PARTITION ", "EVENT ", "ENGINE ")


class Terminal:
    def __init__(self, ctl, rows, columns):
        self.master, self.slave = os.openpty()
        self.resize(rows, columns)
        self.settings, self.output = termios.tcgetattr(self.slave), ""
        # A background job comes with SIGINT ignored.
        session = "env", "--default-signal", "setsid", "--ctty"
        self.process = subprocess.Popen(
            [*session, *ctl.command, "top", "--interval", "50ms"],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            env=os.environ | {"TERM": "xterm"},
        )

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.output += os.read(self.master, 1 << 16).decode("ascii")
        return self.output

    def frame(self):
        """The lines of the last whole one."""
        *_, whole, _ = ["", "", *self.read().split("\033[1;1H")[1:]]
        return [line.removesuffix("\033[K") for line in re.split(r"\033\[\d+;1H", whole)]

    def frame_with(self, pattern, meanwhile=lambda: None):
        def found():
            meanwhile()
            frame = self.frame()
            return re.search(pattern, "\n".join(frame)) and frame

        return wait_until(found, f"a frame has {pattern}")

    def status(self):
        """It must also have left the terminal as it found it."""
        wait_until(lambda: self.read() and self.process.poll() is not None, "top ends")
        assert self.read().startswith(ENTER)
        assert self.output.endswith(LEAVE)
        assert termios.tcgetattr(self.slave) == self.settings
        return self.process.returncode


@pytest.fixture
def top():
    with contextlib.ExitStack() as stack:
        yield lambda probe, rows=24, columns=80: stack.enter_context(
            contextlib.closing(Terminal(probe.ctl, rows, columns))
        )


def test_it_follows_the_load_and_fits_the_window(watch, top):
    probe = watch("--threads", 12)
    client, terminal = probe.tcp(), top(probe)
    frame = terminal.frame_with(
        r" [1-9]\d* requests/s(.|\n)* \d+/s +popular", lambda: client.ask("W popular")
    )
    assert len(frame) == 24
    assert all(any(line.startswith(f"  {each}") for line in frame) for each in HEADINGS)
    assert re.search(r"LOAD +\(\d of 12\)", frame[3])
    assert not termios.tcgetattr(terminal.slave)[3] & (termios.ECHO | termios.ICANON)
    terminal.frame_with(" 0 requests/s")

    probe.tell("shut")
    client.send("H x")
    terminal.frame_with(r"LOAD.*\n +\d+ +active +0/s +100\.0% +#{20}")
    for rows, columns in (9, 30), (1, 1), (60, 120):
        terminal.resize(rows, columns)
        wait_until(lambda: len(terminal.frame()) == rows, "it has the new size")  # noqa: B023
        assert max(map(len, terminal.frame())) <= columns
    assert not re.search(r"of \d+\)", "".join(terminal.frame()))
    assert "\n" not in terminal.read()
    os.write(terminal.master, b"xq")
    assert terminal.status() == 0


def test_no_window_hides_the_busiest_worker(watch, top):
    probe = watch("--policy", "key")
    client, terminal = probe.tcp(), top(probe)
    terminal.frame_with(r"LOAD\n  0 .*\n  1 .*\n  2 .*\n  3 ", lambda: client.ask("W popular"))

    def is_on_last_worker(key):
        before = probe.ctl.stats()["workers"][3]["requests"]
        client.ask(f"W {key}")
        return probe.ctl.stats()["workers"][3]["requests"] > before

    key = next(filter(is_on_last_worker, (f"key{number}" for number in range(100))))
    probe.tell("shut")
    client.send(f"H {key}")
    terminal.resize(8, 80)
    terminal.frame_with(r"LOAD +\(1 of 4\)\n  3 +active +0/s +100\.0%")


def test_signals_end_it_and_restore_the_terminal(watch, top):
    probe = watch()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        terminal = top(probe)
        terminal.frame_with("WORKER")
        # With no shell to resume it, Linux does not let it stop, so it is back at once.
        os.write(terminal.master, b"\x1a")
        wait_until(lambda: LEAVE + ENTER in terminal.read(), "it suspends")  # noqa: B023
        if number == signal.SIGINT:
            os.write(terminal.master, b"\x03")
        else:
            terminal.process.send_signal(number)
        assert terminal.status() == -number


def test_it_outlasts_an_upgrade_and_a_silent_server(watch, top):
    probe = watch()
    terminal = top(probe)
    terminal.frame_with(f"process {probe.pid}, on soft under lease")
    probe.ctl("set policy key")
    heir = probe.upgrade()
    terminal.frame_with(f"process {heir}, on soft under key.*\nOver")
    os.kill(heir, signal.SIGSTOP)
    try:
        terminal.frame_with("STALE: ")
        os.write(terminal.master, b"q")
        assert terminal.status() == 0
    finally:
        os.kill(heir, signal.SIGCONT)


def test_a_pipe_gets_plain_frames(watch):
    probe = watch()
    probe.tcp().ask("W x")
    text = probe.ctl("top --interval 10ms --frames 3")
    assert re.fullmatch(r"[ -~\n]*", text)
    assert text.count("  WORKER ") == 3
    # The first is since the start, and each other since the one before.
    assert re.findall(r"(\d+) requests/s", text)[1:] == ["0", "0"]
    with subprocess.Popen(
        [*probe.ctl.command, "top", "--interval", "10ms"], stdout=subprocess.PIPE
    ) as endless:
        assert endless.stdout.readline().startswith(b"probe, process ")
        endless.stdout.close()
        assert endless.wait(TIMEOUT) == -signal.SIGPIPE
