#include "dpdk/gate.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_interrupts.h>

#include "base/clock.h"

#define WAIT_NS (10 * KW_MILLISECOND)

// Its descriptor is always ready, so the interrupt thread comes here on every round of its loop.
static void wait_at_gate(void *context) {
    struct kw_gate *gate = context;
    if (gate->interrupt_thread_inside)
        pthread_mutex_unlock(&gate->lock);
    const struct timespec wait = kw_timespec(WAIT_NS);
    nanosleep(&wait, NULL);
    gate->interrupt_thread_inside = !atomic_load(&gate->removing);
    eventfd_t count;
    if (gate->interrupt_thread_inside)
        pthread_mutex_lock(&gate->lock);
    else
        eventfd_read(rte_intr_fd_get(gate->handle), &count);
}

bool kw_gate_install(struct kw_gate *gate, struct kw_error *error) {
    int ready = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
    if (ready < 0)
        return kw_error_errno(error, "cannot make an eventfd");
    pthread_mutex_init(&gate->lock, NULL);
    gate->handle = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);
    if (gate->handle && rte_intr_fd_set(gate->handle, ready) == 0 &&
        rte_intr_type_set(gate->handle, RTE_INTR_HANDLE_EXT) == 0 &&
        rte_intr_callback_register(gate->handle, wait_at_gate, gate) == 0)
        return true;
    rte_intr_instance_free(gate->handle);
    gate->handle = NULL;
    close(ready);
    return kw_error_set(error, "cannot register with the EAL's interrupt thread");
}

void kw_gate_remove(struct kw_gate *gate, void (*last)(void *context), void *context) {
    if (!gate->handle) {
        last(context);
        return;
    }
    pthread_mutex_lock(&gate->lock);
    last(context);
    atomic_store(&gate->removing, true);
    pthread_mutex_unlock(&gate->lock);
    rte_intr_callback_unregister_sync(gate->handle, wait_at_gate, gate);
    close(rte_intr_fd_get(gate->handle));
    rte_intr_instance_free(gate->handle);
    gate->handle = NULL;
}
