#include "lab/run.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "lab/arrivals.h"
#include "lab/csv.h"
#include "lab/epochs.h"
#include "tools/common/histogram.h"

// Over this many SLOs, an overload of half a percent builds a backlog that misses the SLO.
#define LEAST_SLOS 200
// Over this many requests, it uses up the card's tags.
#define ALWAYS_ENOUGH_REQUESTS 1000000

// Behind a long backlog a request may take very long, and the RTL may have dropped one unseen.
// So then only this many requests follow the measured ones.
#define LONG_BACKLOG (KW_ABI_DEFAULT_WIRE_TAGS / 4)
#define MOST_FOLLOWERS 100000
#define DRAIN_STEP_NS 1000

struct run {
    const struct kw_workload_info *workload;
    const struct lab_settings *settings;
    struct lab_run_options options;
    struct lab_result *result;

    struct kw_abi_image_class classes[KW_WORKLOAD_MAX_CLASSES];
    struct lab_card_config config;
    struct lab_card *card;
    struct lab_workers *workers;
    struct lab_epochs epochs;
    struct lab_arrivals arrivals;

    struct lab_request requests[LAB_MAX_IN_FLIGHT];
    struct lab_request *free_requests;
    unsigned most_in_flight; // and so the requests that have ever been used

    bool arrivals_stopped, outlasted_arrivals;
    uint64_t misses, service_sum;
    struct kw_histogram histogram;
};

static uint64_t earlier(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

uint64_t lab_least_requests(const struct kw_workload_info *workload,
                            const struct lab_settings *settings) {
    double slo_ns = workload->slo.limit * (workload->slo.slowdown ? workload->mean_service_ns : 1);
    double requests = LEAST_SLOS * slo_ns / KW_SECOND * lab_rate(workload, settings);
    return (uint64_t)ceil(fmin(requests, ALWAYS_ENOUGH_REQUESTS));
}

// ---- What the card reports ----

static void delivered(void *context, uint64_t now, unsigned worker,
                      const struct kw_abi_ring_entry *entry, struct lab_request *request) {
    struct run *run = context;
    lab_workers_deliver(run->workers, now, worker, entry, request);
}

static void measure(struct run *run, uint64_t time, const struct lab_request *request) {
    if (run->options.csv)
        lab_csv_row(run->options.csv, run->workload, request, time);
    if (time == LAB_NEVER) {
        run->result->dropped++;
        run->misses++;
        return;
    }
    double value = (double)(time - request->arrival);
    if (run->workload->slo.slowdown)
        value /= (double)request->service;
    kw_histogram_add(&run->histogram, value);
    run->misses += value > run->workload->slo.limit;
    run->outlasted_arrivals |= run->arrivals_stopped;
    run->result->completed++;
    run->result->preemptions += request->preemptions;
}

static void finished(void *context, uint64_t time, struct lab_request *request) {
    struct run *run = context;
    if (request->measured)
        measure(run, time, request);
    request->next_free = run->free_requests;
    run->free_requests = request;
}

// ---- The loop ----

static bool arrive(struct run *run, struct kw_error *error) {
    struct lab_request *request = run->free_requests;
    if (request)
        run->free_requests = request->next_free;
    else if (run->most_in_flight < LAB_MAX_IN_FLIGHT)
        request = &run->requests[run->most_in_flight++];
    else
        return kw_error_set(error, "over %u requests are in flight: lower the load or the delay",
                            LAB_MAX_IN_FLIGHT);
    *request = run->arrivals.next;
    if (request->measured) {
        run->service_sum += request->service;
        run->result->duration = request->arrival - run->arrivals.warm_up;
    }
    run->card->ops->receive(run->card, request);
    run->arrivals_stopped = run->most_in_flight >= LONG_BACKLOG &&
                            run->arrivals.count >= run->settings->requests + MOST_FOLLOWERS;
    return lab_arrivals_advance(&run->arrivals, error);
}

static void step_epochs(struct run *run, uint64_t now) {
    uint64_t moved = kw_epoch_status(run->epochs.epoch).homes_moved;
    lab_epochs_step(&run->epochs);
    if (kw_epoch_status(run->epochs.epoch).homes_moved != moved)
        lab_arrivals_homes_moved(&run->arrivals, now);
}

static bool slo_missed(const struct run *run) {
    return run->misses > run->settings->requests / 100;
}

static bool is_over(const struct run *run) {
    return run->result->completed + run->result->dropped == run->settings->requests ||
           (run->options.give_up && slo_missed(run));
}

static bool simulate(struct run *run, struct kw_error *error) {
    struct lab_card *card = run->card;
    uint64_t now = 0;
    while (!is_over(run)) {
        uint64_t worker_due = lab_workers_due(run->workers);
        uint64_t arrival_due = run->arrivals_stopped ? LAB_NEVER : run->arrivals.next.arrival;
        uint64_t next = earlier(worker_due, arrival_due);
        if (next == LAB_NEVER) {
            if (card->ops->settle(card))
                return is_over(run) || kw_error_set(error, "the scheduler lost a request");
            next = now + DRAIN_STEP_NS;
        }
        next = earlier(next, run->epochs.due);
        if (!card->ops->advance(card, next)) {
            if (card->fault)
                return kw_error_set(error, "%s", card->fault->message);
            continue;
        }
        now = next;
        if (now == worker_due)
            lab_workers_step(run->workers);
        else if (now == run->epochs.due)
            step_epochs(run, now);
        else if (now == arrival_due && !arrive(run, error))
            return false;
    }
    return true;
}

// ---- The result ----

static double percentile(const struct run *run, uint64_t thousandths) {
    return kw_histogram_rank(&run->histogram, (run->settings->requests * thousandths + 999) / 1000);
}

static enum lab_verdict judge(const struct run *run) {
    const struct lab_settings *settings = run->settings;
    double overhead = (double)settings->host_cost / run->workload->mean_service_ns;
    if (slo_missed(run))
        return LAB_MISSED;
    if (run->outlasted_arrivals || settings->load * (1 + overhead) >= 1)
        return LAB_OVERLOADED;
    return settings->requests < lab_least_requests(run->workload, settings) ? LAB_TOO_SHORT
                                                                            : LAB_MET;
}

static void conclude(const struct run *run) {
    struct lab_result *result = run->result;
    struct kw_epoch_status status = kw_epoch_status(run->epochs.epoch);
    result->verdict = judge(run);
    result->p50 = percentile(run, 500);
    result->p99 = percentile(run, 990);
    result->p999 = percentile(run, 999);
    result->offered_load =
        (double)run->service_sum / fmax((double)result->duration, 1) / run->settings->workers;
    result->warm_up = run->arrivals.warm_up;
    result->depth = run->settings->depth ? run->settings->depth : status.depth;
    result->homes_moved = status.homes_moved;
}

// ---- Setting up ----

static uint32_t class_time(double nanoseconds) {
    return (uint32_t)fmin(fmax(round(nanoseconds), 1), UINT32_MAX);
}

static void configure(struct run *run) {
    const struct lab_settings *settings = run->settings;
    for (unsigned i = 0; i < run->workload->class_count; i++) {
        const struct kw_workload_class *class = &run->workload->classes[i];
        bool own_quantum = class->quantum_ns > 0 && !settings->force_quantum;
        run->classes[i] = (struct kw_abi_image_class){
            .slo_ns = class_time(class->slo_ns),
            .quantum_ns = class_time(own_quantum ? class->quantum_ns : (double)settings->quantum),
            .requeue_head = class->requeue_at_head,
        };
    }
    run->config = (struct lab_card_config){
        .settings = settings,
        .depth = settings->depth ? settings->depth : KW_EPOCH_FIRST_DEPTH,
        .class_count = run->workload->class_count,
        .classes = run->classes,
        .requests = run->requests,
        .observer = {run, delivered, finished},
    };
}

static bool assemble(struct run *run, struct kw_error *error) {
    configure(run);
    run->card = (run->settings->rtl ? lab_rtl_card_open : lab_soft_card_open)(&run->config, error);
    if (!run->card)
        return false;
    run->workers = lab_workers_new(&run->config, run->card);
    if (!run->workers ||
        !lab_epochs_init(&run->epochs, run->settings, run->card->device, run->workers))
        return kw_error_errno(error, "cannot allocate the host");
    return true;
}

bool lab_run(struct kw_workload *workload, const struct lab_settings *settings,
             struct lab_run_options options, struct lab_result *result, struct kw_error *error) {
    struct run *run = calloc(1, sizeof *run);
    if (!run)
        return kw_error_errno(error, "cannot allocate the run");
    run->workload = kw_workload_info(workload);
    run->settings = settings;
    run->options = options;
    run->result = result;
    *result = (struct lab_result){.settings = *settings};

    bool ran = assemble(run, error) &&
               lab_arrivals_start(&run->arrivals, workload, settings, error) &&
               simulate(run, error);
    if (ran)
        conclude(run);
    kw_epoch_free(run->epochs.epoch);
    lab_workers_free(run->workers);
    if (run->card)
        run->card->ops->close(run->card);
    free(run);
    return ran;
}
