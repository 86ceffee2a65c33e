// The allocator: segregated best fit with coalescing, addressed by 32-bit references.
//
// A block is a chain of pieces, and is one piece whenever a hole fits it. So every free byte can
// serve any size, and evicting any item brings any allocation nearer. The lock covers the free
// lists only; a block's bytes belong to whoever holds its reference.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HEAP_CLASSES 1024
#define HEAP_CONTIGUOUS 48 // this many bytes at the start of a block are in one piece

typedef uint32_t heap_ref; // an offset in units; 0 is no block

struct heap_piece {
    heap_ref next;
    uint16_t units;
    bool free;
    bool follows_free;
};

// The part that lives in the store's file.
struct heap_state {
    uint64_t size;
    uint32_t shift;            // a unit is 1 << shift bytes
    _Atomic uint64_t room;     // what the holes could hold
    uint64_t working_room;     // the same, as holes are split and merged under the lock
    _Atomic uint64_t claimed;  // room kept for one waiting allocation
    _Atomic uint64_t headroom; // the room at which blocks seldom need several pieces
    uint64_t occupied[HEAP_CLASSES / 64];
    heap_ref holes[HEAP_CLASSES];
};

struct heap {
    uint8_t *base;
    unsigned shift;
    struct heap_state *state;
    _Alignas(64) pthread_mutex_t lock;
};

// What a failed allocation waits for. One claim at a time is held: others leave its room alone,
// so small allocations cannot starve a large one, and waiters cannot deadlock.
struct heap_claim {
    uint32_t bytes;
    bool held;
};

// Formats `size` bytes at `base`. Both they and `state` must be zero.
void heap_init(struct heap *heap, struct heap_state *state, uint8_t *base, uint64_t size);

// Uses what heap_init has formatted, and changes nothing.
void heap_attach(struct heap *heap, struct heap_state *state, uint8_t *base);

// Frees `old`, which may be 0, and returns a block of `size` undefined bytes. Without room for
// that it returns 0, leaves `old` intact and fills in `claim`.
heap_ref heap_replace(struct heap *heap, heap_ref old, size_t size, struct heap_claim *claim);
void heap_free(struct heap *heap, heap_ref block);

bool heap_can_meet(const struct heap *heap, const struct heap_claim *claim);
// Does nothing while another claim is held. The caller must later drop this one.
void heap_hold_claim(struct heap *heap, struct heap_claim *claim);
void heap_drop_claim(struct heap *heap, struct heap_claim *claim);

void heap_read_pieces(const struct heap *heap, heap_ref block, size_t offset, void *out,
                      size_t size);
void heap_write_pieces(struct heap *heap, heap_ref block, size_t offset, const void *data,
                       size_t size);

static inline struct heap_piece *heap_piece(const struct heap *heap, heap_ref ref) {
    return (struct heap_piece *)(heap->base + ((size_t)ref << heap->shift));
}

static inline void *heap_bytes(const struct heap *heap, heap_ref block) {
    return heap_piece(heap, block) + 1;
}

// How many of a block's bytes are at heap_bytes.
static inline size_t heap_span(const struct heap *heap, heap_ref block) {
    return ((size_t)heap_piece(heap, block)->units << heap->shift) - sizeof(struct heap_piece);
}

static inline void heap_read(const struct heap *heap, heap_ref block, size_t offset, void *out,
                             size_t size) {
    if (size > 0 && offset + size <= heap_span(heap, block))
        memcpy(out, (const uint8_t *)heap_bytes(heap, block) + offset, size);
    else
        heap_read_pieces(heap, block, offset, out, size);
}

static inline void heap_write(struct heap *heap, heap_ref block, size_t offset, const void *data,
                              size_t size) {
    if (size > 0 && offset + size <= heap_span(heap, block))
        memcpy((uint8_t *)heap_bytes(heap, block) + offset, data, size);
    else
        heap_write_pieces(heap, block, offset, data, size);
}
