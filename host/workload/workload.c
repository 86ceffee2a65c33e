#include "workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "built_in.h"
#include "synthetic.h"
#include "trace.h"

// What a trace does not record, when no workload file says.
#define BARE_TRACE "keyway workload 1\nslo 20us\nservice fixed 1us\n"

struct kw_workload {
    char *name;
    struct kw_spec spec;
    struct kw_trace *trace; // null if the stream is synthetic
    struct kw_synthetic synthetic;
    struct kw_random service, flow;
    uint64_t first_flow;
};

const char *kw_workload_built_in(unsigned index) {
    for (unsigned i = 0; i < index; i++)
        if (!kw_built_ins[i].name)
            return NULL;
    return kw_built_ins[index].name;
}

static const char *built_in_text(const char *name) {
    const struct kw_built_in *built_in = kw_built_ins;
    while (built_in->name && strcmp(built_in->name, name) != 0)
        built_in++;
    return built_in->text;
}

static bool read_spec(struct kw_workload *workload, const char *text, struct kw_error *error) {
    struct kw_lines *lines = kw_lines_open(workload->name, text, error);
    bool read = lines && kw_spec_read(&workload->spec, lines);
    kw_lines_close(lines);
    workload->spec.info.key_count = workload->spec.keys.count;
    return read;
}

static bool is_workload_file(const char *path) {
    const char *extension = strrchr(path, '.');
    if (extension && strcmp(extension, ".workload") == 0)
        return true;
    struct kw_error ignored; // reading the file in earnest will meet the same
    struct kw_lines *lines = kw_lines_open(path, NULL, &ignored);
    bool recognised = lines && kw_spec_recognise(lines);
    kw_lines_close(lines);
    return recognised;
}

static bool fail_unknown(const char *name, struct kw_error *error) {
    kw_error_set(error, "'%.60s' is neither a file nor a built-in workload:", name);
    for (const struct kw_built_in *built_in = kw_built_ins; built_in->name; built_in++) {
        size_t used = strlen(error->message);
        snprintf(error->message + used, sizeof error->message - used, " %s", built_in->name);
    }
    return false;
}

static bool open_trace(struct kw_workload *workload, const char *path, uint64_t limit,
                       struct kw_error *error) {
    workload->trace = kw_trace_open(path, limit ? limit : UINT64_MAX, error);
    if (!workload->trace)
        return false;
    workload->spec.info.trace = kw_trace_path(workload->trace);
    workload->spec.info.length = kw_trace_length(workload->trace);
    return true;
}

// A relative path starts from the workload file's directory.
static bool open_named_trace(struct kw_workload *workload, uint64_t limit, struct kw_error *error) {
    const char *trace = workload->spec.trace, *slash = strrchr(workload->name, '/');
    int directory = slash && *trace != '/' ? (int)(slash + 1 - workload->name) : 0;
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", directory, workload->name, trace);
    return open_trace(workload, path, limit, error);
}

static bool load(struct kw_workload *workload, uint64_t limit, struct kw_error *error) {
    const char *name = workload->name, *text = built_in_text(name);
    if (text)
        return read_spec(workload, text, error);
    if (!strchr(name, '/') && access(name, F_OK) != 0)
        return fail_unknown(name, error);
    if (!is_workload_file(name))
        return read_spec(workload, BARE_TRACE, error) && open_trace(workload, name, limit, error);
    return read_spec(workload, NULL, error) &&
           (!*workload->spec.trace || open_named_trace(workload, limit, error));
}

struct kw_workload *kw_workload_open(const char *name, uint64_t limit, struct kw_error *error) {
    struct kw_workload *workload = calloc(1, sizeof *workload);
    if (workload)
        workload->spec.info.name = workload->name = strdup(name);
    bool loaded = workload && workload->name ? load(workload, limit, error)
                                             : kw_error_set(error, "out of memory");
    if (loaded)
        return workload;
    kw_workload_close(workload);
    return NULL;
}

void kw_workload_close(struct kw_workload *workload) {
    if (!workload)
        return;
    kw_trace_close(workload->trace);
    free(workload->name);
    free(workload);
}

const struct kw_workload_info *kw_workload_info(const struct kw_workload *workload) {
    return &workload->spec.info;
}

bool kw_workload_start(struct kw_workload *workload, uint64_t seed, double rate,
                       struct kw_error *error) {
    if (!isnormal(rate) || rate < 0)
        return kw_error_set(error, "the rate must be above 0, not %g", rate);
    workload->service = kw_random_seeded(seed, KW_RANDOM_SERVICE);
    workload->flow = kw_random_seeded(seed, KW_RANDOM_FLOW);
    workload->first_flow = kw_random_bits(&workload->flow);
    if (workload->trace)
        return kw_trace_start(workload->trace, seed, 1e9 / rate, error);
    kw_synthetic_start(&workload->synthetic, &workload->spec, seed, 1e9 / rate);
    return true;
}

bool kw_workload_repeat(struct kw_workload *workload, struct kw_error *error) {
    return kw_trace_repeat(workload->trace, error);
}

static const struct kw_service_spec *choose_service(const struct kw_spec *spec,
                                                    struct kw_random *random) {
    double point = kw_random_unit(random);
    unsigned i = 0;
    for (; i + 1 < spec->service_count && point >= spec->services[i].share; i++)
        point -= spec->services[i].share;
    return &spec->services[i];
}

// With a mean of 1.
static double service_scale(const struct kw_service_spec *service, struct kw_random *random) {
    if (service->kind == KW_SERVICE_FIXED)
        return 1;
    double exponential = kw_random_exponential(random);
    if (service->kind == KW_SERVICE_EXPONENTIAL)
        return exponential;
    double normal = sqrt(2 * exponential) * cos(2 * M_PI * kw_random_unit(random)); // Box-Muller
    return exp(service->sigma * (normal - service->sigma / 2));
}

enum kw_workload_step kw_workload_next(struct kw_workload *workload,
                                       struct kw_workload_request *request,
                                       struct kw_error *error) {
    const struct kw_spec *spec = &workload->spec;
    if (workload->trace) {
        enum kw_workload_step step = kw_trace_next(workload->trace, request, error);
        if (step != KW_WORKLOAD_REQUEST)
            return step;
    } else {
        kw_synthetic_next(&workload->synthetic, request);
    }
    const struct kw_service_spec *service = choose_service(spec, &workload->service);
    request->service_ns = fmax(1, service->mean_ns * service_scale(service, &workload->service));
    request->class_id = service->class_id;
    uint64_t flow = kw_random_bits(&workload->flow);
    request->flow = spec->flows ? kw_random_mix(workload->first_flow + flow % spec->flows) : flow;
    return KW_WORKLOAD_REQUEST;
}
