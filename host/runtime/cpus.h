// The CPUs that a server may use, and the memory near them.
#pragma once

#include <sched.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define KW_NO_NODE (-1)

struct kw_cpus {
    unsigned count;
    uint16_t numbers[CPU_SETSIZE]; // in the order given
};

// Reads a list like 0-3,8. On failure `error` holds the fault alone, and `cpus` is unchanged.
bool kw_cpus_parse(const char *text, struct kw_cpus *cpus, struct kw_error *error);
// Those that the calling thread may run on.
bool kw_cpus_allowed(struct kw_cpus *cpus, struct kw_error *error);
bool kw_cpus_contain(const struct kw_cpus *cpus, unsigned cpu);
// Drops those of other nodes, unless that would leave none.
void kw_cpus_keep_node(struct kw_cpus *cpus, int node);
// How long they have been idle, together, in nanoseconds. 0 if Linux does not say.
uint64_t kw_cpus_idle_time(const struct kw_cpus *cpus);

bool kw_bind_thread(pid_t thread, const struct kw_cpus *cpus);
// These two bind the calling thread, and threads that it starts later.
bool kw_run_on_cpus(const struct kw_cpus *cpus);
bool kw_run_on_cpu(unsigned cpu);

// KW_NO_NODE if Linux does not say.
int kw_node_of_cpu(unsigned cpu);
// These two are hints, which a container may forbid. The first is for the pages that the calling
// thread touches first, and KW_NO_NODE undoes it. The second moves the whole pages of a range.
void kw_prefer_node(int node);
void kw_move_to_node(void *memory, size_t size, int node);
