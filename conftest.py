"""Decides which tests may run beside each other."""

import pytest

# Their tests share compiled models or a package, so each of these directories stays on one process.
SERIAL = ("bitstreams", "cocotb_tests", "packaging", "sim")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        top = item.path.relative_to(config.rootpath).parts[0]
        item.add_marker(pytest.mark.xdist_group(top if top in SERIAL else item.path.stem))
