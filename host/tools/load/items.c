#include "items.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define QUANTILES (1 << LOAD_QUANTILE_BITS)
#define KEY_DIGITS 16
#define USR_KEY_SIZE 20
#define USR_VALUE_SIZE 2

const char *const load_mix_names[] = {"plain", "etc", "usr", NULL};

double load_mix_get_share(enum load_mix mix) {
    static const double shares[] = {[LOAD_PLAIN] = 0.9, [LOAD_ETC] = 30.0 / 31, [LOAD_USR] = 0.998};
    return shares[mix];
}

// docs/load.md has the sources of these figures. Keys have a generalised extreme value
// distribution.
static double etc_key_size(double quantile) {
    const double location = 30.7984, scale = 8.20449, shape = 0.078688;
    return round(location + scale * (pow(-log(quantile), -shape) - 1) / shape);
}

// The smallest sizes have a chance each, and the rest a generalised Pareto distribution.
static double etc_value_size(double quantile) {
    static const double chances[] = {0.00536, 0.00047, 0.17820, 0.09239, 0.00018,
                                     0.02740, 0.00065, 0.00606, 0.00023, 0.00837,
                                     0.00837, 0.08989, 0.00092, 0.00326, 0.01980};
    const double scale = 214.476, shape = 0.348238;
    double below = 0;
    unsigned size = 0;
    for (; size < sizeof chances / sizeof *chances; size++) {
        below += chances[size];
        if (quantile < below)
            return size;
    }
    return size + floor(scale * (pow((1 - quantile) / (1 - below), -shape) - 1) / shape);
}

unsigned load_key_digits(uint64_t last_key) {
    unsigned digits = 1;
    while (last_key >>= 4)
        digits++;
    return digits;
}

struct load_items *load_items_new(enum load_mix mix, unsigned key_size, unsigned value_size,
                                  unsigned digits) {
    struct load_items *items = calloc(1, sizeof *items);
    if (!items)
        return NULL;
    items->key_sizes[0] = (uint8_t)key_size;
    items->value_sizes[0] = value_size;
    if (mix != LOAD_PLAIN)
        items->quantile_mask = QUANTILES - 1;
    for (unsigned i = 0; mix != LOAD_PLAIN && i < QUANTILES; i++) {
        double quantile = (i + 0.5) / QUANTILES;
        double size = mix == LOAD_ETC ? etc_key_size(quantile) : USR_KEY_SIZE;
        items->key_sizes[i] = (uint8_t)fmin(fmax(size, digits), LOAD_MAX_KEY);
        items->value_sizes[i] =
            mix == LOAD_ETC ? (uint32_t)etc_value_size(quantile) : USR_VALUE_SIZE;
    }
    for (size_t i = 0; i < sizeof items->letters; i++)
        items->letters[i] = (uint8_t)('a' + kw_random_mix(i + 1) % 26);
    return items;
}

// Eight digits, in memory order: spreads the nibbles a byte apart, then makes each a character.
static uint64_t hexadecimal(uint32_t number) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t digits = number;
    digits = (digits | digits << 16) & UINT64_C(0x0000ffff0000ffff);
    digits = (digits | digits << 8) & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits | digits << 4) & 0x0f * ones;
    uint64_t letters = (digits + 6 * ones) >> 4 & ones;
    return htobe64(digits + '0' * ones + letters * ('a' - '0' - 10));
}

uint8_t *load_put_key(uint8_t *out, const struct load_request *request) {
    uint64_t high = hexadecimal((uint32_t)(request->key >> 32));
    uint64_t low = hexadecimal((uint32_t)request->key);
    size_t size = request->key_size;
    if (size < KEY_DIGITS) {
        const uint64_t digits[2] = {high, low};
        return mempcpy(out, (const uint8_t *)digits + KEY_DIGITS - size, size);
    }
    if (size > KEY_DIGITS)
        memset(out, '0', size - KEY_DIGITS);
    out = mempcpy(out + size - KEY_DIGITS, &high, sizeof high);
    return mempcpy(out, &low, sizeof low);
}
