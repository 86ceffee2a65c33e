// What the saboteur's files share.
#pragma once

#include "runtime/request.h"

struct rung {
    unsigned tag_doorbells, ring_doorbells;
};

// Rings one of each kind that the card must ignore, from a handler that is not suspendable.
struct rung ring_bad_doorbells(const struct kw_request *request);

// The bugs that SABOTEUR_PLANT names, each of which one of the soak's checks must find.
void plant_at_start(struct kw_server *server);
// True if it has answered the request itself.
bool plant_in_handler(struct kw_request *request);

static inline bool starts_with(const uint8_t *data, size_t size, const char *prefix) {
    return size >= strlen(prefix) && memcmp(data, prefix, strlen(prefix)) == 0;
}
