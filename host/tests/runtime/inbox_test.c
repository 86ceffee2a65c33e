// Threads hand over tags, tasks and parcels to a reader that sleeps whenever it may.
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "runtime/inbox.h"
#include "tests/device/check.h"

enum { SENDERS = 3, TAGS = 8, ROUNDS = 4000, HANG_MS = 30000 };

static struct kw_inbox *inbox;
static struct kw_tray *tray;
static struct kw_parcel parcels[SENDERS][ROUNDS];
static atomic_uint tags_taken[SENDERS];

static void *send_all(void *argument) {
    unsigned sender = (unsigned)((atomic_uint *)argument - tags_taken);
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint16_t number = (uint16_t)round;
        while (round - tags_taken[sender] == TAGS)
            sched_yield();
        uint16_t tag = number % TAGS;
        kw_inbox_return_tags(inbox, sender, &tag, 1);
        kw_tray_send(tray, &parcels[sender][round]);
        struct kw_task task = {.claim = {.class_id = (uint8_t)sender, .partition = number}};
        while (!kw_inbox_post(inbox, task))
            sched_yield();
    }
    return NULL;
}

static unsigned take_all(unsigned tasks_taken[SENDERS]) {
    unsigned taken = 0;
    for (unsigned sender = 0; sender < SENDERS; sender++)
        for (uint16_t tag; kw_tray_take_tags(tray, sender, &tag, 1); taken++)
            CHECK(tag == tags_taken[sender]++ % TAGS);
    for (; kw_inbox_has_task(inbox); taken++) {
        struct kw_task task = kw_inbox_take_task(inbox);
        CHECK(task.claim.partition == tasks_taken[task.claim.class_id]++);
    }
    static unsigned parcels_taken[SENDERS];
    for (struct kw_parcel *parcel = kw_tray_take_parcels(tray); parcel; parcel = parcel->next) {
        size_t sender = ((uintptr_t)parcel - (uintptr_t)parcels) / sizeof *parcels;
        CHECK(parcel == &parcels[sender][parcels_taken[sender]++]);
        taken++;
    }
    return taken;
}

static bool is_signalled(int timeout) {
    struct pollfd event = {kw_tray_descriptor(tray), POLLIN, 0};
    eventfd_t count;
    return poll(&event, 1, timeout) == 1 && eventfd_read(event.fd, &count) == 0;
}

static void nothing_is_lost_or_reordered(void) {
    pthread_t threads[SENDERS];
    unsigned tasks_taken[SENDERS] = {0};
    for (unsigned i = 0; i < SENDERS; i++)
        CHECK(pthread_create(&threads[i], NULL, send_all, &tags_taken[i]) == 0);
    for (unsigned taken = 0; taken < 3 * SENDERS * ROUNDS; taken += take_all(tasks_taken)) {
        if (kw_tray_prepare_to_sleep(tray) && !kw_inbox_has_task(inbox))
            CHECK(is_signalled(HANG_MS));
        kw_tray_awake(tray);
    }
    for (unsigned i = 0; i < SENDERS; i++)
        pthread_join(threads[i], NULL);
}

static void only_a_sleeper_is_signalled_and_a_full_queue_refuses(void) {
    struct kw_task task = {0};
    for (unsigned i = 0; i < KW_MAX_WAITING_TASKS; i++)
        CHECK(kw_inbox_post(inbox, task));
    CHECK(!kw_inbox_post(inbox, task) && kw_inbox_refusals(inbox) == 1);
    CHECK(!is_signalled(0) && kw_tray_prepare_to_sleep(tray) && kw_inbox_has_task(inbox));
    kw_inbox_take_task(inbox);
    CHECK(kw_inbox_post(inbox, task) && is_signalled(0));
    while (kw_inbox_has_task(inbox))
        kw_inbox_take_task(inbox);
}

static void a_tag_goes_to_its_own_gateway_and_wakes_no_other(void) {
    struct kw_tray *second = kw_inbox_tray(inbox, 1);
    const uint16_t returned[] = {2 * TAGS - 1, TAGS, TAGS - 1};
    uint16_t tags[3];
    CHECK(kw_tray_prepare_to_sleep(tray));
    kw_inbox_return_tags(inbox, 0, returned, 2);
    CHECK(!is_signalled(0) && !kw_tray_prepare_to_sleep(second));
    kw_inbox_return_tags(inbox, 0, returned + 2, 1);
    CHECK(is_signalled(0) && kw_tray_take_tags(tray, 0, tags, 3) == 1 && tags[0] == TAGS - 1);
    CHECK(kw_tray_take_tags(second, 0, tags, 3) == 2 && tags[0] == returned[0] && tags[1] == TAGS);
}

int main(void) {
    inbox = kw_inbox_new(SENDERS, 2, (const unsigned[]){TAGS, 2 * TAGS});
    CHECK(inbox);
    tray = kw_inbox_tray(inbox, 0);
    a_tag_goes_to_its_own_gateway_and_wakes_no_other();
    only_a_sleeper_is_signalled_and_a_full_queue_refuses();
    nothing_is_lost_or_reordered();
    kw_inbox_free(inbox);
    return 0;
}
