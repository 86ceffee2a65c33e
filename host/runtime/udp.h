// The gateway's UDP sockets. A datagram goes to the device's wire if it can, else on a host tag.
#pragma once

#include "runtime/gateway.h"

// Null, with `error` set, on failure.
struct kw_udp *kw_udp_open(struct kw_gateway *gateway, struct kw_error *error);
void kw_udp_close(struct kw_udp *udp);

bool kw_udp_poll(struct kw_udp *udp);
void kw_udp_prepare_to_sleep(struct kw_udp *udp);
// Whether it has finished with each datagram that it has read. The device has had `frames_in`.
bool kw_udp_is_quiet(const struct kw_udp *udp, uint64_t frames_in);
// Makes a job of a datagram whose wire tag a worker has held, because it needs a transaction.
void kw_udp_adopt(struct kw_udp *udp, uint16_t tag);
// A worker has finished with a datagram's job, or has come to a transaction in it.
void kw_udp_take_back(struct kw_udp *udp, struct kw_job *job);
