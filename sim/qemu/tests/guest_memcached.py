"""keyway-memcached in a guest of its own, for the suites in host/tests."""

import contextlib
import types

from cable import shell
from guest import Guest, lay_cable
from guest_server import PORT, GuestServer
from server import Endpoint
from wire_client import CARD

# The tests' own network namespace, in the shape of a Namespace.
HERE = types.SimpleNamespace(prefix=(), run=shell)


@contextlib.contextmanager
def guest_memcached(directory, *flags):
    """An Endpoint with a `pid`. The server must stop cleanly, after no IOMMU fault."""
    with contextlib.ExitStack() as stack:
        lay_cable(HERE)
        stack.callback(shell, "ip link delete eth0")
        guest = Guest(directory, HERE, "wire0", stack)
        guest.bind()
        with GuestServer(guest, *flags) as server:
            endpoint = Endpoint(CARD[4], PORT)
            endpoint.pid = int(server.pid)
            yield endpoint
        assert guest.take_faults() == 0
