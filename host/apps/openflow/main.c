// keyway-openflow: an OpenFlow learning-switch controller, partitioned by switch.
#include "controller.h"

extern const unsigned char openflow_firmware[];
extern const size_t openflow_firmware_size;

static bool init(void *context, struct kw_server *server) {
    return switches_open(&((struct controller *)context)->switches, server);
}

static void sweep(void *context, struct kw_request *request) {
    switches_sweep(&((struct controller *)context)->switches, kw_request_partition(request));
}

static void tick(void *context) {
    struct controller *controller = context;
    switches_post_sweeps(&controller->switches, sweep);
    renew_log_allowance(controller);
}

static void finish(void *context) {
    struct controller *controller = context;
    renew_log_allowance(controller);
    switches_close(&controller->switches);
}

// ---- Flags ----

static const char *set_switches(void *context, struct kw_config *config, const char *value) {
    (void)config;
    struct controller *controller = context;
    return kw_parse_number("max-switches", value, 1, 1 << 16, &controller->switches.max_switches);
}

static const char *set_hosts(void *context, struct kw_config *config, const char *value) {
    (void)config;
    struct controller *controller = context;
    return kw_parse_number("max-hosts", value, 1, 1 << 20, &controller->switches.max_hosts);
}

static const char *set_age(void *context, struct kw_config *config, const char *value) {
    (void)config;
    struct controller *controller = context;
    return kw_parse_number("max-age", value, 2, UINT16_MAX, &controller->switches.age_seconds);
}

static const char *set_idle(void *context, struct kw_config *config, const char *value) {
    (void)config;
    struct controller *controller = context;
    return kw_parse_number("idle-timeout", value, 0, UINT16_MAX, &controller->idle_seconds);
}

static const struct kw_flag flags[] = {
    {.option.name = "port", .letter = 'p', .initial = "6653"},
    {.option.name = "udp-port", .letter = 'U'},
    {.option.name = "listen", .letter = 'l'},
    {.option.name = "threads", .letter = 't'},
    {{"max-switches", "N", "switches that may have a MAC table"}, 0, "1024", set_switches},
    {{"max-hosts", "N", "hosts in one switch's table"}, 0, "8192", set_hosts},
    {{"max-age", "SECONDS", "how long a silent host or switch is kept"}, 0, "300", set_age},
    {{"idle-timeout", "SECONDS", "how long an unused flow is kept; 0 is off"}, 0, "60", set_idle},
    {.option.name = NULL},
};

int main(int argc, char **argv) {
    static struct controller controller;
    const struct kw_command command = {
        .name = PROGRAM,
        .version = KEYWAY_VERSION,
        .summary = "An OpenFlow 1.0 and 1.3 controller that makes each switch a learning switch.",
        .flags = flags,
        .context = &controller,
    };
    const struct kw_app app = {
        .name = PROGRAM,
        .context = &controller,
        .firmware = openflow_firmware,
        .firmware_size = openflow_firmware_size,
        .max_request_size = OF_MAX_MESSAGE,
        .datagram.max_size = MAX_REPLY_DATAGRAM,
        .speaks_first = true,
        .init = init,
        .begin_connection = begin_connection,
        .frame = frame_message,
        .handle = handle_message,
        .end_connection = end_connection,
        .tick = tick,
        .finish = finish,
    };
    return kw_main(&app, &command, argc, argv);
}
