// The software card's doorbells, sleep, questions and transmit rings, on a port in memory.
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "devices/snapshot.h"
#include "net/frame.h"

#include "../device/sample_image.h"
#include "test_port.h"

#define TIMEOUT_MS 60000
#define WORKERS 3
#define ROUNDS 4000
#define COUNTER(device, name) counter(device, KW_ABI_COUNTER_ID_##name)

static struct sample_image image;
static struct test_port port;
static const struct kw_claim write_7 = {.partition = 7, .access = KW_ABI_ACCESS_WRITE};

static struct kw_device *open_card(unsigned workers) {
    sample_image_init(&image);
    struct kw_device_config config = sample_config(&image);
    config.workers = workers;
    config.ipv4.s_addr = htonl(INADDR_LOOPBACK);
    struct kw_error error = {0};
    struct kw_device *device = test_port_open(&port, &config, &error);
    check(device != NULL, __FILE__, __LINE__, error.message);
    return device;
}

static uint64_t counter(struct kw_device *device, enum kw_abi_counter_id id) {
    uint64_t counters[KW_ABI_COUNTER_ID_COUNT];
    device->ops->read_counters(device, counters);
    return counters[id];
}

static bool signalled(int event) {
    return eventfd_read(event, &(eventfd_t){0}) == 0;
}

static uint16_t host_tag(const struct kw_device *device, unsigned index) {
    return (uint16_t)(device->wire_tags + index);
}

static void a_failed_open_closes_the_port(void) {
    sample_image_init(&image);
    struct kw_device_config config = sample_config(&image);
    struct kw_error error;
    config.workers = KW_ABI_DEFAULT_WORKERS + 1;
    CHECK(!test_port_open(&port, &config, &error) && port.closed);
    CHECK_SAYS(error.message, "1 to 64 workers, not 65");
}

// More doorbells than the queue holds, from the thread that would poll the engine.
static void a_full_queue_loses_nothing(void) {
    struct kw_device *device = open_card(1);
    struct kw_ring ring;
    kw_ring_init(&ring, device, 0);
    for (unsigned lap = 0; lap < 5; lap++) {
        for (unsigned i = 0; i < device->host_tags; i++)
            kw_tag_submit(device, host_tag(device, i), write_7);
        for (unsigned i = 0; i < device->host_tags; i++) {
            struct kw_abi_ring_entry entry;
            settle(device);
            CHECK(kw_ring_peek(&ring, &entry) && entry.tag == host_tag(device, i));
            kw_ring_advance(&ring);
            kw_tag_done(device, &entry);
        }
    }
    CHECK(COUNTER(device, DONES) == 5 * (uint64_t)device->host_tags);
    CHECK(COUNTER(device, BAD_TAG_DOORBELLS) == 0);
    device->ops->tag_doorbell(device, UINT64_MAX);
    CHECK(COUNTER(device, BAD_TAG_DOORBELLS) == 1);
    device->ops->close(device);
    CHECK(port.closed);
}

static void only_sleepers_are_signalled(void) {
    struct kw_device *device = open_card(1);
    struct kw_engine *engine = device->engine;
    struct kw_ring ring;
    kw_ring_init(&ring, device, 0);
    CHECK(engine->prepare_to_sleep(engine) == KW_SLEEP_UNTIL_SIGNALLED);
    kw_ring_arm(&ring);
    engine->awake(engine);
    kw_ring_disarm(&ring);
    kw_tag_submit(device, host_tag(device, 0), write_7);
    CHECK(engine->prepare_to_sleep(engine) == KW_SLEEP_NOT);
    engine->awake(engine);
    settle(device);
    CHECK(!signalled(engine->descriptors[0]) && !signalled(kw_ring_interrupt(&ring)));

    kw_ring_arm(&ring);
    CHECK(signalled(kw_ring_interrupt(&ring)));
    kw_ring_advance(&ring);
    kw_ring_arm(&ring);
    CHECK(engine->prepare_to_sleep(engine) == KW_SLEEP_UNTIL_SIGNALLED);
    CHECK(!signalled(kw_ring_interrupt(&ring)));
    kw_tag_submit(device, host_tag(device, 1), write_7);
    CHECK(signalled(engine->descriptors[0]));
    engine->awake(engine);
    settle(device);
    CHECK(signalled(kw_ring_interrupt(&ring)) && COUNTER(device, INTERRUPTS) == 2);
    device->ops->close(device);
}

static void questions_need_no_engine(void) {
    struct kw_device *device = open_card(2);
    struct kw_claim read_7 = {.partition = 7, .access = KW_ABI_ACCESS_READ};
    for (unsigned i = 0; i < 4; i++)
        kw_tag_submit(device, host_tag(device, i), i < 2 ? read_7 : write_7);
    struct kw_partition_state partition;
    CHECK(device->ops->inspect_partition(device, 0, &partition));
    CHECK(partition.number == 7 && partition.holders == 2 && partition.writers == 0);
    CHECK(partition.spread && partition.parked == 2 && partition.head == host_tag(device, 2));
    struct kw_parked_state parked;
    CHECK(device->ops->inspect_parked(device, partition.head, &parked));
    CHECK(parked.access == KW_ABI_ACCESS_WRITE && parked.next == host_tag(device, 3));
    CHECK(device->ops->inspect_partition(device, 8, &partition));
    CHECK(partition.number == device->partitions);

    struct kw_worker_state worker;
    device->ops->set_depth(device, 1);
    CHECK(device->ops->inspect_worker(device, 1, &worker));
    CHECK(worker.outstanding == 1 && worker.active && !worker.has_credit);
    device->ops->take_snapshot(device, 1);
    device->ops->synchronise(device);
    CHECK(kw_snapshot_counts(device, 1) && kw_snapshot_counts(device, 1)[7] == 4);
    device->ops->close(device);
}

static void give(struct kw_device *device, const char *payload) {
    static uint8_t bytes[KW_ABI_SLOT_BYTES];
    struct kw_udp_frame frame = {
        .destination = {.ip = {127, 0, 0, 1}, .port = SAMPLE_PORT},
        .payload = (const uint8_t *)payload,
        .payload_size = strlen(payload),
    };
    size_t size = kw_udp_frame_build(bytes, sizeof bytes, &frame);
    port.next = (struct kw_received_frame){bytes, (uint16_t)size, false};
    for (unsigned waited = 0; settle(device), port.next.bytes; waited++) {
        CHECK(waited < TIMEOUT_MS);
        CHECK(device->engine->prepare_to_sleep(device->engine) == KW_SLEEP_BRIEFLY);
        poll(NULL, 0, 1);
        device->engine->awake(device->engine);
    }
}

static void every_frame_is_counted_once(void) {
    struct kw_device *device = open_card(1);
    for (unsigned i = 0; i < device->slow_slots + 3; i++)
        give(device, "no rule");
    kw_ring_doorbell(device, KW_ABI_RING_OP_RELEASE, device->slow_ring, device->slow_slots + 1);
    kw_ring_doorbell(device, KW_ABI_RING_OP_RELEASE, 0, 0);
    kw_ring_doorbell(device, KW_ABI_RING_OP_ARM, device->slow_ring + 1, 0);
    kw_ring_doorbell(device, KW_ABI_RING_OP_RELEASE, device->slow_ring, 1);
    give(device, "no rule");
    // The worker answers none, and the card goes on taking them, but slowly.
    for (unsigned i = 0; i < 100; i++)
        give(device, "R1234");
    CHECK(COUNTER(device, BAD_RING_DOORBELLS) == 3);
    CHECK(COUNTER(device, SLOW_FRAMES) == device->slow_slots + 1);
    CHECK(COUNTER(device, DROP_SLOW_FULL) == 3);
    CHECK(COUNTER(device, WIRE_DISPATCHED) == 2 && COUNTER(device, QUEUED) == 98);
    CHECK(COUNTER(device, FRAMES_IN) == device->slow_slots + 104);
    device->ops->close(device);
}

static void transmit(struct kw_tx_ring *ring, const uint8_t *bytes, uint16_t size) {
    struct iovec piece = {(void *)bytes, size};
    CHECK(kw_tx_append(ring, (struct kw_abi_tx_header){.length = size}, &piece, 1));
    kw_tx_flush(ring);
    settle(ring->device);
}

static void frames_wait_for_the_port(void) {
    struct kw_device *device = open_card(1);
    struct kw_tx_ring ring;
    kw_tx_init(&ring, device, device->slow_ring);
    uint8_t bytes[KW_ABI_SLOT_BYTES];
    uint64_t sent = 0;
    for (uint16_t size = sizeof bytes; size >= 20; size -= 7, sent++) {
        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)(i * 7 + size);
        transmit(&ring, bytes, size);
        CHECK(device->engine->prepare_to_sleep(device->engine) == KW_SLEEP_BRIEFLY);
        device->engine->awake(device->engine);
        port.room = 1;
        settle(device);
        CHECK(port.sent_size == size && memcmp(port.sent, bytes, size) == 0);
    }
    port.room = 2;
    transmit(&ring, bytes, 13);
    transmit(&ring, bytes, 14);
    CHECK(port.room == 1 && port.sent_size == 14);
    CHECK(COUNTER(device, TX_ERRORS) == 1 && COUNTER(device, TX_FRAMES) == sent + 1);
    device->ops->close(device);
}

// ---- Threads that sleep at every chance, so that a lost wake-up hangs ----

struct relay {
    struct kw_device *device;
    atomic_uint next_worker;
    unsigned turns; // guarded only by the lease
    int finished;
};

static bool await(const struct relay *relay, int event) {
    struct pollfd events[] = {{event, POLLIN, 0}, {relay->finished, POLLIN, 0}};
    CHECK(poll(events, 2, TIMEOUT_MS) > 0);
    signalled(event);
    return !events[1].revents;
}

static void *run_card(void *argument) {
    struct relay *relay = argument;
    struct kw_engine *engine = relay->device->engine;
    for (bool running = true; running;) {
        if (engine->poll(engine))
            continue;
        if (engine->prepare_to_sleep(engine) != KW_SLEEP_NOT)
            running = await(relay, engine->descriptors[0]);
        engine->awake(engine);
    }
    return NULL;
}

// Each request moves its partition's home and submits its own tag again.
static void *run_worker(void *argument) {
    struct relay *relay = argument;
    struct kw_device *device = relay->device;
    struct kw_ring ring;
    kw_ring_init(&ring, device, atomic_fetch_add(&relay->next_worker, 1));
    do {
        struct kw_abi_ring_entry entry;
        for (; kw_ring_peek(&ring, &entry); kw_ring_advance(&ring)) {
            unsigned turn = ++relay->turns;
            device->ops->set_home(device, write_7.partition, turn % WORKERS);
            kw_tag_done(device, &entry);
            if (turn % 64 == 0)
                CHECK(COUNTER(device, DONES) >= turn);
            if (turn < ROUNDS - 1)
                kw_tag_submit(device, entry.tag, write_7);
            if (turn == ROUNDS)
                eventfd_write(relay->finished, 1);
        }
        kw_ring_arm(&ring);
    } while (await(relay, kw_ring_interrupt(&ring)));
    return NULL;
}

static void no_wake_up_is_lost(void) {
    struct relay relay = {.device = open_card(WORKERS), .finished = eventfd(0, 0)};
    relay.device->ops->set_depth(relay.device, 1);
    pthread_t threads[WORKERS + 1];
    for (unsigned i = 0; i <= WORKERS; i++)
        CHECK(pthread_create(&threads[i], NULL, i < WORKERS ? run_worker : run_card, &relay) == 0);
    kw_tag_submit(relay.device, host_tag(relay.device, 0), write_7);
    kw_tag_submit(relay.device, host_tag(relay.device, 1), write_7);
    for (unsigned i = 0; i <= WORKERS; i++)
        pthread_join(threads[i], NULL);
    CHECK(relay.turns == ROUNDS && COUNTER(relay.device, DONES) == ROUNDS);
    CHECK(COUNTER(relay.device, BAD_TAG_DOORBELLS) == 0);
    relay.device->ops->close(relay.device);
}

int main(void) {
    a_failed_open_closes_the_port();
    a_full_queue_loses_nothing();
    only_sleepers_are_signalled();
    questions_need_no_engine();
    every_frame_is_counted_once();
    frames_wait_for_the_port();
    no_wake_up_is_lost();
}
