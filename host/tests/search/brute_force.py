"""BM25 with no index: it reads every text for every query. Also, random texts and queries."""

import functools
import math
import re
import unicodedata

K1, B = 1.2, 0.75
VOCABULARY = [f"w{number}" for number in range(60)] + ["Straße", "STRASSE", "café", "ΣΟΦΟΣ"]
ZIPF = [1 / rank for rank in range(1, 61)] + [0.1] * 4


@functools.cache
def words(text):
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text.casefold()))


def search(texts, query):
    """The score of each text that matches, by name."""
    verb, rest = re.sub(r" limit=\d+", "", query).split(" ", 1)
    terms, documents = set(words(rest)), {name: words(text) for name, text in texts.items()}
    having = {term: sum(term in each for each in documents.values()) for term in terms}
    total, scores = sum(map(len, documents.values())), {}
    for name, document in documents.items():
        counts = {term: document.count(term) for term in terms if term in document}
        if len(counts) >= (len(terms) if verb == "all" else 1):
            damping = K1 * (1 - B + B * len(document) * len(documents) / total)
            scores[name] = sum(
                math.log(1 + (len(documents) - having[term] + 0.5) / (having[term] + 0.5))
                * (count * (K1 + 1) / (count + damping))
                for term, count in counts.items()
            )
    return scores


def check(answer, texts, query):
    """The answer has the best texts, in order. Rounding may move a score's last digit."""
    scores = search(texts, query)
    limit = int(given[1]) if (given := re.search(r" limit=(\d+)", query)) else 10
    assert answer.matches == len(scores), query
    assert answer.hits == sorted(set(answer.hits), key=lambda hit: (-hit[0], hit[1])), query
    best = sorted(scores, key=lambda name: (-round(scores[name], 9), name))[:limit]
    assert [name for _, name in answer.hits] == best, query
    assert all(abs(score - scores[name]) <= 1e-9 for score, name in answer.hits), query


def random_text(rng, most=25):
    chosen = rng.choices(VOCABULARY, ZIPF, k=rng.randint(0, most))
    return "".join(word + rng.choice([" ", " ", ", ", "-", ". "]) for word in chosen)


def random_query(rng):
    verb = rng.choice(["find", "any", "all"])
    count = {"find": 1, "any": rng.randint(1, 8), "all": rng.randint(1, 3)}[verb]
    terms = rng.choices([*VOCABULARY, "absent"], [*ZIPF, 0.1], k=count)
    return " ".join([verb, *terms]) + rng.choice(["", "", " limit=0", " limit=3", " limit=1000"])
