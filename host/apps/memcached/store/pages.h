// Maps the store's file, in huge pages where the kernel allows: a random read then seldom misses
// the TLB.
//
// Most systems give shared memory no huge page at a fault, but make one on request (MADV_COLLAPSE,
// Linux 6.1). That blocks whoever touches the range meanwhile, so a thread does it just ahead of
// the allocator, to memory that nothing uses yet. What the allocator reaches first keeps small
// pages.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "relaxed.h"

#define PAGES_HUGE ((size_t)2 << 20)

struct pages {
    uint8_t *start;
    size_t size;
    int fd;
    bool has_thread;
    atomic_bool stopping;
    atomic_size_t used; // the allocator has not been beyond this many huge pages
    size_t prepared;    // the thread has dealt with this many
    pthread_t thread;
    sem_t wake;
};

// The first `dense` bytes are used at random from the start, so they get their pages now.
// False, with errno set and nothing to close, on failure.
bool pages_open(struct pages *pages, size_t size, size_t dense);
// The same for a file that another process has opened, and may still be using. It owns `fd`.
bool pages_adopt(struct pages *pages, int fd, size_t size);
void pages_close(struct pages *pages);

// The allocator has handed out memory up to `end`.
static inline void pages_note_use(struct pages *pages, const uint8_t *end) {
    size_t used = (size_t)(end - pages->start) / PAGES_HUGE + 1;
    if (used > RELAXED_LOAD(pages->used) && pages->has_thread) {
        RELAXED_STORE(pages->used, used); // if writers race, the next write corrects it
        sem_post(&pages->wake);
    }
}
