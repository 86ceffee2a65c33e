"""The option `order key`, on the probe and the bank."""

import random
from collections import Counter

import pytest

from runtime_probe import MEGABYTE, Probe, pattern, program
from server import free_port, run, wait_until

# At depth 1 no request waits behind another on the worker that is at the gate.
BY_KEY = ("--key-order", "allowed", "--order", "key", "--depth", 1)


@pytest.fixture(scope="module")
def shared_probe(variant, tmp_path_factory):
    with Probe(variant, tmp_path_factory.mktemp("probe"), *BY_KEY, *variant.jitter(5)) as server:
        yield server


def test_an_application_must_allow_it(bin_dir):
    result = run(program(bin_dir), "-p", free_port(), "--order", "key")
    assert result.returncode == 1
    assert "refuses order key" in result.stderr


def pass_the_gate(probe, lines, others, tags=1):
    """Checks that just `others` lines run while the first waits, and gives the replies."""
    probe.settle()
    probe.tell("shut")
    client = probe.tcp()
    client.send(*lines)
    probe.wait_for("at_gate", 1)
    probe.wait_for("requests", others)
    # The gateway has submitted all that it will by the time that it answers a later request.
    assert probe.tcp().ask("N")
    wait_until(lambda: probe.stat("host_tags_used") <= tags, "only the first line holds tags")
    assert probe.stat("requests") == others + 1
    probe.tell("open")
    return client.lines(len(lines))


def test_writes_to_other_keys_pass_a_slow_one_but_their_replies_do_not(probe):
    lines = ["H a1", "W a2", "W a2", "R a2", "W a3", "W a3", "R a1"]
    assert pass_the_gate(probe, lines, 5) == ["1", "1", "2", "2", "1", "2", "1"]


@pytest.mark.parametrize(("fence", "reply"), [("N", "OK"), ("A 7", "1")])
def test_a_request_with_no_key_waits_for_all(probe, fence, reply):
    assert pass_the_gate(probe, [f"J b{fence[0]}", fence, "R b2"], 0) == ["0", reply, "0"]


def test_a_transaction_waits_for_any_write(variant, tmp_path):
    with Probe(variant, tmp_path, *BY_KEY, name="bank") as bank:
        assert pass_the_gate(bank, ["H x y", "S z", "S y"], 0, tags=2) == ["OK", "0", "1"]
        assert pass_the_gate(bank, ["M y", "T x y", "S y"], 0) == ["1", "OK", "2"]


def test_each_key_keeps_its_order_through_resubmits_and_deferrals(probe):
    choices, counts, expected = random.Random(1), Counter(), []
    lines = [f"B large {MEGABYTE}"] * 24
    expected += [pattern(MEGABYTE)] * len(lines)
    for _ in range(600):
        key, verb = f"key{choices.randrange(40)}", choices.choice("RRRWWWWTTB")
        if verb == "B":
            lines.append(f"B {key} 300000")
            expected.append(pattern(300000))
            continue
        # T resubmits to its own key.
        lines.append(f"T {key} {key}" if verb == "T" else f"{verb} {key} {choices.randrange(300)}")
        reply = b""
        for _ in range(2 if verb == "T" else 1):
            counts[key] += verb != "R"
            reply += b"%d\n" % counts[key]
        expected.append(reply)
    # Only a request that is submitted before the backlog grows is deferred, so these park first.
    probe.tell("shut")
    probe.udp().send("H large")
    probe.wait_for("at_gate", 1)
    client = probe.tcp()
    client.send(*lines)
    probe.wait_for("host_tags_used", 24)
    probe.tell("open")
    probe.wait_for("deferrals", 1)
    for line, reply in zip(lines, expected, strict=True):
        assert client.file.read(len(reply)) == reply, line
