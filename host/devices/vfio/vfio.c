#include "devices/vfio/vfio.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <linux/pci_regs.h>

#include "base/handover.h"
#include "devices/card.h"
#include "devices/vfio/dma.h"
#include "devices/vfio/machine.h"
#include "devices/vfio/mmio.h"

// The MSI-X table and all after it are the kernel's.
#define MAPPED_BYTES KW_ABI_MSIX_TABLE_OFFSET

// What a live upgrade passes on.
#define CONTAINER "vfio container"
#define GROUP "vfio group"
#define DEVICE "vfio device"
#define MEMORY "vfio memory"

struct vfio {
    struct kw_platform platform;
    uint8_t *bar;
    struct kw_pci_card card;
    int container, group, device;
    off_t configuration; // where the device's descriptor has configuration space
    struct kw_dma dma;
};

static struct vfio *vfio_of(struct kw_platform *platform) {
    return (struct vfio *)platform;
}

// ---- The platform's operations ----

static uint32_t read32(struct kw_platform *platform, uint32_t offset) {
    return kw_mmio_read32((uint32_t *)(vfio_of(platform)->bar + offset));
}

static void write32(struct kw_platform *platform, uint32_t offset, uint32_t value) {
    kw_mmio_write32((uint32_t *)(vfio_of(platform)->bar + offset), value);
}

static void write64(struct kw_platform *platform, uint32_t offset, uint64_t value) {
    kw_mmio_write64((uint64_t *)(vfio_of(platform)->bar + offset), value);
}

static bool set_bus_master(struct vfio *vfio, bool on, struct kw_error *error) {
    off_t offset = vfio->configuration + PCI_COMMAND;
    uint16_t command;
    if (pread(vfio->device, &command, sizeof command, offset) == sizeof command) {
        command &= (uint16_t)~PCI_COMMAND_MASTER;
        command |= PCI_COMMAND_MEMORY | (on ? PCI_COMMAND_MASTER : 0);
        if (pwrite(vfio->device, &command, sizeof command, offset) == sizeof command)
            return true;
    }
    return kw_error_errno(error, "cannot set the command register of %s", vfio->card.address);
}

static bool start_dma(struct kw_platform *platform, struct kw_area *areas, unsigned count,
                      struct kw_error *error) {
    struct vfio *vfio = vfio_of(platform);
    size_t size = 0;
    for (unsigned i = 0; i < count; i++)
        size += areas[i].size;
    bool inherited = kw_is_heir(platform->handover);
    if (!(inherited ? kw_dma_inherit(&vfio->dma, size, error)
                    : kw_dma_allocate(&vfio->dma, &vfio->card, vfio->container, size, error)))
        return false;
    kw_keep(platform->handover, MEMORY, vfio->dma.file);
    size_t offset = 0;
    for (unsigned i = 0; i < count; i++) {
        areas[i].memory = vfio->dma.memory + offset;
        areas[i].bus_address = vfio->dma.bus_address + offset;
        offset += areas[i].size;
    }
    return inherited || set_bus_master(vfio, true, error);
}

static bool route_interrupts(struct kw_platform *platform, const int *eventfds, unsigned count,
                             struct kw_error *error) {
    struct vfio *vfio = vfio_of(platform);
    size_t size = sizeof(struct vfio_irq_set) + count * sizeof *eventfds;
    struct vfio_irq_set *set = malloc(size);
    if (!set)
        return kw_error_errno(error, "cannot allocate the card's interrupts");
    *set = (struct vfio_irq_set){
        .argsz = (uint32_t)size,
        .flags = VFIO_IRQ_SET_DATA_EVENTFD | VFIO_IRQ_SET_ACTION_TRIGGER,
        .index = VFIO_PCI_MSIX_IRQ_INDEX,
        .count = count,
    };
    memcpy(set->data, eventfds, count * sizeof *eventfds);
    // A positive result is how many vectors the machine could have given.
    int result = ioctl(vfio->device, VFIO_DEVICE_SET_IRQS, set);
    if (result > 0)
        errno = ENOSPC;
    if (result != 0) {
        kw_error_errno(error, "cannot give %s its %u MSI-X vectors", vfio->card.address, count);
        kw_error_remedy(error, "boot without pci=nomsi, and see: sudo dmesg");
    }
    free(set);
    return result == 0;
}

// The kernel ends bus mastering and interrupts as the device closes, and then unpins the memory.
static void close_vfio(struct kw_platform *platform) {
    struct vfio *vfio = vfio_of(platform);
    if (vfio->bar)
        munmap(vfio->bar, MAPPED_BYTES);
    // First, so that the hugepages are free by the time that the next server can have the group.
    kw_dma_free(&vfio->dma);
    const int descriptors[] = {vfio->device, vfio->group, vfio->container};
    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(vfio);
}

static int numa_node(struct kw_platform *platform) {
    return vfio_of(platform)->card.node;
}

static const struct kw_platform_ops ops = {
    .read32 = read32,
    .write32 = write32,
    .write64 = write64,
    .start_dma = start_dma,
    .route_interrupts = route_interrupts,
    .close = close_vfio,
    .numa_node = numa_node,
};

// ---- Taking the card ----

static bool join_container(struct vfio *vfio, struct kw_error *error) {
    int group = vfio->card.group;
    vfio->container = kw_machine_open(O_RDWR, "/dev/vfio/vfio");
    if (vfio->container < 0 || ioctl(vfio->container, VFIO_GET_API_VERSION) != VFIO_API_VERSION)
        return kw_error_errno(error, "cannot use /dev/vfio/vfio as a VFIO container");
    if (ioctl(vfio->container, VFIO_CHECK_EXTENSION, VFIO_TYPE1v2_IOMMU) <= 0) {
        kw_error_set(error, "VFIO has no driver for the IOMMU");
        return kw_error_remedy(error, "sudo modprobe vfio_iommu_type1");
    }
    if (ioctl(vfio->group, VFIO_GROUP_SET_CONTAINER, &vfio->container) != 0) {
        kw_error_errno(error, "the kernel does not find IOMMU group %d viable", group);
        return kw_error_remedy(
            error, "unbind the others in: ls /sys/kernel/iommu_groups/%d/devices", group);
    }
    if (ioctl(vfio->container, VFIO_SET_IOMMU, VFIO_TYPE1v2_IOMMU) == 0)
        return true;
    if (errno != EPERM)
        return kw_error_errno(error, "cannot attach IOMMU group %d", group);
    kw_error_set(error, "the IOMMU does not remap interrupts, or the firmware reserves memory for "
                        "the card's slot");
    return kw_error_remedy(error, "turn on interrupt remapping in the firmware's setup or use "
                                  "another slot, as this says: sudo dmesg | tail");
}

static bool find_region(struct vfio *vfio, uint32_t index, struct vfio_region_info *region,
                        struct kw_error *error) {
    *region = (struct vfio_region_info){.argsz = sizeof *region, .index = index};
    return ioctl(vfio->device, VFIO_DEVICE_GET_REGION_INFO, region) == 0 ||
           kw_error_errno(error, "cannot find region %u of %s", index, vfio->card.address);
}

static bool open_device(struct vfio *vfio, struct kw_error *error) {
    vfio->device = ioctl(vfio->group, VFIO_GROUP_GET_DEVICE_FD, vfio->card.address);
    if (vfio->device < 0)
        return kw_error_errno(error, "vfio-pci cannot open %s", vfio->card.address);
    struct vfio_region_info region;
    if (!find_region(vfio, VFIO_PCI_CONFIG_REGION_INDEX, &region, error))
        return false;
    vfio->configuration = (off_t)region.offset;
    return set_bus_master(vfio, false, error);
}

static bool map_bar(struct vfio *vfio, struct kw_error *error) {
    const char *address = vfio->card.address;
    if (!KW_HAS_MMIO)
        return kw_error_set(error, "the vfio device runs only on x86-64 and arm64");
    struct vfio_region_info region;
    if (!find_region(vfio, VFIO_PCI_BAR0_REGION_INDEX, &region, error))
        return false;
    if (region.size < KW_ABI_BAR_BYTES) {
        kw_error_set(error, "BAR 0 of %s has %llu bytes, and needs %u", address, region.size,
                     KW_ABI_BAR_BYTES);
        return kw_error_remedy(error, "let the firmware assign it: sudo reboot");
    }
    if (!(region.flags & VFIO_REGION_INFO_FLAG_MMAP)) {
        kw_error_set(error, "BAR 0 of %s shares a page, so it cannot be mapped", address);
        return kw_error_remedy(error, "boot with pci=resource_alignment=%s", address);
    }
    void *bar = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, vfio->device,
                     (off_t)region.offset);
    if (bar == MAP_FAILED)
        return kw_error_errno(error, "cannot map BAR 0 of %s", address);
    // A child that kept the mapping would keep the card.
    madvise(bar, MAPPED_BYTES, MADV_DONTFORK);
    vfio->bar = bar;
    return true;
}

static struct vfio *new_vfio(const struct kw_pci_card *card, int group, struct kw_error *error) {
    struct vfio *vfio = malloc(sizeof *vfio);
    if (!vfio) {
        kw_error_errno(error, "cannot allocate the vfio device");
        close(group);
        return NULL;
    }
    *vfio = (struct vfio){.platform = {.ops = &ops, .has_link = true},
                          .card = *card,
                          .container = -1,
                          .group = group,
                          .device = -1,
                          .dma.file = -1};
    return vfio;
}

struct kw_platform *kw_vfio_attach(const struct kw_pci_card *card, int group,
                                   struct kw_error *error) {
    struct vfio *vfio = new_vfio(card, group, error);
    if (!vfio)
        return NULL;
    if (join_container(vfio, error) && open_device(vfio, error) && map_bar(vfio, error))
        return &vfio->platform;
    close_vfio(&vfio->platform);
    return NULL;
}

struct kw_platform *kw_vfio_take(const char *address, struct kw_error *error) {
    struct kw_pci_card card;
    if (!kw_pci_find(&card, address, error) || !kw_pci_check_iommu(&card, error) ||
        !kw_pci_check_driver(&card, error) || !kw_pci_check_group(&card, error) ||
        !kw_pci_check_access(&card, error))
        return NULL;
    int group = kw_pci_open_group(&card, true, error);
    return group < 0 ? NULL : kw_vfio_attach(&card, group, error);
}

// The device never closes, so the kernel does not reset the card, and its link stays up.
static struct kw_platform *inherit(const struct kw_device_config *config, struct kw_error *error) {
    struct kw_pci_card card;
    if (!kw_pci_find(&card, config->pci, error))
        return NULL;
    struct vfio *vfio = new_vfio(&card, kw_inherit(config->handover, GROUP), error);
    if (!vfio)
        return NULL;
    vfio->container = kw_inherit(config->handover, CONTAINER);
    vfio->device = kw_inherit(config->handover, DEVICE);
    vfio->dma.file = kw_inherit(config->handover, MEMORY);
    if (map_bar(vfio, error))
        return &vfio->platform;
    close_vfio(&vfio->platform);
    return NULL;
}

struct kw_device *kw_vfio_open(const struct kw_device_config *config, struct kw_error *error) {
    struct kw_platform *platform =
        kw_is_heir(config->handover) ? inherit(config, error) : kw_vfio_take(config->pci, error);
    if (!platform)
        return NULL;
    const struct vfio *vfio = vfio_of(platform);
    platform->handover = config->handover;
    kw_keep(config->handover, CONTAINER, vfio->container);
    kw_keep(config->handover, GROUP, vfio->group);
    kw_keep(config->handover, DEVICE, vfio->device);
    return kw_card_open(platform, config, error);
}
