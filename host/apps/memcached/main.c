// keyway-memcached: a cache that speaks memcached's protocol.
#include <stdio.h>
#include <stdlib.h>

#include "app.h"
#include "options.h"

int main(int argc, char **argv) {
    struct kw_config *config = kw_config_new();
    if (!config) {
        perror(PROGRAM);
        return EXIT_FAILURE;
    }
    struct cache cache = {0};
    int status = options_parse(argc, argv, &cache.settings, config);
    if (status == KW_SERVE) {
        const struct kw_app app = app_describe(&cache);
        status = kw_run(&app, config);
    }
    kw_config_free(config);
    return status;
}
