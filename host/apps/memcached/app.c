#include "app.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

#include "options.h"
#include "protocol.h"
#include "room.h"

extern const unsigned char memcached_firmware[];
extern const size_t memcached_firmware_size;

// A datagram starts with four big-endian 16-bit fields.
enum { UDP_ID = 0, UDP_SEQUENCE = 2, UDP_COUNT = 4, UDP_RESERVED = 6, UDP_HEADER = 8 };
enum { UDP_MAX_SIZE = 1400 };

static void put_16(uint8_t *out, size_t value) {
    out[0] = (uint8_t)(value >> 8);
    out[1] = (uint8_t)value;
}

static bool is_whole_request(const uint8_t *header) {
    return header[UDP_COUNT] == 0 && header[UDP_COUNT + 1] == 1;
}

static void write_reply_header(uint8_t *out, const uint8_t *request_header, size_t index,
                               size_t count) {
    memcpy(out + UDP_ID, request_header + UDP_ID, 2);
    put_16(out + UDP_SEQUENCE, index);
    put_16(out + UDP_COUNT, count);
    put_16(out + UDP_RESERVED, 0);
}

static bool init(void *context, struct kw_server *server) {
    struct cache *cache = context;
    cache->server = server;
    uint64_t limit = cache->settings.memory_limit;
    int inherited = kw_inherited_file(server);
    cache->store = inherited < 0 ? store_create(limit, kw_partition_count(server))
                                 : store_adopt(inherited, limit, kw_partition_count(server));
    if (!cache->store && inherited >= 0 && errno == EINVAL) {
        kw_fail(server, "its memory-limit is not that of the server's cache");
        return false;
    }
    if (!cache->store || !stats_init(&cache->stats, kw_worker_count(server))) {
        kw_fail(server, "cannot allocate the cache: %s", strerror(errno));
        app_free(cache);
        return false;
    }
    kw_keep_file(server, store_file(cache->store));
    cache->started = store_now(cache->store);
    return true;
}

static void *init_worker(void *context, unsigned worker) {
    return &((struct cache *)context)->stats.workers[worker];
}

static bool frame(void *context, const struct kw_input *input, struct kw_frame *out) {
    return protocol_frame(context, input, out);
}

__attribute__((flatten)) static size_t prefetch(void *context, struct kw_request *request,
                                                const void **wanted) {
    const struct cache *cache = context;
    struct store_search *search = kw_request_hint(request);
    return search->link ? store_advance_search(cache->store, search, wanted)
                        : protocol_prefetch(cache, request, wanted);
}

static void handle(void *context, struct kw_request *request) {
    protocol_handle(context, request);
}

static void tick(void *context) {
    room_tick(context);
    // malloc would keep the pages of a burst's buffers for good. No item is on its heap.
    malloc_trim(0);
}

static void finish(void *context) {
    app_free(context);
}

struct kw_app app_describe(struct cache *cache) {
    return (struct kw_app){
        .name = PROGRAM,
        .context = cache,
        .firmware = memcached_firmware,
        .firmware_size = memcached_firmware_size,
        .max_request_size = protocol_max_request_size(&cache->settings),
        .datagram = {UDP_HEADER, UDP_MAX_SIZE, is_whole_request, write_reply_header},
        .refusal = "ERROR Too many open connections\r\n",
        .init = init,
        .init_worker = init_worker,
        .frame = frame,
        .handle = handle,
        .tick = tick,
        .finish = finish,
        .allows_key_order = true,
        .prefetch = prefetch,
        .upgrade_format = STORE_FORMAT * 100 + PROTOCOL_FORMAT,
    };
}

void app_free(struct cache *cache) {
    stats_free(&cache->stats);
    if (cache->store)
        store_destroy(cache->store);
}
