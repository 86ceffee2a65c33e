#include "runtime/responder.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/engine.h"
#include "runtime/sockets.h"

// One more takes the place of the one that has been quiet for longest.
#define CLIENTS 8
#define LOOK_MS 100 // while a limit is running, or accepting has failed

// A client has at most one request and one reply here: nothing is read while a reply is unsent.
struct client {
    int descriptor; // -1 for none
    uint64_t came_at, active_at;
    char *input;
    size_t input_size;
    struct kw_buffer reply;
    size_t sent;
    bool ends_after_reply;
};

struct kw_responder {
    struct kw_server *server;
    const struct kw_service *service;
    const int *listeners;
    size_t listener_count;
    pthread_t thread;
    int wake_event;
    int spare; // given up for a client when the server has used every other descriptor
    atomic_bool closing;
    struct client clients[CLIENTS];
    char inputs[];
};

static void keep_spare(struct kw_responder *responder) {
    if (responder->spare < 0)
        responder->spare = eventfd(0, EFD_CLOEXEC);
}

static void hang_up(struct kw_responder *responder, struct client *client) {
    if (client->descriptor >= 0)
        close(client->descriptor);
    kw_buffer_free(&client->reply);
    *client = (struct client){.descriptor = -1, .input = client->input};
    keep_spare(responder);
}

static void seat(struct kw_responder *responder, struct client newcomer) {
    struct client *client = responder->clients;
    for (size_t i = 1; i < CLIENTS; i++)
        if (responder->clients[i].active_at < client->active_at)
            client = &responder->clients[i];
    hang_up(responder, client);
    newcomer.input = client->input;
    newcomer.came_at = newcomer.active_at = kw_now();
    *client = newcomer;
}

// False if a client is waiting that cannot be taken now.
static bool accept_client(struct kw_responder *responder, int listener) {
    const int flags = SOCK_NONBLOCK | SOCK_CLOEXEC;
    struct client client = {.descriptor = accept4(listener, NULL, NULL, flags)};
    if (client.descriptor < 0 && errno == EMFILE && responder->spare >= 0) {
        close(responder->spare);
        responder->spare = -1;
        client.descriptor = accept4(listener, NULL, NULL, flags);
    }
    if (client.descriptor < 0)
        return errno == EAGAIN || errno == ECONNABORTED;
    struct kw_exchange exchange = {responder->server, &responder->closing, .reply = &client.reply};
    if (!responder->service->welcome || responder->service->welcome(&exchange, client.descriptor))
        seat(responder, client);
    else
        hang_up(responder, &client);
    return true;
}

// Each of these three returns false when the client is finished with.

static bool send_reply(struct client *client) {
    ssize_t size = send(client->descriptor, client->reply.data + client->sent,
                        client->reply.size - client->sent, MSG_NOSIGNAL);
    if (size < 0)
        return errno == EAGAIN;
    client->sent += (size_t)size;
    if (client->sent < client->reply.size)
        return true;
    kw_buffer_free(&client->reply);
    client->sent = 0;
    return !client->ends_after_reply;
}

static bool answer(struct kw_responder *responder, struct client *client) {
    struct kw_exchange exchange = {responder->server, &responder->closing, .reply = &client->reply};
    size_t size = responder->service->request_size(client->input, client->input_size);
    if (size > 0) {
        exchange.request = client->input;
        exchange.request[size - 1] = '\0';
    }
    bool answered = responder->service->answer(&exchange);
    client->ends_after_reply = exchange.is_last || size == 0;
    client->input_size -= size;
    memmove(client->input, client->input + size, client->input_size);
    return answered;
}

static bool receive(const struct kw_responder *responder, struct client *client) {
    ssize_t size = recv(client->descriptor, client->input + client->input_size,
                        responder->service->request_bytes - client->input_size, 0);
    if (size < 0)
        return errno == EAGAIN;
    client->input_size += (size_t)size;
    return size > 0;
}

static bool has_request(const struct kw_responder *responder, const struct client *client) {
    return client->input_size == responder->service->request_bytes ||
           responder->service->request_size(client->input, client->input_size) > 0;
}

// One step, so that the clients take turns.
static void serve(struct kw_responder *responder, struct client *client) {
    bool stays;
    if (client->reply.size > 0)
        stays = send_reply(client);
    else if (has_request(responder, client))
        stays = answer(responder, client);
    else
        stays = receive(responder, client);
    client->active_at = kw_now();
    if (!stays)
        hang_up(responder, client);
}

// Hangs up on those that have stayed too long, and returns whether any are left.
static bool has_clients(struct kw_responder *responder) {
    uint64_t patience = responder->service->patience_ns;
    bool any = false;
    for (struct client *client = responder->clients; client < responder->clients + CLIENTS;
         client++) {
        if (client->descriptor >= 0 && patience > 0 && kw_now() - client->came_at > patience)
            hang_up(responder, client);
        any |= client->descriptor >= 0;
    }
    return any;
}

// Returns whether the next turn may accept.
static bool take_turn(struct kw_responder *responder, bool accepting) {
    enum { WAKE = CLIENTS, LISTENERS };
    const struct kw_service *service = responder->service;
    const struct kw_handover *handover = &responder->server->handover;
    bool timed = !accepting || (service->patience_ns > 0 && has_clients(responder));
    struct pollfd watched[LISTENERS + KW_MAX_SOCKETS] = {
        [WAKE] = {responder->wake_event, POLLIN, 0}};
    for (size_t i = 0; i < CLIENTS; i++) {
        const struct client *client = &responder->clients[i];
        bool writes = client->reply.size > 0 || has_request(responder, client);
        watched[i] = (struct pollfd){client->descriptor, writes ? POLLOUT : POLLIN, 0};
    }
    size_t listeners = accepting ? responder->listener_count : 0;
    for (size_t i = 0; i < listeners; i++)
        watched[LISTENERS + i] = (struct pollfd){responder->listeners[i], POLLIN, 0};
    poll(watched, LISTENERS + listeners, timed ? LOOK_MS : -1);

    eventfd_t wakes;
    if (watched[WAKE].revents)
        eventfd_read(responder->wake_event, &wakes);
    for (size_t i = 0; i < CLIENTS && (kw_is_owner(handover) || service->farewell_ns > 0); i++)
        if (watched[i].revents)
            serve(responder, &responder->clients[i]);
    bool accepted = true;
    for (size_t i = 0; i < listeners && kw_is_owner(handover); i++)
        if (watched[LISTENERS + i].revents)
            accepted &= accept_client(responder, responder->listeners[i]);
    return accepted;
}

static void *run(void *argument) {
    struct kw_responder *responder = argument;
    pthread_setname_np(pthread_self(), responder->service->thread_name);
    const struct kw_handover *handover = &responder->server->handover;
    eventfd_t wakes;
    if (kw_is_heir(handover))
        TEMP_FAILURE_RETRY(eventfd_read(responder->wake_event, &wakes));
    for (bool accepting = true; !atomic_load(&responder->closing) && kw_is_owner(handover);)
        accepting = take_turn(responder, accepting);
    for (uint64_t end = kw_now() + responder->service->farewell_ns;
         !kw_is_owner(handover) && kw_now() < end && has_clients(responder);)
        take_turn(responder, false);
    // The client that asked for an upgrade is among these.
    for (size_t i = 0; i < CLIENTS; i++)
        if (responder->clients[i].reply.size > 0)
            send_reply(&responder->clients[i]);
    return NULL;
}

static void free_responder(struct kw_responder *responder) {
    for (size_t i = 0; i < CLIENTS; i++)
        hang_up(responder, &responder->clients[i]);
    if (responder->wake_event >= 0)
        close(responder->wake_event);
    if (responder->spare >= 0)
        close(responder->spare);
    free(responder);
}

struct kw_responder *kw_responder_start(struct kw_server *server, const struct kw_service *service,
                                        const int *listeners, size_t count) {
    struct kw_responder *responder =
        calloc(1, sizeof *responder + CLIENTS * service->request_bytes);
    if (responder) {
        *responder = (struct kw_responder){server, service, listeners, count, .spare = -1};
        for (size_t i = 0; i < CLIENTS; i++)
            responder->clients[i] = (struct client){
                .descriptor = -1, .input = responder->inputs + i * service->request_bytes};
        keep_spare(responder);
        responder->wake_event = eventfd(0, EFD_CLOEXEC);
    }
    if (responder && responder->wake_event >= 0) {
        errno = pthread_create(&responder->thread, NULL, run, responder);
        if (errno == 0)
            return responder;
    }
    kw_error_errno(&server->failure, "cannot start the thread of the %s", service->role);
    if (responder)
        free_responder(responder);
    return NULL;
}

void kw_responder_begin(struct kw_responder *responder) {
    eventfd_write(responder->wake_event, 1);
}

bool kw_responder_stop(struct kw_responder *responder, unsigned seconds) {
    atomic_store(&responder->closing, true);
    eventfd_write(responder->wake_event, 1);
    if (!kw_thread_join(responder->thread, seconds))
        return kw_error_set(&responder->server->failure, "the %s did not stop within %u seconds",
                            responder->service->role, seconds);
    free_responder(responder);
    return true;
}
