"""Follows docs/tutorial.md: saves its files, types its commands, and compares their output."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

from server import BUILD, TIMEOUT, free_port

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
BLOCK = re.compile(r"(?:Save this as `(\S+)`:\n\n)?```(\w*)\n(.*?)```", re.DOTALL)


def script_and_transcript(page):
    """The script shows each command before it runs it, as the page does."""
    script, transcript = [], ""
    for name, language, text in BLOCK.findall(page):
        if name:
            script.append(f"printf %s {shlex.quote(text)} >{name}")
            continue
        assert language == "console", f"this is neither a file nor commands:\n{text}"
        transcript += text
        for command in re.findall(r"^\$ (.*)", text, re.MULTILINE):
            script += [f"echo {shlex.quote(f'$ {command}')}", command]
    return "\n".join(script), transcript


def test_the_tutorial_does_what_it_says(tmp_path):
    script, transcript = script_and_transcript(PAGE.read_text().replace("7000", str(free_port())))
    assert "--device sim" in script
    (tmp_path / "build").symlink_to(BUILD)
    # A reader's shell has neither the toolchain nor the checkout's modules.
    environment = {"PATH": "/usr/bin:/bin", "TMPDIR": str(tmp_path)}
    with (
        tempfile.TemporaryFile("a+") as output,
        subprocess.Popen(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as shell,
    ):
        try:
            shell.wait(3 * TIMEOUT)
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, signal.SIGKILL)
        finally:
            for pid_file in tmp_path.glob("tmp.*/*.pid"):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid_file.read_text()), signal.SIGKILL)
        output.seek(0)
        assert output.read() == transcript
    assert shell.returncode == 0
