// What the controller's parts share.
#pragma once

#include "send.h"
#include "switches.h"

#define PROGRAM "keyway-openflow"

// A reply adds under 300 bytes to a frame, so it still fits an IPv6 packet of 1,500.
enum { MAX_DATAGRAM = 1152, MAX_REPLY_DATAGRAM = 1452 };

struct controller {
    struct switches switches;
    unsigned idle_seconds;
    _Atomic uint64_t log_lines; // since the last tick
};

// What a connection has established: the framer's state.
struct session {
    char *peer; // null in a datagram
    uint8_t datapath_id[OF_DATAPATH_ID_BYTES];
    uint8_t version; // 0 before the switch's hello
    bool is_greeted, is_named, is_auxiliary;
};

enum step {
    STEP_GREET,
    STEP_ASK_FEATURES,
    STEP_REFUSE_HELLO,
    STEP_REFUSE,
    STEP_SET_UP,
    STEP_SERVE,
};

// What the framer leaves for the handler.
struct note {
    struct session session; // as this message left it
    enum step step;
    enum of_error_code code; // for STEP_REFUSE
    const char *reason;      // for both refusals
};

// One message and its answer.
struct exchange {
    struct controller *controller;
    struct note note;
    struct message message;
    struct channel channel;
    struct datapath *datapath; // null if the switch is unnamed, or beyond the limit
    uint32_t now;
};

// frame.c
bool begin_connection(void *context, void *state, const char *peer);
void end_connection(void *context, void *state);
bool frame_message(void *context, const struct kw_input *input, struct kw_frame *frame);

// handle.c
void handle_message(void *context, struct kw_request *request);

// learning.c
void reset_switch(struct exchange *exchange);
void forward_packet(struct exchange *exchange, const struct packet_in *packet);
void forget_port(struct exchange *exchange, uint32_t port);

// log.c

// Logs a line about the exchange's switch, unless there have been too many since the last tick.
void report(const struct exchange *exchange, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void renew_log_allowance(struct controller *controller);
