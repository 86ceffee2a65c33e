"""A live upgrade passes the running card to a new process."""

import socket
from concurrent.futures import ThreadPoolExecutor

from guest_server import serving
from server import wait_until
from wire_client import ask

CONTROL = "/run/upgrade.sock"


def insist(guest, command):
    """Returns what keywayctl said. On a busy machine, emulation can outlast a pause's limit."""

    def attempt():
        result = guest.attempt(f"keywayctl --control {CONTROL} {command}")
        said = result.stdout + result.stderr
        return "did not finish in" not in said and "no answer in time" not in said and said

    return wait_until(attempt, "the command is obeyed or refused")


def test_the_card_passes_on_under_traffic_and_is_left_clean(guest, client):
    free_pages = guest.hugepages("free")
    guest.run("printf '#!/bin/sh\\nexec keyway-memcached \"$@\" -t 1' >/run/one; chmod +x /run/one")
    with serving(guest, client, "--control", CONTROL) as (server, network):
        tcp, udp = network.memcache(4), network.connect(4, socket.SOCK_DGRAM)
        assert tcp.set("count", b"0")
        insist(guest, "set policy key")
        count = 0
        for program, words in [
            ("/run/one", "it has 1 workers, and the server has another number"),
            *[("/bin/keyway-memcached", "It took over 2 connections")] * 2,
        ]:
            with ThreadPoolExecutor(1) as pool:
                upgrading = pool.submit(insist, guest, f"upgrade {program}")
                while not upgrading.done():
                    count += 2
                    assert tcp.incr("count", 1) == count - 1
                    assert ask(udp, b"incr count 1\r\n") == b"%d\r\n" % count
            assert words in upgrading.result()
        with network.counting(wire_dispatched=1):
            assert ask(udp, b"incr count 1\r\n") == b"%d\r\n" % (count + 1)
        # From the card's own register.
        assert " vfio key " in " ".join(insist(guest, "dump").split())
        counters = network.counters()
        faults = ("link_losses", "bad_tag_doorbells", "bad_ring_doorbells", "tx_errors")
        assert [counters[name] for name in ("upgrades", *faults)] == [2, 0, 0, 0, 0]
        assert server.signal("TERM") == 0, server.output()
    assert not guest.card()["bus_master"]
    assert guest.hugepages("free") == free_pages
    assert guest.take_faults() == 0
