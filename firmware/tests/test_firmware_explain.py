"""keyway-firmware explain, on captures that scapy writes."""

import gzip
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrHopByHop
from scapy.layers.l2 import ARP, CookedLinux, CookedLinuxV2, Dot1Q, Ether, LoopbackOpenBSD
from scapy.utils import PcapNgWriter, PcapWriter

BUILD = Path(os.environ["KEYWAY_BUILD"])
PROGRAM = r"""keyway firmware 1
class quick
class bulk
port service
rule read
    key token at 4 delimiters " \n"
    match "get "
rule write class bulk suspendable
    key prefixed at 3 length-at 1 length-type u16be
    match 0x01
rule read
    key token at 0 skip 1 delimiters ":"
    match "far"
rule none
    match "ping"
"""
MAC, PORT = "02:4b:00:00:00:01", 7000
LINK = Ether(src="02:00:00:00:00:02", dst=MAC)
V4, V6 = dict(src="192.0.2.2", dst="192.0.2.1"), dict(src="2001:db8::2", dst="2001:db8::1")
# The CRC32C of this key is the standard's check value, 0xe3069283.
GET, FOUND = b"get 123456789\n", f'a.kw:7, class quick, read "123456789", partition {0x283}'
UNFOUND = "fast: a.kw:{}, class {}, no lease: {}".format


def udp(payload=GET, **fields):
    return UDP(**dict(sport=4711, dport=PORT) | fields) / payload


def frame(payload=GET, ip=None, **fields):
    return LINK / IP(**V4 | (ip or {})) / udp(payload, **fields)


def prefixed(cause):
    return UNFOUND(10, "bulk, suspendable", cause)


CASES = [
    (frame(), f"fast: {FOUND}"),
    (LINK / Dot1Q(vlan=5) / IPv6(**V6) / udp(), f"fast: {FOUND}"),
    (frame(b"ping"), UNFOUND(15, "quick", "the rule has no key")),
    (frame(b"get "), UNFOUND(7, "quick", "the payload ends before the key")),
    (frame(b"get  x"), UNFOUND(7, "quick", "the key is empty")),
    (frame(b"get " + b"k" * 251), UNFOUND(7, "quick", "the key is too long: no delimiter")),
    (frame(b"far".ljust(85) + b":k"), UNFOUND(13, "quick", "the key starts beyond")),
    (frame(b"far".ljust(84) + b":123456789:more"), "fast: " + FOUND.replace(":7", ":13")),
    (frame(b"\1\0"), prefixed("the key's length field is beyond")),
    (frame(b"\1\0\5abc"), prefixed("the payload holds only 3 of the key's 5 bytes")),
    (frame(b"\1\1\0abc"), prefixed("the key is too long: 256 bytes")),
    (
        frame(b'\1\0\6\x1b\0\xff\n"\\'),
        r'fast: a.kw:10, class bulk, suspendable, write "\x1b\x00\xff\n\"\\"',
    ),
    (frame(b"GET a\r\n"), r'slow: no rule matches the 7-byte payload "GET a\r\n"'),
    (frame(dport=53), "slow: no rule is for port 53"),
    (LINK / IP(**V4) / TCP(), "slow: TCP, not UDP"),
    (LINK / IP(**V4) / ICMP(), "slow: ICMP, not UDP"),
    (LINK / ARP(hwsrc=MAC, psrc=V4["src"], pdst=V4["dst"]), "slow: ARP, not IP"),
    (LINK / Dot1Q() / Dot1Q() / IP(**V4) / udp(), "slow: a second VLAN tag"),
    (LINK / IPv6(**V6) / IPv6ExtHdrHopByHop() / udp(), "slow: an IPv6 extension header"),
    (frame(ip=dict(flags="MF")), "slow: an IPv4 fragment"),
    (frame(ip=dict(options=[IPOption_NOP()] * 4)), "slow: IPv4 options"),
    (b"\xff" * 6 + bytes(frame())[6:], "slow: ff:ff:ff:ff:ff:ff is not the card's MAC address"),
    (frame(ip=dict(chksum=1)), "dropped: a bad IPv4 header checksum"),
    (frame(chksum=1), "dropped: a bad UDP checksum"),
    (LINK / IPv6(**V6) / udp(chksum=0), "dropped: no UDP checksum, which IPv6 requires"),
    (frame(len=20), "dropped: the UDP length, 20,"),
    (frame(ip=dict(len=999)), "dropped: 56 bytes, fewer than its headers need or say"),
    (frame(bytes(2007)), "dropped: 2049 bytes, and a slot holds 2048"),
]


@pytest.fixture(autouse=True)
def in_a_directory_with_the_program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.kw").write_text(PROGRAM)


def capture(frames, sizes=None, **options):
    """Writes a.pcap, and returns its bytes. `sizes` are those on the wire."""
    with PcapWriter("a.pcap", **dict(linktype=1) | options) as writer:
        writer.write_header(None)
        for index, each in enumerate(frames):
            writer.write_packet(bytes(each), sec=0, usec=0, wirelen=sizes and sizes[index])
    return Path("a.pcap").read_bytes()


def run(arguments, prefix=BUILD / "sanitized", stdin=b""):
    """Runs without the checkout's modules or the toolchain's packages."""
    command = [prefix / "bin/keyway-firmware", *arguments.split()]
    environment = dict(PATH=str(Path(sys.executable).resolve().parent))
    result = subprocess.run(command, input=stdin, capture_output=True, env=environment, timeout=60)
    return result.returncode, result.stdout.decode("ascii").splitlines(), result.stderr.decode()


def explain(arguments="a.kw a.pcap", **options):
    status, lines, errors = run(f"explain -U {PORT} {arguments}", **options)
    assert (status, errors) == (0, "")
    return lines


def verdicts(lines):
    return [
        found[1]
        for line in lines
        if (found := re.match(r"\d+ (?:\S+ > \S+ )?((?:fast|slow|dropped|unknown): .*)", line))
    ]


def test_each_frame_gets_its_verdict_and_its_reason():
    capture(each for each, _ in CASES)
    lines = explain()
    for verdict, (_, expected) in zip(verdicts(lines), CASES, strict=True):
        assert verdict.startswith(expected)
    assert lines[0] == f"1 192.0.2.2:4711 > 192.0.2.1:7000 fast: {FOUND}"
    assert lines[1] == f"2 [2001:db8::2]:4711 > [2001:db8::1]:7000 fast: {FOUND}"
    assert lines[-1] == "28 frames: 12 fast, 10 slow, 6 dropped"


def test_every_kind_of_capture_gives_the_same_answer():
    packet = IP(**V4) / udp()
    with PcapNgWriter("a.pcapng") as writer:
        writer.write(LINK / packet)
    for data in [
        Path("a.pcapng").read_bytes(),
        capture([LINK / packet], endianness=">", nano=True),
        gzip.compress(capture([LINK / packet])),
        capture([CookedLinux() / packet], linktype=113),
        capture([CookedLinuxV2() / packet], linktype=276),
        capture([LoopbackOpenBSD() / packet], linktype=108),
        capture([packet], linktype=101),
    ]:
        Path("any").write_bytes(data)
        assert verdicts(explain("a.kw any")) == [f"fast: {FOUND}"]
    assert verdicts(explain("a.kw -", stdin=capture([frame()]))) == [f"fast: {FOUND}"]


def test_the_flags_describe_the_card():
    capture([frame(), frame(ip=dict(dst="192.0.2.9")), frame(chksum=1)])
    flags = f"--mac {MAC} --address 192.0.2.1/24 --partitions 65536 --ignore-checksums"
    wide = "fast: " + FOUND.replace(str(0x283), str(0x9283))
    assert verdicts(explain(f"a.kw a.pcap {flags}")) == [
        wide,
        "slow: not for the card's IP address",
        wide,
    ]
    assert (
        explain("a.kw a.pcap --mac 02:00:00:00:00:09")[-1] == "3 frames: 0 fast, 3 slow, 0 dropped"
    )


def test_a_checksum_that_was_left_to_offload_is_not_held_against_a_frame():
    pseudo_header = 0xC000 + 0x0202 + 0xC000 + 0x0201 + 17 + 8 + len(GET)
    capture([frame(chksum=pseudo_header % 0xFFFF)])
    lines = explain()
    assert verdicts(lines) == [f"fast: {FOUND}"]
    assert re.fullmatch("UDP checksums taken as right.*: 1", lines[-1])


def test_a_short_snapshot_gives_the_whole_frames_verdict_or_says_unknown():
    wholes = [bytes(each) for each, verdict in CASES if "checksum" not in verdict]
    capture(wholes)
    cuts = [
        (whole[:kept], len(whole), verdict)
        for whole, verdict in zip(wholes, verdicts(explain()), strict=True)
        for kept in range(min(len(whole), 320))
    ]
    capture([cut for cut, *_ in cuts], [size for _, size, _ in cuts])
    found = verdicts(explain())
    for verdict, (cut, _, expected) in zip(found, cuts, strict=True):
        assert verdict == expected or verdict.startswith("unknown"), cut
    assert {verdict.split(":")[0] for verdict in found} == {"fast", "slow", "dropped", "unknown"}


def test_damaged_frames_get_one_printable_line_each():
    rng, frames = random.Random(1), []
    for whole in [bytes(each) for each, _ in CASES] * 100:
        damaged = bytearray(whole)
        damaged[rng.randrange(min(len(whole), 70))] = rng.randrange(256)
        frames.append(damaged[: rng.choice([None, rng.randrange(90)])])
    capture(frames)
    lines = explain("a.kw a.pcap --ignore-checksums")
    assert len(lines) == len(frames) + 1
    assert all(line.isprintable() for line in lines)


def test_an_image_is_explained_by_a_copy_outside_the_build(tmp_path):
    for part in "bin/keyway-firmware", "libexec/keyway-explain":
        (tmp_path / part).parent.mkdir()
        shutil.copy(BUILD / part, part)
    capture([frame()])
    assert run("compile a.kw -o a.kwfw", prefix=tmp_path)[0] == 0
    assert verdicts(explain("a.kwfw a.pcap", prefix=tmp_path)) == [
        "fast: " + FOUND.replace("a.kw:7", "rule 0")
    ]
    Path("libexec/keyway-explain").unlink()
    assert "explain needs this program" in run("explain a.kw a.pcap", prefix=tmp_path)[2]


def test_a_capture_that_is_cut_short_is_explained_up_to_there():
    data = capture([frame(), frame()])[:-1]
    status, lines, errors = run(f"explain -U {PORT} a.kw -", stdin=data)
    assert (status, verdicts(lines)) == (1, [f"fast: {FOUND}"])
    assert errors == "-: error: the file is cut short after frame 1\n"
    Path("a.gz").write_bytes(gzip.compress(capture([frame()]))[:-1])
    status, lines, errors = run(f"explain -U {PORT} a.kw a.gz")
    assert (status, verdicts(lines)) == (1, [f"fast: {FOUND}"])
    assert errors == "a.gz: error: the gzip data is cut short or damaged after frame 1\n"


def test_a_wrong_file_or_flag_is_named():
    Path("radio").write_bytes(capture([], linktype=105))
    Path("bad.kwfw").write_bytes(b"KWFW")
    capture([frame()])
    for arguments, cause in [
        ("a.kw a.pcap", "a.kw: error: it has rules for 'port service', so --udp-port is needed"),
        ("-U 1 a.pcap a.kw", "a.pcap: error: this is a capture; name one, after the firmware"),
        ("-U 1 a.kw a.kw", "a.kw: error: this is not a pcap or pcapng capture"),
        ("-U 1 a.kw gone", "gone: error: cannot read it: No such file or directory"),
        ("-U 1 a.kw radio", "radio: error: its link type is 802.11"),
        ("-U 1 bad.kwfw a.pcap", "bad.kwfw: error: "),
        ("--partitions 1000 a.kw a.pcap", "'1000' is not a power of two"),
    ]:
        status, lines, errors = run(f"explain {arguments}")
        assert (status != 0, lines) == (True, [])
        assert cause in errors
