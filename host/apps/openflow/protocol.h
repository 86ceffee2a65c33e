// The numbers of OpenFlow 1.0 and 1.3 that a learning switch needs. All fields are big-endian.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { OF_1_0 = 1, OF_1_3 = 4, OF_VERSIONS = 1 << OF_1_0 | 1 << OF_1_3 };
enum { OF_HEADER_BYTES = 8, OF_MAX_MESSAGE = UINT16_MAX, OF_DATAPATH_ID_BYTES = 8, MAC_BYTES = 6 };
enum { OF_HELLO_BITMAP = 1 }; // the hello element that lists versions

enum of_type {
    OF_HELLO = 0,
    OF_ERROR = 1,
    OF_ECHO_REQUEST = 2,
    OF_ECHO_REPLY = 3,
    OF_EXPERIMENTER = 4,
    OF_FEATURES_REQUEST = 5,
    OF_FEATURES_REPLY = 6,
    OF_SET_CONFIG = 9,
    OF_PACKET_IN = 10,
    OF_FLOW_REMOVED = 11,
    OF_PORT_STATUS = 12,
    OF_PACKET_OUT = 13,
    OF_FLOW_MOD = 14,
    OF_BARRIER_1_0 = 18, // each barrier's reply is the next type
    OF_BARRIER_1_3 = 20,
};

enum of_error_type { OF_HELLO_FAILED = 0, OF_BAD_REQUEST = 1 };
enum of_error_code {
    OF_BAD_VERSION = 0, // also "incompatible", for a hello
    OF_BAD_TYPE = 1,
    OF_BAD_EXPERIMENTER = 3,
    OF_NOT_PERMITTED = 5,
    OF_BAD_LENGTH = 6,
};

// Ports have 1.3's numbers. Their low 16 bits are 1.0's.
#define OF_PORT_MAX 0xffffff00U
#define OF_PORT_ALL 0xfffffffcU
#define OF_PORT_CONTROLLER 0xfffffffdU
#define OF_PORT_LOCAL 0xfffffffeU
#define OF_PORT_NONE 0xffffffffU
#define OF_NO_BUFFER 0xffffffffU

// A VLAN is 0 for an untagged frame, or else this bit and the id.
enum { OF_VLAN_PRESENT = 0x1000, OF_VLAN_ID_MASK = 0xfff };

// The heads of 1.3's match fields: the basic class, the field's number and its size.
#define OF_FIELD(number, size) (0x80000000U | (number) << 9 | (size))
#define OF_FIELD_IN_PORT OF_FIELD(0, 4)
#define OF_FIELD_DESTINATION OF_FIELD(3, MAC_BYTES)
#define OF_FIELD_SOURCE OF_FIELD(4, MAC_BYTES)
#define OF_FIELD_VLAN OF_FIELD(6, 2)
enum { OF_MATCH_FIELDS = 1 }; // the type of a match that is a list of them

static inline uint64_t read_be(const uint8_t *data, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | data[i];
    return value;
}

static inline void write_be(uint8_t *data, size_t size, uint64_t value) {
    for (; size > 0; value >>= 8)
        data[--size] = (uint8_t)value;
}

static inline size_t padded(size_t size) {
    return (size + 7) / 8 * 8;
}
