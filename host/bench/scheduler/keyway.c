// The C scheduler, with what stands around it in a software card: a queue of doorbells before it,
// and the workers' rings behind it.
#include <err.h>
#include <stdlib.h>

#include "base/memory.h"
#include "contender.h"
#include "devices/rings.h"
#include "sched/scheduler.h"

// A burst's submits join the last burst's dones.
enum { RING_ENTRIES = 256, DOORBELLS = 2 * MAX_BURST };

struct worker {
    uint64_t entries[RING_ENTRIES][2];
    uint32_t produced;
    struct kw_ring ring;
};

struct keyway {
    struct contender contender;
    struct kw_scheduler *scheduler;
    unsigned first_tag, worker_count, doorbell_count;
    uint32_t now;
    uint64_t doorbells[DOORBELLS];
    struct worker workers[];
};

static void ring_doorbell(struct keyway *self, struct kw_abi_tag_doorbell fields) {
    self->doorbells[self->doorbell_count++] = kw_abi_tag_doorbell_pack(fields);
}

static void schedule(struct keyway *self) {
    uint32_t now = ++self->now;
    kw_scheduler_doorbells(self->scheduler, self->doorbells, self->doorbell_count, now);
    self->doorbell_count = 0;
    struct kw_packed_dispatch dispatches[MAX_BURST];
    size_t count = kw_scheduler_dispatch(self->scheduler, now, dispatches, MAX_BURST);
    for (size_t i = 0; i < count; i++) {
        struct worker *worker = &self->workers[dispatches[i].worker];
        uint32_t index = worker->produced++;
        uint64_t phase[2], *stored = worker->entries[index % RING_ENTRIES];
        kw_abi_ring_entry_pack(phase, (struct kw_abi_ring_entry){.phase = !(index & RING_ENTRIES)});
        stored[0] = dispatches[i].words[0];
        __atomic_store_n(&stored[1], dispatches[i].words[1] | phase[1], __ATOMIC_RELEASE);
    }
}

static uint32_t run_burst(struct contender *contender, const uint16_t *flows, unsigned count) {
    struct keyway *self = (struct keyway *)contender;
    for (unsigned i = 0; i < count; i++) {
        ring_doorbell(self, (struct kw_abi_tag_doorbell){.op = KW_ABI_TAG_OP_SUBMIT,
                                                         .tag = (uint16_t)(self->first_tag + i),
                                                         .partition = flows[i],
                                                         .access = KW_ABI_ACCESS_WRITE});
    }
    uint32_t seen = 0;
    for (unsigned turn = 0; count > 0 && turn < MAX_TURNS; turn++) {
        schedule(self);
        for (unsigned worker = 0; worker < self->worker_count; worker++) {
            struct kw_ring *ring = &self->workers[worker].ring;
            for (struct kw_abi_ring_entry entry; kw_ring_peek(ring, &entry); count--) {
                kw_ring_advance(ring);
                seen |= 1U << (entry.tag - self->first_tag);
                ring_doorbell(self, (struct kw_abi_tag_doorbell){.op = KW_ABI_TAG_OP_DONE,
                                                                 .tag = entry.tag,
                                                                 .generation = entry.generation});
            }
        }
    }
    return seen;
}

static void finish(struct contender *contender, uint64_t events) {
    struct keyway *self = (struct keyway *)contender;
    schedule(self);
    const uint64_t *counters = kw_scheduler_counters(self->scheduler);
    if (counters[KW_ABI_COUNTER_ID_DISPATCHES] != events ||
        counters[KW_ABI_COUNTER_ID_DONES] != events || counters[KW_ABI_COUNTER_ID_HOST_TAGS_USED])
        errx(1, "the scheduler's counters do not show every event dispatched and done");
    kw_scheduler_destroy(self->scheduler);
    free(self);
}

struct contender *keyway_open(unsigned workers) {
    struct kw_error error;
    struct kw_scheduler_geometry geometry = kw_scheduler_default_geometry();
    geometry.partitions = FLOWS;
    struct keyway *self = kw_allocate_lines(sizeof *self + workers * sizeof *self->workers);
    if (!self)
        errx(1, "out of memory");
    self->scheduler = kw_scheduler_create(geometry, &error);
    if (!self->scheduler)
        errx(1, "%s", error.message);
    self->contender = (struct contender){run_burst, finish};
    self->first_tag = geometry.wire_tags;
    self->worker_count = workers;
    kw_scheduler_set_depth(self->scheduler, MAX_BURST);
    for (unsigned worker = 0; worker < workers; worker++) {
        kw_scheduler_set_worker(self->scheduler, worker, true);
        self->workers[worker].ring = (struct kw_ring){
            .entries = (const uint8_t *)self->workers[worker].entries, .size = RING_ENTRIES};
        for (unsigned flow = worker; flow < FLOWS; flow += workers)
            kw_scheduler_set_home(self->scheduler, flow, worker);
    }
    return &self->contender;
}
