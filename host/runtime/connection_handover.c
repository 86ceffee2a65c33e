// Carries open connections to an heir: their unframed bytes, their unsent replies, and the
// requests that are framed but have not run because their client is slow to read.
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/connection_state.h"

// Each connection's item is followed by one for each of its jobs, in order.
#define CONNECTION "connection"
#define REPLY "reply"
#define REQUEST "request"

// Its input follows.
struct saved_connection {
    uint64_t state[KW_STATE_BYTES / sizeof(uint64_t)];
    uint64_t consumed, to_discard, written;
    uint16_t flow;
    uint8_t may_frame, input_ended, sequel, unused[3];
};

// Its bytes follow.
struct saved_reply {
    uint8_t failed;
};

// Its transaction's parts follow.
struct saved_request {
    uint64_t note[KW_NOTE_BYTES / sizeof(uint64_t)];
    uint64_t offset, size; // in the connection's input
    uint32_t flags;
    uint16_t partition;
    uint8_t class_id, access, frame_access, spans_partitions, is_next, unused[5];
};

static void *add_item(struct kw_bundle *bundle, const char *name, int descriptor, size_t head,
                      const uint8_t *tail, size_t tail_size) {
    uint8_t *item = kw_bundle_add(bundle, name, descriptor, head + tail_size);
    if (item && tail_size > 0)
        memcpy(item + head, tail, tail_size);
    return item;
}

static bool fill(struct kw_buffer *buffer, const struct kw_item *item, size_t head) {
    size_t size = item->size - head;
    return size == 0 || kw_buffer_append(buffer, (const uint8_t *)item->data + head, size);
}

// ---- Saving ----

static void save_job(const struct kw_connection *connection, const struct kw_job *job,
                     struct kw_bundle *bundle) {
    const struct kw_request *request = &job->request;
    if (job != connection->next && job->stage == KW_JOB_FINISHED) {
        struct saved_reply *saved = add_item(bundle, REPLY, KW_NO_DESCRIPTOR, sizeof *saved,
                                             request->reply.data, request->reply.size);
        if (saved)
            saved->failed = request->reply_failed;
        return;
    }
    const struct kw_buffer *parts = &request->transaction.parts;
    struct saved_request *saved =
        add_item(bundle, REQUEST, KW_NO_DESCRIPTOR, sizeof *saved, parts->data, parts->size);
    if (!saved)
        return;
    const uint8_t *input = connection->input.buffer.data;
    *saved = (struct saved_request){
        .offset = request->frame.size > 0 ? (uint64_t)(request->data - input) : 0,
        .size = request->frame.size,
        .flags = request->frame.flags,
        .partition = request->claim.partition,
        .class_id = request->claim.class_id,
        .access = request->claim.access,
        .frame_access = (uint8_t)request->frame.access,
        .spans_partitions = request->transaction.spans_partitions,
        .is_next = job == connection->next,
    };
    memcpy(saved->note, request->frame.note, sizeof saved->note);
}

static void save(const struct kw_connection *connection, struct kw_bundle *bundle) {
    const struct kw_stream *input = &connection->input;
    bool pinned = connection->unfinished > 0 || connection->next;
    size_t size = pinned ? input->buffer.size : kw_stream_size(input);
    struct saved_connection *saved =
        add_item(bundle, CONNECTION, connection->source.descriptor, sizeof *saved,
                 pinned ? input->buffer.data : kw_stream_data(input), size);
    if (!saved)
        return;
    *saved = (struct saved_connection){
        .consumed = size - kw_stream_size(input),
        .to_discard = input->to_discard,
        .written = connection->written,
        .flow = connection->flow,
        .may_frame = connection->may_frame,
        .input_ended = connection->input_ended,
        .sequel = (uint8_t)connection->sequel,
    };
    memcpy(saved->state, connection->state, sizeof saved->state);
    for (const struct kw_job *job = job_at(connection, connection->jobs.next); job;
         job = job_at(connection, job->order.next))
        save_job(connection, job, bundle);
    if (connection->next)
        save_job(connection, connection->next, bundle);
}

unsigned kw_gateway_save(const struct kw_gateway *first, struct kw_bundle *bundle) {
    unsigned saved = 0;
    for (unsigned i = 0; i < first->server->config->gateways; i++) {
        const struct kw_connections *connections = first[i].connections;
        for (const struct kw_connection *connection = connection_after(connections, NULL);
             connection; connection = connection_after(connections, connection)) {
            if (is_open(connection)) {
                save(connection, bundle);
                saved++;
            }
        }
    }
    return saved;
}

// ---- Restoring ----

static struct kw_connection *restore(struct kw_connections *connections,
                                     const struct kw_item *item) {
    const struct saved_connection *saved = item->data;
    if (item->size < sizeof *saved || saved->consumed > item->size - sizeof *saved)
        return NULL;
    int descriptor = kw_item_take(item);
    struct kw_parcel *parcel = kw_connection_new(descriptor, saved->flow, &(union kw_peer){0});
    if (!parcel) {
        close(descriptor);
        return NULL;
    }
    struct kw_connection *connection = KW_CONTAINER(parcel, struct kw_connection, parcel);
    struct kw_buffer *input = &connection->input.buffer;
    connections->gateway->connection_count++;
    if (!kw_connection_enrol(connections, connection) ||
        (item->size > sizeof *saved && !kw_buffer_grow(input, KW_STREAM_BYTES)) ||
        !fill(input, item, sizeof *saved))
        return NULL;
    memcpy(connection->state, saved->state, sizeof connection->state);
    connection->input.consumed = saved->consumed;
    connection->input.to_discard = saved->to_discard;
    connection->written = saved->written;
    connection->may_frame = saved->may_frame;
    connection->input_ended = saved->input_ended;
    connection->sequel = (enum kw_sequel)saved->sequel;
    connection->begun = true;
    schedule(connection);
    return connection;
}

static bool restore_reply(struct kw_connection *connection, struct kw_job *job,
                          const struct kw_item *item) {
    const struct saved_reply *saved = item->data;
    kw_connection_append(connection, job);
    job->stage = KW_JOB_FINISHED;
    if (item->size < sizeof *saved || !fill(&job->request.reply, item, sizeof *saved))
        return false;
    job->request.reply_failed = saved->failed;
    connection->backlog += kw_job_backlog(job);
    return true;
}

static bool restore_request(struct kw_connection *connection, struct kw_job *job,
                            const struct kw_item *item) {
    const struct saved_request *saved = item->data;
    const struct kw_server *server = connection->gateway->server;
    const struct kw_buffer *input = &connection->input.buffer;
    bool is_whole = item->size >= sizeof *saved && saved->offset <= input->size &&
                    saved->size <= input->size - saved->offset;
    if (is_whole && saved->is_next) {
        connection->next = job;
    } else {
        kw_connection_append(connection, job);
        job->stage = KW_JOB_DEFERRED;
        connection->unfinished++;
        connection->deferred++;
    }
    struct kw_request *request = &job->request;
    if (!is_whole || !fill(&request->transaction.parts, item, sizeof *saved))
        return false;
    request->data = input->data ? input->data + saved->offset : (const uint8_t *)"";
    request->frame = (struct kw_frame){
        .size = saved->size, .access = (enum kw_access)saved->frame_access, .flags = saved->flags};
    memcpy(request->frame.note, saved->note, sizeof saved->note);
    request->claim = (struct kw_claim){
        .class_id = saved->class_id, .partition = saved->partition, .access = saved->access};
    kw_request_clear_hint(request);
    request->transaction.server = server;
    request->transaction.spans_partitions = saved->spans_partitions;
    job->reach = kw_reach_of(request);
    // Of any of them, since the last process may have ordered by key.
    connection->exclusive |= job != connection->next && job->reach.exclusive;
    return true;
}

static bool restore_job(struct kw_connection *connection, const struct kw_item *item) {
    if (!connection || connection->next || connection->job_count == MAX_JOBS)
        return false;
    struct kw_job *job = kw_gateway_job(connection->gateway, KW_JOB_STREAM);
    return job &&
           (kw_item_is(item, REPLY) ? restore_reply : restore_request)(connection, job, item);
}

bool kw_gateway_restore(struct kw_gateway *first, const struct kw_bundle *bundle,
                        struct kw_error *error) {
    struct kw_connection *connection = NULL;
    unsigned count = 0;
    bool restored = true;
    for (struct kw_item item = {0}; restored && kw_bundle_next(bundle, &item);) {
        if (kw_item_is(&item, CONNECTION)) {
            connection =
                restore(first[count++ % first->server->config->gateways].connections, &item);
            restored = connection != NULL;
        } else if (kw_item_is(&item, REPLY) || kw_item_is(&item, REQUEST)) {
            restored = restore_job(connection, &item);
        }
    }
    return restored || kw_error_set(error, "it has no room for connection %u", count);
}
