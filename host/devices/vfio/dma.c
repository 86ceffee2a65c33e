#include "devices/vfio/dma.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/capability.h>
#include <linux/memfd.h>
#include <linux/mempolicy.h>

#include "devices/vfio/machine.h"

#define POOL "hugepages/hugepages-2048kB"
#define MACHINE_POOL "/sys/kernel/mm/" POOL
#define MAX_NODES 1024
#define LONG_BITS (sizeof(unsigned long) * CHAR_BIT)
#define MAX_INFO_BYTES (64U << 10)
// Bus addresses stay clear of 0, which an unset register names, and of all below 4 GiB if they
// can: x86's MSI window, Arm's, and what bridges claim for their own devices.
#define PREFERRED_BUS_ADDRESS (UINT64_C(1) << 32)

// ---- Hugepages and the right to pin them ----

bool kw_dma_check_hugepages(const struct kw_pci_card *card, size_t size, struct kw_error *error) {
    char pool[96] = MACHINE_POOL, place[32] = "the machine";
    if (card->node != KW_ANY_NODE) {
        snprintf(pool, sizeof pool, "/sys/devices/system/node/node%d/" POOL, card->node);
        snprintf(place, sizeof place, "its NUMA node, %d,", card->node);
    }
    long needed = (long)kw_hugepages_for(size);
    long total = kw_machine_number("%s/nr_hugepages", pool);
    if (total < 0) {
        kw_error_set(error, "the kernel has no 2 MiB hugepages: %s is missing", pool);
        return kw_error_remedy(error, "boot a kernel that has CONFIG_HUGETLBFS");
    }
    // Pages that other processes have reserved count as free, and belong to no node yet.
    long unreserved = kw_machine_number(MACHINE_POOL "/free_hugepages") -
                      kw_machine_number(MACHINE_POOL "/resv_hugepages");
    long available = kw_machine_number("%s/free_hugepages", pool);
    available = unreserved < available ? unreserved : available;
    if (available >= needed)
        return true;
    kw_error_set(error, "the card needs %ld free hugepages of 2 MiB, and %s has %ld", needed, place,
                 available);
    return kw_error_remedy(error, "echo %ld | sudo tee %s/nr_hugepages", total + needed - available,
                           pool);
}

static bool advise_memlock(size_t bytes, struct kw_error *error) {
    return kw_error_remedy(error,
                           "set LimitMEMLOCK for a service, or for this shell: "
                           "sudo prlimit --pid $$ --memlock=%zu",
                           bytes);
}

bool kw_dma_check_memlock(size_t size, struct kw_error *error) {
    size = kw_hugepages_for(size) * KW_HUGEPAGE_BYTES;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_max >= size || kw_machine_capable(CAP_IPC_LOCK))
        return true;
    kw_error_set(error, "the card needs %zu KiB of locked memory, and the limit (ulimit -l) is %zu",
                 size >> 10, (size_t)limit.rlim_max >> 10);
    return advise_memlock(size, error);
}

// ---- Bus addresses ----

static uint64_t place_from(uint64_t least, const struct vfio_iova_range *ranges, size_t count,
                           size_t size) {
    for (const struct vfio_iova_range *range = ranges; range < ranges + count; range++) {
        uint64_t start = range->start > least ? range->start : least;
        uint64_t aligned = (start + KW_HUGEPAGE_BYTES - 1) & ~(KW_HUGEPAGE_BYTES - 1);
        // A range includes its end.
        if (aligned >= start && aligned <= range->end && size - 1 <= range->end - aligned)
            return aligned;
    }
    return 0;
}

uint64_t kw_dma_place(const struct vfio_iova_range *ranges, size_t count, size_t size) {
    uint64_t address = place_from(PREFERRED_BUS_ADDRESS, ranges, count, size);
    return address ? address : place_from(KW_HUGEPAGE_BYTES, ranges, count, size);
}

// The kernel leaves every reserved region out of these ranges. Before 5.4 it does not give them.
static uint64_t place_by(const struct vfio_iommu_type1_info *info, size_t size) {
    uint32_t offset = info->flags & VFIO_IOMMU_INFO_CAPS ? info->cap_offset : 0;
    while (offset != 0) {
        // Before Linux 6.6 a capability may be aligned to only four bytes.
        const uint8_t *capability = (const uint8_t *)info + offset;
        struct vfio_iommu_type1_info_cap_iova_range head;
        memcpy(&head.header, capability, sizeof head.header);
        offset = head.header.next;
        if (head.header.id != VFIO_IOMMU_TYPE1_INFO_CAP_IOVA_RANGE)
            continue;
        memcpy(&head, capability, sizeof head);
        struct vfio_iova_range ranges[256];
        size_t room = sizeof ranges / sizeof *ranges;
        size_t count = head.nr_iovas < room ? head.nr_iovas : room;
        memcpy(ranges, capability + sizeof head, count * sizeof *ranges);
        return kw_dma_place(ranges, count, size);
    }
    return PREFERRED_BUS_ADDRESS;
}

static bool choose_bus_address(struct kw_dma *dma, int container, struct kw_error *error) {
    struct vfio_iommu_type1_info *info = calloc(1, MAX_INFO_BYTES);
    if (info)
        info->argsz = MAX_INFO_BYTES;
    bool known = info && ioctl(container, VFIO_IOMMU_GET_INFO, info) == 0;
    if (known)
        dma->bus_address = place_by(info, dma->size);
    else
        kw_error_errno(error, "cannot ask the IOMMU for its address ranges");
    free(info);
    if (known && dma->bus_address == 0)
        return kw_error_set(error, "the IOMMU has no range of %zu bytes", dma->size);
    return known;
}

// ---- Allocation ----

static bool bind_to_node(const struct kw_dma *dma, int node, struct kw_error *error) {
    if (node == KW_ANY_NODE || node >= MAX_NODES)
        return true;
    unsigned long nodes[MAX_NODES / LONG_BITS] = {0};
    nodes[(unsigned)node / LONG_BITS] = 1UL << (unsigned)node % LONG_BITS;
    if (syscall(SYS_mbind, dma->memory, dma->size, MPOL_BIND, nodes, MAX_NODES + 1, 0) == 0)
        return true;
    kw_error_errno(error, "cannot take memory from the card's NUMA node, %d", node);
    return kw_error_remedy(error, "add that node to this process's cpuset.mems, and in a "
                                  "container allow mbind (CAP_SYS_NICE)");
}

static bool refuse_hugepages(size_t size, struct kw_error *error) {
    kw_error_errno(error, "cannot take %zu hugepages, though they are free",
                   kw_hugepages_for(size));
    return kw_error_remedy(error, "raise hugetlb.2MB.max in this process's cgroup");
}

// Pinning is what first touches the pages, so a lack of them is an error here and not a SIGBUS.
static bool pin(const struct kw_dma *dma, int container, struct kw_error *error) {
    struct vfio_iommu_type1_dma_map map = {
        .argsz = sizeof map,
        .flags = VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE,
        .vaddr = (uintptr_t)dma->memory,
        .iova = dma->bus_address,
        .size = dma->size,
    };
    if (ioctl(container, VFIO_IOMMU_MAP_DMA, &map) == 0)
        return true;
    if (errno == EFAULT)
        return refuse_hugepages(dma->size, error);
    bool over_limit = errno == ENOMEM;
    kw_error_errno(error, "cannot pin %zu KiB for the card", dma->size >> 10);
    // Whatever else the process has locked counts too.
    return over_limit && advise_memlock(2 * dma->size, error);
}

static bool map(struct kw_dma *dma) {
    void *memory = mmap(NULL, dma->size, PROT_READ | PROT_WRITE, MAP_SHARED, dma->file, 0);
    if (memory == MAP_FAILED)
        return false;
    dma->memory = memory;
    // A child that kept the mapping would keep the hugepages.
    madvise(memory, dma->size, MADV_DONTFORK);
    return true;
}

bool kw_dma_allocate(struct kw_dma *dma, const struct kw_pci_card *card, int container, size_t size,
                     struct kw_error *error) {
    dma->size = kw_hugepages_for(size) * KW_HUGEPAGE_BYTES;
    if (!kw_dma_check_hugepages(card, size, error) || !kw_dma_check_memlock(size, error) ||
        !choose_bus_address(dma, container, error))
        return false;
    dma->file = memfd_create("keyway-dma", MFD_CLOEXEC | MFD_HUGETLB | MFD_HUGE_2MB);
    if (dma->file < 0 || ftruncate(dma->file, (off_t)dma->size) != 0 || !map(dma))
        return refuse_hugepages(size, error);
    return bind_to_node(dma, card->node, error) && pin(dma, container, error);
}

bool kw_dma_inherit(struct kw_dma *dma, size_t size, struct kw_error *error) {
    dma->size = kw_hugepages_for(size) * KW_HUGEPAGE_BYTES;
    if (!map(dma))
        return kw_error_errno(error, "cannot map the card's memory");
    madvise(dma->memory, dma->size, MADV_POPULATE_WRITE); // or the first requests would fault
    return true;
}

void kw_dma_free(struct kw_dma *dma) {
    if (dma->memory)
        munmap(dma->memory, dma->size);
    if (dma->file >= 0)
        close(dma->file);
    *dma = (struct kw_dma){.file = -1};
}
