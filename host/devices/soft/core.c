// The software card's core: doorbells in, ring entries and interrupts out.
#include <sched.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "devices/snapshot.h"
#include "devices/soft/card.h"

// A cell of the queue holds a value, its kind, and a bit that changes with each lap.
enum kind { TAG_DOORBELL, SET_DEPTH, SET_HOME, SET_WORKER, SET_CLASS, TAKE_SNAPSHOT };
#define KIND_SHIFT 60
#define VALUE_MASK ((UINT64_C(1) << KIND_SHIFT) - 1)
#define LAP_BIT (UINT64_C(1) << 63)
// Every writer reads `room`, so it moves seldom.
#define ROOM_STEP (KW_SOFT_QUEUE / 4)
#define BURST 64

static uint32_t ticks(const struct kw_soft *card) {
    return (uint32_t)(card->now / KW_ABI_TICK_NS);
}

static uint64_t lap_bit(uint64_t ticket) {
    return ticket & KW_SOFT_QUEUE ? 0 : LAP_BIT;
}

// ---- Interrupts ----

// The reader arms and then looks at the ring; the holder writes the ring and then comes here. Both
// modify `armed`, so whichever is second sees what the other did.
static void interrupt(struct kw_soft *card, unsigned word, uint64_t rings) {
    uint64_t due = atomic_fetch_and(&card->armed[word], ~rings) & rings;
    for (; due; due &= due - 1) {
        atomic_fetch_add_explicit(&card->interrupts_raised, 1, memory_order_relaxed);
        eventfd_write(card->interrupts[word * 64 + (unsigned)__builtin_ctzll(due)], 1);
    }
}

static uint64_t ring_bit(unsigned ring) {
    return UINT64_C(1) << ring % 64;
}

static uint32_t produced(const struct kw_soft *card, unsigned ring) {
    return atomic_load_explicit(&card->produced[ring], memory_order_relaxed);
}

static void arm(struct kw_soft *card, unsigned ring, uint16_t consumed) {
    atomic_fetch_or(&card->armed[ring / 64], ring_bit(ring));
    if ((uint16_t)produced(card, ring) != consumed)
        interrupt(card, ring / 64, ring_bit(ring));
}

static void disarm(struct kw_device *device, unsigned ring) {
    atomic_fetch_and(&kw_soft_of(device)->armed[ring / 64], ~ring_bit(ring));
}

void kw_soft_wake(struct kw_soft *card) {
    if (atomic_load(&card->asleep) && atomic_exchange(&card->asleep, false))
        eventfd_write(card->wake_event, 1);
}

// ---- What the holder does ----

// `words` are a packed entry with no phase.
static inline void write_entry(struct kw_soft *card, unsigned ring, const uint64_t words[2]) {
    uint32_t index = produced(card, ring), size = card->device.ring_entries;
    size_t at = (size_t)ring * size + (index & (size - 1));
    uint64_t *stored = (uint64_t *)(card->device.rings + at * KW_ABI_RING_ENTRY_BYTES), phase[2];
    kw_abi_ring_entry_pack(phase, (struct kw_abi_ring_entry){.phase = (index & size) == 0});
    atomic_store_explicit(&card->produced[ring], index + 1, memory_order_relaxed);
    stored[0] = words[0];
    __atomic_store_n(&stored[1], words[1] | phase[1], __ATOMIC_RELEASE);
}

static void write_snapshot(struct kw_soft *card, uint32_t number) {
    struct kw_device *device = &card->device;
    uint16_t *counts = (uint16_t *)(device->snapshots + number % 2 * kw_snapshot_bytes(device));
    kw_scheduler_snapshot(card->scheduler, counts);
    __atomic_store_n((uint64_t *)(counts + device->partitions), number, __ATOMIC_RELEASE);
}

static void apply_setting(struct kw_soft *card, enum kind kind, uint32_t value) {
    struct kw_reg_set_home home = kw_reg_set_home_unpack(value);
    struct kw_reg_set_worker worker = kw_reg_set_worker_unpack(value);
    struct kw_reg_set_class class = kw_reg_set_class_unpack(value);
    if (kind == SET_DEPTH)
        kw_scheduler_set_depth(card->scheduler, card->depth = value);
    else if (kind == SET_HOME)
        kw_scheduler_set_home(card->scheduler, home.partition, home.worker);
    else if (kind == SET_WORKER)
        kw_scheduler_set_worker(card->scheduler, worker.worker, worker.active);
    else if (kind == SET_CLASS)
        kw_scheduler_set_class(card->scheduler, class.class_id, class.weight, class.requeue_head);
    else
        write_snapshot(card, value);
}

// Stops at the first cell that is not written yet, or after a lap.
static void take_doorbells(struct kw_soft *card) {
    uint64_t first = atomic_load_explicit(&card->taken, memory_order_relaxed), ticket = first;
    uint64_t burst[BURST];
    size_t count = 0;
    for (;; ticket++) {
        uint64_t cell =
            atomic_load_explicit(&card->queue[ticket % KW_SOFT_QUEUE], memory_order_acquire);
        if ((cell & LAP_BIT) != lap_bit(ticket))
            break;
        enum kind kind = (enum kind)((cell & ~LAP_BIT) >> KIND_SHIFT);
        if (kind == TAG_DOORBELL)
            burst[count++] = cell & VALUE_MASK;
        if (count == BURST || kind != TAG_DOORBELL) {
            kw_scheduler_doorbells(card->scheduler, burst, count, ticks(card));
            count = 0;
        }
        if (kind != TAG_DOORBELL)
            apply_setting(card, kind, (uint32_t)cell);
    }
    kw_scheduler_doorbells(card->scheduler, burst, count, ticks(card));
    atomic_store_explicit(&card->taken, ticket, memory_order_relaxed);
    if (ticket / ROOM_STEP != first / ROOM_STEP)
        atomic_store_explicit(&card->room, ticket + KW_SOFT_QUEUE, memory_order_release);
}

bool kw_soft_has_doorbells(const struct kw_soft *card) {
    uint64_t ticket = atomic_load_explicit(&card->taken, memory_order_relaxed);
    uint64_t cell =
        atomic_load_explicit(&card->queue[ticket % KW_SOFT_QUEUE], memory_order_relaxed);
    return (cell & LAP_BIT) == lap_bit(ticket);
}

static bool seize(struct kw_soft *card, uint64_t now) {
    if (atomic_exchange_explicit(&card->held, true, memory_order_acquire))
        return false;
    card->now = now > card->now ? now : card->now;
    take_doorbells(card);
    return true;
}

bool kw_soft_try_hold(struct kw_soft *card) {
    return atomic_load_explicit(&card->askers, memory_order_relaxed) == 0 &&
           seize(card, card->engine.now);
}

static void note_sleepers(struct kw_soft *card) {
    uint64_t sleepers = atomic_load_explicit(&card->armed[0], memory_order_relaxed);
    for (uint64_t changed = sleepers ^ card->sleepers; changed; changed &= changed - 1) {
        unsigned worker = kw_first_worker(changed);
        kw_scheduler_set_asleep(card->scheduler, worker, sleepers >> worker & 1);
    }
    card->sleepers = sleepers;
}

// Returns the workers that it gave something to. The tags bound it.
static uint64_t dispatch(struct kw_soft *card) {
    uint64_t given = 0;
    uint32_t now = ticks(card);
    note_sleepers(card);
    for (size_t count = BURST; count == BURST;) {
        struct kw_packed_dispatch burst[BURST];
        count = kw_scheduler_dispatch(card->scheduler, now, burst, BURST);
        for (size_t i = 0; i < count; i++) {
            write_entry(card, burst[i].worker, burst[i].words);
            given |= ring_bit(burst[i].worker);
        }
    }
    return given;
}

bool kw_soft_let_go(struct kw_soft *card) {
    uint64_t given = dispatch(card);
    bool slow = card->has_new_slow_frames;
    card->has_new_slow_frames = false;
    atomic_store_explicit(&card->backlog, kw_scheduler_backlog(card->scheduler),
                          memory_order_relaxed);
    atomic_store_explicit(&card->held, false, memory_order_release);
    if (given)
        interrupt(card, 0, given);
    if (slow)
        interrupt(card, KW_SOFT_SLOW_RING / 64, ring_bit(KW_SOFT_SLOW_RING));
    return given != 0;
}

void kw_soft_arrive(struct kw_soft *card, const struct kw_parsed *parsed, const void *bytes,
                    size_t size) {
    struct kw_arrival arrival = {
        .claim = {parsed->partition, parsed->class_id, parsed->access, parsed->suspendable},
        .payload_length = parsed->payload_length,
        .payload_offset = parsed->payload_offset,
    };
    int tag = kw_scheduler_arrive(card->scheduler, &arrival, ticks(card));
    if (tag != KW_NO_TAG)
        memcpy(kw_slot(&card->device, (unsigned)tag), bytes, size);
}

void kw_soft_drop(struct kw_soft *card, enum kw_abi_counter_id reason) {
    card->unscheduled[KW_ABI_COUNTER_ID_FRAMES_IN]++;
    card->unscheduled[reason]++;
}

void kw_soft_pass_slowly(struct kw_soft *card, const void *bytes, size_t size) {
    uint16_t index = (uint16_t)produced(card, KW_SOFT_SLOW_RING);
    uint16_t released = atomic_load_explicit(&card->slow_released, memory_order_acquire);
    if ((uint16_t)(index - released) >= card->device.slow_slots) {
        kw_soft_drop(card, KW_ABI_COUNTER_ID_DROP_SLOW_FULL);
        return;
    }
    card->unscheduled[KW_ABI_COUNTER_ID_FRAMES_IN]++;
    card->unscheduled[KW_ABI_COUNTER_ID_SLOW_FRAMES]++;
    uint16_t slot = (uint16_t)(index & (card->device.slow_slots - 1));
    memcpy(kw_slow_slot(&card->device, slot), bytes, size);
    uint64_t words[2];
    kw_abi_ring_entry_pack(
        words, (struct kw_abi_ring_entry){.tag = slot, .payload_length = (uint16_t)size});
    write_entry(card, KW_SOFT_SLOW_RING, words);
    card->has_new_slow_frames = true;
}

// ---- Doorbells and settings ----

// The engine may be on this very thread, so the writer empties the queue itself.
__attribute__((cold)) static void make_room(struct kw_soft *card, uint64_t ticket) {
    for (;;) {
        if (seize(card, kw_now()))
            kw_soft_let_go(card);
        if (ticket < atomic_load_explicit(&card->room, memory_order_acquire))
            return;
        sched_yield();
    }
}

static inline void post(struct kw_device *device, enum kind kind, uint64_t value) {
    struct kw_soft *card = kw_soft_of(device);
    uint64_t ticket = atomic_fetch_add(&card->tickets, 1);
    if (ticket >= atomic_load_explicit(&card->room, memory_order_acquire))
        make_room(card, ticket);
    atomic_store_explicit(&card->queue[ticket % KW_SOFT_QUEUE],
                          lap_bit(ticket) | (uint64_t)kind << KIND_SHIFT | (value & VALUE_MASK),
                          memory_order_release);
    kw_soft_wake(card);
}

static void tag_doorbell(struct kw_device *device, uint64_t doorbell) {
    post(device, TAG_DOORBELL, doorbell);
}

static void set_depth(struct kw_device *device, unsigned depth) {
    post(device, SET_DEPTH, depth);
}

static void set_home(struct kw_device *device, unsigned partition, unsigned worker) {
    struct kw_reg_set_home home = {(uint16_t)partition, (uint8_t)worker};
    post(device, SET_HOME, kw_reg_set_home_pack(home));
}

static void set_worker(struct kw_device *device, unsigned worker, bool active) {
    struct kw_reg_set_worker command = {.worker = (uint8_t)worker, .active = active};
    post(device, SET_WORKER, kw_reg_set_worker_pack(command));
}

static void set_class(struct kw_device *device, struct kw_reg_set_class command) {
    post(device, SET_CLASS, kw_reg_set_class_pack(command));
}

static void take_snapshot(struct kw_device *device, uint32_t number) {
    post(device, TAKE_SNAPSHOT, number);
}

static bool may_release(const struct kw_soft *card, struct kw_abi_ring_doorbell bell) {
    uint16_t released = atomic_load_explicit(&card->slow_released, memory_order_relaxed);
    return bell.ring == KW_SOFT_SLOW_RING &&
           (uint16_t)(bell.index - released) <= (uint16_t)(produced(card, bell.ring) - released);
}

static void ring_doorbell(struct kw_device *device, uint64_t doorbell) {
    struct kw_soft *card = kw_soft_of(device);
    struct kw_abi_ring_doorbell bell = kw_abi_ring_doorbell_unpack(doorbell);
    if (bell.op == KW_ABI_RING_OP_TRANSMIT && bell.ring < KW_SOFT_RINGS) {
        atomic_store_explicit(&card->tx[bell.ring].rung, bell.index, memory_order_release);
        atomic_fetch_or(&card->transmitting[bell.ring / 64], ring_bit(bell.ring));
        kw_soft_wake(card);
    } else if (bell.op == KW_ABI_RING_OP_ARM && bell.ring < KW_SOFT_RINGS) {
        arm(card, bell.ring, bell.index);
    } else if (bell.op == KW_ABI_RING_OP_RELEASE && may_release(card, bell)) {
        atomic_store_explicit(&card->slow_released, bell.index, memory_order_release);
    } else {
        atomic_fetch_add_explicit(&card->bad_ring_doorbells, 1, memory_order_relaxed);
    }
}

// ---- Questions ----

// Holds the core once it has taken every doorbell rung so far, and has decided what it can.
static struct kw_soft *ask(struct kw_device *device) {
    struct kw_soft *card = kw_soft_of(device);
    uint64_t rung = atomic_load(&card->tickets);
    atomic_fetch_add(&card->askers, 1);
    while (!seize(card, kw_now()))
        sched_yield();
    atomic_fetch_sub(&card->askers, 1);
    // Another thread has a ticket, and is about to write its cell.
    while (atomic_load_explicit(&card->taken, memory_order_relaxed) < rung) {
        sched_yield();
        take_doorbells(card);
    }
    uint64_t given = dispatch(card);
    if (given)
        interrupt(card, 0, given);
    note_sleepers(card);
    return card;
}

static bool answered(struct kw_soft *card) {
    kw_soft_let_go(card);
    return true;
}

static void synchronise(struct kw_device *device) {
    answered(ask(device));
}

static void set_policy(struct kw_device *device, enum kw_abi_policy policy) {
    struct kw_soft *card = ask(device);
    card->policy = kw_policies[policy];
    kw_scheduler_set_policy(card->scheduler, card->policy);
    answered(card);
}

static void read_counters(struct kw_device *device, uint64_t counters[KW_ABI_COUNTER_ID_COUNT]) {
    struct kw_soft *card = ask(device);
    const uint64_t *scheduled = kw_scheduler_counters(card->scheduler);
    for (unsigned id = 0; id < KW_ABI_COUNTER_ID_COUNT; id++)
        counters[id] = scheduled[id] + card->unscheduled[id];
    counters[KW_ABI_COUNTER_ID_BAD_RING_DOORBELLS] = card->bad_ring_doorbells;
    counters[KW_ABI_COUNTER_ID_INTERRUPTS] = card->interrupts_raised;
    counters[KW_ABI_COUNTER_ID_TX_FRAMES] = card->tx_frames;
    counters[KW_ABI_COUNTER_ID_TX_ERRORS] = card->tx_errors;
    answered(card);
}

static bool inspect_scheduling(struct kw_device *device, struct kw_scheduling_state *state) {
    struct kw_soft *card = ask(device);
    *state = (struct kw_scheduling_state){card->depth, card->policy->card_policy};
    return answered(card);
}

static bool inspect_partition(struct kw_device *device, unsigned first,
                              struct kw_partition_state *state) {
    struct kw_soft *card = ask(device);
    *state = kw_scheduler_inspect_partition(card->scheduler, first);
    return answered(card);
}

static bool inspect_parked(struct kw_device *device, unsigned tag, struct kw_parked_state *state) {
    struct kw_soft *card = ask(device);
    *state = kw_scheduler_inspect_parked(card->scheduler, tag);
    return answered(card);
}

static bool inspect_worker(struct kw_device *device, unsigned worker,
                           struct kw_worker_state *state) {
    struct kw_soft *card = ask(device);
    *state = kw_scheduler_inspect_worker(card->scheduler, worker);
    return answered(card);
}

void kw_soft_add_core(struct kw_device_ops *ops) {
    ops->tag_doorbell = tag_doorbell;
    ops->ring_doorbell = ring_doorbell;
    ops->read_counters = read_counters;
    ops->disarm = disarm;
    ops->set_depth = set_depth;
    ops->set_home = set_home;
    ops->set_worker = set_worker;
    ops->set_class = set_class;
    ops->set_policy = set_policy;
    ops->take_snapshot = take_snapshot;
    ops->synchronise = synchronise;
    ops->inspect_scheduling = inspect_scheduling;
    ops->inspect_partition = inspect_partition;
    ops->inspect_parked = inspect_parked;
    ops->inspect_worker = inspect_worker;
}
