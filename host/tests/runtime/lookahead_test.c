// The contract of kw_app's `prefetch`, on a real worker behind a stand-in card.
#include "bench/worker/rig.h"
#include "runtime/lookahead.h"
#include "tests/device/check.h"

enum { PARTITIONS = 5, REQUESTS = 300, FOR_EVER = UINT8_MAX };

// A datagram. The framer refuses an `id` of REQUESTS or more.
struct order {
    uint16_t id;
    uint8_t partition, access, steps;
    bool resubmits;
};

struct hint {
    unsigned steps, version;
};

static struct rig *rig;
static unsigned versions[PARTITIONS]; // how many writes each partition has had
static struct record {
    struct kw_abi_ring_entry grant;
    unsigned frames, steps, runs, steps_in_hint;
} records[REQUESTS];
static unsigned handled, furthest_ahead;
static void (*after_handling)(void);

static struct order order_at(const uint8_t *data) {
    struct order order;
    memcpy(&order, data, sizeof order);
    return order;
}

static bool init(void *context, struct kw_server *server) {
    (void)context, (void)server;
    return true;
}

static bool frame(void *context, const struct kw_input *input, struct kw_frame *out) {
    (void)context;
    struct order order = order_at(input->data);
    if (order.id >= REQUESTS)
        return false;
    records[order.id].frames++;
    out->size = out->consume = sizeof order;
    out->flags = KW_FRAME_BY_PARTITION;
    out->partition = order.partition;
    out->access = order.access;
    return true;
}

static size_t prefetch(void *context, struct kw_request *request, const void **wanted) {
    (void)context;
    struct order order = order_at(kw_request_data(request));
    struct record *record = &records[order.id];
    struct hint *hint = kw_request_hint(request);
    CHECK(order.access != KW_NONE && record->runs == 0);
    CHECK(record->grant.partition == order.partition &&
          kw_request_partition(request) == order.partition);
    CHECK(record->grant.access == KW_ABI_ACCESS_WRITE || order.access == KW_READ);
    CHECK(hint->steps == record->steps && hint->steps < KW_MAX_PREFETCH_STEPS);
    CHECK(hint->steps < order.steps);
    CHECK(hint->steps == 0 || hint->version == versions[order.partition]);
    *hint = (struct hint){++record->steps, versions[order.partition]};
    if (order.id > handled + furthest_ahead)
        furthest_ahead = order.id - handled;
    // Naming an address is not reading it.
    for (size_t i = 0; i < KW_MAX_PREFETCHES; i++)
        wanted[i] = NULL;
    return hint->steps < order.steps ? KW_MAX_PREFETCHES : 0;
}

static void handle(void *context, struct kw_request *request) {
    (void)context;
    struct order order = order_at(kw_request_data(request));
    struct record *record = &records[order.id];
    const struct hint *hint = kw_request_hint(request);
    CHECK(hint->steps == 0 || (record->runs == 0 && hint->version == versions[order.partition]));
    // Preemption must see the entries that were looked at as waiting.
    CHECK(request->runner->entry->tag == record->grant.tag);
    struct kw_abi_ring_entry next;
    if (kw_ring_peek(request->runner->ring, &next))
        CHECK(next.generation == record->grant.generation + 1);
    else
        CHECK(record->grant.generation + 1U == rig->produced);
    record->steps_in_hint = hint->steps;
    versions[order.partition] += order.access == KW_WRITE;
    if (record->runs++ == 0 && order.resubmits) {
        kw_resubmit(request, order.partition, KW_WRITE);
        return;
    }
    handled++;
    kw_reply(request, &order.id, sizeof order.id);
    if (after_handling)
        after_handling();
}

static void deliver_as(struct order order, unsigned partition, enum kw_access access) {
    struct kw_udp_frame datagram = {.payload = (uint8_t *)&order, .payload_size = sizeof order};
    struct kw_abi_ring_entry grant =
        rig_deliver(rig, order.id, kw_make_claim(&rig->server, 0, partition, access), &datagram);
    if (order.id < REQUESTS)
        records[order.id].grant = grant;
}

static void deliver(struct order order) {
    deliver_as(order, order.partition, order.access);
}

static void expect_reply(uint16_t id) {
    struct kw_udp_frame reply;
    uint8_t bytes[KW_ABI_SLOT_BYTES];
    CHECK(rig_take_reply(rig, &reply, bytes) && memcmp(reply.payload, &id, sizeof id) == 0);
    CHECK(records[id].frames == 1);
}

static void start_case(void) {
    static const struct kw_app app = {.datagram.max_size = KW_MAX_PAYLOAD_BYTES,
                                      .init = init,
                                      .frame = frame,
                                      .handle = handle,
                                      .prefetch = prefetch};
    if (rig)
        rig_close(rig);
    rig = rig_open(&app, KW_ABI_MAX_DEPTH);
    memset(records, 0, sizeof records);
    handled = furthest_ahead = 0;
}

static void test_a_lone_request_waits_for_no_batch(void) {
    start_case();
    deliver((struct order){0, 0, KW_READ, .steps = 3});
    CHECK(kw_worker_engine(rig->worker)->poll(kw_worker_engine(rig->worker)));
    expect_reply(0);
    CHECK(records[0].steps == 0 && rig->doorbell_count == 1);
}

static void test_steps_end_when_asked_or_at_the_limit(void) {
    start_case();
    deliver((struct order){0, 0, KW_READ, .steps = 3});
    deliver((struct order){1, 1, KW_WRITE, .steps = FOR_EVER});
    deliver((struct order){2, 2, KW_NONE, .steps = 3});
    rig_run(rig);
    CHECK(records[0].steps_in_hint == 3 && records[1].steps_in_hint == KW_MAX_PREFETCH_STEPS);
    CHECK(handled == 3 && records[2].steps == 0);
}

static void test_a_write_clears_the_hints_that_follow_it(void) {
    start_case();
    deliver((struct order){0, 0, KW_WRITE, .steps = 2});
    deliver((struct order){1, 0, KW_READ, .steps = 2});
    deliver((struct order){2, 1, KW_READ, .steps = 2});
    rig_run(rig);
    CHECK(records[1].steps == 2 && records[1].steps_in_hint == 0 && records[2].steps_in_hint == 2);
}

static void test_a_wrong_lease_reads_nothing_and_a_resubmit_keeps_no_hint(void) {
    start_case();
    deliver_as((struct order){0, 0, KW_READ, .steps = 2}, 1, KW_READ);
    deliver_as((struct order){1, 2, KW_WRITE, .steps = 2}, 2, KW_READ);
    deliver((struct order){2, 3, KW_READ, .steps = 2, .resubmits = true});
    deliver((struct order){.id = REQUESTS});
    rig_run(rig);
    CHECK(handled == 0 && records[0].steps + records[1].steps == 0 && records[2].steps == 2);
    CHECK(rig->doorbell_count == 4);
    for (uint16_t id = 0; id < 3; id++) {
        struct kw_abi_tag_doorbell asked = kw_abi_tag_doorbell_unpack(rig->doorbells[id]);
        CHECK(asked.op == KW_ABI_TAG_OP_RESUBMIT && asked.tag == id);
        struct kw_abi_ring_entry *grant = &records[id].grant;
        grant->partition = asked.partition;
        grant->access = asked.access;
        grant->generation = (uint16_t)rig->produced;
        rig_grant(rig, *grant);
        rig_run(rig);
        expect_reply(id);
    }
}

// The callbacks check each step and hint, as writes and reads of a few partitions interleave.
static void test_a_backlog_runs_in_order_with_bounded_lookahead(void) {
    start_case();
    unsigned seed = 1, hinted = 0;
    for (uint16_t id = 0; id < (uint16_t)REQUESTS; id++) {
        uint8_t access = rand_r(&seed) % 8 ? KW_READ : KW_WRITE;
        deliver((struct order){id, (uint8_t)(rand_r(&seed) % PARTITIONS), access,
                               .steps = (uint8_t)(1 + rand_r(&seed) % 12)});
    }
    rig_run(rig);
    for (uint16_t id = 0; id < (uint16_t)REQUESTS; id++) {
        expect_reply(id);
        CHECK(kw_abi_tag_doorbell_unpack(rig->doorbells[id]).tag == id);
        hinted += records[id].steps_in_hint > 0;
    }
    CHECK(hinted > REQUESTS / 2 && hinted < REQUESTS);
    CHECK(furthest_ahead > KW_LOOKAHEAD / 2 && furthest_ahead < KW_LOOKAHEAD);
}

static unsigned burst_seed;

static void deliver_burst(unsigned size) {
    for (; size > 0 && rig->produced < REQUESTS; size--)
        deliver((struct order){(uint16_t)rig->produced, 0, KW_READ, .steps = FOR_EVER});
}

static void sometimes_deliver_burst(void) {
    if (rig->produced - handled < 6 && rand_r(&burst_seed) % 2)
        deliver_burst((unsigned)rand_r(&burst_seed) % KW_ABI_MAX_DEPTH);
}

// As from a card on another thread: the ring runs nearly dry, and then fills.
static void test_bursts_that_come_during_a_poll_are_served_once_each(void) {
    after_handling = sometimes_deliver_burst;
    for (unsigned round = 0; round < 50; round++) {
        start_case();
        while (rig->produced < REQUESTS) {
            deliver_burst(1 + round % KW_LOOKAHEAD);
            rig_run(rig);
        }
        CHECK(handled == REQUESTS && furthest_ahead < KW_LOOKAHEAD);
        for (uint16_t id = 0; id < (uint16_t)REQUESTS; id++)
            expect_reply(id);
    }
    after_handling = NULL;
}

int main(void) {
    test_a_lone_request_waits_for_no_batch();
    test_steps_end_when_asked_or_at_the_limit();
    test_a_write_clears_the_hints_that_follow_it();
    test_a_wrong_lease_reads_nothing_and_a_resubmit_keeps_no_hint();
    test_a_backlog_runs_in_order_with_bounded_lookahead();
    test_bursts_that_come_during_a_poll_are_served_once_each();
    rig_close(rig);
    return 0;
}
