"""keyway-search's answers against a brute-force search, and how the card schedules them."""

import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from brute_force import check, random_query, random_text
from keywayctl_dump import keywayctl
from search_server import ask, names, read_answer, serve, write_folder
from server import wait_until

COMMON = [f"c{number}" for number in range(8)]


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    rng = random.Random(1)
    texts = {f"shelf{number % 3}/{number}.txt": random_text(rng) for number in range(100)}
    return write_folder(tmp_path_factory.mktemp("library"), texts), texts


@pytest.fixture(scope="session")
def crowd(tmp_path_factory):
    """Enough texts with the same words that a query of them outlasts its quantum."""
    texts = {str(number): " ".join(COMMON) + " c0" * (number % 7) for number in range(3000)}
    return write_folder(tmp_path_factory.mktemp("crowd"), texts), texts


def test_a_score_is_the_one_worked_out_on_paper(variant):
    with serve(variant) as server:
        for line in "put a x x y", "put b y", "put c z z":
            server.observer.ask(line)
        # ln(1 + 2.5 / 1.5) * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 3 / 2))
        assert ask(server.observer, "find x") == ([(1.182369510, "a")], 1, 3)


def test_a_folder_is_ranked_as_by_brute_force(variant, library):
    folder, texts = library
    rng = random.Random(2)
    with serve(variant, "--dir", folder) as server:
        for client in server.client("tcp"), server.client("udp"):
            for _ in range(40):
                query = random_query(rng)
                check(ask(client, query), texts, query)
        server.settle()


@pytest.mark.concurrent
def test_each_answer_is_exact_at_its_version_while_updates_race(variant):
    """Writers replace and delete the same few names. Their replies put the changes in order."""
    changes, answers, acknowledged, written = {}, [], [0], threading.Event()

    def write(client, rng):
        for _ in range(30):
            name, text = (
                f"d{rng.randrange(8)}",
                random_text(rng, 12) if rng.random() < 0.8 else None,
            )
            reply = client.ask(f"delete {name}" if text is None else f"put {name} {text}")
            if text is not None or reply != "error no document has that name":
                outcome, version = re.fullmatch(r"(\w+) at version (\d+)", reply).groups()
                assert int(version) not in changes
                changes[int(version)] = outcome, name, text
                acknowledged.append(int(version))

    def read(client, rng):
        for _ in range(1000):
            query, known = random_query(rng), max(acknowledged)
            answer = ask(client, query)
            assert answer.version >= known
            answers.append((answer, query))
            if written.is_set():
                break

    with serve(variant, *variant.jitter(1)) as server, ThreadPoolExecutor(5) as pool:
        jobs = [
            pool.submit(job, server.client(transport), random.Random(seed))
            for seed, (job, transport) in enumerate(
                [(read, "tcp"), (read, "udp"), (write, "tcp"), (write, "tcp"), (write, "udp")]
            )
        ]
        try:
            for job in jobs[2:]:
                job.result()
        finally:
            written.set()
        for job in jobs[:2]:
            job.result()

        history = [{}]
        for version in range(1, len(changes) + 1):
            outcome, name, text = changes[version]
            had = name in history[-1]
            assert (outcome, had) in {("added", False), ("replaced", True), ("deleted", True)}
            after = history[-1] | {name: text}
            history.append({key: value for key, value in after.items() if value is not None})
        for answer, query in answers:
            check(answer, history[answer.version], query)
        assert any(0 < answer.version < len(changes) for answer, _ in answers), "nothing raced"

        for name in history[-1]:
            assert server.observer.ask(f"delete {name}").startswith("deleted")
        stats = server.settle()
    sizes = "documents", "words", "terms", "postings", "index_bytes"
    assert [stats[name] for name in sizes] == [0] * len(sizes)


@pytest.mark.parametrize("transport", ["tcp", "udp"])
@pytest.mark.parametrize("query", ["find c0", "any " + " ".join(COMMON)], ids=["find", "any"])
def test_long_queries_give_way_to_updates(variant, crowd, tmp_path_factory, transport, query):
    """There is one worker, and these puts are too short to give way, so only the queries can.
    Each put needs more leases than the last, so that some commit while a query is suspended."""
    folder, texts = crowd
    history, victims = {len(texts): texts}, reversed(texts)
    replacements = [" ".join(f"other{number}" for number in range(count)) for count in range(12)]
    control = tmp_path_factory.mktemp("search") / "control"
    with serve(variant, "--threads", 1, "--dir", folder, "--control", control) as server:
        assert server.stats()["version"] == len(texts)  # it has started
        level = "set", "slo", 2, "20ms"  # or class update would wait for every query to end
        assert keywayctl(variant.bin_dir, control, *level).returncode == 0
        readers = [server.client(transport) for _ in range(8)]
        writers = [server.client(transport) for _ in replacements]

        def give_way():
            puts = [(next(victims), text) for text in replacements]
            # So that they arrive together, however busy the machine is.
            with server.frozen():
                for client in readers:
                    client.send(query)
                for client, (name, text) in zip(writers, puts, strict=True):
                    client.send(f"put {name} {text}")
            versions = [int(each.line().removeprefix("replaced at version ")) for each in writers]
            for version, (name, text) in sorted(zip(versions, puts, strict=True)):
                history[version] = history[version - 1] | {name: text}
            firsts = {}
            for answer in map(read_answer, readers):
                assert answer == firsts.setdefault(answer.version, answer)
            for version, answer in firsts.items():
                check(answer, history[version], query)
            return server.stats()["preemptions_by_yield"] > 0

        wait_until(give_way, "a query gives way")
        assert (server.settle()["long_finds"] > 0) == query.startswith("find")


def test_the_card_steers_a_find_to_its_words_partition(variant, library):
    folder, texts = library
    with serve(variant, "--dir", folder) as server:
        client = server.client("udp")

        def cost(query):
            before = server.stats()
            check(ask(client, query), texts, query)
            after = server.settle()
            return [after[name] - before[name] for name in ("wire_dispatched", "resubmits")]

        for query in "find w1", "find w30 limit=1", "find café", "find absent":
            assert cost(query) == [1, 0]
        # The card hashes the word as it is written, so the worker needs another lease.
        assert cost("find W1") == cost("find  w1") == [1, 1]
        client.socket.send(b"find w1")
        assert [name for _, name in read_answer(client).hits] == names(client, "find w1")
