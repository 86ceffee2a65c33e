// memcached's UDP protocol on a wire. Each datagram starts with four 16-bit numbers: the request's
// id, this datagram's index, how many the message has, and 0.
#include <stdlib.h>

#include "base/clock.h"
#include "base/list.h"
#include "channel.h"
#include "net/checksum.h"
#include "reassembly.h"

#define HEADER_BYTES 8
#define IDS 65536
// With the ids in flight, which are fewer than half, this always leaves some free.
#define MAX_RETIRED (IDS / 4)

struct pending {
    struct kw_list link; // in order of sending, or among the free
    struct load_request request;
    uint64_t deadline; // 0 until the wire has taken it
    struct load_reassembly *reassembly;
    uint16_t flow, id;
};

// Ids wrap in milliseconds. So one that is in flight is skipped, and so is one that timed out,
// whose late reply would otherwise answer another request.
struct flow {
    struct kw_list with_room;
    struct pending **by_id; // indexed by the id's low bits
    uint32_t count, retired_count;
    uint16_t next_id;
    uint8_t *retired; // a bit for each id; null until one times out
};

struct datagrams {
    struct load_channel channel;
    struct load_wire *wire;
    struct kw_list with_room, sent, free;
    uint32_t id_mask;
    struct pending *pool, *unused, **tables;
    struct kw_buffer joined;

    unsigned staged, taken; // the wire has taken the first few
    struct load_datagram stage[LOAD_BURST];
    struct pending *staged_requests[LOAD_BURST];
    uint8_t *stage_end;
    uint8_t stage_bytes[LOAD_BURST * LOAD_MAX_DATAGRAM + LOAD_REQUEST_OVERHEAD + HEADER_BYTES];

    struct flow flows[];
};

static void note_room(struct datagrams *udp) {
    udp->channel.has_room = udp->staged < LOAD_BURST && !kw_list_is_empty(&udp->with_room);
}

static bool is_retired(const struct flow *flow, uint16_t id) {
    return flow->retired_count && flow->retired[id / 8] >> id % 8 & 1;
}

static bool retire(struct flow *flow, uint16_t id) {
    if (!flow->retired || flow->retired_count == MAX_RETIRED) {
        free(flow->retired);
        flow->retired = calloc(IDS / 8, 1);
        flow->retired_count = 0;
    }
    if (!flow->retired)
        return false;
    flow->retired[id / 8] |= (uint8_t)(1 << id % 8);
    flow->retired_count++;
    return true;
}

static struct pending *admit(struct datagrams *udp, const struct load_request *request) {
    struct flow *flow = KW_CONTAINER(udp->with_room.next, struct flow, with_room);
    if (++flow->count == udp->channel.config.depth)
        kw_list_remove(&flow->with_room);
    while (flow->by_id[flow->next_id & udp->id_mask] || is_retired(flow, flow->next_id))
        flow->next_id++;
    struct kw_list *spare = kw_list_pop(&udp->free);
    struct pending *pending = spare ? KW_CONTAINER(spare, struct pending, link) : udp->unused++;
    *pending = (struct pending){
        .request = *request, .flow = (uint16_t)(flow - udp->flows), .id = flow->next_id++};
    flow->by_id[pending->id & udp->id_mask] = pending;
    return pending;
}

static void release(struct datagrams *udp, struct pending *pending) {
    struct flow *flow = &udp->flows[pending->flow];
    flow->by_id[pending->id & udp->id_mask] = NULL;
    if (flow->count-- == udp->channel.config.depth)
        kw_list_append(&udp->with_room, &flow->with_room);
    if (pending->reassembly)
        load_reassembly_free(pending->reassembly);
    kw_list_remove(&pending->link);
    kw_list_append(&udp->free, &pending->link);
}

static bool submit(struct load_channel *channel, const struct load_request *request) {
    struct datagrams *udp = (struct datagrams *)channel;
    const struct load_channel_config *config = &channel->config;
    uint8_t *start = udp->stage_end, *end = NULL;
    if (load_value_sent(config->protocol, request) <= LOAD_MAX_DATAGRAM)
        end = config->protocol->encode(config->items, request, start + HEADER_BYTES);
    if (!end || end - start > LOAD_MAX_DATAGRAM) {
        struct load_counts *counts = load_counts_at(config->tally, request->due);
        counts->unsent++;
        counts->too_large++;
        return true;
    }
    struct pending *pending = admit(udp, request);
    memcpy(start, (uint8_t[HEADER_BYTES]){pending->id >> 8, pending->id & 0xff, [5] = 1},
           HEADER_BYTES);
    udp->staged_requests[udp->staged] = pending;
    udp->stage[udp->staged++] =
        (struct load_datagram){start, (uint32_t)(end - start), pending->flow};
    udp->stage_end = end;
    note_room(udp);
    return true;
}

static bool send_staged(struct datagrams *udp, uint64_t now) {
    struct load_channel *channel = &udp->channel;
    int count = udp->wire->ops->send(udp->wire, udp->stage + udp->taken, udp->staged - udp->taken,
                                     channel->error);
    for (int i = 0; i < count; i++) {
        struct pending *pending = udp->staged_requests[udp->taken++];
        pending->deadline = now + channel->config.timeout;
        kw_list_append(&udp->sent, &pending->link);
        load_tally_sent(channel->config.tally, &pending->request);
    }
    if (udp->taken == udp->staged) {
        udp->taken = udp->staged = 0;
        udp->stage_end = udp->stage_bytes;
    }
    channel->has_backlog = udp->staged > 0;
    // Requests that fall due together share a flow, and so a system call. The next have another.
    struct kw_list *first = kw_list_pop(&udp->with_room);
    if (first)
        kw_list_append(&udp->with_room, first);
    return count >= 0;
}

static bool expire(struct datagrams *udp, uint64_t now) {
    while (!kw_list_is_empty(&udp->sent)) {
        struct pending *oldest = KW_CONTAINER(udp->sent.next, struct pending, link);
        if (oldest->deadline > now)
            break;
        if (!retire(&udp->flows[oldest->flow], oldest->id))
            return kw_error_set(udp->channel.error, "out of memory");
        load_tally_lost(udp->channel.config.tally, &oldest->request);
        release(udp, oldest);
    }
    return true;
}

static bool flush(struct load_channel *channel, uint64_t now) {
    struct datagrams *udp = (struct datagrams *)channel;
    bool works = (!udp->staged || send_staged(udp, now)) && expire(udp, now);
    note_room(udp);
    return works;
}

static unsigned field(const struct load_datagram *datagram, size_t index) {
    return kw_load16(datagram->data + 2 * index);
}

// The request in flight that a datagram answers, or null.
static struct pending *find(struct datagrams *udp, const struct load_datagram *datagram) {
    if (datagram->size < HEADER_BYTES)
        return NULL;
    struct flow *flow = &udp->flows[datagram->flow];
    uint16_t id = (uint16_t)field(datagram, 0);
    struct pending *pending = flow->by_id[id & udp->id_mask];
    return pending && pending->id == id && pending->deadline ? pending : NULL;
}

static bool take(struct datagrams *udp, const struct load_datagram *datagram, uint64_t now) {
    const struct load_channel_config *config = &udp->channel.config;
    struct pending *pending = find(udp, datagram);
    if (!pending) {
        load_counts_at(config->tally, now)->stray++;
        return true;
    }
    const uint8_t *reply = datagram->data + HEADER_BYTES;
    size_t size = datagram->size - HEADER_BYTES;
    unsigned index = field(datagram, 1), total = field(datagram, 2);
    if (index != 0 || total != 1) {
        enum load_piece piece =
            load_reassembly_add(&pending->reassembly, index, total, reply, size, &udp->joined);
        load_counts_at(config->tally, now)->stray += piece == LOAD_PIECE_REFUSED;
        if (piece != LOAD_PIECE_LAST)
            return piece != LOAD_PIECE_NO_MEMORY ||
                   kw_error_set(udp->channel.error, "out of memory");
        reply = udp->joined.data;
        size = udp->joined.size;
    }
    enum load_outcome outcome = LOAD_GARBLED;
    if (config->protocol->check(config->items, &pending->request, reply, size, &outcome) != size ||
        outcome == LOAD_GARBLED)
        outcome = LOAD_WRONG;
    load_tally_answered(config->tally, &pending->request, outcome, reply, size, now);
    release(udp, pending);
    return true;
}

static int receive(struct load_channel *channel) {
    struct datagrams *udp = (struct datagrams *)channel;
    struct load_datagram datagrams[LOAD_BURST];
    int count = udp->wire->ops->receive(udp->wire, datagrams, channel->error);
    uint64_t now = count > 0 ? kw_now() : 0;
    for (int i = 0; i < count; i++)
        if (!take(udp, &datagrams[i], now))
            return -1;
    note_room(udp);
    return count;
}

static void close_datagrams(struct load_channel *channel) {
    struct datagrams *udp = (struct datagrams *)channel;
    struct load_tally *tally = channel->config.tally;
    for (unsigned i = udp->taken; i < udp->staged; i++)
        load_counts_at(tally, udp->staged_requests[i]->request.due)->unsent++;
    for (struct kw_list *link; (link = kw_list_pop(&udp->sent));) {
        struct pending *pending = KW_CONTAINER(link, struct pending, link);
        load_tally_lost(tally, &pending->request);
        load_reassembly_free(pending->reassembly);
    }
    tally->dropped = udp->wire->ops->dropped(udp->wire);
    for (unsigned i = 0; i < channel->config.connections; i++)
        free(udp->flows[i].retired);
    kw_buffer_free(&udp->joined);
    free(udp->pool);
    free(udp->tables);
    free(udp);
}

struct load_channel *load_datagrams_open(const struct load_channel_config *config,
                                         struct load_wire *wire, struct kw_error *error) {
    static const struct load_channel_ops ops = {submit, flush, receive, close_datagrams};
    size_t table_size = load_power_of_two_from(2 * config->depth);
    struct datagrams *udp = calloc(1, sizeof *udp + config->connections * sizeof *udp->flows);
    struct pending *pool = calloc((size_t)config->connections * config->depth, sizeof *pool);
    struct pending **tables = calloc(config->connections * table_size, sizeof(struct pending *));
    if (!udp || !pool || !tables) {
        free(udp);
        free(pool);
        free(tables);
        kw_error_set(error, "out of memory");
        return NULL;
    }
    udp->channel = (struct load_channel){&ops, *config, error, wire->descriptor, .has_room = true};
    udp->wire = wire;
    udp->id_mask = (uint32_t)table_size - 1;
    udp->pool = udp->unused = pool;
    udp->tables = tables;
    udp->stage_end = udp->stage_bytes;
    kw_list_init(&udp->with_room);
    kw_list_init(&udp->sent);
    kw_list_init(&udp->free);
    for (unsigned i = 0; i < config->connections; i++) {
        udp->flows[i].by_id = tables + i * table_size;
        kw_list_append(&udp->with_room, &udp->flows[i].with_room);
    }
    return &udp->channel;
}
