"""The proofs of the scheduler. docs/verification.md says what each property means."""

from dataclasses import replace
from pathlib import Path

from kwtools.formal import Bug, Induction, Proof
from kwtools.mutants import MUTANTS, RULE, TABLE, Mutant

HARDWARE = Path(__file__).resolve().parents[1]
TOP = "core/scheduler/kw_scheduler.sv"


def files(pattern: str) -> list[str]:
    names = sorted(str(file.relative_to(HARDWARE)) for file in HARDWARE.glob(pattern))
    return sorted(names, key=lambda name: not name.endswith("_pkg.sv"))


SOURCES = [
    *(f"rtl/core/kw_{name}.sv" for name in ("pkg", "ram", "deque", "sweep")),
    *files("rtl/core/scheduler/*.sv"),
    *files("formal/scheduler/*.sv"),
]

FAULTS = {
    mutant.name: mutant
    for mutant in (
        *MUTANTS,
        Mutant("arrival_meets_requeue", TOP, "arrival_ready_o = «!requeue»", "1'b1"),
        Mutant("ignores_room", TOP, "spare_credit && «dispatch_room_i»", "1'b1"),
        Mutant("resume_not_marked", TOP, "resumed = «dispatched.resumed»", "1'b0"),
        Mutant("wake_not_recorded", RULE, "lease_o.woken = «lease_i.parked»", "1'b0"),
    )
}


def bugs(**caught_by: str) -> list[Bug]:
    return [Bug(FAULTS[name], labels.split()) for name, labels in caught_by.items()]


SMALL = Proof(
    "scheduler",
    "kw_scheduler_proof",
    SOURCES,
    Induction(4),
    geometry=dict(WORKERS=2, PARTITIONS=2, CLASSES=2, WIRE_TAGS=2, HOST_TAGS=2),
    # Yosys reads no $onehot.
    edits=[
        Mutant("onehot", TABLE, f"«$onehot»({mask}", "1 == $countones")
        for mask in ("worker", "committed_q")
    ],
    # The classes may be ranked in any way, which spares the solver the multipliers.
    cuts=["dut.u_class_queues.urgency_q"],
    bugs=bugs(
        write_shares="write_overlaps_no_holder",
        follow_ignores_credit="credit_is_not_exceeded",
        ignores_room="dispatch_waits_for_room",
        new_overtakes_parked="conflicts_keep_their_order",
        answered_twice="no_tag_is_issued_twice only_finished_tags_are_freed",
        resume_not_marked="entry_is_the_request",
        arrival_meets_requeue="no_tag_is_lost lemmas.lists.each_tag_is_in_one_place",
        completion_does_not_wake="waiter_has_a_holder_at_rest lemmas.lists.woken_has_one_wake_up",
        wake_not_recorded="dut.u_lease_table.parked_request_will_be_woken",
    ),
    unplanted=["lemmas.*", "dut.*"],
)

# A candidate enters only while a worker has credit for it, so it takes four to fill the pipeline.
WIDE = replace(
    SMALL, name="scheduler_wide", geometry={**SMALL.geometry, "WORKERS": 4}, seconds=600, deep=True
)

PROOFS = [SMALL, WIDE]
