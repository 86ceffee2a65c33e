"""The RTL or the software card, under keyway-player."""

import array
import contextlib
import os
import subprocess
from pathlib import Path

from events import (
    COUNTERS,
    FATES,
    SOURCE_MAC,
    Answer,
    Grant,
    Outcome,
    Run,
    bar_offset,
    by_partition,
    is_submit,
    numbered,
)
from kw_abi import WORKERS, CounterId, RingEntry

PROGRAM = Path(os.environ["KEYWAY_BUILD"]) / "meson/hw/p4/tests/keyway-player"


class Player(contextlib.AbstractContextManager):
    """`events` is the script so far, and `run` what came of it."""

    def __init__(self, card, setup):
        addresses = (each.hex() for each in (setup.mac, setup.ipv4, setup.ipv6))
        arguments = [setup.image.hex(), setup.udp_port, *addresses, setup.workers, setup.depth]
        self._process = subprocess.Popen(
            [PROGRAM, card, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.events, self._outcomes = [], []
        self._counters = dict.fromkeys(CounterId, 0)
        self._entries, self._submitted = {}, {}

    def __exit__(self, failure, *_):
        self._process.communicate()
        assert failure or self._process.returncode == 0

    @property
    def run(self):
        return Run(self._outcomes, {counter: self._counters[counter] for counter in COUNTERS})

    def play(self, event):
        """An event is a frame, an Answer, or any other doorbell or register of the ABI."""
        number, before = len(self.events), self._counters
        if isinstance(event, bytes):
            event = numbered(event, number)
        self.events.append(event)
        if is_submit(event):
            self._submitted[event.tag] = number
        print(self._command(event), file=self._process.stdin, flush=True)
        outcome = self._read_outcome()
        if isinstance(event, bytes):
            counted = (fate for fate in FATES if self._counters[fate] != before[fate])
            outcome.fate = next(counted, CounterId.QUEUED)
        self._outcomes.append(outcome)
        return outcome

    def _command(self, event):
        if isinstance(event, bytes):
            return f"frame {event.hex()}"
        if isinstance(event, Answer):
            entry = self._entries[event.request]
            event = event.doorbell(entry.tag, entry.generation)
        return f"write {bar_offset(event)} {event.pack()}"

    def _read_outcome(self):
        outcome = Outcome()
        for line in self._process.stdout:
            match line.split():
                case ["entry", ring, entry, *slot]:
                    entry = RingEntry.from_bytes(bytes.fromhex(entry))
                    outcome.grants += self._take(int(ring), entry, bytes.fromhex("".join(slot)))
                case ["snapshot", counts]:
                    outcome.demand = by_partition(array.array("H", bytes.fromhex(counts)))
                case ["counters", *values]:
                    self._counters = dict(zip(CounterId, map(int, values), strict=True))
                    return outcome
        raise AssertionError("keyway-player ended")

    def _take(self, ring, entry, slot):
        if ring == WORKERS:
            assert slot == self.events[-1]
            return []
        request = int.from_bytes(slot[SOURCE_MAC], "big") if slot else self._submitted[entry.tag]
        assert not slot or self.events[request].startswith(slot)
        self._entries[request] = entry
        return [Grant.of(ring, request, entry)]
