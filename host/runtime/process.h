// What a server asks of the operating system as it starts, stops and starts its heir.
#pragma once

#include <signal.h>

#include "base/buffer.h"
#include "base/error.h"

// Reads a firmware image. Whether it succeeds or not, the caller frees `image`.
bool kw_read_firmware(const char *path, struct kw_buffer *image, struct kw_error *error);

// Raises the limit on descriptors towards `wanted`, and returns the limit now in force.
uint64_t kw_raise_descriptor_limit(uint64_t wanted);

// Gives up root for good, in every thread. As in memcached, only root changes user.
bool kw_become_user(const char *name, struct kw_error *error);

bool kw_has_terminal(void);

// The signals that stop a server, and whether one waits while they are blocked.
sigset_t kw_stop_signals(void);
bool kw_stop_is_pending(void);

// The stop signals that a process has had. After an upgrade one may come by several ways: to the
// whole process group, and passed on by the stand-in and by the last server. It counts once.
struct kw_stops {
    int descriptor; // a signalfd
    int signal;     // SIGINT if that has come, or else SIGTERM or 0
    int direct;     // how many came straight from their sender
    int count;
};

// Reads those that wait, and returns whether the count rose.
bool kw_stops_take(struct kw_stops *stops);
// Does nothing if none has come.
void kw_stops_pass_on(const struct kw_stops *stops, pid_t server);

static inline bool kw_stops_allow_drain(const struct kw_stops *stops) {
    return stops->signal == SIGTERM && stops->count == 1;
}

// Makes the table of descriptors this large now. Once there are threads, each growth takes
// milliseconds.
void kw_grow_descriptor_table(uint64_t size);
// Gives up any capabilities that came from the program's file.
bool kw_drop_file_privileges(struct kw_error *error);
// Starts a program with this one's arguments and environment, one more variable, and a descriptor.
// Returns its process id, or -1.
pid_t kw_spawn_alike(const char *program, char *variable, int descriptor, struct kw_error *error);
