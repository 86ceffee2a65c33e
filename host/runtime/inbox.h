// What other threads hand to the gateways, with no lock: finished host tags, posted tasks, and each
// other's parcels. Handing something over wakes its gateway, at the cost of a system call only if
// that sleeps.
#pragma once

#include "devices/rings.h"
#include "keyway.h"

#define KW_MAX_WAITING_TASKS 8192

struct kw_task {
    void (*run)(void *context, struct kw_request *request);
    struct kw_claim claim;
};

// It lives inside the thing that it carries, so there is always room for it.
struct kw_parcel {
    struct kw_parcel *next;
    enum { KW_PARCEL_CONNECTION, KW_PARCEL_LENT_JOB, KW_PARCEL_RETURNED_JOB } kind;
};

struct kw_inbox;
// One gateway's part of the inbox.
struct kw_tray;

// Each gateway's tags go up to its element of `tag_ends`, from the one before. Null, with errno
// set, on failure.
struct kw_inbox *kw_inbox_new(unsigned workers, unsigned gateways, const unsigned *tag_ends);
void kw_inbox_free(struct kw_inbox *inbox);
struct kw_tray *kw_inbox_tray(struct kw_inbox *inbox, unsigned gateway);

// ---- For other threads ----

// A worker returns host tags whose `done` it has rung, and wire tags that it has held for a
// transaction. There is always room.
void kw_inbox_return_tags(struct kw_inbox *inbox, unsigned worker, const uint16_t *tags,
                          size_t count);
// Any thread, to the first gateway. False if KW_MAX_WAITING_TASKS are waiting.
bool kw_inbox_post(struct kw_inbox *inbox, struct kw_task task);
uint64_t kw_inbox_refusals(const struct kw_inbox *inbox);
void kw_tray_send(struct kw_tray *tray, struct kw_parcel *parcel);

// ---- For a gateway ----

// Returns how many of a worker's tags it gave.
size_t kw_tray_take_tags(struct kw_tray *tray, unsigned worker, uint16_t *tags, size_t most);
// All of them, oldest first, or null.
struct kw_parcel *kw_tray_take_parcels(struct kw_tray *tray);
// For the first gateway, which takes a task only once it knows that there is one.
bool kw_inbox_has_task(struct kw_inbox *inbox);
struct kw_task kw_inbox_take_task(struct kw_inbox *inbox);

// False if a tag or a parcel is already there. Otherwise whatever comes next signals the
// descriptor, as does any task that kw_inbox_has_task does not find after this.
bool kw_tray_prepare_to_sleep(struct kw_tray *tray);
void kw_tray_awake(struct kw_tray *tray);
int kw_tray_descriptor(const struct kw_tray *tray);
