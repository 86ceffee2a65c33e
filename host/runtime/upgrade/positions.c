#include "runtime/upgrade/positions.h"

#include "runtime/slow_path.h"
#include "runtime/worker.h"

// The workers', and then the slow ring's.
#define POSITIONS "positions"

void kw_positions_save(const struct kw_server *server, struct kw_bundle *state) {
    if (!server->device->ops->take_over)
        return;
    unsigned workers = kw_worker_count(server);
    struct kw_ring_position *positions =
        kw_bundle_add(state, POSITIONS, KW_NO_DESCRIPTOR, (workers + 1) * sizeof *positions);
    if (!positions)
        return;
    for (unsigned i = 0; i < workers; i++)
        positions[i] = kw_worker_position(server->workers[i]);
    positions[workers] = kw_slow_path_position(server->slow_path);
}

bool kw_positions_restore(struct kw_server *server, const struct kw_bundle *state,
                          struct kw_error *error) {
    if (!server->device->ops->take_over)
        return true;
    unsigned workers = kw_worker_count(server);
    for (struct kw_item item = {0}; kw_bundle_next(state, &item);) {
        const struct kw_ring_position *positions = item.data;
        if (!kw_item_is(&item, POSITIONS) || item.size != (workers + 1) * sizeof *positions)
            continue;
        for (unsigned i = 0; i < workers; i++)
            kw_worker_go_on_from(server->workers[i], positions[i]);
        kw_slow_path_go_on_from(server->slow_path, positions[workers]);
        return true;
    }
    return kw_error_set(error, "it has %u workers, and the server has another number", workers);
}
