"""The P4 reference on BMv2, the RTL and the software card give the same outcome for each event."""

import functools
import os
import shutil
from collections import Counter
from pathlib import Path
from random import Random
from typing import NamedTuple

import pytest

import bmv2
import traffic
from events import Answer, Run
from frames import CARD, PORT
from kw_abi import MAX_DEPTH, WORKERS, Access, CounterId, SetWorkerReg, TagOp, TakeSnapshotReg
from kwfw.image import link
from kwfw.program import parse
from kwtools.p4 import tables
from kwtools.p4.program import COMPILER, compile_program
from parser_model import image_rules
from player import Player
from workload import Workload

ROOT = Path(__file__).parents[3]
SOURCE = ROOT / "hw/p4"
BUILD = Path(os.environ["KEYWAY_BUILD"])
SEED = int(os.environ.get("SEED", "1"))

MISSING = [tool for tool in (COMPILER, bmv2.SWITCH, bmv2.CLI) if not shutil.which(tool)]
pytestmark = pytest.mark.skipif(bool(MISSING), reason=f"not on PATH: {', '.join(MISSING)}")

# Every program in the tree. Those in firmware/ make the one image that keyway-memcached loads.
IMAGES = {"memcached": sorted(ROOT.glob("firmware/memcached_*.kw"), reverse=True)}
IMAGES |= {
    path.stem: [path]
    for top in ("firmware", "host", "hw", "sim")
    for path in sorted((ROOT / top).rglob("*.kw"))
    if path not in IMAGES["memcached"]
}

# The reference does not rank classes. So a script has one class, or more credit than requests.
WORKLOADS = {
    "one_credit_each": dict(workers=3, depth=1, classes=[0], most=12),
    "scarce_credit": dict(workers=3, depth=2, classes=[1], most=20),
    "deep_rings": dict(workers=4, depth=4, classes=[2], most=30),
    "every_class": dict(workers=5, depth=MAX_DEPTH - 1, classes=[0, 1, 2, 3], most=24),
    "every_worker": dict(workers=WORKERS, depth=2, classes=[0, 1, 2, 3], most=24),
}


class Script(NamedTuple):
    """Events, and what the RTL made of them."""

    setup: tables.Setup
    events: list
    rtl: Run


def setup_for(image, workers, depth):
    linked = link([parse(path) for path in IMAGES[image]])
    return tables.Setup(linked, PORT, CARD.mac, CARD.ipv4, CARD.ipv6, workers, depth)


def rules_of(setup):
    return image_rules(setup.image, PORT)


def frames_script(setup, frames):
    """Each request is done before the next frame."""
    with Player("rtl", setup) as rtl:
        for frame in frames:
            for grant in rtl.play(frame).grants:
                rtl.play(Answer(grant.worker, grant.request, TagOp.DONE))
        rtl.play(TakeSnapshotReg(1))
    return Script(setup, rtl.events, rtl.run)


@functools.cache
def firmware_script(image):
    setup = setup_for(image, workers=7, depth=2)
    return frames_script(setup, traffic.frames_for(Random(SEED), rules_of(setup)))


@functools.cache
def lease_script(name):
    shape = WORKLOADS[name]
    setup = setup_for("protocol", shape["workers"], shape["depth"])
    with Player("rtl", setup) as rtl:
        workload = Workload(rtl, Random(SEED), setup, shape["classes"], shape["most"])
        for epoch in 1, 2:
            workload.run(steps=400)
            rtl.play(TakeSnapshotReg(epoch))
    return Script(setup, rtl.events, rtl.run)


def on_soft(script):
    with Player("soft", script.setup) as soft:
        for event in script.events:
            soft.play(event)
    return soft.run


def on_bmv2(script, program, directory, commands=None):
    commands = commands or tables.commands(program, script.setup)
    return bmv2.play(program, commands, script.setup, script.events, script.rtl.outcomes, directory)


def require_agreement(script, name, run):
    for number, event in enumerate(script.events):
        rtl, other = script.rtl.outcomes[number], run.outcomes[number]
        shown = event.hex() if isinstance(event, bytes) else event
        assert other == rtl, f"{name} and the RTL differ at event {number}: {shown}"
    assert run.counters == script.rtl.counters, f"{name} and the RTL differ in their counters"


@pytest.fixture(scope="module")
def program():
    return compile_program(SOURCE, BUILD / "p4")


@pytest.fixture
def compare(program, tmp_path):
    def compare_all(script):
        require_agreement(script, "the C", on_soft(script))
        require_agreement(script, "BMv2", on_bmv2(script, program, tmp_path))

    return compare_all


def fates(script):
    return Counter(outcome.fate for outcome in script.rtl.outcomes)


def grants(script):
    return [grant for outcome in script.rtl.outcomes for grant in outcome.grants]


@pytest.mark.parametrize("image", IMAGES)
def test_firmware(compare, image):
    script = firmware_script(image)
    compare(script)
    rules = rules_of(script.setup)
    claims = {(g.claim.class_id, g.claim.access, g.claim.suspendable) for g in grants(script)}
    assert claims >= {(rule.class_id, rule.access, rule.suspendable) for rule in rules}
    assert fates(script)[CounterId.SLOW_FRAMES]
    if rules:
        assert {grant.payload_offset for grant in grants(script)} == {42, 46, 62, 66}
        drops = CounterId.DROP_OVERSIZE, CounterId.DROP_TRUNCATED, CounterId.DROP_CHECKSUM
        assert all(fates(script)[drop] for drop in drops)


def test_damaged_headers(compare):
    setup = setup_for("memcached", workers=2, depth=2)
    script = frames_script(setup, traffic.damaged_headers(Random(SEED), rules_of(setup)[0]))
    compare(script)
    assert all(fates(script)[fate] for fate in (CounterId.QUEUED, CounterId.SLOW_FRAMES))


@pytest.mark.parametrize("workload", WORKLOADS)
def test_lease_rule(compare, workload):
    script = lease_script(workload)
    compare(script)
    unseen = {counter for counter, count in script.rtl.counters.items() if not count}
    assert unseen <= {CounterId.RESUBMITS}
    assert {grant.claim.access for grant in grants(script)} == set(Access)
    # Resubmits and resizes need a moment when no request waits, and this script has the most.
    if workload == "every_class":
        assert not unseen
        assert {each.active for each in script.events if isinstance(each, SetWorkerReg)} == {0, 1}


# ---- The comparison can fail ----


def test_notices_a_write_that_shares_with_reads(tmp_path):
    source = shutil.copytree(SOURCE, tmp_path / "p4", ignore=shutil.ignore_patterns("tests"))
    rule, right = source / "leases.p4", "request.access == ACCESS_READ && writing == 0"
    assert rule.read_text().count(right) == 1
    rule.write_text(rule.read_text().replace(right, "writing == 0"))
    script = lease_script("scarce_credit")
    run = on_bmv2(script, compile_program(source, tmp_path), tmp_path)
    with pytest.raises(AssertionError, match="BMv2 and the RTL differ at event"):
        require_agreement(script, "BMv2", run)


def test_notices_another_crc(program, tmp_path):
    script = firmware_script("edges")
    commands = [line for line in tables.commands(program, script.setup) if "crc32" not in line]
    run = on_bmv2(script, program, tmp_path, commands)
    with pytest.raises(AssertionError, match="BMv2 and the RTL differ at event 0:"):
        require_agreement(script, "BMv2", run)
