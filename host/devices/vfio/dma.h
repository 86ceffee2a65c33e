// The memory that a card reaches: one run of hugepages on its NUMA node, mapped in the IOMMU.
#pragma once

#include <linux/vfio.h>

#include "devices/vfio/pci.h"

#define KW_HUGEPAGE_BYTES ((size_t)2 << 20)

struct kw_dma {
    uint8_t *memory; // null until it is allocated
    int file;        // a memfd, so that an heir can map it; -1 until then
    size_t size;
    uint64_t bus_address;
};

static inline size_t kw_hugepages_for(size_t size) {
    return (size + KW_HUGEPAGE_BYTES - 1) / KW_HUGEPAGE_BYTES;
}

bool kw_dma_check_hugepages(const struct kw_pci_card *card, size_t size, struct kw_error *error);
// First raises this process's limit as far as it may.
bool kw_dma_check_memlock(size_t size, struct kw_error *error);

// A bus address for that many bytes, on a hugepage's boundary in one of the ranges. 0 if none fits.
uint64_t kw_dma_place(const struct vfio_iova_range *ranges, size_t count, size_t size);

// The memory is zero. It stays pinned and mapped until the container closes.
bool kw_dma_allocate(struct kw_dma *dma, const struct kw_pci_card *card, int container, size_t size,
                     struct kw_error *error);
// Maps the `file` that another process has allocated.
bool kw_dma_inherit(struct kw_dma *dma, size_t size, struct kw_error *error);
void kw_dma_free(struct kw_dma *dma);
