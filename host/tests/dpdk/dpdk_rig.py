"""keyway-memcached on one of DPDK's virtual ports, in namespaces of its own."""

import contextlib

import pytest

from server import Server
from wire_client import ADDRESSES, CARD_MAC, CLIENT_MAC, give_addresses

ON_VETH = {driver: f"--vdev net_{driver}0,iface=wire0" for driver in ("af_packet", "af_xdp")}
MEMIF_SERVER, MEMIF_CLIENT = "--vdev net_memif0,role=server", "--vdev net_memif0"
PORTS = ON_VETH | {"tap": "--vdev net_tap0,iface=port0", "memif": MEMIF_SERVER}


def flags_for(eal):
    return ["--device", "dpdk", "--eal", eal, *ADDRESSES, "--mac", CARD_MAC]


def need_af_xdp(host):
    """Skips unless this process may load an XDP program and open an XDP socket."""
    if host.attempt("grep -q '0 *4294967295' /proc/self/uid_map").returncode != 0:
        pytest.skip("af_xdp needs root")
    if host.attempt("grep -q ^XDP /proc/net/protocols").returncode != 0:
        pytest.skip("this kernel has no AF_XDP")


@contextlib.contextmanager
def serve(bin_dir, driver, host, client, *flags):
    """A server whose port leads to the client's eth0. The two start out joined by a veth."""
    if driver == "af_xdp":
        need_af_xdp(host)
    host.run("echo 1 >/proc/sys/net/ipv6/conf/wire0/disable_ipv6")
    client.run("ethtool -K eth0 tx off")
    flags = [*flags_for(PORTS[driver]), *flags]
    with Server(bin_dir / "keyway-memcached", *flags, prefix=host.prefix) as server:
        if driver == "tap":
            host.run(f"ip link delete wire0; ip link set port0 netns {client.pid}")
            client.run(f"ip link set port0 name eth0 address {CLIENT_MAC}")
            give_addresses(client)
        yield server
