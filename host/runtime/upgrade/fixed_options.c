#include "runtime/upgrade/fixed_options.h"

#include <string.h>

// An option's value may take several items. Each is named by this and then the option.
#define MARK "--"

static void put_text(struct kw_bundle *bundle, const char *name, const char *text) {
    kw_bundle_put(bundle, name, text, text ? strlen(text) : 0);
}

static void put_host(struct kw_bundle *bundle, const char *name, const struct kw_host *host) {
    put_text(bundle, name, host->name);
    kw_bundle_put(bundle, name, &host->port, sizeof host->port);
}

void kw_fixed_options_save(const struct kw_config *config, struct kw_bundle *offer) {
    // Before the ports, which it turns off.
    put_text(offer, MARK "unix-socket", config->unix_socket);
    kw_bundle_put(offer, MARK "unix-mask", &config->unix_mask, sizeof config->unix_mask);
    kw_bundle_put(offer, MARK "port", &config->port, sizeof config->port);
    kw_bundle_put(offer, MARK "udp-port", &config->udp_port, sizeof config->udp_port);
    kw_bundle_put(offer, MARK "listen", &config->listen_count, sizeof config->listen_count);
    for (size_t i = 0; i < config->listen_count; i++)
        put_host(offer, MARK "listen", &config->listen[i]);
    put_text(offer, MARK "control", config->control);
    put_text(offer, MARK "device", kw_config_device(config));
    put_text(offer, MARK "wire", config->wire);
    put_text(offer, MARK "pci", config->pci);
    kw_bundle_put(offer, MARK "fec", &config->rs_fec, sizeof config->rs_fec);
    kw_bundle_put(offer, MARK "mac", config->mac, sizeof config->mac);
    kw_bundle_put(offer, MARK "address", &config->ipv4, sizeof config->ipv4);
    kw_bundle_put(offer, MARK "address", &config->ipv4_prefix, sizeof config->ipv4_prefix);
    kw_bundle_put(offer, MARK "address", &config->ipv6, sizeof config->ipv6);
    kw_bundle_put(offer, MARK "address", &config->ipv6_prefix, sizeof config->ipv6_prefix);
    // Last, so that an heir may add it.
    if (config->metrics.name)
        put_host(offer, MARK "metrics", &config->metrics);
}

static bool are_equal(const struct kw_item *a, const struct kw_item *b) {
    return kw_item_is(a, b->name) && a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
}

bool kw_fixed_options_check(const struct kw_config *config, const struct kw_bundle *offer,
                            struct kw_error *error) {
    struct kw_bundle own = {0};
    kw_fixed_options_save(config, &own);
    bool same = !own.failed || kw_error_set(error, "memory ran out");
    for (struct kw_item theirs = {0}, ours = {0}; same && kw_bundle_next(offer, &theirs);)
        if (strncmp(theirs.name, MARK, strlen(MARK)) == 0)
            same =
                (kw_bundle_next(&own, &ours) && are_equal(&ours, &theirs)) ||
                kw_error_set(error, "its %s is not the server's, and only a restart changes that",
                             theirs.name);
    kw_bundle_free(&own);
    return same;
}
