"""Parses one program. docs/firmware.md is the language's reference."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from kw_abi import Access, ImageClass, Rule

from . import fields, values
from .source import FirmwareError, Line, Place, read_bytes, read_lines, shown

VERSION = 1
ACCESSES = {access.name.lower(): access for access in Access}


@dataclass(frozen=True)
class RequestClass:
    """A class, with the language's defaults. Only the implied class has no place."""

    name: str = "default"
    slo_ns: int = 100_000
    quantum_ns: int = 5_000
    requeue_head: bool = False
    place: Place | None = field(default=None, compare=False)


@dataclass
class Match:
    """One of the card's rules. Its class has a number only once the programs are linked."""

    place: Place
    rule: Rule
    class_name: str
    fallback: bool


@dataclass
class Program:
    path: Path
    classes: list[RequestClass]
    matches: list[Match]


@dataclass
class Block:
    """A `rule` statement, with the `key` and `match` statements under it."""

    place: Place
    claim: Rule
    class_name: str | None = None
    fallback: bool = False
    key: fields.Fields = field(default_factory=dict)
    patterns: list[tuple[Place, fields.Fields]] = field(default_factory=list)

    def add(self, statement: str, line: Line) -> None:
        if statement == "match":
            self.patterns.append((line.place, fields.match(line)))
        elif self.key:
            raise line.error(f"the rule on line {self.place.line} already has a key")
        else:
            self.key = fields.key(line)

    def matches(self, classes: list[RequestClass]) -> list[Match]:
        names = [each.name for each in classes]
        name = self.class_name or names[0]
        if name not in names:
            cause = f"unknown class '{name}'; this program has {', '.join(names)}"
            raise FirmwareError(self.place, cause)
        if not self.patterns:
            raise FirmwareError(self.place, "the rule has no match")
        if self.claim.access != Access.NONE and not self.key:
            raise FirmwareError(self.place, "a rule that reads or writes needs a key")
        return [
            Match(place, replace(self.claim, **self.key, **pattern), name, self.fallback)
            for place, pattern in self.patterns
        ]


def parse_version(line: Line) -> None:
    if not (line.accept("keyway") and line.accept("firmware")):
        found = f", not {shown(line.words[0])}" if line.words else ""
        raise line.error(f"a program starts with 'keyway firmware {VERSION}'{found}")
    version = line.take("a version")
    if version != str(VERSION):
        raise line.error(
            f"the program is version {shown(version)}, but this compiler reads version {VERSION}"
        )
    line.finish()


def parse_port(line: Line) -> fields.Fields:
    if line.accept("service"):
        return dict(service_port=True)
    what = "a port other than 'service'"
    return dict(port=values.number(line, what, 1, values.largest(Rule, "port")))


def parse_class(line: Line) -> RequestClass:
    result = RequestClass(values.class_name(line), place=line.place)
    for option in line.options([], ["slo", "quantum", "requeue"]):
        if option == "requeue":
            result = replace(result, requeue_head=line.choose(["head", "tail"]) == "head")
            continue
        time = values.nanoseconds(line, option, values.largest(ImageClass, f"{option}_ns"))
        result = (
            replace(result, slo_ns=time) if option == "slo" else replace(result, quantum_ns=time)
        )
    return result


def parse_rule(line: Line, port: fields.Fields) -> Block:
    if not port:
        raise line.error("the rule has no port; put 'port service' or 'port NUMBER' before it")
    block = Block(line.place, Rule(valid=True, access=ACCESSES[line.choose(ACCESSES)], **port))
    for option in line.options([], ["class", "suspendable", "fallback"]):
        if option == "class":
            block.class_name = values.class_name(line)
        elif option == "suspendable":
            block.claim.suspendable = True
        else:
            block.fallback = True
    return block


def parse(path: Path, data: bytes | None = None) -> Program:
    """`data` is the file's, if that has been read already."""
    lines = read_lines(path, read_bytes(path) if data is None else data)
    parse_version(next(lines, Line(Place(path, 1), [])))
    classes: list[RequestClass] = []
    blocks: list[Block] = []
    port: fields.Fields = {}
    in_rule = False
    for line in lines:
        statement = line.choose(["port", "class", "rule", "key", "match"])
        if statement == "port":
            port = parse_port(line)
        elif statement == "class":
            # Otherwise it would pass for the class of the rule above, and silently not be.
            if blocks:
                raise line.error(
                    "classes are declared before the first rule; "
                    "to choose a rule's class, put 'class NAME' on its 'rule' line"
                )
            classes.append(parse_class(line))
        elif statement == "rule":
            blocks.append(parse_rule(line, port))
        elif in_rule:
            blocks[-1].add(statement, line)
        else:
            raise line.error(f"'{statement}' belongs under a 'rule' line")
        line.finish()
        in_rule = statement not in ("port", "class")
        last = line
    if not classes and not blocks:
        raise FirmwareError(Place(path), "the program has no rule and no class")
    if blocks and not in_rule:
        raise last.error("no rule follows this port; a port applies to the rules after it")
    classes = classes or [RequestClass()]
    return Program(path, classes, [match for block in blocks for match in block.matches(classes)])
