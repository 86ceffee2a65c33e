// How far the host has got in each ring of a card that goes on running through an upgrade.
// Both do nothing on a device of which the heir has its own.
#pragma once

#include "runtime/server.h"

void kw_positions_save(const struct kw_server *server, struct kw_bundle *state);
bool kw_positions_restore(struct kw_server *server, const struct kw_bundle *state,
                          struct kw_error *error);
