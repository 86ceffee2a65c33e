// What an operator may change while a server runs. See docs/keywayctl.md.
//
// One thread at a time changes them, and any may read them.
#pragma once

#include <stdatomic.h>

#include "base/bundle.h"
#include "devices/device.h"

struct kw_server;
struct kw_policy;

enum kw_class_time { KW_QUANTUM, KW_SLO, KW_CLASS_TIMES };
#define KW_CLASS_TIME_NAMES {"quantum", "slo"}

// A setting with this value is left to the flags and the firmware.
#define KW_DEFAULT_SETTING 0U

// These pass to an heir as they are.
struct kw_settings {
    _Atomic uint32_t policy; // one more than its kw_abi_policy
    _Atomic uint32_t workers;
    _Atomic uint32_t class_ns[KW_CLASS_TIMES][KW_MAX_CLASSES];
};

const struct kw_policy *kw_policy_now(const struct kw_server *server);
uint32_t kw_class_ns(const struct kw_server *server, enum kw_class_time time, unsigned class_id);

// Before any part opens. It takes the settings of the last server, if this one is an heir, and
// chooses the policy. False, with server->failure set, if the application cannot have that.
bool kw_settings_open(struct kw_server *server);
// For an heir whose engines are held, and whose device is its own to change.
void kw_settings_apply(struct kw_server *server);
void kw_settings_save(const struct kw_server *server, struct kw_bundle *offer);

// It pauses the server. Null is the default policy. On failure nothing has changed.
bool kw_set_policy(struct kw_server *server, const struct kw_policy *policy,
                   struct kw_error *error);
// On failure the change has been ordered, but not yet made.
bool kw_set_workers(struct kw_server *server, unsigned workers, struct kw_error *error);
// For the classes from `first` up to `end`.
void kw_set_class_time(struct kw_server *server, enum kw_class_time time, unsigned first,
                       unsigned end, uint32_t nanoseconds);
