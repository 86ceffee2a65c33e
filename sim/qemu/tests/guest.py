"""A QEMU guest with the Verilated card in its one PCIe slot, and the card's cable on a veth."""

import base64
import contextlib
import json
import socket
import subprocess

from guest_image import QEMU, kernel, make_initramfs
from server import BUILD, TIMEOUT
from wire_client import CLIENT_MAC, give_addresses

PCI_ADDRESS = "0000:01:00.0"
SYSFS = f"/sys/bus/pci/devices/{PCI_ADDRESS}"
CARD_PROGRAM = BUILD / "meson" / "sim" / "qemu" / "keyway-qemu-card"
BOOT_TIMEOUT = 5 * TIMEOUT
NODE_MEGABYTES = 256
# The CPU is on node 0, so memory comes from the card's node only if it is asked for.
CARD_NODE = 1
HUGE_PAGES = 32  # half on each node

KERNEL_FLAGS = (
    "console=ttyS0 loglevel=5 panic=-1 intel_iommu=on iommu.strict=1 iomem=relaxed"
    f" hugepages={HUGE_PAGES}"
    # These only save time under emulation.
    " mitigations=off cryptomgr.notests no_timer_check init_on_alloc=0"
)


def pool(node):
    return f"/sys/devices/system/node/node{node}/hugepages/hugepages-2048kB"


def lay_cable(namespace):
    """Makes a veth with eth0, the client's end, and wire0, which Linux leaves to the card."""
    namespace.run(
        f"ip link add name wire0 arp off type veth peer name eth0 address {CLIENT_MAC};"
        "echo 1 >/proc/sys/net/ipv6/conf/wire0/disable_ipv6; ip link set wire0 up"
    )
    give_addresses(namespace)


def qemu_command(initramfs, console, shell, monitor, qtest):
    """`shell`, `monitor` and `qtest` are descriptors."""
    machine = f"""
        -nodefaults -no-user-config -no-reboot -display none -nic none
        -accel tcg,thread=single -cpu Nehalem -M q35,sata=off,smbus=off -m {2 * NODE_MEGABYTES}M
        -object memory-backend-memfd,id=near,size={NODE_MEGABYTES}M,share=on
        -object memory-backend-memfd,id=far,size={NODE_MEGABYTES}M,share=on
        -numa node,nodeid=0,cpus=0,memdev=near -numa node,nodeid={CARD_NODE},memdev=far
        -device intel-iommu,intremap=on
        -global ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off
        -device pcie-root-port,id=bridge,chassis=1,x-speed=8,x-width=16
        -chardev socket,id=qtest,fd={qtest} -object qtest,id=registers,chardev=qtest,log=none
        -chardev socket,id=monitor,fd={monitor} -mon monitor,mode=control
        -chardev socket,id=shell,fd={shell}
    """.split()
    ports = ["-serial", f"file:{console}", "-serial", "chardev:shell"]
    boot = ["-kernel", kernel(), "-initrd", initramfs, "-append", KERNEL_FLAGS]
    return [QEMU, *machine, *ports, *boot]


class Lines:
    """A socket pair. We keep one end, and a process gets the other."""

    def __init__(self, name, stack):
        self._name = name
        self._socket, self.far_end = map(stack.enter_context, socket.socketpair())
        self._reader = stack.enter_context(self._socket.makefile("r", newline="\n"))

    def read(self, timeout):
        self._socket.settimeout(timeout)
        line = self._reader.readline()
        assert line.endswith("\n"), f"{self._name} has ended"
        return line.removesuffix("\n")

    def ask(self, line, timeout=TIMEOUT):
        self._socket.sendall(line.encode() + b"\n")
        return self.read(timeout)


class Guest:
    """`run` and `attempt` work inside the guest, and `card` works on the card from outside.

    The cable is `interface`, in `namespace`. The processes end when `stack` closes.
    `amend` is for make_initramfs.
    """

    def __init__(self, directory, namespace, interface, stack, amend=None):
        self._directory, self._stack = directory, stack
        self._faults = 0
        self._shell, self._control = Lines("the guest", stack), Lines("the card", stack)
        initramfs = make_initramfs(directory, amend)
        stack.callback(initramfs.unlink)
        proxy, qtest = socket.socketpair(), socket.socketpair()

        ends = [proxy[0], qtest[0], self._control.far_end]
        command = [*namespace.prefix, CARD_PROGRAM, interface, *(end.fileno() for end in ends)]
        self._spawn("card", command, ends)
        monitor, proxy_descriptor = Lines("QEMU", stack), proxy[1].fileno()
        ends = [self._shell.far_end, monitor.far_end, qtest[1]]
        command = qemu_command(initramfs, directory / "console.log", *(e.fileno() for e in ends))
        self._spawn("qemu", command, [*ends, proxy[1]])
        assert self._shell.read(BOOT_TIMEOUT) == "ready"
        self._plug_in(monitor, proxy_descriptor)

    def _plug_in(self, monitor, proxy):
        """The card comes after the boot. The proxy drops QEMU's lock when the memory map changes,
        and as Linux turns the IOMMU on, that lets QEMU 7.2 free memory that it is still using."""
        card = {"driver": "x-pci-proxy-dev", "id": "card", "bus": "bridge", "fd": str(proxy)}
        monitor.read(TIMEOUT)
        for command, arguments in [("qmp_capabilities", {}), ("device_add", card)]:
            answer = json.loads(monitor.ask(json.dumps(dict(execute=command, arguments=arguments))))
            assert "error" not in answer, answer
        self.run(f"until [ -e {SYSFS}/resource0 -a -e {SYSFS}/iommu_group ]; do usleep 50000; done")
        # QEMU's firmware tables give a root port no node.
        self.run(f"echo {CARD_NODE} >{SYSFS}/numa_node")

    def _spawn(self, name, command, sockets):
        with (self._directory / f"{name}.log").open("wb") as log, contextlib.ExitStack() as ends:
            process = subprocess.Popen(
                # It must end even if pytest is killed.
                ["setpriv", "--pdeathsig=KILL", *map(str, command)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[ends.enter_context(end).fileno() for end in sockets],
            )
        self._stack.callback(self._end, process, name)

    def _end(self, process, name):
        if (status := process.poll()) is not None:
            with (self._directory / f"{name}.log").open("a") as log:
                print(f"{name} had exited with {status}", file=log)
        process.kill()
        process.wait()

    def attempt(self, command, timeout=TIMEOUT):
        """Runs a shell command as root, with `set -e`, and returns its CompletedProcess."""
        line = command.replace("\\", "\\\\").replace("\n", "\\n")
        status, *outputs = self._shell.ask(line, timeout).split(" ")
        stdout, stderr = (base64.b64decode(text).decode(errors="replace") for text in outputs)
        return subprocess.CompletedProcess(command, int(status), stdout, stderr)

    def run(self, command, timeout=TIMEOUT):
        """The same for a command that must succeed. Returns its output."""
        result = self.attempt(command, timeout)
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
        return result.stdout

    def card(self, command="status"):
        """Gives one of the commands in sim/qemu/control.hpp, and returns the card's status."""
        pairs = (word.split("=") for word in self._control.ask(command).split())
        return {name: int(value) for name, value in pairs}

    def hugepages(self, kind):
        """Each node's count of `nr` or `free` hugepages."""
        return [int(count) for count in self.run(f"cat {pool('?')}/{kind}_hugepages").split()]

    def take_faults(self):
        """The number of IOMMU faults since the last call."""
        before, self._faults = self._faults, self.card()["iommu_faults"]
        return self._faults - before

    def bind(self):
        """Gives the card to vfio-pci, unless it has it."""
        self.run(
            f"test -e {SYSFS}/driver || {{ echo vfio-pci >{SYSFS}/driver_override;"
            f" echo {PCI_ADDRESS} >/sys/bus/pci/drivers_probe; }}"
        )

    def unbind(self):
        self.run(f"echo {PCI_ADDRESS} >{SYSFS}/driver/unbind")
