// The lease rule, and the epochs' counts.

register<bit<8>>(PARTITIONS) homes;
register<bit<16>>(PARTITIONS) holders;
register<bit<16>>(PARTITIONS) writers;
register<bit<8>>(PARTITIONS) owners;
register<bit<1>>(PARTITIONS) loose;  // nothing may follow the owner
register<bit<1>>(PARTITIONS) woken;

// Two banks. A snapshot switches them, and the control plane reads and clears the idle one.
register<bit<(8 * SNAPSHOT_COUNT_BYTES)>>(2 * PARTITIONS) demand;
register<bit<1>>(1) demand_bank;

action count_demand(in bit<32> partition) {
    bit<1> bank;
    bit<(8 * SNAPSHOT_COUNT_BYTES)> count;
    demand_bank.read(bank, 0);
    bit<32> index = (bit<32>)bank * PARTITIONS + partition;
    demand.read(count, index);
    demand.write(index, count |+| 1);
}

control Wake(in bit<32> partition) {
    apply {
        bit<32> parked;
        bit<1> is_woken;
        lengths.read(parked, partition);
        woken.read(is_woken, partition);
        if (parked != 0 && is_woken == 0) {
            woken.write(partition, 1);
            Append.apply(WOKEN, TAGS + partition);
        }
    }
}

control Release(in request_t request) {
    apply {
        bit<32> partition = (bit<32>)request.partition;
        bit<16> count;
        if (request.access == ACCESS_WRITE) {
            writers.read(count, partition);
            writers.write(partition, count - 1);
        }
        if (request.access != ACCESS_NONE) {
            holders.read(count, partition);
            holders.write(partition, count - 1);
            Wake.apply(partition);
        }
    }
}

// The cases of the rule, in its order. `is_new` is false for the head of a parked list.
control Decide(in request_t request, in bool is_new, in workers_t credit, out bool granted,
               out bit<8> worker) {
    apply {
        bit<32> partition = (bit<32>)request.partition;
        bit<8> home;
        bit<8> owner;
        bit<16> holding;
        bit<16> writing;
        bit<1> is_loose;
        bit<32> parked;
        homes.read(home, partition);
        owners.read(owner, partition);
        holders.read(holding, partition);
        writers.read(writing, partition);
        loose.read(is_loose, partition);
        lengths.read(parked, partition);

        bool leased = request.access != ACCESS_NONE && request.resumed == 0;
        bool to_free = false;
        granted = true;
        worker = owner;
        if (!leased) {
            to_free = true;
        } else if (is_new && parked != 0) {
            granted = false;
        } else if (holding == 0 || (request.access == ACCESS_READ && writing == 0)) {
            to_free = true;
        } else if (is_loose == 0 && request.suspendable == 0 && (credit >> owner) & 1 == 1) {
            tally(COUNTER_ID_FOLLOWS);
        } else {
            granted = false;
        }
        if (to_free) {
            FreeWorker.apply(credit, leased ? (workers_t)1 << home : 0, worker);
        }

        if (leased && is_new) {
            count_demand(partition);
        }
        if (leased && granted) {
            bool stays_loose = holding != 0 && (is_loose == 1 || worker != owner);
            loose.write(partition, stays_loose ? 1 : request.suspendable);
            owners.write(partition, worker);
            holders.write(partition, holding + 1);
            writers.write(partition, request.access == ACCESS_WRITE ? writing + 1 : writing);
        }
    }
}

// Decides one candidate, or ends the event if there is none. A ring entry leaves as a clone.
control Schedule(inout metadata_t meta) {
    apply {
        workers_t credit;
        bit<32> woken_partitions;
        bit<32> queued;
        read_credit(credit);
        lengths.read(woken_partitions, WOKEN);
        lengths.read(queued, QUEUE);
        if (credit == 0 || (woken_partitions == 0 && queued == 0)) {
            meta.pass = pass_t.LEAVE;
            return;
        }

        bool is_new = woken_partitions == 0;
        bit<32> node;
        if (is_new) {
            pop(QUEUE, node);
        } else {
            pop(WOKEN, node);
            woken.write(node - TAGS, 0);
            heads.read(node, node - TAGS);
        }
        read_request((bit<16>)node, meta.request);
        bit<32> partition = (bit<32>)meta.request.partition;

        bool granted;
        bit<8> worker;
        Decide.apply(meta.request, is_new, credit, granted, worker);
        if (granted) {
            meta.request.generation = meta.request.generation + 1;
            generations.write(node, meta.request.generation);
            tag_workers.write(node, worker);
            write_state(meta.request.tag, tag_state_t.OUTSTANDING);
            take_credit(worker);
            produce(worker);
            tally(COUNTER_ID_DISPATCHES);
            meta.entries = meta.entries + 1;
            // Mirroring session n + 1 leads to worker n.
            clone_preserving_field_list(CloneType.I2E, (bit<32>)worker + 1, KEPT);
            if (!is_new) {
                pop(partition, node);
                Wake.apply(partition);
            }
        } else if (is_new) {
            tally(COUNTER_ID_PARKS);
            Append.apply(partition, node);
        }
    }
}
