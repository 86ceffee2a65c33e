"""The simple_switch_CLI commands that set the reference up, as the driver does the card."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import kw_abi
from kw_abi import ImageClass, ImageHeader, Rule

CRC32C = "0x1edc6f41 0xffffffff 0xffffffff true true"
# The parameters of the action `claim`.
CLAIM = (
    *("class_id", "access", "suspendable", "key_kind", "key_offset", "key_length"),
    *("length_offset", "length_wide", "length_little", "skip", "delimiters"),
)


@dataclass(frozen=True)
class Setup:
    """Addresses are in wire order. Workers 0 to `workers` - 1 are active."""

    image: bytes
    udp_port: int
    mac: bytes
    ipv4: bytes
    ipv6: bytes
    workers: int
    depth: int


def image_records(image: bytes) -> tuple[list[ImageClass], list[Rule]]:
    header = ImageHeader.from_bytes(image)
    first_rule = ImageHeader.BYTES + header.classes * ImageClass.BYTES
    classes = range(ImageHeader.BYTES, first_rule, ImageClass.BYTES)
    rules = range(first_rule, first_rule + header.rules * Rule.BYTES, Rule.BYTES)
    return (
        [ImageClass.from_bytes(image[at:]) for at in classes],
        [Rule.from_bytes(image[at:]) for at in rules],
    )


def key_fields(data: bytes) -> list[str]:
    """The tables' keys have at most 64 bits a field."""
    return [f"0x{data[at : at + 8].hex()}" for at in range(0, len(data), 8)]


def masked_prefix(rule: Rule) -> str:
    values, masks = (
        key_fields(bits.to_bytes(kw_abi.PREFIX_BYTES, "little"))
        for bits in (rule.prefix, rule.mask)
    )
    return " ".join(f"{value}&&&{mask}" for value, mask in zip(values, masks, strict=True))


def firmware(image: bytes, udp_port: int) -> Iterator[str]:
    classes, rules = image_records(image)
    for class_id in range(kw_abi.CLASSES):
        # The card's other classes are set up as the image's last.
        if classes[min(class_id, len(classes) - 1)].requeue_head:
            yield f"table_add classes requeue_head {class_id} =>"
    # BMv2 prefers the lowest priority.
    for priority, rule in enumerate(rules, 1):
        if rule.valid and (udp_port or not rule.service_port):
            port = udp_port if rule.service_port else rule.port
            prefix = masked_prefix(rule)
            claim = " ".join(str(getattr(rule, name)) for name in CLAIM)
            lengths = f"{rule.min_length}->0xffff"
            yield f"table_add rules claim {port} {prefix} {lengths} => {claim} {priority}"


def commands(program: Path, setup: Setup) -> Iterator[str]:
    """`program` is the compiled one, in which p4c has named the key's hash."""
    for calculation in json.loads(program.read_text())["calculations"]:
        if calculation["algo"] == "crc32_custom":
            yield f"set_crc32_parameters {calculation['name']} {CRC32C}"
    for table, address in ("mac", setup.mac), ("ipv4", setup.ipv4), ("ipv6", setup.ipv6):
        if any(address):
            yield f"table_add our_{table} NoAction {' '.join(key_fields(address))} =>"
    yield from firmware(setup.image, setup.udp_port)
    for worker in range(kw_abi.WORKERS):
        yield f"table_add numbers number {1 << worker} => {worker}"
        yield f"mirroring_add {worker + 1} {worker}"
    for partition in range(kw_abi.PARTITIONS):
        yield f"register_write homes {partition} {partition % setup.workers}"
