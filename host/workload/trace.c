#include "trace.h"

#include <stdlib.h>
#include <string.h>

#include "random.h"
#include "trace_rows.h"

// Spreading a second's requests takes their number. A scout reads one second ahead to count them,
// so that no row has to be kept.
struct scout {
    struct kw_trace_rows rows;
    bool has_row; // the first of the next second
};

struct replay {
    struct scout scout;
    struct kw_trace_rows rows;
    struct kw_random random;
    double unit_ns; // a second of the trace or, if it has no times, the mean gap
    double clock;   // in those units
    double pass_start, second_end;
    uint64_t left, left_in_second, left_in_row;
};

struct kw_trace {
    struct kw_trace_layout layout;
    uint64_t length, first_second;
    double seconds;
    struct replay replay;
    char path[];
};

static bool has_times(const struct kw_trace *trace) {
    return trace->layout.position[KW_COLUMN_TIME] != 0;
}

static bool open_rows(const struct kw_trace *trace, struct kw_trace_rows *rows,
                      struct kw_error *error) {
    kw_lines_close(rows->lines);
    *rows = (struct kw_trace_rows){.lines = kw_lines_open(trace->path, NULL, error),
                                   .layout = &trace->layout};
    return rows->lines != NULL;
}

static bool open_scout(const struct kw_trace *trace, struct scout *scout, struct kw_error *error) {
    if (!open_rows(trace, &scout->rows, error))
        return false;
    scout->has_row = kw_trace_rows_next(&scout->rows);
    return !kw_lines_failed(scout->rows.lines);
}

// Counts the requests of the scout's second, and stops early only once it has `enough`.
static uint64_t count_second(struct scout *scout, uint64_t enough) {
    uint64_t second = scout->rows.row.second, count = 0;
    while (scout->has_row && scout->rows.row.second == second && count < enough) {
        count += scout->rows.row.repeats;
        scout->has_row = kw_trace_rows_next(&scout->rows);
    }
    return count;
}

static bool find_layout(struct kw_trace *trace, struct kw_error *error) {
    struct kw_lines *lines = kw_lines_open(trace->path, NULL, error);
    bool found = lines && kw_trace_layout_find(&trace->layout, lines);
    kw_lines_close(lines);
    return found;
}

static bool measure(struct kw_trace *trace, uint64_t limit, struct kw_error *error) {
    struct scout *scout = &trace->replay.scout;
    if (!open_scout(trace, scout, error))
        return false;
    if (!scout->has_row)
        return kw_lines_fail_at(scout->rows.lines, 0, "the trace has no requests");
    trace->first_second = scout->rows.row.second;
    while (scout->has_row && trace->length < limit) {
        uint64_t second = scout->rows.row.second - trace->first_second;
        uint64_t count = count_second(scout, has_times(trace) ? UINT64_MAX : limit);
        uint64_t taken = count < limit - trace->length ? count : limit - trace->length;
        trace->length += taken;
        trace->seconds = (double)second + (double)taken / (double)count;
    }
    return !kw_lines_failed(scout->rows.lines);
}

struct kw_trace *kw_trace_open(const char *path, uint64_t limit, struct kw_error *error) {
    size_t path_size = strlen(path) + 1;
    struct kw_trace *trace = calloc(1, sizeof *trace + path_size);
    if (!trace) {
        kw_error_set(error, "out of memory");
        return NULL;
    }
    memcpy(trace->path, path, path_size);
    if (find_layout(trace, error) && measure(trace, limit, error))
        return trace;
    kw_trace_close(trace);
    return NULL;
}

void kw_trace_close(struct kw_trace *trace) {
    if (!trace)
        return;
    kw_lines_close(trace->replay.scout.rows.lines);
    kw_lines_close(trace->replay.rows.lines);
    free(trace);
}

const char *kw_trace_path(const struct kw_trace *trace) {
    return trace->path;
}

uint64_t kw_trace_length(const struct kw_trace *trace) {
    return trace->length;
}

bool kw_trace_start(struct kw_trace *trace, uint64_t seed, double gap_ns, struct kw_error *error) {
    struct replay *replay = &trace->replay;
    *replay = (struct replay){
        .scout = replay->scout,
        .rows = replay->rows,
        .random = kw_random_seeded(seed, KW_RANDOM_ARRIVAL),
        .unit_ns = has_times(trace) ? gap_ns * (double)trace->length / trace->seconds : gap_ns,
    };
    return kw_trace_repeat(trace, error);
}

bool kw_trace_repeat(struct kw_trace *trace, struct kw_error *error) {
    struct replay *replay = &trace->replay;
    // The last second lasts to its end, unless the limit cut it short.
    replay->pass_start =
        replay->left_in_second == 0 ? fmax(replay->clock, replay->second_end) : replay->clock;
    replay->left_in_second = replay->left_in_row = 0;
    if (!open_scout(trace, &replay->scout, error) || !open_rows(trace, &replay->rows, error))
        return false;
    replay->left = trace->length;
    return true;
}

// The earliest of the second's remaining requests, were each placed at random in what is left of
// it. That is how a Poisson process looks once its count is known.
static bool advance_within_second(struct kw_trace *trace) {
    struct replay *replay = &trace->replay;
    if (replay->left_in_second == 0) {
        replay->clock =
            replay->pass_start + (double)(replay->scout.rows.row.second - trace->first_second);
        replay->second_end = replay->clock + 1;
        replay->left_in_second = count_second(&replay->scout, UINT64_MAX);
        if (replay->left_in_second == 0 || kw_lines_failed(replay->scout.rows.lines))
            return false;
    }
    double share = -expm1(-kw_random_exponential(&replay->random) / (double)replay->left_in_second);
    replay->clock += share * (replay->second_end - replay->clock);
    replay->left_in_second--;
    return true;
}

static bool advance(struct kw_trace *trace) {
    struct replay *replay = &trace->replay;
    if (replay->left_in_row == 0) {
        if (!kw_trace_rows_next(&replay->rows))
            return false;
        replay->left_in_row = replay->rows.row.repeats;
    }
    replay->left_in_row--;
    replay->left--;
    if (has_times(trace))
        return advance_within_second(trace);
    replay->clock += kw_random_exponential(&replay->random);
    return true;
}

enum kw_workload_step kw_trace_next(struct kw_trace *trace, struct kw_workload_request *request,
                                    struct kw_error *error) {
    struct replay *replay = &trace->replay;
    if (replay->left == 0)
        return KW_WORKLOAD_END;
    kw_lines_report_to(replay->rows.lines, error);
    kw_lines_report_to(replay->scout.rows.lines, error);
    if (!advance(trace)) {
        if (!kw_lines_failed(replay->rows.lines) && !kw_lines_failed(replay->scout.rows.lines))
            kw_lines_fail(replay->rows.lines, "the file has shrunk since it was opened");
        return KW_WORKLOAD_FAILED;
    }
    request->arrival_ns = replay->clock * replay->unit_ns;
    request->key = replay->rows.row.key;
    request->access = replay->rows.row.access;
    return KW_WORKLOAD_REQUEST;
}
