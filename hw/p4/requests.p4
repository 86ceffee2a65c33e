// What is known of each tag, and the lists in which tags and partitions wait.

enum bit<2> tag_state_t { FREE = 0, WAITING = 1, OUTSTANDING = 2, HELD = 3 }

// BMv2 has no registers of structures, so a claim is packed.
register<bit<48>>(TAGS) claims;
register<bit<12>>(TAGS) generations;
register<bit<2>>(TAGS) tag_states;
register<bit<8>>(TAGS) tag_workers;

action read_state(in bit<16> tag, out tag_state_t tag_state) {
    bit<2> stored;
    tag_states.read(stored, (bit<32>)tag);
    tag_state = (tag_state_t)stored;
}

action write_state(in bit<16> tag, in tag_state_t tag_state) {
    tag_states.write((bit<32>)tag, (bit<2>)tag_state);
}

action await_decision(in request_t request) {
    write_state(request.tag, tag_state_t.WAITING);
    claims.write((bit<32>)request.tag,
                 request.class_id ++ request.partition ++ request.access ++ request.suspendable ++
                 request.resumed ++ request.payload_length ++ request.payload_offset);
}

action read_request(in bit<16> tag, out request_t request) {
    bit<48> claim;
    bit<12> generation;
    claims.read(claim, (bit<32>)tag);
    generations.read(generation, (bit<32>)tag);
    request = {tag, generation, claim[47:44], claim[43:28], claim[27:26], claim[25:25],
               claim[24:24], claim[23:8], claim[7:0]};
}

// List n holds the tags that are parked on partition n. These two lists follow.
const bit<32> QUEUE = PARTITIONS;      // the tags that await a decision
const bit<32> WOKEN = PARTITIONS + 1;  // partition n is in it as node TAGS + n

register<bit<32>>(PARTITIONS + 2) heads;
register<bit<32>>(PARTITIONS + 2) tails;
register<bit<32>>(PARTITIONS + 2) lengths;
register<bit<32>>(TAGS + PARTITIONS) successors;

control Append(in bit<32> list_id, in bit<32> node) {
    apply {
        bit<32> length;
        bit<32> tail;
        lengths.read(length, list_id);
        tails.read(tail, list_id);
        if (length == 0) {
            heads.write(list_id, node);
        } else {
            successors.write(tail, node);
        }
        tails.write(list_id, node);
        lengths.write(list_id, length + 1);
    }
}

control Prepend(in bit<32> list_id, in bit<32> node) {
    apply {
        bit<32> length;
        bit<32> head;
        lengths.read(length, list_id);
        heads.read(head, list_id);
        if (length == 0) {
            tails.write(list_id, node);
        }
        successors.write(node, head);
        heads.write(list_id, node);
        lengths.write(list_id, length + 1);
    }
}

// The list must not be empty.
action pop(in bit<32> list_id, out bit<32> node) {
    bit<32> length;
    bit<32> successor;
    lengths.read(length, list_id);
    lengths.write(list_id, length - 1);
    heads.read(node, list_id);
    successors.read(successor, node);
    heads.write(list_id, successor);
}
