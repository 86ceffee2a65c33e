"""The events of a script, and what a host sees of each.

Each card chooses its own wire tags, so a request is named by the number of the event that brought
it. A frame carries that number as its source MAC address.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import kw_abi
from kw_abi import CounterId, RingDoorbell, TagDoorbell, TagOp

FATES = (
    CounterId.SLOW_FRAMES,
    *(counter for counter in CounterId if counter.name.startswith("DROP_")),
)
# Those that the reference keeps.
COUNTERS = (
    *(CounterId.DISPATCHES, CounterId.FOLLOWS, CounterId.PARKS, CounterId.BAD_TAG_DOORBELLS),
    *(CounterId.SUBMITS, CounterId.DONES, CounterId.SUSPENDS, CounterId.HOLDS, CounterId.RESUBMITS),
)
SOURCE_MAC = slice(6, 12)


class Claim(NamedTuple):
    class_id: int = 0
    partition: int = 0
    access: int = 0
    suspendable: int = 0


class Answer(NamedTuple):
    """A worker's doorbell for a request's latest entry or, if `stale`, for the one before."""

    worker: int
    request: int
    op: TagOp
    claim: Claim = Claim()
    stale: bool = False

    def doorbell(self, tag, generation):
        generation = (generation - self.stale) % (1 << TagDoorbell.FIELDS["generation"][1])
        return TagDoorbell(tag=tag, generation=generation, op=self.op, **self.claim._asdict())


class Grant(NamedTuple):
    """A ring entry, less what each card decides for itself."""

    worker: int
    request: int
    claim: Claim
    resumed: int
    payload_offset: int
    payload_length: int

    @classmethod
    def of(cls, worker, request, entry):
        claim = Claim(*(getattr(entry, name) for name in Claim._fields))
        return cls(
            worker, request, claim, entry.resumed, entry.payload_offset, entry.payload_length
        )


@dataclass
class Outcome:
    """`fate` is a frame's: QUEUED if it became a request. Grants are by worker, then in order."""

    fate: CounterId | None = None
    grants: list[Grant] = field(default_factory=list)
    demand: dict[int, int] | None = None


class Run(NamedTuple):
    outcomes: list[Outcome]
    counters: dict[CounterId, int]


def numbered(frame, number):
    if len(frame) < SOURCE_MAC.stop:
        return frame
    return frame[: SOURCE_MAC.start] + number.to_bytes(6, "big") + frame[SOURCE_MAC.stop :]


def is_submit(event):
    return isinstance(event, TagDoorbell) and event.op == TagOp.SUBMIT


def bar_offset(write):
    doorbells = {TagDoorbell: kw_abi.TAG_DOORBELL_OFFSET, RingDoorbell: kw_abi.RING_DOORBELL_OFFSET}
    return doorbells.get(type(write)) or write.OFFSET


def by_partition(counts):
    return {partition: count for partition, count in enumerate(counts) if count}
