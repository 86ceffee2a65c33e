// The driver of the Keyway core, whether that is simulated or on a PCIe card.
#pragma once

#include "devices/platform.h"
#include "devices/setup.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KW_PROGRAM_CARD "make program BOARD=<board>"

// Whether the card answers, and has this host's ABI. It changes nothing.
bool kw_card_identify(struct kw_platform *platform, struct kw_error *error);

// Ends the frames and transfers under way, and leaves the core as a reset does.
bool kw_card_restart(struct kw_platform *platform, struct kw_error *error);

// The DMA memory that a card of the default geometry needs.
size_t kw_card_default_memory(void);

// Checks, resets, configures and enables the card. It starts no thread and never sleeps.
// The platform is closed with the device, or at once on failure: null, with `error` set.
struct kw_device *kw_card_open(struct kw_platform *platform, const struct kw_device_config *config,
                               struct kw_error *error);

// The platform under a device that kw_card_open gave.
struct kw_platform *kw_card_platform(struct kw_device *device);

#ifdef __cplusplus
}
#endif
