"""kw_core's policies and snapshots, in directed cases."""

import random
from collections import Counter

import cocotb
import pytest

import kw_abi as abi
from core_bench import Bench, request
from frames import ENCAPSULATIONS, PORT
from host_model import no_lease, read, write
from kw_abi import PARTITIONS, Access, Policy, TagOp
from simulator import cases, small


async def start(dut, policy, **settings):
    card = await Bench.start(dut, **settings)
    card.set_policy(policy)
    await card.settle()
    return card


def loads(card):
    return [len(ring) for ring in card.host.rings]


@cocotb.test()
async def key_fills_the_home_and_parks_once_it_moves(dut):
    card = await start(dut, Policy.KEY)
    card.write(abi.SetHomeReg(5, worker=2))
    await card.settle()
    card.send(*(request(read(5, suspendable=True)) for _ in range(7)))
    await card.settle()
    assert loads(card) == [0, 0, 7, 0]
    assert not any(job.entry.suspendable for job in card.host.holders)

    card.write(abi.SetHomeReg(5, worker=1))
    await card.settle()
    card.send(request(read(5)), request(write(5)))
    for left in reversed(range(7)):
        await card.settle()
        assert loads(card) == [0, 0, left + 1, 0]
        card.answer(TagOp.DONE, card.host.rings[2][0])
    await card.settle()
    assert loads(card) == [0, 2, 0, 0]
    assert (await card.finish())["parks"] == 2


@cocotb.test()
async def key_serves_a_partition_whose_home_is_retired(dut):
    card = await start(dut, Policy.KEY, workers=[3])
    card.send(request(write(5)), request(write(5)))
    assert (await card.finish())["dispatches"] == 2


@cocotb.test()
@cocotb.parametrize(policy=[Policy.FLOW, Policy.STEAL])
async def a_flow_is_one_partition_whatever_its_keys(dut, policy):
    card = await start(dut, policy, depth=3)
    for encapsulation in ENCAPSULATIONS:
        card.send(*(request(claim, 0, encapsulation) for claim in (read(1), no_lease(2), read(3))))
        await card.settle()
        # The bench has checked the partition against the CRC of the addresses and ports.
        assert len({(job.worker, job.entry.partition) for job in card.host.holders}) == 1
        assert [job.entry.access for job in card.host.holders] == [Access.WRITE] * 3
        await card.drain()
    card.send(request(read(1), dport=PORT + 1))
    assert (await card.finish())["slow_frames"] == 1


@cocotb.test()
async def central_spreads_writes_to_one_key(dut):
    card = await start(dut, Policy.CENTRAL, depth=1)
    card.send(*(request(write(5)) for _ in range(6)))
    await card.settle()
    assert loads(card) == [1, 1, 1, 1]
    assert (await card.finish())["parks"] == 0


@cocotb.test()
async def each_request_is_in_exactly_one_snapshot(dut):
    card = await Bench.start(dut, depth=abi.MAX_DEPTH)
    sent, counted = Counter(), Counter()

    def load():
        if card.host.answerable and len(card.bar) < 2:
            card.answer(TagOp.DONE, card.host.answerable[0])
        elif card.host.free_tags and len(card.bar) < 2:
            # Mostly the first and last rows, so that counts meet each other and the snapshot.
            partition = random.choice([0, 0, 1, 9, PARTITIONS - 1, random.randrange(PARTITIONS)])
            claim = random.choice([read, read, write, no_lease])(partition)
            sent[partition] += claim.access != Access.NONE
            card.submit(claim)

    card.each_cycle = load
    for number in range(1, 40):
        await card.run(random.randrange(20))
        counted += await card.snapshot(number)
    card.each_cycle = None
    await card.finish()
    assert counted + await card.snapshot(40) == +sent
    assert await card.snapshot(41) == {}


@cocotb.test()
async def a_snapshot_is_refused_while_disabled_or_busy_and_cleared_by_restart(dut):
    card = await Bench.start(dut, enable=False)
    card.write(abi.TakeSnapshotReg(1))
    await card.settle()
    await card.enable()
    card.write(abi.TakeSnapshotReg(2), abi.TakeSnapshotReg(3))
    await card.settle()
    assert bytes(card.snapshots).strip(b"\0") == b"\2"

    card.submit(write(4))
    await card.finish()
    await card.restart()
    await card.configure()
    await card.enable()
    assert await card.snapshot(1) == {}


@pytest.mark.parametrize("case", cases(globals()))
def test_core_policies(case):
    small("kw_core").run(__name__, case)
