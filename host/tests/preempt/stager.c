// A server whose handlers stay in progress for as long as a test wants. A command is a line:
//
//   MODE VERB ARGUMENT
//
// MODE is three letters. The class is - (short), t (tail), h (head) or p (patient); x and s are t
// and u is - to the framer, but not to the firmware. The access to the key ARGUMENT is n, r or w,
// or m to write both that key and "other".
// The mechanism is - (none), y (yield points), i (a region) or e (the edges of empty regions).
#include <errno.h>
#include <fenv.h>
#include <inttypes.h>
#include <keyway.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

extern const unsigned char stager_firmware[];
extern const size_t stager_firmware_size;

enum { LANES = 8, SUM_STEPS = 20000, MAX_WORKERS = 64, MAX_CHATTER = 20000 };

struct command {
    char mode[4], verb[12], argument[16];
};

struct call {
    struct kw_request *request;
    char mechanism;
    uint64_t number;
    char reply[200];
};

static struct kw_server *server;
static atomic_bool gate_is_open;
static _Atomic uint64_t started, ended, turns, moved_sums;
static unsigned worker_numbers[MAX_WORKERS];

static void say(struct call *call, const char *text) {
    snprintf(call->reply, sizeof call->reply, "%s", text);
}

static void begin(const struct call *call) {
    if (call->mechanism == 'i')
        kw_preemptible_begin(call->request);
}

static void end(const struct call *call) {
    if (call->mechanism == 'i')
        kw_preemptible_end(call->request);
}

static void offer(const struct call *call) {
    if (call->mechanism == 'y')
        kw_yield(call->request);
    if (call->mechanism == 'e') {
        kw_preemptible_begin(call->request);
        kw_preemptible_end(call->request);
    }
}

static bool must_wait(const struct call *call) {
    offer(call);
    return !gate_is_open && !kw_is_stopping(server);
}

// Waits for the gate. LeakSanitizer sees the memory of one that never returns.
static void wait_at_gate(struct call *call) {
    char *volatile memory = malloc(100);
    started++;
    begin(call);
    // An inner region's end must not end the outer one.
    begin(call);
    end(call);
    while (must_wait(call))
        turns++;
    end(call);
    ended++;
    free(memory);
    snprintf(call->reply, sizeof call->reply, "passed %" PRIu64, call->number);
}

static uint64_t milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

// Says whether a request at the gate runs within ARGUMENT milliseconds.
static void watch(struct call *call) {
    uint64_t before = turns, deadline = milliseconds() + call->number;
    begin(call);
    while (turns == before && milliseconds() < deadline)
        offer(call);
    end(call);
    say(call, turns == before ? "alone" : "shared");
}

// The same, in a library call from a region.
static void watch_in_visit(void *argument, const char *name, uint64_t value) {
    (void)value;
    if (strcmp(name, "requests") == 0)
        watch(argument);
}

static void watch_in_library(struct call *call) {
    kw_preemptible_begin(call->request);
    kw_stats(server, watch_in_visit, call);
    kw_preemptible_end(call->request);
}

struct sum {
    uint64_t integer;
    double real;
};

// It keeps its state in the widest vector registers that the processor has. The choice would
// be made before ThreadSanitizer has started.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static struct sum compute(uint64_t seed) {
    typedef double reals __attribute__((vector_size(LANES * sizeof(double))));
    reals state = {1, 2, 3, 4, 5, 6, 7, 8}, step = state / (double)seed;
    struct sum sum = {seed, 0};
    for (int i = 0; i < SUM_STEPS; i++) {
        state += step;
        sum.integer = sum.integer * UINT64_C(6364136223846793005) + 1;
    }
    for (int lane = 0; lane < LANES; lane++)
        sum.real += state[lane];
    return sum;
}

// Never inlined, so that each call finds errno anew.
__attribute__((noinline)) static int swap_errno(int value) {
    int old = errno;
    errno = value;
    return old;
}

// Repeats one computation until the gate opens. An odd seed rounds upwards.
static void sum(struct call *call) {
    volatile uint64_t seed = call->number;
    unsigned faults = fegetround() != FE_TONEAREST, workers_seen = 0;
    fesetround(seed % 2 ? FE_UPWARD : FE_TONEAREST);
    struct sum first = compute(seed);
    started++;
    for (bool more = true; more;) {
        swap_errno((int)seed);
        begin(call);
        for (int round = 0; round < 50 && (more = must_wait(call)); round++) {
            struct sum again = compute(seed);
            faults += again.integer != first.integer || again.real != first.real;
        }
        end(call);
        faults += swap_errno(0) != (int)seed;
        unsigned worker = 1U << *(unsigned *)kw_request_worker_state(call->request);
        moved_sums += workers_seen != 0 && !(workers_seen & worker);
        workers_seen |= worker;
    }
    fesetround(FE_TONEAREST);
    snprintf(call->reply, sizeof call->reply, "%" PRIu64 " %a %u %u", first.integer, first.real,
             faults, workers_seen);
}

static void do_nothing(void *context, struct kw_request *request) {
    (void)context;
    (void)request;
}

// Calls the library from a region until the gate opens. Its reply counts upwards, modulo 10.
static void chatter(struct call *call) {
    started++;
    begin(call);
    for (unsigned i = 0; must_wait(call); i++) {
        if (i < MAX_CHATTER)
            kw_reply(call->request, &"0123456789"[i % 10], 1);
        if (i < MAX_CHATTER && i % 1000 == 0)
            kw_post(server, 0, KW_NONE, do_nothing);
        compute(1);
    }
    end(call);
}

// Waits at the gate after asking to run again, and then says on which partition it did.
static void move(struct call *call) {
    if (kw_request_partition(call->request) == call->number) {
        snprintf(call->reply, sizeof call->reply, "moved %" PRIu64, call->number);
        return;
    }
    kw_resubmit(call->request, call->number, KW_WRITE);
    wait_at_gate(call);
    call->reply[0] = '\0';
}

// Says which signal stack its worker has, and whether the monitor's signal is blocked there.
static void describe_thread(struct call *call) {
    stack_t stack;
    sigset_t blocked;
    sigaltstack(NULL, &stack);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    snprintf(call->reply, sizeof call->reply, "%u %p %d",
             *(unsigned *)kw_request_worker_state(call->request), stack.ss_sp,
             sigismember(&blocked, SIGURG));
}

// Takes ARGUMENT KiB of stack, and a little more.
// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static char descend(uint64_t kibibytes) {
    volatile char locals[1024];
    locals[0] = 1;
    if (kibibytes > 0)
        locals[1] = descend(kibibytes - 1);
    return locals[0];
}

static void dive(struct call *call) {
    descend(call->number);
    say(call, "surfaced");
}

// Waits for a signal with too little left of a stack of ARGUMENT KiB to take its frame.
__attribute__((no_sanitize_address)) static void perch(struct call *call) {
    enum { PAGE = 4096, LEFT = 512 };
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    uintptr_t bottom = (here / PAGE + 1) * PAGE - call->number * 1024;
    begin(call);
    volatile char *ballast = __builtin_alloca(here - bottom - LEFT);
    while (!gate_is_open)
        ballast[0] = 1;
}

static void crash(struct call *call) {
    (void)call;
    *(volatile char *)stager_firmware = 0;
}

static void open_gate(struct call *call) {
    gate_is_open = true;
    say(call, "open");
}

static void count_ended(struct call *call) {
    snprintf(call->reply, sizeof call->reply, "ended %" PRIu64, ended);
}

static void reply_counter(void *request, const char *name, uint64_t value) {
    char text[100];
    kw_reply(request, text, snprintf(text, sizeof text, "%s %" PRIu64 "\n", name, value));
}

static void stats(struct call *call) {
    reply_counter(call->request, "started", started);
    reply_counter(call->request, "moved_sums", moved_sums);
    kw_stats(server, reply_counter, call->request);
    say(call, "end");
}

static void handle(void *context, struct kw_request *request) {
    static const struct {
        const char *name;
        void (*run)(struct call *call);
    } verbs[] = {
        {"wait", wait_at_gate}, {"open", open_gate},
        {"watch", watch},       {"library", watch_in_library},
        {"sum", sum},           {"chatter", chatter},
        {"move", move},         {"thread", describe_thread},
        {"dive", dive},         {"perch", perch},
        {"crash", crash},       {"ended", count_ended},
        {"stats", stats},
    };
    (void)context;
    const struct command *command = kw_request_note(request);
    struct call call = {request, command->mode[2], strtoull(command->argument, NULL, 10), ""};
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (strcmp(command->verb, verbs[i].name) == 0)
            verbs[i].run(&call);
    kw_reply(request, call.reply, strlen(call.reply));
    if (call.reply[0] || strcmp(command->verb, "move") != 0)
        kw_reply(request, "\n", 1);
}

static bool frame(void *context, const struct kw_input *input, struct kw_frame *frame) {
    (void)context;
    const uint8_t *newline = memchr(input->data, '\n', input->size);
    if (!newline)
        return false;
    frame->size = frame->consume = newline + 1 - input->data;
    char line[64] = "";
    memcpy(line, input->data, frame->size < sizeof line ? frame->size : sizeof line - 1);
    struct command *command = (struct command *)frame->note;
    sscanf(line, "%3s %11s %15s", command->mode, command->verb, command->argument);
    char class = command->mode[0], access = command->mode[1];
    frame->class_id = class == 'h' ? 2 : class == 'p' ? 3 : !strchr("-u", class);
    frame->flags = frame->class_id > 0 ? KW_FRAME_SUSPENDABLE : 0;
    frame->access = access == 'w' || access == 'm' ? KW_WRITE : access == 'r' ? KW_READ : KW_NONE;
    frame->key = command->argument;
    frame->key_size = strlen(command->argument);
    if (access == 'm')
        kw_frame_add_key(frame, "other", strlen("other"), KW_WRITE);
    return true;
}

static bool init(void *context, struct kw_server *running) {
    (void)context;
    server = running;
    return true;
}

static void *init_worker(void *context, unsigned worker) {
    (void)context;
    worker_numbers[worker] = worker;
    return &worker_numbers[worker];
}

static void finish(void *context) {
    (void)context;
    printf("started %" PRIu64 ", ended %" PRIu64 "\n", started, ended);
}

int main(int argc, char **argv) {
    static const struct kw_flag flags[] = {
        {.option.name = "port", .letter = 'p'},
        {.option.name = "udp-port", .letter = 'U'},
        {.option.name = "threads", .letter = 't', .initial = "1"},
        {.option.name = "depth", .initial = "2"},
        {.option.name = NULL},
    };
    const struct kw_command command = {"stager", "0", "A test server.", flags, NULL};
    const struct kw_app app = {
        .name = command.name,
        .firmware = stager_firmware,
        .firmware_size = stager_firmware_size,
        .init = init,
        .init_worker = init_worker,
        .frame = frame,
        .handle = handle,
        .finish = finish,
    };
    struct kw_config *config = kw_config_new();
    int status = config ? kw_config_parse(config, &command, argc, argv) : EXIT_FAILURE;
    if (status == KW_SERVE)
        status = kw_run(&app, config);
    kw_config_free(config);
    return status;
}
