// Answers one message, under the lease on its switch if that is named.
#include <inttypes.h>
#include <string.h>

#include "controller.h"

enum { ERROR_HEAD = OF_HEADER_BYTES + 4, QUOTED_BYTES = 64 };

static void refuse(struct exchange *exchange, enum of_error_code code, const char *reason) {
    const struct message *message = &exchange->message;
    report(exchange, "refused a message of type %u: %s", message->type, reason);
    if (message->type != OF_ERROR) // two parties could trade errors for ever
        send_error(&exchange->channel, OF_BAD_REQUEST, code, message->data,
                   message->size < QUOTED_BYTES ? message->size : QUOTED_BYTES);
}

static void refuse_hello(struct exchange *exchange) {
    const char *reason = exchange->note.reason;
    uint8_t theirs = exchange->message.version;
    report(exchange, "refused, with wire version %u: %s", theirs, reason);
    if (theirs >= OF_1_0 && theirs < OF_1_3)
        exchange->channel.version = theirs; // so that the switch can read why
    send_error(&exchange->channel, OF_HELLO_FAILED, OF_BAD_VERSION, reason, strlen(reason));
}

static void set_up(struct exchange *exchange) {
    const struct session *session = &exchange->note.session;
    report(exchange, "connected with OpenFlow %s%s", session->version == OF_1_3 ? "1.3" : "1.0",
           session->is_auxiliary ? ", as an auxiliary" : "");
    if (session->is_auxiliary)
        return;
    if (!exchange->datapath)
        report(exchange, "no room within --max-switches, so it floods until there is");
    reset_switch(exchange);
}

static void take_packet_in(struct exchange *exchange) {
    struct packet_in packet;
    if (!parse_packet_in(&exchange->message, &packet))
        refuse(exchange, OF_BAD_LENGTH, "it is cut short, or names no port");
    else if (exchange->note.session.is_named)
        forward_packet(exchange, &packet);
}

static void take_port_status(struct exchange *exchange) {
    struct port_status status;
    if (!parse_port_status(&exchange->message, &status))
        refuse(exchange, OF_BAD_LENGTH, "it is too short");
    else if (exchange->note.session.is_named && !status.is_up)
        forget_port(exchange, status.port);
}

static void take_error(struct exchange *exchange) {
    const struct message *error = &exchange->message;
    if (error->size < ERROR_HEAD) {
        refuse(exchange, OF_BAD_LENGTH, "it is too short");
        return;
    }
    uint64_t type = read_be(error->data + OF_HEADER_BYTES, 2);
    uint64_t code = read_be(error->data + OF_HEADER_BYTES + 2, 2);
    if (type != OF_HELLO_FAILED && error->size >= ERROR_HEAD + OF_HEADER_BYTES)
        report(exchange, "sent error type %" PRIu64 " code %" PRIu64 ", for a message of type %u",
               type, code, error->data[ERROR_HEAD + 1]);
    else
        report(exchange, "sent error type %" PRIu64 " code %" PRIu64, type, code);
}

static void serve(struct exchange *exchange) {
    const struct message *message = &exchange->message;
    switch (message->type) {
    case OF_PACKET_IN:
        take_packet_in(exchange);
        break;
    case OF_PORT_STATUS:
        take_port_status(exchange);
        break;
    case OF_ERROR:
        take_error(exchange);
        break;
    case OF_ECHO_REQUEST:
        send_message(&exchange->channel, OF_ECHO_REPLY, message->data + OF_HEADER_BYTES,
                     message->size - OF_HEADER_BYTES);
        break;
    case OF_EXPERIMENTER:
        refuse(exchange, OF_BAD_EXPERIMENTER, "no extension is supported");
        break;
    case OF_HELLO:
    case OF_ECHO_REPLY:
    case OF_FEATURES_REPLY:
    case OF_FLOW_REMOVED:
        break;
    default:
        if (message->type != (message->version == OF_1_3 ? OF_BARRIER_1_3 : OF_BARRIER_1_0) + 1)
            refuse(exchange, OF_BAD_TYPE, "the type is not one that this controller takes");
    }
}

static void open_exchange(struct exchange *exchange, struct kw_request *request) {
    const struct session *session = &exchange->note.session;
    size_t skip = session->peer ? 0 : OF_DATAPATH_ID_BYTES;
    if (exchange->note.step != STEP_GREET)
        exchange->message =
            parse_header(kw_request_data(request) + skip, kw_request_size(request) - skip);
    exchange->channel = (struct channel){
        .request = request,
        .version = session->version ? session->version : OF_1_3,
        .xid = exchange->message.xid,
        .prefix = session->peer ? NULL : session->datapath_id,
    };
    exchange->now = clock_seconds();
    if (session->is_named)
        exchange->datapath =
            switches_hear(&exchange->controller->switches, kw_request_partition(request),
                          read_be(session->datapath_id, OF_DATAPATH_ID_BYTES),
                          session->peer != NULL, exchange->now);
}

void handle_message(void *context, struct kw_request *request) {
    struct exchange exchange = {.controller = context};
    memcpy(&exchange.note, kw_request_note(request), sizeof exchange.note);
    open_exchange(&exchange, request);
    switch (exchange.note.step) {
    case STEP_GREET:
        send_hello(&exchange.channel);
        break;
    case STEP_ASK_FEATURES:
        send_message(&exchange.channel, OF_FEATURES_REQUEST, NULL, 0);
        break;
    case STEP_REFUSE_HELLO:
        refuse_hello(&exchange);
        break;
    case STEP_REFUSE:
        refuse(&exchange, exchange.note.code, exchange.note.reason);
        break;
    case STEP_SET_UP:
        set_up(&exchange);
        break;
    case STEP_SERVE:
        if (exchange.note.session.peer || exchange.datapath)
            serve(&exchange);
        else
            refuse(&exchange, OF_NOT_PERMITTED, "the switch must first connect over TCP");
        break;
    }
}
