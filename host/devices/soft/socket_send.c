#include "devices/soft/socket_send.h"

#include <assert.h>
#include <errno.h>
#include <netinet/udp.h>
#include <unistd.h>

#include "devices/route.h"

#define BATCH KW_SOFT_SEND_BATCH
#define ROUTE_BYTES sizeof(struct kw_datagram_route)
// The kernel's limits on one message.
#define MAX_SEGMENTS 64
#define MAX_SEGMENTED_BYTES 65000
// Frames leave out of the ring's order, so one that has gone is marked with this for its socket.
#define GONE (-1)

static_assert(BATCH <= MAX_SEGMENTS, "a train may take a whole batch");
static_assert(BATCH <= 64, "a set of frames is one word");

// Frames to one peer, in the ring's order. All have one size, but the last may be shorter.
struct train {
    const struct kw_datagram_route *route;
    uint64_t frames;
    size_t segment, bytes;
};

struct batch {
    const struct kw_soft_frame *frames;
    unsigned train_count;
    struct train trains[BATCH];
    struct mmsghdr messages[BATCH];
    struct kw_route_control controls[BATCH];
    struct iovec parts[2 * BATCH];
};

bool kw_kernel_segments_udp(void) {
    int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    bool known = setsockopt(probe, SOL_UDP, UDP_SEGMENT, &(int){0}, sizeof(int)) == 0;
    close(probe);
    return known;
}

static struct kw_datagram_route *route_of(const struct kw_soft_frame *frame) {
    return frame->pieces[0].iov_base;
}

static bool is_single(const struct train *train) {
    return (train->frames & (train->frames - 1)) == 0;
}

// Only a peer's last train, so that its datagrams keep their order.
static struct train *train_for(struct batch *batch, const struct kw_datagram_route *route,
                               size_t size) {
    for (struct train *train = batch->trains + batch->train_count; train > batch->trains;) {
        train--;
        if (train->route->peer.sin6_port != route->peer.sin6_port ||
            memcmp(train->route, route, ROUTE_BYTES) != 0)
            continue;
        bool fits = size > 0 && size <= train->segment && train->bytes % train->segment == 0 &&
                    train->bytes + size <= MAX_SEGMENTED_BYTES;
        return fits ? train : NULL;
    }
    return NULL;
}

// Takes the frames that share the first one's socket.
static void form_trains(struct batch *batch, unsigned count, bool segments) {
    batch->train_count = 0;
    for (unsigned i = 0; i < count && batch->frames[i].header.length >= ROUTE_BYTES; i++) {
        const struct kw_datagram_route *route = route_of(&batch->frames[i]);
        if (route->socket != route_of(batch->frames)->socket)
            continue;
        size_t size = batch->frames[i].header.length - ROUTE_BYTES;
        struct train *train = segments ? train_for(batch, route, size) : NULL;
        if (!train) {
            train = &batch->trains[batch->train_count++];
            *train = (struct train){.route = route, .segment = size};
        }
        train->frames |= UINT64_C(1) << i;
        train->bytes += size;
    }
}

static void write_messages(struct batch *batch) {
    struct iovec *part = batch->parts;
    for (unsigned i = 0; i < batch->train_count; i++) {
        const struct train *train = &batch->trains[i];
        struct iovec *first = part;
        for (uint64_t set = train->frames; set; set &= set - 1) {
            const struct kw_soft_frame *frame = &batch->frames[__builtin_ctzll(set)];
            *part++ = (struct iovec){route_of(frame) + 1, frame->pieces[0].iov_len - ROUTE_BYTES};
            if (frame->pieces[1].iov_len > 0)
                *part++ = frame->pieces[1];
        }
        struct msghdr *message = &batch->messages[i].msg_hdr;
        *message =
            kw_route_message(train->route, &batch->controls[i], first, (size_t)(part - first));
        if (!is_single(train))
            kw_route_segment(message, (uint16_t)train->segment);
    }
}

static int send_trains(struct batch *batch, unsigned count, bool segments) {
    form_trains(batch, count, segments);
    write_messages(batch);
    return sendmmsg(route_of(batch->frames)->socket, batch->messages, batch->train_count,
                    MSG_DONTWAIT);
}

static unsigned count_gone(const struct kw_soft_frame *frames, unsigned count) {
    unsigned gone = 0;
    while (gone < count && route_of(&frames[gone])->socket == GONE)
        gone++;
    return gone;
}

unsigned kw_soft_send_datagrams(struct kw_soft *card, const struct kw_soft_frame *frames,
                                unsigned count, bool segments) {
    if (route_of(frames)->socket == GONE)
        return count_gone(frames, count);
    struct batch batch;
    batch.frames = frames;
    int sent = send_trains(&batch, count, segments);
    // A route may refuse segments, as when they exceed its MTU, and yet take the same datagrams.
    if (sent < 0 && errno != EAGAIN && batch.train_count > 0 && !is_single(batch.trains))
        sent = send_trains(&batch, count, false);
    if (sent < 0 && errno == EAGAIN)
        return 0;
    if (sent <= 0) {
        kw_tally_add(&card->tx_errors, 1);
        return 1;
    }
    unsigned datagrams = 0;
    for (unsigned i = 0; i < batch.train_count && i < (unsigned)sent; i++)
        for (uint64_t set = batch.trains[i].frames; set; set &= set - 1, datagrams++)
            route_of(&frames[__builtin_ctzll(set)])->socket = GONE;
    kw_tally_add(&card->tx_frames, datagrams);
    return count_gone(frames, count);
}
