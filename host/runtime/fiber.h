// A bounded pool of stacks, each above a guard, on which a function can pause and later go on
// from any thread.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct kw_fiber {
    alignas(KW_CACHE_LINE) atomic_bool taken;
    bool mapped, finished;
    uint8_t *stack; // its lowest address
    size_t stack_size;
    void (*function)(void *argument);
    void *argument;

    void *context, *caller;
    int saved_errno;
    // What AddressSanitizer must be told at each switch.
    void *fake_stack;
    const void *caller_stack;
    size_t caller_stack_size;
    void *identity, *caller_identity; // and ThreadSanitizer
};

struct kw_fiber_pool {
    struct kw_fiber *fibers;
    unsigned count;
    uint8_t *memory;
    size_t stride; // a guard and the stack above it
};

// Reserves addresses only: a stack gets memory as it is used. False, with errno set, on failure.
// Whether it succeeds or not, kw_fiber_pool_close closes the pool.
bool kw_fiber_pool_open(struct kw_fiber_pool *pool, unsigned count, size_t stack_size);
void kw_fiber_pool_close(struct kw_fiber_pool *pool);
unsigned kw_fibers_in_use(const struct kw_fiber_pool *pool);
// The fiber whose stack or guard holds the address, or null.
struct kw_fiber *kw_fiber_at(const struct kw_fiber_pool *pool, const void *address);

// A fiber that is ready to run the function, or null if none is free. Any thread may call it.
// `preferred`, which may be null, is tried first: a thread's last fiber is still in its cache.
struct kw_fiber *kw_fiber_take(struct kw_fiber_pool *pool, struct kw_fiber *preferred,
                               void (*function)(void *argument), void *argument);
void kw_fiber_release(struct kw_fiber *fiber);

// Runs the fiber until it pauses or its function returns, and says whether it returned.
bool kw_fiber_run(struct kw_fiber *fiber);
// Called on the fiber. It returns at the next kw_fiber_run, with errno as it was.
void kw_fiber_pause(struct kw_fiber *fiber);
