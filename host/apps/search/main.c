// keyway-search: an inverted index, partitioned by term. docs/search.md describes its protocol.
#include <errno.h>
#include <sys/random.h>

#include "folder.h"
#include "protocol.h"

#define PROGRAM "keyway-search"

enum { MAX_MEMORY_MIB = 1 << 20, MAX_DOCUMENT_KIB = 64 << 10 };

extern const unsigned char search_firmware[];
extern const size_t search_firmware_size;

static bool init(void *context, struct kw_server *server) {
    struct service *service = context;
    uint64_t seed;
    if (getentropy(&seed, sizeof seed) != 0 || !index_open(&service->index, server)) {
        kw_fail(server, "cannot make the index: %s", strerror(errno));
        return false;
    }
    table_seed(seed);
    return !service->folder || folder_index(service);
}

// Each flag's context is the application.
static struct service *service_of(void *app) {
    return ((struct kw_app *)app)->context;
}

static const char *set_folder(void *app, struct kw_config *config, const char *value) {
    (void)config;
    service_of(app)->folder = value;
    return value[0] ? NULL : "dir must name a folder";
}

static const char *set_memory(void *app, struct kw_config *config, const char *value) {
    (void)config;
    unsigned mebibytes = 0;
    const char *problem = kw_parse_number("memory", value, 1, MAX_MEMORY_MIB, &mebibytes);
    service_of(app)->index.budget.limit = (size_t)mebibytes << 20;
    return problem;
}

static const char *set_max_document(void *app, struct kw_config *config, const char *value) {
    (void)config;
    unsigned kibibytes = 0;
    const char *problem = kw_parse_number("max-document", value, 1, MAX_DOCUMENT_KIB, &kibibytes);
    service_of(app)->max_document_bytes = (size_t)kibibytes << 10;
    ((struct kw_app *)app)->max_request_size = protocol_max_line(service_of(app));
    return problem;
}

int main(int argc, char **argv) {
    static const struct kw_flag flags[] = {
        {.option = {"dir", "PATH", "a folder of text files to index at start"},
         .apply = set_folder},
        {{"memory", "MIB", "the most memory for the index"}, 'm', "1024", set_memory},
        {{"max-document", "KIB", "the largest file or text"}, 0, "1024", set_max_document},
        {.option.name = "port", .letter = 'p', .initial = "7700"},
        {.option.name = "udp-port", .letter = 'U'},
        {.option.name = "listen", .letter = 'l'},
        {.option.name = "threads", .letter = 't'},
        {.option.name = NULL},
    };
    static struct service service; // the index lasts until the process ends
    struct kw_app app = {
        .name = PROGRAM,
        .context = &service,
        .firmware = search_firmware,
        .firmware_size = search_firmware_size,
        .init = init,
        .frame = protocol_frame,
        .handle = protocol_handle,
        .abandon = protocol_abandon,
        .refusal = "error too many connections\n",
    };
    const struct kw_command command = {
        .name = PROGRAM,
        .version = KEYWAY_VERSION,
        .summary = "Answers ranked queries of text files. Send it `help` for the commands.",
        .flags = flags,
        .context = &app,
    };
    return kw_main(&app, &command, argc, argv);
}
