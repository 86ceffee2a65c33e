// The Internet checksum (RFC 1071), and the big-endian fields that it sums.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint16_t kw_load16(const uint8_t *at) {
    return (uint16_t)(at[0] << 8 | at[1]);
}

static inline void kw_store16(uint8_t *at, uint16_t value) {
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

static inline uint16_t kw_ones_fold(uint64_t sum) {
    uint32_t half = (uint32_t)((sum + (sum << 32 | sum >> 32)) >> 32);
    return (uint16_t)((half + (half << 16 | half >> 16)) >> 16);
}

// Adds `bytes` to a ones' complement sum. Bytes that hold a right checksum sum to 0xFFFF.
static inline uint16_t kw_ones_sum(uint64_t sum, const uint8_t *bytes, size_t size) {
    // Little-endian words give the same sum with its bytes swapped.
    uint64_t swapped = 0, word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        swapped += (word >> 32) + (uint32_t)word;
    }
    for (; size >= 2; bytes += 2, size -= 2)
        swapped += (unsigned)(bytes[0] | bytes[1] << 8);
    if (size > 0)
        swapped += bytes[0];
    return kw_ones_fold(sum + __builtin_bswap16(kw_ones_fold(swapped)));
}

// Stores at `field` the checksum of all `size` bytes. The field counts too: it holds the
// pseudo-header's sum, or 0.
static inline void kw_checksum_finish(uint8_t *bytes, size_t size, size_t field) {
    uint16_t checksum = (uint16_t)~kw_ones_sum(0, bytes, size);
    // The two are equal in ones' complement, but to UDP 0 means that there is no checksum.
    kw_store16(bytes + field, checksum ? checksum : UINT16_MAX);
}
