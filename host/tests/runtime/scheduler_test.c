// The C scheduler in geometries that the comparison with the RTL does not reach.
#include <stdlib.h>

#include "sched/scheduler.h"
#include "tests/device/check.h"

static void is_refused(struct kw_scheduler_geometry geometry, const char *why) {
    struct kw_error error;
    CHECK(!kw_scheduler_create(geometry, &error) && strstr(error.message, why));
}

// Every tag writes the last partition, so they must run one by one, in order.
static void runs_every_tag(struct kw_scheduler_geometry geometry) {
    struct kw_error error;
    struct kw_scheduler *scheduler = kw_scheduler_create(geometry, &error);
    CHECK(scheduler);
    unsigned tags = geometry.wire_tags + geometry.host_tags;
    kw_scheduler_set_limits(scheduler, (struct kw_scheduler_limits){tags, tags, tags});
    kw_scheduler_set_worker(scheduler, geometry.workers - 1, true);
    kw_scheduler_set_worker(scheduler, geometry.workers, true);
    kw_scheduler_set_home(scheduler, geometry.partitions, 0);
    kw_scheduler_set_class(scheduler, geometry.classes, 1, true);

    struct kw_arrival arrival = {.claim = {(uint16_t)(geometry.partitions - 1),
                                           (uint8_t)(geometry.classes - 1), KW_ABI_ACCESS_WRITE,
                                           true}};
    for (unsigned tag = 0; tag < geometry.wire_tags; tag++)
        CHECK(kw_scheduler_arrive(scheduler, &arrival, 0) == (int)tag);
    CHECK(kw_scheduler_arrive(scheduler, &arrival, 0) == KW_NO_TAG);
    struct kw_abi_tag_doorbell bell = {.class_id = arrival.claim.class_id,
                                       .partition = arrival.claim.partition,
                                       .access = KW_ABI_ACCESS_WRITE,
                                       .suspendable = true,
                                       .op = KW_ABI_TAG_OP_SUBMIT};
    for (unsigned tag = geometry.wire_tags; tag < tags; tag++) {
        bell.tag = (uint16_t)tag;
        CHECK(kw_scheduler_doorbell(scheduler, kw_abi_tag_doorbell_pack(bell), 0));
    }
    for (unsigned tag = 0; tag < tags; tag++) {
        struct kw_dispatch first, second;
        CHECK(kw_scheduler_next(scheduler, 0, &first) && !kw_scheduler_next(scheduler, 0, &second));
        CHECK(first.entry.tag == tag && first.worker == geometry.workers - 1);
        bell = (struct kw_abi_tag_doorbell){
            .tag = first.entry.tag, .generation = first.entry.generation, .op = KW_ABI_TAG_OP_DONE};
        CHECK(kw_scheduler_doorbell(scheduler, kw_abi_tag_doorbell_pack(bell), 0));
    }
    kw_scheduler_destroy(scheduler);
}

// Few partitions and workers, so that requests follow, park and run out of credit. Doorbells for
// tags that are still in use are bad ones.
static void bursts_decide_as_single_calls_do(void) {
    enum { TAGS = 64, MOST = 5, ROUNDS = 2000 };
    struct kw_error error;
    struct kw_scheduler_geometry geometry = {3, 4, 2, 1, TAGS};
    struct kw_scheduler *single = kw_scheduler_create(geometry, &error);
    struct kw_scheduler *burst = kw_scheduler_create(geometry, &error);
    CHECK(single && burst);
    for (unsigned worker = 0; worker < geometry.workers; worker++) {
        kw_scheduler_set_worker(single, worker, true);
        kw_scheduler_set_worker(burst, worker, true);
    }
    uint64_t doorbells[2 * MOST];
    size_t count = 0;
    for (uint32_t now = 0, seed = 1; now < ROUNDS; now++) {
        for (unsigned i = 0; i < now % MOST; i++) {
            unsigned bits = (unsigned)rand_r(&seed);
            doorbells[count++] = kw_abi_tag_doorbell_pack((struct kw_abi_tag_doorbell){
                .op = KW_ABI_TAG_OP_SUBMIT,
                .tag = 1 + bits % TAGS,
                .class_id = bits >> 8 & 1,
                .partition = bits >> 9 & 3,
                .access = (bits >> 11) % 3,
            });
        }
        for (size_t i = 0; i < count; i++)
            kw_scheduler_doorbell(single, doorbells[i], now);
        kw_scheduler_doorbells(burst, doorbells, count, now);

        struct kw_packed_dispatch packed[MOST];
        struct kw_dispatch expected;
        count = kw_scheduler_dispatch(burst, now, packed, MOST);
        for (size_t i = 0; i < count; i++) {
            uint64_t words[2];
            CHECK(kw_scheduler_next(single, now, &expected) && expected.worker == packed[i].worker);
            kw_abi_ring_entry_pack(words, expected.entry);
            CHECK(memcmp(words, packed[i].words, sizeof words) == 0);
            doorbells[i] = kw_abi_tag_doorbell_pack(
                (struct kw_abi_tag_doorbell){.op = KW_ABI_TAG_OP_DONE,
                                             .tag = expected.entry.tag,
                                             .generation = expected.entry.generation});
        }
        CHECK(count == MOST || !kw_scheduler_next(single, now, &expected));
    }
    const uint64_t *counters = kw_scheduler_counters(burst);
    CHECK(!memcmp(counters, kw_scheduler_counters(single),
                  KW_ABI_COUNTER_ID_COUNT * sizeof *counters));
    CHECK(counters[KW_ABI_COUNTER_ID_PARKS] && counters[KW_ABI_COUNTER_ID_FOLLOWS] &&
          counters[KW_ABI_COUNTER_ID_BAD_TAG_DOORBELLS]);
    kw_scheduler_destroy(single);
    kw_scheduler_destroy(burst);
}

int main(void) {
    bursts_decide_as_single_calls_do();
    runs_every_tag((struct kw_scheduler_geometry){1, 1, 1, 1, 1});
    runs_every_tag((struct kw_scheduler_geometry){64, 65536, 16, 32768, 32768});
    is_refused((struct kw_scheduler_geometry){65, 1, 1, 1, 1}, "1 to 64 workers, not 65");
    is_refused((struct kw_scheduler_geometry){1, 0, 1, 1, 1}, "partitions, not 0");
    is_refused((struct kw_scheduler_geometry){1, 1, 17, 1, 1}, "classes, not 17");
    is_refused((struct kw_scheduler_geometry){1, 1, 1, 65535, 2}, "host tags, not 2");

    static const char *const names[] = KW_ABI_POLICY_NAMES;
    for (unsigned i = 0; i < KW_ABI_POLICY_COUNT; i++)
        CHECK(kw_policy_find(names[i]) == kw_policies[i] && kw_policies[i]->on_card);
    CHECK(!kw_policy_find("leas"));
    return 0;
}
