// Opens and closes the software card, on any wire.
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "devices/setup.h"
#include "devices/soft/card.h"

static void close_card(struct kw_device *device) {
    struct kw_soft *card = kw_soft_of(device);
    if (card->wire)
        card->wire->close(card);
    for (unsigned ring = 0; ring < KW_SOFT_RINGS; ring++)
        if (card->interrupts[ring] >= 0)
            close(card->interrupts[ring]);
    if (card->wake_event >= 0)
        close(card->wake_event);
    if (device->slots)
        munmap(device->slots, card->memory_size);
    kw_scheduler_destroy(card->scheduler);
    free(card);
}

// A page becomes resident when it is first used, on the node of the thread that uses it.
static bool map_memory(struct kw_soft *card, struct kw_error *error) {
    struct kw_device *device = &card->device;
    struct kw_area areas[KW_AREAS];
    card->memory_size = kw_device_size_areas(device, areas);
    uint8_t *memory =
        mmap(NULL, card->memory_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return kw_error_errno(error, "cannot map the software card's memory");
    madvise(memory, card->memory_size, MADV_NOHUGEPAGE);
    uint8_t **bases[KW_AREAS] = {
        [KW_AREA_SLOTS] = &device->slots,         [KW_AREA_SLOW_SLOTS] = &device->slow_slot_memory,
        [KW_AREA_RINGS] = &device->rings,         [KW_AREA_TX_RINGS] = &device->tx_rings,
        [KW_AREA_TX_STATUS] = &device->tx_status, [KW_AREA_SNAPSHOTS] = &device->snapshots,
    };
    for (unsigned i = 0; i < KW_AREAS; memory += areas[i++].size)
        *bases[i] = memory;
    return true;
}

static bool create_scheduler(struct kw_soft *card, const struct kw_device_config *config,
                             struct kw_error *error) {
    const struct kw_device *device = &card->device;
    struct kw_scheduler *scheduler = kw_scheduler_create(kw_scheduler_default_geometry(), error);
    if (!scheduler)
        return false;
    card->scheduler = scheduler;
    card->policy = kw_policies[config->policy];
    card->depth = config->depth;
    kw_scheduler_set_policy(scheduler, card->policy);
    kw_scheduler_set_depth(scheduler, card->depth);
    for (unsigned i = 0; i < device->classes; i++)
        kw_scheduler_set_class(scheduler, i,
                               kw_class_weight(device->class_settings, device->classes, i),
                               device->class_settings[i].requeue_head);
    for (unsigned partition = 0; partition < device->partitions; partition++)
        kw_scheduler_set_home(scheduler, partition, kw_first_home(partition, config->workers));
    for (unsigned worker = 0; worker < config->workers; worker++)
        kw_scheduler_set_worker(scheduler, worker, true);
    return true;
}

static bool load_firmware(struct kw_soft *card, const struct kw_device_config *config,
                          struct kw_error *error) {
    struct kw_device *device = &card->device;
    struct kw_image image;
    if (!kw_image_parse(&image, config->firmware, config->firmware_size, device->classes,
                        KW_ABI_DEFAULT_RULES, error))
        return false;
    struct kw_parser_addresses addresses;
    memcpy(addresses.mac, device->mac, sizeof addresses.mac);
    memcpy(addresses.ipv4, &config->ipv4, sizeof addresses.ipv4);
    memcpy(addresses.ipv6, &config->ipv6, sizeof addresses.ipv6);
    kw_parser_load(&card->parser, &image, config->udp_port, &addresses, device->partitions);
    kw_device_set_classes(device, &image);
    return true;
}

struct kw_soft *kw_soft_new(const struct kw_device_config *config, const uint8_t mac[6],
                            struct kw_error *error) {
    struct kw_soft *card = kw_allocate_lines(sizeof *card);
    if (!card) {
        kw_error_errno(error, "cannot allocate the software card");
        return NULL;
    }
    struct kw_device *device = &card->device;
    kw_device_set_default_geometry(device);
    memcpy(device->mac, mac, sizeof device->mac);
    device->ops = &card->ops;
    device->interrupts = card->interrupts;
    for (unsigned ring = 0; ring < KW_SOFT_RINGS; ring++)
        card->interrupts[ring] = -1;
    kw_soft_add_core(&card->ops);
    card->ops.close = close_card;
    card->room = KW_SOFT_QUEUE;
    card->wake_event = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    kw_soft_init_engine(card);
    if ((card->wake_event >= 0 || kw_error_errno(error, "cannot make the card's eventfd")) &&
        kw_device_check_config(device, config, error) && load_firmware(card, config, error) &&
        create_scheduler(card, config, error) && map_memory(card, error) &&
        kw_device_open_interrupts(device, config->workers, error))
        return card;
    close_card(device);
    return NULL;
}
