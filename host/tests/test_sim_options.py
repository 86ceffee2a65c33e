"""The sim device's options on the loopback wire: waveforms, firmware and refusals."""

import os
import struct

import pytest
from pymemcache.client.base import Client

from server import TIMEOUT, Server, free_port, run

UDP_HEADER = struct.pack(">4H", 7, 0, 1, 0)
FST_HEADER, FST_GEOMETRY, FST_VALUES, FST_HIERARCHY = {0}, {3}, {1, 5, 8}, {4, 6, 7}


def store_and_fetch(server):
    """Uses UDP, and returns the card's counters."""
    with server.connect_udp() as udp:
        udp.send(UDP_HEADER + b"set key 0 0 5\r\nvalue\r\n")
        assert udp.recv(2048) == UDP_HEADER + b"STORED\r\n"
        udp.send(UDP_HEADER + b"get key\r\n")
        assert udp.recv(2048) == UDP_HEADER + b"VALUE key 0 5\r\nvalue\r\nEND\r\n"
    client = Client(server.address, timeout=TIMEOUT)
    counters = client.stats("keyway")
    client.close()
    return counters


def fst_blocks(data):
    """Each block's type and body. They must cover the file exactly."""
    at = 0
    while at < len(data):
        kind, length = struct.unpack_from(">BQ", data, at)
        assert 8 <= length < len(data) - at
        yield kind, data[at + 9 : at + 1 + length]
        at += 1 + length


def serving(bin_dir, *flags):
    return Server(bin_dir / "keyway-memcached", "--device", "sim", *flags)


def refusal(bin_dir, *flags):
    result = run(bin_dir / "keyway-memcached", "-p", free_port(), "--device", "sim", *flags)
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    return line


@pytest.fixture
def unclaiming_image(bin_dir, tmp_path):
    source, image = tmp_path / "other.kw", tmp_path / "other.kwfw"
    source.write_text('keyway firmware 1\nport service\nrule none\n    match "never sent"\n')
    result = run(bin_dir / "keyway-firmware", "compile", source, "-o", image)
    assert result.returncode == 0, result.stderr
    return image


def test_a_trace_is_whole_after_sigterm(bin_dir, tmp_path):
    trace = tmp_path / "card.fst"
    with serving(bin_dir, "--trace", trace) as server:
        store_and_fetch(server)

    blocks = dict(fst_blocks(trace.read_bytes()))
    for kinds in (FST_HEADER, FST_GEOMETRY, FST_VALUES, FST_HIERARCHY):
        assert kinds & blocks.keys()
    first, last, scopes, variables = struct.unpack_from(">QQ16xQQ", blocks[0])
    assert first == 0
    assert last > 4096 * 4000  # picoseconds; setting the homes takes a cycle each
    assert scopes > 10
    assert variables > 100


def test_udp_is_served_on_a_link_that_delays_and_reorders(bin_dir):
    with serving(bin_dir, "--pcie-jitter", 7) as server:
        counters = store_and_fetch(server)
    assert (counters[b"wire_dispatched"], counters[b"slow_frames"]) == (2, 0)


def test_udp_that_no_rule_claims_is_still_served(bin_dir, unclaiming_image):
    with serving(bin_dir, "--firmware", unclaiming_image) as server:
        counters = store_and_fetch(server)
    assert (counters[b"wire_dispatched"], counters[b"slow_frames"]) == (0, 2)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda image: b"", "too few for its header"),
        (lambda image: b"keyway firmware 1\n", "not a compiled image"),
        (lambda image: image[:-1], "its header implies"),
        (lambda image: image[:-1] + b"\xff", "CRC"),
    ],
    ids=["empty", "source", "short", "corrupt"],
)
def test_a_bad_image_is_refused(bin_dir, unclaiming_image, damage, reason):
    unclaiming_image.write_bytes(damage(unclaiming_image.read_bytes()))
    assert reason in refusal(bin_dir, "--firmware", unclaiming_image)


def test_a_bad_trace_path_is_refused(bin_dir, tmp_path):
    path = tmp_path / "absent" / "card.fst"
    assert f"cannot write the trace {path}: No such file" in refusal(bin_dir, "--trace", path)
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in refusal(bin_dir, "--trace", tmp_path / "pipe")


def test_an_unknown_device_is_refused(bin_dir):
    assert "unknown device 'abacus'" in refusal(bin_dir, "--device", "abacus")


def test_more_workers_than_the_card_has_are_refused(bin_dir):
    assert "1 to 64 workers, not 65" in refusal(bin_dir, "-t", 65)
