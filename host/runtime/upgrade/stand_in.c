#include "runtime/upgrade/stand_in.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAP_PERIOD_MS 1000
#define KILLED_STATUS 128 // and the signal's number, as a shell has it

struct server {
    pid_t id;
    bool ended;
    int status;
};

bool kw_lineage_open(struct kw_lineage *lineage, struct kw_error *error) {
    if (lineage->heirs_end >= 0)
        return true;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
        return kw_error_errno(error, "cannot prepare to wait for it");
    *lineage = (struct kw_lineage){ends[0], ends[1]};
    return true;
}

void kw_lineage_close(struct kw_lineage *lineage) {
    if (lineage->heirs_end >= 0)
        close(lineage->heirs_end);
    if (lineage->stand_ins_end >= 0)
        close(lineage->stand_ins_end);
    *lineage = (struct kw_lineage){-1, -1};
}

void kw_lineage_name(const struct kw_lineage *lineage, pid_t server) {
    // An heir's heir becomes the stand-in's child when the one between them ends.
    if (lineage->stand_ins_end >= 0)
        prctl(PR_SET_CHILD_SUBREAPER, server != getpid());
    send(lineage->heirs_end, &server, sizeof server, MSG_NOSIGNAL);
}

// False once every heir has ended.
static bool follow(const struct kw_lineage *lineage, struct server *server) {
    ssize_t size;
    for (pid_t id; (size = recv(lineage->stand_ins_end, &id, sizeof id, 0)) > 0;)
        *server = (struct server){.id = id};
    return size != 0;
}

// A server names its heir before it ends, so the lineage is read after each wait.
static void reap(const struct kw_lineage *lineage, struct server *server, int options) {
    int status;
    for (pid_t id;
         !server->ended && (id = TEMP_FAILURE_RETRY(waitpid(-1, &status, options))) > 0;) {
        follow(lineage, server);
        if (id == server->id)
            *server = (struct server){id, true, status};
    }
}

int kw_stand_in(struct kw_lineage *lineage, struct kw_stops *stops, struct kw_error *error) {
    close(lineage->heirs_end);
    lineage->heirs_end = -1;
    malloc_trim(0);
    struct server server = {0};
    for (pid_t stopped = 0; !server.ended && follow(lineage, &server);) {
        // A server that was told to stop as it handed over has left the stopping to its heir.
        if (stopped != server.id && server.id != getpid())
            kw_stops_pass_on(stops, stopped = server.id);
        struct pollfd watched[] = {{lineage->stand_ins_end, POLLIN, 0},
                                   {stops->descriptor, POLLIN, 0}};
        poll(watched, sizeof watched / sizeof *watched, REAP_PERIOD_MS);
        if (kw_stops_take(stops))
            stopped = 0;
        reap(lineage, &server, WNOHANG);
    }
    reap(lineage, &server, 0);
    if (server.ended && WIFEXITED(server.status))
        return WEXITSTATUS(server.status);
    kw_error_set(error, "the upgraded server, process %d, ended: %s", server.id,
                 server.ended ? strsignal(WTERMSIG(server.status)) : "its status is lost");
    return server.ended ? KILLED_STATUS + WTERMSIG(server.status) : EXIT_FAILURE;
}
