#include "index.h"

#include <stdlib.h>

enum { SHRINK_BELOW = 4 }; // places to a posting

bool index_open(struct index *index, struct kw_server *server) {
    index->server = server;
    index->terms = calloc(kw_partition_count(server), sizeof *index->terms);
    return index->terms != NULL;
}

// A version's totals are not overwritten until the version has changed.
struct snapshot index_snapshot(const struct index *index) {
    struct snapshot snapshot;
    do {
        snapshot.version = index->version;
        snapshot.documents = index->totals[snapshot.version % 2].documents;
        snapshot.words = index->totals[snapshot.version % 2].words;
    } while (snapshot.version != index->version);
    return snapshot;
}

const struct term *index_find(const struct index *index, struct span term) {
    unsigned partition = kw_partition_of(index->server, term.data, term.size);
    return (const struct term *)table_find(&index->terms[partition], term);
}

// ---- Postings ----

// Where the document's posting is, or belongs.
static size_t place_of(const struct term *term, const struct document *document) {
    size_t low = 0, high = term->count;
    if (high == 0 || term->postings[high - 1].document->serial < document->serial)
        return high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (term->postings[middle].document->serial < document->serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool resize_postings(struct term *term, size_t capacity, struct budget *budget) {
    struct posting *postings = budget_resize(
        budget, term->postings, term->capacity * sizeof *postings, capacity * sizeof *postings);
    if (!postings)
        return false;
    term->postings = postings;
    term->capacity = capacity;
    return true;
}

static bool post(struct index *index, const struct document *document, struct mention *mention) {
    struct table *terms = &index->terms[mention->partition];
    struct term *known = (struct term *)table_find(terms, mention->term->entry.key);
    struct term *term = known ? known : mention->term;
    if (!known)
        term->count = 0;
    if (term->count == term->capacity &&
        !resize_postings(term, term->count + term->count / 2 + 1, &index->budget))
        return false;
    if (known) {
        term_free(mention->term, &index->budget);
        mention->term = known;
    } else {
        table_insert(terms, &term->entry, &index->budget);
        index->term_count++;
    }
    size_t place = place_of(term, document);
    struct posting *posting = &term->postings[place];
    memmove(posting + 1, posting, (term->count++ - place) * sizeof *posting);
    *posting = (struct posting){document, mention->occurrences};
    index->posting_count++;
    return true;
}

static void withdraw(struct index *index, const struct document *document,
                     struct mention *mention) {
    struct term *term = mention->term;
    size_t place = place_of(term, document);
    struct posting *posting = &term->postings[place];
    memmove(posting, posting + 1, (--term->count - place) * sizeof *posting);
    mention->term = NULL;
    index->posting_count--;
    if (term->count == 0) {
        table_remove(&index->terms[mention->partition], &term->entry, &index->budget);
        term_free(term, &index->budget);
        index->term_count--;
    } else if (term->count * SHRINK_BELOW <= term->capacity) {
        resize_postings(term, term->capacity / 2, &index->budget);
    }
}

bool index_post(struct index *index, struct document *document) {
    if (document->posted == 0)
        document->serial = ++index->serials;
    struct mention *mentions = document->mentions;
    unsigned partition = mentions[document->posted].partition;
    while (document->posted < document->count &&
           mentions[document->posted].partition == partition) {
        if (!post(index, document, &mentions[document->posted]))
            return false;
        document->posted++;
    }
    return true;
}

void index_withdraw(struct index *index, struct document *document) {
    struct mention *mentions = document->mentions;
    unsigned partition = mentions[document->posted - 1].partition;
    while (document->posted > 0 && mentions[document->posted - 1].partition == partition)
        withdraw(index, document, &mentions[--document->posted]);
}

// ---- The catalogue ----

struct document *index_document(struct index *index, struct span name) {
    return (struct document *)table_find(&index->catalogue, name);
}

uint64_t index_commit(struct index *index, struct document *fresh, struct document *stale) {
    struct snapshot next = index_snapshot(index);
    next.version++;
    if (stale) {
        table_remove(&index->catalogue, &stale->entry, &index->budget);
        stale->died = next.version;
        next.documents--;
        next.words -= stale->words;
    }
    if (fresh) {
        table_insert(&index->catalogue, &fresh->entry, &index->budget);
        fresh->born = next.version;
        next.documents++;
        next.words += fresh->words;
    }
    index->totals[next.version % 2].documents = next.documents;
    index->totals[next.version % 2].words = next.words;
    index->version = next.version;
    return next.version;
}
