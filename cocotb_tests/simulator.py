"""Builds a top level with Verilator and runs a module's cocotb tests against it."""

import functools
import os
import subprocess
import sys
import uuid
from pathlib import Path
from xml.etree import ElementTree

from cocotb.clock import Clock
from cocotb.handle import Immediate
from cocotb_tools.runner import get_runner

ROOT = Path(__file__).parents[1]
RTL = ROOT / "hw/rtl"
BUILD = Path(os.environ["KEYWAY_BUILD"]) / "cocotb"
# `make coverage` sets this to Verilator's flags, and takes the counts from COUNTS/MODULE.
COVERAGE_FLAGS = os.environ.get("KEYWAY_COVERAGE_FLAGS", "").split()
COUNTS = BUILD.parent / "counts"
# Small enough that a sweep is quick and a test can use up every tag.
SMALL = dict(WORKERS=4, PARTITIONS=64, WIRE_TAGS=32, HOST_TAGS=32, SLOW_SLOTS=8, TX_CELLS=128)


def sources(abi, geometry, rtl=RTL):
    """Generates a geometry's ABI into `abi`, and returns the card's files in compile order."""
    settings = [f"{key}={value}" for key, value in geometry.items()]
    generator = [sys.executable, "-m", "kwtools.abi", ROOT / "hw/regs", abi, *settings]
    subprocess.run(generator, check=True)
    portable = [file for file in sorted(rtl.rglob("*.sv")) if rtl / "board" not in file.parents]
    files = [*sorted(abi.glob("*.sv")), *portable]
    first = [abi / "kw_abi_pkg.sv", rtl / "core/kw_pkg.sv"]
    files.sort(key=lambda file: (file != first[0], file != first[1], "_pkg" not in file.name))
    return files


class Simulator:
    """One compiled top level. Its tests import the `kw_abi` of its own geometry."""

    def __init__(self, top, geometry=None, rtl=RTL, name=None, parameters=None):
        self.top = top
        self.directory = BUILD / (name or top)
        self.abi = self.directory / "gen"
        # Python sets the pace, so the model is one lightly optimised file: the quickest to compile.
        os.environ["MAKEFLAGS"] = (
            "CXX=g++ LINK=g++ AR=ar VM_PARALLEL_BUILDS=0 OPT_FAST=-Og OPT_GLOBAL=-Og"
        )
        # Every top level compiles the same Verilator runtime, which outweighs a small model.
        os.environ["OBJCACHE"] = "ccache"
        os.environ.setdefault("CCACHE_DIR", str(BUILD / "ccache"))
        flags = ["--assert", "--x-initial", "unique", *COVERAGE_FLAGS]
        self.runner = get_runner("verilator")
        self.runner.build(
            sources=sources(self.abi, geometry or {}, rtl),
            hdl_toplevel=top,
            parameters=parameters or {},
            build_dir=self.directory,
            build_args=[*flags, str(rtl / "waivers.vlt")],
            timescale=("1ns", "1ps"),
            log_file=self.directory / "build.log",
        )

    def _start(self, module):
        """State starts at random, unless it is measured: that would count as toggles."""
        if not COVERAGE_FLAGS:
            return "+verilator+rand+reset+2"
        (COUNTS / module).mkdir(parents=True, exist_ok=True)
        return f"+verilator+coverage+file+{COUNTS / module / uuid.uuid4().hex}.dat"

    def failures(self, module, case, plusargs=()):
        """Runs the cocotb test `case`, with all its parameters, and says why each one failed."""
        results = self.directory / f"{module}.{case}.xml"
        results.unlink(missing_ok=True)
        # Each run is a new Python, which would otherwise spend seconds compiling its imports.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        sys.path.insert(0, str(self.abi))
        try:
            self.runner.test(
                test_module=module,
                hdl_toplevel=self.top,
                test_filter=rf"\.{case}(/|$)",
                seed=int(os.environ.get("SEED", "1")),
                plusargs=[self._start(module), *plusargs],
                results_xml=str(results),
            )
        except SystemExit:
            pass  # The runner's way to report failed tests; the results file has the count.
        finally:
            sys.path.remove(str(self.abi))
        report = ElementTree.parse(results)
        assert report.findall(".//testcase"), f"{module} has no cocotb test named {case}"
        return [failure.attrib for failure in report.findall(".//testcase/failure")]

    def run(self, module, case):
        assert self.failures(module, case) == []


@functools.cache
def small(top):
    """`top` at the SMALL geometry, compiled once for all the modules that test it."""
    return Simulator(top, SMALL)


def power_up(dut):
    """Starts the clock, in reset. A random start can look like an edge, before any later write."""
    dut.rst_i.value = Immediate(1)
    Clock(dut.clk_i, 4, "ns").start(start_high=False)


def cases(namespace):
    """The names of the cocotb tests in a module's `globals()`."""
    return [name for name, item in namespace.items() if hasattr(item, "generate_tests")]
