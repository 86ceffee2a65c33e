#include "sched/compaction.h"

#include "base/clock.h"

// A thread is late only while it is busy, so the gap between these two is the hysteresis.
#define SPLIT_LATE_PERCENT 60
#define MERGE_BUSY_PERCENT 45
#define MERGE_AFTER_NS (200 * KW_MILLISECOND)
#define MAX_EXCESS_NS (15 * KW_MILLISECOND)
// Beside a poll this long, passing work between threads costs little.
#define LONG_POLL_NS (20 * KW_MICROSECOND)
// Shorter work is split only if that takes this much off the thread, and a CPU has been free.
#define MIN_RELIEF_PERCENT 25
#define FREE_CPU_PERCENT 75
#define FREE_CPU_FOR_NS (100 * KW_MILLISECOND)

struct group {
    unsigned seats, present; // with and without the engines that are apart
    uint64_t busy_ns, worker_ns, worker_polls;
};

static bool is_in(const struct kw_engine_load *load, unsigned group) {
    return load->group == group && !load->apart;
}

static struct group sum_up(const struct kw_compaction *compaction,
                           const struct kw_engine_load *loads, unsigned number) {
    struct group group = {0};
    for (const struct kw_engine_load *load = loads; load < loads + compaction->engines; load++) {
        group.seats += load->group == number;
        if (!is_in(load, number))
            continue;
        group.present++;
        group.busy_ns += load->busy_ns;
        group.worker_ns += load->is_worker ? load->busy_ns : 0;
        group.worker_polls += load->is_worker ? load->polls : 0;
    }
    return group;
}

static bool is_over(uint64_t part, unsigned percent, uint64_t whole) {
    return part * 100 > whole * percent;
}

// Picks about half of a group's work, workers first and never its first engine, and puts that in
// group `to`. Returns its busy time.
static uint64_t move_half(const struct kw_compaction *compaction, struct kw_engine_load *loads,
                          unsigned from, unsigned to) {
    uint64_t total = sum_up(compaction, loads, from).busy_ns, moved = 0;
    unsigned first = 0;
    while (!is_in(&loads[first], from))
        first++;
    for (int workers = 1; workers >= 0; workers--) {
        for (unsigned i = compaction->engines - 1; i > first; i--) {
            struct kw_engine_load *load = &loads[i];
            bool evens_out = load->busy_ns > 0 && 2 * moved + load->busy_ns < total;
            bool counts = load->is_worker || is_over(load->busy_ns, MIN_RELIEF_PERCENT / 2, total);
            if (is_in(load, from) && load->is_worker == workers && evens_out && counts) {
                moved += load->busy_ns;
                load->group = to;
            }
        }
    }
    return moved;
}

// Whether a CPU has been free for as long as a thread has been late. It takes several reviews.
static bool has_free_cpu(struct kw_compaction *compaction, uint64_t elapsed_ns) {
    if (compaction->late_for_ns == 0) {
        compaction->idle_before_ns = compaction->idle_time(compaction->context);
        compaction->late_for_ns = 1;
        return false;
    }
    compaction->late_for_ns += elapsed_ns;
    if (compaction->late_for_ns < FREE_CPU_FOR_NS)
        return false;
    uint64_t idle_ns = compaction->idle_time(compaction->context) - compaction->idle_before_ns;
    bool is_free = is_over(idle_ns, FREE_CPU_PERCENT, compaction->late_for_ns);
    compaction->late_for_ns = 0;
    return is_free;
}

static bool split(struct kw_compaction *compaction, struct kw_engine_load *loads,
                  const uint64_t *late_ns, uint64_t elapsed_ns) {
    unsigned unused = 0;
    while (unused < compaction->most_groups && sum_up(compaction, loads, unused).seats > 0)
        unused++;
    unsigned best = compaction->most_groups;
    for (unsigned i = 0; unused < compaction->most_groups && i < compaction->most_groups; i++) {
        struct group group = sum_up(compaction, loads, i);
        if (group.present < 2 || !is_over(late_ns[i], SPLIT_LATE_PERCENT, elapsed_ns))
            continue;
        uint64_t moved = move_half(compaction, loads, i, unused);
        if (moved > 0 && group.worker_ns > group.worker_polls * LONG_POLL_NS &&
            is_over(group.worker_ns, MIN_RELIEF_PERCENT, group.busy_ns))
            return true;
        for (unsigned j = 0; j < compaction->engines; j++)
            loads[j].group = loads[j].group == unused ? i : loads[j].group;
        if (is_over(moved, MIN_RELIEF_PERCENT, group.busy_ns) &&
            is_over(group.busy_ns - moved, MIN_RELIEF_PERCENT, group.busy_ns))
            best = i;
    }
    if (best == compaction->most_groups) {
        compaction->late_for_ns = 0;
        return false;
    }
    return has_free_cpu(compaction, elapsed_ns) && move_half(compaction, loads, best, unused) > 0;
}

// Chance makes some reviews of a light load look heavy, so lighter ones may make up for them.
static bool has_stayed_light(struct kw_compaction *compaction, uint64_t busy_ns,
                             uint64_t elapsed_ns) {
    uint64_t owed_ns = compaction->excess_ns + busy_ns;
    uint64_t allowed_ns = elapsed_ns * MERGE_BUSY_PERCENT / 100;
    compaction->excess_ns = owed_ns > allowed_ns ? owed_ns - allowed_ns : 0;
    compaction->light_for_ns += elapsed_ns;
    if (compaction->excess_ns > MAX_EXCESS_NS) {
        compaction->excess_ns = MAX_EXCESS_NS;
        compaction->light_for_ns = 0;
    }
    return compaction->excess_ns == 0 && compaction->light_for_ns >= MERGE_AFTER_NS;
}

// The two least busy groups become one.
static bool merge(struct kw_compaction *compaction, struct kw_engine_load *loads,
                  uint64_t elapsed_ns) {
    struct {
        unsigned number;
        uint64_t busy_ns;
    } least = {0, UINT64_MAX}, next = least, other;
    for (other.number = 0; other.number < compaction->most_groups; other.number++) {
        struct group group = sum_up(compaction, loads, other.number);
        other.busy_ns = group.seats > 0 ? group.busy_ns : UINT64_MAX;
        if (other.busy_ns < least.busy_ns) {
            next = least;
            least = other;
        } else if (other.busy_ns < next.busy_ns) {
            next = other;
        }
    }
    if (next.busy_ns == UINT64_MAX ||
        !has_stayed_light(compaction, least.busy_ns + next.busy_ns, elapsed_ns))
        return false;
    unsigned lower = least.number < next.number ? least.number : next.number;
    for (unsigned i = 0; i < compaction->engines; i++)
        if (loads[i].group == least.number || loads[i].group == next.number)
            loads[i].group = lower;
    return true;
}

enum kw_regrouping kw_compaction_review(struct kw_compaction *compaction,
                                        struct kw_engine_load *loads, const uint64_t *late_ns,
                                        uint64_t elapsed_ns) {
    if (split(compaction, loads, late_ns, elapsed_ns)) {
        compaction->light_for_ns = compaction->late_for_ns = 0;
        return KW_REGROUP_SPLIT;
    }
    return merge(compaction, loads, elapsed_ns) ? KW_REGROUP_MERGE : KW_REGROUP_NOTHING;
}
