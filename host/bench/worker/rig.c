#include "bench/worker/rig.h"

#include <err.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <sys/mman.h>

#include "base/list.h"
#include "net/checksum.h"
#include "runtime/metrics/hot.h"

#define HUGE_PAGE ((size_t)2 << 20)
#define RING_ENTRIES (KW_ABI_DEFAULT_WIRE_TAGS + KW_ABI_DEFAULT_HOST_TAGS)
#define SLOTS_BYTES ((size_t)KW_ABI_DEFAULT_WIRE_TAGS * KW_ABI_SLOT_BYTES)
#define RING_BYTES ((size_t)RING_ENTRIES * KW_ABI_RING_ENTRY_BYTES)
#define TX_BYTES ((size_t)KW_ABI_DEFAULT_TX_CELLS * KW_ABI_CELL_BYTES)

#if defined(__x86_64__)
#include <immintrin.h>

static void uncache_line(const uint8_t *line) {
    _mm_clflush(line);
}
#elif defined(__aarch64__)
static void uncache_line(const uint8_t *line) {
    __asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
}
#else
static void uncache_line(const uint8_t *line) {
    (void)line;
    errx(EXIT_FAILURE, "the stand-in card cannot flush this processor's caches");
}
#endif

static void uncache(const uint8_t *start, size_t size) {
    for (size_t at = 0; at < size; at += KW_CACHE_LINE)
        uncache_line(start + at);
}

void rig_settle(void) {
    atomic_thread_fence(memory_order_seq_cst);
}

static void keep_tag_doorbell(struct kw_device *device, uint64_t doorbell) {
    struct rig *rig = KW_CONTAINER(device, struct rig, device);
    if (rig->doorbell_count == RIG_MAX_DOORBELLS)
        errx(EXIT_FAILURE, "the worker rang more doorbells than there are tags");
    rig->doorbells[rig->doorbell_count++] = doorbell;
}

static void keep_ring_doorbell(struct kw_device *device, uint64_t doorbell) {
    struct rig *rig = KW_CONTAINER(device, struct rig, device);
    struct kw_abi_ring_doorbell fields = kw_abi_ring_doorbell_unpack(doorbell);
    if (fields.op == KW_ABI_RING_OP_TRANSMIT)
        rig->tx_rung = fields.index;
    rig->ring_doorbells++;
}

// In huge pages if the kernel will give them, as a card's memory always is.
static void open_device(struct rig *rig) {
    static const struct kw_device_ops ops = {.tag_doorbell = keep_tag_doorbell,
                                             .ring_doorbell = keep_ring_doorbell};
    rig->memory_size = SLOTS_BYTES + HUGE_PAGE;
    rig->memory = aligned_alloc(HUGE_PAGE, rig->memory_size);
    if (!rig->memory)
        err(EXIT_FAILURE, "cannot allocate the card's memory");
    madvise(rig->memory, rig->memory_size, MADV_HUGEPAGE);
    memset(rig->memory, 0, rig->memory_size);
    rig->no_interrupt = -1;
    rig->device = (struct kw_device){
        .ops = &ops,
        .partitions = KW_ABI_DEFAULT_PARTITIONS,
        .classes = KW_ABI_DEFAULT_CLASSES,
        .wire_tags = KW_ABI_DEFAULT_WIRE_TAGS,
        .host_tags = KW_ABI_DEFAULT_HOST_TAGS,
        .ring_entries = RING_ENTRIES,
        .tx_cells = KW_ABI_DEFAULT_TX_CELLS,
        .slots = rig->memory,
        .rings = rig->memory + SLOTS_BYTES,
        .tx_rings = rig->memory + SLOTS_BYTES + RING_BYTES,
        .tx_status = rig->memory + SLOTS_BYTES + RING_BYTES + TX_BYTES,
        .interrupts = &rig->no_interrupt,
    };
}

struct rig *rig_open(const struct kw_app *app, unsigned depth) {
    struct rig *rig = kw_allocate_lines(sizeof *rig);
    struct kw_config *config = kw_config_new();
    if (!rig || !config)
        err(EXIT_FAILURE, "cannot allocate the rig");
    config->threads = 1;
    open_device(rig);
    struct kw_server *server = &rig->server;
    server->app = *app;
    server->config = config;
    server->device = &rig->device;
    server->by_key = true;
    server->depth = depth;
    server->wire_requests = calloc(rig->device.wire_tags, sizeof *server->wire_requests);
    server->hot = kw_hot_new(rig->device.partitions);
    rig->worker = kw_worker_new(server, 0);
    if (!server->wire_requests || !server->hot || !rig->worker)
        err(EXIT_FAILURE, "cannot allocate the worker");
    if (!app->init(app->context, server) || !kw_worker_init_app(rig->worker))
        errx(EXIT_FAILURE, "%s", server->failure.message);
    return rig;
}

void rig_close(struct rig *rig) {
    for (unsigned tag = 0; tag < rig->device.wire_tags; tag++)
        kw_request_free(&rig->server.wire_requests[tag].request);
    free(rig->server.wire_requests);
    kw_hot_free(rig->server.hot);
    kw_worker_free(rig->worker);
    kw_bundle_free(&rig->server.handover.kept);
    kw_config_free((struct kw_config *)rig->server.config);
    free(rig->memory);
    free(rig);
}

void rig_grant(struct rig *rig, struct kw_abi_ring_entry entry) {
    size_t offset = (size_t)(rig->produced % RING_ENTRIES) * KW_ABI_RING_ENTRY_BYTES;
    entry.phase = (rig->produced++ & RING_ENTRIES) == 0;
    kw_abi_ring_entry_pack((uint64_t *)(rig->device.rings + offset), entry);
    uncache_line(rig->device.rings + offset);
}

struct kw_abi_ring_entry rig_deliver(struct rig *rig, uint16_t tag, struct kw_claim claim,
                                     const struct kw_udp_frame *frame) {
    uint8_t *slot = kw_slot(&rig->device, tag);
    size_t size = kw_udp_frame_build(slot, KW_ABI_SLOT_BYTES, frame);
    if (size == 0)
        errx(EXIT_FAILURE, "a request does not fit a slot");
    uncache(slot, size);
    struct kw_abi_ring_entry entry = {
        .tag = tag,
        .generation = (uint16_t)(rig->produced % (1U << KW_ABI_RING_ENTRY_GENERATION_BITS)),
        .class_id = claim.class_id,
        .partition = claim.partition,
        .access = claim.access,
        .suspendable = claim.suspendable,
        .payload_length = (uint16_t)frame->payload_size,
        .payload_offset = (uint8_t)(size - frame->payload_size),
    };
    rig_grant(rig, entry);
    return entry;
}

void rig_run(struct rig *rig) {
    struct kw_engine *engine = kw_worker_engine(rig->worker);
    while (engine->poll(engine))
        continue;
}

bool rig_take_reply(struct rig *rig, struct kw_udp_frame *reply, uint8_t bytes[KW_ABI_SLOT_BYTES]) {
    if (rig->tx_consumed == rig->tx_rung)
        return false;
    const uint8_t *cells = rig->device.tx_rings;
    size_t start = (size_t)rig->tx_consumed * KW_ABI_CELL_BYTES % TX_BYTES;
    struct kw_abi_tx_header header = kw_abi_tx_header_unpack(*(const uint64_t *)(cells + start));
    if (header.length > KW_ABI_SLOT_BYTES || header.checksum != KW_ABI_CHECKSUM_UDP4 || header.vlan)
        errx(EXIT_FAILURE, "a reply has the wrong transmit header");
    for (size_t i = 0; i < header.length; i++)
        bytes[i] = cells[(start + KW_ABI_TX_HEADER_BYTES + i) % TX_BYTES];
    for (uint32_t i = kw_tx_cells_for(header.length); i > 0; i--)
        uncache_line(cells + (size_t)rig->tx_consumed++ * KW_ABI_CELL_BYTES % TX_BYTES);
    *(uint64_t *)rig->device.tx_status =
        kw_abi_tx_status_pack((struct kw_abi_tx_status){rig->tx_consumed});
    uncache_line(rig->device.tx_status);

    uint8_t *ip = bytes + ETH_HLEN;
    kw_store16(ip + offsetof(struct iphdr, check),
               (uint16_t)~kw_ones_sum(0, ip, sizeof(struct iphdr)));
    if (!kw_udp_frame_parse(reply, bytes, header.length))
        errx(EXIT_FAILURE, "a reply is not a UDP datagram");
    return true;
}
