// The control socket. It has a thread of its own, which waits for no engine and for no client.
#pragma once

#include "runtime/server.h"

// Sets server->control if the `control` option is set. The device and the engines must exist.
// False, with server->failure set, on failure.
bool kw_control_open(struct kw_server *server);
// An heir answers nobody until it has taken over, and then calls this.
void kw_control_begin(struct kw_server *server);
// Removes the socket, if there is one. False, with server->failure set, if a command is still
// running after `seconds`.
bool kw_control_close(struct kw_server *server, unsigned seconds);
