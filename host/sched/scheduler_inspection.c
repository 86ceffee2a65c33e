// What the scheduler shows of its tables.
#include "sched/scheduler_state.h"

struct kw_partition_state kw_scheduler_inspect_partition(const struct kw_scheduler *scheduler,
                                                         unsigned first) {
    for (unsigned number = first; number < scheduler->geometry.partitions; number++) {
        const struct kw_partition_row *row = &scheduler->partitions[number];
        unsigned parked = 0;
        for (uint32_t tag = row->parked.head; tag != KW_LIST_END; tag = scheduler->tags[tag].next)
            parked++;
        if (row->holders == 0 && parked == 0)
            continue;
        return (struct kw_partition_state){
            .number = number,
            .holders = row->holders,
            .writers = row->writers,
            .home = row->home,
            .owner = row->owner,
            .spread = row->holders > 0 && row->spread,
            .loose = row->loose,
            .woken = row->woken,
            .parked = parked,
            .head = parked > 0 ? row->parked.head : 0,
        };
    }
    return (struct kw_partition_state){.number = scheduler->geometry.partitions};
}

struct kw_parked_state kw_scheduler_inspect_parked(const struct kw_scheduler *scheduler,
                                                   unsigned tag) {
    if (tag >= scheduler->geometry.wire_tags + scheduler->geometry.host_tags)
        return (struct kw_parked_state){0};
    const struct kw_tag_row *row = &scheduler->tags[tag];
    struct kw_abi_ring_entry claim = kw_abi_ring_entry_unpack(row->entry);
    return (struct kw_parked_state){
        .partition = claim.partition,
        .class_id = claim.class_id,
        .access = (enum kw_abi_access)claim.access,
        .suspendable = claim.suspendable,
        .next = row->next == KW_LIST_END ? tag : row->next,
    };
}

struct kw_worker_state kw_scheduler_inspect_worker(const struct kw_scheduler *scheduler,
                                                   unsigned worker) {
    if (worker >= scheduler->geometry.workers)
        return (struct kw_worker_state){0};
    return (struct kw_worker_state){
        .outstanding = scheduler->workers.outstanding[worker],
        .active = scheduler->active >> worker & 1,
        .asleep = scheduler->workers.asleep >> worker & 1,
        .has_credit = scheduler->workers.credit >> worker & 1,
    };
}

unsigned kw_scheduler_backlog(const struct kw_scheduler *scheduler) {
    unsigned queued = (unsigned)scheduler->counters[KW_ABI_COUNTER_ID_QUEUED];
    return queued > scheduler->parked_wire_tags ? queued - scheduler->parked_wire_tags : 0;
}
