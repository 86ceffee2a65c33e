"""kw_core from the outside, in directed cases. The bench checks each write as it comes."""

import random

import cocotb
import pytest

import kw_abi as abi
from core_bench import Bench, payload, request, slow_frame
from frames import ENCAPSULATIONS, memcached_rules, memcached_text, slow_frames, udp_frame
from host_model import no_lease, read, write
from kw_abi import SLOT_BYTES, SLOW_SLOTS, WIRE_TAGS, WORKERS, RingOp, TagOp
from parser_model import partition_of
from ring_model import INDICES, RINGS, SLOW_RING
from simulator import cases, small


def drops(counters):
    return {name: count for name, count in counters.items() if name.startswith("drop_")}


@cocotb.test()
async def serves_memcached_requests_and_sends_their_replies(dut):
    card = await Bench.start(dut, workers=[2], rules=memcached_rules())
    for encapsulation in ENCAPSULATIONS:
        card.arm(2)
        card.send(udp_frame(memcached_text(b"incr hello 1\r\n"), encapsulation))
        await card.settle()
        (job,) = card.host.rings[2]
        assert job.claim[:2] == (partition_of(b"hello"), abi.Access.WRITE)
        assert job.payload == (encapsulation.payload_offset, 22)
        card.reply(2, random.randbytes(100))
        card.answer(TagOp.DONE, job)
    names = "frames_in", "wire_dispatched", "dispatches", "dones", "interrupts", "tx_frames"
    assert await card.finish() == dict.fromkeys(names, 4)


@cocotb.test()
async def a_late_arm_interrupts_at_once(dut):
    card = await Bench.start(dut, workers=[1])
    card.send(request(read(1)))
    await card.settle()
    card.ring(RingOp.ARM, 1, card.rings.arm(1, consumed=0))
    assert (await card.finish())["interrupts"] == 1


@cocotb.test()
async def registers_read_back_and_ignore_what_does_not_exist(dut):
    card = await Bench.start(dut, workers=[0, 1, 2])
    for register in abi.IdentityReg, abi.VersionReg:
        assert await card.read(register) == register()
    assert await card.read(abi.UnitsReg) == abi.UnitsReg(WORKERS, abi.CLASSES, abi.RULES)
    assert await card.read(abi.TagsReg) == abi.TagsReg(WIRE_TAGS, abi.HOST_TAGS)
    assert await card.read(abi.PartitionsReg) == abi.PartitionsReg(abi.PARTITIONS)
    assert await card.read(abi.BuffersReg) == abi.BuffersReg(SLOW_SLOTS, abi.TX_CELLS)

    card.write(abi.ScratchReg(0xC0FFEE11))
    for alias in 0x100, 0x1000:
        card.bar.append((True, abi.ScratchReg.OFFSET + alias, 0))
        assert await card.read_at(abi.ScratchReg.OFFSET + alias) == 0
    assert await card.read(abi.ScratchReg) == abi.ScratchReg(0xC0FFEE11)

    # Each of these would change where the request goes if its number were cut to fit.
    card.write(abi.SetHomeReg(7, worker=2), abi.SetWorkerReg(WORKERS + 2, active=0))
    card.write(abi.SetHomeReg(7 + abi.PARTITIONS, worker=1), abi.SetHomeReg(7, WORKERS + 1))
    card.write(*[abi.RuleWordReg(0)] * (abi.Rule.BYTES // 4), abi.SetRuleReg(abi.RULES + 2))
    await card.settle()
    card.send(request(read(7)))
    await card.settle()
    assert [job.worker for job in card.host.holders] == [2]

    # Cut to fit, each of these limits would be 0, and the request that must park would be dropped.
    limits = abi.ClassLimitReg, abi.PartitionLimitReg, abi.ParkedLimitReg
    card.write(*(limit(1 << 15) for limit in limits))
    await card.settle()
    card.send(request(write(7, suspendable=True)))
    await card.settle()
    assert await card.counters(["parks", "queued"]) == dict(parks=1, queued=1)


@cocotb.test()
async def counters_reflect_the_doorbell_just_before_their_latch(dut):
    card = await Bench.start(dut)
    card.send(request(read(1)), request(read(2)))
    await card.settle()
    card.answer(TagOp.DONE, card.host.answerable[0])
    assert await card.counters(["wire_tags_used", "dones"]) == dict(wire_tags_used=1, dones=1)

    # With no second write to select it, this is the earliest read that can follow a latch.
    card.answer(TagOp.DONE, card.host.answerable[0])
    card.write(abi.CounterSelectReg(abi.CounterId.DONES, latch=1))
    assert await card.read(abi.CounterLowReg) == abi.CounterLowReg(2)
    assert await card.read(abi.CounterHighReg) == abi.CounterHighReg(0)


@cocotb.test()
async def counters_carry_into_their_high_word_and_latch_both_words(dut):
    """No simulation could count so far, so the counters are set."""
    card = await Bench.start(dut)

    def preset(counter, value):
        dut.u_counters.g_counter[int(counter)].g_used.count_q.value = value

    async def latched(counter, latch=False):
        card.write(abi.CounterSelectReg(counter, latch=latch))
        low, high = await card.read(abi.CounterLowReg), await card.read(abi.CounterHighReg)
        return high.value << 32 | low.value

    values = {counter: random.getrandbits(64) for counter in abi.CounterId}
    for flip in 0, (1 << 64) - 1, 0:
        for counter, value in values.items():
            preset(counter, value ^ flip)
        card.write(abi.CounterSelectReg(latch=1))
        assert {counter: await latched(counter) ^ flip for counter in values} == values

    frames_in = abi.CounterId.FRAMES_IN
    for bits in 32, 63, 64:
        full = (1 << bits) - 1
        preset(frames_in, full)
        assert await latched(frames_in, latch=True) == full
        card.send(slow_frame())
        await card.settle()
        assert await latched(frames_in) == full
        assert await latched(frames_in, latch=True) == (full + 1) % (1 << 64)


@cocotb.test()
async def class_settings_and_sleep_reach_the_scheduler(dut):
    card = await Bench.start(dut, depth=1, workers=[0, 3])
    card.write(abi.SetClassReg(1000, class_id=2, requeue_head=1))
    card.write(abi.SetClassReg(0, class_id=2 + abi.CLASSES))
    card.arm(0)
    await card.settle()
    long = card.submit(read(1, suspendable=True, class_id=2))
    await card.settle()
    assert long.worker == 3
    card.submit(no_lease())
    await card.settle()
    lax, urgent = card.submit(no_lease(class_id=0)), card.submit(no_lease(class_id=2))
    await card.run(50)
    for op, job, following in (TagOp.SUSPEND, long, long), (TagOp.DONE, long, urgent):
        card.answer(op, job)
        await card.settle()
        assert list(card.host.rings[3]) == [following]
    await card.finish()
    assert 50 < urgent.entry.waited < lax.entry.waited


@cocotb.test()
async def drops_frames_and_starts_no_dma_until_enabled(dut):
    card = await Bench.start(dut, enable=False)
    job = card.submit(write(1))
    card.ring(RingOp.TRANSMIT, 0, 1)
    card.send(request(read(1)), slow_frame(300), request(read(1))[:30])
    card.send(slow_frame(), mac_error=True)
    await card.settle()
    expected = dict(frames_in=4, drop_disabled=4, submits=1, host_tags_used=1, bad_ring_doorbells=1)
    assert await card.counters() == expected

    card.send(request(read(2), padding=1900))
    await card.run(5)
    await card.enable()
    assert card.beats, "the frame must straddle the enable"
    card.send(request(read(3)))
    await card.settle()
    assert [each.claim for each in card.host.holders] == [job.claim, read(3)]
    assert drops(await card.counters()) == dict(drop_disabled=5)


@cocotb.test()
async def counts_each_fault_and_leaks_no_tag(dut):
    card = await Bench.start(dut)
    good = request(write(1), padding=100)
    faults = [
        ("drop_mac_error", [good, slow_frame(), slow_frame(3000)]),
        ("drop_oversize", [request(read(1), 2500), slow_frame(SLOT_BYTES + 1), slow_frame(9000)]),
        ("drop_truncated", [good[:-1], good[:13], request(read(1), len=9)]),
        ("drop_checksum", [good[:-1] + bytes([good[-1] ^ 1]), request(read(1), ip=dict(chksum=1))]),
    ]
    longest = request(read(2), SLOT_BYTES - len(request(read(2))))
    card.send(longest, slow_frame(SLOT_BYTES))
    expected = {}
    for name, frames in faults:
        card.send(*frames, mac_error=name == "drop_mac_error")
        await card.settle()
        expected[name] = len(frames)
        assert await card.counters([counter for counter, _ in faults]) == expected
    card.send(good)
    counters = await card.finish()
    assert drops(counters) == expected
    assert (counters["wire_dispatched"], counters["slow_frames"]) == (2, 1)


@cocotb.test()
async def tag_exhaustion(dut):
    card = await Bench.start(dut, depth=abi.MAX_DEPTH)
    for lap in 1, 2:
        card.send(*(request(read(n, class_id=n % 2)) for n in range(WIRE_TAGS + 3)), slow_frame())
        await card.settle()
        assert sorted(job.tag for job in card.host.holders) == list(range(WIRE_TAGS))
        assert len(card.slow_frames) == lap
        counters = await card.counters(["drop_no_tag", "wire_tags_used"])
        assert counters == dict(drop_no_tag=5 * lap - 2, wire_tags_used=WIRE_TAGS)

        # A tag freed in the middle of a frame is too late for it, and goes to the next.
        freed = card.host.answerable[0]
        card.send(request(write(50), padding=1900))
        await card.run(25)
        card.answer(TagOp.DONE, freed)
        card.send(request(write(51)), request(write(52)))
        await card.settle()
        assert (card.host.holders[-1].claim, card.host.holders[-1].tag) == (write(51), freed.tag)
        await card.drain()
    assert drops(await card.finish()) == dict(drop_no_tag=10)


@cocotb.test()
async def no_class_or_partition_takes_every_tag(dut):
    card = await Bench.start(dut, workers=[])
    card.send(*(request(read(1, class_id=3)) for _ in range(WIRE_TAGS)), request(read(1)))
    await card.settle()
    counters = await card.counters(["queued", "drop_class_full"])
    assert counters == dict(queued=WIRE_TAGS * 3 // 4 + 1, drop_class_full=WIRE_TAGS // 4)
    card.set_credit(2, range(WORKERS))
    await card.drain()

    for partition in 1, 2, 3:
        card.submit(write(partition, suspendable=True))
        await card.settle()
        card.send(*(request(read(partition)) for _ in range(WIRE_TAGS // 4 + 1)))
    assert drops(await card.finish()) == dict(
        drop_class_full=WIRE_TAGS // 4, drop_partition_full=2, drop_parked_full=WIRE_TAGS // 4 + 1
    )


@cocotb.test()
async def resubmitted_tag_stays_charged_to_its_first_class(dut):
    card = await Bench.start(dut)
    card.write(abi.ClassLimitReg(1))
    await card.settle()

    async def admits(class_id):
        before = len(card.host.holders)
        card.send(request(no_lease(class_id=class_id)))
        await card.settle()
        return len(card.host.holders) > before

    assert await admits(1)
    (job,) = card.host.holders
    card.answer(TagOp.RESUBMIT, job, write(4, class_id=2))
    await card.settle()
    assert [await admits(n) for n in (1, 2, 2)] == [False, True, False]
    card.answer(TagOp.DONE, job)
    await card.settle()
    assert [await admits(n) for n in (2, 1)] == [False, True]
    assert drops(await card.finish()) == dict(drop_class_full=3)


@cocotb.test()
async def slow_ring_overflows_and_recovers_on_release(dut):
    card = await Bench.start(dut)
    frames = list(slow_frames(payload(read(1))).values())
    card.arm(SLOW_RING)
    card.send(*frames, request(read(1)))
    await card.settle()
    assert card.slow_frames == frames[:SLOW_SLOTS]
    assert (card.rings.interrupts[SLOW_RING], len(card.host.holders)) == (1, 1)

    card.release(3)
    bad = [
        (0, 0, 0),
        (RingOp.ARM, RINGS, 1),
        (RingOp.TRANSMIT, 255, 1),
        (RingOp.RELEASE, 0, SLOW_SLOTS),
        (RingOp.RELEASE, SLOW_RING, SLOW_SLOTS + 1),
        (RingOp.RELEASE, SLOW_RING, 2),
    ]
    for doorbell in bad:
        card.ring(*doorbell)
    await card.settle()
    card.send(*frames[SLOW_SLOTS : SLOW_SLOTS + 4])
    card.slow.clear()
    counters = await card.finish()
    assert card.slow_frames == frames[: SLOW_SLOTS + 3]
    assert drops(counters) == dict(drop_slow_full=len(frames) - SLOW_SLOTS + 1)
    assert counters["bad_ring_doorbells"] == len(bad)


@cocotb.test()
async def arms_and_releases_cross_the_wrap_of_the_ring_index(dut):
    """A worker's ring and the slow ring are set three entries short of it."""
    card = await Bench.start(dut, workers=[1], depth=abi.MAX_DEPTH)
    rings, start, slots = (1, SLOW_RING), INDICES - 3, dut.u_receive.u_slow_slots
    for ring in rings:
        dut.u_rings.produced_q[ring].value = card.rings.produced[ring] = start
    slots.filled_q.value = slots.released_q.value = card.released = start
    card.slow_frames = [None] * start

    for lap in range(SLOW_SLOTS):
        for ring in rings:
            card.arm(ring)
        await card.settle()
        card.send(request(no_lease()), slow_frame())
        await card.settle()
        for ring in rings:
            card.ring(RingOp.ARM, ring, card.rings.arm(ring, consumed=start + lap))
        await card.settle()
        assert [card.rings.interrupts[ring] for ring in rings] == [2 * (lap + 1)] * 2

    # Every slot is full. These releases end before the wrap, on it and after it.
    for count in 2, 1, 4:
        filled = len(card.slow_frames)
        for outside in card.released - 1, filled + 1:
            card.ring(RingOp.RELEASE, SLOW_RING, outside % INDICES)
        card.release(count)
        await card.settle()
        card.send(*(slow_frame() for _ in range(count + 1)))
        await card.settle()
        assert len(card.slow_frames) == filled + count
    counters = await card.finish()
    assert (drops(counters), counters["bad_ring_doorbells"]) == (dict(drop_slow_full=3), 6)


@cocotb.test()
async def counts_a_bad_transmit_header(dut):
    card = await Bench.start(dut)
    card.tx_rings[SLOW_RING].write(bytes(20), length=5)
    card.ring(RingOp.TRANSMIT, SLOW_RING, 1)
    await card.settle()
    card.reply(SLOW_RING, slow_frame(1500))
    assert await card.finish() == dict(tx_errors=1, tx_frames=1)


@pytest.mark.parametrize("case", cases(globals()))
def test_core(case):
    small("kw_core").run(__name__, case)
