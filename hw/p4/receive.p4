// A frame's three passes, in which it becomes a request, a slow frame or a drop.

action finish(inout metadata_t meta, in bit<16> fate) {
    meta.fate = fate;
    meta.pass = pass_t.LEAVE;
}

control Match(in headers_t hdr, inout metadata_t meta, in standard_metadata_t standard) {
    bit<16> port;
    bit<16> udp_length;
    bit<(8 * PREFIX_BYTES)> prefix;

    action claim(bit<4> class_id, bit<2> access, bit<1> suspendable, bit<2> key_kind,
                 bit<16> key_offset, bit<16> key_length, bit<16> length_offset, bit<1> length_wide,
                 bit<1> length_little, bit<2> skip, bit<24> delimiters) {
        meta.request.class_id = class_id;
        meta.request.access = access;
        meta.request.suspendable = suspendable;
        meta.key = {key_kind, key_offset, key_length, length_offset, length_wide, length_little,
                    skip, delimiters};
    }

    table our_mac {
        key = { hdr.ethernet.destination: exact; }
        actions = { NoAction; }
    }

    table our_ipv4 {
        key = { hdr.ipv4.destination: exact; }
        actions = { NoAction; }
    }

    // Keys of 128 bits are in halves, because the CLI needs the old ipaddr module for whole ones.
    table our_ipv6 {
        key = {
            hdr.ipv6.destination[127:64]: exact;
            hdr.ipv6.destination[63:0]: exact;
        }
        actions = { NoAction; }
    }

    table rules {
        key = {
            port: exact;
            prefix[127:64]: ternary;
            prefix[63:0]: ternary;
            meta.request.payload_length: range;
        }
        actions = { claim; NoAction; }
        size = RULES;
    }

    apply {
        port = meta.head[8 * HEAD_BYTES - 17:8 * HEAD_BYTES - 32];
        udp_length = meta.head[8 * HEAD_BYTES - 33:8 * HEAD_BYTES - 48];
        prefix = meta.head[8 * PREFIX_BYTES - 1:0];
        meta.request.payload_offset = (bit<8>)meta.udp_start + UDP_BYTES;
        meta.request.payload_length = udp_length |-| UDP_BYTES;

        bool is_ours = false;
        if (hdr.ipv4.isValid()) {
            if (hdr.ipv4.version == 4 && hdr.ipv4.words == 5 && hdr.ipv4.fragment == 0 &&
                hdr.ipv4.protocol == PROTOCOL_UDP) {
                is_ours = our_ipv4.apply().hit;
            }
        } else if (hdr.ipv6.isValid()) {
            if (hdr.ipv6.version == 6 && hdr.ipv6.protocol == PROTOCOL_UDP) {
                is_ours = our_ipv6.apply().hit;
            }
        }

        if (standard.packet_length > SLOT_BYTES) {
            finish(meta, COUNTER_ID_DROP_OVERSIZE);
        } else if (standard.parser_error != error.NoError || standard.packet_length < meta.ip_end) {
            finish(meta, COUNTER_ID_DROP_TRUNCATED);
        } else if (!is_ours || our_mac.apply().miss || rules.apply().miss) {
            finish(meta, COUNTER_ID_SLOW_FRAMES);
        } else if (udp_length < UDP_BYTES || meta.udp_start + (bit<32>)udp_length != meta.ip_end) {
            finish(meta, COUNTER_ID_DROP_TRUNCATED);
        } else {
            if (meta.key.kind != KEY_KIND_FIXED) {
                meta.key.length = 0;
            }
            meta.pass = pass_t.LOCATE;
        }
    }
}

// Keeps the key that the parser measured only if the card would find it.
control Locate(inout metadata_t meta) {
    apply {
        bit<16> size = meta.request.payload_length;
        bit<16> reach = KEY_WINDOW_BYTES - (bit<16>)meta.request.payload_offset;
        bit<16> field_end = meta.key.length_offset + 1 + (bit<16>)meta.key.length_wide;
        bool lacks_field = meta.key.kind == KEY_KIND_PREFIXED &&
                           (field_end > size || field_end > reach);
        if (lacks_field || meta.key.length == 0 || meta.key.length > MAX_KEY_BYTES ||
            meta.key.start >= reach || meta.key.start + meta.key.length > size) {
            meta.key.start = 0;
            meta.key.length = 0;
            meta.request.access = ACCESS_NONE;
        }
        meta.pass = pass_t.ADMIT;
    }
}

control Checksums(in headers_t hdr, out bool good) {
    apply {
        // Each is 0 if the checksum that it covers is right.
        bit<16> ip_residue = 0;
        bit<16> udp_residue;
        if (hdr.ipv4.isValid()) {
            hash(ip_residue, HashAlgorithm.csum16, 16w0,
                 {hdr.ipv4.version, hdr.ipv4.words, hdr.ipv4.traffic_class, hdr.ipv4.length,
                  hdr.ipv4.identification, hdr.ipv4.flags, hdr.ipv4.fragment, hdr.ipv4.hop_limit,
                  hdr.ipv4.protocol, hdr.ipv4.checksum, hdr.ipv4.source, hdr.ipv4.destination},
                 32w0x10000);
            hash(udp_residue, HashAlgorithm.csum16, 16w0,
                 {hdr.ipv4.source, hdr.ipv4.destination, 8w0, hdr.ipv4.protocol, hdr.udp.length,
                  hdr.udp.source, hdr.udp.destination, hdr.udp.length, hdr.udp.checksum,
                  hdr.before_key.bytes, hdr.key.bytes, hdr.after_key.bytes},
                 32w0x10000);
        } else {
            hash(udp_residue, HashAlgorithm.csum16, 16w0,
                 {hdr.ipv6.source, hdr.ipv6.destination, 8w0, hdr.ipv6.protocol, hdr.udp.length,
                  hdr.udp.source, hdr.udp.destination, hdr.udp.length, hdr.udp.checksum,
                  hdr.before_key.bytes, hdr.key.bytes, hdr.after_key.bytes},
                 32w0x10000);
        }
        if (hdr.udp.checksum == 0) {
            good = ip_residue == 0 && hdr.ipv4.isValid();
        } else {
            good = ip_residue == 0 && udp_residue == 0;
        }
    }
}

control Admit(in headers_t hdr, inout metadata_t meta) {
    register<bit<16>>(1) next_tag;

    apply {
        bool good;
        Checksums.apply(hdr, good);
        next_tag.read(meta.request.tag, 0);
        tag_state_t tag_state;
        read_state(meta.request.tag, tag_state);

        if (!good) {
            finish(meta, COUNTER_ID_DROP_CHECKSUM);
        } else if (tag_state != tag_state_t.FREE) {
            finish(meta, COUNTER_ID_DROP_NO_TAG);
        } else {
            // The control plane makes this CRC32C. That of no bytes is 0.
            hash(meta.request.partition, HashAlgorithm.crc32_custom, 16w0, {hdr.key.bytes},
                 (bit<32>)PARTITIONS);
            next_tag.write(0, meta.request.tag == WIRE_TAGS - 1 ? 0 : meta.request.tag + 1);
            await_decision(meta.request);
            Append.apply(QUEUE, (bit<32>)meta.request.tag);
            meta.fate = COUNTER_ID_QUEUED;
            meta.pass = pass_t.SCHEDULE;
        }
    }
}
