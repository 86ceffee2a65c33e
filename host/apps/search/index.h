// The inverted index. Each partition's terms are guarded by its lease, and the catalogue of names
// by CATALOGUE_PARTITION's.
//
// A posting counts only at the versions in which its document lives. So a document is posted
// unseen, appears and vanishes by one commit each, and is withdrawn unseen. A query takes its
// snapshot once it holds its leases, and nothing can be withdrawn from its lists until it ends.
#pragma once

#include "document.h"

enum { CATALOGUE_PARTITION = 0 };

struct snapshot {
    uint64_t version, documents, words;
};

struct index {
    struct kw_server *server;
    struct budget budget;
    struct table *terms; // for each partition
    struct table catalogue;
    _Atomic uint64_t version;
    struct {
        _Atomic uint64_t documents, words;
    } totals[2]; // by the version's parity, so that a commit never makes a reader wait
    _Atomic uint64_t serials, term_count, posting_count;
};

// False if memory ran out.
bool index_open(struct index *index, struct kw_server *server);

// Needs no lease.
struct snapshot index_snapshot(const struct index *index);

static inline bool document_lives_at(const struct document *document, uint64_t version) {
    return document->born <= version && version < document->died;
}

// Under a lease on the term's partition. Null if no document has it.
const struct term *index_find(const struct index *index, struct span term);

// Under a write lease on the partition of the document's first unposted mention, posts all that it
// has there. False if there is no room, with some of them posted.
bool index_post(struct index *index, struct document *document);
// The reverse, on the partition of its last posted mention. It cannot fail.
void index_withdraw(struct index *index, struct document *document);

// These two need a write lease on CATALOGUE_PARTITION.
struct document *index_document(struct index *index, struct span name);
// Makes the next version, which has `fresh` and lacks `stale`, and returns it. Either may be null.
uint64_t index_commit(struct index *index, struct document *fresh, struct document *stale);
