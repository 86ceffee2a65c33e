#include "dpdk/eal.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_bus.h>
#include <rte_eal.h>
#include <rte_log.h>

#define MAX_ARGUMENTS 128
#define MAX_TEXT 4096
#define MAX_CAUSES 2

struct command_line {
    char text[MAX_TEXT], lcores[32];
    char *words[MAX_ARGUMENTS + 16]; // with room for the defaults
    int count;
};

static struct command_line given; // the EAL keeps pointers into it
static bool started;

// Whether any of the options, which have spaces between, is on the line.
static bool has(const struct command_line *line, const char *options) {
    for (const char *option = options; *option; option += strspn(option, " ")) {
        size_t size = strcspn(option, " ");
        bool is_short = option[1] != '-';
        for (int i = 1; i < line->count; i++) {
            const char *word = line->words[i];
            if (strncmp(word, option, size) == 0 && (is_short || !word[size] || word[size] == '='))
                return true;
        }
        option += size;
    }
    return false;
}

// It goes first, where no unfinished option can take it for a value.
static void add_unless(struct command_line *line, const char *options, char *word) {
    if (has(line, options))
        return;
    memmove(&line->words[2], &line->words[1], (size_t)(line->count++ - 1) * sizeof(char *));
    line->words[1] = word;
}

static void add_defaults(struct command_line *line) {
    // The EAL would otherwise start a thread on every CPU.
    snprintf(line->lcores, sizeof line->lcores, "--lcores=0@%d", sched_getcpu());
    add_unless(line, "-l -c --lcores", line->lcores);
    add_unless(line, "--telemetry --no-telemetry", "--no-telemetry");
    add_unless(line, "--log-level", "--log-level=error");
    if (!has(line, "--vdev") || has(line, "-a --allow -b --block"))
        return;
    add_unless(line, "--no-pci", "--no-pci");
    add_unless(line, "--no-shconf --in-memory --file-prefix --proc-type", "--no-shconf");
    add_unless(line,
               "--no-huge --huge-dir --huge-unlink --in-memory --socket-mem --single-file-segments",
               "--no-huge");
}

static bool split(struct command_line *line, const char *arguments, struct kw_error *error) {
    if (snprintf(line->text, sizeof line->text, "%s", arguments) >= MAX_TEXT)
        return kw_error_set(error, "eal is longer than %d bytes", MAX_TEXT - 1);
    line->words[line->count++] = "eal";
    char *rest = line->text;
    for (char *word; (word = strtok_r(rest, " \t\n", &rest));) {
        if (line->count > MAX_ARGUMENTS)
            return kw_error_set(error, "eal has more than %d arguments", MAX_ARGUMENTS);
        line->words[line->count++] = word;
    }
    return true;
}

// DPDK and its libraries explain a failure in many lines, on both streams.
struct capture {
    int log, out, err;
};

static void close_capture(struct capture capture) {
    const int descriptors[] = {capture.log, capture.out, capture.err};
    for (size_t i = 0; i < RTE_DIM(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
}

// Its `log` is -1 if the streams are left alone.
static struct capture capture_output(void) {
    fflush(NULL);
    struct capture capture = {memfd_create("eal-log", MFD_CLOEXEC), dup(STDOUT_FILENO),
                              dup(STDERR_FILENO)};
    if (capture.log < 0 || capture.out < 0 || capture.err < 0) {
        close_capture(capture);
        return (struct capture){.log = -1};
    }
    dup2(capture.log, STDOUT_FILENO);
    dup2(capture.log, STDERR_FILENO);
    return capture;
}

static char *without_prefix(char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

// The first lines are nearest to the cause. They go before any remedy.
static void add_causes(int log, struct kw_error *error) {
    char text[MAX_TEXT] = "";
    if (pread(log, text, sizeof text - 1, 0) <= 0)
        return;
    char *usage = strstr(text, "Usage:");
    if (usage)
        *usage = '\0';
    struct kw_error whole = *error;
    char *remedy = strstr(whole.message, KW_REMEDY);
    if (remedy)
        error->message[remedy - whole.message] = '\0';
    char *rest = text, *cause;
    for (int i = 0; i < MAX_CAUSES && (cause = strtok_r(rest, "\n", &rest)); i++) {
        cause = without_prefix(without_prefix(cause, "EAL: "), "FATAL: ");
        struct kw_error so_far = *error;
        if (!strstr(so_far.message, cause))
            kw_error_set(error, "%s [%.120s]", so_far.message, cause);
    }
    if (remedy)
        kw_error_remedy(error, "%s", remedy + strlen(KW_REMEDY));
}

static void release_output(struct capture capture, struct kw_error *failure) {
    if (capture.log < 0)
        return;
    fflush(NULL);
    dup2(capture.out, STDOUT_FILENO);
    dup2(capture.err, STDERR_FILENO);
    if (failure)
        add_causes(capture.log, failure);
    close_capture(capture);
}

// net_tap takes a free real-time signal and has it sent for every frame. With none free, it reads
// its descriptor instead. `hidden` notes the signals that were free.
static void hide_free_signals(sigset_t *hidden) {
    sigemptyset(hidden);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL) {
            signal(number, SIG_IGN);
            sigaddset(hidden, number);
        }
    }
}

static void restore_signals(const sigset_t *hidden) {
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        if (sigismember(hidden, number))
            signal(number, SIG_DFL);
}

bool kw_eal_suggest_port(struct kw_error *error) {
    if (has(&given, "--vdev"))
        return kw_error_remedy(error, "check what follows --vdev%s",
                               geteuid() == 0 ? "" : "; af_packet, af_xdp and tap also need root");
    return kw_error_remedy(
        error, "a physical port needs %shugepages and vfio-pci; a virtual one needs only, say: %s",
        rte_bus_find_by_name("pci") ? "" : "a build with the system's libdpdk-dev, ",
        "--eal '--vdev net_af_packet0,iface=eth1'");
}

static bool initialise(struct command_line *line, struct kw_error *error) {
#ifdef XDP_PROGRAMS
    // An unpacked libxdp looks for its BPF programs where an installed one has them.
    setenv("LIBXDP_OBJECT_PATH", XDP_PROGRAMS, false);
#endif
    rte_openlog_stream(stderr);
    opterr = 1; // only getopt names an option that the EAL does not know
    // The EAL pins its caller, and every thread started later would inherit that.
    cpu_set_t cpus;
    bool known = sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    int parsed = rte_eal_init(line->count, line->words);
    if (known)
        sched_setaffinity(0, sizeof cpus, &cpus);
    started = parsed >= 0;
    if (!started) {
        kw_error_set(error, "DPDK's EAL did not start");
        return has(line, "--vdev") ? false : kw_eal_suggest_port(error);
    }
    if (parsed < line->count - 1)
        return kw_error_set(error, "eal has '%s', which is not one of the EAL's options",
                            line->words[parsed + 1]);
    return true;
}

bool kw_eal_start(const char *arguments, bool (*set_up)(void *context, struct kw_error *error),
                  void *context, struct kw_error *error) {
    if (given.count > 0)
        return kw_error_set(error, "a process can open only one DPDK port");
    if (!split(&given, arguments ? arguments : "", error))
        return false;
    bool wants_output = has(&given, "--log-level -h --help -v");
    add_defaults(&given);

    struct capture capture = wants_output ? (struct capture){.log = -1} : capture_output();
    sigset_t hidden;
    hide_free_signals(&hidden);
    bool ready = initialise(&given, error) && set_up(context, error);
    restore_signals(&hidden);
    release_output(capture, ready ? NULL : error);
    return ready;
}

void kw_eal_stop(void) {
    if (started)
        rte_eal_cleanup();
    started = false;
}
