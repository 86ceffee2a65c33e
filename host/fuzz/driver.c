// A kw_run that serves libFuzzer's inputs, which makes any application's main a fuzzer. Each input
// is served as a connection's one read, as the same bytes in pieces, and as a datagram's requests.
#include "fuzz/stand_in.h"
#include "net/crc32c.h"

#define MAX_FLAGS 32
#define MAX_IDLE_FRAMES 100000 // in a row that consume nothing
#define INPUTS_PER_TICK 256

// libFuzzer has no C header, and the linter lacks ASan's.
// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*serve)(const uint8_t *data, size_t size));
void __asan_poison_memory_region(const volatile void *start, size_t size);
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

static struct kw_server *server;

struct session {
    const uint8_t *data;
    bool datagram;
    size_t received, consumed; // the second is ahead while bytes are discarded
    uint64_t state[KW_STATE_BYTES / sizeof(uint64_t)];
    bool has_sequel, closed;
    unsigned idle_frames;
    uint32_t digest; // of the frames so far
    struct kw_request request;
};

static void check_frame(struct session *session, const struct kw_input *input) {
    const struct kw_frame *frame = &session->request.frame;
    kw_require(frame->size <= input->size, "a frame lies within its input");
    kw_require(frame->access <= KW_WRITE, "a frame's access is a kw_access");
    session->idle_frames = frame->consume > 0 ? 0 : session->idle_frames + 1;
    kw_require(session->idle_frames < MAX_IDLE_FRAMES, "a framer makes progress");
}

// A framer may skip bytes as they come, so frames with no bytes and no lease are left out.
static void record_frame(struct session *session) {
    const struct kw_request *request = &session->request;
    const struct kw_frame *frame = &request->frame;
    if (frame->size == 0 && request->claim.access == KW_ABI_ACCESS_NONE)
        return;
    const struct kw_buffer *parts = &request->transaction.parts;
    const uint64_t facts[] = {
        session->digest,       session->consumed + frame->size, frame->flags, frame->class_id,
        request->claim.access, request->claim.partition,        parts->size};
    session->digest = kw_crc32c(facts, sizeof facts);
}

static bool serve_frame(struct session *session, const struct kw_input *input) {
    struct kw_request *request = &session->request;
    const struct kw_frame *frame = &request->frame;
    uint64_t before[KW_STATE_BYTES / sizeof(uint64_t)];
    memcpy(before, input->state, sizeof before);
    bool framed = kw_request_frame(request, server, input);
    bool changed = memcmp(before, input->state, sizeof before) != 0;
    if (!framed) {
        kw_require(!changed, "an incomplete request leaves the state unchanged");
        return false;
    }
    kw_require(frame->consume > 0 || changed || frame->flags & KW_FRAME_CLOSE,
               "a frame that consumes nothing changes the state");
    check_frame(session, input);
    record_frame(session);
    session->consumed += frame->consume;
    kw_require(session->consumed >= frame->consume, "a frame consumes a size that is not negative");
    session->has_sequel = kw_frame_has_sequel(frame);
    session->closed = frame->flags & KW_FRAME_CLOSE || request->transaction.refused;
    if (!request->transaction.refused) {
        __asan_poison_memory_region(input->data + frame->size, input->size - frame->size);
        kw_stand_in_prefetch(request, session->digest % (KW_MAX_PREFETCH_STEPS + 1));
        kw_stand_in_run(request, server->app.handle);
        kw_request_clear_reply(request);
    }
    return true;
}

// Each frame has a copy of its input, so that ASan sees any use beyond its ends or its life.
static void receive(struct session *session, size_t size) {
    session->received += size;
    for (bool framed = true; framed && !session->closed;) {
        size_t start =
            session->consumed < session->received ? session->consumed : session->received;
        size_t left = session->received - start;
        if (left == 0 && !session->has_sequel)
            return;
        uint8_t *copy = malloc(left + 1);
        if (!copy)
            abort();
        memcpy(copy, session->data + start, left);
        __asan_poison_memory_region(copy + left, 1);
        framed =
            serve_frame(session, &(struct kw_input){copy, left, session->datagram, session->state});
        free(copy);
    }
    session->has_sequel = false;
}

// `cuts` seeds the sizes of the reads. With 0 there is one read.
static uint32_t serve_session(const uint8_t *data, size_t size, bool datagram, uint32_t cuts) {
    struct session session = {.data = data, .datagram = datagram};
    const struct kw_app *app = &server->app;
    if (!datagram && app->begin_connection &&
        !app->begin_connection(app->context, session.state, "192.0.2.2:4711"))
        return 0;
    session.has_sequel = !datagram && app->speaks_first;
    receive(&session, 0);
    size_t longest = cuts > 0 ? 1 + (size >> (1 + cuts % 7)) : 0;
    while (session.received < size) {
        size_t left = size - session.received;
        cuts = kw_crc32c(&cuts, sizeof cuts);
        size_t piece = longest > 0 ? 1 + cuts % longest : left;
        receive(&session, piece < left ? piece : left);
    }
    if (!datagram && app->end_connection)
        app->end_connection(app->context, session.state);
    kw_request_free(&session.request);
    return session.digest;
}

static int serve_input(const uint8_t *data, size_t size) {
    static unsigned inputs;
    const struct kw_app *app = &server->app;
    uint32_t whole = serve_session(data, size, false, 0);
    uint32_t cut = serve_session(data, size, false, kw_crc32c(data, size) | 1);
    kw_require(whole == cut, "the frames are the same however the input is cut");
    if (server->config->udp_port > 0) {
        if (app->datagram.accept && size >= app->datagram.header_size)
            app->datagram.accept(data);
        serve_session(data, size, true, 0);
    }
    if (app->tick && ++inputs % INPUTS_PER_TICK == 0)
        app->tick(app->context);
    kw_stand_in_run_tasks();
    return 0;
}

// The command line is the application's, so libFuzzer's comes in KEYWAY_FUZZ, a word to a line.
int kw_run(const struct kw_app *app, const struct kw_config *config) {
    static char *words[MAX_FLAGS + 1] = {"fuzzer"};
    char *text = getenv("KEYWAY_FUZZ"), **argv = words;
    int argc = 1;
    while (text && argc < MAX_FLAGS)
        words[argc++] = strsep(&text, "\n");
    server = kw_stand_in_open(app, config);
    if (!server)
        return EXIT_FAILURE;
    atexit(kw_stand_in_close); // libFuzzer exits rather than returns
    return LLVMFuzzerRunDriver(&argc, &argv, serve_input);
}
