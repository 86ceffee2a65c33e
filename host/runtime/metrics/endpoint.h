// Serves /metrics over HTTP, if the option `metrics` is set.
#pragma once

#include "runtime/server.h"

// Each is false, with server->failure set, on failure. kw_metrics_close follows either way.

// It comes before the server gives up its privileges.
bool kw_metrics_listen(struct kw_server *server);
// The device and the engines must exist.
bool kw_metrics_start(struct kw_server *server);
// An heir answers nobody until it has taken over, and then calls this.
void kw_metrics_begin(struct kw_server *server);
bool kw_metrics_close(struct kw_server *server, unsigned seconds);
