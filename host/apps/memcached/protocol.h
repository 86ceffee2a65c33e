// Chooses text or binary by the first byte of each connection or datagram.
#pragma once

#include "cache.h"

// Of the framers' states and the notes, which a live upgrade passes on.
#define PROTOCOL_FORMAT 1

size_t protocol_max_request_size(const struct settings *settings);
bool protocol_frame(const struct cache *cache, const struct kw_input *input,
                    struct kw_frame *frame);
// Starts the search for the request's key, in its hint.
size_t protocol_prefetch(const struct cache *cache, struct kw_request *request,
                         const void **wanted);
void protocol_handle(struct cache *cache, struct kw_request *request);
