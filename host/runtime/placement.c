#include "runtime/placement.h"

#include "devices/device.h"
#include "runtime/cpu_quota.h"

static unsigned cpu_of(const struct kw_placement *placement, unsigned group) {
    return placement->cpus.numbers[group % placement->cpus.count];
}

static int node_of(const struct kw_placement *placement, unsigned group) {
    return placement->pinned ? kw_node_of_cpu(cpu_of(placement, group)) : placement->node;
}

// Otherwise a policy that the server was started with, as by numactl, stands.
static bool places_memory(const struct kw_placement *placement) {
    return placement->pinned || placement->node != KW_NO_NODE;
}

bool kw_placement_open(struct kw_placement *placement, const struct kw_config *config,
                       struct kw_error *error) {
    *placement = (struct kw_placement){.pinned = config->cpus.count > 0, .node = KW_NO_NODE};
    if (!kw_cpus_allowed(&placement->inherited, error))
        return false;
    placement->cpus = placement->pinned ? config->cpus : placement->inherited;
    if (!placement->pinned || placement->cpus.count == 0)
        return true;
    // Linux drops the CPUs that are offline or outside the cpuset, and fails only if none is left.
    struct kw_cpus granted = {0};
    if (kw_run_on_cpus(&placement->cpus) && !kw_cpus_allowed(&granted, error))
        return false;
    for (unsigned i = 0; i < placement->cpus.count; i++)
        if (!kw_cpus_contain(&granted, placement->cpus.numbers[i]))
            return kw_error_set(error,
                                "cpus names CPU %u, which is absent, offline or outside the "
                                "server's cpuset",
                                placement->cpus.numbers[i]);
    placement->node = node_of(placement, 0);
    kw_placement_allocate_shared(placement);
    return true;
}

static unsigned most_groups(const struct kw_placement *placement) {
    unsigned engines = kw_placement_engine_count(placement), cpus = placement->cpus.count;
    if (placement->software_card && placement->engines[KW_ROLE_WORKER] == 1)
        return 1;
    if (placement->mode == KW_MODE_SPREAD)
        return engines;
    unsigned quota = placement->mode == KW_MODE_COMPACT ? kw_cpu_quota("") : KW_NO_CPU_QUOTA;
    if (quota < cpus)
        cpus = quota;
    return cpus < engines ? cpus : engines;
}

// A card's DMA memory is locked in place, on the card's node.
static void move_rings(const struct kw_placement *placement, const struct kw_device *device) {
    size_t ring_bytes = (size_t)device->ring_entries * KW_ABI_RING_ENTRY_BYTES;
    size_t tx_bytes = (size_t)device->tx_cells * KW_ABI_CELL_BYTES;
    for (unsigned i = 0; i < placement->engines[KW_ROLE_WORKER]; i++) {
        int node = node_of(placement, kw_placement_group(placement, KW_ROLE_WORKER, i));
        kw_move_to_node(device->rings + i * ring_bytes, ring_bytes, node);
        kw_move_to_node(device->tx_rings + i * tx_bytes, tx_bytes, node);
    }
}

void kw_placement_plan(struct kw_placement *placement, const struct kw_config *config,
                       struct kw_device *device, bool slow_path) {
    placement->software_card = device->engine != NULL;
    placement->mode = config->mode;
    if (config->mode == KW_MODE_DEFAULT)
        placement->mode = placement->software_card ? KW_MODE_COMPACT : KW_MODE_SPREAD;
    placement->engines[KW_ROLE_GATEWAY] = config->gateways;
    placement->engines[KW_ROLE_SLOW_PATH] = slow_path;
    placement->engines[KW_ROLE_CARD] = placement->software_card;
    placement->engines[KW_ROLE_WORKER] = config->threads;
    placement->engines[KW_ROLE_EPOCHS] = 1;

    if (!placement->pinned && device->ops->numa_node) {
        placement->node = device->ops->numa_node(device);
        if (placement->node != KW_NO_NODE)
            kw_cpus_keep_node(&placement->cpus, placement->node);
    }
    // Also because DPDK binds the thread that starts it to one CPU.
    kw_run_on_cpus(&placement->cpus);
    kw_placement_allocate_shared(placement);
    placement->most_groups = most_groups(placement);
    if (placement->software_card)
        move_rings(placement, device);
}

void kw_placement_close(const struct kw_placement *placement) {
    if (placement->inherited.count == 0)
        return;
    kw_run_on_cpus(&placement->inherited);
    if (places_memory(placement))
        kw_prefer_node(KW_NO_NODE);
}

static unsigned engines_before(const struct kw_placement *placement, enum kw_role role) {
    unsigned count = 0;
    for (enum kw_role earlier = 0; earlier < role; earlier++)
        count += placement->engines[earlier];
    return count;
}

unsigned kw_placement_engine_count(const struct kw_placement *placement) {
    return engines_before(placement, KW_ROLE_COUNT);
}

// With too few CPUs, the workers have as many of them as they can, and the rest share the others.
static unsigned dedicated_group(const struct kw_placement *placement, enum kw_role role,
                                unsigned number) {
    unsigned groups = placement->most_groups, workers = placement->engines[KW_ROLE_WORKER];
    unsigned others = engines_before(placement, KW_ROLE_WORKER);
    unsigned for_others = groups > workers ? groups - workers : 0;
    if (for_others > others)
        for_others = others;
    if (for_others == 0)
        for_others = 1;
    if (role == KW_ROLE_WORKER)
        return for_others + number % (groups - for_others);
    return role == KW_ROLE_EPOCHS ? 0 : (engines_before(placement, role) + number) % for_others;
}

unsigned kw_placement_group(const struct kw_placement *placement, enum kw_role role,
                            unsigned number) {
    if (placement->most_groups == 1 || placement->mode == KW_MODE_COMPACT)
        return 0;
    if (placement->mode == KW_MODE_DEDICATED)
        return dedicated_group(placement, role, number);
    return engines_before(placement, role) + number;
}

void kw_placement_enter(const struct kw_placement *placement, unsigned group) {
    if (!placement->pinned)
        return;
    if (group >= placement->most_groups) {
        kw_run_on_cpus(&placement->cpus);
        return;
    }
    kw_run_on_cpu(cpu_of(placement, group));
    kw_prefer_node(node_of(placement, group));
}

void kw_placement_unpin(const struct kw_placement *placement, pid_t thread) {
    if (placement->pinned)
        kw_bind_thread(thread, &placement->cpus);
}

void kw_placement_allocate_for(const struct kw_placement *placement, enum kw_role role,
                               unsigned number) {
    if (places_memory(placement))
        kw_prefer_node(node_of(placement, kw_placement_group(placement, role, number)));
}

void kw_placement_allocate_shared(const struct kw_placement *placement) {
    if (places_memory(placement))
        kw_prefer_node(placement->node);
}
