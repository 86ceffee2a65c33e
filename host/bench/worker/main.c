// worker-bench: what a request costs the host behind a card. The real worker runs keyway-memcached
// on UDP requests for uniformly random keys, from ring entry to reply and `done`.
//
// The card's work is done between the timed rounds. It takes all 4,096 tags in a shuffled order,
// and flushes from the caches every slot, entry and transmit cell that it touches, so the worker
// finds them in memory. A doorbell is a call and an ordinary store, where a card's is uncached.
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "apps/memcached/app.h"
#include "apps/memcached/number.h"
#include "bench/worker/rig.h"

enum { TAGS = KW_ABI_DEFAULT_WIRE_TAGS, MAX_ROUND = 256, MAX_VALUE = 1024, UDP_HEADER = 8 };
enum { MIN_KEY = 20, MAX_KEY = 32, ITEM_OVERHEAD = 51, REPLY_OVERHEAD = 80, MB = 1 << 20 };

static struct {
    uint64_t keys, value_size, sets, megabytes, burst, milliseconds;
} options = {.keys = 1000000, .value_size = 32, .burst = MAX_ROUND, .milliseconds = 2000};

struct request {
    uint64_t key;
    bool set;
    struct kw_abi_ring_entry entry;
};

static struct rig *rig;
static uint16_t tags[TAGS];

static uint64_t mix(uint64_t number) {
    return XXH3_64bits(&number, sizeof number);
}

static uint64_t random_below(uint64_t count) {
    static uint64_t draws = UINT64_C(1) << 63;
    return mix(draws++) % count;
}

// Keys share their start, as most do, and end with their number.
static size_t write_key(uint8_t *out, uint64_t key) {
    size_t size = MIN_KEY + mix(key) % (MAX_KEY - MIN_KEY + 1);
    memset(out, '0', size);
    memcpy(out, "user:", sizeof "user:" - 1);
    number_format(out + size - number_digits(key), key);
    return size;
}

static uint8_t *write_text(uint8_t *out, const char *text) {
    return mempcpy(out, text, strlen(text));
}

// From the value's size to the end of its data.
static uint8_t *write_value(uint8_t *out, uint64_t key) {
    out = write_text(number_format(out, options.value_size), "\r\n");
    uint64_t bits = mix(key);
    for (size_t i = 0; i < options.value_size; i++)
        *out++ = (uint8_t)((bits >> i % 8 * 8) + i);
    return write_text(out, "\r\n");
}

static uint8_t *write_udp_header(uint8_t *out, uint16_t id) {
    const uint8_t header[UDP_HEADER] = {(uint8_t)(id >> 8), (uint8_t)id, 0, 0, 0, 1};
    return mempcpy(out, header, sizeof header);
}

static const struct kw_udp_end server_end = {{2, 0, 0, 0, 0, 1}, {192, 0, 2, 1}, 11211};

static struct kw_udp_end client_end(uint16_t tag) {
    return (struct kw_udp_end){{2, 0, 0, 0, 0, 2}, {192, 0, 2, 2}, (uint16_t)(32768 + tag)};
}

static void deliver(struct request *request) {
    uint16_t tag = tags[rig->produced % TAGS];
    uint8_t payload[KW_MAX_PAYLOAD_BYTES];
    uint8_t *key = write_text(write_udp_header(payload, tag), request->set ? "set " : "get ");
    size_t key_size = write_key(key, request->key);
    uint8_t *end = request->set ? write_value(write_text(key + key_size, " 0 0 "), request->key)
                                : write_text(key + key_size, "\r\n");
    struct kw_udp_frame frame = {.source = client_end(tag),
                                 .destination = server_end,
                                 .payload = payload,
                                 .payload_size = (size_t)(end - payload)};
    unsigned partition = kw_partition_of(&rig->server, key, key_size);
    struct kw_claim claim =
        kw_make_claim(&rig->server, 0, partition, request->set ? KW_WRITE : KW_READ);
    request->entry = rig_deliver(rig, tag, claim, &frame);
}

static void verify(const struct request *request, uint64_t doorbell) {
    uint16_t tag = request->entry.tag;
    struct kw_abi_tag_doorbell answer = kw_abi_tag_doorbell_unpack(doorbell);
    if (answer.op != KW_ABI_TAG_OP_DONE || answer.tag != tag ||
        answer.generation != request->entry.generation)
        errx(EXIT_FAILURE, "key %" PRIu64 " was not answered with done", request->key);

    uint8_t expected[KW_MAX_PAYLOAD_BYTES], bytes[KW_ABI_SLOT_BYTES];
    uint8_t *end = write_text(write_udp_header(expected, tag), request->set ? "STORED" : "VALUE ");
    if (!request->set) {
        end = write_text(end + write_key(end, request->key), " 0 ");
        end = write_text(write_value(end, request->key), "END");
    }
    size_t size = (size_t)(write_text(end, "\r\n") - expected);
    struct kw_udp_frame reply;
    struct kw_udp_end client = client_end(tag);
    if (!rig_take_reply(rig, &reply, bytes) || reply.payload_size != size ||
        memcmp(reply.payload, expected, size) != 0 ||
        memcmp(&reply.source, &server_end, sizeof server_end) != 0 ||
        memcmp(&reply.destination, &client, sizeof client) != 0)
        errx(EXIT_FAILURE, "key %" PRIu64 " got the wrong reply", request->key);
}

// The round's time is that of the thread's CPU clock, a reading of which it includes. That is a
// system call, so a short round is timed by the wall clock.
static uint64_t read_clock(void) {
    struct timespec now;
    clock_gettime(options.burst < MAX_ROUND ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID, &now);
    return kw_nanoseconds(now);
}

// Returns the worker's time.
static uint64_t serve_round(struct request *requests, size_t count) {
    for (size_t i = 0; i < count; i++)
        deliver(&requests[i]);
    rig_settle();
    uint64_t start = read_clock();
    rig_run(rig);
    uint64_t time = read_clock() - start;
    if (rig->doorbell_count != count)
        errx(EXIT_FAILURE, "%zu requests got %u doorbells", count, rig->doorbell_count);
    for (size_t i = 0; i < count; i++)
        verify(&requests[i], rig->doorbells[i]);
    rig->doorbell_count = 0;
    return time;
}

static uint64_t min(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t preload(void) {
    struct request requests[MAX_ROUND];
    uint64_t time = 0;
    for (uint64_t key = 0; key < options.keys;) {
        size_t count = min(MAX_ROUND, options.keys - key);
        for (size_t i = 0; i < count; i++)
            requests[i] = (struct request){.key = key++, .set = true};
        time += serve_round(requests, count);
    }
    return time;
}

static void measure(uint64_t preload_time) {
    // The transmit ring must hold a round's replies.
    size_t cells = kw_tx_cells_for(REPLY_OVERHEAD + MAX_KEY + options.value_size);
    size_t count = min(options.burst, rig->device.tx_cells / cells);
    struct request requests[MAX_ROUND];
    uint64_t time = 0, served = 0;
    rig->ring_doorbells = 0;
    for (uint64_t end = kw_now() + options.milliseconds * KW_MILLISECOND; !served || kw_now() < end;
         served += count) {
        for (size_t i = 0; i < count; i++)
            requests[i] = (struct request){.key = random_below(options.keys),
                                           .set = random_below(100) < options.sets};
        time += serve_round(requests, count);
    }
    printf("{\"ns_per_request\": %.1f, \"requests\": %" PRIu64 ", \"keys\": %" PRIu64
           ", \"value_size\": %" PRIu64 ", \"sets_percent\": %" PRIu64 ", \"megabytes\": %" PRIu64
           ", \"burst\": %zu, \"doorbells_per_request\": %.3f, \"ns_per_preload_set\": %.1f}\n",
           (double)time / (double)served, served, options.keys, options.value_size, options.sets,
           options.megabytes, count, 1 + (double)rig->ring_doorbells / (double)served,
           (double)preload_time / (double)options.keys);
}

static const struct flag {
    const char *name, *help;
    uint64_t *value, least, most;
} flags[] = {
    {"keys", "how many keys are stored and asked for", &options.keys, 1, 1000000000},
    {"value-size", "in bytes", &options.value_size, 0, MAX_VALUE},
    {"sets", "the percentage of requests that are sets", &options.sets, 0, 100},
    {"megabytes", "the cache's -m; 0 for just enough", &options.megabytes, 0, MB},
    {"burst", "requests that arrive together", &options.burst, 1, MAX_ROUND},
    {"milliseconds", "how long to run, the card's part included", &options.milliseconds, 1,
     3600000},
};
enum { FLAG_COUNT = sizeof flags / sizeof *flags, EXIT_USAGE = 2 };

static void parse_flags(int argc, char **argv) {
    struct option known[FLAG_COUNT + 2] = {[FLAG_COUNT] = {"help", no_argument, NULL, 'h'}};
    for (int i = 0; i < FLAG_COUNT; i++)
        known[i] = (struct option){flags[i].name, required_argument, NULL, i};
    for (int found; (found = getopt_long(argc, argv, "h", known, NULL)) >= 0;) {
        if (found >= FLAG_COUNT) {
            for (const struct flag *flag = flags; flag < flags + FLAG_COUNT; flag++)
                fprintf(found == 'h' ? stdout : stderr, "  --%-13s %s (%" PRIu64 ")\n", flag->name,
                        flag->help, *flag->value);
            exit(found == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
        }
        const struct flag *flag = &flags[found];
        if (!number_parse((const uint8_t *)optarg, strlen(optarg), flag->most, flag->value) ||
            *flag->value < flag->least)
            errx(EXIT_USAGE, "--%s needs a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                 flag->name, flag->least, flag->most, optarg);
    }
    if (optind < argc)
        errx(EXIT_USAGE, "unexpected argument '%s'", argv[optind]);
}

int main(int argc, char **argv) {
    parse_flags(argc, argv);
    // Eviction needs a gateway for its tasks, and would turn hits into misses.
    uint64_t needed =
        options.keys * (ITEM_OVERHEAD + MAX_KEY + options.value_size) * 9 / 8 / MB + 1;
    if (options.megabytes == 0)
        options.megabytes = needed;
    if (options.megabytes < needed)
        errx(EXIT_USAGE, "these items need --megabytes %" PRIu64 " or more", needed);
    for (unsigned i = 0; i < TAGS; i++) {
        uint64_t other = random_below(i + 1);
        tags[i] = tags[other];
        tags[other] = (uint16_t)i;
    }
    struct cache cache = {
        .settings = {.memory_limit = options.megabytes * MB, .max_value_size = MAX_VALUE}};
    const struct kw_app app = app_describe(&cache);
    rig = rig_open(&app, KW_ABI_MAX_DEPTH);
    measure(preload());
    rig_close(rig);
    app_free(&cache);
    return EXIT_SUCCESS;
}
