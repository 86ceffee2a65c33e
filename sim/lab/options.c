#include "lab/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "sched/epoch.h"
#include "tools/common/arguments.h"
#include "workload/workload.h"

#define MAX_REQUESTS UINT64_C(1000000000000)
#define MIN_LOAD 0.001
#define MAX_LOAD 10
#define MAX_PCIE_DELAY (100 * KW_MICROSECOND)
#define MIN_EPOCH (10 * KW_MICROSECOND)

enum flag {
    WORKLOAD,
    POLICY,
    SCHEDULER,
    LOAD,
    MAX_LOAD_FLAG,
    REQUESTS,
    WARM_UP,
    SEED,
    WORKERS,
    PCIE_DELAY,
    CARD_DELAY,
    HOST_COST,
    PREEMPT,
    PREEMPT_COST,
    QUANTUM,
    DEPTH,
    EPOCH,
    JSON,
    CSV,
    HELP,
    FLAG_COUNT,
};

static const struct kw_tool_flag FLAGS[FLAG_COUNT] = {
    [WORKLOAD] = {"--workload", "NAME|FILE", "exp10", "a built-in workload, a file or a trace"},
    [POLICY] = {"--policy", "NAME", "lease", "the scheduling policy"},
    [SCHEDULER] = {"--scheduler", "rtl|soft", "rtl", "the RTL, or the much faster C scheduler"},
    [LOAD] = {"--load", "SHARE", "0.5", "the share of the workers' raw capacity"},
    [MAX_LOAD_FLAG] = {"--max-load", NULL, NULL, "search for the highest load that meets the SLO"},
    [REQUESTS] = {"--requests", "N", NULL,
                  "requests to measure (default 200000, or a whole trace)"},
    [WARM_UP] = {"--warm-up", "TIME|auto", "auto", "how long to run before measuring"},
    [SEED] = {"--seed", "N", "1", "the same seed gives the same run"},
    [WORKERS] = {"--workers", "N", "16", "worker cores"},
    [PCIE_DELAY] = {"--pcie-delay", "TIME", "0.5us", "the link's delay each way"},
    [CARD_DELAY] = {"--card-delay", "on|off", "on", "whether soft is as slow as the card's logic"},
    [HOST_COST] = {"--host-cost", "TIME", "0.1us", "a worker's own time for each request"},
    [PREEMPT] = {"--preempt", "on|off", "on", "whether suspendable requests give way"},
    [PREEMPT_COST] = {"--preempt-cost", "TIME", "0.36us", "a worker's time for each preemption"},
    [QUANTUM] = {"--quantum", "TIME", "5us", "how long a request runs before it gives way"},
    [DEPTH] = {"--depth", "N|auto", "auto", "the most requests outstanding on a worker"},
    [EPOCH] = {"--epoch", "TIME|off", NULL, "how often homes move (default 1ms)"},
    [JSON] = {"--json", NULL, NULL, "print the result as JSON"},
    [CSV] = {"--csv", "FILE", NULL, "write a row for each measured request"},
    [HELP] = {"--help", NULL, NULL, "print this help"},
};

static bool parse_load(struct kw_argument argument, double *load) {
    char *end;
    *load = strtod(argument.text, &end);
    if (!*end && *load >= MIN_LOAD && *load <= MAX_LOAD)
        return true;
    char expected[80];
    snprintf(expected, sizeof expected, "a share of capacity from %g to %d, such as 0.9", MIN_LOAD,
             MAX_LOAD);
    return kw_argument_refuse(argument, expected);
}

static void list_policies(char *names, size_t size) {
    size_t used = 0;
    for (size_t i = 0; kw_policies[i] && used < size; i++) {
        const char *separator = i == 0 ? "" : kw_policies[i + 1] ? ", " : " or ";
        used +=
            (size_t)snprintf(names + used, size - used, "%s%s", separator, kw_policies[i]->name);
    }
}

static bool parse_policy(struct kw_argument argument, const struct kw_policy **policy) {
    char names[sizeof argument.error->message];
    list_policies(names, sizeof names);
    *policy = kw_policy_find(argument.text);
    return *policy || kw_argument_refuse(argument, names);
}

static bool apply(struct lab_options *options, enum flag flag, const char *text,
                  struct kw_error *error) {
    struct lab_settings *settings = &options->settings;
    struct kw_argument argument = {FLAGS[flag].name, text, NULL, error};
    switch (flag) {
    case WORKLOAD:
        options->workload = text;
        return true;
    case CSV:
        options->csv = text;
        return true;
    case POLICY:
        return parse_policy(argument, &settings->policy);
    case SCHEDULER:
        return kw_argument_choice(argument, "rtl", "soft", &settings->rtl);
    case LOAD:
        return parse_load(argument, &settings->load);
    case REQUESTS:
        return kw_argument_count(argument, 1, MAX_REQUESTS, &settings->requests);
    case WARM_UP:
        argument.word = "auto";
        settings->warm_up = LAB_AUTO;
        return kw_argument_is(argument, argument.word) ||
               kw_argument_time(argument, 0, 100 * KW_SECOND, &settings->warm_up);
    case SEED:
        return kw_argument_count(argument, 0, UINT64_MAX, &settings->seed);
    case WORKERS:
        return kw_argument_small_count(argument, KW_ABI_DEFAULT_WORKERS, &settings->workers);
    case PCIE_DELAY:
        return kw_argument_time(argument, 0, MAX_PCIE_DELAY, &settings->pcie_delay);
    case CARD_DELAY:
        return kw_argument_choice(argument, "on", "off", &settings->card_delay);
    case HOST_COST:
        return kw_argument_time(argument, 0, KW_MILLISECOND, &settings->host_cost);
    case PREEMPT:
        return kw_argument_choice(argument, "on", "off", &settings->preempt);
    case PREEMPT_COST:
        return kw_argument_time(argument, 0, KW_MILLISECOND, &settings->preempt_cost);
    case QUANTUM:
        return kw_argument_time(argument, 1, KW_SECOND, &settings->quantum);
    case DEPTH:
        argument.word = "auto";
        return kw_argument_is(argument, argument.word) ||
               kw_argument_small_count(argument, KW_ABI_MAX_DEPTH, &settings->depth);
    case EPOCH:
        argument.word = "off";
        settings->rebalance = !kw_argument_is(argument, argument.word);
        return !settings->rebalance ||
               kw_argument_time(argument, MIN_EPOCH, KW_SECOND, &settings->epoch);
    default:
        return true;
    }
}

bool lab_parse_options(struct lab_options *options, int argc, char **argv, struct kw_error *error) {
    const char *given[FLAG_COUNT] = {0};
    if (!kw_arguments_collect(FLAGS, FLAG_COUNT, given, argc, argv, error))
        return false;
    *options = (struct lab_options){
        .settings = {.epoch = KW_EPOCH_NS, .rebalance = true, .force_quantum = given[QUANTUM]},
        .json = given[JSON],
        .max_load = given[MAX_LOAD_FLAG],
        .help = given[HELP],
    };
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        const char *text = given[flag] ? given[flag] : FLAGS[flag].preset;
        if (text && !apply(options, flag, text, error))
            return false;
    }
    const struct lab_settings *settings = &options->settings;
    if (settings->rtl && !settings->policy->on_card)
        return kw_error_set(error, "the card has no policy %s: use --scheduler soft",
                            settings->policy->name);
    if (settings->rtl && !settings->card_delay)
        return kw_error_set(error, "--card-delay off needs --scheduler soft");
    return true;
}

void lab_print_help(void) {
    puts("Usage: keyway-lab [OPTION]...\n"
         "Measures latency under load, in simulated time. See docs/lab.md.\n");
    kw_arguments_print_help(FLAGS, FLAG_COUNT);
    char names[256];
    list_policies(names, sizeof names);
    printf("\nA TIME has a unit: ns, us, ms or s.\nPolicies: %s\nWorkloads:", names);
    for (unsigned i = 0; kw_workload_built_in(i); i++)
        printf(" %s", kw_workload_built_in(i));
    putchar('\n');
}
