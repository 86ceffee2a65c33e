// Binds the sockets that a configuration asks for.
#pragma once

#include <netinet/in.h>

#include "base/handover.h"
#include "runtime/config.h"

#define KW_MAX_SOCKETS 64

struct kw_sockets {
    int descriptors[KW_MAX_SOCKETS];
    size_t count;
};

// Non-blocking sockets of one type: listening for SOCK_STREAM, and for SOCK_DGRAM reporting each
// datagram's destination. None if that type's port is 0, or on failure.
bool kw_sockets_bind(struct kw_sockets *sockets, const struct kw_config *config, int type,
                     struct kw_error *error);
// TCP sockets at each of a host's addresses. It closes none on failure.
bool kw_sockets_listen(struct kw_sockets *sockets, const struct kw_host *host,
                       struct kw_error *error);
void kw_sockets_close(struct kw_sockets *sockets);

// As kw_inherit and kw_keep, for all the sockets of one name.
void kw_sockets_inherit(struct kw_sockets *sockets, struct kw_handover *handover, const char *name);
void kw_sockets_keep(const struct kw_sockets *sockets, struct kw_handover *handover,
                     const char *name);

// Ends a connection's output, and returns whether its peer has yet to acknowledge the bytes, or
// with `and_the_end` the end too. The acknowledgement of the end is an event.
bool kw_socket_is_delivering(int descriptor, bool and_the_end);

// A connection's far end. Of a Unix socket's, it holds only the family.
union kw_peer {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

#define KW_PEER_NAME_BYTES (INET6_ADDRSTRLEN + sizeof "[]:65535")

void kw_peer_name(const union kw_peer *peer, char name[KW_PEER_NAME_BYTES]);
