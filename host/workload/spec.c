#include "spec.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "words.h"

#define NO_SHARE (-1.0)
#define LINE_END "the end of the line"

static bool read_slo(struct kw_spec *spec, struct kw_words *words) {
    struct kw_workload_slo *slo = &spec->info.slo;
    slo->slowdown = kw_words_accept(words, "slowdown");
    return slo->slowdown ? kw_words_number(words, 1, 1e6, &slo->limit)
                         : kw_words_time(words, &slo->limit);
}

// The number of classes, if there is none of that name.
static unsigned find_class(const struct kw_workload_info *info, const char *name) {
    unsigned id = 0;
    while (id < info->class_count && strcasecmp(info->classes[id].name, name) != 0)
        id++;
    return id;
}

static bool read_class_option(struct kw_workload_class *class, struct kw_words *words) {
    if (kw_words_option(words, "slo"))
        return kw_words_time(words, &class->slo_ns);
    if (kw_words_option(words, "quantum"))
        return kw_words_time(words, &class->quantum_ns);
    if (kw_words_option(words, "requeue")) {
        class->requeue_at_head = kw_words_accept(words, "head");
        return class->requeue_at_head || kw_words_accept(words, "tail") ||
               kw_words_expected(words, "'head' or 'tail'");
    }
    if (!kw_words_option(words, "suspendable"))
        return kw_words_expected(words, "'slo', 'quantum', 'requeue' or 'suspendable'");
    class->suspendable = true;
    return true;
}

static bool read_class(struct kw_spec *spec, struct kw_words *words) {
    struct kw_workload_info *info = &spec->info;
    struct kw_workload_class class = {0};
    if (!kw_words_text(words, "a class's name", class.name, sizeof class.name))
        return false;
    if (class.name[strspn(class.name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                      "0123456789_-")])
        return kw_lines_fail(words->lines, "a class's name has only letters, digits, _ and -");
    if (find_class(info, class.name) < info->class_count)
        return kw_lines_fail(words->lines, "class '%s' is declared twice", class.name);
    if (info->class_count == KW_WORKLOAD_MAX_CLASSES)
        return kw_lines_fail(words->lines, "a workload has at most %u classes", info->class_count);
    while (kw_words_left(words))
        if (!read_class_option(&class, words))
            return false;
    info->classes[info->class_count++] = class;
    return true;
}

static bool read_distribution(struct kw_service_spec *service, struct kw_words *words) {
    if (kw_words_accept(words, "fixed"))
        service->kind = KW_SERVICE_FIXED;
    else if (kw_words_accept(words, "exponential"))
        service->kind = KW_SERVICE_EXPONENTIAL;
    else if (kw_words_accept(words, "lognormal"))
        service->kind = KW_SERVICE_LOGNORMAL;
    else
        return kw_words_expected(words, "'fixed', 'exponential' or 'lognormal'");
    return kw_words_time(words, &service->mean_ns) &&
           (service->kind != KW_SERVICE_LOGNORMAL ||
            (kw_words_expect(words, "sigma") && kw_words_number(words, 0, 3, &service->sigma)));
}

static bool read_service_option(const struct kw_workload_info *info,
                                struct kw_service_spec *service, struct kw_words *words) {
    if (kw_words_option(words, "share"))
        return kw_words_share(words, &service->share);
    if (!kw_words_option(words, "class"))
        return kw_words_expected(words, "'share' or 'class'");
    char name[KW_WORKLOAD_NAME_SIZE];
    if (!kw_words_text(words, "a class's name", name, sizeof name))
        return false;
    service->class_id = find_class(info, name);
    return service->class_id < info->class_count ||
           kw_lines_fail(words->lines, "no class '%s' is declared above this line", name);
}

static bool read_service(struct kw_spec *spec, struct kw_words *words) {
    if (spec->service_count == KW_MAX_SERVICES)
        return kw_lines_fail(words->lines, "a workload has at most %d service times",
                             KW_MAX_SERVICES);
    struct kw_service_spec *service = &spec->services[spec->service_count++];
    service->share = NO_SHARE;
    if (!read_distribution(service, words))
        return false;
    while (kw_words_left(words))
        if (!read_service_option(&spec->info, service, words))
            return false;
    if (spec->service_count > 1 && (service->share < 0 || spec->services[0].share < 0))
        return kw_lines_fail(words->lines, "with several service times, each needs a share");
    return true;
}

static bool read_hot_keys(struct kw_key_spec *keys, struct kw_words *words) {
    if (!kw_words_count(words, &keys->hot_count) || !kw_words_expect(words, "of") ||
        !kw_words_count(words, &keys->count))
        return false;
    if (keys->hot_count >= keys->count)
        return kw_lines_fail(words->lines, "the hot keys must be fewer than all the keys");
    keys->hot_share = NO_SHARE;
    while (kw_words_left(words) || keys->hot_share < 0) {
        bool read = kw_words_option(words, "share")   ? kw_words_share(words, &keys->hot_share)
                    : kw_words_option(words, "every") ? kw_words_time(words, &keys->change_ns)
                    : keys->hot_share < 0             ? kw_words_expected(words, "'share'")
                                                      : kw_words_expected(words, "'every'");
        if (!read)
            return false;
    }
    return true;
}

static bool read_keys(struct kw_spec *spec, struct kw_words *words) {
    struct kw_key_spec *keys = &spec->keys;
    if (kw_words_accept(words, "uniform")) {
        keys->kind = KW_KEYS_UNIFORM;
        return kw_words_count(words, &keys->count);
    }
    if (kw_words_accept(words, "zipf")) {
        keys->kind = KW_KEYS_ZIPF;
        return kw_words_number(words, 0, 10, &keys->exponent) && kw_words_expect(words, "over") &&
               kw_words_count(words, &keys->count);
    }
    if (kw_words_accept(words, "hot")) {
        keys->kind = KW_KEYS_HOT;
        return read_hot_keys(keys, words);
    }
    return kw_words_accept(words, "none") ||
           kw_words_expected(words, "'none', 'uniform', 'zipf' or 'hot'");
}

static bool read_writes(struct kw_spec *spec, struct kw_words *words) {
    return kw_words_share(words, &spec->write_share);
}

static bool read_arrivals(struct kw_spec *spec, struct kw_words *words) {
    if (!kw_words_accept(words, "bursty"))
        return kw_words_accept(words, "poisson") ||
               kw_words_expected(words, "'poisson' or 'bursty'");
    struct kw_burst_spec *bursts = &spec->bursts;
    while (words->option_count < 3) {
        bool read = kw_words_option(words, "share")    ? kw_words_share(words, &bursts->share)
                    : kw_words_option(words, "length") ? kw_words_count(words, &bursts->length)
                    : kw_words_option(words, "speed")
                        ? kw_words_number(words, 1, 1e6, &bursts->speed)
                        : kw_words_expected(words, "each of 'share', 'length' and 'speed'");
        if (!read)
            return false;
    }
    // A calm request parts one burst from the next.
    double most = (double)bursts->length / ((double)bursts->length + 1);
    return bursts->share <= most ||
           kw_lines_fail(words->lines, "bursts of %" PRIu64 " can hold a share of at most %g%%",
                         bursts->length, 100 * most);
}

static bool read_flows(struct kw_spec *spec, struct kw_words *words) {
    return kw_words_count(words, &spec->flows);
}

static bool read_trace(struct kw_spec *spec, struct kw_words *words) {
    return kw_words_text(words, "a path", spec->trace, sizeof spec->trace);
}

enum statement { SLO, CLASS, SERVICE, KEYS, WRITES, ARRIVALS, FLOWS, TRACE, STATEMENT_COUNT };

static const struct {
    const char *keyword;
    bool (*read)(struct kw_spec *spec, struct kw_words *words);
    bool repeats, set_by_trace;
} statements[STATEMENT_COUNT] = {
    [SLO] = {.keyword = "slo", .read = read_slo},
    [CLASS] = {.keyword = "class", .read = read_class, .repeats = true},
    [SERVICE] = {.keyword = "service", .read = read_service, .repeats = true},
    [KEYS] = {.keyword = "keys", .read = read_keys, .set_by_trace = true},
    [WRITES] = {.keyword = "writes", .read = read_writes, .set_by_trace = true},
    [ARRIVALS] = {.keyword = "arrivals", .read = read_arrivals, .set_by_trace = true},
    [FLOWS] = {.keyword = "flows", .read = read_flows},
    [TRACE] = {.keyword = "trace", .read = read_trace},
};

// `line_of` has the last line of each kind of statement, or 0.
static bool read_statement(struct kw_spec *spec, struct kw_words *words, uint64_t *line_of) {
    for (unsigned i = 0; i < STATEMENT_COUNT; i++) {
        if (!kw_words_accept(words, statements[i].keyword))
            continue;
        if (line_of[i] && !statements[i].repeats)
            return kw_lines_fail(words->lines, "'%s' was already given on line %" PRIu64,
                                 statements[i].keyword, line_of[i]);
        line_of[i] = kw_lines_number(words->lines);
        return statements[i].read(spec, words) &&
               (!kw_words_left(words) || kw_words_expected(words, LINE_END));
    }
    return kw_words_expected(words, "slo, class, service, keys, writes, arrivals, flows or trace");
}

static bool check_statements(const struct kw_spec *spec, struct kw_lines *lines,
                             const uint64_t *line_of) {
    if (!line_of[SLO])
        return kw_lines_fail_at(lines, 0, "there is no SLO; add a line such as 'slo 100us'");
    if (!line_of[SERVICE])
        return kw_lines_fail_at(lines, 0,
                                "there is no service time; add a line such as 'service fixed 1us'");
    for (unsigned i = 0; i < STATEMENT_COUNT; i++)
        if (line_of[TRACE] && line_of[i] && statements[i].set_by_trace)
            return kw_lines_fail_at(lines, line_of[i], "the trace decides the %s; remove this line",
                                    statements[i].keyword);
    if (spec->write_share > 0 && spec->keys.kind == KW_KEYS_NONE)
        return kw_lines_fail_at(lines, line_of[WRITES],
                                "writes need keys; add a line such as 'keys uniform 1M'");
    return true;
}

// The mean service time of one class, or of all the requests if `class_id` is UINT_MAX.
static double mean_service_ns(const struct kw_spec *spec, unsigned class_id) {
    double sum = 0, shares = 0;
    for (unsigned i = 0; i < spec->service_count; i++) {
        const struct kw_service_spec *service = &spec->services[i];
        if (class_id == UINT_MAX || service->class_id == class_id) {
            sum += service->share * service->mean_ns;
            shares += service->share;
        }
    }
    return shares > 0 ? sum / shares : 0;
}

static bool settle_mix(struct kw_spec *spec, struct kw_lines *lines, uint64_t last_service_line) {
    if (spec->services[0].share < 0)
        spec->services[0].share = 1;
    double total = 0;
    for (unsigned i = 0; i < spec->service_count; i++)
        total += spec->services[i].share;
    if (fabs(total - 1) > 1e-9)
        return kw_lines_fail_at(lines, last_service_line,
                                "the service times' shares add up to %.10g%%, not 100%%",
                                100 * total);
    struct kw_workload_info *info = &spec->info;
    info->mean_service_ns = mean_service_ns(spec, UINT_MAX);
    if (info->class_count == 0)
        info->classes[info->class_count++] = (struct kw_workload_class){.name = "default"};
    for (unsigned id = 0; id < info->class_count; id++) {
        struct kw_workload_class *class = &info->classes[id];
        double mean_ns = mean_service_ns(spec, id);
        if (mean_ns == 0)
            return kw_lines_fail_at(lines, 0, "class '%s' has no requests; name it in a 'service'",
                                    class->name);
        if (class->slo_ns == 0)
            class->slo_ns = info->slo.limit * (info->slo.slowdown ? mean_ns : 1);
    }
    return true;
}

static bool read_version(struct kw_lines *lines) {
    struct kw_words words;
    if (!kw_words_read(&words, lines) || !kw_words_accept(&words, "keyway") ||
        !kw_words_accept(&words, "workload"))
        return !kw_lines_failed(lines) &&
               kw_lines_fail(lines, "a workload file starts with 'keyway workload 1'");
    if (!kw_words_accept(&words, "1"))
        return kw_words_expected(&words, "version 1");
    return !kw_words_left(&words) || kw_words_expected(&words, LINE_END);
}

bool kw_spec_read(struct kw_spec *spec, struct kw_lines *lines) {
    if (!read_version(lines))
        return false;
    uint64_t line_of[STATEMENT_COUNT] = {0};
    struct kw_words words;
    while (kw_words_read(&words, lines))
        if (!read_statement(spec, &words, line_of))
            return false;
    return !kw_lines_failed(lines) && check_statements(spec, lines, line_of) &&
           settle_mix(spec, lines, line_of[SERVICE]);
}

bool kw_spec_recognise(struct kw_lines *lines) {
    struct kw_words words;
    if (!kw_words_read(&words, lines))
        return false;
    if (kw_words_accept(&words, "keyway"))
        return kw_words_accept(&words, "workload") || kw_words_accept(&words, "firmware");
    // One that lacks its version line deserves to be told so.
    return kw_words_accept(&words, statements[SLO].keyword) ||
           kw_words_accept(&words, statements[CLASS].keyword);
}
