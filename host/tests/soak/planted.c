#include <stdlib.h>
#include <unistd.h>

#include "saboteur.h"

#define LEAK_BYTES 1024

static const char *plant = "";
static struct kw_server *victim;
static const struct kw_device_ops *honest;
static struct kw_device_ops dishonest;

static bool is_planted(const char *name) {
    return strcmp(plant, name) == 0;
}

// A plant that is named after one of the card's counters makes it one too high.
static void miscount(struct kw_device *device, uint64_t counters[KW_ABI_COUNTER_ID_COUNT]) {
    static const char *const names[] = KW_ABI_COUNTER_ID_NAMES;
    honest->read_counters(device, counters);
    for (unsigned id = 0; id < KW_ABI_COUNTER_ID_COUNT; id++)
        counters[id] += is_planted(names[id]);
}

void plant_at_start(struct kw_server *server) {
    const char *name = getenv("SABOTEUR_PLANT");
    if (!name)
        return;
    plant = name;
    victim = server;
    honest = server->device->ops;
    dishonest = *honest;
    dishonest.read_counters = miscount;
    server->device->ops = &dishonest;
}

static void leak_memory(void) {
    static _Atomic(void *) last;
    void **block = malloc(LEAK_BYTES);
    if (block)
        *block = atomic_exchange(&last, block);
}

bool plant_in_handler(struct kw_request *request) {
    const uint8_t *data = kw_request_data(request);
    size_t size = kw_request_size(request);
    if (is_planted("descriptor") && starts_with(data, size, "delete"))
        kw_log(victim, KW_LOG_ALWAYS, "leaked descriptor %d", dup(STDIN_FILENO));
    if (is_planted("memory"))
        leak_memory();
    if (!is_planted("lost_write") || !starts_with(data, size, "set recorded"))
        return false;
    kw_reply_format(request, "STORED\r\n");
    return true;
}
