// What the cache's commands do, whichever protocol carried them.
#pragma once

#include "room.h"

enum verb {
    VERB_GET,
    VERB_GET_AND_TOUCH,
    VERB_TOUCH,
    VERB_SET,
    VERB_ADD,
    VERB_REPLACE,
    VERB_APPEND,
    VERB_PREPEND,
    VERB_CAS,
    VERB_INCR,
    VERB_DECR,
    VERB_DELETE,
    VERB_FLUSH,
    VERB_FETCH,   // a get that may create its item, retime it and win the right to recache it
    VERB_INSPECT, // a get that leaves no trace
};

// Small enough for a request's note. Offsets are into the request's data.
struct command {
    uint64_t operand; // the cas to match, or the amount to add or take away
    uint32_t key_offset;
    uint32_t value_size; // the value need not be present if it is over the limit
    uint32_t flags;
    int32_t exptime; // as clients give it: seconds from now, or a date
    uint16_t value_offset;
    uint8_t key_size;
    uint8_t verb;
    bool binary; // which protocol's note this starts
    struct detour detour;
};

// What a request may ask beyond its command. A note has no room for it, so the handler reads it.
struct terms {
    uint64_t cas;     // unless 0, what append, prepend, incr, decr and delete must match
    bool create;      // incr, decr or fetch makes a missing item, with the command's exptime
    uint64_t initial; // and, but for fetch, this value

    const uint8_t *key; // unless null, in place of the command's key_offset
    bool base64_key;
    bool invalidate; // delete only marks the item stale, and cas with an old token stores it stale
    bool retime;     // incr, decr, fetch or a delete that invalidates sets the exptime below
    int32_t new_exptime;

    // For fetch:
    int32_t recache_exptime;    // it wins an item that expires before this
    bool recache_by_new_expiry; // after `retime`
    bool unnoticed;             // it does not count as an access
    bool read_only;             // it holds a read lease, so it must resubmit to win
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_NOT_FOUND,
    OUTCOME_NOT_STORED,
    OUTCOME_EXISTS,
    OUTCOME_NOT_A_NUMBER,
    OUTCOME_TOO_LARGE,
    OUTCOME_NO_MEMORY,
    OUTCOME_PENDING, // the request was resubmitted: reply nothing, and run the command again then
};

struct history {
    uint32_t expiry, idle_time;
    unsigned state;
};

struct result {
    enum outcome outcome;
    const struct item *item; // what a get found, until the handler returns
    uint64_t number;         // after incr or decr
    uint64_t cas;            // of the item that was found or stored
    bool created;
    bool won;
    struct history before; // the item as the command found it, if the terms gave a key
};

static inline enum kw_access command_access(enum verb verb) {
    if (verb == VERB_FLUSH)
        return KW_NONE;
    return verb == VERB_GET ? KW_READ : KW_WRITE;
}

// The date that a client's exptime means for an item.
uint32_t command_expiry(const struct store *store, int32_t exptime);

// The first step of kw_app's `prefetch`, for a command whose key is at its key_offset.
size_t command_prefetch(const struct cache *cache, struct kw_request *request,
                        const struct command *command, const void **wanted);
// What command_run does for VERB_GET, at less cost. Null for a miss.
const struct item *command_get(const struct cache *cache, struct kw_request *request,
                               const struct command *command);
// Runs a command that is in the request's note, under the lease that command_access names.
struct result command_run(struct cache *cache, struct kw_request *request, struct command *command);
struct result command_run_on_terms(struct cache *cache, struct kw_request *request,
                                   struct command *command, struct terms terms);
