"""The requests that keyway-load means to send have the distributions that it promises."""

import math
from collections import Counter

import numpy as np
import pytest

from load_command import schedule


def column(rows, name):
    return np.array([int(row[name]) for row in rows])


def assert_distributed(samples, cumulative, points):
    """A Kolmogorov-Smirnov test, which a right distribution fails once in a thousand seeds."""
    seen = np.searchsorted(np.sort(samples), points, side="right") / len(samples)
    assert np.abs(seen - cumulative(points)).max() < 1.95 / math.sqrt(len(samples))


def assert_share(rows, name, value, share):
    count = sum(row[name] == value for row in rows)
    assert abs(count - share * len(rows)) < 4 * math.sqrt(len(rows) * share * (1 - share))


@pytest.mark.parametrize("flags", ["", "--threads 3", "--threads 3 --workload zipf-5w"])
def test_arrivals_are_poisson(flags):
    gaps = np.diff(np.sort(column(schedule(f"--rate 20k --duration 1s {flags}"), "due_ns")))
    assert_distributed(gaps, lambda gap: 1 - np.exp(-gap / 50_000), np.arange(0, 400_000, 1000))
    assert abs(np.corrcoef(gaps[1:], gaps[:-1])[0, 1]) < 4 / math.sqrt(len(gaps))


@pytest.mark.parametrize("flags", ["", "--workload zipf-5w"])
def test_steps_share_the_duration_and_the_first_has_the_warm_up(flags):
    due = column(schedule(f"--rate 2k,20k,500 --warm-up 1s --duration 3s {flags}"), "due_ns")
    counts = np.bincount(due // 10**9)
    for count, rate in zip(counts, (2000, 2000, 20_000, 500), strict=True):
        assert abs(count - rate) < 4 * math.sqrt(rate)


def test_a_seed_fixes_the_requests():
    first, again, other = (schedule(f"--rate 100 --seed {seed}") for seed in (7, 7, 8))
    assert first == again != other


@pytest.mark.parametrize(("exponent", "key_size"), [(0, 3), (0.99, 250)])
def test_a_plain_mix(exponent, key_size):
    flags = f"--keys 1k --zipf {exponent} --key-size {key_size} --value-size 77 --gets 70%"
    rows = schedule(f"--rate 10k {flags}")
    assert {(len(row["key"]), row["size"]) for row in rows} == {(key_size, "77")}
    assert_share(rows, "operation", "get", 0.7)
    weights = np.cumsum(np.arange(1.0, 1001) ** -exponent)
    keys = [int(row["key"], 16) for row in rows]
    assert_distributed(keys, lambda key: weights[key] / weights[-1], np.arange(1000))


def test_etc():
    rows = schedule("--rate 25k --mix etc --keys 1G")
    assert_share(rows, "operation", "set", 1 / 31)
    assert_distributed(
        [len(row["key"]) for row in rows],
        lambda size: np.exp(
            -((1 + 0.078688 * (size + 0.5 - 30.7984) / 8.20449) ** (-1 / 0.078688))
        ),
        np.arange(10, 200),
    )
    for size, share in {"0": 0.00536, "2": 0.1782, "3": 0.09239, "11": 0.08989}.items():
        assert_share(rows, "size", size, share)
    assert_distributed(
        column(rows, "size"),
        lambda size: 1 - (1 - 0.44155) * (1 + 0.348238 * (size - 14) / 214.476) ** (-1 / 0.348238),
        np.arange(14, 20_000),
    )


def test_usr():
    rows = schedule("--rate 15k --mix usr")
    assert_share(rows, "operation", "set", 0.002)
    assert {(len(row["key"]), row["size"]) for row in rows} == {(20, "2")}


def test_threads_agree_on_a_workloads_hot_key():
    rows = schedule("--rate 2k --workload one-hot --threads 2")
    assert_share(rows, "key", Counter(row["key"] for row in rows).most_common(1)[0][0], 0.5)


def test_service_times_keep_their_mean_in_whole_microseconds():
    sizes = column(schedule("--rate 10k --protocol spin --workload bimodal"), "size")
    assert set(sizes) == {0, 1, 500}
    assert sizes[sizes < 500].mean() == pytest.approx(0.5, abs=0.015)


def test_a_trace_repeats(tmp_path):
    trace = tmp_path / "trace.csv"
    trace.write_text("key,op\na,set\nb,get\na,get\nc,get\n")
    rows = schedule(f"--rate 100 --workload {trace} --trace-limit 3")[:30]
    a, b = rows[0]["key"], rows[1]["key"]
    assert a != b
    assert [(row["key"], row["operation"]) for row in rows] == 10 * [
        (a, "set"),
        (b, "get"),
        (a, "get"),
    ]
