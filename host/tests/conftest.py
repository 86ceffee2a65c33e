"""Fixtures for host tests.

A test that uses `variant`, itself or through a fixture, runs on every device. One that uses only
`bin_dir` runs plain and under the sanitizers.
"""

import contextlib

import pytest

from cable import own_network
from guest_memcached import guest_memcached
from server import BIN_DIRS, BUILD, stock_memcached
from variants import KeywayServer, Variant, parameters


def pytest_generate_tests(metafunc):
    if "variant" in metafunc.fixturenames:
        metafunc.parametrize("variant", list(parameters(metafunc.definition)), indirect=True)


@pytest.fixture(scope="module", autouse=True)
def has_own_network():
    """Each module's clients and servers share a namespace, so that a cable can lead out of it."""
    with own_network() as made:
        yield made


@pytest.fixture
def soft(bin_dir):
    return Variant("plain" if bin_dir == BIN_DIRS["plain"] else "sanitized", "soft")


@pytest.fixture(scope="module")
def variant(request, has_own_network):
    """A build, a device and flags."""
    assert request.param.bin_dir.is_dir(), "a build is missing: run `make all sanitized`"
    if request.param.device == "dpdk" and not (BUILD / "dpdk-found").read_text().strip():
        pytest.skip("this build has no DPDK: run `make dpdk`")
    if request.param.device in ("dpdk", "vfio") and not has_own_network:
        pytest.skip(f"{request.param.device} needs the right to make and enter network namespaces")
    return request.param


@pytest.fixture(scope="session", params=BIN_DIRS)
def bin_dir(request):
    """The directory that holds one build's programs."""
    directory = BIN_DIRS[request.param]
    assert directory.is_dir(), f"{directory} is missing: run `make all sanitized`"
    return directory


@pytest.fixture
def start(variant):
    """`start(program, *args, **options)` gives a KeywayServer that stops when the test ends."""
    with contextlib.ExitStack() as servers:
        yield lambda program, *args, **options: servers.enter_context(
            KeywayServer(variant, program, *args, **options)
        )


@pytest.fixture(scope="module")
def keyway_memcached(variant, tmp_path_factory):
    """One keyway-memcached with four workers, on TCP and UDP, shared by a module's tests."""
    if variant.device == "vfio":
        serving = guest_memcached(tmp_path_factory.mktemp("guest"), *variant.flags, "-t", 4)
    else:
        serving = KeywayServer(variant, "keyway-memcached", "-t", 4)
    with serving as server:
        yield server


@pytest.fixture(scope="module")
def stock():
    """One stock memcached, on TCP and UDP, shared by a module's tests."""
    with stock_memcached() as server:
        yield server


@pytest.fixture
def probe(shared_probe):
    """The module's `shared_probe`, which each test must leave with nothing leaked."""
    yield shared_probe
    shared_probe.settle()
