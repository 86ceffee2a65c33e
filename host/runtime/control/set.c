// The `set` command: changes one setting, or none, and shows them all.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runtime/control/commands.h"
#include "sched/policy.h"

#define DEFAULT "default"
#define MAX_WORDS 3

static const char *const time_names[KW_CLASS_TIMES] = KW_CLASS_TIME_NAMES;

static bool is_default(const char *value) {
    return strcmp(value, DEFAULT) == 0;
}

static bool read_number(struct kw_control_call *call, const char *name, const char *text,
                        unsigned least, unsigned most, unsigned *number) {
    const char *fault = kw_parse_number(name, text, least, most, number);
    return !fault || kw_error_set(&call->error, "%s", fault);
}

static bool set_policy(struct kw_control_call *call, const char *value) {
    if (is_default(value))
        return kw_set_policy(call->server, NULL, &call->error);
    enum kw_abi_policy policy;
    return kw_parse_policy(value, &policy, &call->error) &&
           kw_set_policy(call->server, kw_policies[policy], &call->error);
}

static bool set_workers(struct kw_control_call *call, const char *value) {
    unsigned workers = KW_DEFAULT_SETTING;
    return (is_default(value) ||
            read_number(call, "workers", value, 1, kw_worker_count(call->server), &workers)) &&
           kw_set_workers(call->server, workers, &call->error);
}

// With no class, it sets them all.
static bool set_time(struct kw_control_call *call, enum kw_class_time time, const char *class,
                     const char *value) {
    unsigned first = 0, classes = call->server->device->classes;
    uint64_t nanoseconds = KW_DEFAULT_SETTING;
    if (class && !read_number(call, "class", class, 0, classes - 1, &first))
        return false;
    if (!is_default(value) && !kw_parse_time(value, 1, UINT32_MAX, &nanoseconds))
        return kw_error_set(&call->error,
                            "%s must be a whole number of ns, us, ms or s, from 1ns to 4294ms, "
                            "not '%.100s'",
                            time_names[time], value);
    kw_set_class_time(call->server, time, first, class ? first + 1 : classes,
                      (uint32_t)nanoseconds);
    return true;
}

static bool change(struct kw_control_call *call) {
    char line[KW_CONTROL_LINE_BYTES], *rest = NULL;
    const char *words[MAX_WORDS + 1] = {""};
    size_t count = 0;
    snprintf(line, sizeof line, "%s", call->arguments);
    for (char *word; count <= MAX_WORDS && (word = strtok_r(count ? NULL : line, " ", &rest));)
        words[count++] = word;
    if (count == 2 && strcmp(words[0], "policy") == 0)
        return set_policy(call, words[1]);
    if (count == 2 && strcmp(words[0], "workers") == 0)
        return set_workers(call, words[1]);
    for (enum kw_class_time time = 0; time < KW_CLASS_TIMES; time++)
        if ((count == 2 || count == 3) && strcmp(words[0], time_names[time]) == 0)
            return set_time(call, time, count == 3 ? words[1] : NULL, words[count - 1]);
    return kw_error_set(&call->error, "set takes policy NAME, workers N, quantum [CLASS] TIME or "
                                      "slo [CLASS] TIME");
}

static const char *source(uint32_t setting, const char *otherwise) {
    return setting == KW_DEFAULT_SETTING ? otherwise : "set";
}

static void show(struct kw_control_call *call) {
    const struct kw_server *server = call->server;
    const struct kw_settings *settings = &server->settings;
    unsigned workers = settings->workers, least = server->config->min_threads;
    kw_control_say(call, "setting name=policy value=%s from=%s", kw_policy_now(server)->name,
                   source(settings->policy, "flags"));
    if (workers == KW_DEFAULT_SETTING && least > 0 && least < kw_worker_count(server))
        kw_control_say(call, "setting name=workers value=%u-%u from=flags", least,
                       kw_worker_count(server));
    else
        kw_control_say(call, "setting name=workers value=%u from=%s",
                       workers ? workers : kw_worker_count(server), source(workers, "flags"));
    for (enum kw_class_time time = 0; time < KW_CLASS_TIMES; time++) {
        for (unsigned i = 0; i < server->device->classes; i++) {
            uint64_t count = kw_class_ns(server, time, i);
            const char *unit = kw_largest_unit(&count);
            kw_control_say(call, "setting name=%s class=%u value=%" PRIu64 "%s from=%s",
                           time_names[time], i, count, unit,
                           source(settings->class_ns[time][i], "firmware"));
        }
    }
}

bool kw_control_set(struct kw_control_call *call) {
    if (call->arguments[0] != '\0') {
        if (call->server->starting)
            return kw_error_set(&call->error, "the server is starting");
        if (!change(call))
            return false;
        kw_log(call->server, KW_LOG_ALWAYS, "set %s", call->arguments);
    }
    show(call);
    return true;
}
