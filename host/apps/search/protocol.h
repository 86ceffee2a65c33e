// The callbacks that serve requests. Their context is a struct service.
#pragma once

#include "service.h"

// With its ending.
size_t protocol_max_line(const struct service *service);

bool protocol_frame(void *context, const struct kw_input *input, struct kw_frame *frame);
void protocol_handle(void *context, struct kw_request *request);
void protocol_abandon(void *context, void *note);
