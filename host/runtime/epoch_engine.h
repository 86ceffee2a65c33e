// The engine that runs sched/epoch.h against the device, and watches for workers that have stalled.
#pragma once

#include "runtime/engine.h"
#include "runtime/server.h"

// The workers must exist. Null, with `error` set, on failure.
struct kw_epoch_engine *kw_epoch_engine_open(struct kw_server *server, struct kw_error *error);
void kw_epoch_engine_close(struct kw_epoch_engine *epochs);

struct kw_engine *kw_epoch_engine_engine(struct kw_epoch_engine *epochs);
// A worker calls this after it has served something. It is one load unless the server was idle.
void kw_epoch_engine_wake(struct kw_epoch_engine *epochs);
// Has the engine follow the setting of the workers. False if it has not done so in some seconds.
bool kw_epoch_engine_await_workers(struct kw_epoch_engine *epochs);
// These two only while the engines are held.
void kw_epoch_engine_follow_workers(struct kw_epoch_engine *epochs);
void kw_epoch_engine_set_policy(struct kw_epoch_engine *epochs, enum kw_abi_policy policy);
// Any thread may call these three.
bool kw_epoch_engine_is_active(const struct kw_epoch_engine *epochs, unsigned worker);
bool kw_epoch_engine_is_stalled(const struct kw_epoch_engine *epochs, unsigned worker);
void kw_epoch_engine_stats(const struct kw_epoch_engine *epochs,
                           void (*visit)(void *arg, const char *name, uint64_t value), void *arg);
