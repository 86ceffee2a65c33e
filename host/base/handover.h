// The descriptors that outlast a live upgrade, and which process may use them now.
//
// A part that has one takes it from `inherited` if this process is an heir, and otherwise opens it.
// Either way it then keeps it, under the same name, for the next heir.
#pragma once

#include <stdatomic.h>

#include "base/bundle.h"

enum kw_standing {
    KW_OWNER,
    KW_HEIR,    // another process serves, and this one is getting ready to
    KW_RETIRED, // its heir serves
};

struct kw_handover {
    _Atomic enum kw_standing standing;
    struct kw_bundle inherited, kept;
};

// Each of these accepts null, for a program that is never upgraded.

static inline bool kw_is_heir(const struct kw_handover *handover) {
    return handover && handover->standing == KW_HEIR;
}

// Only the owner may read, write, reset or remove what is shared.
static inline bool kw_is_owner(const struct kw_handover *handover) {
    return !handover || handover->standing == KW_OWNER;
}

// The next descriptor of this name, or KW_NO_DESCRIPTOR.
static inline int kw_inherit(struct kw_handover *handover, const char *name) {
    return handover ? kw_bundle_take(&handover->inherited, name) : KW_NO_DESCRIPTOR;
}

// The caller keeps the descriptor open until the server stops.
static inline void kw_keep(struct kw_handover *handover, const char *name, int descriptor) {
    if (handover)
        kw_bundle_add(&handover->kept, name, descriptor, 0);
}
