// A put or a delete, as steps that each need one lease. It may have terms in every partition, and
// never holds up more than one.
#pragma once

#include "index.h"

enum outcome { UNDECIDED, ADDED, REPLACED, DELETED, NOT_FOUND, FULL };

// Zeroed, it deletes.
struct update {
    struct document *fresh; // to post, and then to commit
    struct document *stale; // to withdraw: the one that it replaced, or itself if it did not fit
    enum outcome outcome;
    uint64_t version; // that its commit made
};

// The partition on which the next step needs a write lease. False once the update has ended.
bool update_next(const struct update *update, unsigned *partition);
// True before the first step, and if the next is the commit. No other step reads `name`.
bool update_needs_name(const struct update *update);
void update_step(struct update *update, struct index *index, struct span name);
