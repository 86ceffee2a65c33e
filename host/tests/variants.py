"""The ways to run a Keyway server: a build, a device and flags. docs/development.md explains."""

import contextlib
import itertools
import os
from dataclasses import dataclass, replace

import pytest

from cable import Cable
from server import BIN_DIRS, BUILD, LOOPBACK, Server

BUILDS = BIN_DIRS | {"tsan": BUILD / "tsan" / "bin"}
HOST_DEVICES = ("soft", "sim", "dpdk")
DEVICES = (*HOST_DEVICES, "vfio")
MODES = ("compact", "spread", "dedicated")
FLAGS = {mode: ("--mode", mode) for mode in MODES}
FLAGS |= {"epoll": ("--io", "epoll"), "gateways2": ("--gateways", "2")}
FLAGS["xdp"] = ()  # dpdk on af_xdp, not af_packet

on_soft = pytest.mark.devices("soft", reason="the device plays no part")
hands_over = pytest.mark.devices("soft", "sim", reason="it allows no live upgrade")
on_loopback = pytest.mark.devices(
    "soft", "sim", reason="it is about loopback addresses, which a port's clients cannot reach"
)


@dataclass(frozen=True)
class Place:
    """Where a server runs: after `prefix` and with `flags`, it serves `host`."""

    flags: tuple
    prefix: tuple = ()
    host: str = LOOPBACK
    cable: Cable | None = None


@dataclass(frozen=True)
class Variant:
    build: str
    device: str
    options: tuple = ()

    @classmethod
    def named(cls, name):
        build, _, rest = name.partition("-")
        device, *options = rest.split("-")
        if build not in BUILDS or device not in DEVICES or not FLAGS.keys() >= set(options):
            raise pytest.UsageError(
                f"KEYWAY_VARIANTS: '{name}' is not BUILD-DEVICE[-OPTION...]. The builds are"
                f" {', '.join(BUILDS)}; the devices, {', '.join(DEVICES)};"
                f" the options, {', '.join(FLAGS)}"
            )
        if device == "vfio" and build != "plain":
            raise pytest.UsageError(
                f"KEYWAY_VARIANTS: '{name}': the guest has the plain build alone"
            )
        return cls(build, device, tuple(options))

    def __str__(self):
        return "-".join((self.build, self.device, *self.options))

    @property
    def bin_dir(self):
        return BUILDS[self.build]

    @property
    def flags(self):
        return ("--device", self.device, *(word for name in self.options for word in FLAGS[name]))

    def jitter(self, seed):
        """Flags for a link that delays and reorders, on the device that has one."""
        return ("--pcie-jitter", seed) if self.device == "sim" else ()

    @contextlib.contextmanager
    def place(self):
        if self.device == "vfio":
            pytest.skip("not on vfio: the guest runs only the server that a module shares")
        if self.device != "dpdk":
            yield Place(self.flags)
            return
        with Cable() as cable:
            driver = "af_xdp" if "xdp" in self.options else "af_packet"
            port = f"--vdev net_{driver}0,iface={cable.interface}"
            flags = (*self.flags, "--eal", port, "--address", cable.address)
            yield Place(flags, tuple(cable.prefix), cable.host, cable)


USUAL = "sanitized-soft plain-sim plain-dpdk"
CONCURRENT = "sanitized-soft-spread-gateways2 plain-soft-spread-epoll"
EVERY = " ".join(
    "-".join(filter(None, words))
    for words in itertools.product(BIN_DIRS, HOST_DEVICES, MODES, ("", "epoll"), ("", "gateways2"))
)
EVERY += " plain-dpdk-xdp plain-vfio"


def parameters(test):
    """The variants for a test, by KEYWAY_VARIANTS and the test's marks."""
    concurrent = test.get_closest_marker("concurrent")
    usual = " ".join((USUAL, CONCURRENT, *concurrent.args)) if concurrent else USUAL
    names = os.environ.get("KEYWAY_VARIANTS") or usual
    variants = [Variant.named(name) for name in (EVERY if names == "all" else names).split()]
    if only := test.get_closest_marker("build"):
        variants = dict.fromkeys(replace(variant, build=only.args[0]) for variant in variants)
    for variant in variants:
        # DPDK's af_packet has Linux join IPv4 fragments, into a frame that it then cuts short.
        if variant.device == "dpdk" and test.get_closest_marker("fragments"):
            variant = replace(variant, options=tuple(dict.fromkeys((*variant.options, "xdp"))))
        skips = [
            pytest.mark.skip(reason=f"not on {variant.device}: {mark.kwargs['reason']}")
            for mark in test.iter_markers("devices")
            if variant.device not in mark.args
        ]
        yield pytest.param(variant, id=str(variant), marks=skips)


class KeywayServer(Server):
    """A program of the variant's build, on its device. Flags in `args` override the variant's."""

    def __init__(self, variant, program, *args, prefix=(), **options):
        self.variant, path = variant, variant.bin_dir / program
        if path.parent != variant.bin_dir:
            # Only an installed program finds DPDK's plugin by itself.
            prefix = ("env", f"LD_LIBRARY_PATH={variant.bin_dir.parent / 'lib'}", *prefix)
        with contextlib.ExitStack() as stack:
            self._place = place = stack.enter_context(variant.place())
            options = {"host": place.host, "prefix": (*place.prefix, *prefix)} | options
            super().__init__(path, *place.flags, *args, **options)
            self._resources = stack.pop_all()

    def __exit__(self, *details):
        with self._resources:
            super().__exit__(*details)

    def output(self):
        # libxdp prints this as a port closes, since the namespace has a bare /sys.
        return super().output().replace("libxdp: No bpffs found at /sys/fs/bpf\n", "")

    def _end(self, how):
        super()._end(how)
        if self._place.cable:
            self._place.cable.hand_to_linux()
