// One real worker behind a stand-in card, for a caller that plays the card's part between polls.
// The card schedules nothing: it writes the slots and entries that it is given, and keeps
// doorbells.
#pragma once

#include "net/frame.h"
#include "runtime/worker.h"

#define RIG_MAX_DOORBELLS KW_ABI_DEFAULT_WIRE_TAGS

struct rig {
    struct kw_device device;
    struct kw_server server;
    struct kw_worker *worker;
    uint8_t *memory;
    size_t memory_size;
    int no_interrupt;

    uint32_t produced;             // ring entries
    uint16_t tx_rung, tx_consumed; // cells
    uint64_t ring_doorbells;
    // The caller empties these.
    unsigned doorbell_count;
    uint64_t doorbells[RIG_MAX_DOORBELLS];
};

// Runs the application's init and init_worker. It exits on failure.
struct rig *rig_open(const struct kw_app *app, unsigned depth);
void rig_close(struct rig *rig);

// Writes the datagram to the tag's slot and grants it, as a card does, to memory and not to a
// processor's cache. Returns its ring entry.
struct kw_abi_ring_entry rig_deliver(struct rig *rig, uint16_t tag, struct kw_claim claim,
                                     const struct kw_udp_frame *frame);
// Grants a tag whose slot or job is ready.
void rig_grant(struct rig *rig, struct kw_abi_ring_entry entry);
// Follows the grants. It returns once none of their lines is in a cache.
void rig_settle(void);

// Polls the worker until it has nothing to do.
void rig_run(struct rig *rig);

// Takes the next frame that the worker has sent, and fills in its checksums. The payload points
// into `bytes`. False if there is none; it exits if the frame is not a datagram.
bool rig_take_reply(struct rig *rig, struct kw_udp_frame *reply, uint8_t bytes[KW_ABI_SLOT_BYTES]);
