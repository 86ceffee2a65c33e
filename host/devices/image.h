// A firmware image, checked and read in place.
#pragma once

#include "base/error.h"
#include "kw_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

struct kw_image {
    unsigned classes, rules;
    const uint8_t *body;
};

// Checks the whole image, and that it fits a device with that many classes and rules.
bool kw_image_parse(struct kw_image *image, const void *data, size_t size, unsigned max_classes,
                    unsigned max_rules, struct kw_error *error);

struct kw_abi_image_class kw_image_class(const struct kw_image *image, unsigned index);
struct kw_abi_rule kw_image_rule(const struct kw_image *image, unsigned index);
// The rule as a server on that UDP port loads it. With port 0, a service rule is not valid.
struct kw_abi_rule kw_image_rule_on_port(const struct kw_image *image, unsigned index,
                                         uint16_t udp_port);

#ifdef __cplusplus
}
#endif
