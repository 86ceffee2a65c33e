// Sends a transmit ring's routed datagrams on kernel sockets, with no copy.
#pragma once

#include "devices/soft/card.h"

// Whether the kernel can cut one message into several datagrams.
bool kw_kernel_segments_udp(void);

// As a wire's `send`. With `segments`, replies to one peer share a trip through the kernel.
unsigned kw_soft_send_datagrams(struct kw_soft *card, const struct kw_soft_frame *frames,
                                unsigned count, bool segments);
