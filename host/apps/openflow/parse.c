#include "parse.h"

#include <string.h>

struct message parse_header(const uint8_t *data, size_t size) {
    return (struct message){data, size, data[0], data[1], read_be(data + 4, 4)};
}

uint8_t parse_hello(const struct message *hello) {
    enum { ELEMENT_HEAD = 4, BITMAP_BYTES = 4 };
    for (size_t at = OF_HEADER_BYTES; at + ELEMENT_HEAD <= hello->size;) {
        const uint8_t *element = hello->data + at;
        size_t size = read_be(element + 2, 2);
        if (size < ELEMENT_HEAD || size > hello->size - at)
            break; // a hello's body may be anything in 1.0
        if (read_be(element, 2) == OF_HELLO_BITMAP && size >= ELEMENT_HEAD + BITMAP_BYTES) {
            uint64_t offered = read_be(element + ELEMENT_HEAD, BITMAP_BYTES);
            return offered >> OF_1_3 & 1 ? OF_1_3 : offered >> OF_1_0 & 1 ? OF_1_0 : 0;
        }
        at += padded(size);
    }
    return hello->version >= OF_1_3 ? OF_1_3 : hello->version == OF_1_0 ? OF_1_0 : 0;
}

bool parse_features(const struct message *message, uint8_t datapath_id[OF_DATAPATH_ID_BYTES],
                    bool *is_auxiliary) {
    enum { AUXILIARY_ID_AT = 21, FIXED_BYTES = 32 };
    if (message->size < FIXED_BYTES)
        return false;
    memcpy(datapath_id, message->data + OF_HEADER_BYTES, OF_DATAPATH_ID_BYTES);
    *is_auxiliary = message->version == OF_1_3 && message->data[AUXILIARY_ID_AT] != 0;
    return true;
}

static uint32_t read_port(const struct message *message, size_t at) {
    if (message->version == OF_1_3)
        return read_be(message->data + at, 4);
    uint32_t port = read_be(message->data + at, 2);
    return port > (uint16_t)OF_PORT_MAX ? port | OF_PORT_MAX : port;
}

// Each of these two returns where the frame starts, or 0.

static size_t find_port_1_0(const struct message *message, uint32_t *port) {
    enum { PORT_AT = 14, FRAME_AT = 18 };
    if (message->size < FRAME_AT)
        return 0;
    *port = read_port(message, PORT_AT);
    return FRAME_AT;
}

static size_t find_port_1_3(const struct message *message, uint32_t *port) {
    enum { MATCH_AT = 24, HEAD = 4, GAP = 2 };
    const uint8_t *data = message->data;
    if (message->size < MATCH_AT + HEAD || read_be(data + MATCH_AT, 2) != OF_MATCH_FIELDS)
        return 0;
    size_t end = MATCH_AT + read_be(data + MATCH_AT + 2, 2), frame_at = padded(end) + GAP;
    if (frame_at > message->size)
        return 0;
    for (size_t at = MATCH_AT + HEAD; at + HEAD + sizeof *port <= end; at += HEAD + data[at + 3]) {
        if (read_be(data + at, HEAD) == OF_FIELD_IN_PORT) {
            *port = read_port(message, at + HEAD);
            return frame_at;
        }
    }
    return 0;
}

bool parse_packet_in(const struct message *message, struct packet_in *packet) {
    enum { BUFFER_AT = 8, FULL_SIZE_AT = 12 };
    size_t frame_at = message->version == OF_1_3 ? find_port_1_3(message, &packet->port)
                                                 : find_port_1_0(message, &packet->port);
    if (frame_at == 0)
        return false;
    packet->buffer_id = read_be(message->data + BUFFER_AT, 4);
    packet->frame = message->data + frame_at;
    packet->size = message->size - frame_at;
    packet->is_cut = read_be(message->data + FULL_SIZE_AT, 2) > packet->size;
    return true;
}

bool parse_ethernet(const struct packet_in *packet, struct ethernet *ethernet) {
    enum { TYPE_AT = 12, TAG_AT = 14, TAGGED_BYTES = 18, CUSTOMER = 0x8100, PROVIDER = 0x88a8 };
    if (packet->size < TAG_AT)
        return false;
    uint64_t type = read_be(packet->frame + TYPE_AT, 2);
    bool is_tagged = type == CUSTOMER || type == PROVIDER;
    if (is_tagged && packet->size < TAGGED_BYTES)
        return false;
    ethernet->destination = read_be(packet->frame, MAC_BYTES);
    ethernet->source = read_be(packet->frame + MAC_BYTES, MAC_BYTES);
    ethernet->vlan =
        is_tagged ? OF_VLAN_PRESENT | (read_be(packet->frame + TAG_AT, 2) & OF_VLAN_ID_MASK) : 0;
    return true;
}

bool parse_port_status(const struct message *message, struct port_status *status) {
    enum { REASON_AT = 8, PORT_AT = 16, DELETED = 1, DOWN = 1 };
    enum { BLOCKED_1_0 = 3 << 8, BLOCKED_1_3 = 2 }; // 1.0 has a two-bit state of STP
    bool is_1_3 = message->version == OF_1_3;
    if (message->size < (is_1_3 ? 80 : 64))
        return false;
    const uint8_t *config = message->data + (is_1_3 ? 48 : 40);
    uint32_t state = read_be(config + 4, 4), blocked = is_1_3 ? BLOCKED_1_3 : BLOCKED_1_0;
    status->port = read_port(message, PORT_AT);
    status->is_up = message->data[REASON_AT] != DELETED && !(read_be(config, 4) & DOWN) &&
                    !(state & DOWN) && (state & blocked) != blocked;
    return true;
}
