#include "options.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "tools/common/arguments.h"
#include "workload/workload.h"

#define MAX_RATE 1e8
#define MAX_KEYS 1e12
#define MAX_TIME (86400 * KW_SECOND)
#define MAX_CONNECTIONS 60000
#define MAX_DEPTH 16384
#define MAX_IN_FLIGHT (1 << 24)
#define MAX_INTERVALS 100000
#define MAX_PID (1 << 22)
#define OPEN_LOOP_DEPTH 1024

const char *const load_transport_names[] = {"tcp", "udp", "dpdk", NULL};

enum flag {
    HOST,
    PORT,
    PROTOCOL,
    TRANSPORT,
    RATE,
    CLOSED_LOOP,
    CONNECTIONS,
    DEPTH,
    DURATION,
    WARM_UP,
    TIMEOUT,
    SEED,
    MIX,
    KEYS,
    ZIPF,
    KEY_SIZE,
    VALUE_SIZE,
    GETS,
    WORKLOAD,
    TRACE_LIMIT,
    PRELOAD,
    THREADS,
    CPUS,
    WAIT,
    GSO,
    EAL,
    DPDK_PORT,
    SOURCE_IP,
    SERVER_MAC,
    SERVER_PID,
    INTERVAL,
    JSON,
    QUIET,
    DRY_RUN,
    HELP,
    FLAG_COUNT,
};

static const struct kw_tool_flag FLAGS[FLAG_COUNT] = {
    [HOST] = {"--host", "HOST", "127.0.0.1", "the server's name or address"},
    [PORT] = {"--port", "N", NULL, "the server's port"},
    [PROTOCOL] = {"--protocol", "NAME", "memcached", "memcached, resp or spin"},
    [TRANSPORT] = {"--transport", "NAME", "tcp", "tcp, udp or dpdk"},
    [RATE] = {"--rate", "N[,N]...", NULL, "an open loop, at N requests a second, or in steps"},
    [CLOSED_LOOP] = {"--closed-loop", NULL, NULL,
                     "keep every connection full, for peak throughput"},
    [CONNECTIONS] = {"--connections", "N", "32", "connections, or UDP source ports, in all"},
    [DEPTH] = {"--depth", "N", NULL, "the most in flight on each (default 1024, or 1 if closed)"},
    [DURATION] = {"--duration", "TIME", "2s", "how long to measure"},
    [WARM_UP] = {"--warm-up", "TIME", "500ms", "how long to run before that"},
    [TIMEOUT] = {"--timeout", "TIME", "1s", "the longest wait to send, or for a reply"},
    [SEED] = {"--seed", "N", "1", "the same seed gives the same requests"},
    [MIX] = {"--mix", "NAME", "plain", "plain, or Facebook's etc or usr"},
    [KEYS] = {"--keys", "N", "100k", "how many keys a mix has"},
    [ZIPF] = {"--zipf", "EXPONENT", "0", "the skew of their popularity; 0 is uniform"},
    [KEY_SIZE] = {"--key-size", "BYTES", "16", "the size of every key"},
    [VALUE_SIZE] = {"--value-size", "BYTES", "32", "the size of every value"},
    [GETS] = {"--gets", "SHARE", NULL, "the share of GETs (default 90%, or the mix's)"},
    [WORKLOAD] = {"--workload", "NAME|FILE", NULL, "a built-in workload, a file or a trace"},
    [TRACE_LIMIT] = {"--trace-limit", "N", NULL, "use only a trace's first N requests"},
    [PRELOAD] = {"--preload", NULL, NULL, "store every key first; --duration 0 does only that"},
    [THREADS] = {"--threads", "N", "1", "threads that send"},
    [CPUS] = {"--cpus", "LIST", NULL, "pin them to these CPUs in turn, such as 1,4-6"},
    [WAIT] = {"--wait", "spin|sleep", "spin", "what an idle thread does"},
    [GSO] = {"--gso", "on|off", "on", "let the kernel cut one UDP send into datagrams"},
    [EAL] = {"--eal", "ARGUMENTS", NULL, "DPDK's own arguments"},
    [DPDK_PORT] = {"--dpdk-port", "PORT", NULL, "which DPDK port to use"},
    [SOURCE_IP] = {"--source-ip", "ADDRESS", NULL, "this end's address on that port"},
    [SERVER_MAC] = {"--server-mac", "ADDRESS", NULL, "the server's MAC address on that port"},
    [SERVER_PID] = {"--server-pid", "PID", NULL, "report this process's CPU time while measuring"},
    [INTERVAL] = {"--interval", "TIME", "1s", "the step of the progress lines and the timeline"},
    [JSON] = {"--json", NULL, NULL, "print the result as JSON"},
    [QUIET] = {"--quiet", NULL, NULL, "show no progress"},
    [DRY_RUN] = {"--dry-run", NULL, NULL, "list an open loop's requests as CSV, and send none"},
    [HELP] = {"--help", NULL, NULL, "print this help"},
};

// A number, perhaps with k, M or G for powers of 1,000. NaN if there is none.
static double read_amount(const char *text, char **end) {
    static const char suffixes[] = "kMG";
    double number = strtod(text, end);
    if (*end == text)
        return NAN;
    const char *suffix = **end ? strchr(suffixes, **end == 'K' ? 'k' : **end) : NULL;
    if (!suffix)
        return number;
    ++*end;
    // So that 4.1M, which a double holds inexactly, is a whole number.
    return round(number * pow(1000, (double)(suffix - suffixes + 1)));
}

static bool parse_rates(struct kw_argument argument, struct load_options *options) {
    char *end;
    for (const char *text = argument.text; options->steps < LOAD_MAX_STEPS; text = end + 1) {
        double rate = options->rates[options->steps++] = read_amount(text, &end);
        if (!(rate >= 1 && rate <= MAX_RATE) || (*end && *end != ','))
            break;
        if (!*end)
            return true;
    }
    return kw_argument_refuse(argument, "up to 64 rates from 1 to 100M, such as 50k or 20k,1.5M");
}

static bool parse_amount(struct kw_argument argument, uint64_t *count) {
    char *end;
    double amount = read_amount(argument.text, &end);
    if (*end || !(amount >= 1 && amount <= MAX_KEYS) || amount != floor(amount))
        return kw_argument_refuse(argument, "a whole number from 1 to 1000G, such as 100k");
    *count = (uint64_t)amount;
    return true;
}

// From 0 to `most`, and followed by `unit`.
static bool read_number(const char *text, const char *unit, double most, double *number) {
    char *end;
    *number = strtod(text, &end);
    return end != text && strcmp(end, unit) == 0 && *number >= 0 && *number <= most;
}

static bool parse_share(struct kw_argument argument, double *share) {
    if (!read_number(argument.text, "%", 100, share))
        return kw_argument_refuse(argument, "a percentage, such as 90%");
    *share /= 100;
    return true;
}

static bool parse_cpus(struct kw_argument argument, struct load_options *options) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return kw_error_errno(argument.error, "cannot tell which CPUs are allowed");
    char *end;
    for (const char *text = argument.text; *text >= '0' && *text <= '9'; text = end + 1) {
        unsigned long first = strtoul(text, &end, 10), last = first;
        if (*end == '-' && end[1] >= '0' && end[1] <= '9')
            last = strtoul(end + 1, &end, 10);
        if (last < first || last >= CPU_SETSIZE || (*end && *end != ','))
            break;
        for (unsigned long cpu = first; cpu <= last; cpu++) {
            if (!CPU_ISSET(cpu, &allowed))
                return kw_error_set(argument.error, "--cpus: this process may not use CPU %lu",
                                    cpu);
            if (options->cpu_count < LOAD_MAX_THREADS)
                options->cpus[options->cpu_count++] = (unsigned)cpu;
        }
        if (!*end)
            return true;
    }
    return kw_argument_refuse(argument, "a list of CPUs, such as 1,4-6");
}

static bool parse_name(struct kw_argument argument, const char *const *names, const char *expected,
                       unsigned *index) {
    for (*index = 0; names[*index]; ++*index)
        if (kw_argument_is(argument, names[*index]))
            return true;
    return kw_argument_refuse(argument, expected);
}

static bool apply(struct load_options *options, enum flag flag, struct kw_argument argument) {
    uint64_t wide;
    unsigned index;
    bool parsed;
    switch (flag) {
    case HOST:
        options->host = argument.text;
        return true;
    case PORT:
        return kw_argument_small_count(argument, UINT16_MAX, &options->port);
    case PROTOCOL:
        options->protocol = load_protocol_find(argument.text);
        return options->protocol || kw_argument_refuse(argument, FLAGS[flag].help);
    case TRANSPORT:
        parsed = parse_name(argument, load_transport_names, FLAGS[flag].help, &index);
        options->transport = index < LOAD_DPDK ? index : LOAD_DPDK;
        return parsed;
    case RATE:
        return parse_rates(argument, options);
    case CONNECTIONS:
        return kw_argument_small_count(argument, MAX_CONNECTIONS, &options->connections);
    case DEPTH:
        return kw_argument_small_count(argument, MAX_DEPTH, &options->depth);
    case DURATION:
        return kw_argument_time(argument, 0, MAX_TIME, &options->duration);
    case WARM_UP:
        return kw_argument_time(argument, 0, MAX_TIME, &options->warm_up);
    case TIMEOUT:
        return kw_argument_time(argument, KW_MILLISECOND, MAX_TIME, &options->timeout);
    case INTERVAL:
        return kw_argument_time(argument, KW_MILLISECOND, MAX_TIME, &options->interval);
    case SEED:
        return kw_argument_count(argument, 0, UINT64_MAX, &options->seed);
    case MIX:
        parsed = parse_name(argument, load_mix_names, "plain, etc or usr", &index);
        options->mix = index;
        options->get_share = parsed ? load_mix_get_share(options->mix) : 0;
        return parsed;
    case KEYS:
        return parse_amount(argument, &options->keys);
    case TRACE_LIMIT:
        return parse_amount(argument, &options->trace_limit);
    case ZIPF:
        return read_number(argument.text, "", 10, &options->zipf) ||
               kw_argument_refuse(argument, "an exponent from 0 to 10, such as 0.99");
    case KEY_SIZE:
        return kw_argument_small_count(argument, LOAD_MAX_KEY, &options->key_size);
    case VALUE_SIZE:
        parsed = kw_argument_count(argument, 0, LOAD_MAX_VALUE, &wide);
        options->value_size = (unsigned)wide;
        return parsed;
    case GETS:
        return parse_share(argument, &options->get_share);
    case THREADS:
        return kw_argument_small_count(argument, LOAD_MAX_THREADS, &options->threads);
    case CPUS:
        return parse_cpus(argument, options);
    case SERVER_PID:
        return kw_argument_small_count(argument, MAX_PID, &options->server_pid) &&
               (clock_getcpuclockid((pid_t)options->server_pid, &options->server_clock) == 0 ||
                kw_argument_refuse(argument, "the id of a running process"));
    case WAIT:
        return kw_argument_choice(argument, "spin", "sleep", &options->spin);
    case GSO:
        return kw_argument_choice(argument, "on", "off", &options->wire.gso);
    default:
        return true;
    }
}

// A flag that would do nothing is refused, so that nobody believes a run that ignored it.
static bool check_flags(const struct load_options *options, const char *const *given,
                        struct kw_error *error) {
    bool mix = !options->workload, spin = options->protocol->burns_time;
    bool sized = options->mix == LOAD_PLAIN, dpdk = options->transport == LOAD_DPDK;
    const struct {
        enum flag first, last;
        bool applies;
        const char *why;
    } rules[] = {
        {CLOSED_LOOP, CLOSED_LOOP, !given[RATE], "does not go with --rate"},
        {MIX, ZIPF, mix, "does not go with --workload, which chooses the keys"},
        {GETS, GETS, mix, "does not go with --workload, which chooses the writes"},
        {KEY_SIZE, VALUE_SIZE, sized, "does not go with this --mix, which chooses the sizes"},
        {VALUE_SIZE, VALUE_SIZE, !spin, "does not go with --protocol spin, which stores nothing"},
        {PRELOAD, PRELOAD, !spin, "does not go with --protocol spin, which stores nothing"},
        {TRACE_LIMIT, TRACE_LIMIT, !mix, "needs --workload"},
        {GSO, GSO, options->transport == LOAD_UDP, "needs --transport udp"},
        {EAL, SERVER_MAC, dpdk, "needs --transport dpdk"},
        {DRY_RUN, DRY_RUN, given[RATE], "needs --rate"},
    };
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        for (enum flag flag = rules[i].first; flag <= rules[i].last; flag++)
            if (given[flag] && !rules[i].applies)
                return kw_error_set(error, "%s %s", FLAGS[flag].name, rules[i].why);
    if (!given[PORT] && !given[DRY_RUN])
        return kw_error_set(error, "--port is required; see --help");
    if (options->duration && !given[RATE] && !given[CLOSED_LOOP])
        return kw_error_set(error, "give --rate N for an open loop, or --closed-loop");
    return true;
}

static bool check_values(const struct load_options *options, struct kw_error *error) {
    if (!options->duration && (!options->preload || options->dry_run))
        return kw_error_set(error, "--duration 0 is only for --preload");
    if (options->protocol->burns_time && !options->workload)
        return kw_error_set(error, "--protocol spin needs --workload, for its service times");
    if (options->transport != LOAD_TCP && !options->protocol->has_datagrams)
        return kw_error_set(error, "--protocol %s needs --transport tcp: it has no request ids",
                            options->protocol->name);
    if (options->threads > options->connections)
        return kw_error_set(error, "--threads is more than --connections");
    if ((uint64_t)options->connections * options->depth > MAX_IN_FLIGHT)
        return kw_error_set(error, "--connections times --depth is more than %d", MAX_IN_FLIGHT);
    if (options->duration / options->interval > MAX_INTERVALS)
        return kw_error_set(error, "--duration is more than %d times --interval", MAX_INTERVALS);
    return true;
}

bool load_parse_options(struct load_options *options, int argc, char **argv,
                        struct kw_error *error) {
    const char *given[FLAG_COUNT] = {0};
    if (!kw_arguments_collect(FLAGS, FLAG_COUNT, given, argc, argv, error))
        return false;
    *options = (struct load_options){
        .wire = {.eal = given[EAL],
                 .dpdk_port = given[DPDK_PORT],
                 .source_ip = given[SOURCE_IP],
                 .server_mac = given[SERVER_MAC]},
        .workload = given[WORKLOAD],
        .preload = given[PRELOAD],
        .dry_run = given[DRY_RUN],
        .json = given[JSON],
        .quiet = given[QUIET],
        .help = given[HELP],
    };
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        const char *text = given[flag] ? given[flag] : FLAGS[flag].preset;
        if (text &&
            !apply(options, flag, (struct kw_argument){FLAGS[flag].name, text, NULL, error}))
            return false;
    }
    if (!given[DEPTH])
        options->depth =
            options->steps
                ? (unsigned)fmin(OPEN_LOOP_DEPTH, (double)MAX_IN_FLIGHT / options->connections)
                : 1;
    return options->help || (check_flags(options, given, error) && check_values(options, error));
}

void load_print_help(void) {
    puts("Usage: keyway-load --port N (--rate N | --closed-loop) [OPTION]...\n"
         "Offers load to a server, checks the replies and measures latency. See docs/load.md.\n");
    kw_arguments_print_help(FLAGS, FLAG_COUNT);
    fputs("\nA TIME has a unit: ns, us, ms or s. Rates and key counts may end in k, M or "
          "G.\nWorkloads:",
          stdout);
    for (unsigned i = 0; kw_workload_built_in(i); i++)
        printf(" %s", kw_workload_built_in(i));
    putchar('\n');
}
