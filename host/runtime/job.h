// What a host tag names. The gateway owns a job, except from its submit until a worker returns it.
#pragma once

#include "base/list.h"
#include "runtime/inbox.h"
#include "runtime/order.h"
#include "runtime/walk.h"

// A connection's backlog counts its unsent replies of more than this size; the limit on its
// requests bounds the smaller ones.
#define KW_LARGE_REPLY_BYTES (4 << 10)
#define KW_MAX_BACKLOG_BYTES (256 << 10)

enum kw_job_kind { KW_JOB_STREAM, KW_JOB_DATAGRAM, KW_JOB_TASK };

// As the gateway whose tags it uses sees it.
enum kw_job_state {
    KW_JOB_WAITING, // for a host tag
    KW_JOB_SUBMITTED,
};

// As its connection sees it.
enum kw_job_stage {
    KW_JOB_STARTED,
    KW_JOB_LENT,     // to the first gateway, which has the tags for it, and so its `state`
    KW_JOB_DEFERRED, // came back before its handler ran, because of the backlog
    KW_JOB_FINISHED,
};

struct kw_job {
    struct kw_request request;
    enum kw_job_kind kind;

    // Workers use none of these.
    enum kw_job_state state;
    enum kw_job_stage stage;
    struct kw_reach reach;        // of a connection's job
    uint16_t flow;                // names its connection or its datagram's flow
    uint16_t last_tag, tag_count; // only a transaction has several
    struct kw_list order;         // among its connection's jobs

    // Last, so that a connection's job touches none of the lines that only a datagram fills.
    union {
        struct {
            struct kw_connection *connection;
            atomic_size_t *backlog;
            bool may_defer;
            bool ran;
            struct kw_parcel parcel;
        } stream;
        struct {
            struct kw_walk walk;
            struct kw_datagram_route route;
            // One that came on the wire keeps its slot, by a tag that is held until the job ends.
            bool from_wire;
            struct kw_abi_ring_entry held;
        } datagram;
        void (*task)(void *context, struct kw_request *request);
    };
    struct kw_list waiting;
    struct kw_buffer payload; // a datagram's bytes
};

// The share of its connection's backlog that a finished job has.
static inline size_t kw_job_backlog(const struct kw_job *job) {
    return job->request.reply.size > KW_LARGE_REPLY_BYTES ? job->request.reply.size : 0;
}

// For a host tag that is in use.
static inline struct kw_job *kw_job_of_tag(const struct kw_server *server, unsigned tag) {
    return server->jobs[tag - server->device->wire_tags];
}

#define KW_WARM_JOBS 256
#define KW_COLD_JOBS 4096

// Jobs are recycled with their buffers, so a request in the steady state allocates nothing. The one
// used last goes first, as the likeliest to be cached. All zero is an empty pool.
struct kw_job_pool {
    unsigned warm_count, cold_count;
    struct kw_job *warm[KW_WARM_JOBS];
    struct kw_job *cold[KW_COLD_JOBS]; // left by a burst, with only small buffers
};

void kw_job_pool_free(struct kw_job_pool *pool);
struct kw_job *kw_job_take_cold(struct kw_job_pool *pool);
void kw_job_recycle_cold(struct kw_job_pool *pool, struct kw_job *job);

// A job with an empty reply and payload, or null if memory ran out.
static inline struct kw_job *kw_job_take(struct kw_job_pool *pool, enum kw_job_kind kind) {
    struct kw_job *job =
        pool->warm_count > 0 ? pool->warm[--pool->warm_count] : kw_job_take_cold(pool);
    if (job)
        job->kind = kind;
    return job;
}

static inline void kw_job_recycle(struct kw_job_pool *pool, struct kw_job *job) {
    kw_request_clear_reply(&job->request);
    kw_transaction_clear(&job->request.transaction);
    if (job->kind == KW_JOB_DATAGRAM)
        kw_buffer_clear(&job->payload, KW_ABI_SLOT_BYTES);
    if (pool->warm_count < KW_WARM_JOBS)
        pool->warm[pool->warm_count++] = job;
    else
        kw_job_recycle_cold(pool, job);
}
