// Telling a service manager that the server listens, by sd_notify's protocol.
#pragma once

#include "base/error.h"

// Sends READY=1 to the socket that NOTIFY_SOCKET names. With none, it does nothing, and succeeds.
bool kw_notify_ready(struct kw_error *error);
