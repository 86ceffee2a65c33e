// Reads what each pass needs. Only the LEAVE pass emits the packet, and it reads nothing.

parser KeywayParser(packet_in packet, out headers_t hdr, inout metadata_t meta,
                    inout standard_metadata_t standard) {
    bit<32> at;
    bit<32> size;

    state start {
        at = 0;
        transition select(meta.pass) {
            pass_t.ARRIVE: arrive;
            pass_t.LOCATE: locate;
            pass_t.ADMIT: ethernet;
            default: accept;
        }
    }

    state arrive {
        transition select(standard.ingress_port) {
            WIRE_PORT: ethernet;
            default: bar_write;
        }
    }

    // ---- The headers ----

    state ethernet {
        packet.extract(hdr.ethernet);
        meta.ethertype = hdr.ethernet.ethertype;
        meta.ip_start = ETHERNET_BYTES;
        transition select(meta.ethertype, standard.packet_length) {
            (0x8100, ETHERNET_BYTES .. ETHERNET_BYTES + VLAN_BYTES - 2): accept;
            (0x8100, ETHERNET_BYTES + VLAN_BYTES - 1): half_an_ethertype;
            (0x8100, _): vlan;
            default: network;
        }
    }

    // The missing byte reads as 0, so this may still say IPv4.
    state half_an_ethertype {
        meta.ethertype = (bit<16>)packet.lookahead<bit<24>>() << 8;
        transition network;
    }

    state vlan {
        packet.extract(hdr.vlan);
        meta.ethertype = hdr.vlan.ethertype;
        meta.ip_start = ETHERNET_BYTES + VLAN_BYTES;
        transition network;
    }

    state network {
        transition select(meta.ethertype) {
            0x0800: ipv4;
            0x86dd: ipv6;
            default: accept;
        }
    }

    state ipv4 {
        packet.extract(hdr.ipv4);
        meta.udp_start = meta.ip_start + IPV4_BYTES;
        meta.ip_end = meta.ip_start + (bit<32>)hdr.ipv4.length;
        transition transport;
    }

    state ipv6 {
        packet.extract(hdr.ipv6);
        meta.udp_start = meta.ip_start + IPV6_BYTES;
        meta.ip_end = meta.udp_start + (bit<32>)hdr.ipv6.payload_length;
        transition transport;
    }

    state transport {
        transition select(meta.pass) {
            pass_t.ADMIT: datagram;
            default: head;
        }
    }

    // A byte at a time, because the frame may end anywhere in it.
    state head {
        transition select(at == HEAD_BYTES, meta.udp_start + at < standard.packet_length) {
            (true, _): accept;
            (_, true): head_byte;
            default: head_zero;
        }
    }

    state head_byte {
        packet.extract(hdr.scanned);
        meta.head = meta.head << 8 | (bit<(8 * HEAD_BYTES)>)hdr.scanned.value;
        at = at + 1;
        transition head;
    }

    state head_zero {
        meta.head = meta.head << 8;
        at = at + 1;
        transition head;
    }

    state datagram {
        packet.extract(hdr.udp);
        packet.extract(hdr.before_key, 8 * (bit<32>)meta.key.start);
        packet.extract(hdr.key, 8 * (bit<32>)meta.key.length);
        size = (bit<32>)(meta.request.payload_length - meta.key.start - meta.key.length);
        packet.extract(hdr.after_key, 8 * size);
        transition accept;
    }

    // ---- The key. If the frame ends too soon, its length stays 0. ----

    state locate {
        packet.advance(8 * (bit<32>)meta.request.payload_offset);
        size = (bit<32>)meta.request.payload_length;
        transition select(meta.key.kind) {
            KEY_KIND_PREFIXED: length_field;
            KEY_KIND_TOKEN: tokens;
            default: accept;
        }
    }

    state length_field {
        packet.advance(8 * (bit<32>)meta.key.length_offset);
        packet.extract(hdr.scanned);
        meta.key.length = (bit<16>)hdr.scanned.value;
        transition select(meta.key.length_wide, meta.key.length_little) {
            (1, 0): big_endian_length;
            (1, 1): little_endian_length;
            default: accept;
        }
    }

    state big_endian_length {
        packet.extract(hdr.scanned);
        meta.key.length = meta.key.length << 8 | (bit<16>)hdr.scanned.value;
        transition accept;
    }

    state little_endian_length {
        packet.extract(hdr.scanned);
        meta.key.length = meta.key.length | (bit<16>)hdr.scanned.value << 8;
        transition accept;
    }

    state tokens {
        at = (bit<32>)meta.key.start;
        packet.advance(8 * at);
        transition token;
    }

    state token {
        transition select(at < size) {
            true: token_byte;
            default: accept;
        }
    }

    state token_byte {
        packet.extract(hdr.scanned);
        at = at + 1;
        transition select(hdr.scanned.value == meta.key.delimiters[7:0] ||
                          hdr.scanned.value == meta.key.delimiters[15:8] ||
                          hdr.scanned.value == meta.key.delimiters[23:16], meta.key.skip) {
            (true, 0): accept;
            (true, _): skip_token;
            (false, 0): key_byte;
            default: token;
        }
    }

    state skip_token {
        meta.key.skip = meta.key.skip - 1;
        meta.key.start = (bit<16>)at;
        transition token;
    }

    state key_byte {
        meta.key.length = meta.key.length + 1;
        transition token;
    }

    // ---- Packets from the host ----

    state bar_write {
        packet.extract(hdr.bar_write);
        transition select(hdr.bar_write.offset) {
            TAG_DOORBELL_OFFSET: tag_doorbell;
            RING_DOORBELL_OFFSET: ring_doorbell;
            DEPTH_REG_OFFSET: depth;
            SET_WORKER_REG_OFFSET: set_worker;
            SET_HOME_REG_OFFSET: set_home;
            TAKE_SNAPSHOT_REG_OFFSET: take_snapshot;
            default: accept;
        }
    }

    state tag_doorbell { packet.extract(hdr.tag_doorbell); transition accept; }
    state ring_doorbell { packet.extract(hdr.ring_doorbell); transition accept; }
    state depth { packet.extract(hdr.depth); transition accept; }
    state set_worker { packet.extract(hdr.set_worker); transition accept; }
    state set_home { packet.extract(hdr.set_home); transition accept; }
    state take_snapshot { packet.extract(hdr.take_snapshot); transition accept; }
}
