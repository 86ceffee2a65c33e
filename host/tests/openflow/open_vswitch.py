"""Open vSwitch with its userspace datapath, and hosts, each in a network namespace of its own."""

import contextlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from namespaces import Namespace
from server import TIMEOUT

NO_IPV6 = "echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6 || true"  # so that hosts are quiet


class Host:
    def __init__(self, namespace, address):
        self.namespace, self.address = namespace, address

    def reaches(self, other):
        """Whether one ping is answered within half a second."""
        result = self.namespace.attempt(f"ping -n -c 1 -W 0.5 {other.address}")
        assert "1 packets transmitted" in result.stdout, result.stdout + result.stderr
        return result.returncode == 0


class OpenVswitch(contextlib.ExitStack):
    """Both daemons, whose files and sockets are all in `directory`."""

    def __init__(self, directory):
        super().__init__()
        self._directory = directory
        self._settings = [f"OVS_{kind}DIR={directory}" for kind in ("RUN", "LOG", "DB", "SYSCONF")]

    def start(self):
        tool = shutil.which("ovsdb-tool")
        assert tool, "Open vSwitch is missing: run `make test`"
        self.namespace = self.enter_context(Namespace())
        trial = self.namespace.attempt(
            f"{NO_IPV6}; ip link set lo up; ip tuntap add trial mode tap; ip link add type veth"
        )
        if trial.returncode != 0:
            pytest.skip(f"Open vSwitch needs a TAP and a veth in a namespace: {trial.stderr}")
        database = self._directory / "conf.db"
        self.run(f"ovsdb-tool create {database} {Path(tool).parents[1]}/vswitch.ovsschema")
        self._spawn("ovsdb-server", database, f"--remote=punix:{self._directory}/db.sock")
        self.run(f"ovs-vsctl --retry --timeout={TIMEOUT} --no-wait init")
        self._spawn("ovs-vswitchd", "--disable-system")

    def _spawn(self, *command):
        with (self._directory / f"{command[0]}.log").open("wb") as log:
            process = subprocess.Popen(
                [*self.namespace.prefix, "env", *self._settings, *command], stdout=log, stderr=log
            )
        self.callback(process.wait)
        self.callback(process.kill)

    def run(self, command):
        return self.namespace.run(f"export {' '.join(self._settings)}; {command}")

    def add_bridge(self, name, datapath_id, protocols, controller_port):
        """In `secure` mode, a bridge forwards nothing that a controller has not told it to."""
        self.run(
            f"ovs-vsctl add-br {name} -- set bridge {name} datapath_type=netdev fail_mode=secure"
            f" protocols={protocols} other-config:datapath-id={datapath_id:016x} controller=@c"
            f" -- --id=@c create controller 'target=\"tcp:127.0.0.1:{controller_port}\"'"
            " connection_mode=out-of-band max_backoff=1000"
        )

    def add_host(self, bridge, port, mac, address):
        namespace, link = self.enter_context(Namespace(self.namespace)), f"{bridge}{port}"
        namespace.run(
            f"{NO_IPV6}; ip link add eth0 address {mac} type veth"
            f" peer name {link} netns {self.namespace.pid};"
            f"ip address add {address}/24 dev eth0; ip link set eth0 up"
        )
        self.run(f"ip link set {link} up; ovs-vsctl {self._port(bridge, port)}")
        return Host(namespace, address)

    def patch(self, one, other, port):
        """Joins two bridges by the same port of each."""
        self.run(
            f"ovs-vsctl {self._port(one, port)} type=patch options:peer={other}{port}"
            f" -- {self._port(other, port)} type=patch options:peer={one}{port}"
        )

    @staticmethod
    def _port(bridge, port):
        name = f"{bridge}{port}"
        return f"add-port {bridge} {name} -- set interface {name} ofport_request={port}"

    def ofctl(self, command):
        return self.run(f"ovs-ofctl -O OpenFlow10,OpenFlow13 --no-names {command}")

    def flows(self, bridge):
        """The learned flows that have both timeouts, as (port, source, destination, out port)."""
        pattern = (
            r"idle_timeout=60, hard_timeout=\d+,.*in_port=(\d+),.*"
            r"dl_src=(\S+),dl_dst=(\S+) actions=output:(\d+)"
        )
        found = re.findall(pattern, self.ofctl(f"dump-flows {bridge}"))
        return {(int(port), source, target, int(out)) for port, source, target, out in found}
