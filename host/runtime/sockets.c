#include "runtime/sockets.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/sockios.h>

// Room for bursts, and for a reply of a megabyte. The kernel lowers it to its own limit.
#define DATAGRAM_BUFFER_BYTES (4 << 20)

static bool set_option(int descriptor, int level, int name, int value) {
    return setsockopt(descriptor, level, name, &value, sizeof value) == 0;
}

static bool configure(int descriptor, const struct addrinfo *address) {
    bool ipv6 = address->ai_family == AF_INET6;
    if (ipv6 && !set_option(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 1))
        return false;
    // Connections inherit these. On UDP, SO_REUSEADDR would let two servers share a port.
    if (address->ai_socktype == SOCK_STREAM)
        return set_option(descriptor, SOL_SOCKET, SO_REUSEADDR, 1) &&
               set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1) &&
               set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
    return set_option(descriptor, SOL_SOCKET, SO_RCVBUF, DATAGRAM_BUFFER_BYTES) &&
           set_option(descriptor, SOL_SOCKET, SO_SNDBUF, DATAGRAM_BUFFER_BYTES) &&
           (ipv6 ? set_option(descriptor, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1)
                 : set_option(descriptor, IPPROTO_IP, IP_PKTINFO, 1));
}

// Two names may give one address.
static bool is_bound(const struct kw_sockets *sockets, const struct addrinfo *address) {
    for (size_t i = 0; i < sockets->count; i++) {
        struct sockaddr_storage bound;
        socklen_t size = sizeof bound;
        if (getsockname(sockets->descriptors[i], (struct sockaddr *)&bound, &size) == 0 &&
            size == address->ai_addrlen && memcmp(&bound, address->ai_addr, size) == 0)
            return true;
    }
    return false;
}

// Returns 0 or an errno.
static int bind_address(struct kw_sockets *sockets, const struct addrinfo *address) {
    if (is_bound(sockets, address))
        return 0;
    if (sockets->count == KW_MAX_SOCKETS)
        return EMFILE;
    int type = address->ai_socktype;
    int descriptor = socket(address->ai_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return errno;
    if (!configure(descriptor, address) ||
        bind(descriptor, address->ai_addr, address->ai_addrlen) != 0 ||
        (type == SOCK_STREAM && listen(descriptor, SOMAXCONN) != 0)) {
        int cause = errno;
        close(descriptor);
        return cause;
    }
    sockets->descriptors[sockets->count++] = descriptor;
    return 0;
}

static bool bind_host(struct kw_sockets *sockets, const char *host, unsigned port, int type,
                      struct kw_error *error) {
    char service[sizeof "65535"];
    snprintf(service, sizeof service, "%u", (uint16_t)port);
    struct addrinfo hints = {.ai_socktype = type, .ai_flags = AI_NUMERICSERV}, *addresses;
    int status = getaddrinfo(host, service, &hints, &addresses);
    if (status != 0)
        return kw_error_set(error, "cannot listen on '%s': %s", host, gai_strerror(status));
    // A name may also have addresses that this machine lacks, as localhost does without IPv6.
    bool bound = false;
    int cause = 0;
    for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
        cause = bind_address(sockets, address);
        if (cause != 0 && cause != EAFNOSUPPORT && cause != EADDRNOTAVAIL) {
            bound = false;
            break;
        }
        bound |= cause == 0;
    }
    freeaddrinfo(addresses);
    errno = cause;
    return bound || kw_error_errno(error, "cannot listen on %s port %u of %s",
                                   type == SOCK_STREAM ? "TCP" : "UDP", port, host);
}

static bool bind_hosts(struct kw_sockets *sockets, const struct kw_config *config, unsigned port,
                       int type, struct kw_error *error) {
    for (size_t i = 0; i < config->listen_count; i++) {
        const struct kw_host *host = &config->listen[i];
        if (!bind_host(sockets, host->name, host->port ? host->port : port, type, error))
            return false;
    }
    if (config->listen_count > 0)
        return true;
    if (!config->ipv4_prefix && !config->ipv6_prefix)
        return bind_host(sockets, "127.0.0.1", port, type, error);
    char ipv4[INET_ADDRSTRLEN], ipv6[INET6_ADDRSTRLEN];
    inet_ntop(AF_INET, &config->ipv4, ipv4, sizeof ipv4);
    inet_ntop(AF_INET6, &config->ipv6, ipv6, sizeof ipv6);
    return (!config->ipv4_prefix || bind_host(sockets, ipv4, port, type, error)) &&
           (!config->ipv6_prefix || bind_host(sockets, ipv6, port, type, error));
}

bool kw_sockets_bind(struct kw_sockets *sockets, const struct kw_config *config, int type,
                     struct kw_error *error) {
    unsigned port = type == SOCK_STREAM ? config->port : config->udp_port;
    sockets->count = 0;
    if (port == 0 || bind_hosts(sockets, config, port, type, error))
        return true;
    kw_sockets_close(sockets);
    return false;
}

bool kw_sockets_listen(struct kw_sockets *sockets, const struct kw_host *host,
                       struct kw_error *error) {
    return bind_host(sockets, host->name, host->port, SOCK_STREAM, error);
}

void kw_sockets_inherit(struct kw_sockets *sockets, struct kw_handover *handover,
                        const char *name) {
    for (int descriptor;
         sockets->count < KW_MAX_SOCKETS && (descriptor = kw_inherit(handover, name)) >= 0;)
        sockets->descriptors[sockets->count++] = descriptor;
}

void kw_sockets_keep(const struct kw_sockets *sockets, struct kw_handover *handover,
                     const char *name) {
    for (size_t i = 0; i < sockets->count; i++)
        kw_keep(handover, name, sockets->descriptors[i]);
}

void kw_sockets_close(struct kw_sockets *sockets) {
    while (sockets->count > 0)
        close(sockets->descriptors[--sockets->count]);
}

bool kw_socket_is_delivering(int descriptor, bool and_the_end) {
    struct tcp_info info;
    int unacknowledged = 0; // the end counts as a byte
    shutdown(descriptor, SHUT_WR);
    return getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           info.tcpi_state != TCP_CLOSE && ioctl(descriptor, SIOCOUTQ, &unacknowledged) == 0 &&
           unacknowledged > (and_the_end ? 0 : 1);
}

void kw_peer_name(const union kw_peer *peer, char name[KW_PEER_NAME_BYTES]) {
    char host[INET6_ADDRSTRLEN];
    if (peer->any.sa_family == AF_INET) {
        inet_ntop(AF_INET, &peer->ipv4.sin_addr, host, sizeof host);
        snprintf(name, KW_PEER_NAME_BYTES, "%s:%u", host, ntohs(peer->ipv4.sin_port));
    } else if (peer->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &peer->ipv6.sin6_addr, host, sizeof host);
        snprintf(name, KW_PEER_NAME_BYTES, "[%s]:%u", host, ntohs(peer->ipv6.sin6_port));
    } else {
        snprintf(name, KW_PEER_NAME_BYTES, "unix");
    }
}
