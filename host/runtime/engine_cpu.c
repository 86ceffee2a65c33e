// CPU time by engine. Linux counts it by thread, so a thread's is shared among its engines as their
// working polls were. That is done when one moves and when somebody asks, and costs a poll nothing.
#include "runtime/engine_state.h"

static uint64_t uncharged_work(const struct kw_seat *seat, uint64_t busy_ns) {
    // With no work at all, the shares are equal.
    return busy_ns - seat->charged_busy_ns + 1;
}

uint64_t kw_engine_thread_cpu_time(const struct kw_engine_thread *thread) {
    clockid_t clock;
    struct timespec time;
    if (pthread_getcpuclockid(thread->handle, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return 0;
    return kw_nanoseconds(time);
}

void kw_engine_thread_charge(struct kw_engine_thread *thread) {
    struct kw_engines *engines = thread->engines;
    struct kw_seat *end = engines->seats + engines->seat_count;
    // From the stop on, the handle may be of a thread that has been joined.
    uint64_t cpu_ns = engines->stopping ? 0 : kw_engine_thread_cpu_time(thread);
    if (cpu_ns == 0)
        return;
    uint64_t spent = cpu_ns - thread->charged_cpu_ns, all_work = 0;
    thread->charged_cpu_ns += spent;
    for (struct kw_seat *seat = engines->seats; seat < end; seat++) {
        if (seat->holder != thread)
            continue;
        uint64_t busy_ns = kw_tally(&seat->busy_ns);
        seat->last_work = uncharged_work(seat, busy_ns);
        seat->charged_busy_ns = busy_ns;
        all_work += seat->last_work;
    }
    for (struct kw_seat *seat = engines->seats; seat < end; seat++)
        if (seat->holder == thread)
            seat->cpu_ns += (uint64_t)((double)spent * (double)seat->last_work / (double)all_work);
}

unsigned kw_engines_count(const struct kw_engines *engines) {
    return engines->seat_count;
}

void kw_engines_times(struct kw_engines *engines, struct kw_engine_times *times) {
    pthread_mutex_lock(&engines->lock);
    for (unsigned i = 0; i < engines->thread_count; i++)
        kw_engine_thread_charge(&engines->threads[i]);
    for (unsigned i = 0; i < engines->seat_count; i++) {
        const struct kw_seat *seat = &engines->seats[i];
        times[i] =
            (struct kw_engine_times){seat->engine->name, seat->cpu_ns, kw_tally(&seat->busy_ns)};
    }
    pthread_mutex_unlock(&engines->lock);
}
