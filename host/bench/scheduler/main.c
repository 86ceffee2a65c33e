// scheduler-cycles WORKERS BURST SECONDS: prints "NAME CYCLES" for the C scheduler and for each
// set-up of DPDK's event_sw. The cycles are the time-stamp counter's, for an event's whole life.
#include <err.h>
#include <rte_common.h>
#include <rte_cycles.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "contender.h"
#include "random.h"

enum { SLICE_EVENTS = 1 << 14, MAX_SLICES = 1 << 12, MAX_WORKERS = 32 };

#define TUNED "refill_once=1,deq_burst=64,credit_quanta=96"

static const struct event_sw_setup setups[] = {
    {"event_sw", "", false, false},
    {"event_sw/explicit", "", false, true},
    {"event_sw/producer-port", "", true, false},
    {"event_sw/tuned", TUNED, false, false},
    {"event_sw/tuned/explicit", TUNED, false, true},
    {"event_sw/tuned/producer-port", TUNED, true, false},
};
enum { CONTENDERS = 1 + RTE_DIM(setups) };

static uint16_t flows[SLICE_EVENTS];
static double cycles[CONTENDERS][MAX_SLICES];

static double run_slice(struct contender *contender, unsigned burst) {
    const uint32_t all = UINT32_MAX >> (MAX_BURST - burst);
    uint64_t start = rte_rdtsc_precise();
    for (unsigned event = 0; event < SLICE_EVENTS; event += burst) {
        if (contender->run_burst(contender, flows + event, burst) != all)
            errx(1, "an event was lost");
    }
    return (double)(rte_rdtsc_precise() - start) / SLICE_EVENTS;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    if (argc != 4)
        errx(2, "usage: WORKERS BURST SECONDS");
    unsigned long workers = strtoul(argv[1], NULL, 10), burst = strtoul(argv[2], NULL, 10);
    double seconds = strtod(argv[3], NULL);
    if (workers < 1 || workers > MAX_WORKERS || burst > MAX_BURST ||
        !rte_is_power_of_2((uint32_t)burst) || !(seconds > 0))
        errx(2, "WORKERS is 1 to 32, BURST a power of two up to 32, and SECONDS above 0");

    event_sw_start_eal();
    struct contender *contenders[CONTENDERS] = {keyway_open((unsigned)workers)};
    for (unsigned i = 1; i < CONTENDERS; i++)
        contenders[i] = event_sw_open((unsigned)workers, &setups[i - 1]);

    // They take turns at short slices of the same events, so a disturbance favours none.
    struct kw_random random = kw_random_seeded(1, KW_RANDOM_FLOW);
    size_t slices = 0;
    uint64_t start = kw_now();
    do {
        for (unsigned event = 0; event < SLICE_EVENTS; event++)
            flows[event] = (uint16_t)kw_random_below(&random, FLOWS);
        for (unsigned i = 0; i < CONTENDERS; i++)
            cycles[i][slices] = run_slice(contenders[i], (unsigned)burst);
    } while (++slices < MAX_SLICES && (double)(kw_now() - start) < seconds * KW_SECOND);

    for (unsigned i = 0; i < CONTENDERS; i++) {
        contenders[i]->finish(contenders[i], slices * SLICE_EVENTS);
        qsort(cycles[i], slices, sizeof **cycles, compare);
        printf("%s %.1f\n", i ? setups[i - 1].name : "keyway", cycles[i][slices / 2]);
    }
    return 0;
}
