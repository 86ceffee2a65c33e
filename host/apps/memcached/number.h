// Decimal numbers in bytes that are not terminated.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NUMBER_MAX_DIGITS 20

// Accepts digits, after an optional plus sign, up to the value `max`.
static inline bool number_parse(const uint8_t *text, size_t size, uint64_t max, uint64_t *out) {
    size_t i = size > 1 && text[0] == '+';
    uint64_t value = 0;
    for (; i < size; i++) {
        unsigned digit = text[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *out = value;
    return size > 0 && value <= max;
}

static inline size_t number_digits(uint64_t value) {
    if (value < 1000)
        return 1 + (value >= 10) + (value >= 100);
    size_t digits = 1;
    for (; value >= 10; value /= 10)
        digits++;
    return digits;
}

// Returns the end of what it wrote.
static inline uint8_t *number_format(uint8_t *out, uint64_t value) {
    if (value < 10) {
        *out = (uint8_t)('0' + value);
        return out + 1;
    }
    if (value < 100) {
        out[0] = (uint8_t)('0' + (unsigned)value / 10);
        out[1] = (uint8_t)('0' + (unsigned)value % 10);
        return out + 2;
    }
    uint8_t *end = out + number_digits(value);
    for (uint8_t *at = end; at > out; value /= 10)
        *--at = (uint8_t)('0' + value % 10);
    return end;
}
