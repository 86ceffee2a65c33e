// Checks the store against a model, at volumes that the simulated card cannot carry.
// Usage: memcached-store-test CASE. One thread plays the holder of every lease.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "apps/memcached/store/layout.h"
#include "apps/memcached/store/reclaim.h"

#define CHECK(condition) check(condition, #condition, __LINE__)

enum { MB = 1 << 20, PARTITIONS = 4096, MODEL_KEYS = 20000 };

static struct store *store;
static uint64_t random_state = 1;
static uint8_t noise[2 * MB]; // every value is a slice of this
static unsigned visits;       // leases taken for eviction

static void check(bool holds, const char *condition, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s is false\n", line, condition);
        exit(EXIT_FAILURE);
    }
}

static uint32_t random_below(uint32_t bound) {
    random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)((random_state >> 32) * bound >> 32);
}

static struct store_slot find_key(struct store_key key) {
    struct store_slot slot = {.key = key};
    store_finish_search(store, &(struct store_search){0}, &slot);
    return slot;
}

static struct store_slot find(uint32_t id) {
    static char key[STORE_MAX_KEY + 1];
    int size = snprintf(key, sizeof key, "%0*u", id % 64 ? 8 : STORE_MAX_KEY, id);
    unsigned partition = (id * 2654435761U >> 16) % store->header->partitions;
    return find_key((struct store_key){(const uint8_t *)key, (size_t)size, partition});
}

static bool get(uint32_t id) {
    struct item *item = find(id).item;
    if (item)
        store_mark_fetched(store, item);
    return item;
}

static void evict_once(uint64_t spare) {
    unsigned victim = reclaim_next_victim(store);
    CHECK(victim != STORE_NO_PARTITION);
    reclaim_evict(store, victim, spare, false);
    visits++;
}

// The flags say where in the noise the value starts, which is also what this returns.
static uint32_t put(uint32_t id, uint32_t size, uint32_t expiry) {
    uint32_t start = random_below(MB);
    struct heap_claim claim = {0};
    struct store_slot slot = find(id);
    uint64_t spare = slot.item ? slot.item->cas : 0;
    while (!store_put(store, &slot, &(struct store_value){noise + start, size, start, expiry, 0},
                      &claim)) {
        while (!store_can_meet(store, &claim))
            evict_once(spare);
        slot = find(id);
        CHECK(!spare || (slot.item && slot.item->cas == spare));
    }
    store_drop_claim(store, &claim);
    while (reclaim_pressure(store) != PRESSURE_NONE)
        evict_once(slot.item->cas);
    return start;
}

static unsigned count_present(uint32_t first, uint32_t count) {
    unsigned present = 0;
    for (uint32_t id = first; id < first + count; id++)
        present += find(id).item != NULL;
    return present;
}

static unsigned expire_all(void) {
    unsigned reclaimed = 0;
    for (unsigned partition; (partition = reclaim_next_expired(store, 0)) != STORE_NO_PARTITION;)
        reclaimed += reclaim_expire(store, partition).reclaimed;
    return reclaimed;
}

static uint32_t random_size(void) {
    return random_below(2000) ? random_below(2U << random_below(12)) : random_below(MB + 1);
}

// A key holds its last value, or nothing if it may have been evicted. No memory is lost.
static void run_model(uint64_t limit, unsigned partitions, bool evicts) {
    static struct {
        bool present;
        uint32_t start, size;
    } model[MODEL_KEYS];
    static uint8_t value[MB];
    store = store_create(limit, partitions);
    uint64_t room = store->header->heap.room;

    for (unsigned step = 0; step < 400000; step++) {
        uint32_t id = random_below(MODEL_KEYS);
        struct store_slot slot = find(id);
        CHECK(slot.item ? model[id].present : evicts || !model[id].present);
        if (slot.item) {
            CHECK(slot.item->flags == model[id].start && slot.item->value_size == model[id].size);
            store_read(store, slot.item, value);
            CHECK(!memcmp(value, noise + model[id].start, model[id].size));
        }
        uint32_t choice = random_below(10);
        if (choice < 6) {
            model[id].size = random_size();
            model[id].start = put(id, model[id].size, STORE_NEVER);
            model[id].present = true;
        } else if (slot.item && choice < 8) {
            store_remove(store, &slot);
            model[id].present = false;
        } else {
            get(id);
        }
    }
    CHECK((visits > 0) == evicts);
    CHECK(store_usage(store).items == count_present(0, MODEL_KEYS));
    store_flush(store, 0);
    expire_all();
    CHECK(store->header->heap.room == room); // so every hole has merged into one
}

static void test_roomy(void) {
    run_model(64ULL * MB, PARTITIONS, false);
}

static void test_full(void) {
    run_model(2ULL * MB, PARTITIONS, true);
}

static void test_one_partition(void) {
    run_model(4ULL * MB, 1, true);
}

// Beyond 32 GB a reference counts larger units. The file is sparse.
static void test_huge(void) {
    run_model(100000ULL * MB, 1, false);
}

static void test_items_in_use_outlive_a_scan(void) {
    store = store_create(8ULL * MB, PARTITIONS);
    for (uint32_t id = 0; id < 200000; id++) {
        put(id, 400, STORE_NEVER);
        CHECK(get(id % 2000));
    }
    CHECK(count_present(199500, 500) == 500);
    CHECK(count_present(2000, 100000) == 0);
}

static void test_memory_follows_a_change_of_size(void) {
    store = store_create(8ULL * MB, PARTITIONS);
    uint32_t id = 0;
    const uint32_t sizes[] = {8, 100000, 300, MB / 4, 8, 5000};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        uint32_t fit = 8 * MB / (sizes[i] + 64), first = id;
        while (id < first + 5 * fit) {
            put(id, sizes[i], STORE_NEVER);
            if (id++ < first + fit)
                get(id - 1); // for the next size to displace
        }
        CHECK(count_present(first, 5 * fit) > fit / 10 * 8);
    }
}

static void test_a_large_value_takes_few_leases(void) {
    store = store_create(64ULL * MB, PARTITIONS);
    uint32_t id = 0;
    while (id < 1200000)
        put(id++, 1, STORE_NEVER);
    uint64_t items = store_usage(store).items;
    visits = 0;
    put(id, MB, STORE_NEVER);
    CHECK(visits < PARTITIONS / 4);
    CHECK(items - store_usage(store).items < MB / 48);
}

static void test_a_hurried_hand_passes_a_partition_in_one_visit(void) {
    store = store_create(8ULL * MB, PARTITIONS);
    for (uint32_t id = 0; id < 45000; id++) {
        put(id, 100, STORE_NEVER);
        store_mark_wanted(find(id).item);
    }
    CHECK(visits == 0);
    while (!reclaim_evict(store, reclaim_next_victim(store), 0, true).evicted)
        CHECK(++visits <= PARTITIONS);
    CHECK(visits > PARTITIONS / 2 && count_present(44000, 1000) == 1000);
}

static void test_a_claim_keeps_its_room(void) {
    store = store_create(4ULL * MB, PARTITIONS);
    for (uint32_t id = 0; id < 5000; id++)
        put(id, 1000, STORE_NEVER);
    struct store_value large = {noise, MB, 0, STORE_NEVER, 0},
                       small = {noise, 9999, 0, STORE_NEVER, 0};
    struct heap_claim first = {0}, second = {0};
    struct store_slot slot = find(5001);
    CHECK(!store_put(store, &slot, &large, &first) && !store->header->heap.claimed);
    store_hold_claim(store, &first);
    CHECK(first.held);
    while (RELAXED_LOAD(store->header->heap.room) < MB / 2)
        evict_once(0);
    slot = find(5002);
    CHECK(!store_put(store, &slot, &small, &second));
    store_hold_claim(store, &second);
    CHECK(!second.held);
    store_drop_claim(store, &first);
    CHECK(store_put(store, &slot, &small, &second));
}

static void test_expiry_and_flush(void) {
    store = store_create(8ULL * MB, 4);
    uint32_t later = store_now(store) + 1000;
    for (uint32_t id = 0; id < 9000; id++)
        put(id, 10, id % 3 ? later + 500 : STORE_NEVER);
    store_flush(store, later + 1000);
    store->header->clock_offset_ns += 1000 * 1000000000LL;
    CHECK(count_present(0, 9000) == 9000 && expire_all() == 0);

    store->header->clock_offset_ns += 500 * 1000000000LL;
    CHECK(count_present(0, 9000) == 3000 && find(1).presence == STORE_EXPIRED);
    CHECK(expire_all() == 6000);

    store->header->clock_offset_ns += 500 * 1000000000LL;
    CHECK(count_present(0, 9000) == 0 && find(0).presence == STORE_FLUSHED);
    put(3, 10, STORE_NEVER);
    CHECK(count_present(0, 9000) == 1 && expire_all() == 2999 && get(3));
}

static void test_expiry_and_flush_give_memory_back(void) {
    store = store_create(8ULL * MB, PARTITIONS);
    uint64_t room = store->header->heap.room;
    for (uint32_t round = 0; round < 4; round++) {
        for (uint32_t id = round * 10000; id < round * 10000 + 7000; id++) {
            put(id, 1000, round % 2 ? STORE_NEVER : store_now(store) + 1000);
            get(id);
        }
        CHECK(store_usage(store).bytes > 7ULL * MB && visits == 0);
        if (round % 2)
            store_flush(store, 0);
        else
            store->header->clock_offset_ns += 1000 * 1000000000LL;
        CHECK(expire_all() == 7000 && store->header->heap.room == room);
    }
}

static void look_aside(uint32_t id, uint32_t size) {
    if (!get(id))
        put(id, size, STORE_NEVER);
}

static void test_small_items_outlast_large_ones_that_are_read_as_often(void) {
    store = store_create(8ULL * MB, PARTITIONS);
    for (unsigned step = 0; step < 100000; step++) {
        uint32_t id = random_below(20000);
        look_aside(id, id < 10000 ? 100 : 10000);
    }
    CHECK(count_present(0, 10000) > 9000 && count_present(10000, 10000) > 400);
}

static void test_a_hot_large_item_stays_among_small_ones(void) {
    store = store_create(4ULL * MB, PARTITIONS);
    put(0, MB / 2, STORE_NEVER);
    for (unsigned step = 0; step < 300000; step++) {
        look_aside(1 + random_below(60000), 50);
        CHECK(step % 100 || get(0));
    }
}

static void test_a_few_hot_items_do_not_keep_stale_ones_of_their_size(void) {
    store = store_create(8ULL * MB, PARTITIONS);
    for (unsigned step = 0; step < 200000; step++)
        look_aside(random_below(40000), 100);
    CHECK(count_present(0, 40000) > 39000);
    for (unsigned step = 0; step < 10000; step++) {
        look_aside(100000 + random_below(800), 20000);
        look_aside(random_below(50), 100);
    }
    CHECK(count_present(0, 50) == 50 && count_present(50, 39950) < 2000);
}

static void test_a_key_that_returns_soon_has_a_higher_rank(void) {
    store = store_create(8ULL * MB, PARTITIONS);
    for (uint32_t id = 0; id < 2000; id++)
        put(id, 5000, STORE_NEVER);
    CHECK(count_present(0, 100) == 0);
    unsigned returned = 0, strangers = 0;
    for (uint32_t id = 0; id < 100; id++) {
        put(id, 5000, STORE_NEVER);
        returned += find(id).item->rank;
        put(5000 + id, 5000, STORE_NEVER);
        strangers += find(5000 + id).item->rank;
    }
    CHECK(returned > 85 && strangers < 5);
}

// The price suits large values, and every item is small, with all the credit that it can hold.
static void test_a_write_waits_for_few_laps(void) {
    store = store_create(8ULL * MB, PARTITIONS);
    for (uint32_t id = 0; id < 45000; id++) {
        put(id, 100, STORE_NEVER);
        store_mark_wanted(find(id).item);
    }
    evict_once(0);
    store->header->rent.par = MB;
    put(45000, MB, STORE_NEVER);
    CHECK(store->header->hand.lap >= 1 && store->header->hand.lap <= 3);
}

// The items that a search of the tree looks at: in all to find each one, and at most.
struct steps {
    uint64_t total;
    unsigned most;
};

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
static void count_steps(struct steps *steps, heap_ref ref, unsigned depth) {
    if (!ref)
        return;
    steps->total += depth;
    steps->most = depth > steps->most ? depth : steps->most;
    for (unsigned side = 0; side < 2; side++)
        count_steps(steps, item_at(store, ref)->children[side], depth + 1);
}

// Adds the smallest items to the first `partitions`, and looks at the index ten times on the way.
static void fill_index(uint64_t limit, unsigned partitions, uint64_t count, double mean_steps,
                       unsigned most_steps) {
    store = store_create(limit, PARTITIONS);
    const heap_ref *buckets = store->buckets;
    size_t bucket_count = (size_t)partitions * store->buckets_per_partition;
    for (uint64_t id = 1; id <= count; id++) {
        struct store_slot slot =
            find_key((struct store_key){(const uint8_t *)&id, 4, id % partitions});
        CHECK(store_put(store, &slot, &(struct store_value){noise, 1, 0, STORE_NEVER, 0},
                        &(struct heap_claim){0}));
        while (reclaim_pressure(store) != PRESSURE_NONE)
            evict_once(0);
        if (id % (count / 10))
            continue;
        struct steps steps = {0};
        for (size_t i = 0; i < bucket_count; i++)
            count_steps(&steps, buckets[i], 1);
        double mean = (double)steps.total / (double)store_usage(store).items;
        printf("%.2f steps on average, %u at most\n", mean, steps.most);
        CHECK(mean >= 1 && mean < mean_steps && steps.most <= most_steps);
    }
    CHECK(buckets == store->buckets &&
          bucket_count == (size_t)partitions * store->buckets_per_partition);
}

enum { SMALLEST_ITEM = 56 };

static void test_index_steps_as_the_cache_fills_and_turns_over(void) {
    fill_index(16ULL * MB, PARTITIONS, 2 * 16 * MB / SMALLEST_ITEM, 2.5, 14);
    CHECK(visits > 0);
}

// Partitions are alike and apart, so one with its full share stands for all. The file is sparse.
static void test_index_steps_at_64_gb(void) {
    fill_index(65536ULL * MB, 1, 65536ULL * MB / PARTITIONS / SMALLEST_ITEM, 2.5, 14);
}

static void test_index_steps_with_every_key_in_one_partition(void) {
    fill_index(16ULL * MB, 1, 16 * MB / SMALLEST_ITEM, 15, 24);
}

static void *allocate_and_free(void *finished) {
    for (unsigned i = 0; i < 200000; i++) {
        struct heap_claim claim = {0};
        heap_free(&store->heap, heap_replace(&store->heap, 0, 100, &claim));
    }
    atomic_store((atomic_bool *)finished, true);
    return NULL;
}

// Each allocation takes the one large hole away for a moment.
static void test_other_threads_never_find_an_empty_store_short_of_room(void) {
    store = store_create(64ULL * MB, PARTITIONS);
    atomic_bool finished = false;
    pthread_t writer;
    CHECK(store && pthread_create(&writer, NULL, allocate_and_free, &finished) == 0);
    while (!atomic_load(&finished))
        CHECK(reclaim_pressure(store) == PRESSURE_NONE);
    pthread_join(writer, NULL);
}

// However many steps a search has taken, it ends where one that took none does.
static void test_a_search_may_stop_after_any_step(void) {
    enum { KEYS = 4000 };
    store = store_create(MB, 1);
    CHECK(store);
    for (uint32_t id = 0; id < 2 * KEYS; id += 2)
        put(id, id % 50, STORE_NEVER);
    unsigned longest = 0;
    for (uint32_t id = 0; id < 2 * KEYS; id++) {
        const struct store_slot expected = find(id);
        CHECK((expected.item == NULL) == id % 2);
        const void *wanted[STORE_MAX_WANTED];
        struct store_search search;
        size_t named = store_start_search(store, &expected.key, id % 3 == 0, &search, wanted);
        for (unsigned steps = 1;; steps++) {
            struct store_slot slot = {.key = expected.key};
            store_finish_search(store, &search, &slot);
            CHECK(slot.link == expected.link && slot.item == expected.item &&
                  slot.hash == expected.hash && named <= STORE_MAX_WANTED && steps < 64);
            longest = steps > longest ? steps : longest;
            if (!named)
                break;
            named = store_advance_search(store, &search, wanted);
        }
        CHECK(search.found == (expected.item != NULL));
    }
    CHECK(longest > 5);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"roomy", test_roomy},
        {"full", test_full},
        {"one-partition", test_one_partition},
        {"huge", test_huge},
        {"scan", test_items_in_use_outlive_a_scan},
        {"size-shift", test_memory_follows_a_change_of_size},
        {"large-value", test_a_large_value_takes_few_leases},
        {"hurry", test_a_hurried_hand_passes_a_partition_in_one_visit},
        {"claim", test_a_claim_keeps_its_room},
        {"steady-room", test_other_threads_never_find_an_empty_store_short_of_room},
        {"expiry", test_expiry_and_flush},
        {"memory-back", test_expiry_and_flush_give_memory_back},
        {"by-size", test_small_items_outlast_large_ones_that_are_read_as_often},
        {"hot-large", test_a_hot_large_item_stays_among_small_ones},
        {"stale-small", test_a_few_hot_items_do_not_keep_stale_ones_of_their_size},
        {"ghost", test_a_key_that_returns_soon_has_a_higher_rank},
        {"few-laps", test_a_write_waits_for_few_laps},
        {"search-steps", test_a_search_may_stop_after_any_step},
        {"index-full", test_index_steps_as_the_cache_fills_and_turns_over},
        {"index-huge", test_index_steps_at_64_gb},
        {"index-skewed", test_index_steps_with_every_key_in_one_partition},
    };
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)random_below(256);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (argc == 2 && !strcmp(argv[1], cases[i].name)) {
            cases[i].run();
            store_destroy(store);
            return EXIT_SUCCESS;
        }
    }
    fputs("usage: memcached-store-test CASE\n", stderr);
    return EXIT_FAILURE;
}
