"""The rows, by the names that ROWS= takes."""

from collections.abc import Callable, Iterable

from harness.bench import Bench
from harness.figures import Figure
from harness.rows import compact, efficiency, growth, latency, overload, parts, stock_clients

ROWS: dict[str, Callable[[Bench], Iterable[Figure]]] = {
    "tcp": efficiency.tcp,
    "latency": latency.latency,
    "pipelined": efficiency.pipelined,
    "udp": efficiency.udp,
    "dpdk": efficiency.dpdk,
    "worker": parts.worker,
    "scheduler": parts.scheduler,
    "memcaslap": stock_clients.memcaslap,
    "redis-benchmark": stock_clients.redis_benchmark,
    "io": efficiency.io,
    "threads": efficiency.threads,
    "overload-udp": overload.udp,
    "overload-tcp": overload.tcp,
    "overload-dpdk": overload.dpdk,
    "growth": growth.cpu,
    "instructions": growth.instructions,
    "step": compact.step,
    "tracking": compact.tracking,
}
