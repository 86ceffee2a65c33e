"""The flags of the vfio device and of keywayctl, and a plain run with no card."""

from pathlib import Path

import pytest

from keywayctl_checks import Checks
from server import run

VFIO = "--device vfio --address 192.0.2.1/24"
BAD_ADDRESSES = ["3b", "3b:00", "3b:20.0", "3b:00.8", "0:3b:00.0", "3b:00.0/..", "0000:3b:00:0"]


@pytest.mark.parametrize(
    ("flags", "status", "says"),
    [
        ("--device vfio", 1, "device vfio needs an address"),
        ("--device fpga", 1, "unknown device 'fpga': the devices are soft, dpdk, sim and vfio"),
        (f"{VFIO} --wire eth0", 1, "wire is for device sim, not vfio"),
        (f"{VFIO} --trace waves.fst", 1, "trace is for device sim, not vfio"),
        (f"{VFIO} --pcie-jitter 0", 1, "pcie-jitter is for device sim, not vfio"),
        ("--pci 3b:00.0", 1, "pci is for device vfio, not soft"),
        ("--fec rs", 1, "fec is for device vfio, not soft"),
        (f"{VFIO} --fec on", 2, "fec must be rs or off, not 'on'"),
        (f"{VFIO} --pci 3b", 2, "pci must be a PCI address, like 0000:3b:00.0, not '3b'"),
    ],
)
def test_a_server_refuses(bin_dir, tmp_path, monkeypatch, flags, status, says):
    monkeypatch.setenv("KEYWAY_SYSROOT", str(tmp_path))
    result = run(bin_dir / "keyway-memcached", *flags.split())
    assert (result.returncode, result.stderr) == (status, f"keyway-memcached: {says}\n")


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("", "a command is needed"),
        ("mend", "unknown command 'mend'"),
        ("doctor selftest", "unexpected argument 'selftest'"),
        ("--force doctor", "unknown flag '--force'"),
        ("-xy doctor", "unknown flag '-x'"),
        ("doctor --pci", "--pci needs a value"),
        ("--fec fc doctor", "fec must be rs or off, not 'fc'"),
        *(
            (f"--wait {time} doctor", "wait must be 1 to 3600")
            for time in ("0", "-1", "3601", "5s")
        ),
        *((f"--pci {address} doctor", "pci must be a PCI address") for address in BAD_ADDRESSES),
    ],
)
def test_keywayctl_refuses(bin_dir, tmp_path, monkeypatch, words, says):
    monkeypatch.setenv("KEYWAY_SYSROOT", str(tmp_path))
    result = run(bin_dir / "keywayctl", *words.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"keywayctl: {says}")
    assert result.stderr.count("\n") == 1


def test_help_lists_the_commands(bin_dir):
    result = run(bin_dir / "keywayctl", "--help")
    assert result.returncode == 0
    assert all(word in result.stdout for word in ("doctor", "selftest", "--pci", "--fec"))


def test_this_machine_has_no_card(bin_dir):
    if any(path.read_text() == "0x4b57\n" for path in Path("/sys/bus/pci").glob("*/*/device")):
        pytest.skip("this machine may have a card, which a test must leave alone")
    server = run(bin_dir / "keyway-memcached", *VFIO.split())
    assert server.returncode == 1
    assert server.stderr.startswith("keyway-memcached: no Keyway card: ")
    for command in ("doctor", "selftest"):
        assert Checks(run(bin_dir / "keywayctl", command))["card"].text in server.stderr
