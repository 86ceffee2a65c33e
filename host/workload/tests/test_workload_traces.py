"""Replays traces in the published formats. Every row here is made up."""

import bz2
import gzip
import json
import resource
import subprocess
from collections import Counter
from itertools import pairwise
from statistics import fmean, stdev

import pytest

from workload_dump import (
    BUILD,
    PLAIN,
    READ,
    WRITE,
    info,
    refusal,
    requests,
    streams,
    write_workload,
)

TWITTER = """\
1583020800,ns:a,4,100,7,get,0
1583020800,ns:b,4,2000,8,set,3600
1583020801,ns:a,4,100,7,gets,0
1583020803,ns:c,4,0,9,delete,0
"""
HEADER = "timestamp,anonymized key,key size,value size,client id,operation,TTL\n"
META_HEADER = "op_time,key,key_size,op,op_count,size,cache_hits,ttl,usecase,sub_usecase\n"
META = """\
5,11,40,GET_LEASE,2,0,0,0,1,2
5,22,40,SET_LEASE,1,90,0,60,1,2
6,11,40,DELETE,3,0,0,0,1,2
"""


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "trace.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def each_row(text, change, delimiter=","):
    return "".join(delimiter.join(change(line.split(","))) + "\n" for line in text.splitlines())


def zstd(data):
    """A frame of one raw block, as RFC 8878 lays it out."""
    return b"\x28\xb5\x2f\xfd\x00\x38" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def shape(stream):
    """Each request's access, with its key numbered by first appearance."""
    numbers = {}
    return [(numbers.setdefault(r.key, len(numbers)), r.access) for r in stream]


def test_twitters_rows_become_requests_within_their_seconds(save):
    path = save(TWITTER)
    stream = requests(path, rate=1)
    assert shape(stream) == [(0, READ), (1, WRITE), (0, READ), (2, WRITE)]
    assert [request.arrival // 1e9 for request in stream] == [0, 0, 1, 3]
    assert {request.service for request in stream} == {1000}
    assert (info(path)["length"], info(path)["slo"]) == (4, 20_000)


FORMS = {
    "header": HEADER + TWITTER,
    "upper case": HEADER.upper() + TWITTER.replace("get", "GET").replace("set", "Set"),
    "other order": each_row(HEADER + TWITTER, reversed),
    "index column": "," + HEADER + each_row(TWITTER, lambda row: ["0", *row]),
    "quotes": each_row(HEADER + TWITTER, lambda row: (f'"{field}"' for field in row)),
    "spaces": each_row(TWITTER, lambda row: (f" {field} " for field in row)),
    "semicolons": "sep=;\n" + TWITTER.replace(",", ";"),
    "tabs": (HEADER + TWITTER).replace(",", "\t"),
    "trailing commas": TWITTER.replace("\n", ",,\n"),
    "titles": "Cluster 52, March,,,,,\n# key facts\n\n" + TWITTER,
    "titles and header": "2020,3\n\n" + HEADER + TWITTER,
    "blank rows": TWITTER.replace("\n", "\n\n,,,,,,\n# note\n"),
    "joined files": "".join(f"\ufeff{HEADER}{line}\n" for line in TWITTER.splitlines()),
    "crlf": TWITTER.replace("\n", "\r\n"),
    "cr": TWITTER.replace("\n", "\r"),
    "no last newline": TWITTER.rstrip(),
    "bom": TWITTER.encode("utf-8-sig"),
    "utf-16": TWITTER.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 unmarked": TWITTER.encode("utf-16-be"),
    "fractions": each_row(TWITTER, lambda row: [row[0] + ".25", *row[1:]]),
    "milliseconds": each_row(TWITTER, lambda row: [row[0] + "250", *row[1:]]),
    "gzip members": gzip.compress(TWITTER[:40].encode()) + gzip.compress(TWITTER[40:].encode()),
    "zstd frames": zstd(TWITTER[:40].encode()) + zstd(TWITTER[40:].encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_trace_as_people_save_it(save, form):
    assert requests(save(FORMS[form])) == requests(save(TWITTER))


def test_keys_with_commas_and_quotes_are_kept_whole(save):
    keys = ["a,b", "a,c", "a,get,,1", 'a"b', '"a', "a;b;c", "a", "A", "é"]
    bare = requests(save("".join(f"0,{key},1,1,1,get,0\n" for key in keys)))
    assert len({request.key for request in bare}) == len(keys)
    quoted = "".join('0,"{}",1,1,1,get,0\n'.format(key.replace('"', '""')) for key in keys)
    assert requests(save(quoted.encode("utf-16"))) == bare


@pytest.mark.parametrize(
    "text",
    [
        META_HEADER + META,
        META,
        each_row(META, lambda row: row[:8]),
        each_row(META_HEADER + META, lambda row: (row[i] for i in (1, 3, 5, 4, 2))),
        each_row(META, lambda row: (row[i] for i in (1, 3, 5, 4, 2))),
        each_row(META, lambda row: (row[i] for i in (1, 3, 5, 4, 2, 7))),
    ],
    ids=["header", "none", "eight", "no time", "no time or header", "default order"],
)
def test_metas_op_count_is_expanded(save, text):
    assert shape(requests(save(text))) == [(0, READ)] * 2 + [(1, WRITE)] + [(0, WRITE)] * 3


@pytest.mark.parametrize("header", ["op_time", "unused"])
def test_arrivals_within_a_second_or_without_times_are_poisson(save, header):
    stream = requests(save(f"{header},key,op,op_count\n9,a,GET,20000\n"), rate=2e6)
    gaps = [later.arrival - earlier.arrival for earlier, later in pairwise(stream)]
    assert min(gaps) >= 0
    assert (fmean(gaps), stdev(gaps)) == pytest.approx((500, 500), rel=0.03)


def test_the_rate_is_the_mean_over_what_is_replayed(save):
    path = save("time,key,op,op_count\n0,a,get,1000\n1,a,get,3000\n2,a,get,8000\n3,a,get,1\nbad\n")
    stream = requests(path, count=8000)
    assert info(path, 8000)["length"] == len(stream) == 8000
    assert stream[-1].arrival == pytest.approx(8e6, rel=0.01)
    assert Counter(r.arrival // (8e6 / 2.5) for r in stream) == {0: 1000, 1: 3000, 2: 4000}


def test_a_row_a_little_out_of_order_keeps_its_place(save):
    stream = requests(save("time,key,op\n100,a,get\n101,b,get\n99,c,set\n102,a,get\n"), rate=4 / 3)
    assert shape(stream) == [(0, READ), (1, READ), (2, WRITE), (0, READ)]
    assert [request.arrival // 1e9 for request in stream] == [0, 1, 1, 2]


def test_a_replay_starts_again(save):
    first, faster, other = streams(save(META), 99, 1, 1e6, 1, 2e6, 2, 1e6)
    assert [request._replace(arrival=2 * request.arrival) for request in faster] == first
    assert shape(other) == shape(first)
    assert other[0].arrival != first[0].arrival


def test_a_workload_file_gives_a_trace_its_service_times(tmp_path):
    (tmp_path / "my trace.csv").write_text(TWITTER)
    path = write_workload(tmp_path, "slo 1ms", "service fixed 7us", 'trace "my trace.csv"')
    assert [request.service for request in requests(path)] == [7000] * 4


@pytest.mark.parametrize("line", [1, 3])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1583020800,a,1,1,1,fetch,0", "'fetch' is not an operation"),
        ("1583020800,a,1", "expected 7 fields, not 3"),
        ("1583020800,a,1,1,1,get,0,more", "expected 7 fields, not 8"),
        ("1583020800,a,1,1,1,get,01583020800,b,1,1,1,get,0", "expected 7 fields, not 13"),
        ("1583020800,,1,1,1,get,0", "the key is empty"),
        ("1583020800,1.66876E+12,1,1,1,get,0", "the key '1.66876E+12' was rounded"),
        ("noon,a,1,1,1,get,0", "the time 'noon' is not seconds"),
        ("1.58302E+09,a,1,1,1,get,0", "the time '1.58302E+09' is not seconds"),
        ("1583020800,a,1,big,1,get,0", "the value size 'big' is not a number"),
        pytest.param("1583020800" + ",1" * 400, "expected 7 fields", id="many fields"),
    ],
)
def test_a_bad_row_is_named_by_line_and_cause(save, line, row, cause):
    lines = TWITTER.splitlines()
    lines.insert(line - 1, row)
    assert refusal(save("\r\n".join(lines))).startswith(f":{line}: {cause}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,a,1,1,1,fetch,0\n", ":1: 'fetch' is not an operation"),
        ("time,key,op\n100,a,get\n39,a,get\n", ":3: the time goes back from 100 to 39"),
        ("time,key,op\n0,a,get\n90000,a,get\n", ":3: the time jumps from 0 to 90000"),
        ("key,op,op_count\na,GET,0\n", ":2: op_count '0' is not a whole number"),
        ("key,op,op_count\na,GET,1.000\n", ":2: op_count '1.000'"),
        ("key,op,op_count\na,GET,1.5\n", ":2: op_count '1.5'"),
        ("title\nkey,size\na,1\n", ":2: the header has no 'op' column"),
        ("key,op,Key\n", ":1: the header has two columns like 'Key'"),
        ("1,a,get\n", ":1: these are not Twitter's or Meta's columns"),
        (HEADER, ": the trace has no requests"),
        (gzip.compress(TWITTER.encode(), mtime=0)[:-4], ":5: the compressed data is cut short"),
        (gzip.compress(TWITTER.encode(), mtime=0)[:-8] + bytes(8), ":5: the gzip data is damaged"),
        (zstd(TWITTER.encode())[:-4], ":4: the compressed data is cut short"),
        (zstd(TWITTER.encode()) + b"rubbish", ":5: the zstd data is damaged"),
        (bz2.compress(TWITTER.encode()), ": this is packed with bzip2"),
        (b"PK\x03\x04", ": this is a zip archive or a spreadsheet"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith(":") else "",
)
def test_a_bad_trace_is_refused(save, content, message):
    assert refusal(save(content)).startswith(message)


def test_memory_does_not_grow_with_the_trace(save):
    """One second holds every row, and their keys' hashes alone would not fit."""
    rows, limit = 300_000, 2 << 20
    path = save(gzip.compress(b"".join(b"0,k%d,1,1,1,get,0\n" % i for i in range(rows)), 1))
    result = subprocess.run(
        [PLAIN, path, str(rows), "1", "1e6"],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
    )
    assert (result.returncode, result.stderr) == (0, b"")
    assert result.stdout.count(b"\n") == rows + 2


def test_the_lab_replays_a_trace(save):
    command = [BUILD / "bin/keyway-lab", "--workload", save(META), "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (result["completed"], result["dropped"]) == (6, 0)
