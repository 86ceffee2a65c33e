#include "card/platform.hpp"

#include <sys/eventfd.h>
#include <sys/mman.h>

namespace keyway::sim {
namespace {

Platform &self(kw_platform *platform) {
    return *static_cast<Platform *>(platform);
}

template <typename Value> void write_bar(kw_platform *platform, uint32_t offset, Value value) {
    self(platform).write(offset, value);
}

constexpr kw_platform_ops OPS = {
    .read32 = [](kw_platform *platform, uint32_t offset) { return self(platform).read(offset); },
    .write32 = write_bar<uint32_t>,
    .write64 = write_bar<uint64_t>,
    .start_dma =
        [](kw_platform *platform, kw_area *areas, unsigned count, kw_error *error) {
            for (kw_area &area : std::span(areas, count))
                if (!self(platform).allocate(area))
                    return kw_error_errno(error, "cannot allocate %zu bytes for the card",
                                          area.size);
            return true;
        },
    .route_interrupts =
        [](kw_platform *platform, const int *eventfds, unsigned count, kw_error *) {
            self(platform).route_interrupts({eventfds, count});
            return true;
        },
    .close =
        [](kw_platform *platform) {
            self(platform).free_areas();
            self(platform).close();
        },
    .numa_node = nullptr,
};

} // namespace

Platform::Platform()
    : kw_platform{.ops = &OPS, .loopback = nullptr, .has_link = false, .handover = nullptr} {}

bool Platform::allocate(kw_area &area) {
    void *pages =
        mmap(nullptr, area.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return false;
    area.memory = static_cast<uint8_t *>(pages);
    area.bus_address = map(pages, area.size);
    areas_.push_back(area);
    return true;
}

void Platform::free_areas() {
    for (const kw_area &area : areas_) {
        unmap(area.memory);
        munmap(area.memory, area.size);
    }
    areas_.clear();
}

void DirectPlatform::write(uint32_t offset, uint64_t value) {
    while (!card_.write(offset, value))
        card_.tick();
}

void DirectPlatform::route_interrupts(std::span<const int> eventfds) {
    card_.on_interrupt = [routes = std::vector(eventfds.begin(), eventfds.end())](unsigned vector) {
        if (vector >= routes.size())
            throw Fault("the core raised the unknown interrupt " + std::to_string(vector));
        if (routes[vector] >= 0)
            eventfd_write(routes[vector], 1);
    };
}

} // namespace keyway::sim
