#include "devices/route.h"

#include <netinet/udp.h>
#include <string.h>

static void add_control(struct msghdr *message, int level, int type, const void *data,
                        size_t size) {
    struct cmsghdr header = {.cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
    char *at = (char *)message->msg_control + message->msg_controllen;
    memset(at, 0, CMSG_SPACE(size));
    memcpy(at, &header, sizeof header);
    memcpy(at + CMSG_LEN(0), data, size);
    message->msg_controllen += CMSG_SPACE(size);
}

struct msghdr kw_route_message(const struct kw_datagram_route *route,
                               struct kw_route_control *control, struct iovec *parts,
                               size_t count) {
    bool ipv6 = route->peer.sin6_family == AF_INET6;
    struct msghdr message = {
        .msg_name = (void *)&route->peer,
        .msg_namelen = ipv6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in),
        .msg_iov = parts,
        .msg_iovlen = count,
        .msg_control = control,
    };
    if (route->bound)
        return message;
    if (ipv6) {
        struct in6_pktinfo source = {.ipi6_addr = route->local};
        add_control(&message, IPPROTO_IPV6, IPV6_PKTINFO, &source, sizeof source);
    } else {
        struct in_pktinfo source = {.ipi_spec_dst.s_addr = route->local.s6_addr32[0]};
        add_control(&message, IPPROTO_IP, IP_PKTINFO, &source, sizeof source);
    }
    return message;
}

void kw_route_segment(struct msghdr *message, uint16_t size) {
    add_control(message, SOL_UDP, UDP_SEGMENT, &size, sizeof size);
}
