#include "runtime/request.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#define SHORT_TEXT_BYTES 256 // longer text is formatted twice

static_assert(offsetof(struct kw_frame, partition) + sizeof(uint64_t) == sizeof(struct kw_frame),
              "kw_request_frame must clear each field that follows a frame's note");
static_assert(KW_ABI_ACCESS_NONE < KW_ABI_ACCESS_READ && KW_ABI_ACCESS_READ < KW_ABI_ACCESS_WRITE,
              "kw_grant_covers compares accesses by strength");

// In place: returning a claim costs a stall, since its narrow fields are read back as one word.
static void set_claim(struct kw_claim *claim, const struct kw_server *server, unsigned class_id,
                      unsigned partition, enum kw_access access) {
    const struct kw_device *device = server->device;
    claim->class_id = (uint8_t)(class_id < device->classes ? class_id : device->classes - 1);
    claim->partition = (uint16_t)(partition & (device->partitions - 1));
    claim->access = access == KW_NONE   ? KW_ABI_ACCESS_NONE
                    : access == KW_READ ? KW_ABI_ACCESS_READ
                                        : KW_ABI_ACCESS_WRITE;
}

struct kw_claim kw_make_claim(const struct kw_server *server, unsigned class_id, unsigned partition,
                              enum kw_access access) {
    struct kw_claim claim = {0};
    set_claim(&claim, server, class_id, partition, access);
    return claim;
}

static unsigned partition_of(const struct kw_server *server, const struct kw_frame *frame) {
    if (frame->access == KW_NONE)
        return 0;
    if (frame->flags & KW_FRAME_BY_PARTITION)
        return frame->partition;
    return kw_partition_of(server, frame->key, frame->key_size);
}

bool kw_request_frame(struct kw_request *request, const struct kw_server *server,
                      const struct kw_input *input) {
    struct kw_frame *frame = &request->frame;
    // In two parts, since gcc clears anything over 64 bytes with a slow string instruction.
    memset(frame, 0, offsetof(struct kw_frame, note));
    memset(frame->note, 0, sizeof frame->note);
    frame->partition = 0;
    kw_request_clear_hint(request);
    request->transaction.server = server;
    kw_transaction_clear(&request->transaction);
    if (!server->app.frame(server->app.context, input, frame))
        return false;
    set_claim(&request->claim, server, frame->class_id, partition_of(server, frame), frame->access);
    kw_request_follow_policy(request, server);
    if (kw_transaction_size(&request->transaction) > 0)
        kw_transaction_seal(request);
    request->data = input->data;
    return true;
}

const uint8_t *kw_request_data(const struct kw_request *request) {
    return request->data;
}

size_t kw_request_size(const struct kw_request *request) {
    return request->frame.size;
}

void *kw_request_note(struct kw_request *request) {
    return request->frame.note;
}

void *kw_request_hint(struct kw_request *request) {
    return request->hint;
}

unsigned kw_request_partition(const struct kw_request *request) {
    return request->claim.partition;
}

void *kw_request_worker_state(const struct kw_request *request) {
    return request->runner->worker_state;
}

__attribute__((noinline)) static void *extend_reply(struct kw_request *request, size_t size) {
    if (request->reply_failed)
        return NULL;
    kw_shield(request->suspension);
    void *space = kw_buffer_extend(&request->reply, size);
    if (!space) {
        request->reply_failed = true;
        kw_count(request->runner->counters, KW_COUNT_OUT_OF_MEMORY, 1);
    }
    kw_unshield(request->suspension);
    return space;
}

void *kw_reply_space(struct kw_request *request, size_t size) {
    struct kw_buffer *reply = &request->reply;
    if (request->reply_failed || request->suspension || !kw_buffer_has_room(reply, size))
        return extend_reply(request, size);
    return kw_buffer_extend(reply, size);
}

void kw_reply(struct kw_request *request, const void *data, size_t size) {
    void *space = size > 0 ? kw_reply_space(request, size) : NULL;
    if (space)
        memcpy(space, data, size);
}

void kw_reply_format(struct kw_request *request, const char *format, ...) {
    kw_shield(request->suspension);
    char text[SHORT_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        request->reply_failed = true;
    } else if ((size_t)size < sizeof text) {
        kw_reply(request, text, (size_t)size);
    } else {
        char *space = kw_reply_space(request, (size_t)size + 1);
        if (space) {
            va_start(arguments, format);
            vsnprintf(space, (size_t)size + 1, format, arguments);
            va_end(arguments);
            request->reply.size--; // the terminator
        }
    }
    kw_unshield(request->suspension);
}

void kw_resubmit(struct kw_request *request, unsigned partition, enum kw_access access) {
    set_claim(&request->claim, request->runner->server, request->claim.class_id, partition, access);
    request->resubmitted = true;
    kw_request_clear_hint(request);
}

void kw_resubmit_as(struct kw_request *request, unsigned partition, enum kw_access access,
                    unsigned class_id, unsigned flags) {
    const struct kw_server *server = request->runner->server;
    set_claim(&request->claim, server, class_id, partition, access);
    kw_resubmit(request, partition, access);
    bool is_task = !request->data;
    if (flags & KW_FRAME_SUSPENDABLE && !is_task) {
        request->frame.flags |= KW_FRAME_SUSPENDABLE;
        kw_request_follow_policy(request, server);
    }
}

void kw_request_abandon(struct kw_request *request, const struct kw_server *server) {
    if (request->resubmitted && server->app.abandon)
        server->app.abandon(server->app.context, request->frame.note);
    request->resubmitted = false;
}
