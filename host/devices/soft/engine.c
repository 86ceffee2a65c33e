// The software card's engine: it moves frames between the wire, the core and the transmit rings.
#include <net/ethernet.h>

#include "base/list.h"
#include "devices/soft/card.h"

static struct kw_soft *card_of(struct kw_engine *engine) {
    return KW_CONTAINER(engine, struct kw_soft, engine);
}

void kw_soft_end_turn(struct kw_soft *card) {
    card->polled_at = card->now;
    card->dispatched = kw_soft_let_go(card);
}

// ---- Transmit ----

// False if the cells from `index` to `rung` do not start with a whole frame.
static bool read_frame(const struct kw_device *device, unsigned ring, uint16_t index, uint16_t rung,
                       struct kw_soft_frame *frame) {
    size_t ring_bytes = (size_t)device->tx_cells * KW_ABI_CELL_BYTES;
    uint8_t *cells = device->tx_rings + ring * ring_bytes;
    size_t at = (size_t)(index & (device->tx_cells - 1)) * KW_ABI_CELL_BYTES;
    uint64_t word;
    memcpy(&word, cells + at, sizeof word);
    at += sizeof word;
    frame->header = kw_abi_tx_header_unpack(word);
    size_t size = frame->header.length,
           before_end = size < ring_bytes - at ? size : ring_bytes - at;
    frame->pieces[0] = (struct iovec){cells + at, before_end};
    frame->pieces[1] = (struct iovec){cells, size - before_end};
    frame->end = (uint16_t)(index + kw_tx_cells_for(size));
    uint16_t waiting = (uint16_t)(rung - index);
    return size >= ETH_HLEN && size <= KW_ABI_SLOT_BYTES &&
           frame->header.checksum < KW_ABI_CHECKSUM_COUNT && kw_tx_cells_for(size) <= waiting &&
           waiting <= device->tx_cells;
}

// Sends a batch, and returns whether the ring moved.
static bool send_from(struct kw_soft *card, unsigned ring, uint16_t rung) {
    struct kw_soft_tx *tx = &card->tx[ring];
    struct kw_soft_frame frames[KW_SOFT_SEND_BATCH];
    unsigned count = 0;
    for (uint16_t index = tx->consumed;
         count < KW_SOFT_SEND_BATCH && index != rung &&
         read_frame(&card->device, ring, index, rung, &frames[count]);)
        index = frames[count++].end;
    if (count == 0) {
        kw_tally_add(&card->tx_errors, 1);
        tx->consumed = rung;
    } else {
        unsigned sent = card->wire->send(card, frames, count);
        card->unflushed = card->wire->flush != NULL;
        if (sent == 0)
            return false;
        tx->consumed = frames[sent - 1].end;
    }
    uint64_t *status = (uint64_t *)(card->device.tx_status + (size_t)ring * KW_ABI_CELL_BYTES);
    __atomic_store_n(status, kw_abi_tx_status_pack((struct kw_abi_tx_status){tx->consumed}),
                     __ATOMIC_RELEASE);
    return true;
}

static bool transmit(struct kw_soft *card) {
    bool progress = false;
    for (unsigned word = 0; word < KW_SOFT_SET_WORDS; word++) {
        if (atomic_load_explicit(&card->transmitting[word], memory_order_relaxed))
            card->unsent[word] |= atomic_exchange(&card->transmitting[word], 0);
        for (uint64_t rings = card->unsent[word]; rings; rings &= rings - 1) {
            unsigned ring = word * 64 + (unsigned)__builtin_ctzll(rings);
            struct kw_soft_tx *tx = &card->tx[ring];
            uint16_t rung = atomic_load_explicit(&tx->rung, memory_order_acquire);
            if (tx->consumed != rung)
                progress |= send_from(card, ring, rung);
            if (tx->consumed == rung)
                card->unsent[word] &= ~(rings & -rings);
        }
    }
    if (card->unflushed)
        card->unflushed = !card->wire->flush(card);
    return progress;
}

// ---- The engine ----

static bool poll_card(struct kw_engine *engine) {
    struct kw_soft *card = card_of(engine);
    card->dispatched = false;
    bool progress = card->wire->receive(card);
    if (!progress && kw_soft_has_doorbells(card)) {
        progress = true;
        if (kw_soft_try_hold(card))
            kw_soft_end_turn(card);
    }
    // A dispatch promises another poll soon, and more replies to share a system call with.
    if (card->dispatched && card->polled_at - card->gathering_since < card->wire->gather_ns)
        return true;
    card->gathering_since = card->polled_at;
    return transmit(card) || progress;
}

// Each writer changes its word and then reads `asleep`; this does the same the other way round.
static enum kw_sleep prepare_to_sleep(struct kw_engine *engine) {
    struct kw_soft *card = card_of(engine);
    atomic_store(&card->asleep, true);
    enum kw_sleep sleep = card->wire->prepare_to_sleep(card);
    if (atomic_load(&card->tickets) != atomic_load(&card->taken) ||
        atomic_load(&card->transmitting[0]) || atomic_load(&card->transmitting[1]))
        return KW_SLEEP_NOT;
    bool wire_is_full = card->unsent[0] || card->unsent[1] || card->unflushed;
    return wire_is_full && sleep != KW_SLEEP_NOT ? KW_SLEEP_BRIEFLY : sleep;
}

static void awake(struct kw_engine *engine) {
    struct kw_soft *card = card_of(engine);
    atomic_store_explicit(&card->asleep, false, memory_order_relaxed);
    if (card->wire->awake)
        card->wire->awake(card);
}

void kw_soft_init_engine(struct kw_soft *card) {
    card->engine = (struct kw_engine){
        .name = "card",
        .poll = poll_card,
        .prepare_to_sleep = prepare_to_sleep,
        .awake = awake,
        .descriptors = {card->wake_event},
        .descriptor_count = 1,
    };
    card->device.engine = &card->engine;
}
