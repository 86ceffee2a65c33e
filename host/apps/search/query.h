// Ranks the documents that have some terms, by BM25.
#pragma once

#include "index.h"
#include "words.h"

enum { MAX_QUERY_TERMS = 32, MAX_HITS = 1000, SCORE_SCALE = 1000 * 1000 * 1000 };

struct query {
    struct word terms[MAX_QUERY_TERMS]; // distinct, in the order of their bytes
    size_t count;
    size_t limit;
    bool needs_all;
};

struct hit {
    const struct document *document;
    uint64_t score; // times SCORE_SCALE, so that scores tie just when they print alike
};

struct ranking {
    uint64_t version, matches;
    size_t count;
    struct hit hits[MAX_HITS]; // the best first; valid while the leases are held
};

// Adds a term unless the query has it. False if that would be one too many.
bool query_add(struct query *query, const struct word *word);
// The request holds a lease on each term's partition. It may give way.
void query_run(const struct query *query, const struct index *index, struct kw_request *request,
               struct ranking *ranking);
