// DPDK's software event device, with one atomic queue that is linked to every worker's port.
#include <err.h>
#include <rte_bus_vdev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_eventdev.h>
#include <rte_service.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "contender.h"

enum { IN_FLIGHT = 4096 }; // the driver's most

struct event_sw {
    struct contender contender;
    uint8_t device, workers, producer;
    uint32_t service;
    bool explicit_release;
};

static void check(int result, const char *what) {
    if (result < 0)
        errx(1, "event_sw: cannot %s: %s", what, rte_strerror(-result));
}

// False spares it the lock that lets several cores take turns at scheduling.
static void schedule(const struct event_sw *self) {
    rte_service_run_iter_on_app_lcore(self->service, false);
}

static void enqueue(const struct event_sw *self, uint8_t port, const struct rte_event *events,
                    unsigned count) {
    if (rte_event_enqueue_burst(self->device, port, events, (uint16_t)count) != count)
        errx(1, "event_sw refused an event");
}

static uint32_t run_burst(struct contender *contender, const uint16_t *flows, unsigned count) {
    const struct event_sw *self = (const struct event_sw *)contender;
    const struct rte_event blank = {.op = RTE_EVENT_OP_NEW, .sched_type = RTE_SCHED_TYPE_ATOMIC};
    struct rte_event events[MAX_BURST];
    if (count == 0)
        return 0;
    for (unsigned i = 0; i < count; i++) {
        // The flow is the word's lowest field, and one store is quicker than a bit-field's update.
        events[i].event = blank.event | flows[i];
        events[i].u64 = i;
    }
    enqueue(self, self->producer, events, count);
    uint32_t seen = 0;
    for (unsigned turn = 0; count > 0 && turn < MAX_TURNS; turn++) {
        schedule(self);
        for (uint8_t worker = 0; worker < self->workers; worker++) {
            unsigned taken = rte_event_dequeue_burst(self->device, worker, events, MAX_BURST, 0);
            count -= taken;
            for (unsigned i = 0; i < taken; i++)
                seen |= 1U << events[i].u64;
            if (self->explicit_release && taken > 0) {
                for (unsigned i = 0; i < taken; i++)
                    events[i].op = RTE_EVENT_OP_RELEASE;
                enqueue(self, worker, events, taken);
            }
        }
    }
    return seen;
}

static uint64_t port_counter(const struct event_sw *self, unsigned port, const char *counter) {
    char name[64];
    snprintf(name, sizeof name, "port_%u_%s", port, counter);
    return rte_event_dev_xstats_by_name_get(self->device, name, NULL);
}

static void finish(struct contender *contender, uint64_t events) {
    struct event_sw *self = (struct event_sw *)contender;
    struct rte_event event;
    uint64_t left = 0;
    for (uint8_t worker = 0; worker < self->workers; worker++)
        left += rte_event_dequeue_burst(self->device, worker, &event, 1, 0);
    for (unsigned turn = 0; turn < MAX_TURNS; turn++)
        schedule(self);
    for (uint8_t worker = 0; worker < self->workers; worker++) {
        events -= port_counter(self, worker, "tx");
        left += port_counter(self, worker, "inflight");
    }
    if (events || left)
        errx(1, "event_sw's counters do not show every event dispatched and released");
    rte_event_dev_stop(self->device);
    check(rte_event_dev_close(self->device), "close");
    free(self);
}

void event_sw_start_eal(void) {
    char core[32];
    snprintf(core, sizeof core, "--lcores=0@%d", sched_getcpu());
    char *arguments[] = {"scheduler-cycles", core,          "--no-huge",      "-m512",
                         "--no-pci",         "--no-shconf", "--no-telemetry", "--log-level=*:err"};
    if (rte_eal_init(RTE_DIM(arguments), arguments) < 0)
        errx(1, "cannot start DPDK: %s", rte_strerror(rte_errno));
}

static void configure(const struct event_sw *self, uint8_t ports) {
    const struct rte_event_dev_config device = {
        .nb_events_limit = IN_FLIGHT,
        .nb_event_queues = 1,
        .nb_event_ports = ports,
        .nb_event_queue_flows = FLOWS,
        .nb_event_port_dequeue_depth = MAX_BURST,
        .nb_event_port_enqueue_depth = MAX_BURST,
    };
    const struct rte_event_queue_conf queue = {
        .nb_atomic_flows = FLOWS,
        .nb_atomic_order_sequences = FLOWS,
        .schedule_type = RTE_SCHED_TYPE_ATOMIC,
    };
    const struct rte_event_port_conf port = {
        .new_event_threshold = IN_FLIGHT,
        .dequeue_depth = MAX_BURST,
        .enqueue_depth = MAX_BURST,
        .event_port_cfg = self->explicit_release ? RTE_EVENT_PORT_CFG_DISABLE_IMPL_REL : 0,
    };
    check(rte_event_dev_configure(self->device, &device), "configure");
    check(rte_event_queue_setup(self->device, 0, &queue), "set up the queue");
    for (uint8_t number = 0; number < ports; number++) {
        check(rte_event_port_setup(self->device, number, &port), "set up a port");
        if (number < self->workers && rte_event_port_link(self->device, number, NULL, NULL, 0) != 1)
            check(-rte_errno, "link a port");
    }
}

struct contender *event_sw_open(unsigned workers, const struct event_sw_setup *setup) {
    static unsigned devices;
    char name[32];
    snprintf(name, sizeof name, "event_sw%u", devices++);
    check(rte_vdev_init(name, setup->arguments), "make the device");
    struct event_sw *self = malloc(sizeof *self);
    if (!self)
        errx(1, "out of memory");
    *self = (struct event_sw){
        .contender = {run_burst, finish},
        .device = (uint8_t)rte_event_dev_get_dev_id(name),
        .workers = (uint8_t)workers,
        .producer = setup->own_producer_port ? (uint8_t)workers : 0,
        .explicit_release = setup->explicit_release,
    };
    configure(self, (uint8_t)(workers + setup->own_producer_port));
    check(rte_event_dev_service_id_get(self->device, &self->service), "find the service");
    check(rte_service_runstate_set(self->service, 1), "start the service");
    check(rte_service_set_runstate_mapped_check(self->service, 0), "do without a service core");
    check(rte_event_dev_start(self->device), "start");
    return &self->contender;
}
