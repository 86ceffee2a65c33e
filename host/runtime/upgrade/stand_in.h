// The process that the user started outlasts every upgrade, as a stand-in for the one that serves.
// So its id stays good for a shell, a pid file, a container or a service manager: it passes on the
// signals that stop a server, and ends with the server's status.
//
// Each heir holds one end of a socket, the lineage, and the stand-in the other. A server names its
// heir there. Either side learns from the hang-up that the other has ended.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "runtime/process.h"

struct kw_lineage {
    int heirs_end;
    int stand_ins_end; // -1 in an heir; both are, before the first attempt to upgrade
};

// Does nothing if there is one already.
bool kw_lineage_open(struct kw_lineage *lineage, struct kw_error *error);
void kw_lineage_close(struct kw_lineage *lineage);
// Says which process serves, or is about to.
void kw_lineage_name(const struct kw_lineage *lineage, pid_t server);

// Returns the last server's exit status. If a signal killed the server, `error` says so.
int kw_stand_in(struct kw_lineage *lineage, struct kw_stops *stops, struct kw_error *error);
