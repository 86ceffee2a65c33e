// The engines that read kernel sockets and posted tasks, and submit their requests on host tags.
//
// The gateways are an array, and each has its own connections and tags. The first also accepts,
// serves datagrams and tasks, and takes the transactions that are too large for the others.
#pragma once

#include "base/engine.h"
#include "base/memory.h"
#include "runtime/admission.h"
#include "runtime/events.h"
#include "runtime/pace.h"

struct kw_gateway {
    struct kw_engine engine;
    struct kw_server *server;
    unsigned number;
    int epoll;
    struct kw_tray *tray;
    struct kw_admission *admission;
    struct kw_connections *connections;
    struct kw_tcp *tcp; // these two are null but in the first
    struct kw_udp *udp;

    alignas(KW_CACHE_LINE) unsigned tasks; // that hold a tag or wait for one
    enum kw_phase phase;                   // the server's, as it last saw it
    struct kw_pace pace;
    struct kw_source tray_signal,
        thread_signal;     // the second is the thread's, while it stands watch
    bool thread_signalled; // since it last slept
    struct kw_counters counters;
    struct kw_job_pool jobs;

    alignas(KW_CACHE_LINE) atomic_uint connection_count; // from their accept until they close
};

// Makes the server's inbox, binds its sockets, and returns the first gateway. Null, with `error`
// set, on failure.
struct kw_gateway *kw_gateway_open(struct kw_server *server, struct kw_error *error);
// These two only once no worker is running. They do not use the device.
void kw_gateway_end_connections(struct kw_gateway *first);
void kw_gateway_close(struct kw_gateway *first);

// `number` is below the option `gateways`.
struct kw_engine *kw_gateway_engine(struct kw_gateway *first, unsigned number);
// Any thread may call these three. They cover all the gateways.
bool kw_gateway_has_clients(const struct kw_gateway *first);
uint64_t kw_gateway_counter(const struct kw_gateway *first, enum kw_counter id);
void kw_gateway_stats(const struct kw_gateway *first,
                      void (*visit)(void *arg, const char *name, uint64_t value), void *arg);

// These three cover all the gateways too, but only while the engines are held. They are quiet if
// they have no request in progress, and none among the frames that the device has counted.
bool kw_gateway_is_quiet(const struct kw_gateway *first, uint64_t frames_in);
// Returns the number of connections. The gateways must be quiet, and are left as they were.
unsigned kw_gateway_save(const struct kw_gateway *first, struct kw_bundle *bundle);
bool kw_gateway_restore(struct kw_gateway *first, const struct kw_bundle *bundle,
                        struct kw_error *error);

// The loopback wire's slow frames are the gateway's own datagrams, so it needs no other engine.
static inline bool kw_gateway_polls_slow_path(const struct kw_server *server) {
    return server->device->ops->offer != NULL;
}

// A job, or null, and counted, if memory ran out.
static inline struct kw_job *kw_gateway_job(struct kw_gateway *gateway, enum kw_job_kind kind) {
    struct kw_job *job = kw_job_take(&gateway->jobs, kind);
    if (!job)
        kw_count(&gateway->counters, KW_COUNT_OUT_OF_MEMORY, 1);
    return job;
}

// Submits a job now, or when its turn for a tag comes.
static inline void kw_gateway_submit(struct kw_gateway *gateway, struct kw_job *job) {
    if (!kw_admission_enter(gateway->admission, job))
        kw_count(&gateway->counters, KW_COUNT_TAG_WAITS, 1);
}

// Whether a job is a transaction of more parts than this gateway gives to all of its own.
static inline bool kw_gateway_must_lend(const struct kw_gateway *gateway,
                                        const struct kw_job *job) {
    return gateway->number > 0 && kw_transaction_size(&job->request.transaction) >
                                      kw_admission_tags(gateway->admission) / KW_TRANSACTION_SHARE;
}

// Has the first gateway submit a connection's job. It comes back as any other does.
void kw_gateway_lend(struct kw_gateway *gateway, struct kw_job *job);
