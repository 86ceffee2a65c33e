#include "runtime/events.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/list.h"

#define EVENTS_PER_POLL 128

bool kw_source_watch(int epoll, struct kw_source *source, uint32_t events) {
    struct epoll_event event = {.events = events | EPOLLET, .data.ptr = source};
    return epoll_ctl(epoll, EPOLL_CTL_ADD, source->descriptor, &event) == 0;
}

void kw_source_close(struct kw_source *source) {
    if (source->descriptor >= 0)
        close(source->descriptor);
    source->descriptor = -1;
}

unsigned kw_events_poll(int epoll, bool block) {
    struct epoll_event events[EVENTS_PER_POLL];
    int count = epoll_wait(epoll, events, EVENTS_PER_POLL, block ? -1 : 0);
    for (int i = 0; i < count; i++) {
        struct kw_source *source = events[i].data.ptr;
        source->on_event(source, events[i].events);
    }
    return count > 0 ? (unsigned)count : 0;
}

// Setting the timer again clears its count, so the descriptor is never read.
static void on_expiry(struct kw_source *source, uint32_t events) {
    (void)events;
    struct kw_timer *timer = KW_CONTAINER(source, struct kw_timer, source);
    timer->running = false;
    if (timer->expire)
        timer->expire(timer);
}

bool kw_timer_open(struct kw_timer *timer, int epoll, uint64_t delay,
                   void (*expire)(struct kw_timer *timer)) {
    int descriptor = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    *timer = (struct kw_timer){.source = {descriptor, on_expiry}, .delay = delay, .expire = expire};
    return descriptor >= 0 && kw_source_watch(epoll, &timer->source, EPOLLIN);
}

void kw_timer_start(struct kw_timer *timer) {
    if (timer->running)
        return;
    struct itimerspec setting = {.it_value = kw_timespec(timer->delay)};
    timer->running = timerfd_settime(timer->source.descriptor, 0, &setting, NULL) == 0;
}
