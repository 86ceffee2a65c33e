// The heir's side of an upgrade.
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/engine.h"
#include "runtime/gateway.h"
#include "runtime/process.h"
#include "runtime/upgrade/fixed_options.h"
#include "runtime/upgrade/positions.h"
#include "runtime/upgrade/upgrade.h"

// The server has its own, shorter limits, and kills an heir that it gives up.
#define PATIENCE (60 * KW_SECOND)

static bool blame_server(struct kw_server *server) {
    struct kw_error cause = server->failure;
    return kw_error_set(&server->failure, "cannot take over from the server: %.400s",
                        cause.message);
}

static bool greet(struct kw_server *server) {
    struct kw_upgrade *upgrade = server->upgrade;
    struct kw_hello hello = {KW_HANDOVER_VERSION, server->app.upgrade_format, ""};
    snprintf(hello.application, sizeof hello.application, "%s", server->app.name);
    upgrade->channel.deadline = kw_now() + PATIENCE;
    if (!kw_channel_say(&upgrade->channel, KW_HELLO, &hello, sizeof hello, &server->failure) ||
        !kw_channel_expect(&upgrade->channel, KW_OFFER, &upgrade->terms, sizeof upgrade->terms,
                           &server->handover.inherited, &server->failure))
        return blame_server(server);
    upgrade->lineage.heirs_end = kw_inherit(&server->handover, KW_LINEAGE);
    upgrade->count = upgrade->terms.upgrades + 1;
    return true;
}

// The process that the server started is the one that gets the signals, and whose end is taken for
// the server's.
static bool check_parent(struct kw_server *server) {
    struct ucred maker;
    return (getsockopt(server->upgrade->channel.descriptor, SOL_SOCKET, SO_PEERCRED, &maker,
                       &(socklen_t){sizeof maker}) == 0 &&
            maker.pid == getppid()) ||
           kw_error_set(&server->failure,
                        "it runs the server as a child; a script must start that with exec");
}

bool kw_upgrade_open(struct kw_server *server) {
    struct kw_upgrade *upgrade = server->upgrade;
    upgrade->retired_event = eventfd(0, EFD_CLOEXEC);
    if (upgrade->retired_event < 0)
        return kw_error_errno(&server->failure, "cannot make an eventfd");
    const char *variable = getenv(KW_CHANNEL_VARIABLE);
    if (!variable)
        return true;
    unsigned descriptor;
    if (kw_parse_number(KW_CHANNEL_VARIABLE, variable, STDERR_FILENO + 1, INT_MAX, &descriptor) ||
        fcntl((int)descriptor, F_SETFD, FD_CLOEXEC) != 0)
        return kw_error_set(&server->failure,
                            KW_CHANNEL_VARIABLE " is for a server to set as it upgrades; unset it");
    unsetenv(KW_CHANNEL_VARIABLE);
    upgrade->channel.descriptor = (int)descriptor;
    server->handover.standing = KW_HEIR;
    // Anyone can start an heir and give it any state, and it needs no privilege.
    return kw_drop_file_privileges(&server->failure) && greet(server) && check_parent(server) &&
           kw_fixed_options_check(server->config, &server->handover.inherited, &server->failure);
}

static void close_channel(struct kw_server *server) {
    struct kw_upgrade *upgrade = server->upgrade;
    if (upgrade->channel.descriptor >= 0)
        close(upgrade->channel.descriptor);
    upgrade->channel.descriptor = -1;
    kw_bundle_free(&server->handover.inherited);
}

void kw_upgrade_close(struct kw_server *server) {
    struct kw_upgrade *upgrade = server->upgrade;
    close_channel(server);
    kw_bundle_free(&server->handover.kept);
    kw_lineage_close(&upgrade->lineage);
    if (upgrade->retired_event >= 0)
        close(upgrade->retired_event);
}

// The requests that come already framed name partitions and classes.
static bool check_terms(struct kw_server *server) {
    const struct kw_terms *terms = &server->upgrade->terms;
    const struct kw_device *device = server->device;
    return (terms->partitions == device->partitions && terms->classes == device->classes) ||
           kw_error_set(&server->failure,
                        "its device has %u partitions and %u classes, and the server's %u and %u",
                        device->partitions, device->classes, terms->partitions, terms->classes);
}

static bool adopt(struct kw_server *server, struct kw_bundle *state, uint64_t *paused_at) {
    struct kw_channel *channel = &server->upgrade->channel;
    struct kw_error *error = &server->failure;
    channel->deadline = kw_now() + PATIENCE;
    if (!kw_channel_say(channel, KW_READY, NULL, 0, error) ||
        !kw_channel_expect(channel, KW_STATE, paused_at, sizeof *paused_at, state, error))
        return blame_server(server);
    if (!kw_positions_restore(server, state, error) ||
        !kw_gateway_restore(server->gateway, state, error))
        return false;
    return (kw_channel_say(channel, KW_ADOPTED, NULL, 0, error) &&
            kw_channel_expect(channel, KW_COMMIT, NULL, 0, NULL, error)) ||
           blame_server(server);
}

bool kw_take_over(struct kw_server *server) {
    struct kw_upgrade *upgrade = server->upgrade;
    struct kw_bundle state = {0};
    uint64_t paused_at = 0;
    // A device of the heir's own is set up outside the pause.
    if (!server->device->ops->take_over)
        kw_settings_apply(server);
    bool committed = check_terms(server) && adopt(server, &state, &paused_at);
    if (committed) {
        server->handover.standing = KW_OWNER;
        if (server->device->ops->take_over) {
            server->device->ops->take_over(server->device);
            kw_settings_apply(server);
        }
        uint64_t pause_ns = upgrade->pause_ns = kw_now() - paused_at;
        kw_engines_release(server->engines);
        struct kw_error ignored;
        kw_channel_say(&upgrade->channel, KW_SERVING, &pause_ns, sizeof pause_ns, &ignored);
        close_channel(server);
    }
    kw_bundle_free(&state);
    return committed;
}

bool kw_decline(struct kw_server *server) {
    const char *cause = server->failure.message;
    struct kw_error ignored;
    return kw_channel_say(&server->upgrade->channel, KW_FAILURE, cause, strlen(cause), &ignored);
}
