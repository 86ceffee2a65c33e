#include "saboteur.h"

#define COUNT(array) ((unsigned)(sizeof(array) / sizeof *(array)))
#define NO_SUCH_ACCESS ((1U << KW_ABI_TAG_DOORBELL_ACCESS_BITS) - 1)
#define NO_SUCH_OP ((1U << KW_ABI_TAG_DOORBELL_OP_BITS) - 1)

struct rung ring_bad_doorbells(const struct kw_request *request) {
    struct kw_device *device = request->runner->server->device;
    const uint16_t own = request->runner->entry->tag, now = request->runner->entry->generation;
    const uint16_t tags = (uint16_t)(device->wire_tags + device->host_tags);
    const struct kw_abi_tag_doorbell tag_doorbells[] = {
        {.op = KW_ABI_TAG_OP_DONE, .tag = own, .generation = now ^ 1},
        {.op = KW_ABI_TAG_OP_DONE, .tag = own + tags, .generation = now},
        {.op = KW_ABI_TAG_OP_SUBMIT, .tag = own},
        {.op = KW_ABI_TAG_OP_SUBMIT, .tag = (uint16_t)(device->wire_tags - 1)},
        {.op = KW_ABI_TAG_OP_SUBMIT, .tag = UINT16_MAX},
        {.op = KW_ABI_TAG_OP_SUSPEND, .tag = own, .generation = now},
        {.op = KW_ABI_TAG_OP_HOLD, .tag = own, .generation = now},
        {.op = KW_ABI_TAG_OP_RESUBMIT, .tag = own, .generation = now, .access = NO_SUCH_ACCESS},
        {.op = KW_ABI_TAG_OP_RESUBMIT,
         .tag = own,
         .generation = now,
         .class_id = (uint8_t)device->classes},
        {.op = KW_ABI_TAG_OP_RESUBMIT,
         .tag = own,
         .generation = now,
         .partition = (uint16_t)device->partitions},
        {.op = 0, .tag = own, .generation = now},
        {.op = NO_SUCH_OP, .tag = own, .generation = now},
    };
    const uint8_t ring = (uint8_t)request->runner->ring->number;
    const struct kw_abi_ring_doorbell ring_doorbells[] = {
        {.op = 0, .ring = ring},
        {.op = KW_ABI_RING_OP_RELEASE, .ring = ring},
        {.op = KW_ABI_RING_OP_ARM, .ring = (uint8_t)(device->slow_ring + 1)},
        {.op = KW_ABI_RING_OP_TRANSMIT, .ring = UINT8_MAX},
    };
    for (unsigned i = 0; i < COUNT(tag_doorbells); i++)
        device->ops->tag_doorbell(device, kw_abi_tag_doorbell_pack(tag_doorbells[i]));
    for (unsigned i = 0; i < COUNT(ring_doorbells); i++)
        device->ops->ring_doorbell(device, kw_abi_ring_doorbell_pack(ring_doorbells[i]));
    return (struct rung){COUNT(tag_doorbells), COUNT(ring_doorbells)};
}
