// Prints a workload for the tests: workload_dump NAME COUNT [SEED RATE]...
// The first line is its info as JSON. Each seed and rate then starts the stream again, and prints
// up to COUNT requests and an empty line. With no arguments, it lists the built-in workloads.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "workload/workload.h"

static void print_info(const struct kw_workload_info *info) {
    printf("{\"slo\": %.17g, \"slowdown\": %d, \"mean\": %.17g, \"length\": %" PRIu64
           ", \"classes\": [",
           info->slo.limit, info->slo.slowdown, info->mean_service_ns, info->length);
    for (unsigned id = 0; id < info->class_count; id++) {
        const struct kw_workload_class *class = &info->classes[id];
        printf("%s[\"%s\", %.17g, %.17g, \"%s\", %d]", id ? ", " : "", class->name, class->slo_ns,
               class->quantum_ns, class->requeue_at_head ? "head" : "tail", class->suspendable);
    }
    puts("]}");
}

static bool print_requests(struct kw_workload *workload, uint64_t count, struct kw_error *error) {
    enum kw_workload_step step = KW_WORKLOAD_REQUEST;
    struct kw_workload_request request;
    while (count-- && (step = kw_workload_next(workload, &request, error)) == KW_WORKLOAD_REQUEST)
        printf("%.17g %.17g %" PRIu64 " %" PRIu64 " %u %u\n", request.arrival_ns,
               request.service_ns, request.key, request.flow, request.access, request.class_id);
    puts("");
    return step != KW_WORKLOAD_FAILED;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        for (unsigned i = 0; kw_workload_built_in(i); i++)
            puts(kw_workload_built_in(i));
        return 0;
    }
    struct kw_error error;
    uint64_t count = strtoull(argv[2], NULL, 10);
    struct kw_workload *workload = kw_workload_open(argv[1], count, &error);
    bool ok = workload != NULL;
    if (ok)
        print_info(kw_workload_info(workload));
    for (int i = 3; ok && i + 1 < argc; i += 2)
        ok = kw_workload_start(workload, strtoull(argv[i], NULL, 10), strtod(argv[i + 1], NULL),
                               &error) &&
             print_requests(workload, count, &error);
    kw_workload_close(workload);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    return !ok;
}
