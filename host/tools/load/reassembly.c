#include "reassembly.h"

#include <stdlib.h>
#include <string.h>

// Enough for the largest value in datagrams of 512 bytes.
#define MAX_PIECES 2048

struct load_reassembly {
    unsigned total, kept;
    struct kw_buffer bytes; // in order of arrival
    struct {
        uint32_t offset, size;
        bool kept;
    } pieces[];
};

enum load_piece load_reassembly_add(struct load_reassembly **reassembly, unsigned index,
                                    unsigned total, const uint8_t *data, size_t size,
                                    struct kw_buffer *whole) {
    struct load_reassembly *reply = *reassembly;
    if (index >= total || total > MAX_PIECES ||
        (reply && (total != reply->total || reply->pieces[index].kept)))
        return LOAD_PIECE_REFUSED;
    if (!reply)
        reply = *reassembly = calloc(1, sizeof *reply + total * sizeof *reply->pieces);
    uint8_t *room = reply ? kw_buffer_extend(&reply->bytes, size) : NULL;
    if (!room)
        return LOAD_PIECE_NO_MEMORY;
    memcpy(room, data, size);
    reply->total = total;
    reply->pieces[index].offset = (uint32_t)(room - reply->bytes.data);
    reply->pieces[index].size = (uint32_t)size;
    reply->pieces[index].kept = true;
    if (++reply->kept < total)
        return LOAD_PIECE_KEPT;

    whole->size = 0;
    uint8_t *out = kw_buffer_extend(whole, reply->bytes.size);
    if (!out)
        return LOAD_PIECE_NO_MEMORY;
    for (unsigned i = 0; i < total; i++)
        out = mempcpy(out, reply->bytes.data + reply->pieces[i].offset, reply->pieces[i].size);
    return LOAD_PIECE_LAST;
}

void load_reassembly_free(struct load_reassembly *reassembly) {
    if (reassembly)
        kw_buffer_free(&reassembly->bytes);
    free(reassembly);
}
