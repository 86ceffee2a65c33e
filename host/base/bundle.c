#include "base/bundle.h"

#include <string.h>
#include <unistd.h>

struct header {
    char name[16];
    uint64_t size;
    uint64_t descriptor; // its place among the bundle's, from 1; 0 for none
};

static size_t padded(size_t size) {
    return (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
}

static size_t descriptor_count(const struct kw_bundle *bundle) {
    return bundle->descriptors.size / sizeof(int);
}

void *kw_bundle_add(struct kw_bundle *bundle, const char *name, int descriptor, size_t size) {
    struct header header = {.size = size};
    memcpy(header.name, name, strnlen(name, sizeof header.name - 1));
    if (descriptor != KW_NO_DESCRIPTOR) {
        bundle->failed |= !kw_buffer_append(&bundle->descriptors, &descriptor, sizeof descriptor);
        header.descriptor = descriptor_count(bundle);
    }
    uint8_t *item =
        bundle->failed ? NULL : kw_buffer_extend(&bundle->bytes, sizeof header + padded(size));
    bundle->failed = !item;
    if (!item)
        return NULL;
    memcpy(item, &header, sizeof header);
    memset(item + sizeof header + size, 0, padded(size) - size);
    return item + sizeof header;
}

void kw_bundle_put(struct kw_bundle *bundle, const char *name, const void *data, size_t size) {
    void *room = kw_bundle_add(bundle, name, KW_NO_DESCRIPTOR, size);
    if (room && size > 0)
        memcpy(room, data, size);
}

bool kw_bundle_next(const struct kw_bundle *bundle, struct kw_item *item) {
    size_t start = item->end + sizeof(struct header);
    if (start > bundle->bytes.size)
        return false;
    const struct header *header = (const struct header *)(bundle->bytes.data + item->end);
    if (header->name[sizeof header->name - 1] != '\0' ||
        header->size > bundle->bytes.size - start || header->descriptor > descriptor_count(bundle))
        return false;
    int *descriptors = (int *)bundle->descriptors.data;
    *item = (struct kw_item){
        .name = header->name,
        .data = header + 1,
        .size = header->size,
        .descriptor = header->descriptor > 0 ? &descriptors[header->descriptor - 1] : NULL,
        .end = start + padded(header->size),
    };
    return true;
}

bool kw_item_is(const struct kw_item *item, const char *name) {
    return strcmp(item->name, name) == 0;
}

bool kw_bundle_get(const struct kw_bundle *bundle, const char *name, void *data, size_t size) {
    for (struct kw_item item = {0}; kw_bundle_next(bundle, &item);) {
        if (kw_item_is(&item, name) && item.size >= size) {
            memcpy(data, item.data, size);
            return true;
        }
    }
    return false;
}

int kw_item_take(const struct kw_item *item) {
    if (!item->descriptor)
        return KW_NO_DESCRIPTOR;
    int descriptor = *item->descriptor;
    *item->descriptor = KW_NO_DESCRIPTOR;
    return descriptor;
}

int kw_bundle_take(struct kw_bundle *bundle, const char *name) {
    int descriptor = KW_NO_DESCRIPTOR;
    for (struct kw_item item = {0}; descriptor < 0 && kw_bundle_next(bundle, &item);)
        if (kw_item_is(&item, name))
            descriptor = kw_item_take(&item);
    return descriptor;
}

void kw_bundle_free(struct kw_bundle *bundle) {
    const int *descriptors = (const int *)bundle->descriptors.data;
    for (size_t i = 0; bundle->received && i < descriptor_count(bundle); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    kw_buffer_free(&bundle->bytes);
    kw_buffer_free(&bundle->descriptors);
    *bundle = (struct kw_bundle){0};
}
