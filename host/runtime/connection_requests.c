// Frames a connection's requests and submits them in an order that keeps their effects in sequence.
#include <sys/param.h>

#include "runtime/connection_state.h"

#define MAX_RESUMED 4 // deferred jobs run a few at a time, since their replies are likely large

static void submit(struct kw_connection *connection, struct kw_job *job) {
    // The first job's reply is the only one that can be written, so it must run.
    job->stream.may_defer = job != job_at(connection, connection->jobs.next);
    // The policy may have changed since it was framed.
    kw_request_follow_policy(&job->request, connection->gateway->server);
    bool lent = kw_gateway_must_lend(connection->gateway, job);
    job->stage = lent ? KW_JOB_LENT : KW_JOB_STARTED;
    if (lent)
        kw_gateway_lend(connection->gateway, job);
    else
        kw_gateway_submit(connection->gateway, job);
}

static void resume_deferred(struct kw_connection *connection) {
    struct kw_job *first = job_at(connection, connection->jobs.next);
    for (struct kw_job *job = first; job; job = job_at(connection, job->order.next)) {
        if (job != first && (backlog_of(connection) > KW_MAX_BACKLOG_BYTES ||
                             connection->unfinished - connection->deferred >= MAX_RESUMED))
            return;
        if (job->stage == KW_JOB_DEFERRED) {
            connection->deferred--;
            submit(connection, job);
        }
    }
}

// No two unfinished jobs conflict, so neither a deferral nor a resubmit can reorder their effects.
static bool must_wait(const struct kw_connection *connection, struct kw_reach reach) {
    if (connection->unfinished == 0)
        return false;
    if (!connection->gateway->server->config->order_by_key)
        return reach.exclusive || connection->exclusive;
    for (const struct kw_job *job = job_at(connection, connection->jobs.previous); job;
         job = job_at(connection, job->order.previous))
        if (job->stage != KW_JOB_FINISHED && kw_reaches_conflict(job->reach, reach))
            return true;
    return false;
}

void kw_connection_append(struct kw_connection *connection, struct kw_job *job) {
    connection->full = ++connection->job_count == MAX_JOBS;
    kw_list_append(&connection->jobs, &job->order);
    job->flow = connection->flow;
    job->stream.connection = connection;
    job->stream.backlog = &connection->backlog;
    job->stream.ran = false;
}

static bool start_next(struct kw_connection *connection) {
    struct kw_job *job = connection->next;
    job->reach = kw_reach_of(&job->request);
    if (must_wait(connection, job->reach))
        return false;
    connection->next = NULL;
    connection->exclusive = job->reach.exclusive;
    connection->unfinished++;
    kw_connection_append(connection, job);
    submit(connection, job);
    return true;
}

static void frame_next(struct kw_connection *connection) {
    struct kw_gateway *gateway = connection->gateway;
    struct kw_job *job = kw_gateway_job(gateway, KW_JOB_STREAM);
    if (!job) {
        kw_connection_end_input(connection);
        return;
    }
    struct kw_input input = {kw_stream_data(&connection->input), kw_stream_size(&connection->input),
                             false, connection->state};
    const struct kw_frame *frame = &job->request.frame;
    bool framed = kw_request_frame(&job->request, gateway->server, &input);
    size_t limit = gateway->server->app.max_request_size;
    bool oversize = framed ? frame->size > limit : input.size >= limit;
    bool refused = framed && job->request.transaction.refused;
    if (oversize)
        kw_log(gateway->server, KW_LOG_FAULTS, "connection %d sent a request of over %zu bytes",
               connection->source.descriptor, limit);
    if (refused)
        kw_log(gateway->server, KW_LOG_FAULTS,
               "connection %d sent a request with keys in too many partitions",
               connection->source.descriptor);
    if (oversize || refused) {
        count(connection, KW_COUNT_OVERSIZE_REQUESTS, 1);
        kw_connection_end_input(connection);
    }
    if (!framed || oversize || refused) {
        connection->may_frame = false;
        if (connection->sequel == KW_POSSIBLE_SEQUEL)
            connection->sequel = KW_NO_SEQUEL;
        end_if_nothing_is_owed(connection);
        kw_job_recycle(&gateway->jobs, job);
        return;
    }
    kw_stream_consume(&connection->input, frame->consume);
    connection->sequel = frame->flags & KW_FRAME_MORE ? KW_CERTAIN_SEQUEL
                         : frame->consume == 0        ? KW_POSSIBLE_SEQUEL
                                                      : KW_NO_SEQUEL;
    connection->may_frame = kw_stream_size(&connection->input) > 0 || kw_frame_has_sequel(frame);
    connection->input_ended = frame->flags & KW_FRAME_CLOSE;
    if (gateway->phase == KW_CLOSING_PHASE) {
        connection->owed -= MIN(connection->owed, frame->consume);
        end_if_nothing_is_owed(connection);
    }
    connection->next = job;
    connection->owner->framed++;
}

static bool is_throttled(const struct kw_connection *connection) {
    const struct kw_job *last = job_at(connection, connection->jobs.previous);
    return connection->full || connection->deferred > 0 ||
           backlog_of(connection) > KW_MAX_BACKLOG_BYTES ||
           (last && (last->stage == KW_JOB_LENT || waits_for_tag(last)));
}

bool kw_connection_wants_input(const struct kw_connection *connection) {
    return connection->readable && !connection->input_ended && !connection->may_frame &&
           !connection->next && !is_throttled(connection) &&
           connection->gateway->phase != KW_PAUSING_PHASE;
}

void kw_connection_ask_for_input(struct kw_connection *connection) {
    if (kw_connection_wants_input(connection))
        enqueue(&connection->owner->reading, &connection->reading);
}

void kw_connection_take_requests(struct kw_connection *connection) {
    if (connection->gateway->phase == KW_PAUSING_PHASE)
        return;
    if (connection->deferred > 0)
        resume_deferred(connection);
    while (connection->next || (connection->may_frame && !connection->input_ended)) {
        if (is_throttled(connection))
            return;
        if (!connection->next)
            frame_next(connection);
        if (connection->next && !start_next(connection))
            return;
    }
    kw_connection_ask_for_input(connection);
}

struct kw_gateway *kw_connection_gateway(const struct kw_job *job) {
    return job->stream.connection->gateway;
}

void kw_connection_take_back(struct kw_job *job) {
    struct kw_connection *connection = job->stream.connection;
    if (job->stream.ran) {
        job->stage = KW_JOB_FINISHED;
        connection->unfinished--;
        if (job->request.reply_failed)
            kw_connection_end_input(connection);
    } else {
        job->stage = KW_JOB_DEFERRED;
        connection->deferred++;
        count(connection, KW_COUNT_DEFERRALS, 1);
    }
    schedule(connection);
}
