// The framer: finds each request, decides what is to be done with it, and names its leases.
#pragma once

#include "service.h"
#include "table.h"

enum verdict {
    VERDICT_IGNORE, // no reply
    VERDICT_RUN,
    VERDICT_QUEUE,
    VERDICT_REFUSE,         // by `lookup`, or else by `problem`
    VERDICT_PROTOCOL_ERROR, // by `problem`; the connection closes
};

// The frame's note.
struct note {
    struct client *client;
    const struct command *command;
    const char *problem;
    size_t count; // of arguments
    enum verdict verdict;
    enum lookup lookup;
    uint8_t stray; // as in struct extent
    bool in_multi; // before this request
    bool snapshot; // it reads keys without their leases
};

bool frame_request(struct service *service, const struct kw_input *input, struct kw_frame *frame);
// False if memory ran out.
bool frame_begin_connection(struct service *service, void *state);
// Frees both halves of a connection's state.
void frame_end_connection(void *state);
