// A listening Unix socket's place in the file system.
#pragma once

#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/handover.h"

struct kw_listener {
    int descriptor;
    const char *role; // what errors and the handover call it
    const struct kw_handover *handover;
    struct sockaddr_un address;
    struct stat file;
};

// Listens at `path`, with exactly `mode`. Of what may be there, it replaces only a socket that no
// process has. An heir takes its server's. On failure there is nothing to close.
bool kw_listener_open(struct kw_listener *listener, const char *role, const char *path, mode_t mode,
                      struct kw_handover *handover, struct kw_error *error);
// Removes the file, unless another has taken its place or another process serves it. The descriptor
// stays open.
void kw_listener_remove(const struct kw_listener *listener);
