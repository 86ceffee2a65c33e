// The bytes that a connection has received and not yet framed.
//
// Handlers read their requests where they were received. While one may, the buffer is pinned: it
// can be appended to but not moved. A stream with no bytes holds no buffer.
#pragma once

#include <sys/uio.h>

#include "base/buffer.h"

#define KW_STREAM_BYTES (16 << 10) // until a request needs more
#define KW_SPARE_STREAM_BUFFERS 64

struct kw_stream_pool {
    struct kw_buffer spare[KW_SPARE_STREAM_BUFFERS];
    size_t count;
};

struct kw_stream {
    struct kw_buffer buffer;
    size_t consumed;
    size_t to_discard; // bytes that were consumed before they came
};

enum kw_room { KW_ROOM_MADE, KW_ROOM_PINNED, KW_ROOM_NO_MEMORY };

static inline size_t kw_stream_size(const struct kw_stream *stream) {
    return stream->buffer.size - stream->consumed;
}

static inline const uint8_t *kw_stream_data(const struct kw_stream *stream) {
    return stream->buffer.data ? stream->buffer.data + stream->consumed : (const uint8_t *)"";
}

static inline void kw_stream_consume(struct kw_stream *stream, size_t size) {
    size_t present = size < kw_stream_size(stream) ? size : kw_stream_size(stream);
    stream->consumed += present;
    stream->to_discard = size - present;
}

// Makes room for at least one more byte.
enum kw_room kw_stream_make_room(struct kw_stream *stream, struct kw_stream_pool *pool,
                                 bool pinned);

static inline struct iovec kw_stream_room(const struct kw_stream *stream) {
    const struct kw_buffer *buffer = &stream->buffer;
    return (struct iovec){buffer->data + buffer->size, buffer->capacity - buffer->size};
}

// Takes bytes that have been read into the room.
static inline void kw_stream_received(struct kw_stream *stream, size_t size) {
    stream->buffer.size += size;
    kw_stream_consume(stream, stream->to_discard);
}

// Gives up the buffer and any bytes in it.
void kw_stream_release(struct kw_stream *stream, struct kw_stream_pool *pool);
void kw_stream_pool_free(struct kw_stream_pool *pool);

// Closing a socket with unread input resets it, which can destroy replies on their way.
void kw_stream_discard_input(int descriptor);
