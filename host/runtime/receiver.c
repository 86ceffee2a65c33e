#include "runtime/receiver.h"

#include <netinet/udp.h>

// Both options only save time, so either may fail.
struct kw_datagram_route kw_receiver_prepare(int socket) {
    setsockopt(socket, SOL_UDP, UDP_GRO, &(int){1}, sizeof(int));
    struct kw_datagram_route origin = {.socket = socket};
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    } bound = {.ipv6 = {0}};
    if (getsockname(socket, &bound.any, &(socklen_t){sizeof bound}) != 0)
        return origin;
    bool ipv6 = bound.any.sa_family == AF_INET6;
    if (ipv6)
        origin.local = bound.ipv6.sin6_addr;
    else
        origin.local.s6_addr32[0] = bound.ipv4.sin_addr.s_addr;
    origin.bound = !IN6_IS_ADDR_UNSPECIFIED(&origin.local);
    if (origin.bound)
        setsockopt(socket, ipv6 ? IPPROTO_IPV6 : IPPROTO_IP, ipv6 ? IPV6_RECVPKTINFO : IP_PKTINFO,
                   &(int){0}, sizeof(int));
    return origin;
}

static void prepare_message(struct kw_receiver *receiver, unsigned i) {
    receiver->peers[i] = (struct sockaddr_in6){0};
    receiver->vectors[i] = (struct iovec){receiver->payloads[i], sizeof receiver->payloads[i]};
    receiver->messages[i].msg_hdr = (struct msghdr){
        .msg_name = &receiver->peers[i],
        .msg_namelen = sizeof receiver->peers[i],
        .msg_iov = &receiver->vectors[i],
        .msg_iovlen = 1,
        .msg_control = &receiver->controls[i],
        .msg_controllen = sizeof receiver->controls[i],
    };
}

void kw_receiver_init(struct kw_receiver *receiver) {
    for (unsigned i = 0; i < KW_RECEIVER_BATCH; i++)
        prepare_message(receiver, i);
}

static void read_control(struct kw_datagram *datagram, const struct cmsghdr *control) {
    const uint8_t *data = CMSG_DATA(control);
    struct in6_addr *local = &datagram->route.local;
    if (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_PKTINFO) {
        memcpy(local, data + offsetof(struct in_pktinfo, ipi_spec_dst), sizeof(struct in_addr));
    } else if (control->cmsg_level == IPPROTO_IPV6 && control->cmsg_type == IPV6_PKTINFO) {
        memcpy(local, data + offsetof(struct in6_pktinfo, ipi6_addr), sizeof *local);
    } else if (control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO) {
        int segment;
        memcpy(&segment, data, sizeof segment);
        if (segment > 0 && (size_t)segment < datagram->size)
            datagram->size = (size_t)segment;
    }
}

static void open_message(struct kw_receiver *receiver) {
    unsigned i = receiver->next;
    if (i == receiver->count)
        return;
    struct msghdr *message = &receiver->messages[i].msg_hdr;
    receiver->left = receiver->messages[i].msg_len;
    receiver->datagram =
        (struct kw_datagram){receiver->origin, receiver->payloads[i], receiver->left};
    receiver->datagram.route.peer = receiver->peers[i];
    for (struct cmsghdr *control = CMSG_FIRSTHDR(message); control;
         control = CMSG_NXTHDR(message, control))
        read_control(&receiver->datagram, control);
}

int kw_receiver_fill(struct kw_receiver *receiver, const struct kw_datagram_route *origin) {
    for (unsigned i = 0; i < receiver->count; i++)
        prepare_message(receiver, i);
    int count = recvmmsg(origin->socket, receiver->messages, KW_RECEIVER_BATCH, MSG_DONTWAIT, NULL);
    receiver->origin = *origin;
    receiver->next = 0;
    receiver->count = count < 0 ? 0 : (unsigned)count;
    open_message(receiver);
    return count;
}

void kw_receiver_advance(struct kw_receiver *receiver) {
    struct kw_datagram *datagram = &receiver->datagram;
    receiver->left -= datagram->size;
    datagram->payload += datagram->size;
    if (receiver->left < datagram->size)
        datagram->size = receiver->left;
    if (receiver->left > 0)
        return;
    receiver->next++;
    open_message(receiver);
}
