#include "report.h"

#include <inttypes.h>
#include <stdio.h>

#define SATURATED 0.95
// Lateness below this is the cost of a few system calls, and no sign of falling behind.
#define HARMLESS_LAG_US 50
#define JSON_BUCKETS_AN_OCTAVE 32
#define TEXT_BUCKETS_AN_OCTAVE 2
#define BAR "########################################"

static const struct {
    const char *key, *label;
    double share;
} PERCENTILES[] = {
    {"min", "min", 0},    {"p50", "p50", 0.5},      {"p90", "p90", 0.9},
    {"p99", "p99", 0.99}, {"p999", "p99.9", 0.999}, {"p9999", "p99.99", 0.9999},
    {"max", "max", 1},
};
#define PERCENTILE_COUNT (sizeof PERCENTILES / sizeof *PERCENTILES)

static const char *const OUTCOMES[LOAD_OUTCOMES] = {
    [LOAD_HIT] = "hits",  [LOAD_MISS] = "misses",  [LOAD_STORED] = "stored",
    [LOAD_DONE] = "done", [LOAD_ERROR] = "errors", [LOAD_WRONG] = "wrong",
};

struct summary {
    const struct load_options *options;
    const struct load_tally *tally;
    const struct load_counts *counts;
    uint64_t answered;
    double seconds, offered_rate, throughput, goodput, mean_us, busy_share, lag_p99_us;
    const char *bottleneck; // why the generator limited the run, or null
};

// 0 if the histogram is empty.
static double percentile_us(const struct kw_histogram *histogram, double share) {
    uint64_t count = 0;
    for (size_t i = 0; i < KW_HISTOGRAM_BUCKETS; i++)
        count += histogram->counts[i];
    uint64_t rank = (uint64_t)fmax(1, ceil(share * (double)count));
    return count ? kw_histogram_rank(histogram, rank) / 1000 : 0;
}

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

static const char *find_bottleneck(const struct summary *summary) {
    const struct load_counts *counts = summary->counts;
    bool open = summary->options->steps;
    if (summary->tally->dropped)
        return "its own receive buffers overflowed";
    if (summary->busy_share > SATURATED && (!open || counts->unsent > counts->too_large))
        return "a thread had no time to spare";
    if (open && summary->lag_p99_us >
                    fmax(HARMLESS_LAG_US, percentile_us(&summary->tally->latency, 0.99) / 2))
        return "it sent late, by more than half of the p99 latency";
    return NULL;
}

static struct summary summarise(const struct load_options *options,
                                const struct load_tally *tally) {
    struct summary summary = {options, tally, &tally->counts[1],
                              .answered = load_answered(&tally->counts[1])};
    uint64_t arrived = 0;
    for (size_t i = 0; i < tally->interval_count; i++)
        arrived += tally->intervals[i].answered;
    summary.seconds = tally->end > tally->start ? (double)(tally->end - tally->start) / 1e9 : 0;
    summary.offered_rate = ratio((double)summary.counts->offered, summary.seconds);
    summary.throughput = ratio((double)arrived, summary.seconds);
    summary.goodput = ratio((double)(arrived - tally->bad), summary.seconds);
    summary.mean_us = ratio(tally->latency_sum / 1000, (double)summary.answered);
    summary.busy_share = ratio((double)tally->busy / 1e9, summary.seconds);
    summary.lag_p99_us = percentile_us(&tally->lag, 0.99);
    summary.bottleneck = find_bottleneck(&summary);
    return summary;
}

struct bar {
    size_t end; // of its buckets
    double below_us;
    uint64_t count;
};

// Moves to the next wider bucket that has anything in it. The bar starts zeroed.
static bool next_bar(const struct kw_histogram *histogram, size_t bars_an_octave, struct bar *bar) {
    for (bar->count = 0; !bar->count && bar->end < KW_HISTOGRAM_BUCKETS;)
        for (size_t i = 0; i < (1 << KW_HISTOGRAM_FRACTION_BITS) / bars_an_octave; i++)
            bar->count += histogram->counts[bar->end++];
    bar->below_us = kw_histogram_value(bar->end) / 1000;
    return bar->count;
}

static void print_json_counts(const struct load_counts *counts) {
    printf("\"requests\": {\"offered\": %" PRIu64 ", \"unsent\": %" PRIu64
           ", \"too_large\": %" PRIu64 ", \"sent\": %" PRIu64 ", \"answered\": %" PRIu64
           ", \"lost\": %" PRIu64 "},\n \"replies\": {",
           counts->offered, counts->unsent, counts->too_large, counts->sent, load_answered(counts),
           counts->lost);
    for (unsigned i = 0; i < LOAD_OUTCOMES; i++)
        printf("\"%s\": %" PRIu64 ", ", OUTCOMES[i], counts->outcomes[i]);
    printf("\"stray\": %" PRIu64 "}", counts->stray);
}

static void print_json_latency(const struct summary *summary) {
    const struct kw_histogram *latency = &summary->tally->latency;
    if (summary->answered) {
        printf(" \"latency_us\": {\"mean\": %.3f", summary->mean_us);
        for (size_t i = 0; i < PERCENTILE_COUNT; i++)
            printf(", \"%s\": %.3f", PERCENTILES[i].key,
                   percentile_us(latency, PERCENTILES[i].share));
        puts("},");
    } else {
        puts(" \"latency_us\": null,");
    }
    fputs(" \"histogram\": [", stdout);
    const char *comma = "";
    for (struct bar bar = {0}; next_bar(latency, JSON_BUCKETS_AN_OCTAVE, &bar); comma = ", ")
        printf("%s[%.3f, %" PRIu64 "]", comma, bar.below_us, bar.count);
    puts("],");
}

static void print_json(const struct summary *summary, uint64_t preloaded, const char *ending) {
    const struct load_options *options = summary->options;
    const struct load_tally *tally = summary->tally;
    printf(
        "{\"loop\": \"%s\", \"ending\": \"%s\", \"protocol\": \"%s\", \"transport\": \"%s\",\n"
        " \"connections\": %u, \"depth\": %u, \"threads\": %u, \"seed\": %" PRIu64
        ", \"preloaded\": %" PRIu64 ",\n"
        " \"seconds\": %.6f, \"offered_rate\": %.1f, \"throughput\": %.1f, \"goodput\": %.1f,\n ",
        options->steps ? "open" : "closed", ending, options->protocol->name,
        load_transport_names[options->transport], options->connections, options->depth,
        options->threads, options->seed, preloaded, summary->seconds, summary->offered_rate,
        summary->throughput, summary->goodput);
    if (tally->server_cpu >= 0)
        printf("\"server_cpu_seconds\": %.6f,\n ", tally->server_cpu);
    print_json_counts(summary->counts);
    fputs(",\n \"whole_run\": {", stdout);
    struct load_counts whole = load_whole_run(tally);
    print_json_counts(&whole);
    puts("},");
    print_json_latency(summary);
    printf(" \"generator\": {\"busy_share\": %.4f, \"lag_p99_us\": %.3f, \"dropped\": %" PRIu64
           ", \"bottleneck\": %s},\n \"timeline\": [",
           summary->busy_share, summary->lag_p99_us, tally->dropped,
           summary->bottleneck ? "true" : "false");
    for (size_t i = 0; i < tally->interval_count && tally->start + i * tally->interval < tally->end;
         i++)
        printf("%s{\"second\": %.9g, \"offered\": %" PRIu64 ", \"answered\": %" PRIu64 "}",
               i ? ", " : "", (double)(i * tally->interval) / 1e9, tally->intervals[i].offered,
               tally->intervals[i].answered);
    puts("]}");
}

static void print_text_latency(const struct summary *summary) {
    const struct kw_histogram *latency = &summary->tally->latency;
    printf("latency, us  mean %.1f", summary->mean_us);
    for (size_t i = 0; i < PERCENTILE_COUNT; i++)
        printf(", %s %.1f", PERCENTILES[i].label, percentile_us(latency, PERCENTILES[i].share));
    puts("\n\n    below us      replies  cumulative");
    uint64_t seen = 0;
    for (struct bar bar = {0}; next_bar(latency, TEXT_BUCKETS_AN_OCTAVE, &bar);) {
        double answered = (double)summary->answered;
        seen += bar.count;
        printf("%12.1f %12" PRIu64 " %10.3f%%  %.*s\n", bar.below_us, bar.count,
               100 * (double)seen / answered,
               (int)ceil((double)bar.count / answered * (sizeof BAR - 1)), BAR);
    }
}

static void print_text(const struct summary *summary, const char *ending) {
    const struct load_options *options = summary->options;
    const struct load_counts *counts = summary->counts;
    printf("%s loop, %s over %s, %u connections of depth %u, %.2f s, %s\n",
           options->steps ? "Open" : "Closed", options->protocol->name,
           load_transport_names[options->transport], options->connections, options->depth,
           summary->seconds, ending);
    printf("rate         %.0f offered and %.0f answered a second\n", summary->offered_rate,
           summary->throughput);
    printf("requests     %" PRIu64 " offered = %" PRIu64 " unsent + %" PRIu64 " answered + %" PRIu64
           " lost\nreplies      ",
           counts->offered, counts->unsent, summary->answered, counts->lost);
    for (unsigned i = 0; i < LOAD_OUTCOMES; i++)
        if (i >= LOAD_ERROR || (i == LOAD_DONE) == options->protocol->burns_time)
            printf("%" PRIu64 " %s, ", counts->outcomes[i], OUTCOMES[i]);
    printf("%" PRIu64 " stray\ngenerator    %.0f%% busy", counts->stray, 100 * summary->busy_share);
    if (options->steps)
        printf(", p99 lag %.1f us", summary->lag_p99_us);
    putchar('\n');
    if (summary->tally->server_cpu >= 0)
        printf("server       %.3f s of CPU, %.3f us for each good reply\n",
               summary->tally->server_cpu,
               ratio(summary->tally->server_cpu * 1e6, summary->goodput * summary->seconds));
    if (summary->answered)
        print_text_latency(summary);
    if (!options->steps)
        puts("\nA closed loop waits for the server, so its latencies leave out queueing. Use "
             "--rate for those.");
    if (counts->unsent + counts->lost)
        puts("\nThe latencies leave out the requests that were unsent or lost.");
    if (counts->too_large)
        printf("%" PRIu64 " of the unsent were SETs too large for one datagram.\n",
               counts->too_large);
    if (summary->bottleneck)
        printf("\nThe generator was a bottleneck: %s.\n", summary->bottleneck);
}

void load_report(const struct load_options *options, const struct load_tally *tally,
                 uint64_t preloaded, const char *ending) {
    struct summary summary = summarise(options, tally);
    if (options->json)
        print_json(&summary, preloaded, ending);
    else
        print_text(&summary, ending);
}

void load_report_preload(const struct load_options *options, uint64_t preloaded) {
    printf(options->json ? "{\"preloaded\": %" PRIu64 "}\n" : "Preloaded %" PRIu64 " items\n",
           preloaded);
}
