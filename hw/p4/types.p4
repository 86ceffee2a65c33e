// The headers, and the metadata that a packet keeps from one pass to the next.

// Worker n is on port n.
const bit<9> SLOW_PORT = WORKERS;
const bit<9> WIRE_PORT = 256;
const bit<9> HOST_PORT = 257;

const int TAGS = WIRE_TAGS + HOST_TAGS;
const int ETHERNET_BYTES = 14;
const int VLAN_BYTES = 4;
const int IPV4_BYTES = 20;
const int IPV6_BYTES = 40;
const int UDP_BYTES = 8;
const int HEAD_BYTES = UDP_BYTES + PREFIX_BYTES;
const bit<8> PROTOCOL_UDP = 17;

typedef bit<(WORKERS)> workers_t;

header ethernet_h {
    bit<48> destination;
    bit<48> source;
    bit<16> ethertype;
}

header vlan_h {
    bit<16> tag;
    bit<16> ethertype;
}

header ipv4_h {
    bit<4>  version;
    bit<4>  words;
    bit<8>  traffic_class;
    bit<16> length;
    bit<16> identification;
    bit<2>  flags;
    bit<14> fragment;  // "more fragments" and the offset
    bit<8>  hop_limit;
    bit<8>  protocol;
    bit<16> checksum;
    bit<32> source;
    bit<32> destination;
}

header ipv6_h {
    bit<4>   version;
    bit<28>  flow;
    bit<16>  payload_length;
    bit<8>   protocol;
    bit<8>   hop_limit;
    bit<128> source;
    bit<128> destination;
}

header udp_h {
    bit<16> source;
    bit<16> destination;
    bit<16> length;
    bit<16> checksum;
}

header byte_h { bit<8> value; }
header span_h { varbit<(8 * SLOT_BYTES)> bytes; }

// Starts a packet from the host. The doorbell or register at this offset follows.
header bar_write_h { bit<16> offset; }

// Starts each packet that leaves. Events are the packets that came in, numbered from 0.
header cause_h { bit<32> event; }

// Goes before a packet that the pipeline has finished with.
header receipt_h {
    bit<16> fate;     // of a frame: the counter that it went into
    bit<16> entries;  // that this event put in the workers' rings
}

struct headers_t {
    cause_h             cause;
    receipt_h           receipt;
    ring_entry_h        entry;

    ethernet_h          ethernet;
    vlan_h              vlan;
    ipv4_h              ipv4;
    ipv6_h              ipv6;
    udp_h               udp;
    span_h              before_key;
    span_h              key;
    span_h              after_key;
    byte_h              scanned;

    bar_write_h         bar_write;
    tag_doorbell_h      tag_doorbell;
    ring_doorbell_h     ring_doorbell;
    depth_reg_h         depth;
    set_worker_reg_h    set_worker;
    set_home_reg_h      set_home;
    take_snapshot_reg_h take_snapshot;
}

// A parser cannot consult a table and a control cannot loop, so a packet is resubmitted for each
// of these passes. BMv2 serves a resubmitted packet before any new one, so events never interleave.
enum bit<3> pass_t {
    ARRIVE   = 0,  // match a frame against the rules, or obey a BAR write
    LOCATE   = 1,  // find the key
    ADMIT    = 2,  // verify the checksums, hash the key and queue the request
    SCHEDULE = 3,  // decide one candidate; repeats while there is one
    LEAVE    = 4
}

struct request_t {
    bit<16> tag;
    bit<12> generation;
    bit<4>  class_id;
    bit<16> partition;
    bit<2>  access;
    bit<1>  suspendable;
    bit<1>  resumed;
    bit<16> payload_length;
    bit<8>  payload_offset;
}

// Offsets count from the UDP payload.
struct key_t {
    bit<2>  kind;
    bit<16> start;
    bit<16> length;
    bit<16> length_offset;
    bit<1>  length_wide;
    bit<1>  length_little;
    bit<2>  skip;
    bit<24> delimiters;
}

const bit<8> KEPT = 1;

struct metadata_t {
    @field_list(KEPT) pass_t    pass;
    @field_list(KEPT) bit<32>   event;
    @field_list(KEPT) bit<16>   fate;
    @field_list(KEPT) bit<16>   entries;
    @field_list(KEPT) request_t request;
    @field_list(KEPT) key_t     key;

    // What the parser finds in one pass.
    bit<16>               ethertype;
    bit<32>               ip_start;
    bit<32>               udp_start;
    bit<32>               ip_end;
    bit<(8 * HEAD_BYTES)> head;  // the UDP header and the prefix; 0 past the frame's end
}
