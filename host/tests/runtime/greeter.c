// A server that speaks first: it greets each connection with its address. A request is a line.
//
//   wait     finds that it is long, and gives way until a `go`      go       ends each wait
//   loop     resubmits for ever, with memory in its note            stats    gives the counters
//   anything else is logged and echoed
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <keyway.h>

extern const unsigned char greeter_firmware[];
extern const size_t greeter_firmware_size;

enum { LONG_CLASS = 1, INIT_POLL_US = 1000 };

struct greeter {
    struct kw_server *server;
    unsigned seats; // connections that it accepts in all
    bool slow_init;
    atomic_uint arrivals, departures, loops, abandoned;
    atomic_bool go;
};

struct state {
    char *peer;
    bool greeted;
};

struct note {
    const char *greet;
    bool is_long;
    void *memory;
};

static bool init(void *context, struct kw_server *server) {
    struct greeter *greeter = context;
    greeter->server = server;
    while (greeter->slow_init && !kw_is_stopping(server))
        usleep(INIT_POLL_US);
    return true;
}

static bool begin_connection(void *context, void *state, const char *peer) {
    struct greeter *greeter = context;
    if (greeter->arrivals++ >= greeter->seats)
        return false;
    return (((struct state *)state)->peer = strdup(peer)) != NULL;
}

static void end_connection(void *context, void *state) {
    ((struct greeter *)context)->departures++;
    free(((struct state *)state)->peer);
}

static bool frame(void *context, const struct kw_input *input, struct kw_frame *frame) {
    (void)context;
    struct state *state = input->state;
    if (!input->datagram && !state->greeted) {
        memcpy(frame->note, &(struct note){.greet = state->peer}, sizeof(struct note));
        state->greeted = true;
        return true;
    }
    const uint8_t *end = memchr(input->data, '\n', input->size);
    frame->size = frame->consume = end ? (size_t)(end + 1 - input->data) : 0;
    return end != NULL;
}

static bool says(const struct kw_request *request, const char *line) {
    return kw_request_size(request) == strlen(line) &&
           memcmp(kw_request_data(request), line, strlen(line)) == 0;
}

static void reply_counter(void *request, const char *name, uint64_t value) {
    kw_reply_format(request, "%s %" PRIu64 "\n", name, value);
}

static void handle(void *context, struct kw_request *request) {
    struct greeter *greeter = context;
    struct note *note = kw_request_note(request);
    if (note->greet) {
        kw_reply_format(request, "hello %s\n", note->greet);
    } else if (note->is_long) {
        while (!greeter->go && !kw_is_stopping(greeter->server))
            kw_yield(request);
        kw_reply_format(request, "went\n");
    } else if (says(request, "wait\n")) {
        note->is_long = true;
        kw_resubmit_as(request, 0, KW_READ, LONG_CLASS, KW_FRAME_SUSPENDABLE);
    } else if (says(request, "go\n")) {
        greeter->go = true;
    } else if (says(request, "loop\n")) {
        greeter->loops += !note->memory;
        note->memory = note->memory ? note->memory : malloc(1);
        kw_resubmit(request, 0, KW_NONE);
    } else if (says(request, "stats\n")) {
        kw_stats(greeter->server, reply_counter, request);
        reply_counter(request, "loops", greeter->loops);
        reply_counter(request, "abandoned", greeter->abandoned);
        kw_reply_format(request, "end\n");
    } else {
        int size = (int)kw_request_size(request) - 1;
        const uint8_t *line = kw_request_data(request);
        kw_log(greeter->server, KW_LOG_FAULTS, "heard %.*s", size, line);
        kw_reply_format(request, "<%.*s", size, line);
        kw_reply_format(request, ">\n");
    }
}

static void abandon(void *context, void *note) {
    ((struct greeter *)context)->abandoned++;
    free(((struct note *)note)->memory);
}

static void finish(void *context) {
    struct greeter *greeter = context;
    printf("%u departures, %u abandoned\n", greeter->departures, greeter->abandoned);
}

static const char *set_seats(void *context, struct kw_config *config, const char *value) {
    (void)config;
    return kw_parse_number("seats", value, 1, 100, &((struct greeter *)context)->seats);
}

static const char *set_slow_init(void *context, struct kw_config *config, const char *value) {
    (void)config, (void)value;
    ((struct greeter *)context)->slow_init = true;
    return NULL;
}

int main(int argc, char **argv) {
    static const struct kw_flag flags[] = {
        {.option.name = "port", .letter = 'p'},
        {.option.name = "udp-port", .letter = 'U'},
        {{"seats", "N", "close each connection after this many"}, 0, "100", set_seats},
        {{"slow-init", NULL, "stay in init until stopped"}, 0, NULL, set_slow_init},
        {.option.name = NULL},
    };
    struct greeter greeter = {0};
    const struct kw_command command = {"greeter", "1", "Greets.", flags, &greeter};
    const struct kw_app app = {
        .name = command.name,
        .context = &greeter,
        .firmware = greeter_firmware,
        .firmware_size = greeter_firmware_size,
        .init = init,
        .frame = frame,
        .handle = handle,
        .finish = finish,
        .end_connection = end_connection,
        .begin_connection = begin_connection,
        .speaks_first = true,
        .abandon = abandon,
    };
    return kw_main(&app, &command, argc, argv);
}
