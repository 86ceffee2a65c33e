// Addresses a reply along the route by which its request came.
#pragma once

#include <stdalign.h>

#include "devices/device.h"

#ifdef __cplusplus
extern "C" {
#endif

// Room for the control messages that give a datagram's local address and its segments' size.
struct kw_route_control {
    alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(struct in6_pktinfo)) +
                                       CMSG_SPACE(sizeof(int))];
};

// A message for route->socket, which points into all its arguments. It leaves from the address
// that the request was sent to, which a wildcard socket would not pick by itself.
struct msghdr kw_route_message(const struct kw_datagram_route *route,
                               struct kw_route_control *control, struct iovec *parts, size_t count);
// Has the kernel cut such a message into datagrams of `size` bytes, and a last that may be shorter.
void kw_route_segment(struct msghdr *message, uint16_t size);

#ifdef __cplusplus
}
#endif
