"""Random streams of Redis commands whose replies can be compared between two servers."""

import io
import random
import re

from resp_peers import as_bytes, encode, read_reply

KEYS = [b"a", b"b", b"c", b"ab", b"n", b"", b"a b", b"k\r\n\x00\xff", b"[a]", b"long" * 70]
INTEGERS = [0, 1, -1, 2, 7, -30, 1000, 2**63 - 1, -(2**63), 2**63 - 2]
NOT_INTEGERS = ["", "x", "1.5", "+1", "01", "-0", " 1", "1 ", "-", 2**63, -(2**63) - 1]
FLOATS = ["0.1", "-2.5e3", "1e-20", "-1e-30", ".5", "0x10", "1e4932", "1e5000", "inf", "nan", "1e"]
PATTERNS = ["*", "a*", "?", "*b", "[a-c]", "[c-a]*", "[^a]*", "\\[a\\]", "*o*g", "[ab", "a\\", "[]"]
JUNK = ["junk", "NX", "xx", "GET", "it's", 'say "hi"', "two\r\nlines", "z" * 150]

# Every expiry is a multiple of this many seconds from the start, so a reply that depends on the
# clock can be rounded to one.
STEP = 10_000
UNITS = {"EX": 1, "PX": 1000, "EXAT": 1, "PXAT": 1000}
EXPIRE_FORMS = {"EXPIRE": "EX", "PEXPIRE": "PX", "EXPIREAT": "EXAT", "PEXPIREAT": "PXAT"}
TTL_FORMS = {"TTL": "EX", "PTTL": "PX", "EXPIRETIME": "EXAT", "PEXPIRETIME": "PXAT"}

END = (b"DISCARD\r\nECHO the-end\r\n", b"the-end\r\n")


def quote(word, rng):
    if re.fullmatch(rb"[\w.+-]+", word) and rng.random() < 0.8:
        return word
    if re.fullmatch(rb"[ -\[\]-~]*", word) and rng.random() < 0.5:
        return b"'" + word.replace(b"'", b"\\'") + b"'"
    named = {b"\n": b"\\n", b"\r": b"\\r", b'"': b'\\"', b"\\": b"\\\\"}

    def escape(match):
        return named.get(match[0], b"\\x%02x" % match[0][0])

    return b'"' + re.sub(rb'[^ -~]|["\\]', escape, word) + b'"'


class Stream:
    """Each of the methods that `commands` chooses among gives a few commands, as lists of words."""

    def __init__(self, seed, start):
        self.rng = random.Random(seed)
        self.start = start
        # No two lives are equal, nor one to a fixed time, so GT and LT do not depend on the clock.
        self.lives = iter(self.rng.sample(range(1, 100_000, 2), 20_000))

    def pick(self, *choices):
        return self.rng.choice(choices)

    def some(self, choices, least, most):
        return self.rng.choices(choices, k=self.rng.randint(least, most))

    def key(self):
        return self.pick(*KEYS)

    def integer(self):
        return self.pick(*INTEGERS * 4, *NOT_INTEGERS)

    def value(self):
        noise = self.rng.randbytes(self.pick(0, 1, 5, 40, 700))
        return self.pick(noise, self.integer(), self.integer(), self.pick(*FLOATS))

    def time(self, form):
        if self.rng.random() < 0.2:
            too_far = 2**63 if form == "PXAT" else 2**63 - 1
            return self.pick(0, -1, -(2**63), too_far, "soon", *[1] * form.endswith("AT"))
        if form.endswith("AT"):
            return (self.start + STEP * self.pick(2, 50_000, 100_000)) * UNITS[form]
        return STEP * next(self.lives) * UNITS[form]

    def options(self, *plain):
        for name in self.some([*plain, *UNITS], 0, self.pick(1, 2, 3)):
            yield from [name, self.time(name)] if name in UNITS else [name]

    def set(self):
        key = self.key()
        options = self.options("NX", "XX", "GET", "KEEPTTL", "nx", "get")
        # Redis counts a key that was set to a past time until something looks for it.
        return [["SET", key, self.value(), *options], ["EXISTS", key]]

    def write(self):
        pairs = [word for key in self.some(KEYS, 1, 6) for word in (key, self.value())]
        return [
            self.pick(
                [self.pick("SET", "SETNX", "GETSET", "APPEND"), self.key(), self.value()],
                [self.pick("MSET", "MSETNX"), *pairs],
                ["SETEX", self.key(), self.time("EX"), self.value()],
                ["PSETEX", self.key(), self.time("PX"), self.value()],
                ["SETRANGE", self.key(), self.pick(0, 1, 9, 300, -1, 2**40, "x"), self.value()],
                ["GETEX", self.key(), *self.options("PERSIST")],
            )
        ]

    def read(self):
        return [
            self.pick(
                [self.pick("GET", "GET", "STRLEN", "TYPE"), self.key()],
                [self.pick("MGET", "EXISTS", "TOUCH"), *self.some(KEYS, 1, 12)],
                [self.pick("GETRANGE", "SUBSTR"), self.key(), self.integer(), self.integer()],
            )
        ]

    def count(self):
        return [
            self.pick(
                [self.pick("INCR", "DECR"), self.key()],
                [self.pick("INCRBY", "DECRBY"), self.key(), self.integer()],
                ["INCRBYFLOAT", self.key(), self.pick(*FLOATS, self.integer())],
            )
        ]

    def remove(self):
        return [
            self.pick(
                [self.pick("DEL", "UNLINK"), *self.some(KEYS, 1, 3)],
                [self.pick("GETDEL", "PERSIST"), self.key()],
                [self.pick("RENAME", "RENAMENX"), self.key(), self.key()],
            )
        ]

    def expire(self):
        name = self.pick(*EXPIRE_FORMS)
        conditions = self.some(["NX", "XX", "GT", "lt"], 0, self.pick(1, 2))
        return [[name, self.key(), self.time(EXPIRE_FORMS[name]), *conditions]]

    def ttl(self):
        name = self.pick(*TTL_FORMS)
        return [["ECHO", f"clock {TTL_FORMS[name]}"], [name, self.key()]]

    def scan(self):
        pattern = self.pick(*PATTERNS)
        options = self.pick([], ["MATCH", pattern], ["type", self.pick("STRING", "list")])
        count = self.pick(1000, 1000, 1000, 0, "x")
        listing = self.pick(["KEYS", pattern], ["SCAN", self.pick(0, 0, "x"), "COUNT", count])
        listing += options * (listing[0] == "SCAN")
        return [["ECHO", "unordered"], listing, *self.some([["DBSIZE"]], 0, 1)]

    def connection(self):
        name = self.pick("me", "", "no spaces")
        greeting = self.pick([], ["SETNAME", name], ["AUTH", self.pick("default", "bob"), "word"])
        return [
            self.pick(
                ["SELECT", self.pick(0, 0, 0, 1, 15, 16, -1, 2**31, "x")],
                [self.pick("FLUSHDB", "FLUSHALL"), *self.some(["SYNC", "async"], 0, 1)],
                ["HELLO", self.pick(2, 3, 3, 4, "x"), *greeting],
                self.pick(["PING"], ["PING", self.value()], ["ECHO", self.value()], ["RESET"]),
                self.pick(["CLIENT", "SETNAME", name], ["CLIENT", "GETNAME"], ["client", "what"]),
                ["AUTH", *self.some(["default", "word"], 1, 3)],
                # With a real name before the NUL, Redis would answer by its random hash seed.
                [self.pick("nothing", "client|id", "no\0"), *self.some(JUNK + KEYS, 0, 4)],
                [
                    "COMMAND",
                    "GETKEYS",
                    self.pick("MSET", "GET", "ECHO", "no"),
                    *self.some("ab", 1, 2),
                ],
            )
        ]

    def control(self):
        word = self.pick("MULTI", "EXEC", "EXEC", "DISCARD", "UNWATCH", "WATCH", "WATCH")
        return [[word, *self.some(KEYS, 1, 3) * (word == "WATCH")]]

    def transaction(self):
        watch = self.pick([], [["WATCH", *self.some(KEYS, 1, 3)], *self.simple(0, 3)])
        return [*watch, ["MULTI"], *self.simple(0, 6), [self.pick(*["EXEC"] * 9, "DISCARD")]]

    def simple(self, least, most):
        kinds = [self.set, self.write, self.read, self.count, self.remove, self.expire, self.ttl]
        kinds = [*kinds * 3, self.scan, self.connection, self.connection, self.control]
        return [command for kind in self.some(kinds, least, most) for command in kind()]

    def spell(self, command):
        """The command in either syntax, now and then with a word too few or too many."""
        words = [as_bytes(word) for word in command]
        if command[0] not in ("ECHO", "EXISTS", "SCAN") and self.rng.random() < 0.05:
            words = self.pick(words[:-1], [*words, self.pick(*JUNK).encode()])
        if words and self.rng.random() < 0.3:
            words[0] = words[0].lower()
        if self.rng.random() < 0.75:
            return encode(*words)
        line = self.pick(b" ", b"  ", b"\t").join(quote(word, self.rng) for word in words)
        return self.pick(b"", b" ") + line + self.pick(b"\r\n", b"\n", b" \r\n")

    def commands(self, count):
        commands = [encode("FLUSHALL"), encode("HELLO", self.pick(2, 3))]
        while len(commands) < count:
            commands += map(self.spell, self.pick(self.simple(1, 12), self.transaction()))
        return commands

    def normalize(self, replies):
        """Hides the clock, the order of keys, and HELLO's version and client id."""

        def round_time(match):
            form = match[2].decode()
            seconds = int(match[3]) / UNITS[form] - self.start * form.endswith("AT")
            return b"%s:%d steps" % (match[1], round(seconds / STEP))

        def sort_keys(match):
            rest = io.BytesIO(match[3])
            keys = sorted(read_reply(rest) for _ in range(int(match[2])))
            return match[1] + b"".join(keys) + rest.read()

        replies = re.sub(rb"(clock (\w+)\r\n):(\d+)", round_time, replies)
        replies = re.sub(rb"(version\r\n)\$\d+\r\n[\d.]+|(\$2\r\nid\r\n):\d+", rb"\1\2", replies)
        listing = rb"(unordered\r\n(?:\*2\r\n\$1\r\n0\r\n)?\*(\d+)\r\n)(.*?)(?=unordered|\Z)"
        return re.sub(listing, sort_keys, replies, flags=re.DOTALL)
