// Joins the datagrams of one reply, in whatever order they come.
#pragma once

#include "base/buffer.h"

struct load_reassembly;

enum load_piece { LOAD_PIECE_KEPT, LOAD_PIECE_LAST, LOAD_PIECE_REFUSED, LOAD_PIECE_NO_MEMORY };

// `*reassembly` starts null. After the last piece, `whole` holds the reply. A piece is refused if
// it is a repeat, or disagrees with the others.
enum load_piece load_reassembly_add(struct load_reassembly **reassembly, unsigned index,
                                    unsigned total, const uint8_t *data, size_t size,
                                    struct kw_buffer *whole);
void load_reassembly_free(struct load_reassembly *reassembly);
