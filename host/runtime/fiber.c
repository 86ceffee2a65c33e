#include "runtime/fiber.h"

#include <errno.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#define START_SWITCH __sanitizer_start_switch_fiber
#define FINISH_SWITCH __sanitizer_finish_switch_fiber
#else
#define START_SWITCH(fake_stack, ...) (void)(fake_stack)
#define FINISH_SWITCH(fake_stack, ...) (void)(fake_stack)
#endif

// To ThreadSanitizer each fiber is a thread, which a switch orders with its caller and no other.
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define NEW_IDENTITY() __tsan_create_fiber(0)
#define OWN_IDENTITY() __tsan_get_current_fiber()
#define BECOME(identity) __tsan_switch_to_fiber(identity, 0)
#define FREE_IDENTITY(identity) __tsan_destroy_fiber(identity)
#else
#define NEW_IDENTITY() NULL
#define OWN_IDENTITY() NULL
#define BECOME(identity) (void)(identity)
#define FREE_IDENTITY(identity) (void)(identity)
#endif

// Many pages, so that a function with large locals does not step over it.
#define GUARD_BYTES (64U << 10)

// Boost.Context's lowest layer has C linkage, but only a C++ header.
struct transfer {
    void *context, *data;
};
struct transfer jump_fcontext(void *to, void *data);
void *make_fcontext(void *stack_top, size_t size, void (*entry)(struct transfer from));

bool kw_fiber_pool_open(struct kw_fiber_pool *pool, unsigned count, size_t stack_size) {
    stack_size = (stack_size + GUARD_BYTES - 1) / GUARD_BYTES * GUARD_BYTES;
    *pool = (struct kw_fiber_pool){.count = count, .stride = GUARD_BYTES + stack_size};
    pool->fibers = kw_allocate_lines(count * sizeof *pool->fibers);
    if (!pool->fibers)
        return false;
    void *memory = mmap(NULL, count * pool->stride, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    pool->memory = memory;
    for (unsigned i = 0; i < count; i++) {
        pool->fibers[i].stack = pool->memory + i * pool->stride + GUARD_BYTES;
        pool->fibers[i].stack_size = stack_size;
    }
    return true;
}

void kw_fiber_pool_close(struct kw_fiber_pool *pool) {
    for (unsigned i = 0; pool->fibers && i < pool->count; i++)
        if (pool->fibers[i].identity)
            FREE_IDENTITY(pool->fibers[i].identity);
    if (pool->memory)
        munmap(pool->memory, pool->count * pool->stride);
    free(pool->fibers);
}

unsigned kw_fibers_in_use(const struct kw_fiber_pool *pool) {
    unsigned used = 0;
    for (unsigned i = 0; i < pool->count; i++)
        used += atomic_load_explicit(&pool->fibers[i].taken, memory_order_relaxed);
    return used;
}

struct kw_fiber *kw_fiber_at(const struct kw_fiber_pool *pool, const void *address) {
    uintptr_t offset = (uintptr_t)address - (uintptr_t)pool->memory;
    return offset < pool->count * pool->stride ? &pool->fibers[offset / pool->stride] : NULL;
}

static void arrive(struct kw_fiber *fiber, void *caller) {
    FINISH_SWITCH(fiber->fake_stack, &fiber->caller_stack, &fiber->caller_stack_size);
    fiber->caller = caller;
}

// It never returns, so ThreadSanitizer's copy of the stack would gain a frame with each use.
__attribute__((no_sanitize("thread"))) static void enter(struct transfer from) {
    struct kw_fiber *fiber = from.data;
    arrive(fiber, from.context);
    fiber->function(fiber->argument);
    fiber->finished = true;
    START_SWITCH(NULL, fiber->caller_stack, fiber->caller_stack_size);
    BECOME(fiber->caller_identity);
    jump_fcontext(fiber->caller, NULL);
}

static bool claim(struct kw_fiber *fiber) {
    return !atomic_load_explicit(&fiber->taken, memory_order_relaxed) &&
           !atomic_exchange_explicit(&fiber->taken, true, memory_order_acquire);
}

// The search starts at the first, so only as many stacks get memory as are ever needed at once.
static struct kw_fiber *claim_any(struct kw_fiber_pool *pool) {
    for (unsigned i = 0; i < pool->count; i++)
        if (claim(&pool->fibers[i]))
            return &pool->fibers[i];
    return NULL;
}

struct kw_fiber *kw_fiber_take(struct kw_fiber_pool *pool, struct kw_fiber *preferred,
                               void (*function)(void *argument), void *argument) {
    struct kw_fiber *fiber = preferred && claim(preferred) ? preferred : claim_any(pool);
    if (!fiber)
        return NULL;
    if (!fiber->mapped && mprotect(fiber->stack, fiber->stack_size, PROT_READ | PROT_WRITE) != 0) {
        kw_fiber_release(fiber);
        return NULL;
    }
    if (!fiber->mapped)
        fiber->identity = NEW_IDENTITY();
    fiber->mapped = true;
    fiber->finished = false;
    fiber->function = function;
    fiber->argument = argument;
    fiber->fake_stack = NULL;
    fiber->context = make_fcontext(fiber->stack + fiber->stack_size, fiber->stack_size, enter);
    return fiber;
}

void kw_fiber_release(struct kw_fiber *fiber) {
    atomic_store_explicit(&fiber->taken, false, memory_order_release);
}

// errno moves on this side of the switch, which never changes threads: a compiler may keep
// errno's address across a call.
bool kw_fiber_run(struct kw_fiber *fiber) {
    void *fake_stack = NULL;
    errno = fiber->saved_errno;
    START_SWITCH(&fake_stack, fiber->stack, fiber->stack_size);
    fiber->caller_identity = OWN_IDENTITY();
    BECOME(fiber->identity);
    fiber->context = jump_fcontext(fiber->context, fiber).context;
    FINISH_SWITCH(fake_stack, NULL, NULL);
    fiber->saved_errno = errno;
    return fiber->finished;
}

void kw_fiber_pause(struct kw_fiber *fiber) {
    START_SWITCH(&fiber->fake_stack, fiber->caller_stack, fiber->caller_stack_size);
    BECOME(fiber->caller_identity);
    arrive(fiber, jump_fcontext(fiber->caller, NULL).context);
}
