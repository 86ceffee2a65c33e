"""Reads a program's file as lines of words, and says where an error is."""

import codecs
import difflib
import re
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import kw_abi

IMAGE_MAGIC = kw_abi.IMAGE_MAGIC.to_bytes(4, "little")
MAX_SOURCE_BYTES = 1 << 20
# Word processors and chat programs curl the quotes of text that passes through them.
QUOTES = '"\u201c\u201d\u201e'
WORD = re.compile(rf"#.*|[{QUOTES}](?:\\.|[^\\{QUOTES}])*[{QUOTES}]|[^\s#{QUOTES}]+|\S")


@dataclass(frozen=True)
class Place:
    path: Path
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else str(self.path)


class FirmwareError(Exception):
    """A fault in the user's input, worded for the user."""

    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(f"{place}: error: {cause}")


def shown(word: str) -> str:
    """Quotes a word for a message, so that an invisible or look-alike character stands out."""
    return ascii(word if len(word) <= 40 else f"{word[:40]}...")


class Line:
    """The words of one statement, taken from the left. A string keeps its quotes."""

    def __init__(self, place: Place, words: list[str]) -> None:
        self.place = place
        self.words = deque(words)

    def error(self, cause: str) -> FirmwareError:
        return FirmwareError(self.place, cause)

    def take(self, what: str) -> str:
        if not self.words:
            raise self.error(f"expected {what} at the end of the line")
        return self.words.popleft()

    def accept(self, word: str) -> bool:
        found = bool(self.words) and self.words[0] == word
        if found:
            self.words.popleft()
        return found

    def choose(self, choices: Collection[str]) -> str:
        *others, last = choices
        expected = f"{', '.join(others)} or {last}" if others else last
        word = self.take(expected)
        if word in choices:
            return word
        close = difflib.get_close_matches(word.lower(), choices, n=1)
        hint = f"did you mean '{close[0]}'?" if close else f"expected {expected}"
        raise self.error(f"unknown word {shown(word)}; {hint}")

    def options(self, required: Collection[str], optional: Collection[str] = ()) -> Iterator[str]:
        """Yields each option's name up to the line's end. The caller takes the option's value."""
        seen = set()
        while self.words:
            name = self.choose([*required, *optional])
            if name in seen:
                raise self.error(f"'{name}' is given twice")
            seen.add(name)
            yield name
        for name in required:
            if name not in seen:
                raise self.error(f"'{name}' is missing")

    def finish(self) -> None:
        if self.words:
            raise self.error(f"unexpected {shown(self.words[0])} after the end of the statement")


def decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode("utf-32", "replace")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    # A program starts with an ASCII character, so UTF-16 shows even without its mark.
    if 0 in data[:2]:
        return data.decode("utf-16-le" if data[0] else "utf-16-be", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        # Strings are ASCII, so a wrong guess at the code page cannot change the image.
        return data.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")


def read_bytes(path: Path) -> bytes:
    """The file, or one byte more of it than a program may have."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise FirmwareError(Place(path), f"cannot read it: {error.strerror}") from error


def read_lines(path: Path, data: bytes) -> Iterator[Line]:
    """Yields each line that holds a statement."""
    if len(data) > MAX_SOURCE_BYTES:
        raise FirmwareError(Place(path), f"a program is at most {MAX_SOURCE_BYTES} bytes")
    if data.startswith(IMAGE_MAGIC):
        raise FirmwareError(Place(path), "this is a compiled image, not a program")

    for number, text in enumerate(re.split(r"\r*\n|\r", decode(data)), start=1):
        words = []
        for match in WORD.finditer(text):
            if match[0] in QUOTES:
                raise FirmwareError(Place(path, number), "a string has no closing quote")
            if not match[0].startswith("#"):
                words.append(match[0])
        if words:
            yield Line(Place(path, number), words)
