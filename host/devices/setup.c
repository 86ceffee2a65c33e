#include "devices/setup.h"

#include <sys/eventfd.h>

#include "devices/snapshot.h"
#include "net/crc32c.h"

#define PAGE_BYTES 4096U

void kw_device_set_geometry(struct kw_device *device, uint32_t units_word, uint32_t tags_word,
                            uint32_t partitions_word, uint32_t buffers_word) {
    struct kw_reg_units units = kw_reg_units_unpack(units_word);
    struct kw_reg_tags tags = kw_reg_tags_unpack(tags_word);
    struct kw_reg_buffers buffers = kw_reg_buffers_unpack(buffers_word);
    device->slow_ring = units.workers;
    device->classes = units.classes;
    device->partitions = kw_reg_partitions_unpack(partitions_word).value;
    device->wire_tags = tags.wire_tags;
    device->host_tags = tags.host_tags;
    device->slow_slots = buffers.slow_slots;
    device->tx_cells = buffers.tx_cells;
    device->ring_entries = 1;
    while (device->ring_entries < device->wire_tags + device->host_tags)
        device->ring_entries *= 2;
}

void kw_device_set_default_geometry(struct kw_device *device) {
    kw_device_set_geometry(device, KW_REG_UNITS_RESET, KW_REG_TAGS_RESET, KW_REG_PARTITIONS_RESET,
                           KW_REG_BUFFERS_RESET);
}

bool kw_device_check_config(const struct kw_device *device, const struct kw_device_config *config,
                            struct kw_error *error) {
    if (config->workers < 1 || config->workers > device->slow_ring)
        return kw_error_set(error, "the card takes 1 to %u workers, not %u", device->slow_ring,
                            config->workers);
    if (config->depth < 1 || config->depth > KW_ABI_MAX_DEPTH)
        return kw_error_set(error, "the card takes a depth of 1 to %u, not %u", KW_ABI_MAX_DEPTH,
                            config->depth);
    return true;
}

size_t kw_device_size_areas(const struct kw_device *device, struct kw_area areas[KW_AREAS]) {
    size_t rings = device->slow_ring + 1, total = 0;
    const size_t sizes[KW_AREAS] = {
        [KW_AREA_SLOTS] = (size_t)device->wire_tags * KW_ABI_SLOT_BYTES,
        [KW_AREA_SLOW_SLOTS] = (size_t)device->slow_slots * KW_ABI_SLOT_BYTES,
        [KW_AREA_RINGS] = rings * device->ring_entries * KW_ABI_RING_ENTRY_BYTES,
        [KW_AREA_TX_RINGS] = rings * device->tx_cells * KW_ABI_CELL_BYTES,
        [KW_AREA_TX_STATUS] = rings * KW_ABI_CELL_BYTES,
        [KW_AREA_SNAPSHOTS] = 2 * kw_snapshot_bytes(device),
    };
    for (unsigned i = 0; i < KW_AREAS; i++) {
        areas[i] = (struct kw_area){.size = (sizes[i] + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES};
        total += areas[i].size;
    }
    return total;
}

bool kw_device_open_interrupts(struct kw_device *device, unsigned workers, struct kw_error *error) {
    for (unsigned ring = 0; ring <= device->slow_ring; ring++) {
        if (ring >= workers && ring != device->slow_ring)
            continue;
        device->interrupts[ring] = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
        if (device->interrupts[ring] < 0)
            return kw_error_errno(error, "cannot make an eventfd for ring %u", ring);
    }
    return true;
}

void kw_device_set_classes(struct kw_device *device, const struct kw_image *image) {
    device->firmware_classes = image->classes;
    for (unsigned i = 0; i < device->classes; i++)
        device->class_settings[i] =
            kw_image_class(image, i < image->classes ? i : image->classes - 1);
}

void kw_card_mac(const struct kw_device_config *config, uint8_t mac[6]) {
    static const uint8_t none[sizeof config->mac];
    memcpy(mac, config->mac, sizeof none);
    if (memcmp(mac, none, sizeof none) != 0)
        return;
    // Locally administered, and the same at each start, so that neighbours' caches stay right.
    uint32_t hash = kw_crc32c(&config->ipv4, sizeof config->ipv4) ^
                    kw_crc32c(&config->ipv6, sizeof config->ipv6);
    mac[0] = 0x02;
    mac[1] = 'K';
    memcpy(&mac[2], &hash, sizeof hash);
}
