"""A host that writes a random script as it plays it, so that it answers only what was granted."""

import struct
from collections import Counter

import kw_abi
from events import Answer, Claim
from frames import ENCAPSULATIONS, udp_frame
from kw_abi import (
    Access,
    CounterId,
    DepthReg,
    RingDoorbell,
    RingOp,
    SetHomeReg,
    SetWorkerReg,
    TagDoorbell,
    TagOp,
)
from parser_model import partition_of

KEYS = [b"key-%04d" % number for number in range(5)]
POPULARITY = (8, 4, 2, 1, 1)


def request_frame(claim, key, encapsulation):
    """In the protocol of sim/rig/protocol.kw."""
    kind = claim.class_id << 4 | claim.access << 1 | claim.suspendable
    return udp_frame(struct.pack("<BBI", kind, len(key), 0) + key + b" ", encapsulation)


class Workload:
    """Keeps at most `most` requests in the card, of these `classes`."""

    def __init__(self, player, random, setup, classes, most):
        self.player, self.random, self.setup = player, random, setup
        self.classes, self.most = classes, most
        self.waiting, self.running, self.held = set(), {}, {}
        self.entries, self.absent = Counter(), None
        self.host_tags = iter(range(kw_abi.WIRE_TAGS, kw_abi.WIRE_TAGS + kw_abi.HOST_TAGS))

    def run(self, steps):
        for step in range(steps):
            # The card fills and empties by turns.
            arrivals = 0.7 if step // 50 % 2 == 0 else 0.3
            has_room = len(self.waiting) + len(self.running) + len(self.held) < self.most
            # Several credits at once would let the RTL overlap a woken partition with a class.
            if not self.waiting and self.random.random() < 0.2:
                self.resize()
            if self.random.random() < 0.12:
                self.random.choice((self.sleep, self.sleep, self.move_home, self.blunder))()
            elif has_room and self.random.random() < arrivals:
                self.arrive()
            elif self.running or self.held:
                self.answer()
        while self.running or self.held:
            self.answer()
        assert not self.waiting

    def play(self, event, waits=None):
        if waits is not None:
            self.waiting.add(waits)
        outcome = self.player.play(event)
        assert outcome.fate in (None, CounterId.QUEUED)
        for grant in outcome.grants:
            self.waiting.remove(grant.request)
            self.running[grant.request] = grant
            self.entries[grant.worker] += 1

    def claim(self):
        (key,) = self.random.choices(KEYS, POPULARITY)
        (access,) = self.random.choices(list(Access), (1, 6, 4))
        suspendable = int(self.random.random() < 0.2)
        return Claim(self.random.choice(self.classes), partition_of(key), access, suspendable), key

    def arrive(self):
        claim, key = self.claim()
        if self.random.random() < 0.2:
            event = TagDoorbell(tag=next(self.host_tags), op=TagOp.SUBMIT, **claim._asdict())
        else:
            event = request_frame(claim, key, self.random.choice(ENCAPSULATIONS))
        self.play(event, waits=len(self.player.events))

    def answer(self):
        request = self.random.choice([*self.running, *self.held])
        if request in self.held:
            return self.play(Answer(self.held.pop(request).worker, request, TagOp.DONE))
        grant = self.running.pop(request)
        ops = [TagOp.DONE] * 3 + [
            TagOp.SUSPEND,
            TagOp.SUSPEND,
            TagOp.HOLD,
        ] * grant.claim.suspendable
        # A resubmit may both wake a partition and queue a request, and the RTL overlaps the two.
        op = self.random.choice(ops if self.waiting else [*ops, TagOp.RESUBMIT])
        if op == TagOp.HOLD:
            self.held[request] = grant
        waits = request if op in (TagOp.SUSPEND, TagOp.RESUBMIT) else None
        return self.play(Answer(grant.worker, request, op, self.claim()[0]), waits)

    def sleep(self):
        worker = self.random.randrange(self.setup.workers)
        self.play(RingDoorbell(index=self.entries[worker], ring=worker, op=RingOp.ARM))

    def move_home(self):
        self.play(SetHomeReg(self.claim()[0].partition, self.random.randrange(self.setup.workers)))

    def resize(self):
        """Sets the depth. A worker leaves, a busy one if there is any, or the absent one joins."""
        self.play(DepthReg(self.setup.depth + self.random.randrange(2)))
        if self.absent is None:
            self.absent = self.random.choice([each.worker for each in self.running.values()] or [0])
            self.play(SetWorkerReg(self.absent, 0))
        else:
            self.play(SetWorkerReg(self.absent, 1))
            self.absent = None

    def blunder(self):
        """Rings a doorbell that the card must ignore."""
        bad = [TagDoorbell(tag=0xFFFF, op=TagOp.DONE), TagDoorbell(tag=0, op=7)]
        for request, grant in self.running.items():
            bad.append(Answer(grant.worker, request, TagOp.DONE, stale=True))
            bad.append(Answer(grant.worker, request, TagOp.RESUBMIT, Claim(access=3)))
            if not grant.claim.suspendable:
                op = self.random.choice((TagOp.SUSPEND, TagOp.HOLD))
                bad.append(Answer(grant.worker, request, op))
        for request, grant in self.held.items():
            bad.append(Answer(grant.worker, request, TagOp.SUSPEND))
        self.play(self.random.choice(bad))
