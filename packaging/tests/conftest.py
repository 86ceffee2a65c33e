"""One installation and one package, which the tests share."""

import shlex
from pathlib import Path

import pytest

pytest.register_assert_rewrite("installation")

from cable import own_network  # noqa: E402
from installation import commands_under, make, output, public_directory  # noqa: E402


@pytest.fixture(scope="module")
def network():
    with own_network():
        yield


@pytest.fixture(scope="session")
def prefix():
    with public_directory() as directory:
        output(*make("install", f"PREFIX={directory}/keyway"), umask=0o077)
        yield directory / "keyway"


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    directory = tmp_path_factory.mktemp("deb")
    printed = output(*make("deb", f"DEB_DIR={directory}", "DEB_COMPRESSION=none"), umask=0o077)
    return Path(printed.splitlines()[-1])


@pytest.fixture(scope="module")
def example(installation, tmp_path_factory):
    """Built by the commands in docs/install.md."""
    commands = commands_under("Building an application")
    directory = tmp_path_factory.mktemp("example")
    commands = commands.replace("prefix=/usr", f"prefix={installation.prefix}")
    installation.run("sh", "-ec", f"cd {shlex.quote(str(directory))}\n{commands}")
    return directory / "spin"
