"""Prints a linker version script that exports a header's functions alone: exports.py HEADER"""

import re
import sys
from pathlib import Path


def main() -> None:
    code = re.sub(r"//.*", "", Path(sys.argv[1]).read_text())
    names = "".join(f"        {name};\n" for name in re.findall(r"\b(kw_\w+)\(", code))
    print(f"KEYWAY_0 {{\n    global:\n{names}    local: *;\n}};")


if __name__ == "__main__":
    main()
