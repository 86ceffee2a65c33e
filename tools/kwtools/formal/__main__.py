"""Runs the PROOFS that each file lists, and prints a line for each property."""

import argparse
import os
import runpy
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from kwtools.mutants import MutantError

from .checks import Result, check_assertions, check_bug, check_covers
from .model import ToolError
from .proof import Proof


def cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


@dataclass(frozen=True)
class Job:
    name: str
    check: Callable[[Path], list[Result]]

    def run(self, root: Path) -> tuple[list[Result], float]:
        start, directory = cpu_seconds(), root / self.name
        shutil.rmtree(directory, ignore_errors=True)
        try:
            results = self.check(directory)
        except (ToolError, MutantError, OSError) as error:
            results = [Result("no verdict", str(error), expected=False)]
        return results, cpu_seconds() - start


def jobs_of(proof: Proof, abi: Path) -> Iterator[Job]:
    yield Job(f"{proof.name}/assertions", partial(check_assertions, proof, abi))
    yield Job(f"{proof.name}/covers", partial(check_covers, proof, abi))
    for bug in proof.bugs:
        name = f"{proof.name}/bugs/{bug.mutant.name}"
        yield Job(name, partial(check_bug, bug, proof, abi))


def main() -> None:
    parser = argparse.ArgumentParser(prog="kwtools.formal", description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--abi", type=Path, required=True, help="the generated kw_abi_pkg.sv")
    parser.add_argument("--directory", type=Path, required=True, help="for logs and waveforms")
    parser.add_argument("--only", default="", help="the start of the jobs' names, as a glob")
    parser.add_argument("--deep", action="store_true", help="run the long proofs instead")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    jobs = [
        job
        for file in arguments.files
        for proof in runpy.run_path(str(file))["PROOFS"]
        if proof.deep == arguments.deep
        for job in jobs_of(proof, arguments.abi)
        if fnmatch(job.name, f"{arguments.only}*")
    ]
    if not jobs:
        raise SystemExit(f"{parser.prog}: no job's name starts with '{arguments.only}'")

    failed = []
    with ProcessPoolExecutor(arguments.jobs) as pool:
        outcomes = pool.map(partial(Job.run, root=arguments.directory.resolve()), jobs)
        for job, (results, seconds) in zip(jobs, outcomes, strict=True):
            print(f"{job.name} ({seconds:.1f} CPU s)")
            for result in results:
                mark = "ok" if result.expected else "FAIL"
                print(f"  {mark:4} {result.subject:56} {result.verdict}", flush=True)
            if not all(result.expected for result in results):
                failed.append(job.name)
    if failed:
        raise SystemExit(f"{parser.prog}: failed: {', '.join(failed)}")
    print(f"All {len(jobs)} jobs passed")


if __name__ == "__main__":
    main()
