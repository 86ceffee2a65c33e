"""The C scheduler decides as the RTL does, and the comparison notices when it does not."""

import os
import subprocess
from pathlib import Path

import pytest

from kwtools.mutants import Mutant, locate

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["KEYWAY_BUILD"])
HOST = ROOT / "host"
ROUNDS = 300

OUTCOMES = (
    *("drop_no_tag", "drop_class_full", "drop_partition_full", "drop_parked_full"),
    *("submits", "dones", "suspends", "holds", "resubmits", "held_done", "bad_tag_doorbells"),
    *("wire_dispatched", "follows", "parks", "woken_in_vain", "resumed", "overdue"),
    *("clock_wrapped", "generation_wrapped", "demand_saturated"),
    *(f"policy_{name}" for name in ("lease", "key", "flow", "steal", "central")),
    *(f"worker_{number}" for number in range(64)),
)

RULE, POLICY = "scheduler_rule.c", "policy.c"
FAULTS = (
    Mutant("write_shares", RULE, "(«!write» &&", "true"),
    Mutant("read_ignores_writers", RULE, "«lease->writers == 0»", "true"),
    Mutant("suspendable_follows", RULE, "return «!SUSPENDABLE(word)»", "true"),
    Mutant("spread_is_not_loose", RULE, "«worker != lease->owner»", "false"),
    Mutant("new_overtakes_parked", RULE, "(«!is_empty(&lease->parked)» ||", "false"),
    Mutant("accepted_is_dropped", RULE, "fresh = «scheduler->tags[tag].fresh»", "true"),
    Mutant("generation_not_checked", RULE, "«!= bell.generation»", "> 4095"),
    Mutant("tie_goes_to_higher_class", RULE, "now) «>» urgency", ">="),
    Mutant("weight_ignored", RULE, "* «class_row->weight»", "1"),
    Mutant("overdue_ignored", RULE, "«waited >> 31 << 63»", "0"),
    Mutant("requeue_at_tail", RULE, "«scheduler->classes[class_id].requeue_head»", "false"),
    Mutant("demand_wraps", RULE, "«lease->demand != UINT16_MAX»", "1"),
    Mutant("host_cannot_hold_at_home", POLICY, "«!from_wire»", "false"),
    Mutant("follows_away_from_home", POLICY, "return «home»;", "UINT64_MAX"),
    Mutant("sleepers_come_first", "policy.h", "«~workers->asleep»", "UINT64_MAX"),
    Mutant("light_tier_skipped", "policy.h", "«workers->light» ?", "false"),
)


@pytest.fixture(scope="module")
def compare():
    subprocess.run(["make", "-C", ROOT, f"BUILD={BUILD}", "equivalence"], check=True)
    program = BUILD / "meson/sim/equivalence/keyway-equivalence"
    return lambda seed, **environment: subprocess.run(
        [program, str(seed), str(ROUNDS)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )


def scheduler_with(fault, directory):
    """Builds the C scheduler as a shared library, with the fault planted in it."""
    text = (HOST / "sched" / fault.file).read_text()
    start, end = locate(fault, text)
    planted = directory / "sched" / fault.file
    planted.parent.mkdir()
    planted.write_text(text[:start] + fault.wrong + text[end:])
    sources = [planted if name == fault.file else HOST / "sched" / name for name in (RULE, POLICY)]
    includes = [f"-I{path}" for path in (directory, HOST, BUILD / "gen")]
    library = directory / "faulty.so"
    subprocess.run(["cc", "-shared", "-fPIC", *includes, *sources, "-o", library], check=True)
    return str(library)


@pytest.mark.parametrize("seed", [1, 2])
def test_both_decide_alike_and_every_outcome_occurs(compare, seed):
    result = compare(seed)
    assert result.returncode == 0, result.stderr
    counts = {name: int(count) for name, count in map(str.split, result.stdout.splitlines())}
    assert [name for name in OUTCOMES if not counts.get(name)] == []


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_a_fault_in_the_c_is_a_difference(compare, tmp_path, fault):
    result = compare(1, LD_PRELOAD=scheduler_with(fault, tmp_path))
    assert result.returncode == 1, result.stderr
    assert "in the RTL and" in result.stderr
