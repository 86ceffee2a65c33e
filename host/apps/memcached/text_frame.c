// Cuts a stream of text commands into requests, one for each key.
#include <string.h>

#include "meta.h"

enum {
    // A line of keys up to this long is checked whole. The rest of a longer one is served as it
    // arrives, so that its length needs no limit.
    KEYS_WINDOW = 1 << 20,
};

enum phase {
    PHASE_LINE,
    PHASE_KEYS,
    PHASE_DUMP,
    PHASE_DISCARD, // up to the end of a refused line
};

struct state {
    uint8_t phase;
    // The command whose keys are being read:
    uint8_t verb;
    bool with_cas;
    int32_t exptime;
    struct dump dump;
};

_Static_assert(sizeof(struct state) < KW_STATE_BYTES, "the state's last byte is protocol.c's");

size_t text_max_request_size(const struct settings *settings) {
    size_t store = TEXT_MAX_LINE + settings->max_value_size + strlen("\r\n");
    return store > KEYS_WINDOW ? store : KEYS_WINDOW;
}

static struct text_request *request_of(struct kw_frame *frame) {
    return (struct text_request *)frame->note;
}

static size_t min(size_t a, size_t b) {
    return a < b ? a : b;
}

static const uint8_t *find_newline(const struct kw_input *input, size_t limit) {
    return memchr(input->data, '\n', min(input->size, limit));
}

static void ask_for_lease(const struct kw_input *input, struct kw_frame *frame) {
    const struct command *command = &request_of(frame)->command;
    frame->key = input->data + command->key_offset;
    frame->key_size = command->key_size;
    frame->access = command_access(command->verb);
}

static bool frame_discard(const struct kw_input *input, struct kw_frame *frame,
                          enum text_message message) {
    const uint8_t *newline = find_newline(input, SIZE_MAX);
    struct state *state = input->state;
    state->phase = newline ? PHASE_LINE : PHASE_DISCARD;
    frame->consume = newline ? (size_t)(newline + 1 - input->data) : input->size;
    text_say(request_of(frame), message);
    return true;
}

// The size of the line ending at the start of `rest`, or 0 if there is none.
static size_t line_ending(struct span rest) {
    if (span_size(rest) >= 1 && rest.at[0] == '\n')
        return 1;
    return span_size(rest) >= 2 && rest.at[0] == '\r' && rest.at[1] == '\n' ? 2 : 0;
}

// Frames the key at `start`, looking no further than the next. The note holds the command.
static bool frame_key(const struct kw_input *input, struct kw_frame *frame, const uint8_t *start) {
    struct span rest = {start, input->data + input->size};
    span_skip_spaces(&rest);
    struct span key = {rest.at, span_find_blank(rest)};
    rest.at = key.end;
    while (rest.at < rest.end && *rest.at != ' ' && !line_ending(rest))
        key.end = ++rest.at;

    if (rest.at == rest.end && span_size(key) <= STORE_MAX_KEY + strlen("\r")) {
        // The key may go on, so only the spaces before it can be consumed.
        if (key.at == input->data)
            return false;
        rest.at = key.end = key.at;
    }
    if (span_size(key) > STORE_MAX_KEY)
        return frame_discard(input, frame, MESSAGE_BAD_FORMAT);

    span_skip_spaces(&rest);
    size_t ending = line_ending(rest);
    struct text_request *request = request_of(frame);
    struct command *command = &request->command;
    *(struct state *)input->state = (struct state){.phase = ending ? PHASE_LINE : PHASE_KEYS,
                                                   .verb = command->verb,
                                                   .with_cas = request->with_cas,
                                                   .exptime = command->exptime};
    frame->consume = (size_t)(rest.at - input->data) + ending;
    frame->flags = ending ? 0 : KW_FRAME_MORE;
    if (!span_size(key)) {
        text_say(request, ending ? MESSAGE_END : MESSAGE_NOTHING);
        return true;
    }
    request->last_key = ending;
    command->key_offset = (uint32_t)(key.at - input->data);
    command->key_size = (uint8_t)span_size(key);
    frame->size = (size_t)(key.end - input->data);
    ask_for_lease(input, frame);
    return true;
}

// Extends a frame that ends with its line over the data block.
static bool frame_data(const struct settings *settings, const struct kw_input *input,
                       struct kw_frame *frame) {
    struct text_request *request = request_of(frame);
    struct command *command = &request->command;
    command->value_offset = (uint16_t)frame->size;
    frame->consume = frame->size + command->value_size + strlen("\r\n");
    if (command->value_size > settings->max_value_size || request->action == TEXT_SAY)
        return true;
    if (input->size < frame->consume)
        return false;
    frame->size += command->value_size;
    if (memcmp(input->data + frame->size, "\r\n", 2) != 0)
        text_say(request, MESSAGE_BAD_CHUNK);
    return true;
}

static bool frame_meta(const struct cache *cache, const struct kw_input *input,
                       struct kw_frame *frame, struct span line) {
    struct text_request *request = request_of(frame);
    struct meta meta;
    enum line_kind kind = meta_parse_line(line, request, &meta);
    request->command.value_offset = (uint16_t)frame->size;
    if (kind == LINE_WITH_DATA && !frame_data(&cache->settings, input, frame))
        return false;
    if (request->action != TEXT_META)
        return true;
    frame->access = request->read_only ? KW_READ : KW_WRITE;
    if (meta.terms.base64_key) {
        // The decoded key does not outlast this call, so the frame names its partition instead.
        frame->partition =
            kw_partition_of(cache->server, meta.terms.key, request->command.key_size);
        frame->flags = KW_FRAME_BY_PARTITION;
    } else {
        frame->key = meta.terms.key;
        frame->key_size = request->command.key_size;
    }
    return true;
}

static bool frame_dump(const struct cache *cache, const struct kw_input *input,
                       struct kw_frame *frame) {
    struct state *state = input->state;
    struct text_request *request = request_of(frame);
    request->action = TEXT_DUMP;
    if (input->datagram) // or a few forged bytes could draw megabytes
        text_say(request, MESSAGE_DUMP_NEEDS_TCP);
    else
        state->phase =
            dump_frame(cache, &state->dump, &request->dump, frame) ? PHASE_DUMP : PHASE_LINE;
    return true;
}

// What frame_line makes of the commonest line, "get KEY\r\n", in one pass. False for any other.
static bool frame_plain_get(const struct kw_input *input, struct kw_frame *frame) {
    const size_t start = strlen("get "), ending = strlen("\r\n");
    if (input->size <= start + ending || memcmp(input->data, "get ", start) != 0)
        return false;
    const uint8_t *key = input->data + start;
    struct span rest = {key, key + min(input->size - start, STORE_MAX_KEY + ending)};
    rest.at = span_find_blank(rest);
    if (rest.at == key || span_size(rest) < ending || memcmp(rest.at, "\r\n", ending) != 0)
        return false;
    struct text_request *request = request_of(frame);
    request->last_key = true;
    request->command.verb = VERB_GET;
    request->command.key_offset = (uint32_t)start;
    request->command.key_size = (uint8_t)(rest.at - key);
    frame->size = (size_t)(rest.at - input->data);
    frame->consume = frame->size + ending;
    ask_for_lease(input, frame);
    return true;
}

__attribute__((noinline)) static bool
frame_line(const struct cache *cache, const struct kw_input *input, struct kw_frame *frame) {
    const uint8_t *newline = find_newline(input, TEXT_MAX_LINE);
    if (!newline) {
        if (input->size < TEXT_MAX_LINE)
            return false;
        if (!text_takes_many_keys((struct span){input->data, input->data + TEXT_MAX_LINE}))
            return frame_discard(input, frame, MESSAGE_LONG_LINE);
        newline = find_newline(input, KEYS_WINDOW);
        if (!newline && input->size < KEYS_WINDOW)
            return false;
    }

    struct span line = text_line_before(input->data, newline ? newline : input->data + KEYS_WINDOW);
    if (newline && meta_is_command(line)) {
        frame->size = frame->consume = (size_t)(newline + 1 - input->data);
        return frame_meta(cache, input, frame, line);
    }
    struct text_request *request = request_of(frame);
    enum line_kind kind = text_parse_line(&line, request);
    if (kind == LINE_WITH_KEYS)
        return frame_key(input, frame, line.at);
    if (!newline)
        return frame_discard(input, frame, MESSAGE_BAD_FORMAT);

    frame->size = frame->consume = (size_t)(newline + 1 - input->data);
    if (kind == LINE_WITH_DATA && !frame_data(&cache->settings, input, frame))
        return false;
    if (kind == LINE_CLOSES)
        frame->flags = KW_FRAME_CLOSE;
    if (request->action == TEXT_RUN)
        ask_for_lease(input, frame);
    if (request->action != TEXT_DUMP)
        return true;
    ((struct state *)input->state)->dump = request->dump;
    return frame_dump(cache, input, frame);
}

bool text_frame(const struct cache *cache, const struct kw_input *input, struct kw_frame *frame) {
    const struct state *state = input->state;
    struct text_request *request = request_of(frame);
    if (state->phase == PHASE_DUMP)
        return frame_dump(cache, input, frame);
    if (!input->size)
        return false;
    if (state->phase == PHASE_DISCARD)
        return frame_discard(input, frame, MESSAGE_NOTHING);
    if (state->phase == PHASE_KEYS) {
        request->command.verb = state->verb;
        request->command.exptime = state->exptime;
        request->with_cas = state->with_cas;
        return frame_key(input, frame, input->data);
    }
    return frame_plain_get(input, frame) || frame_line(cache, input, frame);
}
