#include "update.h"

static bool is_posting(const struct update *update) {
    return update->fresh && update->fresh->posted < update->fresh->count;
}

bool update_next(const struct update *update, unsigned *partition) {
    if (update->stale)
        *partition = update->stale->mentions[update->stale->posted - 1].partition;
    else if (is_posting(update))
        *partition = update->fresh->mentions[update->fresh->posted].partition;
    else
        *partition = CATALOGUE_PARTITION;
    return update->stale || update->outcome == UNDECIDED;
}

bool update_needs_name(const struct update *update) {
    return !update->stale && !is_posting(update);
}

static void commit(struct update *update, struct index *index, struct span name) {
    update->stale = index_document(index, name);
    if (update->fresh)
        update->outcome = update->stale ? REPLACED : ADDED;
    else
        update->outcome = update->stale ? DELETED : NOT_FOUND;
    if (update->outcome != NOT_FOUND)
        update->version = index_commit(index, update->fresh, update->stale);
    update->fresh = NULL;
}

void update_step(struct update *update, struct index *index, struct span name) {
    if (update->stale)
        index_withdraw(index, update->stale);
    else if (!is_posting(update))
        commit(update, index, name);
    else if (!index_post(index, update->fresh))
        *update = (struct update){.stale = update->fresh, .outcome = FULL};

    // A query reaches a document only through a posting, under a lease that withdrawal waited for.
    if (update->stale && update->stale->posted == 0) {
        document_free(update->stale, &index->budget);
        update->stale = NULL;
    }
}
