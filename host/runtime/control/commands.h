// The control socket's commands. They run on its thread, one at a time.
#pragma once

#include "base/buffer.h"
#include "runtime/control/protocol.h"
#include "runtime/server.h"

struct kw_control_call {
    struct kw_server *server;
    const atomic_bool *closing; // once it is set, a long command should fail
    struct kw_buffer *reply;
    const char *arguments; // what follows the command's name and a space
    bool out_of_memory;
    struct kw_error error;
};

// Runs a line, and appends the whole reply. That is cut short if `out_of_memory` is then set.
void kw_control_run(struct kw_control_call *call, const char *line);

// Appends a line to the reply.
void kw_control_say(struct kw_control_call *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// A command says its records. It returns false, with `error` set, if it fails.
bool kw_control_dump(struct kw_control_call *call);
bool kw_control_set(struct kw_control_call *call);
bool kw_control_stats(struct kw_control_call *call);
bool kw_control_upgrade(struct kw_control_call *call);
