// keyway-spin: a server whose requests burn a stated time of CPU, and the worked example of
// keyway.h. docs/preemption.md describes its protocol.
#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <keyway.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PROGRAM "keyway-spin"
#define USAGE "none|read|write plain|yield|region MICROSECONDS [KEY]"

enum { MAX_LINE = 512, MAX_WORDS = 4, MAX_MICROSECONDS = 60 * 1000 * 1000 };
enum { CLASS_SHORT, CLASS_LONG }; // as spin.kw declares them
enum how { PLAIN, YIELD, REGION };

extern const unsigned char spin_firmware[];
extern const size_t spin_firmware_size;

struct spin {
    struct kw_server *server;
    uint64_t steps_per_microsecond;
    _Atomic uint64_t events; // numbers each request's start and end
};

enum problem { FINE, BAD_LINE, BAD_WORDS, BAD_TIME, BAD_KEY };
static const char *const problems[] = {
    [BAD_LINE] = "a request is a line of text, of at most 512 bytes",
    [BAD_WORDS] = ("a request is stats, or " USAGE),
    [BAD_TIME] = "MICROSECONDS must be a number from 0 to 60000000",
    [BAD_KEY] = "read and write need a KEY, and none takes no KEY",
};

// What the framer leaves for the handler. A live upgrade may pass it on, so it has no pointer.
struct note {
    enum problem problem;
    bool stats;
    enum how how;
    unsigned long microseconds;
};
static_assert(sizeof(struct note) <= KW_NOTE_BYTES, "a note must fit its frame");

// ---- Framing ----

// The index of a word among three names, or -1.
static int choose(const char *word, const char *const names[3]) {
    for (int i = 0; i < 3; i++)
        if (strcmp(word, names[i]) == 0)
            return i;
    return -1;
}

// Fills in the frame and the note, or returns what is wrong with the line.
static enum problem parse(const uint8_t *line, size_t size, struct kw_frame *frame,
                          struct note *note) {
    static const char *const accesses[] = {
        [KW_NONE] = "none", [KW_READ] = "read", [KW_WRITE] = "write"};
    static const char *const hows[] = {[PLAIN] = "plain", [YIELD] = "yield", [REGION] = "region"};
    char text[MAX_LINE + 1] = "", *words[MAX_WORDS + 1], *rest, *end;
    if (size > MAX_LINE || memchr(line, '\0', size))
        return BAD_LINE;
    memcpy(text, line, size);
    size_t count = 0;
    while (count <= MAX_WORDS && (words[count] = strtok_r(count ? NULL : text, " \r\n", &rest)))
        count++;
    note->stats = count == 1 && strcmp(words[0], "stats") == 0;
    if (note->stats)
        return FINE;

    int access = count >= 3 ? choose(words[0], accesses) : -1;
    int how = count >= 3 ? choose(words[1], hows) : -1;
    if (access < 0 || how < 0 || count > MAX_WORDS)
        return BAD_WORDS;
    note->how = how;
    note->microseconds = strtoul(words[2], &end, 10);
    if (!isdigit((unsigned char)words[2][0]) || *end || note->microseconds > MAX_MICROSECONDS)
        return BAD_TIME;
    if ((count == MAX_WORDS) != (access != KW_NONE))
        return BAD_KEY;

    frame->access = access;
    if (count == MAX_WORDS) {
        frame->key = line + (words[3] - text);
        frame->key_size = strlen(words[3]);
    }
    frame->class_id = how == PLAIN ? CLASS_SHORT : CLASS_LONG;
    frame->flags = how == PLAIN ? 0 : KW_FRAME_SUSPENDABLE;
    return FINE;
}

static bool frame(void *context, const struct kw_input *input, struct kw_frame *frame) {
    (void)context;
    const uint8_t *newline = memchr(input->data, '\n', input->size);
    if (!newline && !input->datagram)
        return false;
    frame->size = frame->consume = newline ? (size_t)(newline + 1 - input->data) : input->size;
    struct note note = {0};
    note.problem = parse(input->data, frame->size, frame, &note);
    memcpy(frame->note, &note, sizeof note);
    return true;
}

// ---- Handling ----

// It counts steps rather than watch a clock, so that time spent suspended is not time burned.
static void burn(uint64_t steps) {
    for (uint64_t state = 0; steps > 0; steps--) {
        state = state * state + 1;
        __asm__ volatile("" : "+r"(state)); // keeps the compiler from removing the work
    }
}

static void work(const struct spin *spin, struct kw_request *request, const struct note *note) {
    if (note->how == REGION)
        kw_preemptible_begin(request);
    for (unsigned long i = 0; i < note->microseconds && !kw_is_stopping(spin->server); i++) {
        burn(spin->steps_per_microsecond);
        if (note->how == YIELD)
            kw_yield(request);
    }
    if (note->how == REGION)
        kw_preemptible_end(request);
}

static void reply_counter(void *request, const char *name, uint64_t value) {
    kw_reply_format(request, "%s %" PRIu64 "\n", name, value);
}

static void handle(void *context, struct kw_request *request) {
    struct spin *spin = context;
    struct note note;
    memcpy(&note, kw_request_note(request), sizeof note);
    if (note.problem) {
        kw_reply_format(request, "error %s\n", problems[note.problem]);
    } else if (note.stats) {
        kw_stats(spin->server, reply_counter, request);
        kw_reply_format(request, "end\n");
    } else {
        uint64_t start = ++spin->events;
        work(spin, request, &note);
        kw_reply_format(request, "done %" PRIu64 " %" PRIu64 "\n", start, ++spin->events);
    }
}

// ---- Starting ----

static uint64_t cpu_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

// Calibrates `burn` by the fastest of several trials, which is the least disturbed.
static bool init(void *context, struct kw_server *server) {
    enum { TRIALS = 8, STEPS = 1 << 19 };
    struct spin *spin = context;
    spin->server = server;
    spin->steps_per_microsecond = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t start = cpu_nanoseconds();
        burn(STEPS);
        uint64_t rate = STEPS * UINT64_C(1000) / (cpu_nanoseconds() - start + 1);
        if (rate > spin->steps_per_microsecond)
            spin->steps_per_microsecond = rate;
    }
    return true;
}

int main(int argc, char **argv) {
    static const struct kw_flag flags[] = {
        {.option.name = "port", .letter = 'p', .initial = "7000"},
        {.option.name = "udp-port", .letter = 'U'},
        {.option.name = "threads", .letter = 't'},
        {.option.name = NULL},
    };
    static const struct kw_command command = {
        .name = PROGRAM,
        .version = KEYWAY_VERSION,
        .summary = "Burns CPU for each line: " USAGE,
        .flags = flags,
    };
    struct spin spin = {0};
    const struct kw_app app = {
        .name = PROGRAM,
        .context = &spin,
        .firmware = spin_firmware,
        .firmware_size = spin_firmware_size,
        .needs_no_exclusion = true, // its requests share nothing but an atomic
        .init = init,
        .frame = frame,
        .handle = handle,
        .upgrade_format = 1,
    };
    return kw_main(&app, &command, argc, argv);
}
