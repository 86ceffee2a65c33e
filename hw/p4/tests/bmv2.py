"""Plays a whole script on simple_switch.

The ports are pcap files, whose timestamps put the events of all ports in one order. BMv2's control
port listens on every address, so the switch and its CLI run in a network namespace of their own.
"""

import contextlib
import functools
import os
import re
import shutil
import struct
import subprocess
import time
from collections import Counter, defaultdict

import kw_abi
from events import COUNTERS, Answer, Grant, Outcome, Run, bar_offset, by_partition, is_submit
from kw_abi import CounterId, DepthReg, RingEntry, SetWorkerReg, TakeSnapshotReg
from namespaces import Namespace

SWITCH, CLI = "simple_switch", "simple_switch_CLI"
SLOW_PORT, WIRE_PORT, HOST_PORT = kw_abi.WORKERS, 256, 257
PORTS = (*range(kw_abi.WORKERS), SLOW_PORT, WIRE_PORT, HOST_PORT)
PCAP_HEADER = struct.pack("=IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
PCAP_RECORD = struct.Struct("=IIII")
CAUSE, RECEIPT = struct.Struct(">I"), struct.Struct(">HH")
PATIENCE = 600  # seconds; only a hang should ever reach it


@functools.cache
def path_for_cli():
    """The CLI runs the first python3 on PATH and needs Thrift, which the toolchain's lacks."""
    for directory in os.get_exec_path():
        python = shutil.which("python3", path=directory)
        probe = [python, "-c", "import thrift"]
        if python and subprocess.run(probe, capture_output=True).returncode == 0:
            return os.pathsep.join([directory, *os.get_exec_path()])
    raise AssertionError(f"{CLI} needs a python3 with Thrift, and none on PATH has it")


def bar_packet(write):
    return bar_offset(write).to_bytes(2, "big") + write.pack().to_bytes(write.BYTES, "big")


def packets(events, expected):
    """Each event's port and packet.

    A completion is written before the entry that it answers exists. The reference hands out tags
    and generations in turn, so they follow from the `expected` outcomes. If it departs from those,
    the first difference still comes before any completion that is wrong.
    """
    tags, generations, admitted = {}, Counter(), 0
    for number, (event, outcome) in enumerate(zip(events, expected, strict=True)):
        if isinstance(event, bytes):
            yield WIRE_PORT, event
        elif isinstance(event, Answer):
            tag = tags[event.request]
            yield event.worker, bar_packet(event.doorbell(tag, generations[tag]))
        else:
            yield HOST_PORT, bar_packet(event)
        if outcome.fate == CounterId.QUEUED:
            tags[number] = admitted % kw_abi.WIRE_TAGS
            admitted += 1
        elif is_submit(event):
            tags[number] = event.tag
        generations.update(tags[grant.request] for grant in outcome.grants)


def read_pcap(path):
    """The packets that are whole so far."""
    data, at = path.read_bytes(), len(PCAP_HEADER)
    while at + PCAP_RECORD.size <= len(data):
        start = at + PCAP_RECORD.size
        at = start + PCAP_RECORD.unpack_from(data, at)[2]
        if at <= len(data):
            yield data[start:at]


class Switch(contextlib.AbstractContextManager):
    """It takes its `inputs` only after `start`, so that its tables can be filled first."""

    def __init__(self, program, directory, inputs):
        self._directory = directory
        files = {port: bytearray(PCAP_HEADER) for port in PORTS}
        for second, (port, packet) in enumerate(inputs):
            files[port] += PCAP_RECORD.pack(second, 0, len(packet), len(packet)) + packet
        # BMv2 sends nothing until it has seen every input's first packet or its end.
        os.mkfifo(directory / f"{SLOW_PORT}_in.pcap")
        with contextlib.ExitStack() as stack:
            self._gate = stack.enter_context(open(directory / f"{SLOW_PORT}_in.pcap", "r+b", 0))
            self._gate.write(files.pop(SLOW_PORT))
            for port, data in files.items():
                (directory / f"{port}_in.pcap").write_bytes(data)
            self._namespace = stack.enter_context(Namespace())
            self._namespace.run("ip link set lo up")
            ports = [f"--interface={port}@{port}" for port in PORTS]
            self._process = subprocess.Popen(
                [*self._namespace.prefix, SWITCH, "--use-files=0", *ports, program],
                cwd=directory,
                stdout=subprocess.DEVNULL,
            )
            stack.callback(self._process.wait)
            stack.callback(self._process.kill)
            self._await(lambda: self._namespace.run("ss --listening --tcp --no-header"))
            self._stack = stack.pop_all()

    def __exit__(self, *_):
        self._stack.close()

    def _await(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert self._process.poll() is None, f"{SWITCH} ended"
            assert time.monotonic() < deadline, f"{SWITCH} hangs"
            time.sleep(0.3)
        return result

    def command(self, lines):
        output = subprocess.run(
            [*self._namespace.prefix, CLI],
            input="".join(f"{line}\n" for line in lines),
            env=os.environ | {"PATH": path_for_cli()},
            stdout=subprocess.PIPE,
            text=True,
            timeout=PATIENCE,
            check=True,
        ).stdout
        # Its exit status does not tell of a command that it refused.
        refusals = re.findall(r".*(?:Error|Invalid|Unknown).*", output)
        assert not refusals, refusals[0]
        return output

    def registers(self, *names):
        output = self.command(f"register_read {name}" for name in names)
        rows = (re.search(rf"{name}= (.*)", output)[1] for name in names)
        return [[int(value) for value in row.split(",")] for row in rows]

    def start(self):
        self._gate.close()

    def outputs(self, count):
        """Waits for all that `count` events send: each one's receipt, and its ring entries."""

        def read():
            receipts, entries = {}, defaultdict(list)
            for port in PORTS:
                for packet in read_pcap(self._directory / f"{port}_out.pcap"):
                    (event,), body = CAUSE.unpack_from(packet), packet[CAUSE.size :]
                    if port < SLOW_PORT:
                        entries[event].append((port, RingEntry.unpack(int.from_bytes(body, "big"))))
                    else:
                        receipts[event] = port, *RECEIPT.unpack_from(body), body[RECEIPT.size :]
            whole = len(receipts) == count and all(
                len(entries[event]) >= receipt[2] for event, receipt in receipts.items()
            )
            return whole and [(receipts[event], entries[event]) for event in range(count)]

        return self._await(read)


def play(program, commands, setup, events, expected, directory):
    """The reference has two banks of demand, so the script may take two snapshots."""
    opening = [DepthReg(setup.depth), *(SetWorkerReg(each, 1) for each in range(setup.workers))]
    inputs = [*((HOST_PORT, bar_packet(write)) for write in opening), *packets(events, expected)]
    with Switch(program, directory, inputs) as switch:
        switch.command(commands)
        switch.start()
        outputs = switch.outputs(len(inputs))
        counters, demand = switch.registers("counters", "demand")

    outcomes, requests, admitted = [], {}, 0
    for number, event in enumerate(events):
        (port, fate, _, packet), entries = outputs[len(opening) + number]
        assert packet == inputs[len(opening) + number][1], f"event {number}'s packet changed"
        assert port == (SLOW_PORT if fate == CounterId.SLOW_FRAMES else HOST_PORT)
        outcome = Outcome(CounterId(fate) if isinstance(event, bytes) else None)
        if outcome.fate == CounterId.QUEUED:
            requests[admitted % kw_abi.WIRE_TAGS] = number
            admitted += 1
        elif is_submit(event):
            requests[event.tag] = number
        elif isinstance(event, TakeSnapshotReg):
            first = (event.value - 1) % 2 * kw_abi.PARTITIONS
            outcome.demand = by_partition(demand[first : first + kw_abi.PARTITIONS])
        outcome.grants = [Grant.of(worker, requests[each.tag], each) for worker, each in entries]
        outcomes.append(outcome)
    return Run(outcomes, {counter: counters[counter] for counter in COUNTERS})
