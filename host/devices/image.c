#include "devices/image.h"

#include "net/crc32c.h"

struct kw_abi_image_class kw_image_class(const struct kw_image *image, unsigned index) {
    uint64_t words[KW_ABI_IMAGE_CLASS_BYTES / sizeof(uint64_t)];
    memcpy(words, image->body + index * sizeof words, sizeof words);
    return kw_abi_image_class_unpack(words);
}

struct kw_abi_rule kw_image_rule(const struct kw_image *image, unsigned index) {
    const uint8_t *rules = image->body + image->classes * KW_ABI_IMAGE_CLASS_BYTES;
    uint64_t words[KW_ABI_RULE_BYTES / sizeof(uint64_t)];
    memcpy(words, rules + index * sizeof words, sizeof words);
    return kw_abi_rule_unpack(words);
}

struct kw_abi_rule kw_image_rule_on_port(const struct kw_image *image, unsigned index,
                                         uint16_t udp_port) {
    struct kw_abi_rule rule = kw_image_rule(image, index);
    if (rule.service_port) {
        rule.port = udp_port;
        rule.valid = rule.valid && udp_port != 0;
    }
    return rule;
}

static bool check_tables(const struct kw_image *image, struct kw_error *error) {
    if (image->classes == 0)
        return kw_error_set(error, "the firmware image has no class");
    for (unsigned i = 0; i < image->classes; i++) {
        if (kw_image_class(image, i).slo_ns == 0)
            return kw_error_set(error, "class %u of the firmware image has an SLO of 0", i);
    }
    for (unsigned i = 0; i < image->rules; i++) {
        struct kw_abi_rule rule = kw_image_rule(image, i);
        if (rule.class_id >= image->classes)
            return kw_error_set(error,
                                "rule %u of the firmware image names class %u, but the last is %u",
                                i, rule.class_id, image->classes - 1);
        if (rule.access >= KW_ABI_ACCESS_COUNT)
            return kw_error_set(error, "rule %u of the firmware image has the unknown access %u", i,
                                rule.access);
    }
    return true;
}

bool kw_image_parse(struct kw_image *image, const void *data, size_t size, unsigned max_classes,
                    unsigned max_rules, struct kw_error *error) {
    uint64_t words[KW_ABI_IMAGE_HEADER_BYTES / sizeof(uint64_t)];
    if (size < sizeof words)
        return kw_error_set(error, "the firmware image has %zu bytes, too few for its header",
                            size);
    memcpy(words, data, sizeof words);
    struct kw_abi_image_header header = kw_abi_image_header_unpack(words);
    if (header.magic != KW_ABI_IMAGE_MAGIC)
        return kw_error_set(error, "the firmware is not a compiled image: its magic is not KWFW");
    if (header.version != KW_ABI_IMAGE_VERSION)
        return kw_error_set(error, "the firmware image has version %u, but this host knows %u",
                            header.version, KW_ABI_IMAGE_VERSION);

    *image = (struct kw_image){header.classes, header.rules, (const uint8_t *)data + sizeof words};
    size_t body_size = image->classes * KW_ABI_IMAGE_CLASS_BYTES + image->rules * KW_ABI_RULE_BYTES;
    if (size != sizeof words + body_size)
        return kw_error_set(error, "the firmware image has %zu bytes, but its header implies %zu",
                            size, sizeof words + body_size);
    if (kw_crc32c(image->body, body_size) != header.crc)
        return kw_error_set(error, "the firmware image is corrupt: its CRC does not match");
    if (image->classes > max_classes)
        return kw_error_set(error, "the firmware image has %u classes, but the device holds %u",
                            image->classes, max_classes);
    if (image->rules > max_rules)
        return kw_error_set(error, "the firmware image has %u rules, but the device holds %u",
                            image->rules, max_rules);
    return check_tables(image, error);
}
