// A connection's life: it opens, takes turns and ends.
#include <sys/ioctl.h>

#include "runtime/connection_state.h"

#define TURNS_PER_POLL 64

// ---- Ending ----

void kw_connection_end_input(struct kw_connection *connection) {
    connection->input_ended = true;
    if (connection->next)
        kw_job_recycle(&connection->gateway->jobs, connection->next);
    connection->next = NULL;
}

// Jobs that the card has keep the connection's memory alive until they come back.
void kw_connection_close_socket(struct kw_connection *connection) {
    kw_log(connection->gateway->server, KW_LOG_CONNECTIONS, "connection %d closed",
           connection->source.descriptor);
    atomic_fetch_sub_explicit(&connection->gateway->connection_count, 1, memory_order_relaxed);
    count(connection, KW_COUNT_CURR_CONNECTIONS, -1);
    kw_list_remove(&connection->output);
    if (connection->readable)
        kw_stream_discard_input(connection->source.descriptor);
    // Closing is not enough while another process has the socket, as one that is starting does.
    epoll_ctl(connection->gateway->epoll, EPOLL_CTL_DEL, connection->source.descriptor, NULL);
    kw_source_close(&connection->source);
    kw_connection_end_input(connection);
    for (struct kw_job *job = job_at(connection, connection->jobs.next); job;
         job = job_at(connection, job->order.next)) {
        if (waits_for_tag(job)) {
            kw_admission_cancel(connection->gateway->admission, job);
            job->stage = KW_JOB_DEFERRED;
            connection->deferred++;
        }
    }
}

static void destroy(struct kw_connection *connection) {
    kw_source_close(&connection->source);
    kw_connection_end_input(connection);
    for (struct kw_list *link; (link = kw_list_pop(&connection->jobs));)
        kw_job_recycle(&connection->gateway->jobs, KW_CONTAINER(link, struct kw_job, order));
    const struct kw_server *server = connection->gateway->server;
    if (server->app.end_connection && connection->begun && kw_is_owner(&server->handover))
        server->app.end_connection(server->app.context, connection->state);
    kw_stream_release(&connection->input, &connection->owner->buffers);
    kw_list_remove(&connection->all);
    kw_list_remove(&connection->ready);
    kw_list_remove(&connection->reading);
    kw_list_remove(&connection->output);
    free(connection);
}

// ---- Turns ----

static bool has_nothing_left(const struct kw_connection *connection) {
    const struct kw_job *first = job_at(connection, connection->jobs.next);
    if (first)
        return first->stage == KW_JOB_FINISHED && first->request.reply_failed;
    return connection->input_ended && !connection->next;
}

// Once the server has gone, Linux resets a connection that its client writes to, and so loses the
// replies that it still has. A TAP goes with the server, and then nothing at all is delivered.
static bool must_linger(struct kw_connection *connection) {
    const struct kw_gateway *gateway = connection->gateway;
    if (gateway->phase != KW_CLOSING_PHASE)
        return false;
    connection->lingering = kw_socket_is_delivering(connection->source.descriptor,
                                                    !gateway->server->device->ops->offer);
    return connection->lingering;
}

void kw_connection_take_turn(struct kw_connection *connection) {
    if (is_open(connection)) {
        kw_connection_take_requests(connection);
        kw_connection_offer_replies(connection);
    }
    if (is_open(connection) && has_nothing_left(connection) && !must_linger(connection))
        kw_connection_close_socket(connection);
    if (!is_open(connection) && connection->unfinished == connection->deferred)
        destroy(connection);
    else if (connection->unfinished == 0 && !connection->next &&
             kw_stream_size(&connection->input) == 0)
        kw_stream_release(&connection->input, &connection->owner->buffers);
}

bool kw_connections_take_turns(struct kw_connections *connections) {
    unsigned turns = 0;
    for (struct kw_list *link; turns < TURNS_PER_POLL && (link = kw_list_pop(&connections->ready));
         turns++)
        kw_connection_take_turn(KW_CONTAINER(link, struct kw_connection, ready));
    return turns > 0;
}

static void on_event(struct kw_source *source, uint32_t events) {
    struct kw_connection *connection = KW_CONTAINER(source, struct kw_connection, source);
    connection->peer_closed |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
    connection->readable |= events & EPOLLIN || connection->peer_closed;
    connection->writable |= (events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0;
    kw_connection_ask_for_input(connection);
    kw_connection_offer_replies(connection);
    if (connection->lingering)
        schedule(connection);
}

// ---- Draining ----

static void begin_to_close(struct kw_connection *connection) {
    const struct kw_stream *input = &connection->input;
    int unread = 0;
    ioctl(connection->source.descriptor, FIONREAD, &unread);
    connection->owed = kw_stream_size(input);
    if ((size_t)unread > input->to_discard)
        connection->owed += (size_t)unread - input->to_discard;
    end_if_nothing_is_owed(connection);
}

static void follow_phase(struct kw_connection *connection) {
    if (connection->gateway->phase == KW_CLOSING_PHASE && is_open(connection))
        begin_to_close(connection);
    schedule(connection);
}

void kw_connections_follow_phase(struct kw_connections *connections) {
    if (connections->gateway->phase == KW_PAUSING_PHASE)
        return;
    for (struct kw_connection *connection = connection_after(connections, NULL); connection;
         connection = connection_after(connections, connection))
        follow_phase(connection);
}

bool kw_connections_are_quiet(const struct kw_connections *connections) {
    for (const struct kw_connection *connection = connection_after(connections, NULL); connection;
         connection = connection_after(connections, connection))
        if (connection->unfinished > connection->deferred)
            return false;
    return true;
}

// ---- Opening ----

struct kw_parcel *kw_connection_new(int descriptor, uint16_t flow, const union kw_peer *peer) {
    struct kw_connection *connection = kw_allocate_lines(sizeof *connection);
    if (!connection)
        return NULL;
    connection->source = (struct kw_source){descriptor, on_event};
    connection->flow = flow;
    connection->peer = *peer;
    kw_list_init(&connection->ready);
    kw_list_init(&connection->reading);
    kw_list_init(&connection->output);
    kw_list_init(&connection->jobs);
    connection->parcel.kind = KW_PARCEL_CONNECTION;
    return &connection->parcel;
}

static bool begin(struct kw_connection *connection) {
    const struct kw_server *server = connection->gateway->server;
    const struct kw_app *app = &server->app;
    char peer[KW_PEER_NAME_BYTES] = "";
    if (app->begin_connection || server->config->verbosity >= KW_LOG_CONNECTIONS)
        kw_peer_name(&connection->peer, peer);
    kw_log(server, KW_LOG_CONNECTIONS, "connection %d opened by %s", connection->source.descriptor,
           peer);
    return !app->begin_connection || app->begin_connection(app->context, connection->state, peer);
}

bool kw_connection_enrol(struct kw_connections *connections, struct kw_connection *connection) {
    connection->owner = connections;
    connection->gateway = connections->gateway;
    kw_list_append(&connections->all, &connection->all);
    count(connection, KW_COUNT_CURR_CONNECTIONS, 1);
    count(connection, KW_COUNT_TOTAL_CONNECTIONS, 1);
    return kw_source_watch(connection->gateway->epoll, &connection->source,
                           EPOLLIN | EPOLLOUT | EPOLLRDHUP);
}

void kw_connection_adopt(struct kw_connections *connections, struct kw_parcel *parcel) {
    struct kw_connection *connection = KW_CONTAINER(parcel, struct kw_connection, parcel);
    struct kw_gateway *gateway = connections->gateway;
    if (kw_connection_enrol(connections, connection))
        connection->begun = begin(connection);
    else
        count(connection, KW_COUNT_OUT_OF_MEMORY, 1);
    if (!connection->begun) {
        kw_connection_close_socket(connection);
        destroy(connection);
    } else if (gateway->phase == KW_CLOSING_PHASE) {
        follow_phase(connection);
    } else if (gateway->server->app.speaks_first) {
        connection->may_frame = true;
        schedule(connection);
    }
}

bool kw_connections_open(struct kw_connections *connections, struct kw_gateway *gateway,
                         struct kw_error *error) {
    connections->gateway = gateway;
    kw_list_init(&connections->all);
    kw_list_init(&connections->ready);
    kw_list_init(&connections->reading);
    kw_list_init(&connections->writing);
    kw_list_init(&connections->held);
    if (!kw_connections_open_hold_timer(connections))
        return kw_error_errno(error, "cannot create a timer");
    return kw_batch_open(&connections->batch, gateway->server, &gateway->counters, error);
}

void kw_connections_close(struct kw_connections *connections) {
    for (struct kw_list *link; (link = kw_list_pop(&connections->all));)
        destroy(KW_CONTAINER(link, struct kw_connection, all));
    kw_stream_pool_free(&connections->buffers);
    kw_batch_close(&connections->batch);
    kw_source_close(&connections->hold_timer.source);
}
