#include "schedule.h"

// A closed loop has no rate, but a workload's hot keys change by its clock.
#define CLOSED_LOOP_RATE 1e6
#define MAX_SPIN_MICROSECONDS 6e7

bool load_schedule_open(struct load_schedule *schedule, const struct load_options *options,
                        unsigned thread, struct kw_error *error) {
    schedule->options = options;
    schedule->thread = thread;
    if (!options->workload)
        return true;
    schedule->workload = kw_workload_open(options->workload, options->trace_limit, error);
    if (!schedule->workload)
        return false;
    const struct kw_workload_info *info = kw_workload_info(schedule->workload);
    if (options->trace_limit && !info->trace)
        return kw_error_set(error, "--trace-limit needs a trace, and %s has none", info->name);
    if (!info->trace && !info->key_count && !options->protocol->burns_time)
        return kw_error_set(error, "%s has no keys, so it needs --protocol spin", info->name);
    return true;
}

void load_schedule_close(struct load_schedule *schedule) {
    kw_workload_close(schedule->workload);
}

uint64_t load_schedule_last_key(const struct load_schedule *schedule) {
    if (!schedule->workload)
        return schedule->options->keys - 1;
    const struct kw_workload_info *info = kw_workload_info(schedule->workload);
    return info->trace ? UINT64_MAX : info->key_count - (info->key_count > 0);
}

// The warm-up is part of the first step, and the last step has no end.
static void enter_step(struct load_schedule *schedule, unsigned step) {
    const struct load_options *options = schedule->options;
    schedule->step = step;
    schedule->stretch = step ? options->rates[0] / options->rates[step] : 1;
    schedule->step_end =
        step + 1 < options->steps
            ? (double)options->warm_up + (double)options->duration * (step + 1) / options->steps
            : INFINITY;
}

static uint64_t time_at(struct load_schedule *schedule, double clock) {
    for (;;) {
        double time = schedule->step_time + (clock - schedule->step_clock) * schedule->stretch;
        if (time < schedule->step_end)
            return (uint64_t)time;
        schedule->step_clock += (schedule->step_end - schedule->step_time) / schedule->stretch;
        schedule->step_time = schedule->step_end;
        enter_step(schedule, schedule->step + 1);
    }
}

bool load_schedule_start(struct load_schedule *schedule, const struct load_items *items,
                         bool preloading, struct kw_error *error) {
    const struct load_options *options = schedule->options;
    uint64_t seed = kw_random_mix(options->seed) + schedule->thread;
    double rate = options->steps ? options->rates[0] : CLOSED_LOOP_RATE;
    *schedule = (struct load_schedule){
        .options = options,
        .items = items,
        .workload = schedule->workload,
        .thread = schedule->thread,
        .preloading = preloading,
        .arrival = kw_random_seeded(seed, KW_RANDOM_ARRIVAL),
        .key = kw_random_seeded(seed, KW_RANDOM_KEY),
        .access = kw_random_seeded(seed, KW_RANDOM_ACCESS),
        .rounding = kw_random_seeded(seed, KW_RANDOM_SERVICE),
        .zipf = kw_zipf_make(options->keys, options->zipf),
        .gap = 1e9 / rate * options->threads,
    };
    enter_step(schedule, 0);
    return !schedule->workload || kw_workload_start(schedule->workload, options->seed, rate, error);
}

static void draw_from_mix(struct load_schedule *schedule, struct load_request *request) {
    const struct load_options *options = schedule->options;
    if (options->steps) {
        schedule->clock += schedule->gap * kw_random_exponential(&schedule->arrival);
        request->due = time_at(schedule, schedule->clock);
    }
    request->key = options->zipf > 0 ? kw_zipf_draw(&schedule->zipf, &schedule->key) - 1
                                     : kw_random_below(&schedule->key, options->keys);
    request->operation =
        kw_random_unit(&schedule->access) < options->get_share ? LOAD_GET : LOAD_SET;
    load_items_size(schedule->items, request);
}

// Every thread draws the whole stream and keeps a random part, so all agree on bursts and hot keys.
static enum kw_workload_step next_of_thread(struct load_schedule *schedule,
                                            struct kw_workload_request *drawn,
                                            struct kw_error *error) {
    for (;;) {
        enum kw_workload_step step = kw_workload_next(schedule->workload, drawn, error);
        if (step == KW_WORKLOAD_END && !schedule->preloading) {
            if (!kw_workload_repeat(schedule->workload, error))
                return KW_WORKLOAD_FAILED;
        } else if (step != KW_WORKLOAD_REQUEST ||
                   kw_random_mix(schedule->drawn++) % schedule->options->threads ==
                       schedule->thread) {
            return step;
        }
    }
}

static enum kw_workload_step draw_from_workload(struct load_schedule *schedule,
                                                struct load_request *request,
                                                struct kw_error *error) {
    struct kw_workload_request drawn;
    enum kw_workload_step step = next_of_thread(schedule, &drawn, error);
    if (step != KW_WORKLOAD_REQUEST)
        return step;
    request->due = time_at(schedule, drawn.arrival_ns);
    request->key = drawn.key;
    request->operation = drawn.access == KW_ABI_ACCESS_NONE ? LOAD_KEYLESS
                         : drawn.access == KW_ABI_ACCESS_READ && !schedule->preloading ? LOAD_GET
                                                                                       : LOAD_SET;
    load_items_size(schedule->items, request);
    if (schedule->options->protocol->burns_time) {
        // keyway-spin takes whole microseconds. Rounding at random keeps the mean.
        double microseconds = drawn.service_ns / 1000 + kw_random_unit(&schedule->rounding);
        request->size = (uint32_t)fmin(microseconds, MAX_SPIN_MICROSECONDS);
        request->suspendable =
            kw_workload_info(schedule->workload)->classes[drawn.class_id].suspendable;
    }
    return step;
}

static enum kw_workload_step next_key_to_preload(struct load_schedule *schedule,
                                                 struct load_request *request) {
    request->key = schedule->drawn++ * schedule->options->threads + schedule->thread;
    request->operation = LOAD_SET;
    load_items_size(schedule->items, request);
    return request->key <= load_schedule_last_key(schedule) ? KW_WORKLOAD_REQUEST : KW_WORKLOAD_END;
}

enum kw_workload_step load_schedule_next(struct load_schedule *schedule,
                                         struct load_request *request, struct kw_error *error) {
    if (schedule->preloading &&
        !(schedule->workload && kw_workload_info(schedule->workload)->trace))
        return next_key_to_preload(schedule, request);
    if (schedule->workload)
        return draw_from_workload(schedule, request, error);
    draw_from_mix(schedule, request);
    return KW_WORKLOAD_REQUEST;
}
