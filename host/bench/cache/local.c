// keyway-memcached's commands, eviction and store, in this process. In place of the runtime, one
// thread grants each lease at once, and runs one background task after each write.
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "apps/memcached/command.h"
#include "target.h"

enum { PARTITIONS = 4096 }; // as on the default card

struct kw_request {
    unsigned partition;
};

static struct cache cache;
static struct counters counters;
static uint8_t data[KEY_SIZE + MAX_VALUE_SIZE];
static uint64_t eviction_leases;
static struct {
    void (*run)(void *context, struct kw_request *request);
    struct kw_request request;
} posted;

const uint8_t *kw_request_data(const struct kw_request *request) {
    (void)request;
    return data;
}

void *kw_request_hint(struct kw_request *request) {
    static struct store_search not_started;
    (void)request;
    return &not_started;
}

unsigned kw_request_partition(const struct kw_request *request) {
    return request->partition;
}

void *kw_request_worker_state(const struct kw_request *request) {
    (void)request;
    return &counters;
}

void kw_resubmit(struct kw_request *request, unsigned partition, enum kw_access access) {
    (void)access;
    request->partition = partition;
    eviction_leases++;
}

bool kw_post(struct kw_server *server, unsigned partition, enum kw_access access,
             void (*task)(void *context, struct kw_request *request)) {
    (void)server, (void)access;
    if (posted.run)
        return false;
    posted.run = task;
    posted.request.partition = partition;
    eviction_leases++;
    return true;
}

static void run_posted(void) {
    void (*task)(void *, struct kw_request *) = posted.run;
    struct kw_request request = posted.request;
    posted.run = NULL;
    if (task)
        task(&cache, &request);
}

static struct result run(enum verb verb, const struct access *access) {
    memcpy(data, access->key, KEY_SIZE);
    struct kw_request request = {XXH3_64bits(data, KEY_SIZE) % PARTITIONS};
    struct command command = {.verb = verb, .key_size = KEY_SIZE};
    if (verb == VERB_SET) {
        command.value_offset = KEY_SIZE;
        command.value_size = access->value_size;
    }
    struct result result;
    do
        result = command_run(&cache, &request, &command);
    while (result.outcome == OUTCOME_PENDING);
    return result;
}

static void get(struct access *accesses, size_t count) {
    for (struct access *access = accesses; access < accesses + count; access++) {
        const struct item *item = run(VERB_GET, access).item;
        if (item && item->value_size != access->value_size)
            errx(EXIT_FAILURE, "%s has the wrong value", access->key);
        access->hit = item;
    }
}

static void set(const struct access *access) {
    if (run(VERB_SET, access).outcome != OUTCOME_DONE)
        errx(EXIT_FAILURE, "%s was not stored", access->key);
    run_posted();
}

static void report(void) {
    printf("evictions %" PRIu64 "\n", RELAXED_LOAD(counters.values[STAT_evictions]));
    printf("eviction_leases %" PRIu64 "\n", eviction_leases);
    // Not getrusage, whose peak may be that of the process that started this one.
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        err(EXIT_FAILURE, "/proc/self/status");
    for (char line[256]; fgets(line, sizeof line, status);) {
        if (!strncmp(line, "VmHWM:", strlen("VmHWM:")))
            printf("peak_kb %lu\n", strtoul(line + strlen("VmHWM:"), NULL, 10));
    }
    fclose(status);
}

struct target local_open(uint64_t limit) {
    cache.settings = (struct settings){.memory_limit = limit, .max_value_size = MAX_VALUE_SIZE};
    cache.store = store_create(limit, PARTITIONS);
    if (!cache.store)
        err(EXIT_FAILURE, "cannot allocate the cache");
    return (struct target){get, set, report};
}
