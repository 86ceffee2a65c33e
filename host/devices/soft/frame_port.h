// An Ethernet port that the software card polls. Only the card's engine calls it.
#pragma once

#include "devices/device.h"

#define KW_FRAME_PORT_BURST 32

struct kw_received_frame {
    const uint8_t *bytes;
    uint16_t size;
    bool checksums_verified; // the port found both the IP and the UDP checksum good
};

struct kw_frame_port;

struct kw_frame_port_ops {
    // Gives up to KW_FRAME_PORT_BURST frames, which last until the next call.
    unsigned (*receive)(struct kw_frame_port *port, struct kw_received_frame *frames);
    // Queues a copy of a transmit ring's frame, which is in two pieces if the ring wraps in it, and
    // sees to the checksums that the header asks for. False, with nothing queued, if it is full.
    bool (*send)(struct kw_frame_port *port, struct kw_abi_tx_header header,
                 const struct iovec pieces[2]);
    // Starts sending what is queued. False if some of it must wait for another call.
    bool (*flush)(struct kw_frame_port *port);
    // As for an engine, with `descriptor`. `awake` may be null.
    enum kw_sleep (*prepare_to_sleep)(struct kw_frame_port *port);
    void (*awake)(struct kw_frame_port *port);
    // These two may be called from any thread.
    bool (*link_is_up)(struct kw_frame_port *port);
    void (*stats)(struct kw_frame_port *port,
                  void (*visit)(void *arg, const char *name, uint64_t value), void *arg);
    void (*close)(struct kw_frame_port *port);
};

struct kw_frame_port {
    const struct kw_frame_port_ops *ops;
    int descriptor; // signalled when a frame comes, or -1 if the port has no such thing
    uint8_t mac[6]; // the address that it receives on
};
