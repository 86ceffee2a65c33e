// A live upgrade: a server starts a new binary, its heir, and hands over to it. See
// docs/upgrade.md.
//
// The heir opens everything while the server still serves. The server then pauses and sends its
// connections. Until the commit the heir has changed nothing that they share, so whatever goes
// wrong, the server has only to kill it and resume.
#pragma once

#include "runtime/upgrade/channel.h"
#include "runtime/upgrade/stand_in.h"

struct kw_server;

struct kw_upgrade {
    struct kw_lineage lineage;
    struct kw_channel channel; // to the last server, while this one is an heir
    struct kw_terms terms;     // that it offered
    int retired_event;         // an eventfd
    pid_t heir;                // once this server has retired
    _Atomic uint64_t count, pause_ns;
};

#define KW_UNOPENED_UPGRADE {.lineage = {-1, -1}, .channel.descriptor = -1, .retired_event = -1}

struct kw_upgrade_report {
    pid_t heir;
    uint64_t pause_ns;
    unsigned connections;
};

// ---- hand_over.c ----

// On the control socket's thread. False if this server still serves, or else is stopping.
bool kw_hand_over(struct kw_server *server, const char *program, struct kw_upgrade_report *report,
                  struct kw_error *error);

// ---- take_over.c ----

// Before any part opens. If a server started this process, it becomes an heir, with what that has
// kept. Whether it succeeds or not, kw_upgrade_close follows. These fail with server->failure set.
bool kw_upgrade_open(struct kw_server *server);
void kw_upgrade_close(struct kw_server *server);
// For an heir whose engines have started, and are held. It becomes the owner, and releases them.
bool kw_take_over(struct kw_server *server);
// Gives server->failure to the server that started this heir. False if that has hung up.
bool kw_decline(struct kw_server *server);
