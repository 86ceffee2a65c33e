// TCP connections, which take requests in rotation and answer them in order.
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/list.h"
#include "channel.h"
#include "net/uring.h"

#define CONNECT_SECONDS 5
#define READ_BYTES 65536
// A connection with this much unwritten takes no more requests.
#define BACKLOG_BYTES 65536
// Requests that are this late go to one connection in runs, or their many small writes would slow
// the generator further.
#define LATE KW_MILLISECOND
#define LATE_RUN 32
#define EVENTS 64
// Few, so that the server has new requests while the other replies are read.
#define READS_A_TURN 8

struct connection {
    int descriptor;
    uint32_t first, count; // of `requests`, a ring
    struct load_request *requests;
    struct kw_buffer in; // the start of a reply
    struct kw_buffer out;
    struct kw_list with_room, unwritten;
};

struct tcp {
    struct load_channel channel;
    struct kw_list with_room, unwritten;
    uint64_t last_flush;
    unsigned run; // late requests in a row on one connection
    uint32_t ring_mask;
    struct load_request *rings;
    struct epoll_event events[EVENTS];
    int event_count, events_taken;
    struct kw_uring *uring; // null where io_uring is forbidden
    struct kw_transfer transfers[KW_MAX_TRANSFERS];
    struct iovec parts[KW_MAX_TRANSFERS];
    uint8_t scratch[READS_A_TURN][READ_BYTES];
    unsigned count;
    struct connection connections[];
};

static void note_room(struct tcp *tcp, struct connection *connection) {
    if (kw_list_is_empty(&connection->with_room) && connection->count < tcp->channel.config.depth &&
        connection->out.size < BACKLOG_BYTES)
        kw_list_append(&tcp->with_room, &connection->with_room);
    tcp->channel.has_room = !kw_list_is_empty(&tcp->with_room);
}

static bool submit(struct load_channel *channel, const struct load_request *request) {
    struct tcp *tcp = (struct tcp *)channel;
    const struct load_channel_config *config = &channel->config;
    struct connection *connection =
        KW_CONTAINER(kw_list_pop(&tcp->with_room), struct connection, with_room);
    uint8_t *out = kw_buffer_extend(
        &connection->out, LOAD_REQUEST_OVERHEAD + load_value_sent(config->protocol, request));
    if (!out) {
        load_counts_at(config->tally, request->due)->unsent++;
        return kw_error_set(channel->error, "out of memory");
    }
    connection->out.size =
        (size_t)(config->protocol->encode(config->items, request, out) - connection->out.data);
    connection->requests[(connection->first + connection->count++) & tcp->ring_mask] = *request;
    load_tally_sent(config->tally, request);
    if (kw_list_is_empty(&connection->unwritten))
        kw_list_append(&tcp->unwritten, &connection->unwritten);
    note_room(tcp, connection);
    bool stays = request->due + LATE < tcp->last_flush && ++tcp->run < LATE_RUN &&
                 !kw_list_is_empty(&connection->with_room);
    if (stays) {
        kw_list_remove(&connection->with_room);
        kw_list_append(tcp->with_room.next, &connection->with_room);
    } else {
        tcp->run = 0;
    }
    return true;
}

static void drop_front(struct kw_buffer *buffer, size_t size) {
    buffer->size -= size;
    if (buffer->size && size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

static void plan(struct tcp *tcp, unsigned i, struct connection *connection, bool sends,
                 struct iovec part) {
    tcp->parts[i] = part;
    tcp->transfers[i] = (struct kw_transfer){
        .owner = connection,
        .descriptor = connection->descriptor,
        .sends = sends,
        .message = {.msg_iov = &tcp->parts[i], .msg_iovlen = 1},
        .size = part.iov_len,
    };
}

// With a call for each, the generator would be slower than a server that batches its own.
static void transfer(struct tcp *tcp, unsigned count) {
    unsigned made = 0;
    if (tcp->uring && count > 1) {
        made = kw_uring_transfer(tcp->uring, tcp->transfers, count);
        if (made < count) {
            kw_uring_close(tcp->uring);
            tcp->uring = NULL;
        }
    }
    for (; made < count; made++)
        kw_transfer_alone(&tcp->transfers[made]);
}

static bool survives(struct tcp *tcp, const struct kw_transfer *transfer) {
    if (transfer->result >= 0 || transfer->result == -EAGAIN || transfer->result == -EINTR)
        return true;
    errno = (int)-transfer->result;
    return kw_error_errno(tcp->channel.error, "lost a connection");
}

static bool end_write(struct tcp *tcp, const struct kw_transfer *write) {
    struct connection *connection = write->owner;
    drop_front(&connection->out, write->result < 0 ? 0 : (size_t)write->result);
    if (!connection->out.size)
        kw_list_remove(&connection->unwritten);
    note_room(tcp, connection);
    return survives(tcp, write);
}

static bool flush(struct load_channel *channel, uint64_t now) {
    struct tcp *tcp = (struct tcp *)channel;
    tcp->last_flush = now;
    for (struct kw_list *link = tcp->unwritten.next; link != &tcp->unwritten;) {
        unsigned count = 0;
        for (; link != &tcp->unwritten && count < KW_MAX_TRANSFERS; link = link->next) {
            struct connection *each = KW_CONTAINER(link, struct connection, unwritten);
            plan(tcp, count++, each, true, (struct iovec){each->out.data, each->out.size});
        }
        transfer(tcp, count);
        for (unsigned i = 0; i < count; i++)
            if (!end_write(tcp, &tcp->transfers[i]))
                return false;
    }
    channel->has_backlog = !kw_list_is_empty(&tcp->unwritten);
    return true;
}

static ssize_t fail_on_reply(struct load_channel *channel, const char *what, const uint8_t *data,
                             size_t size) {
    char text[sizeof channel->config.tally->bad_reply];
    load_quote(text, sizeof text, data, size);
    kw_error_set(channel->error, "a reply %s %s: '%s'", what, channel->config.protocol->name, text);
    return -1;
}

// Returns the bytes that whole replies took, or -1.
static ssize_t take_replies(struct tcp *tcp, struct connection *connection, const uint8_t *data,
                            size_t size) {
    const struct load_channel_config *config = &tcp->channel.config;
    uint64_t now = kw_now();
    size_t used = 0;
    while (used < size) {
        if (!connection->count)
            return fail_on_reply(&tcp->channel, "answers no request in", data + used, size - used);
        const struct load_request *request =
            &connection->requests[connection->first & tcp->ring_mask];
        enum load_outcome outcome;
        size_t length =
            config->protocol->check(config->items, request, data + used, size - used, &outcome);
        if (!length)
            break;
        if (outcome == LOAD_GARBLED)
            return fail_on_reply(&tcp->channel, "is not in --protocol", data + used, size - used);
        load_tally_answered(config->tally, request, outcome, data + used, length, now);
        used += length;
        // An empty ring starts again, to stay in the cache.
        connection->first = --connection->count ? connection->first + 1 : 0;
    }
    note_room(tcp, connection);
    return (ssize_t)used;
}

static bool keep(struct tcp *tcp, struct kw_buffer *buffer, const uint8_t *data, size_t size) {
    uint8_t *room = kw_buffer_extend(buffer, size);
    if (!room)
        return kw_error_set(tcp->channel.error, "out of memory");
    memcpy(room, data, size);
    return true;
}

static bool end_read(struct tcp *tcp, const struct kw_transfer *read) {
    struct connection *connection = read->owner;
    const uint8_t *data = read->message.msg_iov->iov_base;
    ssize_t size = read->result;
    if (size == 0)
        return kw_error_set(tcp->channel.error, "lost a connection: the server closed it");
    if (size < 0)
        return survives(tcp, read);
    struct kw_buffer *in = &connection->in;
    if (!in->size) {
        ssize_t used = take_replies(tcp, connection, data, (size_t)size);
        return used == size || (used >= 0 && keep(tcp, in, data + used, (size_t)(size - used)));
    }
    if (!keep(tcp, in, data, (size_t)size))
        return false;
    ssize_t used = take_replies(tcp, connection, in->data, in->size);
    if (used > 0)
        drop_front(in, (size_t)used);
    return used >= 0;
}

static int receive(struct load_channel *channel) {
    struct tcp *tcp = (struct tcp *)channel;
    if (tcp->events_taken >= tcp->event_count) {
        tcp->event_count = epoll_wait(channel->descriptor, tcp->events, EVENTS, 0);
        tcp->events_taken = 0;
    }
    unsigned reads = 0;
    for (; reads < READS_A_TURN && tcp->events_taken < tcp->event_count; reads++)
        plan(tcp, reads, tcp->events[tcp->events_taken++].data.ptr, false,
             (struct iovec){tcp->scratch[reads], READ_BYTES});
    transfer(tcp, reads);
    for (unsigned i = 0; i < reads; i++)
        if (!end_read(tcp, &tcp->transfers[i]))
            return -1;
    return (int)reads;
}

static void close_tcp(struct load_channel *channel) {
    struct tcp *tcp = (struct tcp *)channel;
    for (struct connection *each = tcp->connections; each < tcp->connections + tcp->count; each++) {
        for (uint32_t i = 0; i < each->count; i++)
            load_tally_lost(channel->config.tally,
                            &each->requests[(each->first + i) & tcp->ring_mask]);
        close(each->descriptor);
        kw_buffer_free(&each->in);
        kw_buffer_free(&each->out);
    }
    if (channel->descriptor >= 0)
        close(channel->descriptor);
    kw_uring_close(tcp->uring);
    free(tcp->rings);
    free(tcp);
}

static bool add_connection(struct tcp *tcp, const struct sockaddr_storage *server) {
    struct kw_error *error = tcp->channel.error;
    struct connection *connection = &tcp->connections[tcp->count];
    int descriptor = connection->descriptor =
        socket(server->ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return kw_error_errno(error, "cannot open socket %u", tcp->count + 1);
    connection->requests = tcp->rings + (size_t)tcp->count++ * (tcp->ring_mask + 1);
    kw_list_init(&connection->with_room);
    kw_list_init(&connection->unwritten);
    note_room(tcp, connection);

    const struct timeval patience = {.tv_sec = CONNECT_SECONDS};
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
    if (setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
        epoll_ctl(tcp->channel.descriptor, EPOLL_CTL_ADD, descriptor, &event) != 0)
        return kw_error_errno(error, "cannot set up a socket");
    // With a timeout, even the end of an earlier io_uring interrupts the call.
    const struct sockaddr *address = (const struct sockaddr *)server;
    if (TEMP_FAILURE_RETRY(connect(descriptor, address, sizeof *server)) == 0)
        return true;
    if (errno == EINPROGRESS || errno == EALREADY)
        errno = ETIMEDOUT;
    return kw_error_errno(error, "cannot connect");
}

struct load_channel *load_tcp_open(const struct load_channel_config *config,
                                   const struct sockaddr_storage *server, struct kw_error *error) {
    static const struct load_channel_ops ops = {submit, flush, receive, close_tcp};
    struct tcp *tcp = calloc(1, sizeof *tcp + config->connections * sizeof *tcp->connections);
    if (!tcp) {
        kw_error_set(error, "out of memory");
        return NULL;
    }
    kw_list_init(&tcp->with_room);
    kw_list_init(&tcp->unwritten);
    tcp->uring = kw_uring_open(&(struct kw_error){""});
    tcp->ring_mask = load_power_of_two_from(config->depth) - 1;
    tcp->rings = calloc((size_t)config->connections * (tcp->ring_mask + 1), sizeof *tcp->rings);
    tcp->channel =
        (struct load_channel){&ops, *config, error, .descriptor = epoll_create1(EPOLL_CLOEXEC)};
    bool open = tcp->rings && tcp->channel.descriptor >= 0;
    if (!open)
        kw_error_errno(error, "cannot make room for the connections");
    while (open && tcp->count < config->connections)
        open = add_connection(tcp, server);
    if (open)
        return &tcp->channel;
    close_tcp(&tcp->channel);
    return NULL;
}
