"""Real Open vSwitch bridges under keyway-openflow, and pings between real hosts.

    a -1- east -9--9- annex -1- moved_b          c -1- west -2- d
    b -2-/

c has b's MAC address and d has a's, so one table for all switches would send them the wrong way.
"""

import re

import pytest

from open_vswitch import OpenVswitch
from scripted_switch import PROGRAM, A, B
from server import free_port, wait_until
from variants import on_loopback

BRIDGES = {"east": "OpenFlow13", "west": "OpenFlow10", "annex": "OpenFlow10,OpenFlow13,OpenFlow15"}


@pytest.fixture
def ovs(tmp_path_factory):
    with OpenVswitch(tmp_path_factory.mktemp("ovs")) as daemons:
        daemons.start()
        yield daemons


def between(port, host, other_port, other):
    return {(port, host, other, other_port), (other_port, other, host, port)}


@on_loopback
def test_hosts_behind_real_bridges_ping_each_other(ovs, start):
    port = free_port()
    for datapath_id, (name, protocols) in enumerate(BRIDGES.items(), 1):
        ovs.add_bridge(name, datapath_id, protocols, port)
    ovs.patch("east", "annex", 9)
    a, b = ovs.add_host("east", 1, A, "192.0.2.1"), ovs.add_host("east", 2, B, "192.0.2.2")
    c, d = ovs.add_host("west", 1, B, "192.0.2.3"), ovs.add_host("west", 2, A, "192.0.2.4")

    def start_controller():
        server = start(PROGRAM, port=port, udp=False, prefix=ovs.namespace.prefix)

        def versions():
            return dict(re.findall(r"switch 0+(\d) .* with OpenFlow (.*)", server.output()))

        wait_until(lambda: versions() == {"1": "1.3", "2": "1.0", "3": "1.3"}, "all connect")
        return server

    def stop_controller(server):
        server.stop()
        assert not re.search("refused|error|dropped", server.output()), server.output()

    def await_ping(host, other, bridge, flows):
        wait_until(
            lambda: host.reaches(other) and ovs.flows(bridge) == flows,
            f"{host.address} reaches {other.address}, and {bridge} has {flows}",
        )

    # With no controller, nothing passes.
    assert not a.reaches(b)
    assert not c.reaches(d)

    # Each bridge learns its own hosts.
    controller = start_controller()
    await_ping(a, b, "east", between(1, A, 2, B))
    await_ping(c, d, "west", between(1, B, 2, A))
    assert not a.reaches(c)
    assert ovs.flows("east") == between(1, A, 2, B)

    # The flows carry the pings, and only the controller can replace them.
    stop_controller(controller)
    wait_until(lambda: a.reaches(b) and c.reaches(d), "pings pass on the flows alone")
    ovs.ofctl("del-flows east")
    wait_until(lambda: not a.reaches(b), "pings fail")

    # The bridges reconnect, and lose flows that the new controller knows nothing of.
    def foreign_flows():
        return sum(ovs.ofctl(f"dump-flows {bridge}").count("priority=777") for bridge in BRIDGES)

    for bridge, table in ("west", 0), ("west", 1), ("east", 1):
        ovs.ofctl(f"add-flow {bridge} table={table},priority=777,actions=drop")
    assert foreign_flows() == 3
    controller = start_controller()
    wait_until(lambda: foreign_flows() == 0, "every table is reset")
    await_ping(a, b, "east", between(1, A, 2, B))
    await_ping(c, d, "west", between(1, B, 2, A))

    # b moves to another bridge. Its old port stays up, so only its frames can tell.
    b.namespace.run("ip address flush dev eth0")
    moved_b = ovs.add_host("annex", 1, B, b.address)
    await_ping(moved_b, a, "east", between(1, A, 9, B))
    await_ping(a, moved_b, "annex", between(9, A, 1, B))

    # A cable is pulled, in each version.
    for host, bridge in (d, "west"), (a, "east"):
        assert ovs.flows(bridge)
        host.namespace.run("ip link set eth0 down")
        wait_until(lambda bridge=bridge: not ovs.flows(bridge), f"{bridge} has no flows")
    stop_controller(controller)
