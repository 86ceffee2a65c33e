"""Random streams of text and meta commands get the same replies here and from stock memcached.

KEYWAY_SEEDS=N tries N streams.
"""

import os
import random
import re
import time
from base64 import b64encode

import pytest

from differential import compare
from memcached_client import Client, lines, store
from variants import KeywayServer

SEEDS = int(os.environ.get("KEYWAY_SEEDS", "25"))
COMMANDS = 120  # for each seed: few, so that the tokens from its start are often still good

TEXT_KEYS = [b"k%d" % i for i in range(6)] + [b"K" * 186, b"L" * 250, "\x10é☃".encode()]
BINARY_KEY = b"\x00\xff\x01"
COUNTERS = [b"n0", b"n1", b"n2"]  # never read whole, because memcached pads them
KEYS = [*TEXT_KEYS, BINARY_KEY, *COUNTERS]
END = (lines(b"mg end Ofin"), lines(b"EN Ofin"))

# Nonsense has keys of its own, and no number in it is a time that falls due during a test.
NONSENSE_NAMES = b"get gets gat set add cas append incr touch delete verbosity GET m mx".split()
NONSENSE_WORDS = [b"0", b"0", b"100", b"-1", b"+0", b"x", b"x", b"1x", b"noreply", b"9" * 21]
NONSENSE_FLAGS = (
    b"b c f h k q s t u v I I1 T T100 Tx R50 R Nx C Cx C0 F F7 F-1 Jx J1 Dx D0 M ME MA MI Mx MEE "
    b"O O1 P Lx z E1 ! 0 \xc3"
).split()
NONSENSE_KEYS = [b"x", b"eA==", b"eA", b"e!A==", b"eA==eA==", b"e===", b"=eA=", b"x" * 251]


def token(key, age):
    """Stands for one of the two CAS tokens that each server gave the key in `prepare`."""
    return b"<%d.%d>" % (KEYS.index(key), age)


def prepare(server, stream):
    requests = []
    for key in KEYS:
        line = b"ms %s 2 c b" % b64encode(key) if key == BINARY_KEY else b"ms %s 2 c" % key
        requests += [lines(line, b"10" if key in COUNTERS else b"ab")] * 2
    with Client(server) as client:
        replies = client.exchange(lines(b"flush_all") + b"".join(requests))
    tokens = iter(re.findall(rb"HD c(\d+)", replies))
    for key in KEYS:
        for age in (1, 0):
            stream = stream.replace(token(key, age), next(tokens))
    return stream


def normalize(replies):
    """Numbers CAS tokens as they first appear, and hides what depends on the clock or on slabs."""
    seen = {b"0": 0}

    def cas(match):
        return b"%s#%d" % (match[1], seen.setdefault(match[2], len(seen)))

    def ttl(match):
        seconds = int(match[2])
        return b"%s~%d" % (match[1], round(seconds, -3) if seconds < 2**31 else 0)

    replies = re.sub(rb"(VALUE \S+ \d+ \d+ | c| cas=)(\d+)(?=[ \r])", cas, replies)
    replies = re.sub(rb"( t| exp=(?!-1 ))(?:(?<==)-)?(\d+)(?=[ \r])", ttl, replies)
    return re.sub(rb"( l| la=| cls=| size=)\d+(?=[ \r])", rb"\1", replies)


class Script:
    """Makes commands, each of which leaves a server at the start of a line."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        self.date = int(time.time()) + 50000
        self.racing = set()
        # Half the streams keep to one key, to take it through longer chains of states.
        self.text_keys = TEXT_KEYS if seed % 2 else TEXT_KEYS[:1] * len(TEXT_KEYS)
        self.keys = [*self.text_keys, BINARY_KEY, *COUNTERS]

    def command(self):
        weights = {
            self.text_store: 8,
            self.text_read: 6,
            self.text_other: 6,
            self.meta_get: 16,
            self.meta_set: 10,
            self.meta_delete: 6,
            self.meta_arithmetic: 8,
            self.meta_other: 3,
            self.text_nonsense: 4,
            self.meta_nonsense: 8,
        }
        return self.rng.choices(list(weights), list(weights.values()))[0]()

    def line(self, *words):
        space = self.pick([b" "] * 9 + [b"  "])
        ending = self.pick([b"\r\n"] * 8 + [b" \r\n", b"\n"])
        return space.join(word for word in words if word) + ending

    def exptime(self):
        return b"%d" % self.pick([0, 0, 5000, 5000, 20000, self.date, -1, 2592001])

    def number(self):
        # memcached sometimes finds a counter of 2^63 or more non-numeric.
        return b"%d" % self.rng.getrandbits(self.pick([3, 3, 33, 57]))

    def value(self):
        size = self.pick([0, 1, 20, 20, 300, 5000])
        return (b"v" + self.rng.randbytes(size).replace(b" ", b"\r\n"))[:size]

    def cas(self, key):
        return self.pick([token(key, 0)] * 4 + [token(key, 1)] * 2 + [b"0", b"%d" % 2**62])

    def noreply(self):
        return self.pick([b"", b"", b"", b"noreply"])

    def text_store(self):
        key, value = self.pick(self.text_keys), self.value()
        verb = self.pick([b"set", b"add", b"replace", b"append", b"prepend", b"cas"])
        flags, size = b"%d" % self.rng.getrandbits(32), b"%d" % len(value)
        cas = self.cas(key) if verb == b"cas" else b""
        ending = self.pick([b"\r\n"] * 19 + [b"xx\r\n"])
        line = self.line(verb, key, flags, self.exptime(), size, cas, self.noreply())
        return line + value + ending

    def text_read(self):
        verb = self.pick([b"get", b"gets", b"gat", b"gats"])
        keys = self.rng.choices(self.text_keys, k=self.rng.randint(1, 4))
        return self.line(verb, self.exptime() if b"gat" in verb else b"", *keys)

    def text_other(self):
        key, counter = self.pick(self.text_keys + COUNTERS), self.pick(COUNTERS)
        if self.rng.random() < 0.03:
            return self.line(b"flush_all", self.noreply())
        return self.pick(
            [
                store(counter, self.number()),
                self.line(b"touch", key, self.exptime(), self.noreply()),
                self.line(b"delete", key, self.pick([b"", b"0"]), self.noreply()),
                self.line(self.pick([b"incr", b"decr"]), key, self.number(), self.noreply()),
            ]
        )

    def meta(self, name, key, flags, size=b""):
        """A line with some of the flags, in any order."""
        flags = [*flags, b"q", b"O%d" % self.rng.getrandbits(100), b"Ppath", b"Lpath"]
        flags = self.rng.sample(flags, self.rng.randint(0, min(len(flags), 7)))
        if key == BINARY_KEY or (len(key) <= 186 and self.rng.random() < 0.3):
            key = b64encode(key)
            flags.insert(self.rng.randint(0, len(flags)), b"b")
        return self.line(name, key, size, *flags)

    def meta_get(self):
        key = self.pick(self.keys)
        flags = [b"c", b"f", b"t", b"u", b"T" + self.exptime()]
        if key not in COUNTERS:
            flags += [b"h", b"k", b"l", b"s", b"v", b"N" + self.exptime()]
            flags += [b"R%d" % self.pick([0, -1, 1000, 10000, 100000])]
        line = self.meta(b"mg", key, flags)
        # Which of two neighbouring reads wins a stale item is not defined, so `mn` parts them.
        if key in self.racing:
            self.racing.clear()
            line = lines(b"mn") + line
        self.racing.add(key)
        return line

    def meta_set(self):
        key, value = self.pick([*self.text_keys, BINARY_KEY]), self.value()
        flags = [b"c", b"k", b"I", b"C" + self.cas(key), b"T" + self.exptime()]
        flags += [b"F%d" % self.rng.getrandbits(32), b"M%c" % self.pick(b"SERAP")]
        ending = self.pick([b"\r\n"] * 19 + [b"xx\r\n"])
        return self.meta(b"ms", key, flags, b"%d" % len(value)) + value + ending

    def meta_delete(self):
        key = self.pick(self.keys)
        flags = [b"k", b"C" + self.cas(key), b"T" + self.exptime()]
        line = self.meta(b"md", key, flags)
        if key in COUNTERS or self.rng.random() < 0.3:
            return line
        return line.rstrip(b"\r\n") + lines(b" I")

    def meta_arithmetic(self):
        key = self.pick(COUNTERS * 6 + self.text_keys)
        flags = [b"c", b"k", b"t", b"v", b"v", b"C" + self.cas(key), b"T" + self.exptime()]
        flags += [b"D" + self.number(), b"J" + self.number(), b"M%c" % self.pick(b"I+D-")]
        line = self.meta(b"ma", key, flags + [b"N" + self.exptime()] * (key in COUNTERS))
        # memcached loses a new time to live whenever it moves the counter.
        return line + (lines(b"delete %s noreply" % key) if b" T" in line else b"")

    def meta_other(self):
        key = self.pick(self.text_keys[:6])
        return self.pick(
            [lines(b"mn"), self.line(b"me", key), self.line(b"me", b64encode(key), b"b")]
        )

    def text_nonsense(self):
        words = self.rng.choices(NONSENSE_WORDS, k=self.rng.randrange(7))
        return self.line(self.pick(NONSENSE_NAMES), *words) + lines(b"x" * 100)

    def meta_nonsense(self):
        name = self.pick([b"mg", b"ms", b"md", b"ma", b"me", b"mn"])
        size = self.pick([b"100"] * 4 + [b"0", b"-1", b"x"]) if name == b"ms" else b""
        flags = self.rng.choices(NONSENSE_FLAGS, k=self.pick([0, 1, 1, 2, 2, 3, 5, 16, 17, 18]))
        words = [self.pick(NONSENSE_KEYS), size, *flags] if self.rng.random() < 0.95 else []
        return self.line(name, *words) + lines(b"x" * 100)


@pytest.fixture(scope="module", params=["connection", "key"])
def ours(variant, request):
    with KeywayServer(variant, "keyway-memcached", "--order", request.param) as server:
        yield server


def test_random_streams_match_memcached(ours, stock):
    replies = b""
    for seed in range(SEEDS):
        script = Script(seed)
        commands = [script.command() for _ in range(COMMANDS)]
        got = compare(ours, stock, commands, seed, END, normalize, prepare)
        replies += got if seed < 25 else b""
    for part in [
        b"\nEX",
        b"\nNS",
        b"\nNF",
        b"\nME ",
        b" X W\r",
        b" Z X\r",
        b" h0",
        b" h1",
        b"EXISTS",
    ]:
        assert part in replies, "the streams no longer reach every kind of reply"


def test_a_difference_is_traced_to_its_command(ours, stock):
    commands = [store(b"n", b"10"), lines(b"decr n 1"), lines(b"get n"), lines(b"mn")]
    with pytest.raises(AssertionError, match=r"differ at command 2, b'get n"):
        compare(ours, stock, commands, 0, END)
