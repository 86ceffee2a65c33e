#include "protocol.h"

#include "binary.h"
#include "text.h"

enum protocol { PROTOCOL_UNDECIDED, PROTOCOL_TEXT, PROTOCOL_BINARY };

_Static_assert(!offsetof(struct text_request, command) && !offsetof(struct binary_request, command),
               "each protocol's note must start with its command");

size_t protocol_max_request_size(const struct settings *settings) {
    size_t text = text_max_request_size(settings), binary = binary_max_request_size(settings);
    return text > binary ? text : binary;
}

bool protocol_frame(const struct cache *cache, const struct kw_input *input,
                    struct kw_frame *frame) {
    // The text framer has the rest of the state, and the binary one needs none.
    uint8_t *protocol = (uint8_t *)input->state + KW_STATE_BYTES - 1;
    bool binary = *protocol == PROTOCOL_UNDECIDED
                      ? input->size && input->data[0] == BINARY_REQUEST_MAGIC
                      : *protocol == PROTOCOL_BINARY;
    if (!(binary ? binary_frame(&cache->settings, input, frame) : text_frame(cache, input, frame)))
        return false;
    *protocol = binary ? PROTOCOL_BINARY : PROTOCOL_TEXT;
    ((struct command *)frame->note)->binary = binary;
    return true;
}

size_t protocol_prefetch(const struct cache *cache, struct kw_request *request,
                         const void **wanted) {
    const struct command *command = kw_request_note(request);
    // A binary request has a lease only for a command. A meta command's key may be in base64.
    bool has_plain_key =
        command->binary || ((const struct text_request *)command)->action == TEXT_RUN;
    return has_plain_key ? command_prefetch(cache, request, command, wanted) : 0;
}

void protocol_handle(struct cache *cache, struct kw_request *request) {
    const struct command *command = kw_request_note(request);
    (command->binary ? binary_handle : text_handle)(cache, request);
}
