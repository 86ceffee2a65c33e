"""The MAC adaptor alone: its frames, its link, and faults in the middle of both."""

import random

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge, Timer, ValueChange

from cmac_model import FEC_CORRECTION, FEC_ENABLE, GT_RESET, LOOPBACK, RX, TX
from mac_bench import (
    ALIGNED,
    CONFIGURED,
    REMOTE_FAULT,
    UP,
    WORKING,
    Bench,
    assert_whole_and_in_order,
    frames,
    mixed,
    padded,
)
from simulator import Simulator

PATIENCE = 400
BUFFER_BYTES = 32 * 1024
LOOP_IN_CARD, LOOP_IN_MAC = 1, 2

# ---- Frames ----


@cocotb.test(timeout_time=500, timeout_unit="us")
async def carries_frames_both_ways_through_gaps_and_stalls(dut):
    bench = await Bench.start(dut)
    arrived, sent, bad = [], [], []
    for gaps, stalls in ((0, 0), (0.5, 0), (0, 0.7), (0.3, 0.3)):
        bench.tx_gaps = bench.cmac.rx_gaps = gaps
        bench.rx_stalls = bench.cmac.tx_stalls = stalls
        for frame in (incoming := mixed(40) + frames(9600)):
            bad += [frame] * (marked := random.random() < 0.2)
            bench.cmac.send(frame, bad=marked)
        bench.transmit(outgoing := mixed(40, shortest=14) + frames(*[2048] * 6, 14, 59, 61))
        arrived += incoming
        sent += outgoing
        await bench.settle()
    assert bench.received == arrived
    assert bench.bad == bad != []
    assert bench.on_wire == padded(sent)
    assert not bench.events


@cocotb.test(timeout_time=500, timeout_unit="us")
async def moves_a_beat_in_every_cycle(dut):
    bench = await Bench.start(dut)
    bench.cmac.line_rate = False
    load = frames(*[60] * 300, *[65] * 100, *[2048] * 4, *[60] * 100)
    # A long frame waits until it is whole, behind the backlog that the faster clock has built up.
    bench.arrive(load)
    bench.transmit(load)
    await bench.settle()
    assert bench.received == bench.on_wire == load
    # The very first frame crosses alone, a few cycles ahead of the rest.
    for cycles in (bench.rx_cycles[1:], bench.tx_cycles):
        assert cycles[-1] - cycles[0] + 1 == len(cycles)


@cocotb.test(timeout_time=500, timeout_unit="us")
async def drops_and_counts_whole_frames_when_full(dut):
    bench = await Bench.start(dut)
    bench.cmac.line_rate = False
    bench.arrive(sent := frames(60, 2 * BUFFER_BYTES + 1, 61))
    await bench.settle()
    assert bench.received == [sent[0], sent[2]]

    bench.rx_stalls = 1
    bench.arrive(jumbo := frames(*[9600] * 4))
    bench.arrive(short := frames(*[64] * 300))
    await bench.settle()
    bench.rx_stalls = 0
    await bench.settle()
    held = bench.received[2:]
    assert held == jumbo[:3] + short[: len(held) - 3]
    assert sum(map(len, held)) >= BUFFER_BYTES

    # Room comes and goes in the middle of frames.
    bench.rx_stalls = 0.7
    bench.arrive(flood := mixed(300))
    await bench.settle()
    sent += jumbo + short + flood
    assert_whole_and_in_order(bench.received, sent)
    assert bench.events == {"rx_dropped": len(sent) - len(bench.received)}
    assert not set(flood) <= set(bench.received)


@cocotb.test(timeout_time=500, timeout_unit="us")
async def discards_and_counts_until_the_link_is_up(dut):
    bench = await Bench.start(dut, up=False)
    bench.transmit(lost := frames(*[2048] * 6, *[14] * 50))
    await bench.settle()
    assert dut.mac_rst_o.value
    assert bench.status == 0
    assert bench.events == {"tx_dropped": len(lost)}

    # The link comes up in the middle of a frame.
    bench.control()
    bench.transmit(sent := frames(*[2048] * 40))
    await bench.settle()
    dropped = bench.events["tx_dropped"] - len(lost)
    assert 0 < dropped < len(sent)
    assert bench.on_wire == sent[dropped:]


@cocotb.test(timeout_time=500, timeout_unit="us")
async def loops_back_in_the_card_switching_between_frames(dut):
    bench = await Bench.start(dut, up=False)
    bench.control(enable=False, loopback=LOOP_IN_CARD)
    await bench.until_status(UP)
    bench.transmit(sent := mixed(40, shortest=14))
    await bench.settle()
    assert bench.received == padded(sent)
    assert dut.mac_rst_o.value
    assert bench.rx_cycles[-1] - bench.rx_cycles[0] + 1 == len(bench.rx_cycles)

    bench.received.clear()
    bench.rx_stalls, sent, arrived = 0.5, [], []
    for _ in range(3):
        bench.control()
        await bench.until_status(WORKING)
        bench.transmit(outgoing := frames(*[1500] * 16))
        bench.arrive(incoming := frames(*[1400] * 8))
        sent += outgoing
        arrived += incoming
        await ClockCycles(dut.clk_i, random.randint(60, 120))
        bench.control(loopback=LOOP_IN_CARD)
        await ClockCycles(dut.clk_i, random.randint(200, 300))
    await bench.settle()
    looped = [frame for frame in bench.received if len(frame) == 1500]
    from_wire = [frame for frame in bench.received if len(frame) != 1500]
    assert looped
    assert from_wire
    assert bench.on_wire
    for got, offered in ((looped, sent), (bench.on_wire, sent), (from_wire, arrived)):
        assert_whole_and_in_order(got, offered)
    assert len(looped) + len(bench.on_wire) + bench.events["tx_dropped"] == len(sent)


@cocotb.test(timeout_time=500, timeout_unit="us")
async def a_looped_frame_waits_behind_one_that_is_on_offer(dut):
    bench = await Bench.start(dut)
    bench.rx_stalls = 1
    bench.arrive(from_wire := frames(100))
    await bench.until(lambda: dut.rx_valid_o.value)
    bench.control(loopback=LOOP_IN_CARD)
    await bench.until(lambda: bench.status & UP)
    bench.transmit(looped := frames(200))
    await bench.settle()
    bench.rx_stalls = 0
    await bench.settle()
    assert bench.received == from_wire + looped


# ---- Faults under load ----


async def pull_the_cable(bench):
    bench.cmac.plug(False)
    await Timer(random.randint(10, 500), "ns")
    bench.cmac.plug()


async def reset_the_mac(bench):
    await RisingEdge(bench.dut.mac_clk_i)
    bench.cmac.reset_paths(True)
    await ClockCycles(bench.dut.mac_clk_i, random.randint(1, 20))
    bench.cmac.reset_paths(False)


async def stop_the_clock(bench):
    bench.cmac.wakes = False
    bench.cmac.run_clock(False)
    await bench.until(lambda: bench.status == 0 and not bench.outgoing)
    bench.cmac.wakes = True


async def jam_the_transmitter(bench):
    bench.cmac.tx_stalls = 1
    bench.cmac.plug(False)
    await RisingEdge(bench.dut.mac_rst_o)
    assert not bench.outgoing
    bench.cmac.tx_stalls = 0
    bench.cmac.plug()


async def load_until_inside_frames(bench, sent, arrived):
    bench.transmit(outgoing := frames(*[random.randint(900, 2048) for _ in range(14)], 14, 14))
    bench.arrive(incoming := frames(*[random.randint(900, 2048) for _ in range(10)]))
    sent += padded(outgoing)
    arrived += incoming
    await ClockCycles(bench.dut.clk_i, random.randint(60, 100))
    await bench.until(lambda: bench.cmac.sending and bench.receiving)


async def assert_works(bench):
    bench.transmit(sent := mixed(5))
    bench.arrive(sent)
    await bench.settle()
    assert bench.on_wire[-5:] == bench.received[-5:] == sent


@cocotb.test(timeout_time=500, timeout_unit="us")
@cocotb.parametrize(fault=[pull_the_cable, reset_the_mac, stop_the_clock, jam_the_transmitter])
async def a_fault_cuts_no_frame_and_loses_none_uncounted(dut, fault):
    bench = await Bench.start(dut)
    bench.rx_stalls, sent, arrived, rounds = 0.3, [], [], 3
    for _ in range(rounds):
        await load_until_inside_frames(bench, sent, arrived)
        await fault(bench)
        await bench.until(lambda: not bench.status & UP)
        await bench.until_status(WORKING)
    await bench.settle()
    assert_whole_and_in_order(bench.on_wire, sent)
    assert_whole_and_in_order(bench.received, arrived)
    assert bench.events == {
        "link_lost": rounds,
        "tx_dropped": len(sent) - len(bench.on_wire),
        "rx_dropped": bench.cmac.begun - len(bench.received),
    }
    await assert_works(bench)


@cocotb.test(timeout_time=500, timeout_unit="us")
async def a_pcie_reset_cuts_no_frame(dut):
    bench = await Bench.start(dut)
    bench.rx_stalls, sent, arrived = 0.5, [], []
    for cycles in (1, 2, 9, 100):
        await load_until_inside_frames(bench, sent, arrived)
        await bench.pcie_reset(cycles)
        await bench.until(lambda: dut.mac_rst_o.value)
        assert bench.status == 0
        bench.control()
        await bench.until_status(WORKING)
    await bench.settle()
    assert_whole_and_in_order(bench.on_wire, sent)
    assert_whole_and_in_order(bench.received, arrived)
    await assert_works(bench)


# ---- The link ----


@cocotb.test(timeout_time=500, timeout_unit="us")
async def comes_up_only_with_the_partners_fec(dut):
    bench = await Bench.start(dut, up=False)
    for fec in (False, True):
        bench.cmac.partner_fec = fec
        bench.cmac.update()
        bench.control(rs_fec=not fec)
        for status in (CONFIGURED, 0, CONFIGURED):  # It tries again, with a reset.
            await bench.until_status(status)
        assert bench.cmac.registers[TX] == 0x10

        bench.control(rs_fec=fec)
        await bench.until_status(WORKING)
        assert bench.cmac.writes == [
            (FEC_ENABLE, 3 * fec),
            (FEC_CORRECTION, 7 * fec),
            (LOOPBACK, 0),
            (GT_RESET, 1),
            (RX, 1),
            (TX, 0x10),
            (TX, 1),
        ]
        bench.control(enable=False)
        await bench.until(lambda: dut.mac_rst_o.value)
    assert not bench.events


@cocotb.test(timeout_time=500, timeout_unit="us")
async def follows_the_cable_and_the_partners_fault(dut):
    bench = await Bench.start(dut)
    cmac = bench.cmac
    cmac.plug(False)
    await bench.until_status(CONFIGURED)
    await bench.until(lambda: cmac.registers[TX] == 0x10)
    cmac.plug()
    await bench.until_status(WORKING)

    cmac.remote_fault = True
    cmac.update()
    await bench.until_status(CONFIGURED | ALIGNED | REMOTE_FAULT)
    bench.transmit(mixed(3))
    await bench.settle()
    cmac.remote_fault = False
    await bench.until_status(WORKING)
    assert bench.events == {"link_lost": 2, "tx_dropped": 3}
    assert cmac.resets == 0

    cmac.plug(False)
    bench.control(loopback=LOOP_IN_MAC)
    await bench.until_status(WORKING)
    bench.transmit(sent := mixed(10, shortest=14))
    await bench.settle()
    assert bench.received == padded(sent)
    assert not bench.on_wire


@cocotb.test(timeout_time=500, timeout_unit="us")
async def resets_a_mac_that_does_not_answer_or_wake(dut):
    bench = await Bench.start(dut)
    bench.cmac.answers = False
    await bench.until(lambda: bench.cmac.resets == 1)
    assert bench.status == 0
    bench.cmac.answers, bench.cmac.wakes = True, False
    await bench.until(lambda: bench.cmac.resets == 2)
    assert bench.status == 0
    bench.cmac.wakes = True
    await bench.until_status(WORKING)


@cocotb.test(timeout_time=500, timeout_unit="us")
async def never_shows_the_status_of_an_earlier_setting(dut):
    bench = await Bench.start(dut, up=False)
    bench.control(loopback=LOOP_IN_MAC)
    await bench.until_status(WORKING)
    # One change, and then bursts of them that end on the setting that was up before.
    for changes in ((), (1,), (1, 1, 1), (12, 1, 9), (3, 20, 2)):
        resets = bench.cmac.resets
        for n, cycles in enumerate(changes):
            bench.control(rs_fec=n % 2)
            for _ in range(cycles):
                await RisingEdge(dut.clk_i)
                assert bench.status == 0
        bench.control()
        await RisingEdge(dut.clk_i)
        assert bench.status == 0
        await ValueChange(dut.link_status_o)
        assert bench.cmac.resets > resets
        await bench.until_status(WORKING)
    assert not bench.events


def test_mac():
    Simulator("kw_mac", parameters={"PATIENCE": PATIENCE}).run(__name__, r"\w+")
