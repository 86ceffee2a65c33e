// keyway-rocksdb: Redis's strings, kept by RocksDB, as a Keyway application.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "bookmarks.h"
#include "bounds.h"
#include "frame.h"
#include "handle.h"

extern const unsigned char rocksdb_firmware[];
extern const size_t rocksdb_firmware_size;

enum { EXIT_USAGE = 2 };

// ---- The application ----

static void report(const char *line) {
    fprintf(stderr, PROGRAM ": %s\n", line);
}

static bool init(void *context, struct kw_server *server) {
    struct service *service = context;
    service->server = server;
    service->started = time(NULL);
    service->bookmarks = bookmarks_new();
    service->tallies =
        aligned_alloc(alignof(struct tally), kw_worker_count(server) * sizeof(struct tally));
    char error[STORE_ERROR_BYTES] = "out of memory";
    if (service->bookmarks && service->tallies)
        service->store = store_open(&service->options, error);
    if (!service->store)
        kw_fail(server, "%s", error);
    return service->store != NULL;
}

static void *init_worker(void *context, unsigned worker) {
    struct tally *tally = &((struct service *)context)->tallies[worker];
    atomic_init(&tally->hits, 0);
    atomic_init(&tally->misses, 0);
    return tally;
}

static bool frame(void *context, const struct kw_input *input, struct kw_frame *out) {
    return frame_request(context, input, out);
}

static void handle(void *context, struct kw_request *request) {
    handle_request(context, request);
}

static bool begin_connection(void *context, void *state, const char *peer) {
    (void)peer;
    return frame_begin_connection(context, state);
}

static void end_connection(void *context, void *state) {
    (void)context;
    frame_end_connection(state);
}

static int serve(struct service *service, const struct kw_config *config) {
    const struct kw_app app = {
        .name = PROGRAM,
        .context = service,
        .firmware = rocksdb_firmware,
        .firmware_size = rocksdb_firmware_size,
        // Beyond the parser's own limit, so that the client is told why.
        .max_request_size = MAX_REQUEST_BYTES + MAX_LINE_BYTES,
        .refusal = "-ERR max number of clients reached\r\n",
        .init = init,
        .init_worker = init_worker,
        .frame = frame,
        .handle = handle,
        .begin_connection = begin_connection,
        .end_connection = end_connection,
    };
    int status = kw_run(&app, config);
    if (service->store)
        store_close(service->store);
    bookmarks_free(service->bookmarks);
    free(service->tallies);
    return status;
}

// ---- The command line ----

static const char *set_port(void *context, struct kw_config *config, const char *value) {
    ((struct service *)context)->port = strtoul(value, NULL, 10);
    return kw_config_set(config, "port", value);
}

static const char *set_directory(void *context, struct kw_config *config, const char *value) {
    (void)config;
    ((struct service *)context)->options.directory = value;
    return *value ? NULL : "dir must not be empty";
}

static const char *set_sync(void *context, struct kw_config *config, const char *value) {
    (void)config, (void)value;
    ((struct service *)context)->options.sync = true;
    return NULL;
}

static const char *set_cache(void *context, struct kw_config *config, const char *value) {
    (void)config;
    unsigned megabytes = 0;
    const char *problem = kw_parse_number("cache", value, 1, 1 << 20, &megabytes);
    ((struct service *)context)->options.cache_bytes = (size_t)megabytes << 20;
    return problem;
}

static const char *refuse_udp(void *context, struct kw_config *config, const char *value) {
    (void)context, (void)config;
    return strcmp(value, "0") == 0 ? NULL : "udp-port must be 0: Redis's protocol has no datagrams";
}

static const struct kw_flag flags[] = {
    {{.name = "port"}, 'p', "6379", set_port},
    {{"dir", "PATH", "the directory of the data, made if it is missing"}, 0, NULL, set_directory},
    {{"sync", NULL, "answer a write only once it is on the disk"}, 0, NULL, set_sync},
    {{"cache", "MB", "memory for RocksDB's block cache, in megabytes"}, 0, NULL, set_cache},
    {{.name = "listen"}, 'l', NULL, NULL},
    {{.name = "threads"}, 't', NULL, NULL},
    {{"udp-port", "0", "there is no UDP"}, 0, NULL, refuse_udp},
    {.option.name = NULL},
};

int main(int argc, char **argv) {
    struct kw_config *config = kw_config_new();
    if (!config) {
        perror(PROGRAM);
        return EXIT_FAILURE;
    }
    struct service service = {.options.report = report};
    const struct kw_command command = {
        .name = PROGRAM,
        .version = KEYWAY_VERSION,
        .summary = "Serves Redis's strings from RocksDB, with Keyway scheduling each request.",
        .flags = flags,
        .context = &service,
    };
    int status = kw_config_parse(config, &command, argc, argv);
    if (status == KW_SERVE && !service.options.directory) {
        report("--dir is needed, to name the directory of the data");
        status = EXIT_USAGE;
    }
    if (status == KW_SERVE)
        status = serve(&service, config);
    kw_config_free(config);
    return status;
}
