"""One guest for all the tests. Each leaves the card bound to vfio-pci, with no server on it."""

import contextlib
import os
from pathlib import Path

import pytest

from guest import Guest, lay_cable
from guest_server import LOG
from namespaces import Namespace

LOG_DIRECTORY = pytest.StashKey[Path]()
LOG_LINES = 60


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI may not skip this. {report.longrepr[2]}"
    if report.failed and LOG_DIRECTORY in item.config.stash:
        logs = item.config.stash[LOG_DIRECTORY].glob("*.log")
        texts = {log.name: log.read_text(errors="replace") for log in sorted(logs)}
        if guest := item.funcargs.get("guest"):
            with contextlib.suppress(AssertionError, OSError):
                texts["the card's status"] = str(guest.card())
                texts["the latest server's log"] = guest.run(f"cat {LOG}")
        for title, text in texts.items():
            report.sections.append((title, "\n".join(text.splitlines()[-LOG_LINES:])))
    return report


@pytest.fixture(scope="session")
def client():
    """The client's namespace. Its eth0 is one end of a veth, and the card has the other."""
    with Namespace() as namespace:
        tried = namespace.attempt("ip link add type veth; test -d /proc/sys/net/ipv6")
        if tried.returncode != 0:
            pytest.skip(f"needs a veth and IPv6 in a namespace: {tried.stderr}")
        lay_cable(namespace)
        yield namespace


@pytest.fixture(scope="session")
def guest(client, tmp_path_factory, pytestconfig):
    directory = pytestconfig.stash[LOG_DIRECTORY] = tmp_path_factory.mktemp("guest")
    with contextlib.ExitStack() as stack:
        booted = Guest(directory, client, "wire0", stack)
        booted.bind()
        yield booted


@pytest.fixture(autouse=True)
def restored_card(guest):
    """Fails a test that caused an IOMMU fault and did not take it. Undoes `guest.card`."""
    yield
    for command in ("cable in", "fec rs", "pcie 3 16", "resets on"):
        guest.card(command)
    assert guest.take_faults() == 0
