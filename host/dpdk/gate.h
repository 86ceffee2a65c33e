// Keeps the EAL's interrupt thread from running a driver's callbacks during a burst.
//
// When its peer leaves, net_memif unmaps its rings on that thread, with no regard for a burst that
// is reading them. So the thread waits at this gate, and goes round its loop every 10 ms with the
// gate's lock held. A zeroed gate is unused, and always open.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"

struct kw_gate {
    struct rte_intr_handle *handle;
    pthread_mutex_t lock;
    bool interrupt_thread_inside;
    atomic_bool removing;
};

bool kw_gate_install(struct kw_gate *gate, struct kw_error *error);
// Calls `last` inside the gate, and then removes the gate.
void kw_gate_remove(struct kw_gate *gate, void (*last)(void *context), void *context);

// False if the interrupt thread is inside.
static inline bool kw_gate_enter(struct kw_gate *gate) {
    return !gate->handle || pthread_mutex_trylock(&gate->lock) == 0;
}

static inline void kw_gate_leave(struct kw_gate *gate) {
    if (gate->handle)
        pthread_mutex_unlock(&gate->lock);
}
