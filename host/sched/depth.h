// How many requests a worker should have outstanding.
#pragma once

#include <stdint.h>

// What stands for the round trip on a software card: a turn of its thread, with the system calls.
#define KW_SOFTWARE_ROUND_TRIP_NS UINT64_C(32000)

// From the mean time that a request keeps a worker busy, and the PCIe round trip.
unsigned kw_depth_for(uint64_t service_ns, uint64_t round_trip_ns);

// How many requests a worker with a backlog answers at a time. A batch saves doorbells, but holds
// back replies, leases and credit, so only requests short enough for a great depth are batched.
#define KW_BATCH_FOR(depth) ((depth) < 8 ? 1U : (depth) / 4U)
