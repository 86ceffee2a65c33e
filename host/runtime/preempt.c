#include "runtime/preempt.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/engine.h"
#include "runtime/monitor.h"
#include "runtime/overflow.h"
#include "runtime/request.h"
#include "runtime/worker.h"

// A signal costs far more than a yield point, so it waits this much longer than the quantum.
#define IPI_DELAY (100 * KW_MICROSECOND)
// A turn of the other engines makes system calls, so they get one at most this often.
#define MIN_RUN_BETWEEN_TURNS (20 * KW_MICROSECOND)
#define NEVER (UINT64_MAX - IPI_DELAY)

struct kw_suspension {
    alignas(KW_CACHE_LINE) struct kw_preemption *preemption;
    struct kw_fiber *fiber;
    struct kw_request *request;
    void (*handle)(void *context, struct kw_request *request);
    // A signal switches only with a region and no shield. There is a shield whenever the
    // application's code is not running.
    volatile sig_atomic_t regions, shields;

    // These change each time that a worker resumes it.
    struct kw_watch *watch;
    uint64_t quantum_end;
    uint64_t turn_due; // for the thread's other engines; NEVER if it has none
    bool paused;       // for that turn
};

struct lane {
    alignas(KW_CACHE_LINE) struct kw_fiber *last_fiber;
};

struct kw_preemption {
    struct kw_monitor monitor;
    struct kw_fiber_pool pool;
    struct kw_suspension *suspensions; // by fiber
    struct sigaction previous_action;
    uint8_t *fault_stacks; // one for each thread that may come to run a handler
    atomic_uint prepared_threads;
    struct lane lanes[]; // by worker
};

// Code on a fiber reads these only at the start of a signal's handler, when it cannot move.
// In the shared library, any other model would have a signal's handler enter the dynamic linker.
static _Thread_local struct {
    struct kw_suspension *volatile running;
    struct kw_watch *volatile watch;
    pid_t id;
} this_thread __attribute__((tls_model("initial-exec")));

// ---- On a fiber ----

static void watch_region(const struct kw_suspension *suspension) {
    uint64_t due = suspension->turn_due == NEVER ? suspension->quantum_end : suspension->turn_due;
    kw_monitor_watch(&suspension->preemption->monitor, suspension->watch, due + IPI_DELAY);
}

// Needs a shield. The ring comes first because it is cheaper to read than the clock.
static bool give_way_if_due(struct kw_suspension *suspension, uint64_t delay,
                            enum kw_counter cause) {
    // After a pause it looks again, since the other engines may have filled the ring.
    for (bool switched = false;; switched = true) {
        const struct kw_runner *runner = suspension->request->runner;
        struct kw_abi_ring_entry next;
        bool waits = kw_ring_peek(runner->ring, &next);
        if (!waits && (switched || suspension->turn_due == NEVER))
            return switched;
        uint64_t now = kw_now();
        if (waits && now >= suspension->quantum_end + delay) {
            kw_count(runner->counters, cause, 1);
            kw_fiber_pause(suspension->fiber);
            return true;
        }
        if (switched || now < suspension->turn_due + delay)
            return switched;
        suspension->paused = true;
        kw_fiber_pause(suspension->fiber);
        suspension->paused = false;
    }
}

// It needs no record of a signal that came too soon: what made the monitor send it is still true.
static bool honour_signal(struct kw_suspension *suspension) {
    return give_way_if_due(suspension, IPI_DELAY, KW_COUNT_PREEMPTIONS_BY_SIGNAL);
}

static void add_shields(struct kw_suspension *suspension, int change) {
    atomic_signal_fence(memory_order_seq_cst);
    suspension->shields += change;
    atomic_signal_fence(memory_order_seq_cst);
}

void kw_raise_shield(struct kw_suspension *suspension) {
    add_shields(suspension, 1);
}

void kw_lower_shield(struct kw_suspension *suspension) {
    if (suspension->regions > 0 && suspension->shields == 1)
        honour_signal(suspension);
    add_shields(suspension, -1);
}

void kw_yield(struct kw_request *request) {
    struct kw_suspension *suspension = request->suspension;
    if (!suspension)
        return;
    add_shields(suspension, 1);
    atomic_store_explicit(&suspension->watch->yielded, true, memory_order_relaxed);
    // A callback from inside the library finds a second shield.
    if (suspension->shields == 1)
        give_way_if_due(suspension, 0, KW_COUNT_PREEMPTIONS_BY_YIELD);
    add_shields(suspension, -1);
}

void kw_preemptible_begin(struct kw_request *request) {
    struct kw_suspension *suspension = request->suspension;
    if (!suspension)
        return;
    kw_raise_shield(suspension);
    if (suspension->regions++ == 0)
        watch_region(suspension);
    kw_lower_shield(suspension);
}

void kw_preemptible_end(struct kw_request *request) {
    struct kw_suspension *suspension = request->suspension;
    if (!suspension || suspension->regions == 0)
        return;
    add_shields(suspension, 1);
    if (suspension->shields == 1)
        honour_signal(suspension);
    if (--suspension->regions == 0)
        kw_monitor_unwatch(suspension->watch);
    add_shields(suspension, -1);
}

// The kernel has put every register in a frame on the fiber's stack, and restores them from there
// on whichever thread returns from this. SA_NODEFER keeps all workers' signal masks alike.
static void on_signal(int number, siginfo_t *info, void *context) {
    (void)number;
    (void)info;
    struct kw_suspension *suspension = this_thread.running;
    struct kw_watch *watch = this_thread.watch;
    bool may_switch = suspension && suspension->regions > 0 && suspension->shields == 0;
    if (may_switch)
        add_shields(suspension, 1);
    if (watch)
        atomic_store(&watch->signalled, false);
    if (!may_switch)
        return;
    // The return also restores the signal stack, which must be this thread's and not the last
    // one's.
    if (honour_signal(suspension))
        sigaltstack(NULL, &((ucontext_t *)context)->uc_stack);
    add_shields(suspension, -1);
}

static bool is_being_signalled(void) {
    return this_thread.running && atomic_load(&this_thread.watch->signalled);
}

static void run_handler(void *argument) {
    struct kw_request *request = argument;
    struct kw_suspension *suspension = request->suspension;
    void *context = request->runner->server->app.context;
    add_shields(suspension, -1);
    suspension->handle(context, request);
    add_shields(suspension, 1);
}

static struct kw_suspension *suspension_of(const struct kw_preemption *preemption,
                                           const struct kw_fiber *fiber) {
    return fiber ? &preemption->suspensions[fiber - preemption->pool.fibers] : NULL;
}

// By the stack's address, since a signal could move the caller half way through reading a
// thread-local.
struct kw_suspension *kw_current_suspension(const struct kw_server *server) {
    const struct kw_preemption *preemption = server->preemption;
    if (!preemption)
        return NULL;
    return suspension_of(preemption, kw_fiber_at(&preemption->pool, __builtin_frame_address(0)));
}

// ---- On a worker's own stack ----

static void prepare_thread(struct kw_preemption *preemption) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, KW_IPI_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    size_t number = atomic_fetch_add(&preemption->prepared_threads, 1);
    kw_overflow_prepare_thread(preemption->fault_stacks + number * KW_FAULT_STACK_BYTES);
    this_thread.id = gettid();
}

static void run_until(struct kw_suspension *suspension, uint64_t quantum_end, uint64_t turn_due) {
    struct kw_preemption *preemption = suspension->preemption;
    struct kw_request *request = suspension->request;
    const struct kw_ring *ring = request->runner->ring;
    struct kw_watch *watch = &preemption->monitor.watches[ring->number];
    if (this_thread.id == 0)
        prepare_thread(preemption);
    atomic_store_explicit(&watch->thread, this_thread.id, memory_order_relaxed);
    atomic_store_explicit(&watch->consumed, ring->consumed, memory_order_relaxed);
    atomic_store_explicit(&watch->shares_thread, turn_due != NEVER, memory_order_relaxed);
    // The last signal may have found its thread with another worker, and so left this set.
    atomic_store_explicit(&watch->signalled, false, memory_order_release);
    suspension->watch = this_thread.watch = watch;
    suspension->turn_due = turn_due;
    suspension->quantum_end = quantum_end;
    if (suspension->regions > 0)
        watch_region(suspension);

    this_thread.running = suspension;
    bool finished = kw_fiber_run(suspension->fiber);
    this_thread.running = NULL;

    kw_monitor_unwatch(watch);
    if (finished) {
        request->suspension = NULL;
        suspension->request = NULL;
        preemption->lanes[ring->number].last_fiber = suspension->fiber;
        kw_fiber_release(suspension->fiber);
    }
}

static bool take_fiber(struct kw_request *request,
                       void (*handle)(void *context, struct kw_request *request)) {
    const struct kw_runner *runner = request->runner;
    struct kw_preemption *preemption = runner->server->preemption;
    if (!runner->server->may_suspend || !runner->entry->suspendable)
        return false;
    struct kw_fiber *fiber =
        kw_fiber_take(&preemption->pool, preemption->lanes[runner->ring->number].last_fiber,
                      run_handler, request);
    if (!fiber) {
        kw_count(runner->counters, KW_COUNT_STACK_SHORTAGES, 1);
        return false;
    }
    request->suspension = suspension_of(preemption, fiber);
    *request->suspension = (struct kw_suspension){
        .preemption = preemption,
        .fiber = fiber,
        .request = request,
        .handle = handle,
        .shields = 1,
    };
    return true;
}

void kw_preemption_run(struct kw_request *request, const struct kw_runner *runner,
                       void (*handle)(void *context, struct kw_request *request)) {
    // The handler may run long, and earlier requests' replies and leases must not wait for it.
    runner->flush(runner);
    if (request->suspension && request->runner != runner)
        kw_count(runner->counters, KW_COUNT_RESUMED_ELSEWHERE, 1);
    request->runner = runner;
    if (!request->suspension) {
        request->resubmitted = false;
        if (!take_fiber(request, handle)) {
            handle(runner->server->app.context, request);
            return;
        }
    }
    const struct kw_server *server = runner->server;
    struct kw_suspension *suspension = request->suspension;
    uint64_t now = kw_now(), turn_due = NEVER;
    uint64_t quantum = kw_class_ns(server, KW_QUANTUM, runner->entry->class_id);
    uint64_t quantum_end = suspension->paused ? suspension->quantum_end : now + quantum;
    if (kw_worker_engine(server->workers[runner->ring->number])->shares_thread)
        turn_due = now + (quantum > MIN_RUN_BETWEEN_TURNS ? quantum : MIN_RUN_BETWEEN_TURNS);
    run_until(suspension, quantum_end, turn_due);
}

bool kw_suspension_is_pause(const struct kw_suspension *suspension) {
    return suspension->paused;
}

bool kw_preemption_would_give_way(const struct kw_server *server, unsigned worker) {
    if (!server->preemption)
        return false;
    struct kw_watch *watch = &server->preemption->monitor.watches[worker];
    return atomic_exchange(&watch->yielded, false) || atomic_load(&watch->deadline) != 0;
}

// ---- Starting and stopping ----

static void free_memory(struct kw_preemption *preemption) {
    free(preemption->fault_stacks);
    kw_fiber_pool_close(&preemption->pool);
    free(preemption->suspensions);
    free(preemption);
}

static bool allocate_memory(struct kw_preemption *preemption, const struct kw_config *config,
                            unsigned engines) {
    // One more thread finishes the suspended requests.
    preemption->fault_stacks = malloc((size_t)(engines + 1) * KW_FAULT_STACK_BYTES);
    preemption->suspensions = kw_allocate_lines(config->stacks * sizeof *preemption->suspensions);
    return preemption->fault_stacks && preemption->suspensions &&
           kw_fiber_pool_open(&preemption->pool, config->stacks, (size_t)config->stack_kib << 10);
}

bool kw_preemption_open(struct kw_server *server, unsigned engines) {
    const struct kw_config *config = server->config;
    // Whatever the policy, since that may change.
    if (!config->preempt)
        return true;
    struct kw_preemption *preemption =
        kw_allocate_lines(sizeof *preemption + config->threads * sizeof *preemption->lanes);
    if (!preemption || !allocate_memory(preemption, config, engines) ||
        !kw_monitor_start(&preemption->monitor, server->device, config->threads)) {
        kw_error_errno(&server->failure, "cannot set up preemption with %u stacks of %u KiB",
                       config->stacks, config->stack_kib);
        if (preemption)
            free_memory(preemption);
        return false;
    }
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART};
    sigaction(KW_IPI_SIGNAL, &action, &preemption->previous_action);
    kw_overflow_watch(&preemption->pool, server->app.name, is_being_signalled);
    server->preemption = preemption;
    return true;
}

// Each still holds its lease, and borrows the state of the worker that last ran it.
static void *finish_suspended(void *argument) {
    const struct kw_preemption *preemption = argument;
    for (unsigned i = 0; i < preemption->pool.count; i++)
        if (preemption->suspensions[i].request)
            run_until(&preemption->suspensions[i], NEVER, NEVER);
    return NULL;
}

bool kw_preemption_drain(struct kw_server *server, unsigned seconds) {
    if (!server->preemption || kw_fibers_in_use(&server->preemption->pool) == 0)
        return true;
    pthread_t thread;
    errno = pthread_create(&thread, NULL, finish_suspended, server->preemption);
    if (errno != 0)
        return kw_error_errno(&server->failure, "cannot finish the suspended requests");
    return kw_thread_join(thread, seconds) ||
           kw_error_set(&server->failure, "the suspended requests did not finish within %u seconds",
                        seconds);
}

void kw_preemption_close(struct kw_server *server) {
    struct kw_preemption *preemption = server->preemption;
    if (!preemption)
        return;
    server->preemption = NULL;
    kw_monitor_stop(&preemption->monitor);
    kw_overflow_unwatch();
    sigaction(KW_IPI_SIGNAL, &preemption->previous_action, NULL);
    free_memory(preemption);
}

void kw_preemption_stats(const struct kw_server *server,
                         void (*visit)(void *arg, const char *name, uint64_t value), void *arg) {
    const struct kw_preemption *preemption = server->preemption;
    visit(arg, "stacks_in_use", preemption ? kw_fibers_in_use(&preemption->pool) : 0);
    visit(arg, "preemption_signals", preemption ? atomic_load(&preemption->monitor.signals) : 0);
}
