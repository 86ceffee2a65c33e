// Parses one line of the text protocol.
#pragma once

#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "number.h"
#include "text.h"

// The bytes from `at` up to `end`.
struct span {
    const uint8_t *at, *end;
};

static inline size_t span_size(struct span span) {
    return (size_t)(span.end - span.at);
}

static inline void span_skip_spaces(struct span *span) {
    while (span->at < span->end && *span->at == ' ')
        span->at++;
}

// The first space or control character, or the end.
static inline const uint8_t *span_find_blank(struct span span) {
#ifdef __SSE2__
    if (span_size(span) >= sizeof(__m128i)) {
        const uint8_t *last = span.end - sizeof(__m128i);
        for (const uint8_t *at = span.at;; at += sizeof(__m128i)) {
            at = at < last ? at : last;
            __m128i bytes = _mm_loadu_si128((const __m128i *)at);
            __m128i blanks = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ')), bytes);
            unsigned found = (unsigned)_mm_movemask_epi8(blanks);
            if (found)
                return at + __builtin_ctz(found);
            if (at == last)
                return span.end;
        }
    }
#endif
    while (span.at < span.end && *span.at > ' ')
        span.at++;
    return span.at;
}

// Takes the next word, which is empty if there is none, and the spaces on both sides of it.
static inline struct span span_take_word(struct span *span) {
    span_skip_spaces(span);
    struct span word = {span->at, span_find_blank(*span)};
    while (word.end < span->end && *word.end != ' ')
        word.end++;
    span->at = word.end;
    span_skip_spaces(span);
    return word;
}

static inline bool span_parse(struct span word, uint64_t max, uint64_t *out) {
    return number_parse(word.at, span_size(word), max, out);
}

// The line from `start` that ends at `newline`, less any carriage return.
static inline struct span text_line_before(const uint8_t *start, const uint8_t *newline) {
    return (struct span){start, newline - (newline > start && newline[-1] == '\r')};
}

// Whether a key can be a word of a line.
static inline bool text_can_spell(const uint8_t *key, size_t size) {
    return !memchr(key, ' ', size) && !memchr(key, '\n', size);
}

// Returns the end of what it wrote.
static inline uint8_t *text_put(uint8_t *out, const char *text) {
    size_t size = strlen(text);
    // NOLINTNEXTLINE(bugprone-not-null-terminated-result): strict C does not inline mempcpy
    return (uint8_t *)memcpy(out, text, size) + size;
}

bool text_parse_exptime(struct span word, int32_t *out);

enum line_kind {
    LINE_ALONE,
    LINE_WITH_DATA, // a block of command.value_size bytes follows
    LINE_WITH_KEYS, // the request applies to each word left in the line; there is at least one
    LINE_CLOSES,
};

// Fills in a zeroed request from `line`, which excludes its ending, and moves `line` past what it
// used. A malformed line gives a request that says so.
enum line_kind text_parse_line(struct span *line, struct text_request *request);

// Whether a line that starts so may be longer than TEXT_MAX_LINE.
bool text_takes_many_keys(struct span start);

static inline enum line_kind text_say(struct text_request *request, enum text_message message) {
    request->action = TEXT_SAY;
    request->topic = (uint8_t)message;
    return LINE_ALONE;
}
