"""The whole card when the PCIe host fails its reads, stops its DMA, masks it or misuses its BAR."""

import random
from operator import attrgetter
from unittest import mock

import cocotb
from cocotb.queue import Queue
from cocotb.triggers import with_timeout
from cocotbext.pcie.core.caps import PciCapId
from cocotbext.pcie.core.tlp import CplStatus, Tlp, TlpAttr, TlpTc, TlpType
from cocotbext.pcie.core.utils import PcieId
from cocotbext.pcie.xilinx.us.tlp import ErrorCode, Tlp_us

import kw_abi as abi
from card_bench import PATIENCE_NS, CardBench
from core_bench import request, slow_frame
from host_model import no_lease
from kw_abi import MSIX_PENDING_OFFSET, MSIX_TABLE_OFFSET
from ring_model import RINGS, SLOW_RING
from simulator import small

# The tracker's clock, which no simulation could wait for.
TICK_CYCLES, OVERDUE_TICKS, FORGOTTEN_TICKS = 1 << 21, 3, 12
PATROL_CYCLES = 400


async def skip(card, ticks):
    clock = card.dut.u_pcie.u_reads.u_tracker.clock_q
    clock.value = (int(clock.value) + ticks * TICK_CYCLES) % (1 << len(clock))
    await card.run(PATROL_CYCLES)


async def intercept(card, split_chance=1):
    """Starts a read of four cells. Returns their addresses, and the completions, undelivered."""
    card.root.holding, card.root.split_chance = True, split_chance
    card.monitor.failed_cells.clear()
    cells = card.doomed_reply(0, random.randbytes(200))
    await card.until(lambda: card.root.held)
    card.root.holding = False
    return cells, list(card.root.held.popitem()[1])


async def deliver(card, *completions):
    for completion in completions:
        await card.root.downstream_send(completion)


def from_the_block(card, completion, error_code=ErrorCode.NORMAL_TERMINATION, **fields):
    """Puts a completion straight on RC, with what only the block can say of it."""
    packet = Tlp_us(completion)
    vars(packet).update(fields, error_code=error_code)
    if packet.request_completed:
        card.block.active_request[packet.tag] = None
    card.block.rc_queue.put_nowait(packet)


async def tags_in_use(card):
    """Sends enough replies to go round the short tags."""
    card.monitor.reads.clear()
    for ring in list(range(1, RINGS)) * 3:
        card.reply(ring, random.randbytes(500))
    await card.settle()
    return {read.tag for read in card.monitor.reads}


@cocotb.test()
async def a_bad_completion_fails_the_rest_of_its_read(dut):
    card = await CardBench.start(dut, max_payload=256)
    await card.use_short_tags()
    failures = 0

    async def check(failed_cells):
        nonlocal failures
        await card.settle()
        assert card.monitor.failed_cells == failed_cells
        failures += 1

    for good, status in (0, CplStatus.UR), (2, CplStatus.CA):
        cells, parts = await intercept(card)
        refusal = Tlp.create_completion_for_tlp(parts[0], parts[0].completer_id, status=status)
        await deliver(card, *parts[:good], refusal)
        await check(cells[good:])

    for poisoned in 1, 3:
        cells, parts = await intercept(card)
        parts[poisoned].ep = True
        await deliver(card, *parts)
        await check(cells[poisoned:])

    cells, parts = await intercept(card)
    await deliver(card, parts[0], parts[2], parts[3])
    await check(cells[1:])

    cells, (whole,) = await intercept(card, split_chance=0)
    from_the_block(card, whole, discontinue=True, request_completed=True)
    await check(cells)

    # Longer than the queue that holds a completion's cells.
    cells, (whole,) = await intercept(card, split_chance=0)
    whole.set_data(bytes(40 * abi.CELL_BYTES))
    from_the_block(card, whole, request_completed=True)
    await check(cells)

    # Of the descriptor that reports a timeout, only the tag and the last two fields mean anything.
    cells, parts = await intercept(card)
    await deliver(card, parts[0])
    await card.until(lambda: len(card.monitor.awaited) == 3)
    from_the_block(card, parts[1], ErrorCode.TIMEOUT, data=b"", request_completed=True)
    await check(cells[1:])

    # Neither of these belongs to the read, which goes on.
    cells, parts = await intercept(card)
    from_the_block(card, parts[0], ErrorCode.INVALID_TAG)
    card.block.rc_queue.put_nowait(stray := Tlp_us(parts[0]))
    stray.tag ^= 1
    parts[3].ep = True
    await deliver(card, *parts)
    await check(cells[3:])

    assert await card.count(abi.PcieFailedReadsReg) == failures
    await card.link.device.set_readrq(0)
    assert await tags_in_use(card) == set(range(32))
    assert (await card.counters(["tx_errors"]))["tx_errors"] == failures


@cocotb.test()
async def a_flood_of_refusals_or_of_reads_stalls_its_stream_and_none_is_lost(dut):
    card = await CardBench.start(dut, max_read_request=128)
    monitor, source = card.monitor, card.block.rc_source
    source.pause = True
    cells = [cell for ring in range(RINGS) for cell in card.doomed_reply(ring, bytes(2000))]
    card.memory.cells.clear()
    await card.until(lambda: len(monitor.reads) == len(cells) // 2)
    await card.run(200)
    source.pause = False
    await card.settle()
    assert sorted(monitor.failed_cells) == cells
    assert monitor.refusals

    monitor.refusals, card.root.tag_count = 0, 256
    registers = [abi.IdentityReg, abi.VersionReg, abi.UnitsReg] * 25
    card.block.cc_sink.pause = True
    reads = [cocotb.start_soon(card.read(register)) for register in registers]
    await card.until(lambda: monitor.refusals)
    card.block.cc_sink.pause = False
    assert [await read for read in reads] == [register() for register in registers]


@cocotb.test()
async def an_overdue_read_fails_and_keeps_its_tag_from_reuse(dut):
    card = await CardBench.start(dut)
    await card.use_short_tags()
    _, lost = await intercept(card)
    cells, late = await intercept(card)
    await deliver(card, late[0])
    await skip(card, OVERDUE_TICKS - 1)
    assert not card.monitor.failed_cells
    await skip(card, 1)
    await card.settle()
    assert len(card.monitor.failed_cells) == 7
    assert cells[0] not in card.monitor.failed_cells

    await card.link.device.set_readrq(0)
    await skip(card, FORGOTTEN_TICKS - OVERDUE_TICKS - 1)
    assert set(range(32)) - await tags_in_use(card) == {lost[0].tag, late[0].tag}
    await deliver(card, *late[1:])
    assert set(range(32)) - await tags_in_use(card) == {lost[0].tag}
    card.block.active_request[lost[0].tag] = None
    await skip(card, 1)
    assert await tags_in_use(card) == set(range(32))
    assert await card.count(abi.PcieFailedReadsReg) == 2


@cocotb.test()
async def restarts_after_bus_mastering_stops_under_traffic(dut):
    card = await CardBench.start(dut, max_read_request=128)
    await card.use_short_tags()
    # Every tag is taken, more reads wait for one, and the block holds writes that it will discard.
    card.root.holding = True
    for ring in range(RINGS):
        card.doomed_reply(ring, random.randbytes(1500))
    await card.until(lambda: len(card.root.held) == 32)
    card.block.credit.clear()
    card.send(*(request(no_lease(), padding=300) for _ in range(12)))
    await card.run(150)
    read = cocotb.start_soon(card.read(abi.IdentityReg))
    await card.run(50)
    await card.link.device.clear_master()
    card.block.credit.set()
    assert await read == abi.IdentityReg()

    await card.rest()
    requests = len(card.monitor.writes), len(card.monitor.reads)
    dropped = await card.count(abi.PcieDroppedWritesReg)
    card.send(slow_frame(200))
    card.doomed_reply(0, random.randbytes(60))
    await card.rest()
    # Two packets of the frame, its ring entry and the transmit ring's status.
    assert await card.count(abi.PcieDroppedWritesReg) == dropped + 4
    assert await card.count(abi.PcieFailedReadsReg) == len(card.monitor.failed_cells) // 2 == 61
    assert (len(card.monitor.writes), len(card.monitor.reads)) == requests

    await card.restart()
    # The dead server's completions come only once the new one has reads of its own.
    card.send(request(no_lease()))
    card.reply(0, random.randbytes(1500))
    await card.run(50)
    card.root.holding = False
    counters = await card.finish()
    assert counters["dones"] == counters["tx_frames"] == 1


@cocotb.test()
async def a_masked_interrupt_is_pending_until_it_is_unmasked(dut):
    card = await CardBench.start(dut)
    bar, interrupts = card.link.bar, card.rings.interrupts

    async def mask_vector(masked):
        await bar.write_dword(MSIX_TABLE_OFFSET + 16 * SLOW_RING + 12, masked)

    async def mask_function(masked):
        await card.link.change_bit(PciCapId.MSIX, 2, bit=14, value=masked)

    async def raise_interrupt():
        card.arm(SLOW_RING)
        card.send(slow_frame())
        await card.rest()
        return await bar.read_qword(MSIX_PENDING_OFFSET)

    for before, masks in enumerate(([mask_vector], [mask_function], [mask_vector, mask_function])):
        for mask in masks:
            await mask(1)
        assert await raise_interrupt() == 1 << SLOW_RING
        for mask in masks:
            await card.rest()
            assert interrupts[SLOW_RING] == before
            await mask(0)
        await card.settle()
        assert (interrupts[SLOW_RING], await bar.read_qword(MSIX_PENDING_OFFSET)) == (before + 1, 0)

    await card.link.device.msix_set_enable(False)
    assert await raise_interrupt() == 0
    assert interrupts == [0] * SLOW_RING + [3]


def host_request(card, kind, offset, size=4, data=None, **fields):
    packet = Tlp_us()
    packet.fmt_type, address = kind, card.link.device.bar_addr[0] + offset
    if data is None:
        packet.set_addr_be(address, size)
    else:
        packet.set_addr_be_data(address, data)
    vars(packet).update(fields)
    return packet


async def ask(card, packet, behind=()):
    """Goes straight to CQ and CC, since the model routes only some kinds, and only its own ID."""
    packet.tag, packet.requester_id = random.getrandbits(8), PcieId.from_int(random.getrandbits(16))
    packet.tc, packet.attr = random.choice(list(TlpTc)), TlpAttr(random.getrandbits(3))
    answers = Queue()
    with mock.patch.object(card.block, "send", answers.put):
        for each in packet, *behind:
            await card.block.cq_source.send(each.pack_us_cq())
        answer = await with_timeout(answers.get(), PATIENCE_NS, "ns")
    echoed = attrgetter("tag", "requester_id", "tc", "attr")
    assert echoed(answer) == echoed(packet)
    return answer


@cocotb.test()
async def answers_every_read_and_drops_every_bad_write(dut):
    card = await CardBench.enumerated(dut)
    card.root.split_chance = 0
    bar, scratch = card.link.bar, abi.ScratchReg.OFFSET

    assert [await bar.read_dword(MSIX_TABLE_OFFSET + 16 * n + 12) for n in range(RINGS)] == [
        1
    ] * RINGS
    entry = [0x1234_5678_9ABC_DEF0, 0xC0DE_F00D]
    await bar.write_qword(MSIX_TABLE_OFFSET + 16, entry[0])
    await bar.write_qword(MSIX_TABLE_OFFSET + 24, entry[1])
    # Each of these would land on that entry if its number were cut to fit.
    for alias in (
        MSIX_TABLE_OFFSET + 16 + (16 << (RINGS - 1).bit_length()),
        MSIX_PENDING_OFFSET + 16,
    ):
        await bar.write_qword(alias, 4)
        assert await bar.read_qword(alias) == 0
    assert [await bar.read_qword(MSIX_TABLE_OFFSET + at) for at in (16, 24)] == entry

    await bar.write_dword(scratch, 0x44332211)
    await bar.write_dword(MSIX_TABLE_OFFSET + scratch + 16, 0)
    registers = abi.BuffersReg().to_bytes() + bytes.fromhex("11223344")
    for skipped, size in (0, 8), (4, 4), (5, 1), (6, 2), (3, 2), (1, 6), (4, 0):
        offset = scratch - 4 + skipped
        answer = await ask(card, host_request(card, TlpType.MEM_READ_64, offset, size))
        assert (answer.lower_address, answer.byte_count) == (offset, max(size, 1))
        assert answer.data[skipped % 4 :][:size] == registers[skipped:][:size]
    assert await card.count(abi.PcieBadAccessesReg) == 0

    refused = [
        (host_request(card, TlpType.MEM_READ_64, 0, 12), 12),
        (host_request(card, TlpType.MEM_READ_64, 1, 2046), 2046),
        (host_request(card, TlpType.MEM_READ_LOCKED_64, 0), 4),
        (host_request(card, TlpType.IO_READ, 0), 4),
        (host_request(card, TlpType.IO_WRITE, scratch, data=bytes(4)), 4),
        (host_request(card, TlpType.SWAP_64, scratch, data=bytes(8)), 8),
        (host_request(card, TlpType.CAS_64, 0, data=bytes(32)), 16),
    ]
    for packet, byte_count in refused:
        answer = await ask(card, packet)
        locked = packet.fmt_type == TlpType.MEM_READ_LOCKED_64
        assert answer.fmt_type == (TlpType.CPL_LOCKED if locked else TlpType.CPL)
        assert (answer.status, answer.byte_count) == (CplStatus.UR, byte_count)

    def write(offset, data, **fields):
        return host_request(card, TlpType.MEM_WRITE_64, offset, data=data, **fields).pack_us_cq()

    poisoned = write(scratch, bytes(4))
    poisoned.data[2] |= 1 << 15
    # The second beat of this one looks like a write of its own.
    disguised = b"".join(dword.to_bytes(4, "little") for dword in write(scratch, bytes(4)).data)
    dropped = [
        poisoned,
        write(0, bytes(48) + disguised),
        write(scratch, bytes(4), discontinue=True),
    ]
    dropped += [write(scratch, bytes(size)) for size in (0, 2, 8)]
    dropped += [write(abi.TAG_DOORBELL_OFFSET, bytes(size)) for size in (4, 7, 16)]
    dropped += [
        write(abi.TAG_DOORBELL_OFFSET + 4, bytes(8)),
        write(MSIX_TABLE_OFFSET + 20, bytes(8)),
    ]
    for packet in dropped:
        await card.block.cq_source.send(packet)
    assert await card.count(abi.ScratchReg) == 0x44332211
    assert await card.count(abi.PcieBadAccessesReg) == len(refused) + len(dropped)
    assert await bar.read_qword(MSIX_TABLE_OFFSET + 16) == entry[0]
    assert not await card.counters()


@cocotb.test()
async def a_read_gives_way_to_the_doorbells_behind_it_and_none_is_lost(dut):
    card = await CardBench.enumerated(dut)
    both = abi.IdentityReg().to_bytes() + abi.VersionReg().to_bytes()
    bad = host_request(card, TlpType.MEM_WRITE_64, abi.TAG_DOORBELL_OFFSET, data=bytes(8))
    bursts = 1, 4, 16
    for burst in bursts:
        reading = host_request(card, TlpType.MEM_READ_64, abi.IdentityReg.OFFSET, len(both))
        answer = await ask(card, reading, behind=[bad] * burst)
        assert answer.data == both
    assert await card.counters() == dict(bad_tag_doorbells=sum(bursts))


def test_card_corners():
    small("kw_card").run(__name__, r"\w+")
