#include "sched/epoch.h"

#include <stdlib.h>

#include "base/clock.h"
#include "sched/depth.h"
#include "sched/policy.h"
#include "sched/rebalance.h"
#include "sched/scaling.h"

// The depth and the workers are reviewed after this many epochs, or this long if that is sooner.
#define REVIEW_EPOCHS 8
#define REVIEW_NS KW_SECOND
#define DEPTH_SAMPLES 32 // the fewest dispatches that give a service time

struct worker {
    struct kw_worker_totals totals; // at the last epoch
    bool active, stalled;
};

struct kw_epoch {
    struct kw_epoch_config config;
    struct kw_epoch_status status;
    struct kw_homes *homes;
    struct kw_scaling scaling;
    unsigned wanted_workers;

    // Since the last review.
    struct kw_worker_totals work;
    uint64_t elapsed_ns;
    unsigned epochs;

    struct kw_worker_totals unmeasured; // the work since the depth was last chosen
    bool has_measured;

    struct worker workers[];
};

static void start_scaling(struct kw_epoch *epoch, unsigned least, unsigned most) {
    epoch->wanted_workers = most;
    epoch->scaling = (struct kw_scaling){.least = least > 0 ? least : most, .most = most};
    kw_epoch_set_policy(epoch, epoch->config.policy);
}

struct kw_epoch *kw_epoch_new(const struct kw_epoch_config *config) {
    struct kw_epoch *epoch = calloc(1, sizeof *epoch + config->workers * sizeof *epoch->workers);
    if (!epoch)
        return NULL;
    epoch->config = *config;
    epoch->status.depth = KW_EPOCH_FIRST_DEPTH;
    epoch->status.active_workers = config->workers;
    start_scaling(epoch, config->min_workers, config->workers);
    for (unsigned i = 0; i < config->workers; i++)
        epoch->workers[i].active = true;
    epoch->homes = kw_homes_new(&epoch->config);
    if (epoch->homes)
        return epoch;
    free(epoch);
    return NULL;
}

void kw_epoch_free(struct kw_epoch *epoch) {
    if (epoch)
        kw_homes_free(epoch->homes);
    free(epoch);
}

// A partition's home is active at every moment.
static void activate(struct kw_epoch *epoch, unsigned worker) {
    epoch->config.set_worker(epoch->config.context, worker, true);
    epoch->status.homes_moved += kw_homes_join(epoch->homes, worker);
    epoch->workers[worker].active = true;
    epoch->status.active_workers++;
}

static void deactivate(struct kw_epoch *epoch, unsigned worker) {
    epoch->status.homes_moved += kw_homes_leave(epoch->homes, worker);
    epoch->config.set_worker(epoch->config.context, worker, false);
    epoch->workers[worker].active = false;
    epoch->status.active_workers--;
}

// The active workers are the lowest that are not stalled. If all are stalled, nothing changes.
static void choose_workers(struct kw_epoch *epoch) {
    const struct worker *workers = epoch->workers;
    unsigned chosen = 0, end = 0;
    for (; end < epoch->config.workers && chosen < epoch->wanted_workers; end++) {
        if (!workers[end].stalled && !workers[end].active)
            activate(epoch, end);
        chosen += !workers[end].stalled;
    }
    for (unsigned i = 0; chosen > 0 && i < epoch->config.workers; i++)
        if (workers[i].active && (workers[i].stalled || i >= end))
            deactivate(epoch, i);
}

static void add_work(struct kw_worker_totals *sum, struct kw_worker_totals now,
                     struct kw_worker_totals before) {
    sum->served += now.served - before.served;
    sum->busy_ns += now.busy_ns - before.busy_ns;
    sum->waited_ns += now.waited_ns - before.waited_ns;
}

static void take_totals(struct kw_epoch *epoch, const struct kw_worker_totals *totals) {
    for (unsigned i = 0; i < epoch->config.workers; i++) {
        struct worker *worker = &epoch->workers[i];
        if (!worker->stalled) {
            add_work(&epoch->work, totals[i], worker->totals);
            add_work(&epoch->unmeasured, totals[i], worker->totals);
        }
        worker->totals = totals[i];
    }
}

static void review_depth(struct kw_epoch *epoch, uint64_t round_trip_ns) {
    struct kw_worker_totals work = epoch->unmeasured;
    if (work.served < DEPTH_SAMPLES)
        return;
    epoch->unmeasured = (struct kw_worker_totals){0};
    epoch->has_measured = true;
    unsigned depth = kw_depth_for(work.busy_ns / work.served, round_trip_ns);
    if (depth != epoch->status.depth)
        epoch->config.set_depth(epoch->config.context, depth);
    epoch->status.depth = depth;
}

static void review_workers(struct kw_epoch *epoch) {
    unsigned active = epoch->status.active_workers;
    unsigned wanted = kw_scaling_review(&epoch->scaling, active, epoch->work, epoch->elapsed_ns);
    if (wanted == active)
        return;
    // Stalled workers leave fewer active than are wanted, which is no reason to want fewer.
    if (wanted < active || wanted > epoch->wanted_workers)
        epoch->wanted_workers = wanted;
    choose_workers(epoch);
    if (wanted > active)
        epoch->status.workers_added += epoch->status.active_workers - active;
    else
        epoch->status.workers_retired += active - epoch->status.active_workers;
}

void kw_epoch_step(struct kw_epoch *epoch, const struct kw_epoch_sample *sample) {
    epoch->status.epochs++;
    if (sample->counts)
        epoch->status.homes_moved += kw_rebalance(epoch->homes, sample->counts);
    take_totals(epoch, sample->totals);
    epoch->elapsed_ns += sample->elapsed_ns;
    bool review = ++epoch->epochs >= REVIEW_EPOCHS || epoch->elapsed_ns >= REVIEW_NS;
    // The first depth is only a guess, so it does not wait for a review.
    if (epoch->config.auto_depth && (review || !epoch->has_measured))
        review_depth(epoch, sample->round_trip_ns);
    if (!review || epoch->elapsed_ns == 0)
        return;
    review_workers(epoch);
    epoch->work = (struct kw_worker_totals){0};
    epoch->elapsed_ns = 0;
    epoch->epochs = 0;
}

void kw_epoch_set_stalled(struct kw_epoch *epoch, unsigned worker, bool stalled) {
    epoch->workers[worker].stalled = stalled;
    choose_workers(epoch);
}

void kw_epoch_fix_workers(struct kw_epoch *epoch, unsigned workers) {
    if (workers > 0)
        start_scaling(epoch, workers, workers);
    else
        start_scaling(epoch, epoch->config.min_workers, epoch->config.workers);
    choose_workers(epoch);
}

void kw_epoch_set_policy(struct kw_epoch *epoch, enum kw_abi_policy policy) {
    epoch->config.policy = policy;
    epoch->scaling.at_home = kw_policies[policy]->ignores_depth;
}

struct kw_epoch_status kw_epoch_status(const struct kw_epoch *epoch) {
    return epoch->status;
}
