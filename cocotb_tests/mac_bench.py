"""kw_mac between the CMAC model and a stand-in for the core, which checks both streams."""

import random
from collections import Counter, deque

import cocotb
from cocotb.handle import Immediate
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, Event, RisingEdge, Timer

from cmac_model import MIN_FRAME, Cmac, beats, kept
from simulator import power_up

# link_status_t.
UP, CONFIGURED, ALIGNED, REMOTE_FAULT = 8, 4, 2, 1
WORKING = UP | CONFIGURED | ALIGNED


def cycle():
    return round(get_sim_time("ns")) // 4


def frames(*lengths):
    return [random.randbytes(length) for length in lengths]


def mixed(count, shortest=MIN_FRAME):
    """Frames of lengths that favour the edges of a beat."""
    edges = [shortest, MIN_FRAME, 63, 64, 65, 128, 129]
    return frames(*(random.choice([*edges, random.randint(shortest, 2048)]) for _ in range(count)))


def padded(sent):
    return [frame.ljust(MIN_FRAME, b"\0") for frame in sent]


def assert_whole_and_in_order(got, sent):
    remaining = iter(sent)
    for n, frame in enumerate(got):
        assert frame in remaining, f"frame {n}, of {len(frame)} bytes, was not sent in that place"


class Bench:
    def __init__(self, dut, **partner):
        self.dut, self.edge = dut, RisingEdge(dut.clk_i)
        self.rx_stalls = self.tx_gaps = 0.0
        self.received, self.bad = [], []
        self.receiving = b""
        self.rx_cycles, self.tx_cycles = [], []  # in which a beat moved
        self.events = Counter()
        self.outgoing = deque()
        self._queued = Event()
        self._on_wire = []
        dut.link_control_i.value = dut.tx_valid_i.value = dut.rx_ready_i.value = Immediate(0)
        power_up(dut)
        self.cmac = Cmac(dut, **partner)

    @classmethod
    async def start(cls, dut, up=True, **partner):
        bench = cls(dut, **partner)
        await ClockCycles(dut.clk_i, 4)
        dut.rst_i.value = 0
        # The test before may have left the link up.
        await bench.until(lambda: dut.mac_rst_o.value)
        bench.cmac.resets = 0
        for name in ("link_lost", "rx_dropped", "tx_dropped"):
            cocotb.start_soon(bench._count(name))
        cocotb.start_soon(bench._drive_tx())
        cocotb.start_soon(bench._take_rx())
        if up:
            bench.control()
            await bench.until_status(WORKING)
        return bench

    def control(self, enable=True, rs_fec=True, loopback=0):
        self.dut.link_control_i.value = enable << 3 | rs_fec << 2 | loopback

    @property
    def status(self):
        return int(self.dut.link_status_o.value)

    @property
    def on_wire(self):
        while not self.cmac.transmitted.empty():
            self._on_wire.append(self.cmac.transmitted.get_nowait())
        return self._on_wire

    def transmit(self, sent):
        self.outgoing.extend(beat for frame in sent for beat in beats(frame))
        self._queued.set()

    def arrive(self, sent):
        for frame in sent:
            self.cmac.send(frame)

    async def until(self, condition, microseconds=40):
        for _ in range(microseconds * 25):
            await Timer(38, "ns")
            await self.edge
            if condition():
                return
        raise AssertionError(f"timed out, with status {self.status:#x} and {self.events}")

    async def until_status(self, status):
        await self.until(lambda: self.status == status)

    async def settle(self):
        """Waits until all that was given has gone in, and nothing more comes out."""
        await self.until(lambda: self.cmac.idle and not self.outgoing)
        before = None
        while before != (now := (len(self.rx_cycles), len(self.on_wire), self.events.total())):
            before = now
            await Timer(600, "ns")
        assert not self.receiving, "the core has half a frame"
        assert not self.cmac.sending, "the MAC has half a frame"

    async def pcie_reset(self, cycles):
        """Clears the core and link_control."""
        await self.edge
        self.dut.rst_i.value = 1
        self.control(enable=False, rs_fec=False)
        await ClockCycles(self.dut.clk_i, cycles)
        self.dut.rst_i.value = 0
        self.receiving = b""

    # Each of these sleeps while it has nothing to do, since most cycles are spent on bring-up.

    async def _count(self, name):
        pulse = self.dut[f"{name}_o"]
        while True:
            await self.edge
            if pulse.value:
                self.events[name] += 1
            else:
                await RisingEdge(pulse)

    async def _drive_tx(self):
        dut, offered = self.dut, False
        while True:
            await self.edge
            if dut.rst_i.value:
                self.outgoing.clear()
                offered = False
            if offered and dut.tx_ready_o.value:
                self.tx_cycles.append(cycle())
                self.outgoing.popleft()
                offered = False
            if not offered and self.outgoing and random.random() >= self.tx_gaps:
                dut.tx_data_i.value, dut.tx_keep_i.value, dut.tx_last_i.value = self.outgoing[0]
                offered = True
            dut.tx_valid_i.value = offered
            if not self.outgoing:
                self._queued.clear()
                await self._queued.wait()

    async def _take_rx(self):
        dut, waiting = self.dut, None
        while True:
            dut.rx_ready_i.value = ready = random.random() >= self.rx_stalls
            await self.edge
            offer = self._offer() if waiting or not ready else None
            assert dut.rst_i.value or waiting in (None, offer), "rx changed before it was taken"
            waiting = None if ready or dut.rst_i.value else offer
            if not dut.rx_valid_o.value:
                await RisingEdge(dut.rx_valid_o)
            elif ready and not dut.rst_i.value:
                self.rx_cycles.append(cycle())
                self._take_beat()

    def _offer(self):
        dut = self.dut
        ports = dut.rx_data_o, dut.rx_keep_o, dut.rx_last_o, dut.rx_error_o
        return [int(port.value) for port in ports] if dut.rx_valid_o.value else None

    def _take_beat(self):
        dut = self.dut
        last = bool(dut.rx_last_o.value)
        self.receiving += kept(int(dut.rx_data_o.value), int(dut.rx_keep_o.value), last)
        if last:
            self.received.append(self.receiving)
            if dut.rx_error_o.value:
                self.bad.append(self.receiving)
            self.receiving = b""
