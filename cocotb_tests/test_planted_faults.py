"""The tests can fail: each passes on the RTL with no fault selected, and fails with an apt one."""

import functools

import pytest

from kwtools.mutants import MUTANTS, Mutant, plant
from simulator import BUILD, RTL, SMALL, Simulator

# These are beside the shared list, every one of which the C++ checker must account for.
CORE_MUTANTS = (
    Mutant(
        "follows_away_from_home",
        "core/scheduler/kw_lease_table.sv",
        "followable_q <= «at_home»",
        "1'b0",
    ),
    Mutant("demand_not_forwarded", "core/kw_demand.sv", "counts = «overtaken_q»", "1'b0"),
    Mutant("idle_before_drained", "core/kw_core.sv", "«scheduler_idle» && rings_idle", "1'b1"),
    Mutant("restart_cuts_frame", "core/kw_core.sv", "«!open_frame»", "1'b1"),
    Mutant(
        "arm_ignores_wrap",
        "core/kw_rings.sv",
        "«produced_q[arm_ring_i] != arm_index_i»",
        "produced_q[arm_ring_i] > arm_index_i",
    ),
    Mutant(
        "release_ignores_wrap",
        "core/receive/kw_slow_slots.sv",
        "«kept <= used»",
        "released_q <= release_index_i && release_index_i <= filled_q",
    ),
    Mutant(
        "counter_does_not_carry",
        "core/kw_counters.sv",
        "«count_q + {{63{down_q[id]}}, 1'b1}»",
        "{count_q[63:32], count_q[31:0] + {{31{down_q[id]}}, 1'b1}}",
    ),
)
CASES = "kw_scheduler", "test_scheduler_cases"
RANDOM = "kw_scheduler", "test_scheduler_random"
CAUGHT = {
    (*CASES, "resumes_behind_a_parked_writer"): ["resumed_asks_again", "suspend_releases_lease"],
    (*CASES, "two_misparsed_writes_share_a_read_lease"): ["resubmit_keeps_lease", "write_shares"],
    (*CASES, "none_request_between_two_writes"): ["none_releases_lease"],
    (*CASES, "read_read_write_write"): ["follow_ignores_loose", "new_overtakes_parked"],
    (*CASES, "duplicate_done_on_a_reused_tag"): ["generation_not_checked", "answered_twice"],
    (*RANDOM, "agrees_with_the_model_event_by_event"): [
        "completion_does_not_wake",
        "held_done_returns_credit",
        "hold_releases_lease",
        "suspendable_follows",
    ],
    (*RANDOM, "every_decision_at_full_rate_is_the_models"): [
        "no_forwarding_from_decide",
        "no_forwarding_from_commit",
        "no_forwarding_from_written",
    ],
    (*RANDOM, "keeps_its_promises_as_depth_and_workers_change"): [
        "follow_ignores_credit",
        "read_ignores_writers",
    ],
    ("kw_core", "test_core", "a_late_arm_interrupts_at_once"): ["late_arm_is_lost"],
    ("kw_core", "test_core_policies", "key_fills_the_home_and_parks_once_it_moves"): [
        "follows_away_from_home"
    ],
    ("kw_core", "test_core_policies", "each_request_is_in_exactly_one_snapshot"): [
        "demand_not_forwarded"
    ],
    ("kw_core", "test_core", "arms_and_releases_cross_the_wrap_of_the_ring_index"): [
        "arm_ignores_wrap",
        "release_ignores_wrap",
    ],
    ("kw_core", "test_core", "counters_carry_into_their_high_word_and_latch_both_words"): [
        "counter_does_not_carry"
    ],
    ("kw_core", "test_core", "tag_exhaustion"): ["admitted_without_tag"],
    ("kw_core", "test_core_random", "keeps_its_promises_and_accounts_for_every_frame"): [
        "drop_not_counted",
        "slot_cut_short",
        "write_shares",
    ],
    ("kw_core", "test_core_random", "nothing_happens_after_idle"): ["idle_before_drained"],
    ("kw_core", "test_core_random", "restart_waits_for_each_stalled_port"): ["restart_cuts_frame"],
}


@functools.cache
def mutated(top):
    rtl = plant(RTL, BUILD / "mutated_rtl", MUTANTS + CORE_MUTANTS)
    return Simulator(top, SMALL, rtl, name=f"{top}_mutated")


@pytest.mark.parametrize(("top", "module", "case"), CAUGHT)
def test_passes_with_no_fault_selected(top, module, case):
    mutated(top).run(module, case)


@pytest.mark.parametrize(
    ("top", "module", "case", "mutant"),
    [(*test, mutant) for test, mutants in CAUGHT.items() for mutant in mutants],
)
def test_fails_with_a_fault(top, module, case, mutant):
    # The RTL's own assertions are off, so that it is the test that notices.
    failures = mutated(top).failures(module, case, [f"+mutant={mutant}", "+verilator+noassert"])
    assert [failure["type"] for failure in failures] == ["AssertionError"]
