// The card's scheduler in C: the same decisions, taken one at a time. docs/abi.md gives the rules.
//
// One thread uses it, and it allocates nothing after it is created. The caller feeds it arrivals
// and doorbells, and pulls dispatches. Times are in ticks of KW_ABI_TICK_NS, and wrap.
#pragma once

#include "base/error.h"
#include "devices/inspection.h"
#include "sched/policy.h"

#ifdef __cplusplus
extern "C" {
#endif

struct kw_scheduler_geometry {
    unsigned workers, partitions, classes, wire_tags, host_tags;
};

// The most wire tags that one class may hold, that may park on one partition, and that may park.
struct kw_scheduler_limits {
    unsigned class_limit, partition_limit, parked_limit;
};

// A request from the wire. Its class, partition and access must be in range.
struct kw_arrival {
    struct kw_scheduler_claim claim;
    uint16_t payload_length;
    uint8_t payload_offset;
};

struct kw_dispatch {
    unsigned worker;
    struct kw_abi_ring_entry entry; // without a phase
};

// A dispatch whose entry is ready for a ring, but for its phase.
struct kw_packed_dispatch {
    uint64_t words[2];
    unsigned worker;
};

// What became of a candidate.
enum kw_step {
    KW_STEP_IDLE, // there was none, or no worker has credit
    KW_STEP_DISPATCHED,
    KW_STEP_PARKED,  // or it was woken in vain, and stays parked
    KW_STEP_DROPPED, // a limit on parking refused it, and its tag is free
};

#define KW_NO_TAG (-1)

struct kw_scheduler;

// The geometry of the default card.
struct kw_scheduler_geometry kw_scheduler_default_geometry(void);

// As a card after reset: the lease policy, the registers' depth and limits, class weights of 1,
// every home on worker 0, and no worker active. Null, with `error` set, on failure.
struct kw_scheduler *kw_scheduler_create(struct kw_scheduler_geometry geometry,
                                         struct kw_error *error);
void kw_scheduler_destroy(struct kw_scheduler *scheduler);

// Any setting may change under traffic. As on the card, one for a worker, partition or class that
// is out of range is ignored.
void kw_scheduler_set_policy(struct kw_scheduler *scheduler, const struct kw_policy *policy);
void kw_scheduler_set_depth(struct kw_scheduler *scheduler, unsigned depth);
void kw_scheduler_set_limits(struct kw_scheduler *scheduler, struct kw_scheduler_limits limits);
void kw_scheduler_set_worker(struct kw_scheduler *scheduler, unsigned worker, bool active);
void kw_scheduler_set_asleep(struct kw_scheduler *scheduler, unsigned worker, bool asleep);
void kw_scheduler_set_home(struct kw_scheduler *scheduler, unsigned partition, unsigned worker);
// The weight is in proportion to the reciprocal of the class's SLO.
void kw_scheduler_set_class(struct kw_scheduler *scheduler, unsigned class_id, uint16_t weight,
                            bool requeue_head);

// Queues the request and returns its wire tag, or counts a drop and returns KW_NO_TAG.
int kw_scheduler_arrive(struct kw_scheduler *scheduler, const struct kw_arrival *arrival,
                        uint32_t now);
// Takes a packed kw_abi_tag_doorbell. False if it is bad, and so only counted.
bool kw_scheduler_doorbell(struct kw_scheduler *scheduler, uint64_t doorbell, uint32_t now);

// Decides one candidate. All of `dispatch` is set if it is dispatched, and otherwise only its tag.
enum kw_step kw_scheduler_step(struct kw_scheduler *scheduler, uint32_t now,
                               struct kw_dispatch *dispatch);
// Steps until a request is dispatched. False if none can be.
bool kw_scheduler_next(struct kw_scheduler *scheduler, uint32_t now, struct kw_dispatch *dispatch);

// The same in bursts, which cost much less for each request.
void kw_scheduler_doorbells(struct kw_scheduler *scheduler, const uint64_t *doorbells, size_t count,
                            uint32_t now);
// Returns the number of dispatches, which is under `most` only if no more can be made.
size_t kw_scheduler_dispatch(struct kw_scheduler *scheduler, uint32_t now,
                             struct kw_packed_dispatch *dispatches, size_t most);

// The live counters, by kw_abi_counter_id. Every arrival counts in `frames_in`.
const uint64_t *kw_scheduler_counters(const struct kw_scheduler *scheduler);
// Writes each partition's count of requests since the last snapshot, and starts again from zero.
void kw_scheduler_snapshot(struct kw_scheduler *scheduler, uint16_t *counts);

// As the inspect operations of a device. A number that is out of range shows zeros.
struct kw_partition_state kw_scheduler_inspect_partition(const struct kw_scheduler *scheduler,
                                                         unsigned first);
struct kw_parked_state kw_scheduler_inspect_parked(const struct kw_scheduler *scheduler,
                                                   unsigned tag);
struct kw_worker_state kw_scheduler_inspect_worker(const struct kw_scheduler *scheduler,
                                                   unsigned worker);
// About how many requests from the wire wait for a worker, rather than for a lease.
unsigned kw_scheduler_backlog(const struct kw_scheduler *scheduler);

#ifdef __cplusplus
}
#endif
