"""An installation from a fresh clone of HEAD, which is then deleted."""

import os
import shutil

import pytest

from installation import CHECKOUT, TOOLCHAIN, Installation, InstallationChecks, files_in, output

pytestmark = pytest.mark.usefixtures("network")

BUILD_SECONDS = 3000
# The rest is this checkout's make's, and would lead the clone's back here.
KEPT = ("HOME", "MESON_OPTIONS", "OBJCACHE", "CCACHE_")


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clone")
    clone, prefix, destdir = directory / "keyway", directory / "prefix", directory / "destdir"
    output("git", "clone", CHECKOUT.as_uri(), clone)
    environment = {name: value for name, value in os.environ.items() if name.startswith(KEPT)}
    environment |= {"PATH": "/usr/bin:/bin", "TOOLCHAIN": str(TOOLCHAIN)}
    install = "make", "install", f"PREFIX={prefix}", f"DESTDIR={destdir}"
    output(*install, cwd=clone, env=environment, timeout=BUILD_SECONDS)
    assert not output("git", "status", "--porcelain", cwd=clone)
    shutil.rmtree(clone)
    (destdir / prefix.relative_to("/")).rename(prefix)
    assert not files_in(destdir)
    return Installation(prefix, sources=(clone, destdir, TOOLCHAIN))


class TestClone(InstallationChecks):
    pass
