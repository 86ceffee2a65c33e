// The learning switch. A flow joins two hosts that are in the table, and expires no later than
// they do. So while any flow names a host, the controller can tell that the host has moved.
#include <inttypes.h>

#include "controller.h"

enum { PRIORITY_MISS = 0, PRIORITY_LEARNED = 1 };

static bool is_group(uint64_t address) {
    return address >> 40 & 1;
}

// 802.1D keeps these for protocols between neighbours, such as STP, LACP and LLDP.
static bool is_link_local(uint64_t address) {
    return (address & ~UINT64_C(0xf)) == UINT64_C(0x0180c2000000);
}

static bool is_real_port(uint32_t port) {
    return (port > 0 && port <= OF_PORT_MAX) || port == OF_PORT_LOCAL;
}

static uint64_t host_key(uint16_t vlan, uint64_t address) {
    return (uint64_t)vlan << 8 * MAC_BYTES | address;
}

void reset_switch(struct exchange *exchange) {
    struct channel *channel = &exchange->channel;
    if (exchange->datapath)
        hosts_clear(&exchange->datapath->hosts);
    send_config(channel);
    send_delete(channel, &(struct match){0}, OF_PORT_NONE);
    send_barrier(channel);
    if (channel->version == OF_1_3) // in 1.0 a miss goes to the controller anyway
        send_flow(channel,
                  &(struct flow){.out_port = OF_PORT_CONTROLLER, .priority = PRIORITY_MISS});
}

void forget_port(struct exchange *exchange, uint32_t port) {
    if (!exchange->datapath || !is_real_port(port))
        return;
    report(exchange, "port %" PRIu32 " is down", port);
    hosts_forget_port(&exchange->datapath->hosts, port);
    send_delete(&exchange->channel, &(struct match){.fields = MATCH_PORT, .port = port},
                OF_PORT_NONE);
    send_delete(&exchange->channel, &(struct match){0}, port);
    send_barrier(&exchange->channel);
}

// The flows from the host go too, or they would hide its return to the old port.
static void delete_flows_of(struct channel *channel, uint16_t vlan, uint64_t address) {
    const struct match to = {.fields = MATCH_VLAN | MATCH_DESTINATION,
                             .ethernet = {.vlan = vlan, .destination = address}};
    const struct match from = {.fields = MATCH_VLAN | MATCH_SOURCE,
                               .ethernet = {.vlan = vlan, .source = address}};
    send_delete(channel, &to, OF_PORT_NONE);
    send_delete(channel, &from, OF_PORT_NONE);
    send_barrier(channel);
}

// False if there is no room for the sender.
static bool learn(struct exchange *exchange, const struct ethernet *ethernet, uint32_t port) {
    struct datapath *datapath = exchange->datapath;
    uint64_t key = host_key(ethernet->vlan, ethernet->source);
    struct host *host = hosts_find(&datapath->hosts, key, exchange->now);
    if (host && host->port != port)
        delete_flows_of(&exchange->channel, ethernet->vlan, ethernet->source);
    if (!host) {
        host = hosts_add(&datapath->hosts, key, exchange->now);
        if (!host && !datapath->reported_full)
            report(exchange, "no room within --max-hosts, so frames to new hosts are flooded");
        datapath->reported_full = !host;
    }
    if (!host)
        return false;
    host->port = port;
    host->expiry = exchange->now + exchange->controller->switches.age_seconds;
    return true;
}

// Learns from a packet, installs its flow if it can, and returns the port that it leaves by.
static uint32_t route(struct exchange *exchange, const struct packet_in *packet) {
    struct ethernet ethernet;
    if (!parse_ethernet(packet, &ethernet) || !is_real_port(packet->port) || ethernet.source == 0 ||
        is_group(ethernet.source) || is_link_local(ethernet.destination))
        return OF_PORT_NONE;
    if (!exchange->datapath)
        return OF_PORT_ALL;
    bool knows_source = learn(exchange, &ethernet, packet->port);
    const struct host *target = hosts_find(
        &exchange->datapath->hosts, host_key(ethernet.vlan, ethernet.destination), exchange->now);
    if (!target)
        return OF_PORT_ALL;
    const struct flow flow = {
        .match = {MATCH_PORT | MATCH_VLAN | MATCH_SOURCE | MATCH_DESTINATION, packet->port,
                  ethernet},
        .out_port = target->port == packet->port ? OF_PORT_NONE : target->port,
        .priority = PRIORITY_LEARNED,
        .idle_seconds = exchange->controller->idle_seconds,
        .hard_seconds = target->expiry - exchange->now,
    };
    if (knows_source)
        send_flow(&exchange->channel, &flow);
    return flow.out_port;
}

void forward_packet(struct exchange *exchange, const struct packet_in *packet) {
    if (!send_packet(&exchange->channel, packet, route(exchange, packet)))
        report(exchange, "dropped an unbuffered frame that was cut short, or too long to return");
}
