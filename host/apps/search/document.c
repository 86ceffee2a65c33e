#include "document.h"

#include "words.h"

enum { FIRST_MENTIONS = 16, STEPS_PER_YIELD = 16 };

struct builder {
    struct document *document;
    struct budget *budget;
    const struct kw_server *server;
    struct kw_request *request;
    struct table seen; // of its own terms, whose `count` is meanwhile the number of their mention
};

static void yield_now_and_then(const struct builder *builder, size_t step) {
    if (builder->request && step % STEPS_PER_YIELD == 0)
        kw_yield(builder->request);
}

static bool grow_mentions(struct document *document, struct budget *budget) {
    size_t capacity = document->capacity > 0 ? 2 * document->capacity : FIRST_MENTIONS;
    struct mention *mentions =
        budget_resize(budget, document->mentions, document->capacity * sizeof *mentions,
                      capacity * sizeof *mentions);
    if (!mentions)
        return false;
    document->mentions = mentions;
    document->capacity = capacity;
    return true;
}

static bool count_word(struct builder *builder, struct span key) {
    struct document *document = builder->document;
    struct term *term = (struct term *)table_find(&builder->seen, key);
    if (term) {
        document->mentions[term->count].occurrences++;
        return true;
    }
    if (document->count == document->capacity && !grow_mentions(document, builder->budget))
        return false;
    term = budget_allocate(builder->budget, sizeof *term + key.size);
    if (!term)
        return false;
    term->entry.key = (struct span){memcpy(term->bytes, key.data, key.size), key.size};
    term->count = document->count++;
    document->mentions[term->count] =
        (struct mention){term, 1, kw_partition_of(builder->server, key.data, key.size)};
    table_insert(&builder->seen, &term->entry, builder->budget);
    return true;
}

// A counting sort, which unlike qsort can give way. It also trims the array.
static bool sort_mentions(const struct builder *builder) {
    struct document *document = builder->document;
    size_t partitions = kw_partition_count(builder->server), count = document->count;
    uint32_t *starts = budget_allocate(builder->budget, (partitions + 1) * sizeof *starts);
    struct mention *sorted =
        starts ? budget_allocate(builder->budget, count * sizeof *sorted) : NULL;
    if (sorted) {
        for (size_t i = 0; i < count; i++)
            starts[document->mentions[i].partition + 1]++;
        for (size_t i = 0; i < partitions; i++)
            starts[i + 1] += starts[i];
        for (size_t i = 0; i < count; i++) {
            sorted[starts[document->mentions[i].partition]++] = document->mentions[i];
            yield_now_and_then(builder, i);
        }
        budget_free(builder->budget, document->mentions, document->capacity * sizeof *sorted);
        document->mentions = sorted;
        document->capacity = count;
    }
    budget_free(builder->budget, starts, (partitions + 1) * sizeof *starts);
    return sorted != NULL;
}

struct document *document_new(struct span name, struct span text, struct budget *budget,
                              const struct kw_server *server, struct kw_request *request) {
    struct document *document = budget_allocate(budget, sizeof *document + name.size);
    if (!document)
        return NULL;
    document->entry.key = (struct span){memcpy(document->name, name.data, name.size), name.size};
    atomic_init(&document->born, NEVER);
    atomic_init(&document->died, NEVER);

    struct builder builder = {document, budget, server, request, {0}};
    bool fits = true;
    for (struct word word; fits && words_next(&text, &word);) {
        fits = count_word(&builder, word_term(&word));
        yield_now_and_then(&builder, ++document->words);
    }
    table_clear(&builder.seen, budget);
    if (fits && (document->count == 0 || sort_mentions(&builder)))
        return document;
    document_free(document, budget);
    return NULL;
}

void document_free(struct document *document, struct budget *budget) {
    for (size_t i = 0; i < document->count; i++)
        if (document->mentions[i].term)
            term_free(document->mentions[i].term, budget);
    budget_free(budget, document->mentions, document->capacity * sizeof(struct mention));
    budget_free(budget, document, sizeof *document + document->entry.key.size);
}

void term_free(struct term *term, struct budget *budget) {
    budget_free(budget, term->postings, term->capacity * sizeof(struct posting));
    budget_free(budget, term, sizeof *term + term->entry.key.size);
}
