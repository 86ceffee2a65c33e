// Lets the requests that a server has accepted finish, while it takes no more.
#pragma once

#include "runtime/process.h"
#include "runtime/server.h"

#define KW_PAUSE_PATIENCE_SECONDS 2

// On success no request is in progress and no engine runs, so the caller may change anything.
// Clients wait in the kernel's buffers. One of the next two must follow, on the same thread.
// `began`, which may be null, gets the time from which no request was taken.
bool kw_pause(struct kw_server *server, uint64_t *began, struct kw_error *error);
void kw_resume(struct kw_server *server);
// For a server that has handed over.
void kw_stay_paused(struct kw_server *server);

// No pause begins after this. False if the server has handed over.
bool kw_begin_to_stop(struct kw_server *server);
// Stops listening, answers the requests that have begun to arrive and closes each connection.
// It gives up after the option `drain`, or at a further signal.
void kw_drain(struct kw_server *server, struct kw_stops *stops);
