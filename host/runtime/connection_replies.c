// Writes each connection's replies in the order of its requests, and in as few writes as it can.
#include <assert.h>
#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "runtime/connection_state.h"

#define HOLD_TIME KW_MILLISECOND

static_assert(MAX_JOBS <= KW_MAX_WRITE_PARTS, "each reply may be a part of one write");

static bool has_reply(const struct kw_job *job) {
    return job && job->stage == KW_JOB_FINISHED && !job->request.reply_failed;
}

// Recycles the jobs whose replies are now wholly written.
static void retire(struct kw_connection *connection, size_t written) {
    connection->written += written;
    struct kw_job *job;
    while (has_reply(job = job_at(connection, connection->jobs.next)) &&
           connection->written >= job->request.reply.size) {
        connection->written -= job->request.reply.size;
        if (kw_job_backlog(job) > 0)
            atomic_fetch_sub_explicit(&connection->backlog, kw_job_backlog(job),
                                      memory_order_relaxed);
        kw_list_remove(&job->order);
        connection->job_count--;
        kw_job_recycle(&connection->gateway->jobs, job);
    }
    // Requests that start together finish together, and so share a write.
    connection->full &= connection->job_count > MAX_JOBS / 2;
}

// A write costs far more than a request, so replies wait a moment for those that are on their way.
static bool should_hold(const struct kw_connection *connection) {
    return connection->unfinished > connection->deferred && !connection->overdue &&
           connection->job_count - connection->unfinished < MAX_JOBS / 2 &&
           backlog_of(connection) == 0;
}

void kw_connection_offer_replies(struct kw_connection *connection) {
    if (!connection->writable || !has_reply(job_at(connection, connection->jobs.next)))
        return;
    struct kw_connections *owner = connection->owner;
    bool hold = should_hold(connection);
    // Replies that have a place in line keep it, so that a busy connection cannot put them off.
    if (connection->held && !hold)
        kw_list_remove(&connection->output);
    if (!kw_list_is_empty(&connection->output))
        return;
    if (hold && kw_list_is_empty(&owner->held))
        owner->hold_end = 0;
    connection->held = hold;
    kw_list_append(hold ? &owner->held : &owner->writing, &connection->output);
}

static void release_held(struct kw_connections *connections) {
    for (struct kw_list *link; (link = kw_list_pop(&connections->held));) {
        struct kw_connection *connection = KW_CONTAINER(link, struct kw_connection, output);
        connection->overdue = true;
        kw_connection_offer_replies(connection);
    }
}

static void on_hold_end(struct kw_timer *timer) {
    release_held(KW_CONTAINER(timer, struct kw_connections, hold_timer));
}

bool kw_connections_open_hold_timer(struct kw_connections *connections) {
    return kw_timer_open(&connections->hold_timer, connections->gateway->epoll, HOLD_TIME,
                         on_hold_end);
}

void kw_connections_prepare_to_sleep(struct kw_connections *connections) {
    if (!kw_list_is_empty(&connections->held))
        kw_timer_start(&connections->hold_timer);
}

static void start_write(struct kw_connection *connection) {
    struct iovec parts[MAX_JOBS];
    unsigned part_count = 0;
    size_t skip = connection->written, total = 0;
    for (struct kw_job *job = job_at(connection, connection->jobs.next);
         has_reply(job) && total < KW_MAX_WRITE_BYTES; job = job_at(connection, job->order.next)) {
        const struct kw_buffer *reply = &job->request.reply;
        size_t part = MIN(reply->size - skip, KW_MAX_WRITE_BYTES - total);
        if (part > 0)
            parts[part_count++] = (struct iovec){reply->data + skip, part};
        total += part;
        skip = 0;
    }
    connection->overdue = false;
    if (part_count > 0) {
        kw_batch_write(&connection->owner->batch, connection, connection->source.descriptor, parts,
                       part_count);
    } else {
        retire(connection, 0);
        schedule(connection);
    }
}

static void end_write(struct kw_connection *connection, const struct kw_transfer *write) {
    connection->writable = write->result >= 0;
    if (write->result >= 0) {
        count(connection, KW_COUNT_BYTES_WRITTEN, write->result);
        retire(connection, (size_t)write->result);
    } else if (write->result != -EAGAIN) {
        kw_connection_close_socket(connection);
    }
}

bool kw_connections_write(struct kw_connections *connections, uint64_t now) {
    if (connections->hold_end == 0)
        connections->hold_end = now + HOLD_TIME;
    else if (now >= connections->hold_end)
        release_held(connections);
    if (kw_list_is_empty(&connections->writing))
        return false;
    for (struct kw_list *link;
         !kw_batch_is_full(&connections->batch) && (link = kw_list_pop(&connections->writing));)
        start_write(KW_CONTAINER(link, struct kw_connection, output));
    unsigned made = kw_batch_run(&connections->batch);
    for (const struct kw_transfer *write = connections->batch.transfers; made > 0;
         made--, write++) {
        end_write(write->owner, write);
        kw_connection_take_turn(write->owner);
    }
    return true;
}
