#include "devices/card.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/handover.h"
#include "devices/card_inspection.h"
#include "devices/image.h"
#include "devices/link.h"
#include "devices/setup.h"

// A poll takes at least one of the card's cycles, and a reset takes about one for each tag.
#define READY_POLLS (1U << 20)
#define INTERRUPT "interrupt"
#define MAX_RINGS (1U << KW_ABI_RING_DOORBELL_RING_BITS)

struct card {
    struct kw_device device;
    struct kw_device_ops ops;
    struct kw_platform *platform;
    unsigned rules;
    struct kw_device_config config; // an heir loads these two later
    struct kw_image image;
    bool enabled;
    int interrupts[MAX_RINGS];
    pthread_mutex_t counter_lock; // the latch and counter_select serve one reader at a time
};

static struct card *card_of(struct kw_device *device) {
    return (struct card *)device;
}

struct kw_platform *kw_card_platform(struct kw_device *device) {
    return card_of(device)->platform;
}

static uint32_t get(struct card *card, uint32_t offset) {
    return kw_platform_read(card->platform, offset);
}

static void set(struct card *card, uint32_t offset, uint32_t value) {
    kw_platform_write(card->platform, offset, value);
}

// ---- Bring-up ----

static bool is_inherited(const struct card *card) {
    return kw_is_heir(card->platform->handover);
}

bool kw_card_identify(struct kw_platform *platform, struct kw_error *error) {
    uint32_t identity = kw_platform_read(platform, KW_REG_IDENTITY);
    if (identity == UINT32_MAX) {
        kw_error_set(error, "the card reads as all ones: it has left the bus, as after it is "
                            "reprogrammed or overheats");
        return kw_error_remedy(error, "check its airflow, then: sudo reboot");
    }
    if (identity != KW_REG_IDENTITY_RESET) {
        kw_error_set(error, "the device is not a Keyway card: its identity is 0x%08x", identity);
        return kw_error_remedy(error, KW_PROGRAM_CARD);
    }
    uint32_t version = kw_platform_read(platform, KW_REG_VERSION);
    if (version == KW_REG_VERSION_RESET)
        return true;
    kw_error_set(error, "the card has ABI version %u, but this host knows version %u", version,
                 KW_REG_VERSION_RESET);
    return kw_error_remedy(
        error, "in this host's checkout: make bitstream BOARD=<board> && " KW_PROGRAM_CARD);
}

static bool is_power_of_two(unsigned value) {
    return value != 0 && (value & (value - 1)) == 0;
}

static bool read_geometry(struct card *card, struct kw_error *error) {
    struct kw_device *device = &card->device;
    uint32_t units = get(card, KW_REG_UNITS);
    card->rules = kw_reg_units_unpack(units).rules;
    kw_device_set_geometry(device, units, get(card, KW_REG_TAGS), get(card, KW_REG_PARTITIONS),
                           get(card, KW_REG_BUFFERS));
    if (device->classes > KW_MAX_CLASSES)
        return kw_error_set(error, "the card reports %u classes, but a doorbell can name only %u",
                            device->classes, KW_MAX_CLASSES);
    if (!is_power_of_two(device->partitions) || !is_power_of_two(device->slow_slots) ||
        !is_power_of_two(device->tx_cells))
        return kw_error_set(error,
                            "the card reports %u partitions, %u slow slots and %u transmit cells, "
                            "but each must be a power of two",
                            device->partitions, device->slow_slots, device->tx_cells);
    return true;
}

static bool await_ready(struct kw_platform *platform) {
    for (unsigned poll = 0; poll < READY_POLLS; poll++) {
        if (kw_reg_status_unpack(kw_platform_read(platform, KW_REG_STATUS)).ready)
            return true;
    }
    return false;
}

bool kw_card_restart(struct kw_platform *platform, struct kw_error *error) {
    // Nothing may be written while an earlier reset is still under way.
    if (await_ready(platform)) {
        kw_platform_write(platform, KW_REG_CONTROL,
                          kw_reg_control_pack((struct kw_reg_control){.restart = true}));
        if (await_ready(platform))
            return true;
    }
    kw_error_set(error, "the card did not finish its reset");
    return kw_error_remedy(error, "load it again: " KW_PROGRAM_CARD);
}

size_t kw_card_default_memory(void) {
    struct kw_device device = {0};
    struct kw_area areas[KW_AREAS];
    kw_device_set_default_geometry(&device);
    return kw_device_size_areas(&device, areas);
}

static uint8_t *give_area(struct card *card, struct kw_area area, uint32_t low, uint32_t high) {
    if (!is_inherited(card)) {
        set(card, low, (uint32_t)area.bus_address);
        set(card, high, (uint32_t)(area.bus_address >> 32));
    }
    return area.memory;
}

static bool add_areas(struct card *card, struct kw_error *error) {
    struct kw_device *device = &card->device;
    struct kw_area areas[KW_AREAS];
    kw_device_size_areas(device, areas);
    if (!card->platform->ops->start_dma(card->platform, areas, KW_AREAS, error))
        return false;
    device->slots = give_area(card, areas[KW_AREA_SLOTS], KW_REG_SLOTS_LOW, KW_REG_SLOTS_HIGH);
    device->slow_slot_memory =
        give_area(card, areas[KW_AREA_SLOW_SLOTS], KW_REG_SLOW_SLOTS_LOW, KW_REG_SLOW_SLOTS_HIGH);
    device->rings = give_area(card, areas[KW_AREA_RINGS], KW_REG_RINGS_LOW, KW_REG_RINGS_HIGH);
    device->tx_rings =
        give_area(card, areas[KW_AREA_TX_RINGS], KW_REG_TX_RINGS_LOW, KW_REG_TX_RINGS_HIGH);
    device->tx_status =
        give_area(card, areas[KW_AREA_TX_STATUS], KW_REG_TX_STATUS_LOW, KW_REG_TX_STATUS_HIGH);
    device->snapshots =
        give_area(card, areas[KW_AREA_SNAPSHOTS], KW_REG_SNAPSHOTS_LOW, KW_REG_SNAPSHOTS_HIGH);
    return true;
}

static bool inherit_interrupts(struct card *card, unsigned workers, struct kw_error *error) {
    struct kw_handover *handover = card->platform->handover;
    for (unsigned ring = 0; ring < workers; ring++)
        card->interrupts[ring] = kw_inherit(handover, INTERRUPT);
    card->interrupts[card->device.slow_ring] = kw_inherit(handover, INTERRUPT);
    return card->interrupts[card->device.slow_ring] >= 0 ||
           kw_error_set(error, "it has %u workers, and the server has fewer", workers);
}

static bool add_interrupts(struct card *card, unsigned workers, struct kw_error *error) {
    struct kw_platform *platform = card->platform;
    unsigned rings = card->device.slow_ring + 1;
    bool added =
        is_inherited(card)
            ? inherit_interrupts(card, workers, error)
            : kw_device_open_interrupts(&card->device, workers, error) &&
                  platform->ops->route_interrupts(platform, card->interrupts, rings, error);
    for (unsigned ring = 0; added && ring < rings; ring++)
        if (card->interrupts[ring] >= 0)
            kw_keep(platform->handover, INTERRUPT, card->interrupts[ring]);
    return added;
}

// A card with no address claims no frame.
static void divert(struct kw_device *device, bool on) {
    const struct kw_device_config *config = &card_of(device)->config;
    struct kw_reg_families families = {
        .ipv4 = !on && config->ipv4.s_addr != INADDR_ANY,
        .ipv6 = !on && !IN6_IS_ADDR_UNSPECIFIED(&config->ipv6),
    };
    set(card_of(device), KW_REG_FAMILIES, kw_reg_families_pack(families));
}

static void set_addresses(struct card *card, const struct kw_device_config *config) {
    uint32_t mac[2] = {0};
    memcpy(mac, card->device.mac, sizeof card->device.mac);
    set(card, KW_REG_MAC_LOW, mac[0]);
    set(card, KW_REG_MAC_HIGH, mac[1]);
    set(card, KW_REG_IPV4, config->ipv4.s_addr);
    for (uint32_t i = 0; i < sizeof config->ipv6 / sizeof(uint32_t); i++)
        set(card, KW_REG_IPV6 + i * sizeof(uint32_t), config->ipv6.s6_addr32[i]);
}

static void set_class(struct kw_device *device, struct kw_reg_set_class command) {
    set(card_of(device), KW_REG_SET_CLASS, kw_reg_set_class_pack(command));
}

static void load_classes(struct card *card) {
    struct kw_device *device = &card->device;
    for (unsigned i = 0; i < device->classes; i++)
        set_class(device, kw_class_command(device->class_settings, device->classes, i));
}

// After a restart, there is no need to write what that has left.
static void load_rules(struct card *card, bool restarted) {
    for (unsigned i = 0; i < card->rules; i++) {
        struct kw_abi_rule rule = {0};
        if (i < card->image.rules)
            rule = kw_image_rule_on_port(&card->image, i, card->config.udp_port);
        if (!rule.valid && restarted)
            continue;
        uint64_t words[KW_ABI_RULE_BYTES / sizeof(uint64_t)];
        kw_abi_rule_pack(words, rule);
        for (size_t word = 0; word < sizeof words / sizeof *words; word++) {
            set(card, KW_REG_RULE_WORD, (uint32_t)words[word]);
            set(card, KW_REG_RULE_WORD, (uint32_t)(words[word] >> 32));
        }
        set(card, KW_REG_SET_RULE, kw_reg_set_rule_pack((struct kw_reg_set_rule){(uint8_t)i}));
    }
}

static void set_depth(struct kw_device *device, unsigned depth) {
    set(card_of(device), KW_REG_DEPTH, kw_reg_depth_pack((struct kw_reg_depth){(uint8_t)depth}));
}

static void set_home(struct kw_device *device, unsigned partition, unsigned worker) {
    struct kw_reg_set_home home = {(uint16_t)partition, (uint8_t)worker};
    set(card_of(device), KW_REG_SET_HOME, kw_reg_set_home_pack(home));
}

static void set_worker(struct kw_device *device, unsigned worker, bool active) {
    struct kw_reg_set_worker command = {.worker = (uint8_t)worker, .active = active};
    set(card_of(device), KW_REG_SET_WORKER, kw_reg_set_worker_pack(command));
}

static void load_policy(struct card *card, enum kw_abi_policy policy) {
    set(card, KW_REG_POLICY, kw_reg_policy_pack((struct kw_reg_policy){(uint8_t)policy}));
}

static void set_workers(struct card *card, bool restarted) {
    const struct kw_device_config *config = &card->config;
    for (unsigned partition = 0; partition < card->device.partitions; partition++) {
        unsigned home = kw_first_home(partition, config->workers);
        if (home != 0 || !restarted)
            set_home(&card->device, partition, home);
    }
    load_policy(card, config->policy);
    set_depth(&card->device, config->depth);
    for (unsigned worker = 0; worker < config->workers; worker++)
        set_worker(&card->device, worker, true);
}

static void load_settings(struct card *card, bool restarted) {
    set_addresses(card, &card->config);
    load_classes(card);
    load_rules(card, restarted);
    set_workers(card, restarted);
    divert(&card->device, false);
    card->enabled = true;
}

static void take_over(struct kw_device *device) {
    load_settings(card_of(device), false);
}

static bool bring_up(struct card *card, const struct kw_device_config *config,
                     struct kw_error *error) {
    card->config = *config;
    if (!kw_card_identify(card->platform, error) || !read_geometry(card, error) ||
        !kw_device_check_config(&card->device, config, error) ||
        !kw_image_parse(&card->image, config->firmware, config->firmware_size, card->device.classes,
                        card->rules, error) ||
        !(is_inherited(card) || kw_card_restart(card->platform, error)) ||
        !add_areas(card, error) || !add_interrupts(card, config->workers, error))
        return false;
    kw_card_mac(config, card->device.mac);
    kw_device_set_classes(&card->device, &card->image);
    if (is_inherited(card))
        return true;
    load_settings(card, true);
    if (card->platform->has_link)
        kw_link_set(card->platform, config->rs_fec, KW_ABI_LOOPBACK_NONE);
    set(card, KW_REG_CONTROL, kw_reg_control_pack((struct kw_reg_control){.enable = true}));
    // Writes are posted: only a read shows that the card has taken them.
    if (!kw_reg_control_unpack(get(card, KW_REG_CONTROL)).enable)
        return kw_error_set(error, "the card did not become enabled");
    // A card that has left the bus meanwhile reads as ready and enabled.
    return kw_card_identify(card->platform, error);
}

// ---- The device's operations ----

static void tag_doorbell(struct kw_device *device, uint64_t doorbell) {
    struct kw_platform *platform = card_of(device)->platform;
    platform->ops->write64(platform, KW_ABI_TAG_DOORBELL_OFFSET, doorbell);
}

static void ring_doorbell(struct kw_device *device, uint64_t doorbell) {
    struct kw_platform *platform = card_of(device)->platform;
    platform->ops->write64(platform, KW_ABI_RING_DOORBELL_OFFSET, doorbell);
}

static void read_some_counters(struct kw_device *device, uint64_t wanted,
                               uint64_t counters[KW_ABI_COUNTER_ID_COUNT]) {
    struct card *card = card_of(device);
    pthread_mutex_lock(&card->counter_lock);
    for (uint64_t left = wanted; left; left &= left - 1) {
        unsigned id = (unsigned)__builtin_ctzll(left);
        struct kw_reg_counter_select select = {.id = (uint8_t)id, .latch = left == wanted};
        set(card, KW_REG_COUNTER_SELECT, kw_reg_counter_select_pack(select));
        counters[id] = get(card, KW_REG_COUNTER_LOW);
        counters[id] |= (uint64_t)get(card, KW_REG_COUNTER_HIGH) << 32;
    }
    pthread_mutex_unlock(&card->counter_lock);
}

static void read_counters(struct kw_device *device, uint64_t counters[KW_ABI_COUNTER_ID_COUNT]) {
    read_some_counters(device, (UINT64_C(1) << KW_ABI_COUNTER_ID_COUNT) - 1, counters);
}

static void take_snapshot(struct kw_device *device, uint32_t number) {
    set(card_of(device), KW_REG_TAKE_SNAPSHOT, number);
}

static void synchronise(struct kw_device *device) {
    get(card_of(device), KW_REG_STATUS);
}

static void set_policy(struct kw_device *device, enum kw_abi_policy policy) {
    load_policy(card_of(device), policy);
    synchronise(device);
}

static enum kw_offer offer(struct kw_device *device, const struct kw_datagram_route *route,
                           const void *payload, size_t size) {
    struct kw_platform *platform = card_of(device)->platform;
    return platform->loopback->offer(platform, &(struct kw_datagram){*route, payload, size});
}

static bool unwrap(struct kw_device *device, const uint8_t *frame, size_t size,
                   struct kw_datagram *datagram) {
    struct kw_platform *platform = card_of(device)->platform;
    return platform->loopback->unwrap(platform, frame, size, datagram);
}

static bool await_link(struct kw_device *device, struct kw_error *error) {
    return kw_link_await(card_of(device)->platform, KW_BRING_UP_NS, error);
}

static bool link_is_up(struct kw_device *device) {
    return kw_link_is_up(card_of(device)->platform);
}

static void link_stats(struct kw_device *device,
                       void (*visit)(void *arg, const char *name, uint64_t value), void *arg) {
    kw_link_stats(card_of(device)->platform, visit, arg);
}

static int numa_node(struct kw_device *device) {
    struct kw_platform *platform = card_of(device)->platform;
    return platform->ops->numa_node(platform);
}

static void close_card(struct kw_device *device) {
    struct card *card = card_of(device);
    struct kw_platform *platform = card->platform;
    // The restart ends all DMA. Should it fail, closing still keeps the card out of our memory.
    struct kw_error ignored;
    if (card->enabled && kw_is_owner(platform->handover))
        kw_card_restart(platform, &ignored);
    platform->ops->close(platform);
    for (unsigned ring = 0; ring < MAX_RINGS; ring++) {
        if (card->interrupts[ring] >= 0)
            close(card->interrupts[ring]);
    }
    pthread_mutex_destroy(&card->counter_lock);
    free(card);
}

struct kw_device *kw_card_open(struct kw_platform *platform, const struct kw_device_config *config,
                               struct kw_error *error) {
    struct card *card = calloc(1, sizeof *card);
    if (!card) {
        kw_error_errno(error, "cannot allocate the card's driver");
        platform->ops->close(platform);
        return NULL;
    }
    card->platform = platform;
    card->ops = (struct kw_device_ops){
        .tag_doorbell = tag_doorbell,
        .ring_doorbell = ring_doorbell,
        .read_counters = read_counters,
        .read_some_counters = read_some_counters,
        .offer = platform->loopback ? offer : NULL,
        .unwrap = platform->loopback ? unwrap : NULL,
        .set_depth = set_depth,
        .set_home = set_home,
        .set_worker = set_worker,
        .set_class = set_class,
        .set_policy = set_policy,
        .take_snapshot = take_snapshot,
        .divert = platform->loopback ? NULL : divert,
        .take_over = platform->handover ? take_over : NULL,
        .synchronise = synchronise,
        .await_link = platform->has_link ? await_link : NULL,
        .link_is_up = platform->has_link ? link_is_up : NULL,
        .link_stats = platform->has_link ? link_stats : NULL,
        .numa_node = platform->ops->numa_node ? numa_node : NULL,
        .close = close_card,
    };
    kw_card_add_inspection(&card->ops);
    card->device.ops = &card->ops;
    card->device.interrupts = card->interrupts;
    for (unsigned ring = 0; ring < MAX_RINGS; ring++)
        card->interrupts[ring] = -1;
    pthread_mutex_init(&card->counter_lock, NULL);
    if (bring_up(card, config, error))
        return &card->device;
    close_card(&card->device);
    return NULL;
}
