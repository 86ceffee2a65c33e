// keywayctl: checks and tests a card, and watches and steers a running server.
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "commands.h"
#include "devices/link.h"
#include "devices/vfio/pci.h"
#include "runtime/config.h"

// Taking the card resets it, and a switch or an optical module needs seconds to follow.
#define DEFAULT_WAIT_SECONDS 20
#define MAX_WAIT_SECONDS 3600
#define MIN_INTERVAL_NS (10 * KW_MILLISECOND)
#define MAX_INTERVAL_NS (3600 * KW_SECOND)

static const struct command {
    const char *name, *help;
    int (*run)(const struct options *options);
    bool asks_server;
    const char *argument; // null if it takes none
    bool takes_any;       // the server checks them
} commands[] = {
    {"doctor", "check all that a server needs, and say how to mend each fault", .run = doctor},
    {"selftest", "exercise the card's registers, DMA, interrupts and MAC", .run = selftest},
    {"dump", "print a running server's leases, parked lists, credits and drops", dump,
     .asks_server = true},
    {"stats", "print a running server's load, delays, hot partitions and counters", stats,
     .asks_server = true},
    {"top", "show its load, delays and hot partitions live; q quits", top, .asks_server = true},
    {"set", "show or set policy NAME, workers N, or quantum or slo [CLASS] TIME", set, true,
     "[NAME VALUE]", .takes_any = true},
    {"upgrade", "have a running server hand over to a new program", upgrade, true,
     .argument = "PROGRAM"},
    {0},
};

static void print_help(void) {
    puts("Usage: keywayctl [FLAG]... COMMAND\nChecks a Keyway card, and watches and steers a "
         "running server.\n");
    for (const struct command *command = commands; command->name; command++)
        printf("  %s %-*s %s\n", command->name, 19 - (int)strlen(command->name),
               command->argument ? command->argument : "", command->help);
    puts("\n"
         "      --pci ADDRESS    the card, like 0000:3b:00.0 (default: the only one)\n"
         "      --fec rs|off     the Ethernet link's error correction (default rs)\n"
         "      --wait SECONDS   how long doctor gives the link with each FEC (default 20)\n"
         "      --control PATH   the socket that the server's own --control names\n"
         "      --json           for stats: print JSON\n"
         "      --interval TIME  for top: the time between frames, like 500ms (default 1s)\n"
         "      --frames N       for top: end after this many\n"
         "  -h, --help           print this help and exit\n"
         "  -V, --version        print the version and exit");
}

__attribute__((format(printf, 1, 2))) static int refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("keywayctl: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("; --help lists the commands and flags\n", stderr);
    va_end(arguments);
    return EXIT_USAGE;
}

static bool parse_seconds(const char *text, unsigned *seconds) {
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    *seconds = (unsigned)number;
    return *end == '\0' && number >= 1 && number <= MAX_WAIT_SECONDS;
}

static int run(const struct command *command, const struct options *options) {
    if (command->argument && !command->takes_any && !options->arguments[0])
        return refuse("%s needs a %s", command->name, command->argument);
    const char *extra = command->takes_any ? NULL : options->arguments[command->argument ? 1 : 0];
    if (extra)
        return refuse("unexpected argument '%s'", extra);
    if (options->json && command->run != stats)
        return refuse("only stats prints JSON");
    if (command->asks_server && !options->control) {
        fprintf(stderr,
                "keywayctl: %s asks a running server: start that with --control PATH, then run "
                "keywayctl --control PATH %s\n",
                command->name, command->name);
        return EXIT_USAGE;
    }
    return command->run(options);
}

int main(int argc, char **argv) {
    enum { PCI = 256, FEC, WAIT, CONTROL, JSON, INTERVAL, FRAMES };
    static const struct option flags[] = {
        {"pci", required_argument, NULL, PCI},
        {"fec", required_argument, NULL, FEC},
        {"wait", required_argument, NULL, WAIT},
        {"control", required_argument, NULL, CONTROL},
        {"json", no_argument, NULL, JSON},
        {"interval", required_argument, NULL, INTERVAL},
        {"frames", required_argument, NULL, FRAMES},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    struct options options = {
        .rs_fec = true, .wait_seconds = DEFAULT_WAIT_SECONDS, .interval_ns = KW_SECOND};
    char pci[KW_PCI_ADDRESS_BYTES];
    for (int key; (key = getopt_long(argc, argv, ":hV", flags, NULL)) != -1;) {
        switch (key) {
        case PCI:
            if (!kw_pci_parse_address(optarg, pci))
                return refuse("pci must be " KW_PCI_ADDRESS_FORM ", not '%.100s'", optarg);
            options.pci = pci;
            break;
        case FEC:
            if (!kw_fec_parse(optarg, &options.rs_fec))
                return refuse("fec must be " KW_FEC_NAMES ", not '%.100s'", optarg);
            break;
        case WAIT:
            if (!parse_seconds(optarg, &options.wait_seconds))
                return refuse("wait must be 1 to %d seconds, not '%.100s'", MAX_WAIT_SECONDS,
                              optarg);
            break;
        case CONTROL:
            options.control = optarg;
            break;
        case JSON:
            options.json = true;
            break;
        case INTERVAL:
            if (!kw_parse_time(optarg, MIN_INTERVAL_NS, MAX_INTERVAL_NS, &options.interval_ns))
                return refuse("interval must be a whole number of ms or s, from 10ms to 3600s, "
                              "not '%.100s'",
                              optarg);
            break;
        case FRAMES:
            if (kw_parse_number("frames", optarg, 1, UINT32_MAX, &options.frames))
                return refuse("frames must be a number from 1, not '%.100s'", optarg);
            break;
        case 'h':
            print_help();
            return EXIT_SUCCESS;
        case 'V':
            puts("keywayctl " KEYWAY_VERSION);
            return EXIT_SUCCESS;
        case ':':
            return refuse("%s needs a value", argv[optind - 1]);
        default:
            if (optopt && optopt < PCI && optopt != 'h' && optopt != 'V')
                return refuse("unknown flag '-%c'", optopt);
            return refuse("unknown flag '%s'", argv[optind - 1]);
        }
    }
    if (optind == argc)
        return refuse("a command is needed");
    options.arguments = argv + optind + 1;
    for (const struct command *command = commands; command->name; command++)
        if (strcmp(command->name, argv[optind]) == 0)
            return run(command, &options);
    return refuse("unknown command '%s'", argv[optind]);
}
