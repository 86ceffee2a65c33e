// The `dump` command: the device's leases, parked lists and credits, and the server's drops.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/control/commands.h"
#include "runtime/metrics/reading.h"

// The most tags shown of one parked list.
#define LISTED_TAGS 16

struct parked_list {
    unsigned length;
    unsigned tags[LISTED_TAGS];
    struct kw_parked_state states[LISTED_TAGS];
    bool moving;
};

struct gauges {
    struct kw_control_call *call;
    uint64_t wire_tags_used, host_tags_used, queued;
    const char *link;
};

static const char *yes_no(bool value) {
    return value ? "yes" : "no";
}

static bool no_answer(struct kw_control_call *call) {
    return kw_error_set(&call->error, "the card does not answer; stop the server, then run "
                                      "keywayctl doctor");
}

static bool say_server(struct kw_control_call *call, const char *link) {
    static const char *const policies[] = KW_ABI_POLICY_NAMES;
    struct kw_device *device = call->server->device;
    struct kw_scheduling_state state;
    if (!device->ops->inspect_scheduling(device, &state))
        return no_answer(call);
    kw_control_say(call, "server pid=%d device=%s policy=%s depth=%u link=%s", getpid(),
                   kw_config_device(call->server->config), policies[state.policy], state.depth,
                   link);
    return true;
}

static bool follow_list(struct kw_device *device, const struct kw_partition_state *partition,
                        struct parked_list *list) {
    if (partition->parked == 0)
        return true;
    for (unsigned tag = partition->head;
         list->length < partition->parked && list->length < LISTED_TAGS;) {
        struct kw_parked_state *state = &list->states[list->length];
        if (!device->ops->inspect_parked(device, tag, state))
            return false;
        // The tag has since been served, and has parked somewhere else.
        if (state->partition != partition->number) {
            list->moving = true;
            return true;
        }
        list->tags[list->length++] = tag;
        tag = state->next;
    }
    struct kw_partition_state after;
    if (!device->ops->inspect_partition(device, partition->number, &after))
        return false;
    list->moving =
        after.number != partition->number || after.parked == 0 || after.head != partition->head;
    return true;
}

static void say_partition(struct kw_control_call *call, const struct kw_partition_state *partition,
                          const struct parked_list *list) {
    static const char *const accesses[] = KW_ABI_ACCESS_NAMES;
    char worker[sizeof "4294967295"];
    snprintf(worker, sizeof worker, "%u", partition->owner);
    const char *owner = partition->spread ? "several" : worker;
    kw_control_say(call,
                   "partition partition=%u holders=%u writers=%u owner=%s home=%u loose=%s "
                   "woken=%s parked=%u moving=%s",
                   partition->number, partition->holders, partition->writers,
                   partition->holders > 0 ? owner : "none", partition->home,
                   yes_no(partition->loose), yes_no(partition->woken), partition->parked,
                   yes_no(list->moving));
    for (unsigned i = 0; i < list->length; i++) {
        const struct kw_parked_state *state = &list->states[i];
        kw_control_say(call, "parked partition=%u tag=%u from=%s class=%u access=%s suspendable=%s",
                       partition->number, list->tags[i],
                       list->tags[i] < call->server->device->wire_tags ? "wire" : "host",
                       state->class_id, accesses[state->access], yes_no(state->suspendable));
    }
    if (list->length < partition->parked)
        kw_control_say(call, "parked partition=%u more=%u", partition->number,
                       partition->parked - list->length);
}

static bool say_partitions(struct kw_control_call *call) {
    struct kw_device *device = call->server->device;
    for (unsigned first = 0; !atomic_load(call->closing);) {
        struct kw_partition_state partition;
        struct parked_list list = {0};
        if (!device->ops->inspect_partition(device, first, &partition) ||
            !follow_list(device, &partition, &list))
            return no_answer(call);
        if (partition.number == device->partitions)
            return true;
        say_partition(call, &partition, &list);
        first = partition.number + 1;
    }
    return kw_error_set(&call->error, "the server is stopping");
}

static bool say_workers(struct kw_control_call *call) {
    struct kw_device *device = call->server->device;
    for (unsigned worker = 0; worker < kw_worker_count(call->server); worker++) {
        struct kw_worker_state state;
        if (!device->ops->inspect_worker(device, worker, &state))
            return no_answer(call);
        kw_control_say(call, "worker worker=%u outstanding=%u credit=%s active=%s asleep=%s",
                       worker, state.outstanding, yes_no(state.has_credit), yes_no(state.active),
                       yes_no(state.asleep));
    }
    return true;
}

static void take_counter(void *argument, const char *name, uint64_t value) {
    struct gauges *gauges = argument;
    if (strcmp(name, "wire_tags_used") == 0)
        gauges->wire_tags_used = value;
    else if (strcmp(name, "host_tags_used") == 0)
        gauges->host_tags_used = value;
    else if (strcmp(name, "queued") == 0)
        gauges->queued = value;
    else if (strcmp(name, "link_up") == 0)
        gauges->link = value ? "up" : "down";
    else if (value > 0 && kw_counter_is_loss(name))
        kw_control_say(gauges->call, "drop reason=%s count=%" PRIu64, name, value);
}

static bool say_counters(struct kw_control_call *call) {
    const struct kw_device *device = call->server->device;
    struct gauges gauges = {.call = call, .link = "none"};
    kw_stats(call->server, take_counter, &gauges);
    kw_control_say(call, "tags from=wire used=%" PRIu64 " total=%u waiting=%" PRIu64,
                   gauges.wire_tags_used, device->wire_tags, gauges.queued);
    kw_control_say(call, "tags from=host used=%" PRIu64 " total=%u", gauges.host_tags_used,
                   device->host_tags);
    // Last, because its read shows that the card was still there for the others.
    return say_server(call, gauges.link);
}

bool kw_control_dump(struct kw_control_call *call) {
    return say_partitions(call) && say_workers(call) && say_counters(call);
}
