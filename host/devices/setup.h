// The steps of opening a device that the card's driver and the software card share.
#pragma once

#include "devices/image.h"
#include "devices/platform.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    KW_AREA_SLOTS,
    KW_AREA_SLOW_SLOTS,
    KW_AREA_RINGS,
    KW_AREA_TX_RINGS,
    KW_AREA_TX_STATUS,
    KW_AREA_SNAPSHOTS,
    KW_AREAS,
};

// From the registers of those names.
void kw_device_set_geometry(struct kw_device *device, uint32_t units_word, uint32_t tags_word,
                            uint32_t partitions_word, uint32_t buffers_word);
void kw_device_set_default_geometry(struct kw_device *device);
bool kw_device_check_config(const struct kw_device *device, const struct kw_device_config *config,
                            struct kw_error *error);
// Sizes each area in whole pages, and returns their total.
size_t kw_device_size_areas(const struct kw_device *device, struct kw_area areas[KW_AREAS]);
// Fills in device->interrupts. The caller closes them, even after a failure.
bool kw_device_open_interrupts(struct kw_device *device, unsigned workers, struct kw_error *error);
void kw_device_set_classes(struct kw_device *device, const struct kw_image *image);

// The MAC address that a card with this configuration answers to.
void kw_card_mac(const struct kw_device_config *config, uint8_t mac[6]);

#ifdef __cplusplus
}
#endif
