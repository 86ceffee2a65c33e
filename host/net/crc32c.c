#include "net/crc32c.h"

#include <string.h>

#define POLYNOMIAL 0x82F63B78U // bit-reversed
#define SHIFT(crc) ((crc) >> 1 ^ ((crc) % 2 * POLYNOMIAL))
#define NIBBLE(n) SHIFT(SHIFT(SHIFT(SHIFT(n))))
#define FOUR_NIBBLES(n) NIBBLE(n), NIBBLE((n) + 1), NIBBLE((n) + 2), NIBBLE((n) + 3)

uint32_t kw_crc32c_portable(const void *data, size_t size) {
    static const uint32_t table[16] = {FOUR_NIBBLES(0U), FOUR_NIBBLES(4U), FOUR_NIBBLES(8U),
                                       FOUR_NIBBLES(12U)};
    const uint8_t *bytes = data;
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        crc = crc >> 4 ^ table[crc % 16];
        crc = crc >> 4 ^ table[crc % 16];
    }
    return ~crc;
}

#ifdef __x86_64__
#include <nmmintrin.h>

__attribute__((target("sse4.2"))) static uint32_t crc32c_sse42(const uint8_t *bytes, size_t size) {
    uint64_t crc = UINT32_MAX, word;
    if (size < sizeof word) {
        for (size_t i = 0; i < size; i++)
            crc = _mm_crc32_u8((uint32_t)crc, bytes[i]);
        return ~(uint32_t)crc;
    }
    // The odd bytes go first and in one step, since a loop over them would be mispredicted. Leading
    // zeros leave a CRC of 0 alone, so the initial value is folded into the bytes instead.
    size_t odd = size % sizeof word;
    memcpy(&word, bytes, sizeof word);
    crc = _mm_crc32_u64(0, (word ^ crc) << 1 << (63 - 8 * odd)) ^ crc >> 8 * odd;
    for (size_t at = odd; at < size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        crc = _mm_crc32_u64(crc, word);
    }
    return ~(uint32_t)crc;
}
#endif

uint32_t kw_crc32c(const void *data, size_t size) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2"))
        return crc32c_sse42(data, size);
#endif
    return kw_crc32c_portable(data, size);
}
