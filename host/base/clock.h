// Monotonic time.
#pragma once

#include <stdint.h>
#include <time.h>

#define KW_MICROSECOND UINT64_C(1000)
#define KW_MILLISECOND (1000 * KW_MICROSECOND)
#define KW_SECOND (1000 * KW_MILLISECOND)

static inline uint64_t kw_nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * KW_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t kw_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return kw_nanoseconds(now);
}

static inline struct timespec kw_timespec(uint64_t nanoseconds) {
    return (struct timespec){(time_t)(nanoseconds / KW_SECOND), (long)(nanoseconds % KW_SECOND)};
}
