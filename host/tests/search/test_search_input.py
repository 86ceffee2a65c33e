"""What keyway-search makes of words, names, files and bad requests, and its bounds."""

import os

import pytest

from search_server import PROGRAM, ask, names, serve, write_folder
from server import free_port, run


@pytest.fixture(scope="module")
def server(variant):
    with serve(variant, "--max-document", 8, "--memory", 1) as running:
        yield running


def test_words_are_folded_and_cut(server):
    client, long = server.client(), "x" * 64
    client.ask(f"put words Straße cafe\u0301 don't snake_case 東京 R2D2 {long}tail")
    for word in "STRASSE", "CAFÉ", "don", "case", "京", "r2d2", long, long + "other":
        assert names(client, f"find {word}") == ["words"], word
    for word in "cafe", "r2", long[1:]:
        assert names(client, f"find {word}") == [], word


def test_invisible_characters_do_not_part_a_word(server):
    client = server.client()
    client.ask("put unseen hy\u00adphen \u200fjoi\u200cner\u200e left\u200bright \u3164")
    for word in "hyphen", "hyph\u00aden", "joiner", "joi\u200cner", "left", "right":
        assert names(client, f"find {word}") == ["unseen"], word
    for word in "phen", "leftright":
        assert names(client, f"find {word}") == [], word
    assert "needs a word" in client.ask("find \u3164")


def test_any_bytes_make_a_name_and_come_back_escaped(server):
    client = server.client()
    assert client.ask("PUT a%20b%0a%25%ff%C3%A9\tnamed\r").startswith("added")
    assert names(client, "find named") == ["a%20b%0A%25%FFé"]
    assert client.ask("delete a%20b%0A%25%FFé").startswith("deleted")


def test_a_bad_request_is_explained_and_the_connection_goes_on(server):
    client, version = server.client(), server.stats()["version"]
    for line, cause in [
        (b"seek x", "unknown command"),
        (b"find ...", "needs a word"),
        (b"find don't", "find takes one word"),
        (b"any x limit=1001", "limit must be"),
        (b"any x limit=99999999999999999999999", "limit must be"),
        (b"all " + b" ".join(b"%d" % number for number in range(33)), "at most 32"),
        (b"any " + b"x " * 2049, "at most 4096 bytes"),
        (b"find caf\xe9", "must be UTF-8"),
        (b"put a caf\xe9", "must be UTF-8"),
        (b"put", "a name has"),
        (b"put 100% x", "a name has"),
        (b"put " + b"n" * 1025, "a name has"),
        (b"put a " + b"x" * 8193, "--max-document"),
        (b"put a " + b"x" * 50_000, "--max-document"),
        (b"delete a b", "one name"),
        (b"delete nothing", "no document"),
    ]:
        client.socket.sendall(b"\n" + line + b"\n")
        reply = client.line()
        assert reply.startswith("error "), line
        assert cause in reply, line
    assert ask(client, "find x").version == version
    assert client.ask("put a " + "x" * 8192).startswith("added")


def test_http_changes_nothing(server):
    version = server.stats()["version"]
    for start in "POST / HTTP/1.1", "PUT /page HTTP/1.1", "GET /?q=x HTTP/1.0", "Host: x":
        with server.connect() as connection:
            connection.sendall(f"{start}\r\n\r\nput smuggled smuggled\n".encode())
            assert connection.makefile().read() == "error this server does not speak HTTP\n"
    assert server.stats()["version"] == version
    assert server.observer.ask("put /rfc HTTP/1.1 is a protocol").startswith("added")
    assert names(server.observer, "all /protocol HTTP/1.1") == ["/rfc"]


def test_a_full_index_refuses_a_put_and_stays_as_it_was(variant, tmp_path):
    # Each word's list is just at its capacity, and there is room for only some to grow.
    shared, many = (" ".join(f"w{number}" for number in range(count)) for count in (430, 9000))
    write_folder(tmp_path, {str(number): shared for number in range(61)} | {"small": "old"})
    with serve(variant, "--memory", 1, "--dir", tmp_path) as server:
        client, before = server.observer, server.stats()
        for text, began_to_post in (many, False), (shared, True):
            reply = client.ask(f"put small {text}")
            assert reply.startswith("error the index is full, and is unchanged")
            after = server.stats()
            assert (after["resubmits"] > 0) == began_to_post
            assert all(after[name] == before[name] for name in ("version", "terms", "postings"))
            assert names(client, "find old") == ["small"]
        assert client.ask("delete 0").startswith("deleted")
        assert client.ask("put small w1 w1").startswith("replaced")
        assert names(client, "find w1 limit=1") == ["small"]


def test_each_file_is_indexed_or_named_with_the_reason(variant, tmp_path):
    good = {
        "plain": "naïve text",
        "sub/my notes.txt": "\ufeffnaïve\r\ntext\r\n",
        "wide": "naïve text".encode("utf-16"),
    }
    bad = {
        ".git": "it is hidden",
        "binary": "it is binary",
        "dangling": "No such file or directory",
        "huge": "it is larger than --max-document",
        "latin": "it is not UTF-8 at byte 2",
        "loop": "it is a link to a folder",
        "pipe": "it is not a regular file",
    }
    write_folder(tmp_path, good | {".git/x": "naïve", "binary": b"\0", "huge": "x" * 1025})
    write_folder(tmp_path, {"latin": b"na\xefve", "empty": ""})
    os.mkfifo(tmp_path / "pipe")
    for link, target in ("loop", "."), ("dangling", "gone"), ("link", "plain"):
        (tmp_path / link).symlink_to(target)
    with serve(variant, "--dir", f"{tmp_path}/", "--max-document", 1) as server:
        found = names(server.observer, "all NAÏVE text")
    assert found == ["link", "plain", "sub/my%20notes.txt", "wide"]
    lines = [f"skipped {name}: {why}" for name, why in bad.items()]
    assert server.output().splitlines() == [
        f"{PROGRAM}: {line}" for line in (*lines, "files indexed: 5, skipped: 7")
    ]


def test_a_folder_that_cannot_be_indexed_stops_the_start(bin_dir, tmp_path):
    write_folder(tmp_path, {"a": "x", "b": " ".join(map(str, range(30_000)))})
    for folder, cause in [
        (tmp_path / "gone", f"cannot index {tmp_path}/gone: No such file or directory"),
        (tmp_path / "a", f"cannot index {tmp_path}/a: Not a directory"),
        (tmp_path, "the index is full after 1 files: raise --memory"),
    ]:
        result = run(bin_dir / PROGRAM, "-p", free_port(), "-m", 1, "--dir", folder)
        assert (result.returncode, result.stderr) == (1, f"{PROGRAM}: {cause}\n")
