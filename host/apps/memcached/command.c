#include "command.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "number.h"

enum {
    MAX_RELATIVE_EXPTIME = 30 * 24 * 60 * 60,
    MAX_NUMBER_SIZE = 64, // with any padding
};

// One attempt at a command, under its key's lease.
struct attempt {
    struct cache *cache;
    struct kw_request *request;
    struct command *command;
    struct store_slot slot;
    struct terms terms;
    uint64_t stored_cas;
};

static uint32_t time_of(const struct store *store, int32_t exptime) {
    if (exptime <= 0)
        return 0;
    return (uint32_t)exptime + (exptime <= MAX_RELATIVE_EXPTIME ? store_now(store) : 0);
}

uint32_t command_expiry(const struct store *store, int32_t exptime) {
    return exptime ? time_of(store, exptime) : STORE_NEVER;
}

static uint32_t expiry_of(const struct attempt *attempt) {
    return command_expiry(attempt->cache->store, attempt->command->exptime);
}

// For a live item.
static uint32_t next_expiry(const struct attempt *attempt) {
    return attempt->terms.retime ? command_expiry(attempt->cache->store, attempt->terms.new_exptime)
                                 : attempt->slot.item->expiry;
}

static unsigned spelling_of(const struct attempt *attempt) {
    return attempt->terms.base64_key ? ITEM_BASE64_KEY : 0;
}

static void count(const struct attempt *attempt, enum counter counter) {
    stats_add(attempt->request, counter, 1);
}

static bool cas_differs(const struct attempt *attempt) {
    const struct item *item = attempt->slot.item;
    return item && attempt->terms.cas && attempt->terms.cas != item->cas;
}

static inline void count_retrieval(struct counters *counters, const struct store_slot *slot,
                                   bool touch) {
    stats_count(counters, touch ? STAT_cmd_touch : STAT_cmd_get, 1);
    if (slot->item) {
        stats_count(counters, touch ? STAT_touch_hits : STAT_get_hits, 1);
        return;
    }
    stats_count(counters, touch ? STAT_touch_misses : STAT_get_misses, 1);
    if (slot->presence != STORE_ABSENT)
        stats_count(counters, slot->presence == STORE_EXPIRED ? STAT_get_expired : STAT_get_flushed,
                    1);
}

static struct result retrieve(const struct attempt *attempt, bool touch) {
    struct item *item = attempt->slot.item;
    count_retrieval(kw_request_worker_state(attempt->request), &attempt->slot, touch);
    if (!item)
        return (struct result){.outcome = OUTCOME_NOT_FOUND};
    if (!attempt->terms.unnoticed)
        store_mark_fetched(attempt->cache->store, item);
    return (struct result){.outcome = OUTCOME_DONE, .item = item, .cas = item->cas};
}

static struct result touch(const struct attempt *attempt, uint32_t expiry) {
    if (attempt->slot.item)
        store_set_expiry(attempt->cache->store, &attempt->slot, expiry);
    return retrieve(attempt, true);
}

static enum outcome put(struct attempt *attempt, const struct store_value *value) {
    struct detour *detour = &attempt->command->detour;
    if (!store_put(attempt->cache->store, &attempt->slot, value, &detour->claim)) {
        room_seek(attempt->cache, attempt->request, detour, &attempt->slot);
        return OUTCOME_PENDING;
    }
    attempt->stored_cas = attempt->slot.item->cas;
    room_replenish(attempt->cache, attempt->request);
    return OUTCOME_DONE;
}

// Gives a live item a value made from its old one, which counts as a use.
static enum outcome rewrite(struct attempt *attempt, const void *data, size_t size,
                            unsigned state) {
    struct item *item = attempt->slot.item;
    store_mark_used(item);
    return put(attempt, &(struct store_value){data, (uint32_t)size, item->flags,
                                              next_expiry(attempt), state});
}

static const uint8_t *value_of(const struct attempt *attempt) {
    return kw_request_data(attempt->request) + attempt->command->value_offset;
}

static enum outcome set(struct attempt *attempt) {
    const struct command *command = attempt->command;
    return put(attempt,
               &(struct store_value){value_of(attempt), command->value_size, command->flags,
                                     expiry_of(attempt), spelling_of(attempt)});
}

// Rewrites a live item with the command's value, which may be empty, joined to its own.
static enum outcome join(struct attempt *attempt, unsigned state) {
    const struct item *item = attempt->slot.item;
    size_t added = attempt->command->value_size, size = item->value_size + added;
    uint8_t *joined = malloc(size + 1); // never 0 bytes, for which null is no failure
    if (!joined) {
        count(attempt, STAT_store_no_memory);
        return OUTCOME_NO_MEMORY;
    }
    bool append = attempt->command->verb == VERB_APPEND;
    store_read(attempt->cache->store, item, joined + (append ? 0 : added));
    memcpy(joined + (append ? item->value_size : 0), value_of(attempt), added);
    enum outcome outcome = rewrite(attempt, joined, size, state);
    free(joined);
    return outcome;
}

static enum outcome concatenate(struct attempt *attempt) {
    const struct item *item = attempt->slot.item;
    size_t added = attempt->command->value_size;
    if (cas_differs(attempt))
        return OUTCOME_EXISTS;
    if (!item || item->value_size + added > attempt->cache->settings.max_value_size)
        return OUTCOME_NOT_STORED;
    return join(attempt, 0);
}

// A value that lost the race is better than none, but it does not put off the recaching.
static enum outcome set_stale(struct attempt *attempt) {
    const struct command *command = attempt->command;
    const struct item *item = attempt->slot.item;
    unsigned state = ITEM_STALE | (store_state(item) & ITEM_WON) | spelling_of(attempt);
    return put(attempt, &(struct store_value){value_of(attempt), command->value_size,
                                              command->flags, item->expiry, state});
}

static enum outcome compare_and_set(struct attempt *attempt) {
    const struct item *item = attempt->slot.item;
    if (!item) {
        count(attempt, STAT_cas_misses);
        return OUTCOME_NOT_FOUND;
    }
    uint64_t token = attempt->command->operand;
    bool stale = attempt->terms.invalidate && token && token < item->cas;
    if (token != item->cas && !stale) {
        count(attempt, STAT_cas_badval);
        return OUTCOME_EXISTS;
    }
    enum outcome outcome = stale ? set_stale(attempt) : set(attempt);
    if (outcome == OUTCOME_DONE)
        count(attempt, STAT_cas_hits);
    return outcome;
}

static enum outcome store_by_verb(struct attempt *attempt) {
    struct item *item = attempt->slot.item;
    switch (attempt->command->verb) {
    case VERB_ADD:
        if (!item)
            return set(attempt);
        store_mark_used(item);
        return OUTCOME_NOT_STORED;
    case VERB_REPLACE:
        return item ? set(attempt) : OUTCOME_NOT_STORED;
    case VERB_APPEND:
    case VERB_PREPEND:
        return concatenate(attempt);
    case VERB_CAS:
        return compare_and_set(attempt);
    default:
        return set(attempt);
    }
}

static enum outcome store(struct attempt *attempt) {
    if (attempt->command->value_size > attempt->cache->settings.max_value_size) {
        count(attempt, STAT_store_too_large);
        // The client meant the old value to go, so it must not be served again.
        if (attempt->command->verb == VERB_SET && attempt->slot.item)
            store_remove(attempt->cache->store, &attempt->slot);
        return OUTCOME_TOO_LARGE;
    }
    enum outcome outcome = store_by_verb(attempt);
    if (outcome != OUTCOME_PENDING)
        count(attempt, STAT_cmd_set);
    if (outcome == OUTCOME_DONE)
        count(attempt, STAT_total_items);
    return outcome;
}

// Like memcached, reads the value's first word.
static bool read_number(const struct store *store, const struct item *item, uint64_t *number) {
    uint8_t text[MAX_NUMBER_SIZE];
    if (item->value_size > sizeof text)
        return false;
    store_read(store, item, text);
    size_t start = 0;
    while (start < item->value_size && isspace(text[start]))
        start++;
    size_t end = start;
    while (end < item->value_size && !isspace(text[end]))
        end++;
    return number_parse(text + start, end - start, UINT64_MAX, number);
}

static struct result create_number(struct attempt *attempt) {
    uint8_t digits[NUMBER_MAX_DIGITS];
    uint32_t size = (uint32_t)(number_format(digits, attempt->terms.initial) - digits);
    enum outcome outcome =
        put(attempt, &(struct store_value){digits, size, 0, expiry_of(attempt), 0});
    if (outcome == OUTCOME_DONE)
        count(attempt, STAT_total_items);
    return (struct result){.outcome = outcome, .number = attempt->terms.initial, .created = true};
}

static struct result adjust(struct attempt *attempt) {
    bool up = attempt->command->verb == VERB_INCR;
    if (!attempt->slot.item && attempt->terms.create)
        return create_number(attempt);
    if (!attempt->slot.item) {
        count(attempt, up ? STAT_incr_misses : STAT_decr_misses);
        return (struct result){.outcome = OUTCOME_NOT_FOUND};
    }
    if (cas_differs(attempt) && attempt->slot.item->value_size) // empty is no number, first
        return (struct result){.outcome = OUTCOME_EXISTS};
    uint64_t number, delta = attempt->command->operand;
    if (!read_number(attempt->cache->store, attempt->slot.item, &number))
        return (struct result){.outcome = OUTCOME_NOT_A_NUMBER};

    if (up)
        number += delta;
    else
        number = number > delta ? number - delta : 0;
    uint8_t digits[NUMBER_MAX_DIGITS];
    const uint8_t *end = number_format(digits, number);
    enum outcome outcome =
        rewrite(attempt, digits, (size_t)(end - digits), store_state(attempt->slot.item));
    if (outcome == OUTCOME_DONE)
        count(attempt, up ? STAT_incr_hits : STAT_decr_hits);
    return (struct result){.outcome = outcome, .number = number};
}

static enum outcome delete_item(struct attempt *attempt) {
    if (cas_differs(attempt))
        return OUTCOME_EXISTS;
    // An item gets a new cas only by being written again.
    if (attempt->terms.invalidate && attempt->slot.item)
        return join(attempt, (store_state(attempt->slot.item) | ITEM_STALE) & ~(unsigned)ITEM_WON);
    count(attempt, attempt->slot.item ? STAT_delete_hits : STAT_delete_misses);
    if (!attempt->slot.item)
        return OUTCOME_NOT_FOUND;
    store_remove(attempt->cache->store, &attempt->slot);
    return OUTCOME_DONE;
}

// Leaves an empty item that tells later clients that this one is fetching the value.
static struct result vivify(struct attempt *attempt) {
    unsigned state = ITEM_WON | (attempt->terms.unnoticed ? 0 : ITEM_FETCHED);
    enum outcome outcome = put(attempt, &(struct store_value){"", 0, 0, expiry_of(attempt), state});
    if (outcome == OUTCOME_DONE) {
        count(attempt, STAT_total_items);
        count(attempt, attempt->terms.retime ? STAT_cmd_touch : STAT_cmd_get);
        count(attempt, attempt->terms.retime ? STAT_touch_hits : STAT_get_hits);
    }
    return (struct result){.outcome = outcome, .created = true, .won = true};
}

static bool wins(const struct attempt *attempt) {
    const struct item *item = attempt->slot.item;
    const struct terms *terms = &attempt->terms;
    if (!item || (store_state(item) & ITEM_WON))
        return false;
    uint32_t expiry = terms->recache_by_new_expiry ? next_expiry(attempt) : item->expiry;
    return (store_state(item) & ITEM_STALE) ||
           expiry < time_of(attempt->cache->store, terms->recache_exptime);
}

static struct result get(const struct attempt *attempt) {
    return retrieve(attempt, false);
}

static struct result fetch(struct attempt *attempt) {
    struct item *item = attempt->slot.item;
    if (!item && attempt->terms.create)
        return vivify(attempt);
    bool won = wins(attempt);
    if (won && attempt->terms.read_only) {
        kw_resubmit(attempt->request, attempt->slot.key.partition, KW_WRITE);
        return (struct result){.outcome = OUTCOME_PENDING};
    }
    if (won)
        store_set_state(item, store_state(item) | ITEM_WON);
    struct result result =
        item && attempt->terms.retime ? touch(attempt, next_expiry(attempt)) : get(attempt);
    result.won = won;
    return result;
}

static struct result run_on_key(struct attempt *attempt) {
    switch (attempt->command->verb) {
    case VERB_FETCH:
        return fetch(attempt);
    case VERB_INSPECT:
        return (struct result){.outcome = attempt->slot.item ? OUTCOME_DONE : OUTCOME_NOT_FOUND,
                               .item = attempt->slot.item};
    case VERB_GET:
        return get(attempt);
    case VERB_GET_AND_TOUCH:
    case VERB_TOUCH:
        return touch(attempt, expiry_of(attempt));
    case VERB_INCR:
    case VERB_DECR:
        return adjust(attempt);
    case VERB_DELETE:
        return (struct result){.outcome = delete_item(attempt)};
    default:
        return (struct result){.outcome = store(attempt)};
    }
}

static struct history history_of(const struct store *store, const struct item *item) {
    if (!item)
        return (struct history){.expiry = STORE_NEVER};
    return (struct history){item->expiry, store_idle_time(store, item), store_state(item)};
}

static inline struct store_key key_of(struct kw_request *request, const struct command *command) {
    return (struct store_key){kw_request_data(request) + command->key_offset, command->key_size,
                              kw_request_partition(request)};
}

_Static_assert(sizeof(struct store_search) <= KW_HINT_BYTES, "a search must fit in a hint");
_Static_assert(STORE_MAX_WANTED <= KW_MAX_PREFETCHES, "a step must name no more than it may");

size_t command_prefetch(const struct cache *cache, struct kw_request *request,
                        const struct command *command, const void **wanted) {
    if (command->detour.away)
        return 0;
    struct store_key key = key_of(request, command);
    return store_start_search(cache->store, &key, command->verb != VERB_GET,
                              kw_request_hint(request), wanted);
}

const struct item *command_get(const struct cache *cache, struct kw_request *request,
                               const struct command *command) {
    struct store_slot slot;
    slot.key = key_of(request, command);
    store_finish_search(cache->store, kw_request_hint(request), &slot);
    count_retrieval(kw_request_worker_state(request), &slot, false);
    if (slot.item)
        store_mark_fetched(cache->store, slot.item);
    return slot.item;
}

struct result command_run(struct cache *cache, struct kw_request *request,
                          struct command *command) {
    return command_run_on_terms(cache, request, command, (struct terms){0});
}

struct result command_run_on_terms(struct cache *cache, struct kw_request *request,
                                   struct command *command, struct terms terms) {
    if (command->verb == VERB_FLUSH) {
        stats_add(request, STAT_cmd_flush, 1);
        store_flush(cache->store, time_of(cache->store, command->exptime));
        return (struct result){.outcome = OUTCOME_DONE};
    }
    if (command->detour.away) {
        room_continue(cache, request, &command->detour);
        return (struct result){.outcome = OUTCOME_PENDING};
    }

    struct attempt attempt; // not cleared, which would cost as much as the search
    attempt.cache = cache;
    attempt.request = request;
    attempt.command = command;
    attempt.terms = terms;
    attempt.stored_cas = 0;
    attempt.slot.key = key_of(request, command);
    if (terms.key)
        attempt.slot.key.data = terms.key;
    store_finish_search(cache->store, kw_request_hint(request), &attempt.slot);
    struct history before = history_of(cache->store, terms.key ? attempt.slot.item : NULL);
    struct result result = run_on_key(&attempt);
    result.before = before;
    if (attempt.stored_cas)
        result.cas = attempt.stored_cas;
    if (command->detour.claim.held && result.outcome != OUTCOME_PENDING)
        store_drop_claim(cache->store, &command->detour.claim);
    return result;
}
