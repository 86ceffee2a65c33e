#include "switches.h"

#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

struct partition {
    struct datapath *first;
    _Atomic uint32_t sweep_at; // no switch here expires sooner; 0 if there is none
};

uint32_t clock_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec;
}

bool switches_open(struct switches *switches, struct kw_server *server) {
    switches->server = server;
    if (getrandom(&switches->seed, sizeof switches->seed, 0) != sizeof switches->seed) {
        kw_fail(server, "cannot read random bytes to seed the MAC tables");
        return false;
    }
    switches->seed |= 1;
    switches->partition_count = kw_partition_count(server);
    switches->partitions = calloc(switches->partition_count, sizeof *switches->partitions);
    if (!switches->partitions)
        kw_fail(server, "out of memory");
    return switches->partitions != NULL;
}

static void forget_expired(struct switches *switches, struct partition *partition, uint32_t now) {
    uint32_t soonest = 0;
    for (struct datapath **link = &partition->first; *link;) {
        struct datapath *datapath = *link;
        if (datapath->expiry > now) {
            soonest = soonest && soonest < datapath->expiry ? soonest : datapath->expiry;
            link = &datapath->next;
        } else {
            *link = datapath->next;
            hosts_clear(&datapath->hosts);
            free(datapath);
            switches->count--;
        }
    }
    partition->sweep_at = soonest;
}

void switches_close(struct switches *switches) {
    for (unsigned i = 0; i < switches->partition_count; i++)
        forget_expired(switches, &switches->partitions[i], UINT32_MAX);
    free(switches->partitions);
}

static struct datapath *add(struct switches *switches, struct partition *partition, uint64_t id) {
    unsigned count = switches->count;
    do {
        if (count >= switches->max_switches)
            return NULL;
    } while (!atomic_compare_exchange_weak(&switches->count, &count, count + 1));
    struct datapath *datapath = malloc(sizeof *datapath);
    if (!datapath) {
        switches->count--;
        return NULL;
    }
    *datapath = (struct datapath){
        .next = partition->first,
        .id = id,
        .hosts = {.limit = switches->max_hosts, .seed = switches->seed},
    };
    partition->first = datapath;
    return datapath;
}

struct datapath *switches_hear(struct switches *switches, unsigned partition, uint64_t id,
                               bool may_add, uint32_t now) {
    struct partition *home = &switches->partitions[partition];
    struct datapath *datapath = home->first;
    while (datapath && datapath->id != id)
        datapath = datapath->next;
    if (!datapath && may_add)
        datapath = add(switches, home, id);
    if (!datapath)
        return NULL;
    datapath->expiry = now + switches->age_seconds;
    if (home->sweep_at == 0)
        home->sweep_at = datapath->expiry;
    return datapath;
}

void switches_sweep(struct switches *switches, unsigned partition) {
    forget_expired(switches, &switches->partitions[partition], clock_seconds());
}

void switches_post_sweeps(struct switches *switches,
                          void (*sweep)(void *context, struct kw_request *request)) {
    uint32_t now = clock_seconds();
    for (unsigned i = 0; i < switches->partition_count; i++) {
        uint32_t due = switches->partitions[i].sweep_at;
        if (due != 0 && due <= now && !kw_post(switches->server, i, KW_WRITE, sweep))
            return; // the rest are still due at the next tick
    }
}
