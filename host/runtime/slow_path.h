// Serves the slow ring: the frames that no firmware rule claimed.
//
// On Ethernet they go to Linux through a TAP device, and Linux's frames go to the card.
// On kernel sockets they are datagrams that the gateway offered, and they go back to it.
// One thread at a time uses a slow path, but any may read its counters.
#pragma once

#include "devices/rings.h"

#define KW_SLOW_PATH_DESCRIPTORS 2

struct kw_slow_path;

// Any TAP is up and its addresses can be bound when this returns.
// Null, with `error` set, on failure.
struct kw_slow_path *kw_slow_path_open(struct kw_device *device,
                                       const struct kw_device_config *config,
                                       struct kw_error *error);
void kw_slow_path_close(struct kw_slow_path *path);

// On kernel sockets, kw_slow_path_poll calls `deliver` with each datagram, whose payload lasts
// only for the call. If `deliver` returns false, the next poll gives it the same datagram; until
// then the slow path wakes nobody, so the caller polls again once it has room.
void kw_slow_path_deliver_to(struct kw_slow_path *path,
                             bool (*deliver)(void *context, const struct kw_datagram *datagram),
                             void *context);

// Moves a bounded number of frames and never blocks. True if it should be polled again at once.
bool kw_slow_path_poll(struct kw_slow_path *path);

// To sleep after a poll that returned false: arm, then wait until a descriptor is readable.
// Arming clears the last interrupt, so the caller never reads the descriptors.
void kw_slow_path_arm(struct kw_slow_path *path);
// Returns how many descriptors it gave. They never change.
size_t kw_slow_path_descriptors(const struct kw_slow_path *path,
                                int descriptors[KW_SLOW_PATH_DESCRIPTORS]);

// These three only while no thread polls it.
bool kw_slow_path_is_empty(const struct kw_slow_path *path);
struct kw_ring_position kw_slow_path_position(const struct kw_slow_path *path);
void kw_slow_path_go_on_from(struct kw_slow_path *path, struct kw_ring_position position);

// Calls `visit` with each counter.
void kw_slow_path_stats(const struct kw_slow_path *path,
                        void (*visit)(void *arg, const char *name, uint64_t value), void *arg);
