// The serving side of an upgrade.
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/drain.h"
#include "runtime/gateway.h"
#include "runtime/process.h"
#include "runtime/upgrade/fixed_options.h"
#include "runtime/upgrade/positions.h"
#include "runtime/upgrade/upgrade.h"

#define START_PATIENCE (20 * KW_SECOND)
#define ADOPTION_PATIENCE (2 * KW_SECOND)
// An heir that has hung up in silence is about to end, and its status may say why.
#define EXIT_LOOKS 1000
#define EXIT_LOOK_NS KW_MILLISECOND

struct attempt {
    struct kw_server *server;
    struct kw_channel channel;
    pid_t heir;
    struct kw_upgrade_report *report;
    struct kw_error *error;
};

static bool is_possible(const struct kw_server *server, struct kw_error *error) {
    const struct kw_config *config = server->config;
    // It has closed some of the descriptors that it kept.
    if (server->ending)
        return kw_error_set(error, "the server is stopping");
    if (server->app.upgrade_format == 0)
        return kw_error_set(error, "%s cannot hand its state to another process, so restart it",
                            server->app.name);
    if (server->device->cannot_hand_over)
        return kw_error_set(error, "%s, so restart the server", server->device->cannot_hand_over);
    if (config->trace)
        return kw_error_set(error, "it would write over the trace, so restart the server");
    return true;
}

// The control socket answers during the application's init, which has yet to keep its files.
static bool await_own_start(const struct attempt *attempt) {
    const struct timespec pause = kw_timespec(KW_MILLISECOND);
    for (uint64_t deadline = kw_now() + START_PATIENCE; attempt->server->starting;) {
        if (*attempt->channel.cancelled || kw_now() >= deadline)
            return kw_error_set(attempt->error, "the server has not started");
        nanosleep(&pause, NULL);
    }
    return true;
}

static bool start(struct attempt *attempt, const char *program) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return kw_error_errno(attempt->error, "cannot make a socket to it");
    char variable[sizeof KW_CHANNEL_VARIABLE "=-2147483648"];
    snprintf(variable, sizeof variable, KW_CHANNEL_VARIABLE "=%d", ends[1]);
    attempt->channel.descriptor = ends[0];
    attempt->channel.deadline = kw_now() + START_PATIENCE;
    attempt->heir = kw_spawn_alike(program, variable, ends[1], attempt->error);
    close(ends[1]);
    return attempt->heir > 0;
}

static bool check_hello(struct attempt *attempt) {
    const struct kw_app *app = &attempt->server->app;
    struct kw_error *error = attempt->error;
    struct kw_hello hello;
    if (!kw_channel_expect(&attempt->channel, KW_HELLO, &hello, sizeof hello, NULL, error))
        return false;
    hello.application[sizeof hello.application - 1] = '\0';
    if (strncmp(hello.application, app->name, sizeof hello.application - 1) != 0)
        return kw_error_set(error, "it is %s, and this server is %s", hello.application, app->name);
    if (hello.version != KW_HANDOVER_VERSION)
        return kw_error_set(error, "it has handover version %u, and this server has version %u",
                            hello.version, KW_HANDOVER_VERSION);
    if (hello.format != app->upgrade_format)
        return kw_error_set(error, "it has format version %u, and this server has version %u",
                            hello.format, app->upgrade_format);
    return true;
}

static bool offer(struct attempt *attempt) {
    struct kw_server *server = attempt->server;
    const struct kw_upgrade *upgrade = server->upgrade;
    const struct kw_bundle *kept = &server->handover.kept;
    struct kw_terms terms = {(uint32_t)upgrade->count, server->device->partitions,
                             server->device->classes};
    struct kw_bundle message = {.failed = kept->failed};
    kw_bundle_put(&message, KW_OFFER, &terms, sizeof terms);
    kw_settings_save(server, &message);
    kw_fixed_options_save(server->config, &message);
    kw_bundle_add(&message, KW_LINEAGE, upgrade->lineage.heirs_end, 0);
    for (struct kw_item item = {0}; kw_bundle_next(kept, &item);)
        kw_bundle_add(&message, item.name, *item.descriptor, 0);
    // A drain closes the listening sockets, and others may then get their numbers.
    pthread_mutex_lock(&server->pause_lock);
    bool sent = server->ending ? kw_error_set(attempt->error, "the server is stopping")
                               : kw_channel_send(&attempt->channel, &message, attempt->error);
    pthread_mutex_unlock(&server->pause_lock);
    kw_bundle_free(&message);
    return sent && kw_channel_expect(&attempt->channel, KW_READY, NULL, 0, NULL, attempt->error);
}

static bool send_state(struct attempt *attempt, struct kw_bundle *state, uint64_t paused_at) {
    struct kw_channel *channel = &attempt->channel;
    kw_bundle_put(state, KW_STATE, &paused_at, sizeof paused_at);
    kw_positions_save(attempt->server, state);
    attempt->report->connections = kw_gateway_save(attempt->server->gateway, state);
    channel->deadline = kw_now() + ADOPTION_PATIENCE;
    bool sent = kw_channel_send(channel, state, attempt->error);
    // An heir that has hung up may have said why.
    return (sent || channel->closed) &&
           kw_channel_expect(channel, KW_ADOPTED, NULL, 0, NULL, attempt->error);
}

// The message is small enough to go whole or not at all.
static bool commit(struct attempt *attempt) {
    struct kw_upgrade *upgrade = attempt->server->upgrade;
    kw_lineage_name(&upgrade->lineage, attempt->heir);
    if (!kw_channel_say(&attempt->channel, KW_COMMIT, NULL, 0, attempt->error)) {
        kw_lineage_name(&upgrade->lineage, getpid());
        return false;
    }
    upgrade->heir = attempt->heir;
    attempt->server->handover.standing = KW_RETIRED;
    return true;
}

static bool pause_and_commit(struct attempt *attempt) {
    uint64_t paused_at;
    if (!kw_pause(attempt->server, &paused_at, attempt->error))
        return false;
    struct kw_bundle state = {0};
    bool committed = send_state(attempt, &state, paused_at) && commit(attempt);
    if (committed)
        kw_stay_paused(attempt->server);
    else
        kw_resume(attempt->server);
    kw_bundle_free(&state);
    return committed;
}

static void dismiss(struct attempt *attempt) {
    const struct timespec pause = kw_timespec(EXIT_LOOK_NS);
    int status = 0;
    pid_t ended = 0;
    bool is_silent = attempt->channel.closed && !attempt->channel.declined;
    for (unsigned i = 0; is_silent && ended == 0 && i < EXIT_LOOKS; i++) {
        nanosleep(&pause, NULL);
        ended = waitpid(attempt->heir, &status, WNOHANG);
    }
    if (ended == 0) {
        kill(attempt->heir, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(attempt->heir, NULL, 0));
    } else if (WIFSIGNALED(status)) {
        kw_error_set(attempt->error, "it ended: %s", strsignal(WTERMSIG(status)));
    } else {
        kw_error_set(attempt->error, "it exited with status %d; see the server's stderr",
                     WEXITSTATUS(status));
    }
}

// There is no way back now, so a silence is only reported.
static bool await_serving(struct attempt *attempt) {
    struct kw_error cause;
    attempt->channel.deadline = kw_now() + START_PATIENCE;
    attempt->channel.cancelled = &attempt->server->stopping;
    attempt->report->heir = attempt->heir;
    return kw_channel_expect(&attempt->channel, KW_SERVING, &attempt->report->pause_ns,
                             sizeof attempt->report->pause_ns, NULL, &cause) ||
           kw_error_set(attempt->error, "process %d took over, but then %.300s", attempt->heir,
                        cause.message);
}

bool kw_hand_over(struct kw_server *server, const char *program, struct kw_upgrade_report *report,
                  struct kw_error *error) {
    struct attempt attempt = {
        .server = server,
        // Or through a drain the heir would keep the ports open, with nobody to accept.
        .channel = {.descriptor = -1, .cancelled = &server->ending},
        .report = report,
        .error = error,
    };
    bool committed = is_possible(server, error) && await_own_start(&attempt) &&
                     kw_lineage_open(&server->upgrade->lineage, error) &&
                     start(&attempt, program) && check_hello(&attempt) && offer(&attempt) &&
                     pause_and_commit(&attempt);
    bool serving = committed && await_serving(&attempt);
    if (committed) {
        eventfd_write(server->upgrade->retired_event, 1);
    } else {
        if (attempt.heir > 0)
            dismiss(&attempt);
        struct kw_error cause = *error;
        kw_error_set(error, "cannot upgrade to %.150s: %.340s", program, cause.message);
    }
    if (attempt.channel.descriptor >= 0)
        close(attempt.channel.descriptor);
    if (!serving)
        kw_log(server, KW_LOG_ALWAYS, "%s", error->message);
    return serving;
}
