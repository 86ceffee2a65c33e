// What carries a load thread's datagrams: UDP sockets, or a DPDK port. One thread uses a wire, but
// another opens and closes it. A flow is a source port, with request ids of its own.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/error.h"

#define LOAD_BURST 64
// A request's UDP payload is at most this, which fits a 1,500-byte MTU.
#define LOAD_MAX_DATAGRAM 1400

// A UDP payload.
struct load_datagram {
    const uint8_t *data;
    uint32_t size;
    uint32_t flow; // below the wire's `flows`
};

struct load_wire;

// Neither blocks. Both give -1, with `error` set, if the wire is of no more use.
struct load_wire_ops {
    // Sends copies of the first few of up to LOAD_BURST datagrams, and returns how many. The rest
    // are offered again later.
    int (*send)(struct load_wire *wire, const struct load_datagram *datagrams, unsigned count,
                struct kw_error *error);
    // Gives up to LOAD_BURST datagrams from the server, which last until the next `receive`.
    int (*receive)(struct load_wire *wire, struct load_datagram *datagrams, struct kw_error *error);
    void (*close)(struct load_wire *wire);
    // How many datagrams came and found no room.
    uint64_t (*dropped)(struct load_wire *wire);
};

struct load_wire {
    const struct load_wire_ops *ops;
    int descriptor; // readable when a datagram has come, or -1 if the wire must be polled
};

struct load_wire_config {
    struct sockaddr_storage server; // IPv4 or IPv6, with the port
    unsigned flows;                 // of this wire
    unsigned threads;               // of the whole run
    // The flags --eal, --dpdk-port, --source-ip and --server-mac, as typed. Null if not given.
    const char *eal, *dpdk_port, *source_ip, *server_mac;
    bool gso; // sockets may send datagrams of one size as one message
};

// Null, with `error` set, on failure.
struct load_wire *load_socket_wire_open(const struct load_wire_config *config,
                                        struct kw_error *error);
// It returns once the link is up and the server's MAC address is known.
struct load_wire *load_dpdk_wire_open(const struct load_wire_config *config,
                                      struct kw_error *error);
