// The card's parser and scheduler, for v1model on BMv2's simple_switch. See docs/p4.md.

#include <core.p4>
#include <v1model.p4>

#include "kw_abi.p4"
#include "types.p4"

register<bit<32>>(COUNTER_ID_COUNT) counters;

action tally(in bit<16> counter_id) {
    bit<32> count;
    counters.read(count, (bit<32>)counter_id);
    counters.write((bit<32>)counter_id, count + 1);
}

#include "parser.p4"
#include "requests.p4"
#include "workers.p4"
#include "leases.p4"
#include "receive.p4"
#include "doorbells.p4"

control KeywayIngress(inout headers_t hdr, inout metadata_t meta,
                      inout standard_metadata_t standard) {
    register<bit<32>>(1) events;

    apply {
        if (meta.pass == pass_t.LEAVE) {
            standard.egress_spec = meta.fate == COUNTER_ID_SLOW_FRAMES ? SLOW_PORT : HOST_PORT;
            return;
        }
        if (meta.pass == pass_t.ARRIVE) {
            events.read(meta.event, 0);
            events.write(0, meta.event + 1);
            if (standard.ingress_port == WIRE_PORT) {
                Match.apply(hdr, meta, standard);
            } else {
                BarWrite.apply(hdr);
                meta.pass = pass_t.SCHEDULE;
            }
        } else if (meta.pass == pass_t.LOCATE) {
            Locate.apply(meta);
        } else if (meta.pass == pass_t.ADMIT) {
            Admit.apply(hdr, meta);
        } else {
            Schedule.apply(meta);
        }
        resubmit_preserving_field_list(KEPT);
    }
}

control KeywayEgress(inout headers_t hdr, inout metadata_t meta,
                     inout standard_metadata_t standard) {
    apply {
        hdr.cause = {meta.event};
        if (meta.pass == pass_t.LEAVE) {
            hdr.receipt = {meta.fate, meta.entries};
        } else {
            hdr.entry.setValid();
            hdr.entry.tag = meta.request.tag;
            hdr.entry.generation = meta.request.generation;
            hdr.entry.class_id = meta.request.class_id;
            hdr.entry.partition = meta.request.partition;
            hdr.entry.access = meta.request.access;
            hdr.entry.suspendable = meta.request.suspendable;
            hdr.entry.resumed = meta.request.resumed;
            hdr.entry.payload_length = meta.request.payload_length;
            hdr.entry.payload_offset = meta.request.payload_offset;
            hdr.entry.waited = 0;
            hdr.entry.phase = 0;
            truncate(hdr.cause.minSizeInBytes() + hdr.entry.minSizeInBytes());
        }
    }
}

control KeywayDeparser(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr.cause);
        packet.emit(hdr.receipt);
        packet.emit(hdr.entry);
    }
}

// These stages run in every pass, and only ADMIT has the whole datagram.
control NoChecksums(inout headers_t hdr, inout metadata_t meta) { apply {} }

V1Switch(KeywayParser(), NoChecksums(), KeywayIngress(), KeywayEgress(), NoChecksums(),
         KeywayDeparser()) main;
