// An engine is a poll function that never blocks and shares no lock with another engine.
//
// It does not know what thread it runs on. It may share one with any other engines, and may move to
// another between two calls, but only one thread calls it at a time. So it never waits in a call
// for another engine, and it makes system calls only once its cheap work has run dry or a bound is
// reached: the engines of a thread then pass a whole batch among themselves between system calls.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KW_ENGINE_DESCRIPTORS 4

enum kw_sleep {
    KW_SLEEP_NOT,     // work has just arrived
    KW_SLEEP_BRIEFLY, // it waits for something that signals no descriptor
    KW_SLEEP_UNTIL_SIGNALLED,
};

struct kw_engine {
    char name[16];
    // Does a bounded amount of work. False if there was none that it could do.
    bool (*poll)(struct kw_engine *engine);
    // Follows a poll that returned false. Any work after it must signal a descriptor.
    enum kw_sleep (*prepare_to_sleep)(struct kw_engine *engine);
    // Follows prepare_to_sleep, before any engine of the thread is polled again, so that they need
    // not signal each other. May be null.
    void (*awake)(struct kw_engine *engine);
    // These are watched for edges, so an eventfd among them never needs to be read.
    int descriptors[KW_ENGINE_DESCRIPTORS];
    size_t descriptor_count;

    // An engine whose one descriptor is an epoll instance may have these two. Its thread then
    // sleeps in that instance, where the call that ends the sleep also brings the engine's events.
    // `stand_watch` has it wake for the thread's other descriptors too, by one that stands for them
    // all, or with -1 no longer. `wait` comes between prepare_to_sleep and awake.
    bool (*stand_watch)(struct kw_engine *engine, int descriptor);
    void (*wait)(struct kw_engine *engine, bool block);

    // Its thread sets these before a poll.
    uint64_t now; // a recent kw_now
    bool shares_thread;
};
