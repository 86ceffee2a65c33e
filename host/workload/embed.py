"""Writes workload files as the C array of built_in.h: embed.py OUTPUT WORKLOAD..."""

import sys
from pathlib import Path


def entry(path: Path) -> str:
    text = "".join(f"\\{byte:03o}" for byte in path.read_bytes())
    return f'    {{"{path.stem}", "{text}"}},\n'


if __name__ == "__main__":
    output, *workloads = map(Path, sys.argv[1:])
    entries = "".join(map(entry, workloads))
    output.write_text(
        '#include "built_in.h"\n\n'
        f"const struct kw_built_in kw_built_ins[] = {{\n{entries}    {{0}},\n}};\n"
    )
