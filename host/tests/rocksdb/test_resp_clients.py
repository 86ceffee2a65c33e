"""Stock Redis clients and tools, unmodified, against keyway-rocksdb."""

import csv
import re
import subprocess
import time

import pytest
import redis
from django.core.cache.backends.redis import RedisCache

from resp_peers import Wire, encode, keyway_rocksdb, redis_py
from server import TIMEOUT, stock_redis

pytestmark = pytest.mark.build("plain")


@pytest.fixture(scope="module")
def server(variant):
    with keyway_rocksdb(variant, "-t", 2) as server:
        yield server


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def client(server, request):
    with redis_py(server, protocol=request.param, client_name="tester") as client:
        client.flushall()
        yield client


def tool(program, server, *args, stdin=b""):
    command = [program, "-h", server.host, "-p", str(server.port), *args]
    result = subprocess.run(command, input=stdin, capture_output=True, timeout=4 * TIMEOUT)
    assert (result.returncode, result.stderr) == (0, b""), result.stdout
    return result.stdout.decode()


def test_redis_py(client):
    assert client.set("k", b"\x00\r\n", ex=1000, nx=True)
    assert client.set("k", "other", nx=True) is None
    assert client.mget("k", "absent") == [b"\x00\r\n", None]
    assert 0 < client.ttl("k") <= 1000
    assert client.incrbyfloat("f", 1.5) == 1.5
    assert sorted(client.scan_iter(count=1)) == [b"f", b"k"]
    assert client.memory_usage("k") == 4
    assert abs(client.time()[0] - time.time()) < TIMEOUT
    assert client.client_getname() in ("tester", b"tester")
    details = client.client_info()
    assert (details["id"], details["lib-ver"]) == (client.client_id(), redis.__version__)
    with pytest.raises(redis.ResponseError, match="unknown command"):
        client.lpush("list", 1)
    assert client.ping()


@pytest.mark.parametrize("transaction", [True, False])
def test_redis_py_pipeline(client, transaction):
    pipe = client.pipeline(transaction).set("a", "x").incr("a").incr("n").get("n")
    stored, error, *rest = pipe.execute(raise_on_error=False)
    assert (stored, type(error), rest) == (True, redis.ResponseError, [1, b"1"])


def test_redis_py_transaction_tries_again(client):
    client.set("n", 1)
    seen = []

    def double(pipe):
        seen.append(int(pipe.get("n")))
        if len(seen) == 1:
            client.set("n", 10)
        pipe.multi()
        pipe.set("n", 2 * seen[-1])

    client.transaction(double, "n")
    assert (seen, client.get("n")) == ([1, 10], b"20")


def test_django(server):
    cache = RedisCache(f"redis://{server.host}:{server.port}/1", {})
    cache.clear()
    assert cache.add("k", {"a": [1]})
    assert not cache.add("k", "other")
    assert cache.get("k") == {"a": [1]}
    cache.set_many({"x": 1, "y": 2}, timeout=1000)
    assert (cache.incr("x", 5), cache.decr("y")) == (6, 1)
    assert cache.get_many(["x", "y", "z"]) == {"x": 6, "y": 1}
    assert cache.touch("x", None)
    with redis_py(server, db=1) as client:
        assert client.ttl(":1:x") == -1 < client.ttl(":1:y")
    cache.set("k", "gone", timeout=0)
    cache.delete_many(["x", "z"])
    assert [cache.has_key(key) for key in "kxy"] == [False, False, True]
    cache.clear()
    assert cache.get("y") is None


def test_redis_cli(server):
    assert tool("redis-cli", server, "FLUSHALL") == "OK\n"
    keys = [f"key:{number:02}" for number in range(60)]
    load = b"".join(encode("SET", key, "v" * size) for size, key in enumerate(keys))
    assert "errors: 0, replies: 60" in tool("redis-cli", server, "--pipe", stdin=load)
    assert tool("redis-cli", server, "--scan").split() == keys
    assert tool("redis-cli", server, "--scan", "--pattern", "*:1?").split() == keys[10:20]
    biggest = "Biggest string found '\"key:59\"' has %d bytes"
    assert biggest % 59 in tool("redis-cli", server, "--bigkeys")
    assert biggest % 65 in tool("redis-cli", server, "--memkeys")
    # Reading commands from its input, it first asks for COMMAND DOCS.
    session = tool("redis-cli", server, "-3", stdin=b"strlen key:07\nhelp range\n")
    assert session.startswith("7\n")
    assert "Gives keys and values in order" in session


@pytest.mark.parametrize("pipeline", ["1", "10"])
def test_redis_benchmark(server, pipeline):
    tool("redis-cli", server, "FLUSHALL")
    flags = ["-t", "ping,set,get,incr,mset", "-n", "200", "-c", "5", "-P", pipeline, "--csv"]
    rows = csv.DictReader(tool("redis-benchmark", server, *flags).splitlines())
    names = [row["test"] for row in rows]
    assert names == ["PING_INLINE", "PING_MBULK", "SET", "GET", "INCR", "MSET (10 keys)"]
    assert int(tool("redis-cli", server, "GET", "counter:__rand_int__")) >= 200


def test_what_the_prometheus_exporter_asks(server, client):
    before = client.info("all")
    client.mset({"a": 1, "b": 2})
    client.mget("a", "b", "c")
    info = client.info("all")
    assert info["keyspace_hits"] - before["keyspace_hits"] == 2
    assert info["keyspace_misses"] - before["keyspace_misses"] == 1
    assert info["total_commands_processed"] > before["total_commands_processed"]
    assert info["db0"]["keys"] == 2
    assert (info["process_id"], info["tcp_port"]) == (server.pid, server.port)
    assert min(info["connected_clients"], info["used_memory"], info["total_net_input_bytes"]) > 0
    settings = client.config_get("*")
    assert (settings["databases"], settings["maxclients"]) == ("16", "1024")
    assert (client.latency_latest(), client.slowlog_len(), client.slowlog_get(1)) == ([], 0, [])


@pytest.mark.parametrize("name", ["CLIENT", "COMMAND", "CONFIG", "LATENCY", "MEMORY", "SLOWLOG"])
def test_the_help_that_an_error_suggests_is_there(server, name):
    with Wire(server) as wire:
        assert wire(name, "nothing").endswith(b"Try %s HELP.\r\n" % name.encode())
        assert b"\r\n+help: Lists the subcommands\r\n" in wire(name, "HELP")


def test_command_agrees_with_redis(server):
    def shape(wire, name):
        """The command's arity, and its first key, last key and step."""
        return re.findall(rb"^:(-?\d+)", wire("COMMAND", "INFO", name), re.MULTILINE)[:4]

    with stock_redis() as stock, Wire(stock) as theirs, Wire(server) as ours:
        names = ours("COMMAND", "LIST").split()[2::2]
        assert all(shape(ours, name) for name in names)
        different = [name for name in names if shape(ours, name) != shape(theirs, name)]
    assert different == [b"client|setinfo", b"command|list", b"range"]
    with redis_py(server, protocol=2) as client:
        assert len(client.command()) == client.command_count() > 50
