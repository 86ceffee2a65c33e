#include "runtime/metrics/sampler.h"

#include <sys/param.h>

#include "runtime/metrics/hot.h"

// The gap between samples is what a worker serves in this long, up to a limit.
#define PERIOD_NS (10 * KW_MILLISECOND)
#define MAX_MEAN_GAP 128U

static bool is_full(const struct kw_ring *ring, uint32_t ahead) {
    struct kw_ring place = *ring;
    struct kw_abi_ring_entry entry;
    place.consumed += ahead;
    return kw_ring_peek(&place, &entry);
}

static uint32_t backlog_of(const struct kw_ring *ring) {
    uint32_t least = 0, most = 0;
    for (; most < ring->size && is_full(ring, most); most = 2 * most + 1)
        least = most + 1;
    for (most = MIN(most, ring->size); least < most;) {
        uint32_t middle = (least + most) / 2;
        if (is_full(ring, middle))
            least = middle + 1;
        else
            most = middle;
    }
    return least;
}

// At random, so that no period in the traffic can hide from it.
static uint32_t draw_skips(struct kw_sampler *sampler) {
    sampler->random = sampler->random * 1664525 + 1013904223;
    return (uint32_t)((uint64_t)sampler->random * (2 * sampler->mean_gap - 1) >> 32);
}

// The gap also spans a burst, however rare those are, or only their first requests would be seen.
static void aim(struct kw_sampler *sampler, const struct kw_ring *ring, uint64_t now) {
    uint32_t backlog = backlog_of(ring);
    uint64_t in_period = sampler->weight * PERIOD_NS / (now - sampler->aimed_at + 1);
    uint64_t gap = MAX(MAX(in_period, backlog + 1), sampler->mean_gap * 3 / 4);
    sampler->mean_gap = (uint32_t)MIN(gap, MAX_MEAN_GAP);

    struct kw_ring place = *ring;
    place.consumed += backlog + draw_skips(sampler);
    size_t offset = (size_t)(place.consumed & (ring->size - 1)) * KW_ABI_RING_ENTRY_BYTES;
    sampler->watched = (const uint64_t *)(ring->entries + offset) + 1;
    sampler->empty_phase = place.consumed & ring->size ? kw_sampler_phase_bit() : 0;
    sampler->weight = place.consumed - sampler->position;
    sampler->position = place.consumed;
    sampler->seen_at = 0;
    sampler->aimed_at = now;
}

void kw_sampler_start(struct kw_sampler *sampler, const struct kw_runner *runner) {
    sampler->position = runner->ring->consumed - 1;
    sampler->weight = 0;
    sampler->random = runner->ring->number;
    aim(sampler, runner->ring, kw_now());
}

static bool lies_in(const void *part, size_t part_size, const void *whole, size_t size) {
    size_t offset = (uintptr_t)part - (uintptr_t)whole;
    return offset <= size && part_size <= size - offset;
}

// A framer's key may have been anywhere, and a resubmit may have left it behind.
static bool has_key(const struct kw_request *request, const struct kw_server *server,
                    unsigned partition) {
    const struct kw_frame *frame = &request->frame;
    if (!lies_in(frame->key, frame->key_size, request->data, frame->size) &&
        !lies_in(frame->key, frame->key_size, frame->note, sizeof frame->note))
        return false;
    if (frame->flags & KW_FRAME_BY_PARTITION)
        return frame->partition == partition;
    return frame->key && kw_partition_of(server, frame->key, frame->key_size) == partition;
}

static void note_partition(const struct kw_sampler *sampler, const struct kw_runner *runner,
                           const struct kw_request *request, uint64_t now) {
    const struct kw_server *server = runner->server;
    // Such a datagram is about to be resubmitted.
    if (server->by_key && kw_transaction_size(&request->transaction) == 0 &&
        !kw_grant_covers(runner->entry, &request->claim))
        return;
    unsigned partition = server->by_key ? runner->entry->partition : request->claim.partition;
    const void *key = has_key(request, server, partition) ? request->frame.key : NULL;
    kw_hot_add(server->hot, partition, sampler->weight, key, request->frame.key_size, now);
}

void kw_sampler_begin(struct kw_sampler *sampler, const struct kw_runner *runner,
                      const struct kw_request *request) {
    const struct kw_abi_ring_entry *entry = runner->entry;
    uint64_t now = kw_now();
    if (runner->ring->consumed - 1 != sampler->position) {
        aim(sampler, runner->ring, now);
        return;
    }
    sampler->requests_before = kw_counter_read(runner->counters, KW_COUNT_REQUESTS);
    if (entry->resumed)
        return;
    kw_delays_add(&sampler->delays[KW_RING_DELAY][entry->class_id],
                  (now - sampler->seen_at) / KW_ABI_TICK_NS, sampler->weight);
    if (request && request->claim.access != KW_ABI_ACCESS_NONE)
        note_partition(sampler, runner, request, now);
}

void kw_sampler_end(struct kw_sampler *sampler, const struct kw_runner *runner) {
    const struct kw_abi_ring_entry *entry = runner->entry;
    uint64_t now = kw_now();
    if (kw_counter_read(runner->counters, KW_COUNT_REQUESTS) != sampler->requests_before)
        kw_delays_add(&sampler->delays[KW_LATENCY][entry->class_id],
                      entry->waited + (now - sampler->seen_at) / KW_ABI_TICK_NS, sampler->weight);
    aim(sampler, runner->ring, now);
}
