// No wake-up is lost because both sides store, then load, with sequential consistency: a sender
// publishes and then reads `asleep`; the gateway sets `asleep` and then looks for what is
// published.
#include "runtime/inbox.h"

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"

// One worker's returned tags. It can hold all of its gateway's, so the worker never reads `taken`.
struct tag_queue {
    alignas(KW_CACHE_LINE) atomic_uint returned;
    uint16_t *tags;
    alignas(KW_CACHE_LINE) unsigned taken;
};

// `turn` is the position that may fill the cell, and one more than that once it is filled.
struct task_cell {
    atomic_size_t turn;
    struct kw_task task;
};

struct kw_tray {
    int event;
    unsigned workers, tag_end, tag_mask;
    alignas(KW_CACHE_LINE) atomic_bool asleep;
    _Atomic(struct kw_parcel *) parcels; // newest first
    struct tag_queue queues[];
};

struct kw_inbox {
    unsigned gateways;
    alignas(KW_CACHE_LINE) atomic_size_t tasks_posted;
    _Atomic uint64_t refusals;
    alignas(KW_CACHE_LINE) size_t tasks_taken;
    struct task_cell cells[KW_MAX_WAITING_TASKS];
    alignas(KW_CACHE_LINE) struct kw_tray *trays[];
};

static void free_tray(struct kw_tray *tray) {
    if (!tray)
        return;
    if (tray->event >= 0)
        close(tray->event);
    for (unsigned i = 0; i < tray->workers; i++)
        free(tray->queues[i].tags);
    free(tray);
}

static struct kw_tray *new_tray(unsigned workers, unsigned first_tag, unsigned tag_end) {
    struct kw_tray *tray = kw_allocate_lines(sizeof *tray + workers * sizeof *tray->queues);
    if (!tray)
        return NULL;
    tray->workers = workers;
    tray->tag_end = tag_end;
    while (tray->tag_mask + 1 < tag_end - first_tag)
        tray->tag_mask = 2 * tray->tag_mask + 1;
    tray->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    bool created = tray->event >= 0;
    for (unsigned i = 0; created && i < workers; i++) {
        tray->queues[i].tags = kw_allocate_lines((tray->tag_mask + 1) * sizeof(uint16_t));
        created = tray->queues[i].tags != NULL;
    }
    if (created)
        return tray;
    free_tray(tray);
    return NULL;
}

struct kw_inbox *kw_inbox_new(unsigned workers, unsigned gateways, const unsigned *tag_ends) {
    struct kw_inbox *inbox = kw_allocate_lines(sizeof *inbox + gateways * sizeof(struct kw_tray *));
    if (!inbox)
        return NULL;
    inbox->gateways = gateways;
    for (size_t i = 0; i < KW_MAX_WAITING_TASKS; i++)
        atomic_init(&inbox->cells[i].turn, i);
    for (unsigned i = 0; i < gateways; i++) {
        inbox->trays[i] = new_tray(workers, i > 0 ? tag_ends[i - 1] : 0, tag_ends[i]);
        if (!inbox->trays[i]) {
            kw_inbox_free(inbox);
            return NULL;
        }
    }
    return inbox;
}

void kw_inbox_free(struct kw_inbox *inbox) {
    for (unsigned i = 0; inbox && i < inbox->gateways; i++)
        free_tray(inbox->trays[i]);
    free(inbox);
}

struct kw_tray *kw_inbox_tray(struct kw_inbox *inbox, unsigned gateway) {
    return inbox->trays[gateway];
}

static void wake(struct kw_tray *tray) {
    if (atomic_load(&tray->asleep) && atomic_exchange(&tray->asleep, false))
        eventfd_write(tray->event, 1);
}

void kw_inbox_return_tags(struct kw_inbox *inbox, unsigned worker, const uint16_t *tags,
                          size_t count) {
    unsigned first_tag = 0;
    for (unsigned gateway = 0; gateway < inbox->gateways; gateway++) {
        struct kw_tray *tray = inbox->trays[gateway];
        struct tag_queue *queue = &tray->queues[worker];
        unsigned before = atomic_load_explicit(&queue->returned, memory_order_relaxed);
        unsigned returned = before;
        for (size_t i = 0; i < count; i++)
            if (tags[i] >= first_tag && tags[i] < tray->tag_end)
                queue->tags[returned++ & tray->tag_mask] = tags[i];
        first_tag = tray->tag_end;
        if (returned != before) {
            atomic_store(&queue->returned, returned);
            wake(tray);
        }
    }
}

size_t kw_tray_take_tags(struct kw_tray *tray, unsigned worker, uint16_t *tags, size_t most) {
    struct tag_queue *queue = &tray->queues[worker];
    unsigned returned = atomic_load_explicit(&queue->returned, memory_order_acquire);
    size_t count = 0;
    while (count < most && queue->taken != returned)
        tags[count++] = queue->tags[queue->taken++ & tray->tag_mask];
    return count;
}

void kw_tray_send(struct kw_tray *tray, struct kw_parcel *parcel) {
    struct kw_parcel *newest = atomic_load_explicit(&tray->parcels, memory_order_relaxed);
    do
        parcel->next = newest;
    while (!atomic_compare_exchange_weak(&tray->parcels, &newest, parcel));
    wake(tray);
}

struct kw_parcel *kw_tray_take_parcels(struct kw_tray *tray) {
    if (!atomic_load_explicit(&tray->parcels, memory_order_relaxed))
        return NULL;
    struct kw_parcel *oldest = NULL;
    for (struct kw_parcel *parcel = atomic_exchange(&tray->parcels, NULL), *older; parcel;
         parcel = older) {
        older = parcel->next;
        parcel->next = oldest;
        oldest = parcel;
    }
    return oldest;
}

bool kw_inbox_post(struct kw_inbox *inbox, struct kw_task task) {
    // It goes round again only when another thread has posted meanwhile.
    for (;;) {
        size_t position = atomic_load_explicit(&inbox->tasks_posted, memory_order_relaxed);
        struct task_cell *cell = &inbox->cells[position % KW_MAX_WAITING_TASKS];
        size_t turn = atomic_load_explicit(&cell->turn, memory_order_acquire);
        if (turn < position) {
            atomic_fetch_add_explicit(&inbox->refusals, 1, memory_order_relaxed);
            return false;
        }
        if (turn == position &&
            atomic_compare_exchange_strong(&inbox->tasks_posted, &position, position + 1)) {
            cell->task = task;
            atomic_store(&cell->turn, position + 1);
            wake(inbox->trays[0]);
            return true;
        }
    }
}

uint64_t kw_inbox_refusals(const struct kw_inbox *inbox) {
    return atomic_load_explicit(&inbox->refusals, memory_order_relaxed);
}

static struct task_cell *next_cell(struct kw_inbox *inbox) {
    return &inbox->cells[inbox->tasks_taken % KW_MAX_WAITING_TASKS];
}

bool kw_inbox_has_task(struct kw_inbox *inbox) {
    return atomic_load(&next_cell(inbox)->turn) == inbox->tasks_taken + 1;
}

struct kw_task kw_inbox_take_task(struct kw_inbox *inbox) {
    struct task_cell *cell = next_cell(inbox);
    struct kw_task task = cell->task;
    atomic_store_explicit(&cell->turn, inbox->tasks_taken + KW_MAX_WAITING_TASKS,
                          memory_order_release);
    inbox->tasks_taken++;
    return task;
}

bool kw_tray_prepare_to_sleep(struct kw_tray *tray) {
    atomic_store(&tray->asleep, true);
    for (unsigned i = 0; i < tray->workers; i++)
        if (atomic_load(&tray->queues[i].returned) != tray->queues[i].taken)
            return false;
    return !atomic_load(&tray->parcels);
}

void kw_tray_awake(struct kw_tray *tray) {
    if (atomic_load_explicit(&tray->asleep, memory_order_relaxed))
        atomic_store_explicit(&tray->asleep, false, memory_order_relaxed);
}

int kw_tray_descriptor(const struct kw_tray *tray) {
    return tray->event;
}
