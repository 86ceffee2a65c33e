"""Copies a compile database with one command for each file.

clang-tidy analyses a file once for every command that it has, and several targets share files.
"""

import json
import re
import sys

GCC_ONLY = re.compile(r" (-mstringop-strategy=\S+|-ffat-lto-objects)")  # clang refuses them


def main() -> None:
    first_commands = {entry["file"]: entry for entry in reversed(json.load(sys.stdin))}
    for entry in first_commands.values():
        entry["command"] = GCC_ONLY.sub("", entry["command"])
    json.dump(list(first_commands.values()), sys.stdout)


if __name__ == "__main__":
    main()
