// A list of named items, each with some bytes and perhaps a descriptor, that can go to another
// process whole. A reader skips the names that it does not know. All zero is an empty bundle.
#pragma once

#include "base/buffer.h"

#define KW_NO_DESCRIPTOR (-1)

struct kw_bundle {
    struct kw_buffer bytes, descriptors;
    bool failed;   // memory ran out, so it lacks an item
    bool received; // it owns the descriptors that nobody has taken
};

// All zero is the place before the first.
struct kw_item {
    const char *name;
    const void *data; // aligned to 8
    size_t size;
    int *descriptor; // null if it never had one
    size_t end;
};

// Returns room for the item's bytes, until the next call, or null. A name has at most 15 bytes.
void *kw_bundle_add(struct kw_bundle *bundle, const char *name, int descriptor, size_t size);
void kw_bundle_put(struct kw_bundle *bundle, const char *name, const void *data, size_t size);

// Moves to the next item. False at the end, or where the bytes make no sense.
bool kw_bundle_next(const struct kw_bundle *bundle, struct kw_item *item);
bool kw_item_is(const struct kw_item *item, const char *name);
// Copies from the first item with this name. False if there is none, or it is shorter.
bool kw_bundle_get(const struct kw_bundle *bundle, const char *name, void *data, size_t size);

// These two give a descriptor to the caller, once, or return KW_NO_DESCRIPTOR.
int kw_item_take(const struct kw_item *item);
int kw_bundle_take(struct kw_bundle *bundle, const char *name);

void kw_bundle_free(struct kw_bundle *bundle);
