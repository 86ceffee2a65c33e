#include "runtime/sender.h"

#include <errno.h>

#include "base/clock.h"
#include "devices/route.h"
#include "net/frame.h"

#define MAX_PIECES UINT16_MAX
#define SOCKET_BATCH 16
#define PATIENCE KW_SECOND

struct piece {
    uint8_t header[KW_MAX_DATAGRAM_HEADER];
    struct iovec parts[2];
    size_t size;
};

static size_t piece_capacity(const struct kw_sender *sender) {
    return sender->format->max_size - sender->format->header_size;
}

static void cut(const struct kw_sender *sender, size_t index, struct piece *piece) {
    const struct kw_datagram_format *format = sender->format;
    const struct kw_message *message = &sender->message;
    size_t capacity = piece_capacity(sender);
    size_t offset = index * capacity;
    size_t size = message->size - offset < capacity ? message->size - offset : capacity;
    if (format->header_size > 0)
        format->reply_header(piece->header, message->request_header, index, sender->pieces);
    piece->parts[0] = (struct iovec){piece->header, format->header_size};
    piece->parts[1] = (struct iovec){(void *)(message->data + offset), size};
    piece->size = format->header_size + size;
}

static void count_sent(struct kw_sender *sender, const struct piece *piece) {
    sender->sent++;
    kw_count(sender->counters, KW_COUNT_BYTES_WRITTEN, (int64_t)piece->size);
}

static void drop(struct kw_sender *sender, enum kw_counter reason) {
    kw_count(sender->counters, reason, 1);
    sender->sent = sender->pieces = 0;
}

static void push_to_ring(struct kw_sender *sender) {
    while (kw_sender_is_busy(sender)) {
        struct piece piece;
        struct kw_reply_header frame;
        cut(sender, sender->sent, &piece);
        struct iovec parts[] = {{(void *)sender->message.frame, sender->message.payload_offset},
                                piece.parts[0],
                                piece.parts[1]};
        if (sender->ring.device->has_routes) {
            frame.tx =
                (struct kw_abi_tx_header){.length = (uint16_t)(parts[0].iov_len + piece.size)};
        } else {
            kw_reply_header_build(&frame, sender->message.frame, sender->message.payload_offset,
                                  piece.size);
            parts[0].iov_base = frame.bytes;
        }
        if (!kw_tx_append(&sender->ring, frame.tx, parts, 3))
            return;
        count_sent(sender, &piece);
    }
}

static void push_to_socket(struct kw_sender *sender) {
    const struct kw_datagram_route *route = sender->message.route;
    struct kw_route_control control;
    struct piece pieces[SOCKET_BATCH];
    struct mmsghdr messages[SOCKET_BATCH];
    unsigned count = 0;
    for (; count < SOCKET_BATCH && sender->sent + count < sender->pieces; count++) {
        cut(sender, sender->sent + count, &pieces[count]);
        messages[count].msg_hdr = kw_route_message(route, &control, pieces[count].parts, 2);
    }
    int sent = sendmmsg(route->socket, messages, count, MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != ENOBUFS)
        drop(sender, KW_COUNT_DROP_REPLY_UNSENT);
    for (unsigned i = 0; i < count && (int)i < sent; i++)
        count_sent(sender, &pieces[i]);
}

bool kw_sender_send_at_once(struct kw_sender *sender, const struct kw_message *message) {
    const struct kw_datagram_format *format = sender->format;
    size_t offset = message->payload_offset, size = format->header_size + message->size;
    if (message->route || size > format->max_size)
        return false;
    uint8_t *frame = kw_tx_reserve(&sender->ring, offset + size);
    if (!frame)
        return false;
    uint64_t header;
    if (sender->ring.device->has_routes) {
        memcpy(frame, message->frame, offset);
        header =
            kw_abi_tx_header_pack((struct kw_abi_tx_header){.length = (uint16_t)(offset + size)});
    } else {
        header = kw_reply_header_write(frame, message->frame, offset, size);
    }
    if (format->header_size > 0)
        format->reply_header(frame + offset, message->request_header, 0, 1);
    kw_tx_commit(&sender->ring, header);
    memcpy(frame + offset + format->header_size, message->data, message->size);
    kw_count(sender->counters, KW_COUNT_BYTES_WRITTEN, (int64_t)size);
    sender->blocked_since = 0;
    return true;
}

void kw_sender_start(struct kw_sender *sender, const struct kw_message *message) {
    size_t capacity = piece_capacity(sender);
    sender->message = *message;
    sender->sent = 0;
    sender->pieces = message->size <= capacity ? 1 : (message->size + capacity - 1) / capacity;
    if (sender->pieces > MAX_PIECES)
        drop(sender, KW_COUNT_DROP_REPLY_SIZE);
}

bool kw_sender_push(struct kw_sender *sender) {
    size_t before = sender->sent;
    if (sender->message.route)
        push_to_socket(sender);
    else
        push_to_ring(sender);
    if (sender->sent > before) {
        sender->blocked_since = 0;
        return true;
    }
    if (!kw_sender_is_busy(sender))
        return false;
    // The time is kept after a drop, so a dead link does not cost each message a second.
    if (sender->blocked_since == 0)
        sender->blocked_since = kw_now();
    else if (kw_now() - sender->blocked_since > PATIENCE)
        drop(sender, KW_COUNT_DROP_REPLY_UNSENT);
    return false;
}
