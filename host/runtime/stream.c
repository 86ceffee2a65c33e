#include "runtime/stream.h"

#include <string.h>
#include <sys/socket.h>

#define MAX_DISCARD_READS 16

enum kw_room kw_stream_make_room(struct kw_stream *stream, struct kw_stream_pool *pool,
                                 bool pinned) {
    struct kw_buffer *buffer = &stream->buffer;
    if (!buffer->data && pool->count > 0) {
        *buffer = pool->spare[--pool->count];
    } else if (buffer->data && !pinned && stream->consumed > 0) {
        buffer->size = kw_stream_size(stream);
        memmove(buffer->data, buffer->data + stream->consumed, buffer->size);
        stream->consumed = 0;
    }
    if (buffer->size < buffer->capacity)
        return KW_ROOM_MADE;
    if (pinned && buffer->data)
        return KW_ROOM_PINNED;
    return kw_buffer_grow(buffer, KW_STREAM_BYTES) ? KW_ROOM_MADE : KW_ROOM_NO_MEMORY;
}

void kw_stream_release(struct kw_stream *stream, struct kw_stream_pool *pool) {
    struct kw_buffer *buffer = &stream->buffer;
    bool never_grew = buffer->capacity < 2 * KW_STREAM_BYTES;
    if (buffer->data && never_grew && pool->count < KW_SPARE_STREAM_BUFFERS) {
        buffer->size = 0;
        pool->spare[pool->count++] = *buffer;
        *buffer = (struct kw_buffer){0};
    } else {
        kw_buffer_free(buffer);
    }
    stream->consumed = 0;
}

void kw_stream_pool_free(struct kw_stream_pool *pool) {
    while (pool->count > 0)
        kw_buffer_free(&pool->spare[--pool->count]);
}

void kw_stream_discard_input(int descriptor) {
    char bytes[KW_STREAM_BYTES];
    for (unsigned i = 0; i < MAX_DISCARD_READS; i++)
        if (recv(descriptor, bytes, sizeof bytes, 0) < (ssize_t)sizeof bytes)
            return;
}
