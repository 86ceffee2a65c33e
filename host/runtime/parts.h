// Opens and closes all that a server is made of, in order, from its device to its application.
#pragma once

#include "base/buffer.h"
#include "runtime/placement.h"
#include "runtime/server.h"

struct kw_parts {
    struct kw_server server;
    struct kw_buffer firmware;
    bool initialised; // the application's init has succeeded
    struct kw_engine slow_engine;
    struct kw_placement placement;
};

// It starts no engine. False, with server.failure set, on failure; kw_parts_close follows either
// way.
bool kw_parts_open(struct kw_parts *parts);
// Only once the engines and the control socket have stopped.
void kw_parts_close(struct kw_parts *parts);
