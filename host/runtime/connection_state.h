// What the connection*.c files share. Nothing else includes it.
#pragma once

#include "runtime/connection.h"

#define MAX_JOBS 128 // of one connection, from their submits until their replies are written

enum kw_sequel {
    KW_NO_SEQUEL,
    KW_POSSIBLE_SEQUEL, // it consumed nothing, and the framer has not been asked since
    KW_CERTAIN_SEQUEL,  // its message goes on
};

struct kw_connection {
    struct kw_source source; // its descriptor is -1 once the connection has closed
    struct kw_connections *owner;
    struct kw_gateway *gateway;
    struct kw_list all, ready, reading;
    struct kw_list output; // in `writing` or `held`
    bool held;
    bool readable, writable, peer_closed;
    uint16_t flow;

    struct kw_stream input;
    uint64_t state[KW_STATE_BYTES / sizeof(uint64_t)];
    bool begun;            // the application has accepted it
    bool may_frame;        // the framer has not yet seen this input
    bool input_ended;      // nothing more is framed
    enum kw_sequel sequel; // of the last frame
    bool lingering;        // the server closes, and the client has not yet got everything
    size_t owed;           // while the server closes: bytes that had come by then, and are unframed
    struct kw_job *next;   // framed, but waiting for earlier requests' effects

    struct kw_list jobs; // in the order of their requests
    unsigned job_count;
    unsigned unfinished; // of those jobs
    unsigned deferred;   // of those unfinished
    bool full;           // it has had MAX_JOBS, and still has over half of that
    bool exclusive;      // the job that started last is not a read
    bool overdue;        // its replies have been held long enough
    size_t written;      // bytes of the first job's reply

    alignas(KW_CACHE_LINE) atomic_size_t backlog; // workers add to it
    struct kw_parcel parcel;
    union kw_peer peer;
};

static inline void count(const struct kw_connection *connection, enum kw_counter id,
                         int64_t change) {
    kw_count(&connection->gateway->counters, id, change);
}

static inline struct kw_job *job_at(const struct kw_connection *connection, struct kw_list *link) {
    return link == &connection->jobs ? NULL : KW_CONTAINER(link, struct kw_job, order);
}

// With null, the first. Null after the last.
static inline struct kw_connection *connection_after(const struct kw_connections *connections,
                                                     const struct kw_connection *connection) {
    struct kw_list *link = connection ? connection->all.next : connections->all.next;
    return link == &connections->all ? NULL : KW_CONTAINER(link, struct kw_connection, all);
}

static inline size_t backlog_of(const struct kw_connection *connection) {
    return atomic_load_explicit(&connection->backlog, memory_order_relaxed);
}

static inline bool is_open(const struct kw_connection *connection) {
    return connection->source.descriptor >= 0;
}

static inline bool waits_for_tag(const struct kw_job *job) {
    return job->stage == KW_JOB_STARTED && job->state == KW_JOB_WAITING;
}

// While the server closes, the requests that had begun to arrive are a connection's last.
static inline void end_if_nothing_is_owed(struct kw_connection *connection) {
    connection->input_ended |= connection->gateway->phase == KW_CLOSING_PHASE &&
                               connection->owed == 0 && connection->sequel == KW_NO_SEQUEL;
}

// A link that is already in a list keeps its place.
static inline void enqueue(struct kw_list *list, struct kw_list *link) {
    if (kw_list_is_empty(link))
        kw_list_append(list, link);
}

static inline void schedule(struct kw_connection *connection) {
    enqueue(&connection->owner->ready, &connection->ready);
}

// In connection.c. A turn may free the connection.
void kw_connection_take_turn(struct kw_connection *connection);
// Makes a new connection one of these. False if its socket cannot be watched.
bool kw_connection_enrol(struct kw_connections *connections, struct kw_connection *connection);
void kw_connection_end_input(struct kw_connection *connection);
void kw_connection_close_socket(struct kw_connection *connection);

// In connection_requests.c.
void kw_connection_take_requests(struct kw_connection *connection);
// Puts a job last among those that the connection must answer.
void kw_connection_append(struct kw_connection *connection, struct kw_job *job);
bool kw_connection_wants_input(const struct kw_connection *connection);
void kw_connection_ask_for_input(struct kw_connection *connection);

// In connection_replies.c.
void kw_connection_offer_replies(struct kw_connection *connection);
bool kw_connections_open_hold_timer(struct kw_connections *connections);
