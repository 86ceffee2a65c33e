#include "runtime/settings.h"

#include <sys/param.h>

#include "runtime/drain.h"
#include "runtime/epoch_engine.h"
#include "sched/policy.h"

#define SETTINGS "settings"

// ---- The policy ----

const struct kw_policy *kw_policy_now(const struct kw_server *server) {
    uint32_t set = server->settings.policy;
    return kw_policies[set == KW_DEFAULT_SETTING ? server->config->policy : set - 1];
}

static bool suits_app(const struct kw_server *server, const struct kw_policy *policy,
                      struct kw_error *error) {
    return policy->excludes_by_key || server->app.needs_no_exclusion ||
           kw_error_set(error,
                        "policy %s does not exclude by key, which this server relies on; "
                        "use lease or key",
                        policy->name);
}

static void follow_policy(struct kw_server *server) {
    const struct kw_policy *policy = kw_policy_now(server);
    server->by_key = policy->excludes_by_key;
    server->by_flow = policy->by_flow;
    // A policy with no depth ties each request to its home.
    server->may_suspend = server->config->preempt && !policy->ignores_depth;
}

static void load_policy(struct kw_server *server) {
    enum kw_abi_policy policy = kw_policy_now(server)->card_policy;
    kw_epoch_engine_set_policy(server->epochs, policy);
    server->device->ops->set_policy(server->device, policy);
}

bool kw_set_policy(struct kw_server *server, const struct kw_policy *policy,
                   struct kw_error *error) {
    const struct kw_policy *next = policy ? policy : kw_policies[server->config->policy];
    bool changes = next != kw_policy_now(server);
    if (!suits_app(server, next, error) || (changes && !kw_pause(server, NULL, error)))
        return false;
    server->settings.policy = policy ? policy->card_policy + 1 : KW_DEFAULT_SETTING;
    if (changes) {
        follow_policy(server);
        load_policy(server);
        kw_resume(server);
    }
    return true;
}

// ---- Workers ----

bool kw_set_workers(struct kw_server *server, unsigned workers, struct kw_error *error) {
    server->settings.workers = workers;
    bool followed = kw_epoch_engine_await_workers(server->epochs);
    server->device->ops->synchronise(server->device);
    return followed || kw_error_set(error, "the change waits for the epochs' engine, which is not "
                                           "running; keywayctl dump shows what is stuck");
}

// ---- Classes ----

uint32_t kw_class_ns(const struct kw_server *server, enum kw_class_time time, unsigned class_id) {
    const struct kw_abi_image_class *firmware = &server->device->class_settings[class_id];
    uint32_t set =
        atomic_load_explicit(&server->settings.class_ns[time][class_id], memory_order_relaxed);
    if (set != KW_DEFAULT_SETTING)
        return set;
    return time == KW_SLO ? firmware->slo_ns : firmware->quantum_ns;
}

// Each weight depends on the tightest SLO, so all are written.
static void load_classes(struct kw_server *server) {
    struct kw_device *device = server->device;
    struct kw_abi_image_class classes[KW_MAX_CLASSES];
    for (unsigned i = 0; i < device->classes; i++) {
        classes[i] = device->class_settings[i];
        classes[i].slo_ns = kw_class_ns(server, KW_SLO, i);
    }
    for (unsigned i = 0; i < device->classes; i++)
        device->ops->set_class(device, kw_class_command(classes, device->classes, i));
}

void kw_set_class_time(struct kw_server *server, enum kw_class_time time, unsigned first,
                       unsigned end, uint32_t nanoseconds) {
    for (unsigned i = first; i < end; i++)
        server->settings.class_ns[time][i] = nanoseconds;
    if (time == KW_SLO) {
        load_classes(server);
        server->device->ops->synchronise(server->device);
    }
}

// ---- Through an upgrade ----

void kw_settings_save(const struct kw_server *server, struct kw_bundle *offer) {
    kw_bundle_put(offer, SETTINGS, &server->settings, sizeof server->settings);
}

bool kw_settings_open(struct kw_server *server) {
    struct kw_settings *settings = &server->settings;
    kw_bundle_get(&server->handover.inherited, SETTINGS, settings, sizeof *settings);
    if (settings->policy > KW_ABI_POLICY_COUNT)
        return kw_error_set(&server->failure, "it lacks the policy that keywayctl has set");
    settings->workers = MIN(settings->workers, server->config->threads);
    follow_policy(server);
    return suits_app(server, kw_policy_now(server), &server->failure);
}

// The device was opened with the policy.
void kw_settings_apply(struct kw_server *server) {
    load_classes(server);
    kw_epoch_engine_follow_workers(server->epochs);
}
