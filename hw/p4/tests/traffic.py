"""Frames for any image: for each of its rules, keys at every limit, and then near misses."""

import itertools

from frames import ENCAPSULATIONS, slow_frames, udp_frame
from kw_abi import KEY_WINDOW_BYTES, MAX_KEY_BYTES, PREFIX_BYTES, SLOT_BYTES, KeyKind

KEY_LENGTHS = (0, 1, MAX_KEY_BYTES, MAX_KEY_BYTES + 1)
ETHERNET_MINIMUM = 60


def letters(random, count):
    return bytearray(random.choices(b"abcdefghijklmnopqrstuvwxyz", k=count))


def payload_for(random, rule, length, last_start=None, spare=2):
    """One with the rule's prefix, a key of `length` bytes if it allows, and `spare` bytes more.

    A token that skips others starts at `last_start`.
    """
    payload, start = letters(random, SLOT_BYTES), rule.key_offset
    mask, prefix = (each.to_bytes(PREFIX_BYTES, "little") for each in (rule.mask, rule.prefix))
    matched = len(mask.rstrip(b"\0"))
    end = max(matched, rule.min_length)

    def add_prefix():
        for at in range(matched):
            payload[at] = payload[at] & ~mask[at] | prefix[at]

    add_prefix()
    if rule.key_kind == KeyKind.FIXED:
        length = rule.key_length
    elif rule.key_kind == KeyKind.PREFIXED:
        field = length.to_bytes(1 + rule.length_wide, "little" if rule.length_little else "big")
        payload[rule.length_offset : rule.length_offset + len(field)] = field
        end = max(end, rule.length_offset + len(field))
    elif rule.key_kind == KeyKind.TOKEN:
        delimiters = rule.delimiters.to_bytes(3, "little")
        for left in range(rule.skip, 0, -1):
            in_prefix = [at for at in range(start, matched) if payload[at] in delimiters]
            if in_prefix:
                start = in_prefix[0] + 1
                continue
            start = max(start, matched) + random.randrange(1, 5)
            start = max(start, last_start) if left == 1 and last_start else start
            payload[start - 1] = random.choice(delimiters)
        payload[start + length] = random.choice(delimiters)
    add_prefix()
    return bytes(payload[: max(max(start + length, end) + spare, 0)])


def requests(random, rule):
    encapsulations = itertools.cycle(random.sample(ENCAPSULATIONS, len(ENCAPSULATIONS)))

    def frame(payload, encapsulation=None):
        return udp_frame(payload, encapsulation or next(encapsulations), dport=rule.port)

    for encapsulation in ENCAPSULATIONS:
        yield frame(payload_for(random, rule, random.randrange(2, 70)), encapsulation)
    for length in KEY_LENGTHS:
        yield frame(payload_for(random, rule, length))
    for spare in 0, -1:
        # Padding must not become part of a key.
        unpadded = frame(payload_for(random, rule, 3, spare=spare))
        yield unpadded.ljust(max(ETHERNET_MINIMUM, len(unpadded) + 2), b"p")
    if rule.key_kind == KeyKind.TOKEN and rule.skip:
        for encapsulation, late in itertools.product(ENCAPSULATIONS, (0, 1)):
            start = KEY_WINDOW_BYTES - encapsulation.payload_offset - 1 + late
            yield frame(payload_for(random, rule, 9, start), encapsulation)

    payload = payload_for(random, rule, 5)
    yield frame(payload[: max(rule.min_length - 1, 0)])
    if bits := [bit for bit in range(8 * len(payload)) if rule.mask >> bit & 1]:
        yield frame(flipped(payload, random.choice(bits)))


def flipped(data, bit):
    return (int.from_bytes(data, "little") ^ 1 << bit).to_bytes(len(data), "little")


def unsound(random, rule):
    """Frames that the rule would take, but for their lengths or checksums."""
    payload = payload_for(random, rule, 7)
    for encapsulation in ENCAPSULATIONS:

        def frame(payload=payload, encapsulation=encapsulation, **fields):
            return udp_frame(payload, encapsulation, dport=rule.port, **fields)

        yield frame(chksum=0)
        yield flipped(frame(), 8 * len(frame()) - 1)
        yield frame()[:-1]
        for length in 0, 7, 8, len(payload) + 7, len(payload) + 9:
            yield frame(len=length)
        for excess in 0, 1:
            yield frame(payload.ljust(SLOT_BYTES - encapsulation.payload_offset + excess, b"v"))
        if not encapsulation.ipv6:
            yield frame(ip=dict(chksum=1))
            yield frame(ip=dict(chksum=1), chksum=0)
            yield frame(ip=dict(len=24))[: encapsulation.payload_offset - 4]


def damaged_headers(random, rule):
    """A frame cut short at each byte of its headers, and with a bit changed in each."""
    payload = payload_for(random, rule, 7)
    for encapsulation in ENCAPSULATIONS:
        frame = udp_frame(payload, encapsulation, dport=rule.port)
        for at in range(encapsulation.payload_offset):
            yield frame[: at + 1]
            yield flipped(frame, 8 * at + random.randrange(8))


def frames_for(random, rules):
    for rule in rules:
        yield from requests(random, rule)
    yield from slow_frames(payload_for(random, rules[0], 7) if rules else b"get k").values()
    yield from (udp_frame(bytes(letters(random, 20)), each) for each in ENCAPSULATIONS)
    if rules:
        yield from unsound(random, random.choice(rules))
