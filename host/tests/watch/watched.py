"""The probe with a control socket, and keywayctl's commands for it."""

import json
import re

from keywayctl_dump import await_socket, dump
from runtime_probe import Probe, program
from server import run, wait_until


class Keywayctl:
    def __init__(self, bin_dir, control):
        self.bin_dir, self.control = bin_dir, control
        self.command = [str(bin_dir / "keywayctl"), "--control", str(control)]
        await_socket(control)

    def __call__(self, line):
        result = run(*self.command, *line.split())
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def refusal(self, line):
        result = run(*self.command, *line.split())
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr

    def stats(self):
        return json.loads(self("stats --json"))

    def settings(self):
        return [" ".join(row.split()) for row in self("set").splitlines()[1:]]

    def device_policy(self):
        return dump(self.bin_dir, self.control)["Server"][0].split()[2]

    def device_workers(self):
        """Those that the device takes as active."""
        rows = map(str.split, dump(self.bin_dir, self.control)["Workers"])
        return [int(worker) for worker, _, _, active, _ in rows if active == "yes"]


class Watched(Probe):
    def __init__(self, variant, directory, *args):
        self.directory, self.upgrades = directory, 0
        control = directory / "control"
        super().__init__(variant, directory, "--control", control, "--upgrade-format", 1, *args)
        self.ctl = Keywayctl(variant.bin_dir, control)
        self.tell("stats")

    def heir(self, flags=""):
        """A program to upgrade to, with a remote socket of its own."""
        self.upgrades += 1
        path = self.directory / f"heir{self.upgrades}"
        probe = program(self.variant.bin_dir)
        path.write_text(f'#!/bin/sh\nexec {probe} "$@" --remote {path}-remote {flags}\n')
        path.chmod(0o755)
        return path

    def upgrade(self, flags=""):
        """Returns the new process's id."""
        path = self.heir(flags)
        pid = int(re.match(r"Process (\d+)", self.ctl(f"upgrade {path}"))[1])
        wait_until(lambda: self.remote.connect_ex(f"{path}-remote") == 0, "the heir's remote opens")
        self.baseline = {}
        return pid
