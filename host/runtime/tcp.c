#include "runtime/tcp.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/listener.h"
#include "runtime/ports.h"

#define ACCEPTS_PER_POLL 16
#define ACCEPT_PAUSE (100 * KW_MILLISECOND)

struct kw_tcp {
    struct kw_gateway *gateway;
    struct kw_ports ports;
    struct kw_listener unix_socket;
    bool has_unix_socket;
    unsigned accepted;
    bool starved; // the last accept failed for want of descriptors or memory
    atomic_bool stopped;
};

static void refuse(struct kw_gateway *gateway, int descriptor) {
    const char *refusal = gateway->server->app.refusal;
    kw_count(&gateway->counters, KW_COUNT_REJECTED_CONNECTIONS, 1);
    kw_log(gateway->server, KW_LOG_FAULTS, "refused a connection beyond conn-limit");
    if (refusal)
        send(descriptor, refusal, strlen(refusal), MSG_NOSIGNAL);
    kw_stream_discard_input(descriptor);
    close(descriptor);
}

// Clients wait in the kernel's queue meanwhile.
static void pause_accepting(struct kw_tcp *tcp) {
    struct kw_gateway *gateway = tcp->gateway;
    if (!tcp->starved)
        kw_log(gateway->server, KW_LOG_FAULTS, "cannot accept connections for now: %s",
               strerror(errno));
    tcp->starved = true;
    kw_count(&gateway->counters, KW_COUNT_ACCEPT_PAUSES, 1);
    kw_ports_pause(&tcp->ports);
}

// The gateway with the fewest connections, in rotation among equals. Null at conn-limit, which is
// never passed because other threads only lower the counts.
static struct kw_gateway *choose_gateway(const struct kw_tcp *tcp) {
    const struct kw_config *config = tcp->gateway->server->config;
    struct kw_gateway *chosen = NULL;
    unsigned total = 0, fewest = UINT_MAX;
    for (unsigned i = 0; i < config->gateways; i++) {
        struct kw_gateway *gateway = &tcp->gateway[(tcp->accepted + i) % config->gateways];
        unsigned count = atomic_load_explicit(&gateway->connection_count, memory_order_relaxed);
        total += count;
        if (count < fewest) {
            fewest = count;
            chosen = gateway;
        }
    }
    return total < config->conn_limit ? chosen : NULL;
}

static void assign(struct kw_tcp *tcp, int descriptor, const union kw_peer *peer) {
    struct kw_gateway *chosen = choose_gateway(tcp);
    if (!chosen) {
        refuse(tcp->gateway, descriptor);
        return;
    }
    struct kw_parcel *connection = kw_connection_new(descriptor, (uint16_t)tcp->accepted++, peer);
    if (!connection) {
        kw_count(&tcp->gateway->counters, KW_COUNT_OUT_OF_MEMORY, 1);
        close(descriptor);
        return;
    }
    atomic_fetch_add_explicit(&chosen->connection_count, 1, memory_order_relaxed);
    kw_tray_send(chosen->tray, connection);
}

static void accept_from(struct kw_tcp *tcp, struct kw_port *port) {
    for (unsigned i = 0; i < ACCEPTS_PER_POLL; i++) {
        union kw_peer peer = {0};
        socklen_t size = sizeof peer;
        int descriptor =
            accept4(port->source.descriptor, &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (descriptor < 0 && errno == EAGAIN)
            return;
        if (descriptor < 0 && errno == ECONNABORTED)
            continue;
        if (descriptor < 0) {
            pause_accepting(tcp);
            break;
        }
        tcp->starved = false;
        assign(tcp, descriptor, &peer);
    }
    kw_port_has_more(port);
}

bool kw_tcp_accept(struct kw_tcp *tcp) {
    struct kw_port *port = kw_ports_next(&tcp->ports);
    if (port)
        accept_from(tcp, port);
    return port != NULL;
}

void kw_tcp_stop_listening(struct kw_tcp *tcp) {
    struct kw_sockets *sockets = &tcp->ports.sockets;
    for (size_t i = 0; i < sockets->count; i++)
        kw_port_has_more(&tcp->ports.ports[i]);
    for (size_t polls = sockets->count * SOMAXCONN / ACCEPTS_PER_POLL; polls > 0; polls--)
        if (!kw_tcp_accept(tcp))
            break;
    kw_sockets_close(sockets);
    tcp->stopped = true;
}

bool kw_tcp_is_listening(const struct kw_tcp *tcp) {
    return !tcp->stopped;
}

struct kw_tcp *kw_tcp_open(struct kw_gateway *gateway, struct kw_error *error) {
    struct kw_tcp *tcp = calloc(1, sizeof *tcp);
    if (!tcp) {
        kw_error_errno(error, "cannot serve TCP");
        return NULL;
    }
    tcp->gateway = gateway;
    if (kw_ports_open(&tcp->ports, gateway->server, SOCK_STREAM, gateway->epoll, ACCEPT_PAUSE,
                      error))
        return tcp;
    kw_tcp_close(tcp);
    return NULL;
}

bool kw_tcp_open_unix(struct kw_tcp *tcp, struct kw_error *error) {
    const struct kw_gateway *gateway = tcp->gateway;
    const struct kw_config *config = gateway->server->config;
    if (!config->unix_socket)
        return true;
    tcp->has_unix_socket = kw_listener_open(&tcp->unix_socket, "Unix socket", config->unix_socket,
                                            config->unix_mask, &gateway->server->handover, error);
    return tcp->has_unix_socket &&
           kw_ports_adopt(&tcp->ports, tcp->unix_socket.descriptor, gateway->epoll, error);
}

void kw_tcp_close(struct kw_tcp *tcp) {
    if (!tcp)
        return;
    if (tcp->has_unix_socket)
        kw_listener_remove(&tcp->unix_socket);
    kw_ports_close(&tcp->ports);
    free(tcp);
}
