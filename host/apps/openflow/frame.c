// Cuts out messages and follows the handshake. Only the features reply names the switch, so the
// framer keeps the datapath id, which is the key of that message and all later ones.
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "controller.h"

static_assert(sizeof(struct session) <= KW_STATE_BYTES, "a session must fit the framer's state");
static_assert(sizeof(struct note) <= KW_NOTE_BYTES, "a note must fit its frame");

bool begin_connection(void *context, void *state, const char *peer) {
    (void)context;
    struct session *session = state;
    session->peer = strdup(peer);
    return session->peer != NULL;
}

void end_connection(void *context, void *state) {
    (void)context;
    free(((struct session *)state)->peer);
}

static struct note refusal(enum of_error_code code, const char *reason) {
    return (struct note){.step = STEP_REFUSE, .code = code, .reason = reason};
}

static struct note negotiate(struct session *session, const struct message *message) {
    if (message->type != OF_HELLO)
        return (struct note){.step = STEP_REFUSE_HELLO,
                             .reason = "the first message must be a hello"};
    session->version = parse_hello(message);
    if (!session->version)
        return (struct note){.step = STEP_REFUSE_HELLO,
                             .reason = "this controller speaks only OpenFlow 1.0 and 1.3"};
    return (struct note){.step = STEP_ASK_FEATURES};
}

static struct note advance(struct session *session, const struct message *message) {
    if (!session->version)
        return negotiate(session, message);
    // A switch that rejects the negotiation says so in its own version.
    if (message->version != session->version && message->type != OF_ERROR)
        return refusal(OF_BAD_VERSION, "its version is not the one agreed");
    if (message->type != OF_FEATURES_REPLY || session->is_named)
        return (struct note){.step = STEP_SERVE};
    session->is_named = parse_features(message, session->datapath_id, &session->is_auxiliary);
    return session->is_named ? (struct note){.step = STEP_SET_UP}
                             : refusal(OF_BAD_LENGTH, "it is too short");
}

static bool frame_stream(const struct kw_input *input, struct kw_frame *frame, struct note *note) {
    struct session *session = input->state;
    if (!session->is_greeted) {
        session->is_greeted = true;
        note->step = STEP_GREET;
        return true;
    }
    if (input->size < OF_HEADER_BYTES)
        return false;
    size_t size = read_be(input->data + 2, 2);
    if (size < OF_HEADER_BYTES) {
        frame->size = OF_HEADER_BYTES;
        frame->flags = KW_FRAME_CLOSE; // nothing says where the next message starts
        *note = refusal(OF_BAD_LENGTH, "its length is less than a header's");
        return true;
    }
    // A client of another protocol is refused at once, whatever length its bytes seem to give.
    if (!session->version && input->data[1] != OF_HELLO)
        size = OF_HEADER_BYTES;
    if (input->size < size)
        return false;
    frame->size = size;
    const struct message message = parse_header(input->data, size);
    *note = advance(session, &message);
    frame->flags = session->version ? 0 : KW_FRAME_CLOSE;
    return true;
}

// It takes what openflow.kw does, and gives it the same key.
static bool frame_datagram(const struct kw_input *input, struct kw_frame *frame,
                           struct note *note) {
    if (input->size < OF_DATAPATH_ID_BYTES + OF_HEADER_BYTES)
        return false;
    const uint8_t *header = input->data + OF_DATAPATH_ID_BYTES;
    if (header[0] != OF_1_0 && header[0] != OF_1_3)
        return false;
    struct session *session = input->state;
    *session = (struct session){.version = header[0], .is_named = true, .is_auxiliary = true};
    memcpy(session->datapath_id, input->data, OF_DATAPATH_ID_BYTES);
    frame->size = input->size;
    if (input->size != OF_DATAPATH_ID_BYTES + read_be(header + 2, 2))
        *note = refusal(OF_BAD_LENGTH, "a datagram must hold exactly one message");
    else if (input->size > MAX_DATAGRAM)
        *note = refusal(OF_BAD_LENGTH, "it is too long for a datagram");
    else
        note->step = STEP_SERVE;
    return true;
}

bool frame_message(void *context, const struct kw_input *input, struct kw_frame *frame) {
    (void)context;
    struct note note = {0};
    if (!(input->datagram ? frame_datagram : frame_stream)(input, frame, &note))
        return false;
    const struct session *session = input->state;
    note.session = *session;
    memcpy(frame->note, &note, sizeof note);
    frame->consume = frame->size;
    if (session->is_named) {
        frame->key = (const char *)frame->note + offsetof(struct note, session.datapath_id);
        frame->key_size = OF_DATAPATH_ID_BYTES;
        frame->access = KW_WRITE;
    }
    return true;
}
