"""Checks synthetic streams against their formulas. The seeds are fixed, so nothing is flaky."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from itertools import accumulate, pairwise
from statistics import NormalDist, correlation, fmean, variance

import pytest

from workload_dump import NONE, READ, WRITE, info, requests, run, streams, write_workload

COUNT = 40_000


@pytest.fixture
def draw(tmp_path):
    def draw(*statements, service="service fixed 1us", count=COUNT):
        return requests(write_workload(tmp_path, "slo 1ms", service, *statements), count)

    return draw


def assert_follows(samples, cdf, points=None):
    """Kolmogorov and Smirnov's test, at a significance of 0.001."""
    samples = sorted(samples)
    distance = max(abs(bisect_right(samples, x) / len(samples) - cdf(x)) for x in points or samples)
    assert distance < 1.95 / math.sqrt(len(samples))


def assert_share(outcomes, share):
    outcomes = list(outcomes)
    assert abs(fmean(outcomes) - share) <= 4 * math.sqrt(share * (1 - share) / len(outcomes))


def gaps(stream):
    return [later.arrival - earlier.arrival for earlier, later in pairwise(stream)]


def exponential(mean):
    return lambda x: 1 - math.exp(-x / mean)


def test_arrivals_are_poisson_and_independent_of_service():
    stream = requests("exp10", COUNT, rate=2e6)
    between, service = gaps(stream), [request.service for request in stream]
    assert_follows(between, exponential(500))
    assert_follows(service, exponential(10_000))
    for other in (between[1:], service[1:-1], service[:-2]):
        assert abs(correlation(between[:-1], other)) < 4 / math.sqrt(COUNT)


def test_lognormal_has_the_stated_mean(draw):
    service = [request.service for request in draw(service="service lognormal 10us sigma 1.5")]
    assert_follows(map(math.log, service), NormalDist(math.log(10_000) - 1.5**2 / 2, 1.5).cdf)
    assert fmean(service) == pytest.approx(10_000, rel=0.05)


def test_a_mix_follows_its_shares_and_classes(draw):
    stream = draw(
        "service fixed 2us share 0.5% class b",
        "service fixed 3us share 29.5% class b",
        service="class a\nclass b\nservice fixed 1us share 70%",
    )
    for kind, share in {(1000, 0): 0.7, (2000, 1): 0.005, (3000, 1): 0.295}.items():
        assert_share(((r.service, r.class_id) == kind for r in stream), share)


def test_no_keys_means_no_access(draw):
    assert {(request.key, request.access) for request in draw(count=100)} == {(0, NONE)}


def test_uniform_keys_and_the_write_share(draw):
    stream = draw("keys uniform 1M", "writes 5%")
    assert_follows((request.key for request in stream), lambda key: (key + 1) / 1e6)
    assert_share((request.access == WRITE for request in stream), 0.05)
    assert {request.access for request in stream} == {READ, WRITE}


@pytest.mark.parametrize(
    ("exponent", "keys"), [(0.99, 1_000_000), (1, 1000), (0.5, 20), (2, 3), (10, 50), (1.2, 1)]
)
def test_zipf(draw, exponent, keys):
    drawn = [request.key for request in draw(f"keys zipf {exponent} over {keys}")]
    ((first, _),) = Counter(drawn).most_common(1)
    weights = list(accumulate(rank**-exponent for rank in range(1, keys + 1)))
    assert_follows(((key - first) % keys for key in drawn), lambda i: weights[i] / weights[-1])


def test_hot_keys_take_their_share_and_change_on_time():
    periods = defaultdict(Counter)
    for request in requests("three-hot", COUNT, rate=2e6):
        periods[request.arrival // 2e6][request.key] += 1
    hot = [keys.most_common(3) for keys in list(periods.values())[:9]]
    for keys, common in zip(periods.values(), hot, strict=False):
        for key, _ in common:
            assert_share((other == key for other in keys.elements()), 0.33)
        assert_share((key in dict(common) for key in keys.elements()), 0.99)
    assert len({key for common in hot for key, _ in common}) == 27


def test_a_hot_key_stays_unless_told_to_change():
    keys = Counter(request.key for request in requests("one-hot", COUNT, rate=100))
    (hot, _), (_, runner_up) = keys.most_common(2)
    assert_share((key == hot for key in keys.elements()), 0.5)
    assert runner_up < 5


def test_bursts_keep_the_mean_rate_and_have_their_speed_and_length(draw):
    share, speed, length = 0.25, 5, 10
    between = gaps(draw(f"arrivals bursty share 25% length {length} speed {speed}", count=100_000))
    fast, calm = 1000 / speed, 1000 * (1 - share / speed) / (1 - share)
    assert fmean(between) == pytest.approx(1000, rel=0.02)
    # Gaps far apart are independent.
    assert_follows(
        between[::30], lambda x: share * exponential(fast)(x) + (1 - share) * exponential(calm)(x)
    )
    memory = 1 - 1 / (length * (1 - share))
    for lag in (1, length):
        expected = share * (1 - share) * (calm - fast) ** 2 * memory**lag / variance(between)
        assert correlation(between[:-lag], between[lag:]) == pytest.approx(expected, abs=0.012)


def test_flows_are_fresh_unless_counted(draw):
    assert len({request.flow for request in draw(count=5000)}) == 5000
    flows = Counter(request.flow for request in draw("flows 8", count=5000))
    for flow in flows:
        assert_share((other == flow for other in flows.elements()), 1 / 8)


@pytest.mark.parametrize("workload", ["bursty", "zipf-50w", "half-long"])
def test_the_seed_decides_the_requests_and_the_rate_only_their_times(workload):
    first, faster, other, again = streams(workload, 1000, 7, 1e6, 7, 4e6, 8, 1e6, 7, 1e6)
    assert again == first
    assert [request._replace(arrival=4 * request.arrival) for request in faster] == first
    assert not {request.flow for request in first} & {request.flow for request in other}
    assert not {request.arrival for request in first} & {request.arrival for request in other}


def test_changing_the_keys_changes_nothing_else(draw):
    uniform, zipf = (
        [request._replace(key=0) for request in draw(keys, "writes 50%", count=500)]
        for keys in ("keys uniform 9", "keys zipf 1 over 9")
    )
    assert uniform == zipf


@pytest.mark.parametrize("rate", ["0", "-1", "nan", "inf"])
def test_a_rate_is_above_zero(rate):
    assert "the rate must be above 0" in run("exp1", 1, 1, rate).stderr


@pytest.mark.parametrize(
    ("name", "mean", "slo", "writes"),
    [
        ("exp10", 10_000, 100_000, 1),
        ("exp25", 25_000, 250_000, 1),
        ("exp1", 1000, 10_000, 1),
        ("bimodal", 0.995 * 500 + 0.005 * 500_000, 50_000, 0),
        ("half-long", 50_500, 20, 0),
        ("zipf-5w", 1000, 20_000, 0.05),
        ("zipf-50w", 1000, 20_000, 0.5),
        ("three-hot", 1000, 20_000, 0.1),
        ("one-hot", 1000, 20_000, 0.001),
    ],
)
def test_the_published_workloads_do_not_drift(name, mean, slo, writes):
    described = info(name)
    assert (described["mean"], described["slo"]) == (pytest.approx(mean), slo)
    assert described["slowdown"] == (name == "half-long")
    assert described["classes"] == {
        "bimodal": [["all", 50_000, 0, "tail", 1]],
        "half-long": [["short", 20_000, 0, "tail", 0], ["long", 2_000_000, 0, "head", 1]],
    }.get(name, [["default", slo, 0, "tail", 0]])
    assert_share((request.access == WRITE for request in requests(name, 20_000)), writes)
