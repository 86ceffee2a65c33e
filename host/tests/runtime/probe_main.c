// The probe takes -p, -U, --remote PATH, --exclusion none, --key-order allowed, --upgrade-format N
// and the runtime's options. Its remote socket works even when no request can: "shut" and "open"
// move the gate, "post KEY COUNT" posts tasks, and every message is answered with the counters.
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "probe.h"

extern const unsigned char probe_firmware[];
extern const size_t probe_firmware_size;

// A datagram starts with three little-endian 16-bit fields.
enum { ID, INDEX, COUNT, FIELDS };

static bool is_one_piece(const uint8_t *header) {
    uint16_t fields[FIELDS];
    memcpy(fields, header, sizeof fields);
    return fields[COUNT] == 1;
}

static void reply_header(uint8_t *out, const uint8_t *request_header, size_t index, size_t count) {
    uint16_t fields[FIELDS] = {[INDEX] = (uint16_t)index, [COUNT] = (uint16_t)count};
    memcpy(&fields[ID], request_header, sizeof fields[ID]);
    memcpy(out, fields, sizeof fields);
}

static void print_counter(void *file, const char *name, uint64_t value) {
    fprintf(file, "%s %" PRIu64 "\n", name, value);
}

static void obey(struct probe *probe, char *message, FILE *answer) {
    char *rest;
    const char *verb = strtok_r(message, " ", &rest);
    if (strcmp(verb, "shut") == 0 || strcmp(verb, "open") == 0)
        atomic_store(&probe->gate_is_shut, verb[0] == 's');
    if (strcmp(verb, "post") == 0) {
        const char *key = strtok_r(NULL, " ", &rest);
        print_counter(answer, "posted", probe_post(probe, key, (unsigned)strtoul(rest, NULL, 10)));
    }
    print_counter(answer, "at_gate", probe->at_gate);
    print_counter(answer, "violations", probe->violations);
    print_counter(answer, "ticks", probe->ticks);
    print_counter(answer, "ended_connections", probe->ended_connections);
    print_counter(answer, "ended_frames", probe->ended_frames);
    kw_stats(probe->server, print_counter, answer);
}

static void *control(void *context) {
    struct probe *probe = context;
    for (;;) {
        char message[128] = "", text[8192];
        struct sockaddr_un peer;
        socklen_t peer_size = sizeof peer;
        if (recvfrom(probe->remote, message, sizeof message - 1, 0, (struct sockaddr *)&peer,
                     &peer_size) <= 0)
            return NULL;
        FILE *answer = fmemopen(text, sizeof text, "w");
        if (!answer)
            abort();
        obey(probe, message, answer);
        fclose(answer);
        sendto(probe->remote, text, strlen(text), 0, (struct sockaddr *)&peer, peer_size);
    }
}

static bool start_remote(struct probe *probe) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", probe->remote_path);
    probe->remote = socket(AF_UNIX, SOCK_DGRAM, 0);
    return probe->remote >= 0 &&
           bind(probe->remote, (struct sockaddr *)&address, sizeof address) == 0 &&
           pthread_create(&probe->controller, NULL, control, probe) == 0;
}

static bool init(void *context, struct kw_server *server) {
    struct probe *probe = context;
    probe->server = server;
    probe->partitions = calloc(kw_partition_count(server), sizeof *probe->partitions);
    if (probe->partitions && (!probe->remote_path || start_remote(probe)))
        return true;
    kw_fail(server, "cannot open the remote socket: %s", strerror(errno));
    free(probe->partitions);
    return false;
}

static void *init_worker(void *context, unsigned worker) {
    (void)worker;
    return context;
}

static void tick(void *context) {
    ((struct probe *)context)->ticks++;
}

// The protocols leave the state's last byte alone.
static bool count_frame(void *context, const struct kw_input *input, struct kw_frame *frame) {
    bool framed = probe_frame(context, input, frame);
    ((uint8_t *)input->state)[KW_STATE_BYTES - 1] += framed;
    return framed;
}

static void end_connection(void *context, void *state) {
    struct probe *probe = context;
    probe->ended_frames += ((uint8_t *)state)[KW_STATE_BYTES - 1];
    probe->ended_connections++;
}

static void report_unended(void *context, const char *name, uint64_t value) {
    const struct probe *probe = context;
    if (strcmp(name, "total_connections") == 0 && value != probe->ended_connections)
        printf("%u of %" PRIu64 " connections have ended\n", probe->ended_connections, value);
}

static void finish(void *context) {
    struct probe *probe = context;
    kw_stats(probe->server, report_unended, probe);
    if (probe->remote_path) {
        shutdown(probe->remote, SHUT_RD);
        pthread_join(probe->controller, NULL);
        close(probe->remote);
    }
    free(probe->partitions);
    puts("finished");
}

static const char *set_option(struct kw_app *app, struct kw_config *config, const char *flag,
                              const char *value) {
    if (strcmp(flag, "--exclusion") == 0) {
        app->needs_no_exclusion = strcmp(value, "none") == 0;
        return NULL;
    }
    if (strcmp(flag, "--key-order") == 0) {
        app->allows_key_order = strcmp(value, "allowed") == 0;
        return NULL;
    }
    if (strcmp(flag, "--upgrade-format") == 0)
        return kw_parse_number(flag, value, 0, UINT16_MAX, &app->upgrade_format);
    if (strcmp(flag, "--remote") == 0) {
        ((struct probe *)app->context)->remote_path = value;
        return NULL;
    }
    if (strcmp(flag, "-p") == 0 || strcmp(flag, "-U") == 0)
        return kw_config_set(config, flag[1] == 'p' ? "port" : "udp-port", value);
    return kw_config_set(config, flag + strspn(flag, "-"), value);
}

int main(int argc, char **argv) {
    struct probe probe = {0};
    struct kw_app app = {
        .name = "probe",
        .context = &probe,
        .firmware = probe_firmware,
        .firmware_size = probe_firmware_size,
        .max_request_size = 100000,
        .datagram = {FIELDS * sizeof(uint16_t), 1400, is_one_piece, reply_header},
        .refusal = "FULL\n",
        .init = init,
        .init_worker = init_worker,
        .frame = count_frame,
        .handle = probe_handle,
        .tick = tick,
        .finish = finish,
        .end_connection = end_connection,
    };
    struct kw_config *config = kw_config_new();
    const char *problem = config ? NULL : "out of memory";
    for (int i = 1; i < argc && !problem; i += 2)
        problem = set_option(&app, config, argv[i], argv[i + 1]);
    if (problem)
        fprintf(stderr, "probe: %s\n", problem);
    int status = problem ? EXIT_FAILURE : kw_run(&app, config);
    kw_config_free(config);
    return status;
}
