// A server's life: it opens its parts, runs their engines until a signal or an upgrade, and stops.
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/control/control.h"
#include "runtime/daemon.h"
#include "runtime/drain.h"
#include "runtime/engine.h"
#include "runtime/metrics/endpoint.h"
#include "runtime/notify.h"
#include "runtime/parts.h"
#include "runtime/preempt.h"
#include "runtime/process.h"
#include "runtime/upgrade/upgrade.h"

#define STOP_SECONDS 10
#define TICK_MS 1000

struct run {
    struct kw_parts parts;
    struct kw_upgrade upgrade;
    struct kw_stops stops;
};

static bool take_signals(struct run *run) {
    // Every thread inherits this mask, so the signals reach only the descriptor.
    sigset_t signals = kw_stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    // A log whose reader has gone must not end the server.
    signal(SIGPIPE, SIG_IGN);
    // With no terminal to hang up, this comes from log rotation or a reload.
    if (!kw_has_terminal())
        signal(SIGHUP, SIG_IGN);
    run->stops.descriptor = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return run->stops.descriptor >= 0 ||
           kw_error_errno(&run->parts.server.failure, "cannot wait for signals");
}

static bool start(struct kw_server *server) {
    const char *pid_file = server->config->pid_file;
    bool is_heir = kw_is_heir(&server->handover);
    if (is_heir)
        kw_engines_hold(server->engines, 0);
    atomic_store(&server->starting, false);
    bool started = kw_engines_start(server->engines, &server->failure) &&
                   (!pid_file || kw_pid_file_write(pid_file, &server->failure)) &&
                   (!is_heir || kw_take_over(server));
    if (started) {
        kw_control_begin(server);
        kw_metrics_begin(server);
    }
    return started;
}

// The card goes on trying, so the server serves as soon as the link comes up.
static bool report_link_down(struct kw_server *server) {
    struct kw_device *device = server->device;
    struct kw_error down;
    if (!device->ops->await_link || device->ops->await_link(device, &down))
        return false;
    kw_log(server, KW_LOG_ALWAYS, "%s", down.message);
    return true;
}

static void tick(struct kw_server *server) {
    pthread_mutex_lock(&server->pause_lock);
    if (server->app.tick && !server->ending)
        server->app.tick(server->app.context);
    pthread_mutex_unlock(&server->pause_lock);
}

// Until a signal comes, an heir has taken over, or the stand-in has been killed.
static void tick_while_serving(struct run *run, bool link_down) {
    struct kw_server *server = &run->parts.server;
    struct pollfd endings[] = {
        {run->stops.descriptor, POLLIN, 0},
        {run->upgrade.retired_event, POLLIN, 0},
        {run->upgrade.count > 0 ? run->upgrade.lineage.heirs_end : -1, 0, 0}};
    while (poll(endings, sizeof endings / sizeof *endings, TICK_MS) <= 0) {
        if (link_down && server->device->ops->link_is_up(server->device)) {
            kw_log(server, KW_LOG_ALWAYS, "the Ethernet link is now up");
            link_down = false;
        }
        tick(server);
    }
    kw_stops_take(&run->stops);
}

// `parent` is a descriptor for kw_daemon_detach, or -1.
static void serve(struct run *run, int parent) {
    struct kw_server *server = &run->parts.server;
    const struct kw_config *config = server->config;
    bool link_down = report_link_down(server);
    if (config->ready_message) {
        puts(config->ready_message);
        fflush(stdout);
    }
    struct kw_error unheard;
    if (run->upgrade.count == 0 && !kw_notify_ready(&unheard))
        kw_log(server, KW_LOG_ALWAYS, "%s", unheard.message);
    if (parent >= 0)
        kw_daemon_detach(parent, config->verbosity > 0);
    tick_while_serving(run, link_down);
    if (kw_begin_to_stop(server) && kw_stops_allow_drain(&run->stops))
        kw_drain(server, &run->stops);
}

// False if a handler or a command is still running.
static bool stop(struct kw_server *server) {
    kw_begin_to_stop(server);
    atomic_store(&server->stopping, true);
    bool stopped =
        (!server->engines || kw_engines_stop(server->engines, STOP_SECONDS, &server->failure)) &&
        kw_preemption_drain(server, STOP_SECONDS);
    // Last, so that a server that will not stop can still be asked why.
    stopped = kw_metrics_close(server, STOP_SECONDS) && stopped;
    return kw_control_close(server, STOP_SECONDS) && stopped;
}

// Returns the exit status of a server that has handed over.
static int retire(struct run *run) {
    struct kw_upgrade *upgrade = &run->upgrade;
    if (upgrade->lineage.stand_ins_end < 0) {
        kw_stops_take(&run->stops);
        kw_stops_pass_on(&run->stops, upgrade->heir);
        return EXIT_SUCCESS;
    }
    struct kw_error ending = {""};
    int status = kw_stand_in(&upgrade->lineage, &run->stops, &ending);
    if (ending.message[0])
        kw_log(&run->parts.server, KW_LOG_ALWAYS, "%s", ending.message);
    return status;
}

static int live(struct run *run, int parent) {
    struct kw_server *server = &run->parts.server;
    bool opened = take_signals(run) && kw_upgrade_open(server) && kw_parts_open(&run->parts);
    // The application's init may have cut its work short, so nothing must be served.
    bool cancelled = opened && kw_stop_is_pending();
    bool started = opened && !cancelled && start(server);
    bool failed = !started && !cancelled;
    if (started)
        serve(run, parent);
    // The server that started an heir logs its failure.
    bool logged = failed && kw_is_heir(&server->handover) && kw_decline(server);
    bool stopped = stop(server);
    if ((failed && !logged) || !stopped)
        kw_log(server, KW_LOG_ALWAYS, "%s", server->failure.message);
    // A handler that is still running uses the server and the application, so neither can go.
    if (stopped)
        kw_parts_close(&run->parts);
    int status = failed || !stopped ? EXIT_FAILURE : EXIT_SUCCESS;
    if (server->handover.standing == KW_RETIRED)
        status = retire(run);
    if (started && server->config->pid_file)
        kw_pid_file_remove(server->config->pid_file);
    if (!stopped)
        _Exit(status);
    return status;
}

static struct kw_config effective_config(const struct kw_config *given) {
    struct kw_config config = *given;
    if (config.unix_socket)
        config.port = config.udp_port = 0;
    // The first process has done these, and keeps its pid file.
    if (getenv(KW_CHANNEL_VARIABLE)) {
        config.daemon = false;
        config.user = config.pid_file = config.ready_message = NULL;
    }
    return config;
}

int kw_run(const struct kw_app *app, const struct kw_config *config) {
    const struct kw_config effective = effective_config(config);
    int parent = -1;
    struct kw_error failure = {""};
    int status = effective.daemon ? kw_daemon_fork(&parent, &failure) : KW_SERVE;
    if (failure.message[0])
        fprintf(stderr, "%s: %s\n", app->name, failure.message);
    if (status != KW_SERVE)
        return status;
    struct run run = {
        .parts.server = {.app = *app,
                         .config = &effective,
                         .starting = true,
                         .started_at = kw_now(),
                         .upgrade = &run.upgrade,
                         .pause_lock = PTHREAD_MUTEX_INITIALIZER},
        .upgrade = KW_UNOPENED_UPGRADE,
        .stops.descriptor = -1,
    };
    status = live(&run, parent);
    kw_upgrade_close(&run.parts.server);
    if (run.stops.descriptor >= 0)
        close(run.stops.descriptor);
    return status;
}
