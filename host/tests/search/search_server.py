"""keyway-search, and its replies."""

import re
from typing import NamedTuple

from line_server import LineServer

PROGRAM = "keyway-search"


class Answer(NamedTuple):
    hits: list
    matches: int
    version: int


def serve(variant, *args):
    return LineServer(variant, PROGRAM, *args, stats="stats")


def read_answer(client):
    head = client.line()
    numbers = re.fullmatch(r"hits (\d+) of (\d+) at version (\d+)", head)
    assert numbers, head
    count, matches, version = map(int, numbers.groups())
    hits = [(float(score), name) for score, name in map(str.split, iter(client.line, "end"))]
    assert len(hits) == count
    return Answer(hits, matches, version)


def ask(client, query):
    return read_answer(client.send(query))


def names(client, query):
    return [name for _, name in ask(client, query).hits]


def write_folder(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder
