// Descriptors and timers under one epoll instance. Events are edges: a source is told once, and
// remembers that it is ready until a call says otherwise.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

struct kw_source {
    int descriptor;
    // Must not free any source: another event of the same batch may name it.
    void (*on_event)(struct kw_source *source, uint32_t events);
};

// False, with errno set, on failure.
bool kw_source_watch(int epoll, struct kw_source *source, uint32_t events);
// Closes the descriptor, if there is one, and sets it to -1.
void kw_source_close(struct kw_source *source);
// Delivers the events that are there now, or with `block` the next, and returns how many.
unsigned kw_events_poll(int epoll, bool block);

struct kw_timer {
    struct kw_source source;
    uint64_t delay;
    bool running;
    void (*expire)(struct kw_timer *timer); // may be null
};

// Whether it succeeds or not, kw_source_close closes the timer.
bool kw_timer_open(struct kw_timer *timer, int epoll, uint64_t delay,
                   void (*expire)(struct kw_timer *timer));
// Has the timer expire once, within its delay.
void kw_timer_start(struct kw_timer *timer);
