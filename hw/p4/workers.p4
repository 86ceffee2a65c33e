// Credits, and the choice of a free worker.

register<bit<8>>(1) depth;
register<workers_t>(1) active;
register<workers_t>(1) asleep;
register<bit<8>>(WORKERS) outstanding;
register<bit<16>>(WORKERS) produced;
// Row n has the workers with at least n requests outstanding, so that no choice needs a loop.
register<workers_t>(256) at_least;

action read_credit(out workers_t credit) {
    bit<8> limit;
    workers_t full;
    depth.read(limit, 0);
    at_least.read(full, (bit<32>)limit);
    active.read(credit, 0);
    credit = limit == 0 ? 0 : credit & ~full;
}

action take_credit(in bit<8> worker) {
    bit<8> count;
    workers_t row;
    outstanding.read(count, (bit<32>)worker);
    count = count + 1;
    outstanding.write((bit<32>)worker, count);
    at_least.read(row, (bit<32>)count);
    at_least.write((bit<32>)count, row | (workers_t)1 << worker);
}

action return_credit(in bit<8> worker) {
    bit<8> count;
    workers_t row;
    outstanding.read(count, (bit<32>)worker);
    outstanding.write((bit<32>)worker, count - 1);
    at_least.read(row, (bit<32>)count);
    at_least.write((bit<32>)count, row & ~((workers_t)1 << worker));
}

action set_asleep(in bit<8> worker, in bit<1> sleeps) {
    workers_t sleepers;
    asleep.read(sleepers, 0);
    asleep.write(0, sleepers & ~((workers_t)1 << worker) | (workers_t)sleeps << worker);
}

// An entry in a worker's ring interrupts its sleep.
action produce(in bit<8> worker) {
    bit<16> entries;
    produced.read(entries, (bit<32>)worker);
    produced.write((bit<32>)worker, entries + 1);
    set_asleep(worker, 0);
}

// Some worker has credit. `home` has one worker, or none.
control FreeWorker(in workers_t credit, in workers_t home, out bit<8> worker) {
    register<workers_t>(1) after_last_pick;
    workers_t pick;

    action number(bit<8> value) { worker = value; }

    table numbers {
        key = { pick: exact; }
        actions = { number; }
        size = WORKERS;
    }

    apply {
        workers_t busy;
        workers_t loaded;
        workers_t sleepers;
        at_least.read(busy, 1);
        at_least.read(loaded, 2);
        asleep.read(sleepers, 0);

        workers_t tier = credit & ~busy;
        if (tier & ~sleepers != 0) {
            tier = tier & ~sleepers;
        }
        pick = tier & home;
        if (pick == 0) {
            if (tier == 0) {
                tier = credit & ~loaded != 0 ? credit & ~loaded : credit;
            }
            workers_t ahead;
            after_last_pick.read(ahead, 0);
            if (tier & ahead != 0) {
                tier = tier & ahead;
            }
            pick = tier & ~(tier - 1);
            after_last_pick.write(0, ~(pick | (pick - 1)));
        }
        worker = 0;
        numbers.apply();
    }
}
