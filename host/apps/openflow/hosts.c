#include "hosts.h"

#include <stdlib.h>

enum { MIN_CAPACITY = 16 };

// The key's slot, or the empty one where it belongs.
static struct host *probe(const struct hosts *hosts, uint64_t key) {
    uint64_t hash = key * hosts->seed;
    hash = (hash ^ hash >> 32) * hosts->seed;
    for (size_t at = hash >> 32;; at++) {
        struct host *slot = &hosts->slots[at & (hosts->capacity - 1)];
        if (slot->key == key || slot->key == 0)
            return slot;
    }
}

struct host *hosts_find(const struct hosts *hosts, uint64_t key, uint32_t now) {
    struct host *host = hosts->capacity > 0 ? probe(hosts, key) : NULL;
    return host && host->expiry > now ? host : NULL;
}

// Drops the expired hosts, and sizes the table for the others and as many again.
static bool rebuild(struct hosts *hosts, uint32_t now) {
    struct hosts fresh = *hosts;
    fresh.used = 0;
    for (size_t i = 0; i < hosts->capacity; i++)
        fresh.used += hosts->slots[i].expiry > now;
    size_t room = 2 * fresh.used < hosts->limit ? 2 * fresh.used : hosts->limit;
    for (fresh.capacity = MIN_CAPACITY; fresh.capacity < 2 * room;)
        fresh.capacity *= 2;
    fresh.slots = calloc(fresh.capacity, sizeof *fresh.slots);
    if (!fresh.slots)
        return false;
    for (size_t i = 0; i < hosts->capacity; i++)
        if (hosts->slots[i].expiry > now)
            *probe(&fresh, hosts->slots[i].key) = hosts->slots[i];
    free(hosts->slots);
    *hosts = fresh;
    return true;
}

static bool make_room(struct hosts *hosts, uint32_t now) {
    if (hosts->used < hosts->limit)
        return 2 * hosts->used < hosts->capacity || rebuild(hosts, now);
    if (now < hosts->next_purge)
        return false;
    hosts->next_purge = now + 1;
    return rebuild(hosts, now) && hosts->used < hosts->limit;
}

struct host *hosts_add(struct hosts *hosts, uint64_t key, uint32_t now) {
    struct host *host = hosts->capacity > 0 ? probe(hosts, key) : NULL;
    if (host && host->key == key)
        return host;
    if (!make_room(hosts, now))
        return NULL;
    hosts->used++;
    host = probe(hosts, key);
    host->key = key;
    return host;
}

void hosts_forget_port(struct hosts *hosts, uint32_t port) {
    for (size_t i = 0; i < hosts->capacity; i++)
        if (hosts->slots[i].port == port)
            hosts->slots[i].expiry = 0;
    hosts->next_purge = 0;
}

void hosts_clear(struct hosts *hosts) {
    free(hosts->slots);
    *hosts = (struct hosts){.limit = hosts->limit, .seed = hosts->seed};
}
