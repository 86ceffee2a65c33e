// Bytes that grow at their end. All zero is an empty buffer.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct kw_buffer {
    uint8_t *data;
    size_t size, capacity;
};

// Makes room for `extra` more bytes. False, with nothing changed, if memory ran out.
bool kw_buffer_grow(struct kw_buffer *buffer, size_t extra);
void kw_buffer_free(struct kw_buffer *buffer);

static inline bool kw_buffer_has_room(const struct kw_buffer *buffer, size_t size) {
    return buffer->data && size <= buffer->capacity - buffer->size;
}

// Appends `size` bytes for the caller to fill. Null, with nothing changed, if memory ran out.
static inline uint8_t *kw_buffer_extend(struct kw_buffer *buffer, size_t size) {
    if (!kw_buffer_has_room(buffer, size) && !kw_buffer_grow(buffer, size))
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

// False, with nothing changed, if memory ran out.
static inline bool kw_buffer_append(struct kw_buffer *buffer, const void *data, size_t size) {
    uint8_t *end = kw_buffer_extend(buffer, size);
    if (end)
        memcpy(end, data, size);
    return end != NULL;
}

// Empties the buffer. It keeps its memory for the next use, unless that is over `keep` bytes.
static inline void kw_buffer_clear(struct kw_buffer *buffer, size_t keep) {
    if (buffer->capacity > keep)
        kw_buffer_free(buffer);
    buffer->size = 0;
}
