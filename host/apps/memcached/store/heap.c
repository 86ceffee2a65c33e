#include "heap.h"

#include <string.h>

#include "relaxed.h"

enum {
    MIN_SHIFT = 3,
    MAX_PIECE_UNITS = 1 << 15,
    // Holes under 1 << EXACT_BITS units have a class for each size, and larger ones have
    // 1 << STEP_BITS classes for each doubling.
    EXACT_BITS = 8,
    STEP_BITS = 5,
    // Headroom moves between these fractions of the heap, so that about one byte in
    // SCATTER_TOLERANCE is allocated in pieces under GOOD_PIECE_BYTES.
    MIN_HEADROOM_DIVISOR = 64,
    MAX_HEADROOM_DIVISOR = 32,
    SCATTER_TOLERANCE = 16,
    GOOD_PIECE_BYTES = 2048,
};

// A hole also ends with its size in units, so that the piece after it can find its start.
struct hole {
    struct heap_piece piece;
    uint32_t units;
    heap_ref previous, next;
};

static struct hole *hole_at(const struct heap *heap, heap_ref ref) {
    return (struct hole *)heap_piece(heap, ref);
}

static uint32_t *units_before(const struct heap *heap, heap_ref ref) {
    return (uint32_t *)heap_piece(heap, ref) - 1;
}

static uint64_t capacity(const struct heap *heap, uint32_t units) {
    return ((uint64_t)units << heap->shift) - sizeof(struct heap_piece);
}

static uint32_t units_for(const struct heap *heap, size_t size) {
    size_t bytes = sizeof(struct heap_piece) + (size < HEAP_CONTIGUOUS ? HEAP_CONTIGUOUS : size);
    return (uint32_t)(((bytes - 1) >> heap->shift) + 1);
}

static unsigned class_of(uint32_t units) {
    if (units < 1U << EXACT_BITS)
        return units;
    unsigned top = 31 - (unsigned)__builtin_clz(units);
    unsigned step = (units >> (top - STEP_BITS)) & ((1U << STEP_BITS) - 1);
    return (1U << EXACT_BITS) + ((top - EXACT_BITS) << STEP_BITS) + step;
}

static void add_hole(struct heap *heap, heap_ref ref, uint32_t units) {
    struct heap_state *state = heap->state;
    unsigned class = class_of(units);
    heap_ref next = state->holes[class];
    *hole_at(heap, ref) = (struct hole){.piece.free = true, .units = units, .next = next};
    if (next)
        hole_at(heap, next)->previous = ref;
    state->holes[class] = ref;
    state->occupied[class / 64] |= 1ULL << (class % 64);
    *units_before(heap, ref + units) = units;
    heap_piece(heap, ref + units)->follows_free = true;
    state->working_room += capacity(heap, units);
}

// Returns the hole's size in units.
static uint32_t remove_hole(struct heap *heap, heap_ref ref) {
    struct heap_state *state = heap->state;
    const struct hole *hole = hole_at(heap, ref);
    unsigned class = class_of(hole->units);
    if (hole->next)
        hole_at(heap, hole->next)->previous = hole->previous;
    if (hole->previous)
        hole_at(heap, hole->previous)->next = hole->next;
    else
        state->holes[class] = hole->next;
    if (!state->holes[class])
        state->occupied[class / 64] &= ~(1ULL << (class % 64));
    state->working_room -= capacity(heap, hole->units);
    return hole->units;
}

// The smallest hole that fits, near enough, or else one of the largest. There must be a hole.
static heap_ref choose_hole(const struct heap *heap, uint32_t units) {
    const struct heap_state *state = heap->state;
    unsigned class = class_of(units);
    if (state->holes[class] && hole_at(heap, state->holes[class])->units >= units)
        return state->holes[class];

    uint64_t larger = ~1ULL << (class % 64);
    for (unsigned word = class / 64; word < HEAP_CLASSES / 64; word++, larger = ~0ULL) {
        uint64_t classes = state->occupied[word] & larger;
        if (classes)
            return state->holes[word * 64 + (unsigned)__builtin_ctzll(classes)];
    }
    unsigned word = HEAP_CLASSES / 64 - 1;
    while (word > 0 && !state->occupied[word])
        word--;
    return state->holes[word * 64 + 63 - (unsigned)__builtin_clzll(state->occupied[word])];
}

// Takes one piece that holds as much of `size` as it can.
static heap_ref take_piece(struct heap *heap, size_t size) {
    uint32_t wanted = units_for(heap, size);
    if (wanted > MAX_PIECE_UNITS)
        wanted = MAX_PIECE_UNITS;
    heap_ref ref = choose_hole(heap, wanted);
    uint32_t units = remove_hole(heap, ref);
    if (units >= wanted + units_for(heap, 0)) {
        add_hole(heap, ref + wanted, units - wanted);
        units = wanted;
    } else {
        heap_piece(heap, ref + units)->follows_free = false;
    }
    *heap_piece(heap, ref) = (struct heap_piece){.units = (uint16_t)units};
    return ref;
}

// Holes merge only when their neighbours are free, so scattering is a sign of too little room.
static void adapt_headroom(struct heap_state *state, size_t size, size_t pieces) {
    uint64_t least = state->size / MIN_HEADROOM_DIVISOR, most = state->size / MAX_HEADROOM_DIVISOR;
    uint64_t headroom = RELAXED_LOAD(state->headroom);
    if (pieces > 1 + size / GOOD_PIECE_BYTES) {
        headroom = headroom + size < most ? headroom + size : most;
    } else {
        uint64_t step = size / SCATTER_TOLERANCE;
        headroom = headroom > least + step ? headroom - step : least;
    }
    RELAXED_STORE(state->headroom, headroom);
}

static heap_ref take_block(struct heap *heap, size_t size) {
    heap_ref block = 0;
    heap_ref *link = &block;
    size_t pieces = 0;
    for (size_t held = 0; held < size; pieces++) {
        heap_ref ref = take_piece(heap, size - held);
        held += heap_span(heap, ref);
        *link = ref;
        link = &heap_piece(heap, ref)->next;
    }
    adapt_headroom(heap->state, size, pieces);
    return block;
}

static void release_block(struct heap *heap, heap_ref block) {
    while (block) {
        struct heap_piece piece = *heap_piece(heap, block);
        heap_ref start = block, end = block + piece.units;
        if (heap_piece(heap, end)->free)
            end += remove_hole(heap, end);
        if (piece.follows_free)
            start -= remove_hole(heap, block - *units_before(heap, block));
        add_hole(heap, start, end - start);
        block = piece.next;
    }
}

// Only once the holes are whole: `room` is read without the lock, and a dip would start eviction.
static void publish_room(struct heap *heap) {
    RELAXED_STORE(heap->state->room, heap->state->working_room);
}

void heap_attach(struct heap *heap, struct heap_state *state, uint8_t *base) {
    *heap = (struct heap){
        .base = base,
        .shift = state->shift,
        .state = state,
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
    };
}

void heap_init(struct heap *heap, struct heap_state *state, uint8_t *base, uint64_t size) {
    state->shift = MIN_SHIFT;
    while (size >> state->shift > UINT32_MAX)
        state->shift++;
    state->size = size;
    state->headroom = size / MIN_HEADROOM_DIVISOR;
    heap_attach(heap, state, base);
    // The first unit would be reference 0, and the last is a piece that is never free.
    add_hole(heap, 1, (uint32_t)(size >> state->shift) - 2);
    publish_room(heap);
}

static bool is_snug(const struct heap *heap, heap_ref block, size_t size) {
    const struct heap_piece *piece = heap_piece(heap, block);
    uint32_t units = units_for(heap, size);
    return !piece->next && units <= piece->units && piece->units < units + units_for(heap, 0);
}

// The room that replacing `old` takes. Cutting a hole at the largest piece costs a header.
static uint32_t room_needed(const struct heap *heap, heap_ref old, size_t size) {
    size_t needed = size + size / capacity(heap, MAX_PIECE_UNITS) * sizeof(struct heap_piece);
    size_t freed = 0;
    for (; old; old = heap_piece(heap, old)->next)
        freed += heap_span(heap, old);
    return needed > freed ? (uint32_t)(needed - freed) : 0;
}

heap_ref heap_replace(struct heap *heap, heap_ref old, size_t size, struct heap_claim *claim) {
    if (old && is_snug(heap, old, size))
        return old;

    heap_ref block = 0;
    claim->bytes = room_needed(heap, old, size);
    pthread_mutex_lock(&heap->lock);
    if (heap_can_meet(heap, claim)) {
        release_block(heap, old);
        block = take_block(heap, size);
        publish_room(heap);
    } else if (claim->held) {
        RELAXED_STORE(heap->state->claimed, claim->bytes);
    }
    pthread_mutex_unlock(&heap->lock);
    return block;
}

void heap_free(struct heap *heap, heap_ref block) {
    pthread_mutex_lock(&heap->lock);
    release_block(heap, block);
    publish_room(heap);
    pthread_mutex_unlock(&heap->lock);
}

bool heap_can_meet(const struct heap *heap, const struct heap_claim *claim) {
    uint64_t kept = claim->held ? 0 : RELAXED_LOAD(heap->state->claimed);
    return !claim->bytes || RELAXED_LOAD(heap->state->room) >= kept + claim->bytes;
}

void heap_hold_claim(struct heap *heap, struct heap_claim *claim) {
    uint64_t none = 0;
    if (!claim->held)
        claim->held = atomic_compare_exchange_strong(&heap->state->claimed, &none, claim->bytes);
}

void heap_drop_claim(struct heap *heap, struct heap_claim *claim) {
    if (claim->held)
        RELAXED_STORE(heap->state->claimed, 0);
    *claim = (struct heap_claim){0};
}

struct position {
    heap_ref piece;
    size_t offset;
};

// Returns the bytes at `at`, cuts `size` down to those that are contiguous, and moves past them.
static uint8_t *next_run(const struct heap *heap, struct position *at, size_t *size) {
    while (at->offset >= heap_span(heap, at->piece)) {
        at->offset -= heap_span(heap, at->piece);
        at->piece = heap_piece(heap, at->piece)->next;
    }
    uint8_t *run = (uint8_t *)heap_bytes(heap, at->piece) + at->offset;
    size_t left = heap_span(heap, at->piece) - at->offset;
    if (*size > left)
        *size = left;
    at->offset += *size;
    return run;
}

void heap_read_pieces(const struct heap *heap, heap_ref block, size_t offset, void *out,
                      size_t size) {
    struct position at = {block, offset};
    for (size_t done = 0; done < size;) {
        size_t count = size - done;
        const uint8_t *run = next_run(heap, &at, &count);
        memcpy((uint8_t *)out + done, run, count);
        done += count;
    }
}

void heap_write_pieces(struct heap *heap, heap_ref block, size_t offset, const void *data,
                       size_t size) {
    struct position at = {block, offset};
    for (size_t done = 0; done < size;) {
        size_t count = size - done;
        uint8_t *run = next_run(heap, &at, &count);
        memcpy(run, (const uint8_t *)data + done, count);
        done += count;
    }
}
