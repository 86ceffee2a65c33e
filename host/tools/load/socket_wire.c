// A wire of connected UDP sockets, one for each flow.
#include <errno.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "devices/route.h"
#include "wire.h"

#define REPLY_BYTES 9216 // a jumbo frame's
#define RECEIVE_BUFFER_BYTES (8 << 20)
#define MAX_GSO_BYTES 65000
#define EVENTS 64
// Few, so that the server has new requests while the other replies are read.
#define READS_A_TURN 4

struct sockets {
    struct load_wire wire;
    bool gso;
    struct epoll_event events[EVENTS];
    int event_count, events_taken;
    struct mmsghdr replies[LOAD_BURST];
    struct iovec reply_vectors[LOAD_BURST];
    uint8_t reply_bytes[LOAD_BURST][REPLY_BYTES];
    unsigned count;
    int descriptors[];
};

static bool is_transient(int number) {
    return number == EAGAIN || number == EINTR || number == ENOBUFS;
}

static int fail(struct kw_error *error) {
    kw_error_errno(error, errno == ECONNREFUSED ? "nothing listens on that UDP port"
                                                : "a UDP socket failed");
    return -1;
}

// Sends datagrams of one flow in one system call. Neighbours of one size make one message, which
// the kernel cuts up again after its trip through the stack.
static int send_flow(struct sockets *sockets, const struct load_datagram *datagrams,
                     unsigned count) {
    struct mmsghdr messages[LOAD_BURST];
    struct iovec vectors[LOAD_BURST];
    struct kw_route_control controls[LOAD_BURST];
    unsigned message_count = 0;
    for (unsigned i = 0; i < count; i++) {
        uint32_t size = datagrams[i].size;
        vectors[i] = (struct iovec){(void *)datagrams[i].data, size};
        struct msghdr *last = i ? &messages[message_count - 1].msg_hdr : NULL;
        if (!last || !sockets->gso || size != datagrams[i - 1].size ||
            (last->msg_iovlen + 1) * size > MAX_GSO_BYTES) {
            messages[message_count++] =
                (struct mmsghdr){.msg_hdr = {.msg_iov = &vectors[i], .msg_iovlen = 1}};
        } else if (++last->msg_iovlen == 2) {
            last->msg_control = &controls[message_count - 1];
            kw_route_segment(last, (uint16_t)size);
        }
    }
    int descriptor = sockets->descriptors[datagrams->flow];
    if (count == 1)
        return send(descriptor, datagrams->data, datagrams->size, 0) < 0 ? -1 : 1;
    int done = sendmmsg(descriptor, messages, message_count, 0), sent = 0;
    if (done < 0 && messages[0].msg_hdr.msg_iovlen > 1 &&
        (errno == EIO || errno == EINVAL || errno == EMSGSIZE)) {
        sockets->gso = false; // the route cannot do it
        return 0;
    }
    for (int i = 0; i < done; i++)
        sent += (int)messages[i].msg_hdr.msg_iovlen;
    return done < 0 ? -1 : sent;
}

static int send_datagrams(struct load_wire *wire, const struct load_datagram *datagrams,
                          unsigned count, struct kw_error *error) {
    unsigned total = 0;
    while (total < count) {
        unsigned run = 1;
        while (total + run < count && datagrams[total + run].flow == datagrams[total].flow)
            run++;
        int sent = send_flow((struct sockets *)wire, datagrams + total, run);
        // What has gone must be counted. An error that matters will come again.
        if (sent < 0)
            return total || is_transient(errno) ? (int)total : fail(error);
        total += (unsigned)sent;
        if ((unsigned)sent < run)
            break;
    }
    return (int)total;
}

static int receive(struct load_wire *wire, struct load_datagram *datagrams,
                   struct kw_error *error) {
    struct sockets *sockets = (struct sockets *)wire;
    if (sockets->events_taken >= sockets->event_count) {
        sockets->event_count = epoll_wait(wire->descriptor, sockets->events, EVENTS, 0);
        sockets->events_taken = 0;
    }
    int total = 0;
    for (int reads = 0;
         reads < READS_A_TURN && total < LOAD_BURST && sockets->events_taken < sockets->event_count;
         reads++) {
        uint32_t flow = sockets->events[sockets->events_taken++].data.u32;
        int count = recvmmsg(sockets->descriptors[flow], sockets->replies + total,
                             (unsigned)(LOAD_BURST - total), 0, NULL);
        if (count < 0 && !is_transient(errno))
            return fail(error);
        for (; count > 0; count--, total++)
            datagrams[total] = (struct load_datagram){sockets->reply_bytes[total],
                                                      sockets->replies[total].msg_len, flow};
    }
    return total;
}

static uint64_t dropped(struct load_wire *wire) {
    struct sockets *sockets = (struct sockets *)wire;
    uint64_t sum = 0;
    for (unsigned i = 0; i < sockets->count; i++) {
        uint32_t memory[SK_MEMINFO_VARS] = {0};
        if (getsockopt(sockets->descriptors[i], SOL_SOCKET, SO_MEMINFO, memory,
                       &(socklen_t){sizeof memory}) == 0)
            sum += memory[SK_MEMINFO_DROPS];
    }
    return sum;
}

static void close_sockets(struct load_wire *wire) {
    struct sockets *sockets = (struct sockets *)wire;
    for (unsigned i = 0; i < sockets->count; i++)
        close(sockets->descriptors[i]);
    if (wire->descriptor >= 0)
        close(wire->descriptor);
    free(sockets);
}

static bool add_socket(struct sockets *sockets, const struct sockaddr_storage *server,
                       struct kw_error *error) {
    int descriptor = socket(server->ss_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return kw_error_errno(error, "cannot open socket %u", sockets->count + 1);
    struct epoll_event event = {.events = EPOLLIN, .data.u32 = sockets->count};
    sockets->descriptors[sockets->count++] = descriptor;
    // The kernel cuts this to net.core.rmem_max. What a smaller buffer drops is reported.
    setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &(int){RECEIVE_BUFFER_BYTES}, sizeof(int));
    // A kernel without GSO would ignore the request for it, and send one large datagram.
    if (setsockopt(descriptor, SOL_UDP, UDP_SEGMENT, &(int){0}, sizeof(int)) != 0)
        sockets->gso = false;
    if (connect(descriptor, (const struct sockaddr *)server, sizeof *server) != 0 ||
        epoll_ctl(sockets->wire.descriptor, EPOLL_CTL_ADD, descriptor, &event) != 0)
        return kw_error_errno(error, "cannot set up a UDP socket");
    return true;
}

struct load_wire *load_socket_wire_open(const struct load_wire_config *config,
                                        struct kw_error *error) {
    static const struct load_wire_ops ops = {send_datagrams, receive, close_sockets, dropped};
    struct sockets *sockets = calloc(1, sizeof *sockets + config->flows * sizeof(int));
    if (!sockets) {
        kw_error_set(error, "out of memory");
        return NULL;
    }
    sockets->gso = config->gso;
    for (unsigned i = 0; i < LOAD_BURST; i++) {
        sockets->reply_vectors[i] = (struct iovec){sockets->reply_bytes[i], REPLY_BYTES};
        sockets->replies[i].msg_hdr =
            (struct msghdr){.msg_iov = &sockets->reply_vectors[i], .msg_iovlen = 1};
    }
    sockets->wire = (struct load_wire){&ops, epoll_create1(EPOLL_CLOEXEC)};
    bool open = sockets->wire.descriptor >= 0 || kw_error_errno(error, "cannot make an epoll set");
    while (open && sockets->count < config->flows)
        open = add_socket(sockets, &config->server, error);
    if (open)
        return &sockets->wire;
    close_sockets(&sockets->wire);
    return NULL;
}
