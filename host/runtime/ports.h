// The bound sockets of one protocol, which take turns while they have something to receive.
#pragma once

#include "base/list.h"
#include "runtime/events.h"
#include "runtime/server.h"
#include "runtime/sockets.h"

struct kw_port {
    struct kw_source source;
    struct kw_list *ready, link;
};

struct kw_ports {
    struct kw_sockets sockets;
    struct kw_port ports[KW_MAX_SOCKETS];
    struct kw_list ready;
    struct kw_timer pause;
};

// Whether it succeeds or not, kw_ports_close closes the ports.
bool kw_ports_open(struct kw_ports *ports, struct kw_server *server, int type, int epoll,
                   uint64_t pause, struct kw_error *error);
// Gives ports that have no socket this one, which they then own even on failure.
bool kw_ports_adopt(struct kw_ports *ports, int descriptor, int epoll, struct kw_error *error);
void kw_ports_close(struct kw_ports *ports);

// The next socket that may have something, or null. It gets no other turn until something new
// arrives, unless the caller says that it may have more.
struct kw_port *kw_ports_next(struct kw_ports *ports);
void kw_port_has_more(struct kw_port *port);

// Gives no turns until the pause is over.
static inline void kw_ports_pause(struct kw_ports *ports) {
    kw_timer_start(&ports->pause);
}
