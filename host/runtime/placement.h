// Where a server's engines start: in which group, on which CPU and near which memory.
// The engines of a group share a thread.
#pragma once

#include "runtime/config.h"
#include "runtime/cpus.h"

// In the order that a thread polls them.
enum kw_role {
    KW_ROLE_GATEWAY,
    KW_ROLE_SLOW_PATH,
    KW_ROLE_CARD,
    KW_ROLE_WORKER,
    KW_ROLE_EPOCHS,
    KW_ROLE_COUNT,
};

struct kw_device;

struct kw_placement {
    enum kw_mode mode;
    struct kw_cpus cpus;
    struct kw_cpus inherited; // what the caller's thread had
    bool pinned;              // each group keeps to one of the CPUs
    bool software_card;
    int node; // of the memory that is no one engine's
    unsigned engines[KW_ROLE_COUNT];
    unsigned most_groups;
};

// Before the device opens. It confines the calling thread, and so all later ones, to the CPUs.
bool kw_placement_open(struct kw_placement *placement, const struct kw_config *config,
                       struct kw_error *error);
// Once the device is open. `slow_path` says whether that needs an engine.
void kw_placement_plan(struct kw_placement *placement, const struct kw_config *config,
                       struct kw_device *device, bool slow_path);
// Gives the calling thread its CPUs back.
void kw_placement_close(const struct kw_placement *placement);

unsigned kw_placement_engine_count(const struct kw_placement *placement);
unsigned kw_placement_group(const struct kw_placement *placement, enum kw_role role,
                            unsigned number);
// Binds the calling thread to a group's CPU and its memory, if groups are pinned. A group beyond
// `most_groups` may use all the CPUs.
void kw_placement_enter(const struct kw_placement *placement, unsigned group);
// Lets another thread use all the CPUs.
void kw_placement_unpin(const struct kw_placement *placement, pid_t thread);
// Between these two, the pages that the calling thread touches first are near that engine.
void kw_placement_allocate_for(const struct kw_placement *placement, enum kw_role role,
                               unsigned number);
void kw_placement_allocate_shared(const struct kw_placement *placement);
