// Runs suspendable handlers on fibers, and has them give way at yield points and on the
// monitor's signal. Only the handler is on the fiber: its worker gives the tag back to the card,
// and whichever worker gets the tag next runs the request again, from where it paused.
#pragma once

#include "runtime/server.h"

struct kw_runner;

// Sets server->preemption, unless the options rule preemption out.
// `engines` is how many the server has. False, with server->failure set, on failure.
bool kw_preemption_open(struct kw_server *server, unsigned engines);
// Follows the workers' end. It runs each suspended handler to its return, so that the application
// can release what it holds. False, with server->failure set, if they take over `seconds`.
bool kw_preemption_drain(struct kw_server *server, unsigned seconds);
void kw_preemption_close(struct kw_server *server);
void kw_preemption_stats(const struct kw_server *server,
                         void (*visit)(void *arg, const char *name, uint64_t value), void *arg);

// Whether a worker is in a region, or has passed a yield point since the last call. Such a worker
// is not stalled, however long its request runs.
bool kw_preemption_would_give_way(const struct kw_server *server, unsigned worker);

// Starts or resumes the handler of a suspendable frame. It leaves request->suspension set if the
// handler gave way.
void kw_preemption_run(struct kw_request *request, const struct kw_runner *runner,
                       void (*handle)(void *context, struct kw_request *request));

// The state of a handler that is on a fiber.
struct kw_suspension;

// Whether it stopped only to give its thread's other engines a turn. Its worker then keeps the tag,
// ends its poll, and runs the request again at the next.
bool kw_suspension_is_pause(const struct kw_suspension *suspension);

// The caller's own, or null if it is not on a fiber.
struct kw_suspension *kw_current_suspension(const struct kw_server *server);
void kw_raise_shield(struct kw_suspension *suspension);
void kw_lower_shield(struct kw_suspension *suspension);

// No signal switches between these two, so library code may take locks and use its worker's state.
// They nest, and do nothing with null.
static inline void kw_shield(struct kw_suspension *suspension) {
    if (suspension)
        kw_raise_shield(suspension);
}

static inline void kw_unshield(struct kw_suspension *suspension) {
    if (suspension)
        kw_lower_shield(suspension);
}
