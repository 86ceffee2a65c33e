// Obeys the host's packets: completions, the other doorbells, and settings.

control TagDoorbell(in tag_doorbell_h bell) {
    request_t request;
    bool at_head = false;

    action requeue_head() { at_head = true; }

    table classes {
        key = { request.class_id: exact; }
        actions = { requeue_head; NoAction; }
        size = CLASSES;
    }

    apply {
        tag_state_t tag_state;
        bit<8> worker;
        read_state(bell.tag, tag_state);
        read_request(bell.tag, request);
        tag_workers.read(worker, (bit<32>)bell.tag);

        bool is_current = bell.generation == request.generation;
        bool answers = is_current && tag_state == tag_state_t.OUTSTANDING;
        bool ends_hold = is_current && tag_state == tag_state_t.HELD;
        bool fits = (bit<32>)bell.class_id < CLASSES && (bit<32>)bell.partition < PARTITIONS &&
                    bell.access <= ACCESS_WRITE;

        if (bell.op == TAG_OP_SUBMIT && bell.tag >= WIRE_TAGS && tag_state == tag_state_t.FREE &&
            fits) {
            tally(COUNTER_ID_SUBMITS);
        } else if (bell.op == TAG_OP_DONE && (answers || ends_hold)) {
            tally(COUNTER_ID_DONES);
        } else if (bell.op == TAG_OP_SUSPEND && answers && request.suspendable == 1) {
            tally(COUNTER_ID_SUSPENDS);
        } else if (bell.op == TAG_OP_HOLD && answers && request.suspendable == 1) {
            tally(COUNTER_ID_HOLDS);
        } else if (bell.op == TAG_OP_RESUBMIT && answers && fits) {
            tally(COUNTER_ID_RESUBMITS);
        } else {
            tally(COUNTER_ID_BAD_TAG_DOORBELLS);
            return;
        }

        if (answers) {
            return_credit(worker);
        }
        if (bell.op == TAG_OP_DONE || bell.op == TAG_OP_RESUBMIT) {
            Release.apply(request);
        }
        if (bell.op == TAG_OP_DONE) {
            write_state(bell.tag, tag_state_t.FREE);
        } else if (bell.op == TAG_OP_HOLD) {
            write_state(bell.tag, tag_state_t.HELD);
        } else {
            if (bell.op == TAG_OP_SUSPEND) {
                request.resumed = 1;
                classes.apply();
            } else {
                request = {bell.tag, 0, bell.class_id, bell.partition, bell.access,
                           bell.suspendable, 0, request.payload_length, request.payload_offset};
            }
            await_decision(request);
            if (at_head) {
                Prepend.apply(QUEUE, (bit<32>)bell.tag);
            } else {
                Append.apply(QUEUE, (bit<32>)bell.tag);
            }
        }
    }
}

control BarWrite(in headers_t hdr) {
    apply {
        if (hdr.tag_doorbell.isValid()) {
            if (hdr.tag_doorbell.tag < TAGS) {
                TagDoorbell.apply(hdr.tag_doorbell);
            } else {
                tally(COUNTER_ID_BAD_TAG_DOORBELLS);
            }
        } else if (hdr.ring_doorbell.isValid()) {
            if (hdr.ring_doorbell.op == RING_OP_ARM && hdr.ring_doorbell.ring < WORKERS) {
                bit<16> entries;
                produced.read(entries, (bit<32>)hdr.ring_doorbell.ring);
                set_asleep(hdr.ring_doorbell.ring, (bit<1>)(entries == hdr.ring_doorbell.index));
            }
        } else if (hdr.depth.isValid()) {
            depth.write(0, (bit<8>)hdr.depth.value);
        } else if (hdr.set_worker.isValid()) {
            workers_t workers;
            active.read(workers, 0);
            active.write(0, workers & ~((workers_t)1 << hdr.set_worker.worker) |
                            (workers_t)hdr.set_worker.active << hdr.set_worker.worker);
        } else if (hdr.set_home.isValid()) {
            if ((bit<32>)hdr.set_home.partition < PARTITIONS && hdr.set_home.worker < WORKERS) {
                homes.write((bit<32>)hdr.set_home.partition, hdr.set_home.worker);
            }
        } else if (hdr.take_snapshot.isValid()) {
            demand_bank.write(0, hdr.take_snapshot.value[0:0]);
        }
    }
}
