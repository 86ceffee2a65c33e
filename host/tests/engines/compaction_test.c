// Compact mode's decisions, on made-up loads.
#include "base/clock.h"
#include "sched/compaction.h"
#include "tests/device/check.h"

enum { GATEWAY, CARD, FIRST_WORKER, WORKERS = 4, ENGINES = FIRST_WORKER + WORKERS };
enum { LONG_POLL_NS = 200000, SHORT_POLL_NS = 2000, MANY_REVIEWS = 100 };

static struct {
    struct kw_compaction compaction;
    struct kw_engine_load loads[ENGINES];
    uint64_t idle_ns;
    bool has_free_cpu;
    unsigned changes;
} rig;

static uint64_t idle_time(void *context) {
    (void)context;
    return rig.idle_ns;
}

static void reset(unsigned cpus, bool has_free_cpu) {
    memset(&rig, 0, sizeof rig);
    rig.compaction =
        (struct kw_compaction){.engines = ENGINES, .most_groups = cpus, .idle_time = idle_time};
    rig.has_free_cpu = has_free_cpu;
}

static unsigned groups(void) {
    unsigned used = 0;
    for (unsigned i = 0; i < ENGINES; i++)
        used |= 1U << rig.loads[i].group;
    return (unsigned)__builtin_popcount(used);
}

// Offers work in percent of a CPU. A thread that is offered over 90% is late all the time.
static void offer(unsigned reviews, unsigned gateway, unsigned workers, uint64_t poll_ns) {
    const uint64_t percent = KW_COMPACTION_REVIEW_NS / 100;
    for (; reviews > 0; reviews--) {
        uint64_t offered[ENGINES] = {0}, late_ns[ENGINES] = {0};
        for (unsigned i = 0; i < ENGINES; i++) {
            struct kw_engine_load *load = &rig.loads[i];
            load->is_worker = i >= FIRST_WORKER;
            load->busy_ns = load->is_worker ? workers * percent / WORKERS
                                            : (i == GATEWAY ? gateway : 1) * percent;
            load->polls = load->busy_ns / poll_ns;
            offered[load->group] += load->busy_ns;
        }
        for (unsigned i = 0; i < ENGINES; i++)
            late_ns[i] = offered[i] > 90 * percent ? KW_COMPACTION_REVIEW_NS : 0;
        rig.idle_ns += rig.has_free_cpu ? KW_COMPACTION_REVIEW_NS : 0;
        rig.changes += kw_compaction_review(&rig.compaction, rig.loads, late_ns,
                                            KW_COMPACTION_REVIEW_NS) != KW_REGROUP_NOTHING;
        CHECK(rig.loads[GATEWAY].group == 0);
        CHECK(groups() <= rig.compaction.most_groups);
    }
}

static void test_threads_follow_a_step(void) {
    reset(8, false);
    offer(MANY_REVIEWS, 5, 60, LONG_POLL_NS);
    CHECK(groups() == 1);
    offer(1, 5, 140, LONG_POLL_NS);
    CHECK(groups() == 2);
    CHECK(rig.loads[FIRST_WORKER + 1].group == 0 && rig.loads[FIRST_WORKER + 2].group == 1);
    offer(MANY_REVIEWS, 10, 320, LONG_POLL_NS);
    CHECK(groups() >= WORKERS);
    offer(5, 2, 10, LONG_POLL_NS);
    CHECK(groups() >= WORKERS);
    offer(MANY_REVIEWS, 2, 10, LONG_POLL_NS);
    CHECK(groups() == 1);
}

static void test_no_steady_load_splits_and_merges_in_turn(void) {
    for (unsigned workers = 0; workers <= 400; workers += 5) {
        reset(4, true);
        offer(MANY_REVIEWS, 10, 400, LONG_POLL_NS);
        offer(MANY_REVIEWS, 10, workers, LONG_POLL_NS);
        rig.changes = 0;
        offer(MANY_REVIEWS, 10, workers, LONG_POLL_NS);
        CHECK(rig.changes == 0);
    }
}

static void test_a_light_load_merges_despite_heavy_moments(void) {
    reset(2, true);
    offer(MANY_REVIEWS, 10, 140, LONG_POLL_NS);
    CHECK(groups() == 2);
    for (unsigned i = 0; i < 3; i++) {
        offer(4, 5, 20, LONG_POLL_NS);
        offer(1, 5, 60, LONG_POLL_NS);
    }
    CHECK(groups() == 1);
}

static void test_a_heavy_load_stays_split_despite_light_moments(void) {
    reset(2, true);
    for (unsigned i = 0; i < MANY_REVIEWS; i++) {
        offer(2, 10, 140, LONG_POLL_NS);
        offer(5, 1, 4, LONG_POLL_NS);
    }
    CHECK(groups() == 2 && rig.changes == 1);
}

static void test_the_cpus_bound_the_threads(void) {
    reset(2, true);
    offer(MANY_REVIEWS, 10, 400, LONG_POLL_NS);
    CHECK(groups() == 2 && rig.changes == 1);
}

static void test_short_work_splits_only_where_that_helps(void) {
    reset(2, false);
    offer(MANY_REVIEWS, 55, 44, SHORT_POLL_NS);
    CHECK(groups() == 1);
    reset(2, true);
    offer(MANY_REVIEWS, 89, 10, SHORT_POLL_NS);
    CHECK(groups() == 1);
    offer(MANY_REVIEWS, 55, 44, SHORT_POLL_NS);
    CHECK(groups() == 2);
}

static void test_one_busy_worker_leaves_the_gateway(void) {
    reset(2, false);
    const uint64_t late_ns[ENGINES] = {KW_COMPACTION_REVIEW_NS};
    rig.loads[GATEWAY] = (struct kw_engine_load){.busy_ns = KW_MILLISECOND, .polls = 100};
    rig.loads[FIRST_WORKER] =
        (struct kw_engine_load){.is_worker = true, .busy_ns = 19 * KW_MILLISECOND, .polls = 100};
    CHECK(kw_compaction_review(&rig.compaction, rig.loads, late_ns, KW_COMPACTION_REVIEW_NS) ==
          KW_REGROUP_SPLIT);
    CHECK(rig.loads[GATEWAY].group == 0 && rig.loads[FIRST_WORKER].group == 1);
}

int main(void) {
    test_threads_follow_a_step();
    test_no_steady_load_splits_and_merges_in_turn();
    test_a_light_load_merges_despite_heavy_moments();
    test_a_heavy_load_stays_split_despite_light_moments();
    test_the_cpus_bound_the_threads();
    test_short_work_splits_only_where_that_helps();
    test_one_busy_worker_leaves_the_gateway();
    return 0;
}
