"""Makes the man pages from each program's --help, so that the two cannot differ."""

import re
import subprocess
import tempfile
from pathlib import Path

# After a blank line or the usage, the first line that starts with a capital.
SUMMARY = re.compile(r"^(?!Usage:)([A-Z].*?)(?:[.:] |\.?$)", re.MULTILINE)
# argparse lists its commands, each of which has its own help.
COMMAND = re.compile(r"^    ([a-z]+)  ", re.MULTILINE)


def help_of(*words: str | Path) -> str:
    return subprocess.run([*words, "--help"], check=True, capture_output=True, text=True).stdout


def commands_of(program: Path) -> list[str]:
    _, _, listing = help_of(program).partition("\n  COMMAND\n")
    return COMMAND.findall(listing)


def page(program: Path, command: list[str], version: str, see_also: str) -> str:
    summary = SUMMARY.search(help_of(program, *command))
    assert summary, f"the help of {program} has no summary"
    name = "-".join([program.name, *command])
    with tempfile.NamedTemporaryFile("w") as extra:
        extra.write(f"[NAME]\n{name} \\- {summary[1][0].lower()}{summary[1][1:]}\n")
        extra.write(f"[SEE ALSO]\n{see_also}")
        extra.flush()
        flags = [
            "--no-info",
            f"--include={extra.name}",
            f"--help-option={' '.join(command)} --help",
            f"--version-string={version}",
            f"--source=Keyway {version}",
        ]
        help2man = ["help2man", *flags, f"./{program.name}"]
        return subprocess.check_output(help2man, cwd=program.parent, text=True)


def write_pages(programs: list[Path], version: str, doc: Path, directory: Path) -> None:
    pages = {
        "-".join([program.name, *command]): (program, command)
        for program in programs
        for command in [[], *([name] for name in commands_of(program))]
    }
    directory.mkdir(parents=True)
    for name, (program, command) in pages.items():
        others = ",\n".join(f"\\%\\fB{other}\\fR(1)" for other in pages if other != name)
        see_also = f".ad l\n{others}\n.PP\nThe manual is in \\%{doc}.\n"
        (directory / f"{name}.1").write_text(page(program, command, version, see_also))
