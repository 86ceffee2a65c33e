// One switch's MAC table. Times are in seconds.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct host {
    uint64_t key; // a VLAN and an address; never 0
    uint32_t port;
    uint32_t expiry; // from then on the host is unknown, though it may keep its slot
};

// Open addressing, at most half full. Zeroed but for `limit` and `seed`, it is empty.
struct hosts {
    struct host *slots;
    size_t capacity, used, limit;
    uint64_t seed;       // secret and odd, so that senders cannot choose addresses that collide
    uint32_t next_purge; // a full table is searched for expired hosts once a second
};

// Null if the host is unknown.
struct host *hosts_find(const struct hosts *hosts, uint64_t key, uint32_t now);
// A slot for an unknown host, for the caller to fill. Null if the table or memory is full.
struct host *hosts_add(struct hosts *hosts, uint64_t key, uint32_t now);
void hosts_forget_port(struct hosts *hosts, uint32_t port);
void hosts_clear(struct hosts *hosts);
