#include "runtime/control/control.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/control/commands.h"
#include "runtime/listener.h"
#include "runtime/responder.h"

struct kw_control {
    struct kw_listener listener;
    struct kw_responder *responder;
};

static struct kw_control_call call_for(const struct kw_exchange *exchange) {
    return (struct kw_control_call){exchange->server, exchange->closing, .reply = exchange->reply};
}

static bool is_owner(int descriptor) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

static bool welcome(struct kw_exchange *exchange, int descriptor) {
    static const char refusal[] = KW_CONTROL_ERROR " only the server's user and root may connect\n";
    if (!is_owner(descriptor)) {
        send(descriptor, refusal, sizeof refusal - 1, MSG_NOSIGNAL);
        return false;
    }
    struct kw_control_call call = call_for(exchange);
    kw_control_say(&call, KW_CONTROL_GREETING " " KW_CONTROL_VERSION);
    return !call.out_of_memory;
}

static size_t line_size(const char *input, size_t size) {
    const char *end = memchr(input, '\n', size);
    return end ? (size_t)(end + 1 - input) : 0;
}

static bool answer(struct kw_exchange *exchange) {
    struct kw_control_call call = call_for(exchange);
    char *line = exchange->request;
    size_t size = line ? strlen(line) : 0;
    if (size > 0 && line[size - 1] == '\r')
        line[size - 1] = '\0';
    if (line)
        kw_control_run(&call, line);
    else
        kw_control_say(&call, KW_CONTROL_ERROR " a line takes at most %d bytes",
                       KW_CONTROL_LINE_BYTES);
    return !call.out_of_memory;
}

static void free_control(struct kw_control *control) {
    close(control->listener.descriptor);
    free(control);
}

bool kw_control_open(struct kw_server *server) {
    static const struct kw_service service = {
        .thread_name = "control",
        .role = KW_CONTROL_ROLE,
        .request_bytes = KW_CONTROL_LINE_BYTES,
        .welcome = welcome,
        .request_size = line_size,
        .answer = answer,
    };
    if (!server->config->control)
        return true;
    struct kw_control *control = calloc(1, sizeof *control);
    if (!control)
        return kw_error_errno(&server->failure, "cannot open the control socket");
    if (!kw_listener_open(&control->listener, KW_CONTROL_ROLE, server->config->control,
                          S_IRUSR | S_IWUSR, &server->handover, &server->failure)) {
        free(control);
        return false;
    }
    control->responder = kw_responder_start(server, &service, &control->listener.descriptor, 1);
    if (!control->responder) {
        kw_listener_remove(&control->listener);
        free_control(control);
        return false;
    }
    server->control = control;
    return true;
}

void kw_control_begin(struct kw_server *server) {
    if (server->control)
        kw_responder_begin(server->control->responder);
}

bool kw_control_close(struct kw_server *server, unsigned seconds) {
    struct kw_control *control = server->control;
    if (!control)
        return true;
    kw_listener_remove(&control->listener);
    if (!kw_responder_stop(control->responder, seconds))
        return false;
    free_control(control);
    server->control = NULL;
    return true;
}
