// The software card's wire of whole frames, on an Ethernet port.
#include "base/clock.h"
#include "devices/soft/card.h"
#include "devices/soft/intake.h"
#include "devices/soft/soft.h"

#define GATHER_NS (2 * KW_MICROSECOND)
// Short, since some ports are down until their peer comes.
#define LINK_PAUSE (10 * KW_MILLISECOND)
#define LINK_PAUSES 10

struct port_wire {
    struct kw_frame_port *port;
    struct kw_intake intake;
    atomic_bool diverted;
    unsigned count; // received, but kept from the core while another thread held it
    struct kw_received_frame frames[KW_FRAME_PORT_BURST];
};

static struct kw_frame_port *port_of(struct kw_soft *card) {
    return ((struct port_wire *)card->wire_state)->port;
}

static void admit(struct kw_soft *card, const struct kw_received_frame *frame, bool diverted) {
    struct kw_parsed parsed;
    enum kw_verdict verdict = kw_parse_frame(&card->parser, frame->bytes, frame->size,
                                             frame->checksums_verified, &parsed);
    if (verdict == KW_VERDICT_REQUEST && !diverted) {
        if (card->policy->by_flow)
            parsed.partition = kw_flow_partition(&card->parser, frame->bytes, &parsed);
        kw_soft_arrive(card, &parsed, frame->bytes, frame->size);
    } else if (verdict == KW_VERDICT_REQUEST || kw_verdict_is_slow(verdict)) {
        kw_soft_pass_slowly(card, frame->bytes, frame->size);
    } else {
        kw_soft_drop(card, kw_verdict_drop(verdict));
    }
}

static bool receive(struct kw_soft *card) {
    struct port_wire *wire = card->wire_state;
    if (wire->count == 0 && kw_intake_is_open(&wire->intake, card))
        wire->count = wire->port->ops->receive(wire->port, wire->frames);
    if (wire->count == 0)
        return false;
    for (unsigned i = 0; i < wire->count; i++) {
        __builtin_prefetch(wire->frames[i].bytes);
        __builtin_prefetch(wire->frames[i].bytes + wire->frames[i].size - 1);
    }
    if (!kw_soft_try_hold(card))
        return true;
    bool diverted = atomic_load_explicit(&wire->diverted, memory_order_relaxed);
    for (unsigned i = 0; i < wire->count; i++)
        admit(card, &wire->frames[i], diverted);
    wire->count = 0;
    kw_soft_end_turn(card);
    return true;
}

static unsigned send_frames(struct kw_soft *card, const struct kw_soft_frame *frames,
                            unsigned count) {
    struct kw_frame_port *port = port_of(card);
    unsigned sent = 0;
    while (sent < count && port->ops->send(port, frames[sent].header, frames[sent].pieces))
        sent++;
    kw_tally_add(&card->tx_frames, sent);
    return sent;
}

static bool flush(struct kw_soft *card) {
    return port_of(card)->ops->flush(port_of(card));
}

static enum kw_sleep prepare_to_sleep(struct kw_soft *card) {
    struct port_wire *wire = card->wire_state;
    enum kw_sleep sleep = wire->port->ops->prepare_to_sleep(wire->port);
    return kw_intake_is_throttled(&wire->intake) ? KW_SLEEP_BRIEFLY : sleep;
}

static void awake(struct kw_soft *card) {
    struct kw_frame_port *port = port_of(card);
    if (port->ops->awake)
        port->ops->awake(port);
}

static void close_wire(struct kw_soft *card) {
    port_of(card)->ops->close(port_of(card));
    free(card->wire_state);
}

static void divert(struct kw_device *device, bool on) {
    ((struct port_wire *)kw_soft_of(device)->wire_state)->diverted = on;
}

static bool link_is_up(struct kw_device *device) {
    struct kw_frame_port *port = port_of(kw_soft_of(device));
    return port->ops->link_is_up(port);
}

static bool await_link(struct kw_device *device, struct kw_error *error) {
    const struct timespec pause = kw_timespec(LINK_PAUSE);
    for (unsigned i = 0; i < LINK_PAUSES && !link_is_up(device); i++)
        nanosleep(&pause, NULL);
    return link_is_up(device) || kw_error_set(error, "the port's Ethernet link is down");
}

static void link_stats(struct kw_device *device,
                       void (*visit)(void *arg, const char *name, uint64_t value), void *arg) {
    struct kw_frame_port *port = port_of(kw_soft_of(device));
    visit(arg, "link_up", link_is_up(device));
    port->ops->stats(port, visit, arg);
}

struct kw_device *kw_soft_open_on_port(const struct kw_device_config *config,
                                       struct kw_frame_port *port, struct kw_error *error) {
    static const struct kw_soft_wire wire_ops = {
        receive, send_frames, flush, prepare_to_sleep, awake, close_wire, GATHER_NS,
    };
    struct port_wire *wire = calloc(1, sizeof *wire);
    if (!wire)
        kw_error_errno(error, "cannot allocate the software card's wire");
    struct kw_soft *card = wire ? kw_soft_new(config, port->mac, error) : NULL;
    if (!card) {
        free(wire);
        port->ops->close(port);
        return NULL;
    }
    wire->port = port;
    card->wire = &wire_ops;
    card->wire_state = wire;
    card->ops.divert = divert;
    card->ops.await_link = await_link;
    card->ops.link_is_up = link_is_up;
    card->ops.link_stats = link_stats;
    if (port->descriptor >= 0)
        card->engine.descriptors[card->engine.descriptor_count++] = port->descriptor;
    return &card->device;
}
