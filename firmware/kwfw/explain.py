"""The command `explain`. It prepares the firmware and the flags for keyway-explain, a program
around the C interpreter that the software card runs, and then becomes that program."""

import argparse
import ipaddress
import os
import re
import signal
import sys
from pathlib import Path

import kw_abi

from . import image
from .program import parse
from .source import IMAGE_MAGIC, FirmwareError, Place, read_bytes

MAX_IMAGE_BYTES = 1 << 14  # more than any header can describe
PARTITION_COUNTS = [1 << bits for bits in range(4, 17)]
# pcap in microseconds and in nanoseconds, each in both byte orders; pcapng; and gzip.
CAPTURE_START = re.compile(
    rb"\xa1\xb2(\xc3\xd4|\x3c\x4d)|(\xd4\xc3|\x4d\x3c)\xb2\xa1"
    rb"|\n\r\r\n....(\x1a\x2b\x3c\x4d|\x4d\x3c\x2b\x1a)|\x1f\x8b",
    re.DOTALL,
)


def port(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 1 <= int(text) <= 0xFFFF:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)


def partition_count(text: str) -> int:
    if text not in map(str, PARTITION_COUNTS):
        least, *_, most = PARTITION_COUNTS
        raise argparse.ArgumentTypeError(f"{text!r} is not a power of two from {least} to {most}")
    return int(text)


def ip_address(text: str) -> bytes:
    try:
        return ipaddress.ip_interface(text).ip.packed
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not an IPv4 or IPv6 address") from None


def mac_address(text: str) -> bytes:
    if not re.fullmatch(r"[0-9A-Fa-f]{2}([:-][0-9A-Fa-f]{2}){5}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a MAC address like 02:4b:00:00:00:01")
    return bytes.fromhex(re.sub("[:-]", "", text))


class AddAddress(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        assert isinstance(values, bytes)
        family = "ipv4" if len(values) == 4 else "ipv6"
        if getattr(namespace, family):
            raise argparse.ArgumentError(self, "a card has one IPv4 address and one IPv6 address")
        setattr(namespace, family, values)


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.set_defaults(run=run, ipv4=b"", ipv6=b"")
    add = command.add_argument
    add("firmware", metavar="FIRMWARE", type=Path, nargs="+", help="programs, or one image")
    add("capture", metavar="CAPTURE", help="a pcap or pcapng file, or - for the standard input")
    add("-U", "--udp-port", metavar="PORT", type=port, default=0, help="that of 'port service'")
    add(
        "--address",
        metavar="IP",
        type=ip_address,
        action=AddAddress,
        help="the card's, once for each family (default: any)",
    )
    add("--mac", type=mac_address, default=b"", help="the card's (default: any unicast address)")
    add(
        "--partitions",
        metavar="COUNT",
        type=partition_count,
        default=kw_abi.PARTITIONS,
        help="the card's (default: %(default)s)",
    )
    add("--ignore-checksums", action="store_true", help="take each checksum to be right")


def load(paths: list[Path]) -> tuple[bytes, list[Place]]:
    """The image, and the place of each of its rules if those are known."""
    programs = []
    for path in paths:
        data = read_bytes(path)
        if CAPTURE_START.match(data):
            raise FirmwareError(Place(path), "this is a capture; name one, after the firmware")
        if data.startswith(IMAGE_MAGIC) and len(paths) == 1:
            if len(data) > MAX_IMAGE_BYTES:
                raise FirmwareError(Place(path), f"{len(data)} bytes are too many for an image")
            return data, []
        programs.append(parse(path, data))
    return image.link(programs), [match.place for match in image.link_matches(programs)]


def run(arguments: argparse.Namespace) -> None:
    data, places = load(arguments.firmware)
    helper = Path(sys.argv[0]).resolve().parent.parent / "libexec/keyway-explain"
    words = [
        helper,
        arguments.capture,
        arguments.firmware[0],
        data.hex(),
        arguments.udp_port,
        arguments.partitions,
        arguments.mac.hex(),
        arguments.ipv4.hex(),
        arguments.ipv6.hex(),
        "yes" if arguments.ignore_checksums else "",
        *places,
    ]
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `| head` ends it quietly
    try:
        os.execv(helper, [str(word) for word in words])
    except OSError as error:
        cause = f"explain needs this program, which is installed with it: {error.strerror}"
        raise FirmwareError(Place(helper), cause) from error
