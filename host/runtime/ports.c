#include "runtime/ports.h"

void kw_port_has_more(struct kw_port *port) {
    if (kw_list_is_empty(&port->link))
        kw_list_append(port->ready, &port->link);
}

static void on_event(struct kw_source *source, uint32_t events) {
    (void)events;
    kw_port_has_more(KW_CONTAINER(source, struct kw_port, source));
}

static bool watch(struct kw_ports *ports, size_t index, int epoll, struct kw_error *error) {
    struct kw_port *port = &ports->ports[index];
    port->source = (struct kw_source){ports->sockets.descriptors[index], on_event};
    port->ready = &ports->ready;
    kw_list_init(&port->link);
    return kw_source_watch(epoll, &port->source, EPOLLIN) ||
           kw_error_errno(error, "cannot watch a socket");
}

bool kw_ports_adopt(struct kw_ports *ports, int descriptor, int epoll, struct kw_error *error) {
    ports->sockets.descriptors[0] = descriptor;
    ports->sockets.count = 1;
    return watch(ports, 0, epoll, error);
}

static bool get_sockets(struct kw_sockets *sockets, struct kw_server *server, int type,
                        struct kw_error *error) {
    const char *name = type == SOCK_STREAM ? "tcp" : "udp";
    if (!kw_is_heir(&server->handover) && !kw_sockets_bind(sockets, server->config, type, error))
        return false;
    kw_sockets_inherit(sockets, &server->handover, name);
    kw_sockets_keep(sockets, &server->handover, name);
    return true;
}

bool kw_ports_open(struct kw_ports *ports, struct kw_server *server, int type, int epoll,
                   uint64_t pause, struct kw_error *error) {
    kw_list_init(&ports->ready);
    ports->sockets.count = 0;
    if (!kw_timer_open(&ports->pause, epoll, pause, NULL))
        return kw_error_errno(error, "cannot create a timer");
    if (!get_sockets(&ports->sockets, server, type, error))
        return false;
    for (size_t i = 0; i < ports->sockets.count; i++)
        if (!watch(ports, i, epoll, error))
            return false;
    return true;
}

void kw_ports_close(struct kw_ports *ports) {
    kw_sockets_close(&ports->sockets);
    kw_source_close(&ports->pause.source);
}

struct kw_port *kw_ports_next(struct kw_ports *ports) {
    struct kw_list *link = ports->pause.running ? NULL : kw_list_pop(&ports->ready);
    return link ? KW_CONTAINER(link, struct kw_port, link) : NULL;
}
