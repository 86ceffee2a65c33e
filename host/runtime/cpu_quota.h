// The CPU time that the server's cgroups allow it, as `docker run --cpus` sets.
#pragma once

#include <limits.h>

#define KW_NO_CPU_QUOTA UINT_MAX

// The least quota of the process's cgroup and those above it, in CPUs, rounded up. `root` comes
// before the paths of /proc and /sys.
unsigned kw_cpu_quota(const char *root);
