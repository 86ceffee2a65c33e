#include "send.h"

enum command { FLOW_ADD = 0, FLOW_DELETE = 3 };
enum { WHOLE_FRAME = 0xffff };

// The fixed part of a message's body. The longest, a 1.3 flow's, has 104 bytes.
struct body {
    uint8_t data[128];
    size_t size;
};

static void put(struct body *body, size_t size, uint64_t value) {
    write_be(body->data + body->size, size, value);
    body->size += size;
}

static void send_parts(struct channel *channel, enum of_type type, const struct body *body,
                       const void *tail, size_t tail_size) {
    uint8_t header[OF_HEADER_BYTES] = {channel->version, type};
    write_be(header + 2, 2, sizeof header + body->size + tail_size);
    write_be(header + 4, 4, channel->xid);
    if (channel->prefix)
        kw_reply(channel->request, channel->prefix, OF_DATAPATH_ID_BYTES);
    channel->prefix = NULL;
    kw_reply(channel->request, header, sizeof header);
    kw_reply(channel->request, body->data, body->size);
    kw_reply(channel->request, tail, tail_size);
}

void send_message(struct channel *channel, enum of_type type, const void *body, size_t size) {
    send_parts(channel, type, &(struct body){0}, body, size);
}

void send_hello(struct channel *channel) {
    static const uint8_t bitmap[] = {0, OF_HELLO_BITMAP, 0, 8, 0, 0, 0, OF_VERSIONS};
    send_message(channel, OF_HELLO, bitmap, sizeof bitmap);
}

void send_error(struct channel *channel, enum of_error_type type, enum of_error_code code,
                const void *detail, size_t size) {
    struct body body = {0};
    put(&body, 2, type);
    put(&body, 2, code);
    send_parts(channel, OF_ERROR, &body, detail, size);
}

void send_config(struct channel *channel) {
    struct body body = {0};
    put(&body, 2, 0); // flags
    put(&body, 2, WHOLE_FRAME);
    send_parts(channel, OF_SET_CONFIG, &body, NULL, 0);
}

void send_barrier(struct channel *channel) {
    send_message(channel, channel->version == OF_1_3 ? OF_BARRIER_1_3 : OF_BARRIER_1_0, NULL, 0);
}

// ---- Flows and packets ----

static size_t port_bytes(uint8_t version) {
    return version == OF_1_3 ? 4 : 2;
}

static size_t output_bytes(uint8_t version, uint32_t port) {
    return port == OF_PORT_NONE ? 0 : version == OF_1_3 ? 16 : 8;
}

static void put_output(struct body *body, uint8_t version, uint32_t port) {
    if (port == OF_PORT_NONE)
        return;
    put(body, 2, 0); // the action "output"
    put(body, 2, output_bytes(version, port));
    put(body, port_bytes(version), port);
    put(body, 2, port == OF_PORT_CONTROLLER ? WHOLE_FRAME : 0);
    put(body, version == OF_1_3 ? 6 : 0, 0);
}

static void put_match_1_0(struct body *body, const struct match *match) {
    // The first four wildcard bits are in the order of match_field.
    enum { ALL_WILDCARDS = (1 << 22) - 1, UNTAGGED = 0xffff, OTHER_FIELDS = 20 };
    uint16_t vlan = match->ethernet.vlan;
    put(body, 4, ALL_WILDCARDS & ~match->fields);
    put(body, 2, match->port);
    put(body, MAC_BYTES, match->ethernet.source);
    put(body, MAC_BYTES, match->ethernet.destination);
    put(body, 2, vlan ? vlan & OF_VLAN_ID_MASK : UNTAGGED);
    put(body, OTHER_FIELDS, 0);
}

static void put_field(struct body *body, bool wanted, uint32_t head, uint64_t value) {
    if (!wanted)
        return;
    put(body, sizeof head, head);
    put(body, (uint8_t)head, value);
}

static void put_match_1_3(struct body *body, const struct match *match) {
    const struct ethernet *ethernet = &match->ethernet;
    size_t start = body->size;
    put(body, 2, OF_MATCH_FIELDS);
    put(body, 2, 0);
    put_field(body, match->fields & MATCH_PORT, OF_FIELD_IN_PORT, match->port);
    put_field(body, match->fields & MATCH_DESTINATION, OF_FIELD_DESTINATION, ethernet->destination);
    put_field(body, match->fields & MATCH_SOURCE, OF_FIELD_SOURCE, ethernet->source);
    put_field(body, match->fields & MATCH_VLAN, OF_FIELD_VLAN, ethernet->vlan);
    write_be(body->data + start + 2, 2, body->size - start);
    put(body, padded(body->size) - body->size, 0);
}

static void send_flow_mod(struct channel *channel, enum command command, const struct flow *flow) {
    enum { APPLY_ACTIONS = 4, INSTRUCTION_HEAD = 8, ALL_TABLES = 0xff };
    uint8_t version = channel->version;
    uint32_t action = command == FLOW_ADD ? flow->out_port : OF_PORT_NONE;
    uint32_t filter = command == FLOW_ADD ? OF_PORT_NONE : flow->out_port;
    struct body body = {0};
    if (version == OF_1_0)
        put_match_1_0(&body, &flow->match);
    put(&body, version == OF_1_3 ? 16 : 8, 0); // the cookie, and 1.3's mask for it
    put(&body, 1, version == OF_1_3 && command == FLOW_DELETE ? ALL_TABLES : 0);
    put(&body, 1, command); // in 1.0, which names no table, it has both bytes
    put(&body, 2, flow->idle_seconds);
    put(&body, 2, flow->hard_seconds);
    put(&body, 2, flow->priority);
    put(&body, 4, OF_NO_BUFFER);
    put(&body, port_bytes(version), filter);
    if (version == OF_1_0) {
        put(&body, 2, 0); // flags
    } else {
        put(&body, 4, UINT32_MAX); // any group
        put(&body, 4, 0);          // flags and padding
        put_match_1_3(&body, &flow->match);
        if (action != OF_PORT_NONE) {
            put(&body, 2, APPLY_ACTIONS);
            put(&body, 2, INSTRUCTION_HEAD + output_bytes(version, action));
            put(&body, 4, 0);
        }
    }
    put_output(&body, version, action);
    send_parts(channel, OF_FLOW_MOD, &body, NULL, 0);
}

void send_flow(struct channel *channel, const struct flow *flow) {
    send_flow_mod(channel, FLOW_ADD, flow);
}

void send_delete(struct channel *channel, const struct match *match, uint32_t out_port) {
    send_flow_mod(channel, FLOW_DELETE, &(struct flow){.match = *match, .out_port = out_port});
}

bool send_packet(struct channel *channel, const struct packet_in *packet, uint32_t out_port) {
    bool is_buffered = packet->buffer_id != OF_NO_BUFFER;
    if (!is_buffered && out_port == OF_PORT_NONE)
        return true; // the switch holds nothing to drop
    struct body body = {0};
    put(&body, 4, packet->buffer_id);
    put(&body, port_bytes(channel->version), packet->port);
    put(&body, 2, output_bytes(channel->version, out_port));
    put(&body, channel->version == OF_1_3 ? 6 : 0, 0);
    put_output(&body, channel->version, out_port);
    if (!is_buffered &&
        (packet->is_cut || OF_HEADER_BYTES + body.size + packet->size > OF_MAX_MESSAGE))
        return false;
    send_parts(channel, OF_PACKET_OUT, &body, packet->frame, is_buffered ? 0 : packet->size);
    return true;
}
