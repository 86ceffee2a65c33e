"""The keyway-firmware command."""

import argparse
import os
import re
import sys
from pathlib import Path

from . import explain, image
from .program import parse
from .source import FirmwareError, Place


def write_whole(path: Path, data: bytes) -> None:
    """Replaces a file in one step, so that a failure leaves it as it was."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        partial.write_bytes(data)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def compile_programs(arguments: argparse.Namespace) -> None:
    output: Path = arguments.output
    data = image.link([parse(path) for path in arguments.programs])
    if arguments.c_array:
        data = image.c_source(data, arguments.c_array).encode()
    try:
        is_input = output.exists() and any(map(output.samefile, arguments.programs))
        if is_input or output.suffix == ".kw":
            raise FirmwareError(Place(output), "the output must not be a program; try NAME.kwfw")
        write_whole(output, data)
    except OSError as error:
        raise FirmwareError(Place(output), f"cannot write it: {error.strerror}") from error


def c_identifier(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a C identifier")
    return text


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="keyway-firmware",
        description="Works with the programs that tell Keyway's parser where a request's key is.",
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    command = commands.add_parser(
        "compile",
        help="compile programs into one image",
        description="Compiles programs into one image, for a server's --firmware.",
        allow_abbrev=False,
    )
    command.set_defaults(run=compile_programs)
    command.add_argument(
        "programs", metavar="PROGRAM", type=Path, nargs="+", help="a .kw file; earlier rules win"
    )
    command.add_argument(
        "-o", "--output", metavar="FILE", type=Path, required=True, help="the file to write"
    )
    command.add_argument(
        "--c-array",
        metavar="NAME",
        type=c_identifier,
        help="write C source that defines the image as NAME and NAME_size",
    )
    explain.add_arguments(
        commands.add_parser(
            "explain",
            help="say what the card would do with each frame of a capture",
            description="Gives each frame's rule, key and partition, or why it is no request.",
            allow_abbrev=False,
        )
    )
    return parser


def main() -> None:
    arguments = argument_parser().parse_args()
    try:
        arguments.run(arguments)
    except FirmwareError as error:
        sys.exit(str(error))
