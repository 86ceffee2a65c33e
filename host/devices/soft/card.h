// What the parts of the software card share.
//
// The core is the scheduler and the rings that it writes. Its holder is nearly always the engine,
// but a thread that has a question, or finds the doorbell queue full, holds it for a moment too.
// Nobody holds it across a handler or a wire's system call, so no thread can wait for itself.
#pragma once

#include <stdatomic.h>

#include "base/memory.h"
#include "base/tally.h"
#include "devices/rings.h"
#include "devices/soft/parser.h"
#include "sched/scheduler.h"

#define KW_SOFT_RINGS (KW_ABI_DEFAULT_WORKERS + 1)
#define KW_SOFT_SLOW_RING KW_ABI_DEFAULT_WORKERS
#define KW_SOFT_QUEUE 2048U
#define KW_SOFT_SEND_BATCH 64
// A set of rings is two words: the workers', and the slow ring's.
#define KW_SOFT_SET_WORDS 2

struct kw_soft;

// Where a frame stands in a transmit ring.
struct kw_soft_frame {
    struct kw_abi_tx_header header;
    struct iovec pieces[2]; // the second is empty unless the ring wraps in the frame
    uint16_t end;           // the ring's count of cells after it
};

// Only the engine calls these.
struct kw_soft_wire {
    // Gives new frames to the core, if there are any. It returns whether there were.
    bool (*receive)(struct kw_soft *card);
    // Sends or loses some frames, from the first on, and returns how many: 0 if it is full.
    unsigned (*send)(struct kw_soft *card, const struct kw_soft_frame *frames, unsigned count);
    // Follows every round of sends, and repeats until it returns true. May be null.
    bool (*flush)(struct kw_soft *card);
    enum kw_sleep (*prepare_to_sleep)(struct kw_soft *card);
    void (*awake)(struct kw_soft *card); // may be null
    void (*close)(struct kw_soft *card);
    // How long replies may gather while requests are still being dispatched.
    uint64_t gather_ns;
};

// What the engine reads of a transmit ring's writer.
struct kw_soft_tx {
    alignas(KW_CACHE_LINE) _Atomic uint16_t rung;
    uint16_t consumed; // the engine's
};

struct kw_soft {
    struct kw_device device;
    struct kw_device_ops ops;
    struct kw_engine engine;
    const struct kw_soft_wire *wire;
    void *wire_state;
    const struct kw_policy *policy;
    struct kw_scheduler *scheduler;
    size_t memory_size;
    int wake_event;
    int interrupts[KW_SOFT_RINGS];
    struct kw_parser parser;

    // Doorbells and settings, from any thread. A ticket's cell is free once it is below `room`.
    alignas(KW_CACHE_LINE) _Atomic uint64_t tickets;
    alignas(KW_CACHE_LINE) _Atomic uint64_t room;
    atomic_bool asleep;
    atomic_uint askers; // threads that wait to hold the core
    alignas(KW_CACHE_LINE) _Atomic uint64_t queue[KW_SOFT_QUEUE];

    // Ring doorbells, which need no order among themselves and so no queue.
    alignas(KW_CACHE_LINE) _Atomic uint64_t armed[KW_SOFT_SET_WORDS];
    alignas(KW_CACHE_LINE) _Atomic uint64_t transmitting[KW_SOFT_SET_WORDS];
    _Atomic uint16_t slow_released;
    _Atomic uint64_t interrupts_raised, bad_ring_doorbells;
    struct kw_soft_tx tx[KW_SOFT_RINGS];

    // Only the core's holder writes these.
    alignas(KW_CACHE_LINE) atomic_bool held;
    _Atomic uint64_t taken; // tickets
    atomic_uint backlog;    // see kw_scheduler_backlog
    uint64_t now;           // nanoseconds, when the holder took it
    uint64_t sleepers;      // as the scheduler knows them
    unsigned depth;
    bool has_new_slow_frames;
    uint64_t unscheduled[KW_ABI_COUNTER_ID_COUNT]; // of frames that the scheduler never saw
    _Atomic uint32_t produced[KW_SOFT_RINGS];

    // Only the engine writes these.
    alignas(KW_CACHE_LINE) _Atomic uint64_t tx_frames, tx_errors;
    uint64_t unsent[KW_SOFT_SET_WORDS]; // rings that the wire had no room for
    bool unflushed, dispatched;
    uint64_t polled_at, gathering_since;
};

static inline struct kw_soft *kw_soft_of(struct kw_device *device) {
    return (struct kw_soft *)device;
}

// ---- core.c ----

// Fills in the operations that do not depend on the wire.
void kw_soft_add_core(struct kw_device_ops *ops);
// Follows a sequentially consistent write that the engine must act on.
void kw_soft_wake(struct kw_soft *card);
bool kw_soft_has_doorbells(const struct kw_soft *card);

// Holds the core, unless another thread does or wants to, and takes the doorbells that wait.
bool kw_soft_try_hold(struct kw_soft *card);
// Dispatches what it can, lets go and raises interrupts. It returns whether it dispatched.
bool kw_soft_let_go(struct kw_soft *card);

// These three are for the holder. `bytes` are what the slot is to hold.
void kw_soft_arrive(struct kw_soft *card, const struct kw_parsed *parsed, const void *bytes,
                    size_t size);
void kw_soft_pass_slowly(struct kw_soft *card, const void *bytes, size_t size);
void kw_soft_drop(struct kw_soft *card, enum kw_abi_counter_id reason);

// ---- engine.c ----

void kw_soft_init_engine(struct kw_soft *card);
// How the engine, or its wire, lets go of the core.
void kw_soft_end_turn(struct kw_soft *card);

// ---- soft.c ----

// A card with no wire yet. Null, with `error` set, on failure.
struct kw_soft *kw_soft_new(const struct kw_device_config *config, const uint8_t mac[6],
                            struct kw_error *error);
