#include "run.h"
#include "base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "generator.h"

#define PRELOAD_TIMEOUT (10 * KW_SECOND)
#define PRELOAD_CONNECTIONS 4
#define PRELOAD_DEPTH 64
#define PRELOAD_DATAGRAMS 32
#define FOREVER (UINT64_MAX / 2)

struct thread {
    alignas(KW_CACHE_LINE) struct load_generator generator;
    struct load_schedule schedule;
    struct load_wire *wire; // null until needed
    struct load_tally *tally;
    struct kw_error error;
    pthread_t id;
    bool succeeded;
};

struct load_run {
    const struct load_options *options;
    struct load_items *items;
    struct thread threads[LOAD_MAX_THREADS];
};

static atomic_bool stopping;

void load_run_stop(void) {
    stopping = true;
}

static bool open_items(struct load_run *run, struct kw_error *error) {
    const struct load_options *options = run->options;
    unsigned digits = load_key_digits(load_schedule_last_key(&run->threads[0].schedule));
    if (options->mix == LOAD_PLAIN && options->key_size < digits)
        return kw_error_set(error, "--key-size must be at least %u, to tell these keys apart",
                            digits);
    run->items = load_items_new(options->mix, options->key_size, options->value_size, digits);
    return run->items || kw_error_set(error, "out of memory");
}

struct load_run *load_run_open(const struct load_options *options, struct kw_error *error) {
    struct load_run *run = kw_allocate_lines(sizeof *run);
    if (!run) {
        kw_error_set(error, "out of memory");
        return NULL;
    }
    run->options = options;
    bool open = true;
    for (unsigned i = 0; open && i < options->threads; i++)
        open = load_schedule_open(&run->threads[i].schedule, options, i, error);
    if (open && open_items(run, error))
        return run;
    load_run_close(run);
    return NULL;
}

static void forget_tallies(struct load_run *run) {
    for (unsigned i = 0; i < LOAD_MAX_THREADS; i++) {
        free(run->threads[i].tally);
        run->threads[i].tally = NULL;
    }
}

void load_run_close(struct load_run *run) {
    for (struct thread *each = run->threads; each < run->threads + run->options->threads; each++) {
        load_schedule_close(&each->schedule);
        if (each->wire)
            each->wire->ops->close(each->wire);
    }
    forget_tallies(run);
    free(run->items);
    free(run);
}

bool load_run_list(struct load_run *run, struct kw_error *error) {
    static const char *const operations[] = {
        [LOAD_GET] = "get", [LOAD_SET] = "set", [LOAD_KEYLESS] = "none"};
    const struct load_options *options = run->options;
    puts("thread,due_ns,operation,key,size");
    for (unsigned i = 0; i < options->threads; i++) {
        struct load_schedule *schedule = &run->threads[i].schedule;
        if (!load_schedule_start(schedule, run->items, false, error))
            return false;
        while (!ferror(stdout)) {
            struct load_request request = {0};
            uint8_t key[LOAD_MAX_KEY + 1] = "";
            if (load_schedule_next(schedule, &request, error) != KW_WORKLOAD_REQUEST)
                return false;
            if (request.due >= options->warm_up + options->duration)
                break;
            if (request.operation != LOAD_KEYLESS)
                load_put_key(key, &request);
            printf("%u,%" PRIu64 ",%s,%s,%" PRIu32 "\n", i, request.due,
                   operations[request.operation], (char *)key, request.size);
        }
    }
    return true;
}

static bool resolve(const struct load_options *options, struct sockaddr_storage *server,
                    struct kw_error *error) {
    char port[16];
    snprintf(port, sizeof port, "%u", options->port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int status = getaddrinfo(options->host, port, &hints, &found);
    if (status != 0)
        return kw_error_set(error, "cannot find the host: %s", gai_strerror(status));
    *server = (struct sockaddr_storage){0};
    memcpy(server, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

// A preload goes over TCP where there is any, because it loses nothing and takes any size.
static struct load_channel *open_channel(struct load_run *run, unsigned index,
                                         const struct sockaddr_storage *server, bool preloading) {
    const struct load_options *options = run->options;
    struct thread *thread = &run->threads[index];
    unsigned share = (options->connections + options->threads - 1 - index) / options->threads;
    struct load_channel_config config = {options->protocol, run->items,      thread->tally, share,
                                         options->depth,    options->timeout};
    bool tcp = options->transport == LOAD_TCP || (preloading && options->transport == LOAD_UDP);
    if (preloading) {
        config.timeout = options->timeout > PRELOAD_TIMEOUT ? options->timeout : PRELOAD_TIMEOUT;
        config.depth = tcp ? PRELOAD_DEPTH : (PRELOAD_DATAGRAMS + share - 1) / share;
        config.connections = tcp && share > PRELOAD_CONNECTIONS ? PRELOAD_CONNECTIONS : share;
    }
    if (tcp)
        return load_tcp_open(&config, server, &thread->error);
    struct load_wire_config wire = options->wire;
    wire.server = *server;
    wire.flows = share;
    wire.threads = options->threads;
    if (!thread->wire)
        thread->wire = options->transport == LOAD_UDP ? load_socket_wire_open(&wire, &thread->error)
                                                      : load_dpdk_wire_open(&wire, &thread->error);
    return thread->wire ? load_datagrams_open(&config, thread->wire, &thread->error) : NULL;
}

static bool prepare(struct load_run *run, unsigned index, const struct sockaddr_storage *server,
                    bool preloading) {
    const struct load_options *options = run->options;
    struct thread *thread = &run->threads[index];
    thread->tally = preloading ? load_tally_new(FOREVER, FOREVER)
                               : load_tally_new(options->duration, options->interval);
    if (!thread->tally)
        return kw_error_set(&thread->error, "out of memory");
    if (!load_schedule_start(&thread->schedule, run->items, preloading, &thread->error))
        return false;
    thread->generator = (struct load_generator){
        .schedule = &thread->schedule,
        .channel = open_channel(run, index, server, preloading),
        .open_loop = options->steps && !preloading,
        .spin = options->spin && (!preloading || options->transport == LOAD_DPDK),
        .server_clock = options->server_pid && index == 0 ? &options->server_clock : NULL,
        .stop = &stopping,
    };
    return thread->generator.channel;
}

static void *generate(void *argument) {
    struct thread *thread = argument;
    thread->succeeded = load_generate(&thread->generator);
    if (!thread->succeeded)
        load_run_stop();
    return NULL;
}

static bool launch(struct load_run *run, unsigned index, uint64_t origin, bool preloading) {
    const struct load_options *options = run->options;
    struct thread *thread = &run->threads[index];
    thread->generator.origin = origin;
    thread->tally->start = origin + (preloading ? 0 : options->warm_up);
    thread->tally->end = thread->tally->start + (preloading ? FOREVER : options->duration);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (options->cpu_count) {
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET(options->cpus[index % options->cpu_count], &cpus);
        pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus);
    }
    errno = pthread_create(&thread->id, &attributes, generate, thread);
    bool launched = !errno || kw_error_errno(&thread->error, "cannot start a thread");
    pthread_attr_destroy(&attributes);
    return launched;
}

// Waits for the threads, with a line of progress each interval. A terminal's is rewritten in place.
static void watch(struct load_run *run, unsigned count, uint64_t origin, bool preloading) {
    const struct load_options *options = run->options;
    bool in_place = isatty(STDERR_FILENO);
    uint64_t shown = origin, answered_before = 0;
    for (unsigned joined = 0; joined < count;) {
        struct timespec next = kw_timespec(options->quiet ? FOREVER : shown + options->interval);
        if (pthread_clockjoin_np(run->threads[joined].id, NULL, CLOCK_MONOTONIC, &next) == 0) {
            joined++;
            continue;
        }
        uint64_t now = kw_now(), answered = 0, missing = 0;
        for (unsigned i = 0; i < count; i++) {
            answered += run->threads[i].generator.answered;
            missing += run->threads[i].generator.missing;
        }
        const char *phase = preloading                        ? "preloading"
                            : now - origin < options->warm_up ? "warming up"
                            : now - origin < options->warm_up + options->duration && !stopping
                                ? "measuring"
                                : "finishing";
        fprintf(stderr,
                "%6.1f s  %-10s  %" PRIu64 " answered, %.0f a second; %" PRIu64 " unsent or lost%s",
                (double)(now - origin) / 1e9, phase, answered,
                (double)(answered - answered_before) * 1e9 / (double)(now - shown), missing,
                in_place ? "\033[K\r" : "\n");
        shown = now;
        answered_before = answered;
    }
    if (in_place && shown != origin)
        fputs("\033[K", stderr);
}

static void allow_many_sockets(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static bool run_phase(struct load_run *run, bool preloading, const struct load_tally **tally,
                      struct kw_error *error) {
    struct thread *threads = run->threads;
    unsigned count = run->options->threads, prepared = 0, launched = 0;
    struct sockaddr_storage server;
    *tally = NULL;
    if (!resolve(run->options, &server, error))
        return false;
    allow_many_sockets();
    forget_tallies(run);
    while (prepared < count && prepare(run, prepared, &server, preloading))
        prepared++;
    uint64_t origin = kw_now();
    while (prepared == count && launched < count && launch(run, launched, origin, preloading))
        launched++;
    if (launched < count)
        load_run_stop();
    for (unsigned i = launched; i < prepared; i++)
        threads[i].generator.channel->ops->close(threads[i].generator.channel);
    watch(run, launched, origin, preloading);
    if (launched < count) {
        *error = threads[prepared < count ? prepared : launched].error;
        return false;
    }

    for (unsigned i = 1; i < count; i++)
        load_tally_merge(threads[0].tally, threads[i].tally);
    *tally = threads[0].tally;
    for (unsigned i = 0; i < count; i++) {
        if (!threads[i].succeeded) {
            *error = threads[i].error;
            return false;
        }
    }
    return true;
}

bool load_run_preload(struct load_run *run, const struct load_tally **tally,
                      struct kw_error *error) {
    return run_phase(run, true, tally, error);
}

bool load_run_measure(struct load_run *run, const struct load_tally **tally,
                      struct kw_error *error) {
    return run_phase(run, false, tally, error);
}
