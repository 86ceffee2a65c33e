// One text under a name, and its terms. Replacing a document makes another.
#pragma once

#include <keyway.h>

#include "table.h"

#define NEVER UINT64_MAX

struct posting {
    const struct document *document;
    uint32_t occurrences;
};

struct term {
    struct table_entry entry;
    struct posting *postings; // by ascending serial
    size_t count, capacity;
    uint8_t bytes[];
};

// Until it is posted, a mention owns its term. After that it points to the index's.
struct mention {
    struct term *term;
    uint32_t occurrences, partition;
};

struct document {
    struct table_entry entry; // in the catalogue, by name
    uint64_t serial;
    _Atomic uint64_t born, died; // the first version with it, and the first without it again
    uint32_t words;
    struct mention *mentions; // one for each distinct term, by ascending partition
    size_t count, capacity;
    size_t posted; // the mentions before this are in the index
    uint8_t name[];
};

// Counts the terms of `text`, with yield points if there is a request. Null if there is no room.
struct document *document_new(struct span name, struct span text, struct budget *budget,
                              const struct kw_server *server, struct kw_request *request);
// None of its mentions is posted.
void document_free(struct document *document, struct budget *budget);

void term_free(struct term *term, struct budget *budget);
