// A server with one worker and no card, on which every lease is granted at once.
#pragma once

#include "runtime/request.h"

// Starts the application. Null, after a line on stderr, if it fails. There is only one server.
struct kw_server *kw_stand_in_open(const struct kw_app *app, const struct kw_config *config);
void kw_stand_in_close(void);

// Has the application take up to this many of its prefetch steps, as a worker may.
void kw_stand_in_prefetch(struct kw_request *request, unsigned steps);
// Runs a handler or a task until it no longer resubmits.
void kw_stand_in_run(struct kw_request *request,
                     void (*handle)(void *context, struct kw_request *request));
// Runs the tasks that were posted, and some of those that they post.
void kw_stand_in_run_tasks(void);

// Ends the process, so that the fuzzer keeps the input, unless the application kept a promise.
void kw_require(bool kept, const char *promise);
