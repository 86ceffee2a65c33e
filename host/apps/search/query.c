#include "query.h"

#include <math.h>

#define K1 1.2
#define B 0.75

enum { STEPS_PER_YIELD = 32 };

// A place in one term's postings.
struct cursor {
    const struct term *term;
    size_t next;
    uint64_t serial; // of the document there, or NEVER at the end
    double weight;
};

struct search {
    struct kw_request *request;
    struct snapshot snapshot;
    struct cursor cursors[MAX_QUERY_TERMS];
    size_t count, steps;
};

bool query_add(struct query *query, const struct word *word) {
    size_t place = 0;
    for (; place < query->count; place++) {
        int order = span_compare(word_term(word), word_term(&query->terms[place]));
        if (order == 0)
            return true;
        if (order < 0)
            break;
    }
    if (query->count == MAX_QUERY_TERMS)
        return false;
    struct word *term = &query->terms[place];
    memmove(term + 1, term, (query->count++ - place) * sizeof *term);
    *term = *word;
    return true;
}

static void count_step(struct search *search) {
    if (++search->steps % STEPS_PER_YIELD == 0)
        kw_yield(search->request);
}

// ---- The best hits, in a heap with the worst on top ----

static bool is_worse(struct hit a, struct hit b) {
    if (a.score != b.score)
        return a.score < b.score;
    return span_compare(a.document->entry.key, b.document->entry.key) > 0;
}

static void replace_worst(struct hit *heap, size_t count, struct hit hit) {
    size_t place = 0;
    for (size_t child = 1; child < count; place = child, child = 2 * child + 1) {
        if (child + 1 < count && is_worse(heap[child + 1], heap[child]))
            child++;
        if (!is_worse(heap[child], hit))
            break;
        heap[place] = heap[child];
    }
    heap[place] = hit;
}

static void offer(struct ranking *ranking, size_t limit, struct hit hit) {
    struct hit *heap = ranking->hits;
    if (ranking->count < limit) {
        size_t place = ranking->count++;
        for (; place > 0 && is_worse(hit, heap[(place - 1) / 2]); place = (place - 1) / 2)
            heap[place] = heap[(place - 1) / 2];
        heap[place] = hit;
    } else if (ranking->count > 0 && is_worse(heap[0], hit)) {
        replace_worst(heap, ranking->count, hit);
    }
}

static void sort_hits(struct search *search, struct ranking *ranking) {
    for (size_t count = ranking->count; count > 1; count--) {
        struct hit worst = ranking->hits[0];
        replace_worst(ranking->hits, count - 1, ranking->hits[count - 1]);
        ranking->hits[count - 1] = worst;
        count_step(search);
    }
}

// ---- Merging the postings ----

static void seek(struct cursor *cursor, size_t place) {
    const struct term *term = cursor->term;
    cursor->next = place;
    cursor->serial = place < term->count ? term->postings[place].document->serial : NEVER;
}

static void open_cursor(struct search *search, const struct term *term) {
    uint64_t living = 0;
    for (size_t i = 0; i < term->count; i++) {
        living += document_lives_at(term->postings[i].document, search->snapshot.version);
        count_step(search);
    }
    struct cursor *cursor = &search->cursors[search->count++];
    cursor->term = term;
    cursor->weight =
        log(1 + ((double)(search->snapshot.documents - living) + 0.5) / ((double)living + 0.5));
    seek(cursor, 0);
}

// The document with the least serial at any cursor, or null at the end of all.
static const struct document *next_document(const struct search *search) {
    const struct cursor *least = NULL;
    for (size_t i = 0; i < search->count; i++)
        if (search->cursors[i].serial < (least ? least->serial : NEVER))
            least = &search->cursors[i];
    return least ? least->term->postings[least->next].document : NULL;
}

// Moves the cursors past a document. Returns how many of them had it, and adds up its score.
static size_t pass(struct search *search, const struct document *document, double mean_words,
                   double *score) {
    double damping = K1 * (1 - B + B * document->words / mean_words);
    size_t terms = 0;
    for (size_t i = 0; i < search->count; i++) {
        struct cursor *cursor = &search->cursors[i];
        if (cursor->serial != document->serial)
            continue;
        double occurrences = cursor->term->postings[cursor->next].occurrences;
        *score += cursor->weight * occurrences * (K1 + 1) / (occurrences + damping);
        terms++;
        seek(cursor, cursor->next + 1);
        count_step(search);
    }
    return terms;
}

void query_run(const struct query *query, const struct index *index, struct kw_request *request,
               struct ranking *ranking) {
    struct search search = {.request = request, .snapshot = index_snapshot(index)};
    ranking->version = search.snapshot.version;
    ranking->matches = ranking->count = 0;
    if (search.snapshot.words == 0)
        return;
    for (size_t i = 0; i < query->count; i++) {
        const struct term *term = index_find(index, word_term(&query->terms[i]));
        if (term)
            open_cursor(&search, term);
        else if (query->needs_all)
            return;
    }
    double mean_words = (double)search.snapshot.words / (double)search.snapshot.documents;
    size_t needed = query->needs_all ? query->count : 1;
    for (const struct document *document; (document = next_document(&search));) {
        double score = 0;
        if (pass(&search, document, mean_words, &score) < needed ||
            !document_lives_at(document, ranking->version))
            continue;
        ranking->matches++;
        offer(ranking, query->limit, (struct hit){document, llrint(score * SCORE_SCALE)});
    }
    sort_hits(&search, ranking);
}
