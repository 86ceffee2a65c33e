// The RTL scheduler and the C scheduler side by side. Each call gives both the same event, lets
// each decide alone, and throws a Difference unless they agree on the result and on every counter.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "Vkw_bare_scheduler.h"
#include "sched/scheduler.h"

namespace keyway::equivalence {

struct Difference : std::runtime_error {
    using std::runtime_error::runtime_error;
};

class Twins {
public:
    Twins();
    ~Twins();

    void pass_time(uint32_t ticks) { rtl_.now_i += ticks; }
    uint32_t now() const { return rtl_.now_i; }
    uint64_t counter(unsigned id) const { return counters_.at(id); }

    void set_policy(kw_abi_policy policy);
    void set_depth(unsigned depth);
    void set_limits(kw_scheduler_limits limits);
    void set_worker(unsigned worker, bool active);
    void set_asleep(unsigned worker, bool asleep);
    void set_home(unsigned partition, unsigned worker);
    void set_class(unsigned class_id, uint16_t weight, bool requeue_head);

    void arrive(const kw_arrival &arrival);
    bool ring(kw_abi_tag_doorbell doorbell);
    kw_step step(kw_dispatch &dispatch);
    std::vector<uint16_t> snapshot();

private:
    void tick();
    void settle();
    void pulse(CData &input);
    void compare_counters() const;

    VerilatedContext context_;
    Vkw_bare_scheduler rtl_{&context_};
    std::unique_ptr<kw_scheduler, decltype(&kw_scheduler_destroy)> soft_;

    // What the RTL has put out.
    std::array<uint64_t, KW_ABI_COUNTER_ID_COUNT> counters_{};
    std::optional<kw_dispatch> dispatched_;
    int admitted_ = KW_NO_TAG, freed_ = KW_NO_TAG;
    std::vector<uint16_t> counts_;
};

} // namespace keyway::equivalence
