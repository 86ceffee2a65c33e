#include "equivalence/twins.hpp"

#include <bit>
#include <string>

#include "card/finish.hpp"

namespace keyway::equivalence {
namespace {

// After the pipeline empties, the ranking of the classes takes this long to catch up.
constexpr unsigned ranking_cycles = 5;
constexpr unsigned longest_sweep = 2 * (KW_ABI_DEFAULT_WIRE_TAGS + KW_ABI_DEFAULT_HOST_TAGS);

void require_same(const char *what, int64_t rtl, int64_t soft) {
    if (rtl != soft)
        throw Difference(std::string(what) + " is " + std::to_string(rtl) + " in the RTL and " +
                         std::to_string(soft) + " in C");
}

kw_scheduler *create_soft() {
    kw_error error;
    kw_scheduler *scheduler = kw_scheduler_create(kw_scheduler_default_geometry(), &error);
    if (!scheduler)
        throw std::runtime_error(error.message);
    return scheduler;
}

} // namespace

// The C scheduler is told nothing here, so its own defaults must be the registers'.
Twins::Twins() : soft_(create_soft(), kw_scheduler_destroy) {
    rtl_.depth_i = KW_REG_DEPTH_RESET;
    rtl_.class_limit_i = KW_REG_CLASS_LIMIT_RESET;
    rtl_.partition_limit_i = KW_REG_PARTITION_LIMIT_RESET;
    rtl_.parked_limit_i = KW_REG_PARKED_LIMIT_RESET;
    rtl_.rst_i = 1;
    tick();
    tick();
    counters_ = {};
    rtl_.rst_i = 0;
    settle();
}

Twins::~Twins() {
    sim::finish(rtl_);
}

void Twins::tick() {
    rtl_.clk_i = 0;
    rtl_.eval();
    for (auto up = rtl_.count_up_o; up; up &= up - 1)
        counters_.at(std::countr_zero(up))++;
    for (auto down = rtl_.count_down_o; down; down &= down - 1)
        counters_.at(std::countr_zero(down))--;
    if (rtl_.admitted_o)
        admitted_ = rtl_.admitted_tag_o;
    if (rtl_.freed_valid_o)
        freed_ = rtl_.freed_tag_o;
    if (rtl_.dispatch_valid_o) {
        auto words = std::bit_cast<std::array<uint64_t, 2>>(rtl_.dispatch_entry_o);
        dispatched_ = {rtl_.dispatch_worker_o, kw_abi_ring_entry_unpack(words.data())};
    }
    if (rtl_.counts_valid_o) {
        auto row = std::bit_cast<std::array<uint16_t, 8>>(rtl_.counts_o);
        counts_.insert(counts_.end(), row.begin(), row.end());
    }
    rtl_.clk_i = 1;
    rtl_.eval();
}

void Twins::settle() {
    unsigned cycles = 0;
    do {
        tick();
        if (++cycles > longest_sweep)
            throw Difference("the RTL does not come to rest");
    } while (!rtl_.idle_o);
}

void Twins::pulse(CData &input) {
    input = 1;
    tick();
    input = 0;
    settle();
}

void Twins::compare_counters() const {
    static constexpr const char *names[] = KW_ABI_COUNTER_ID_NAMES;
    const uint64_t *soft = kw_scheduler_counters(soft_.get());
    for (unsigned id = 0; id < counters_.size(); id++)
        require_same(names[id], static_cast<int64_t>(counters_[id]),
                     static_cast<int64_t>(soft[id]));
}

void Twins::set_policy(kw_abi_policy policy) {
    kw_scheduler_set_policy(soft_.get(), kw_policies[policy]);
    rtl_.policy_i = kw_policies[policy]->card_policy;
    require_same("the policy", policy, rtl_.policy_i);
    pulse(rtl_.set_policy_i);
}

void Twins::set_depth(unsigned depth) {
    kw_scheduler_set_depth(soft_.get(), depth);
    rtl_.depth_i = depth;
    pulse(rtl_.set_depth_i);
}

void Twins::set_limits(kw_scheduler_limits limits) {
    kw_scheduler_set_limits(soft_.get(), limits);
    rtl_.class_limit_i = limits.class_limit;
    rtl_.partition_limit_i = limits.partition_limit;
    rtl_.parked_limit_i = limits.parked_limit;
}

void Twins::set_worker(unsigned worker, bool active) {
    kw_scheduler_set_worker(soft_.get(), worker, active);
    rtl_.index_i = worker;
    rtl_.flag_i = active;
    pulse(rtl_.set_worker_i);
}

void Twins::set_asleep(unsigned worker, bool asleep) {
    kw_scheduler_set_asleep(soft_.get(), worker, asleep);
    uint64_t bit = uint64_t{1} << worker;
    rtl_.asleep_i = asleep ? rtl_.asleep_i | bit : rtl_.asleep_i & ~bit;
}

void Twins::set_home(unsigned partition, unsigned worker) {
    kw_scheduler_set_home(soft_.get(), partition, worker);
    rtl_.index_i = partition;
    rtl_.value_i = worker;
    pulse(rtl_.set_home_i);
}

void Twins::set_class(unsigned class_id, uint16_t weight, bool requeue_head) {
    kw_scheduler_set_class(soft_.get(), class_id, weight, requeue_head);
    rtl_.index_i = class_id;
    rtl_.value_i = weight;
    rtl_.flag_i = requeue_head;
    pulse(rtl_.set_class_i);
}

void Twins::arrive(const kw_arrival &arrival) {
    rtl_.class_i = arrival.claim.class_id;
    rtl_.partition_i = arrival.claim.partition;
    rtl_.access_i = arrival.claim.access;
    rtl_.suspendable_i = arrival.claim.suspendable;
    rtl_.offset_i = arrival.payload_offset;
    rtl_.length_i = arrival.payload_length;
    admitted_ = KW_NO_TAG;
    pulse(rtl_.arrive_i);
    require_same("an arrival's tag", admitted_, kw_scheduler_arrive(soft_.get(), &arrival, now()));
    compare_counters();
}

bool Twins::ring(kw_abi_tag_doorbell doorbell) {
    uint64_t bad_before = counters_[KW_ABI_COUNTER_ID_BAD_TAG_DOORBELLS];
    rtl_.doorbell_i = kw_abi_tag_doorbell_pack(doorbell);
    pulse(rtl_.ring_i);
    tick(); // a bad doorbell is counted after the pipeline has emptied
    bool valid = kw_scheduler_doorbell(soft_.get(), rtl_.doorbell_i, now());
    require_same("a doorbell's validity",
                 counters_[KW_ABI_COUNTER_ID_BAD_TAG_DOORBELLS] == bad_before, valid);
    compare_counters();
    return valid;
}

// With time still and one cycle of room, the RTL takes one candidate, as the C does.
kw_step Twins::step(kw_dispatch &dispatch) {
    for (unsigned i = 0; i < ranking_cycles; i++)
        tick();
    dispatched_.reset();
    freed_ = KW_NO_TAG;
    rtl_.dispatch_room_i = 1;
    rtl_.eval();
    bool has_candidate = !rtl_.idle_o;
    pulse(rtl_.dispatch_room_i);
    kw_step outcome = dispatched_           ? KW_STEP_DISPATCHED
                      : freed_ != KW_NO_TAG ? KW_STEP_DROPPED
                      : has_candidate       ? KW_STEP_PARKED
                                            : KW_STEP_IDLE;

    require_same("a step's outcome", outcome, kw_scheduler_step(soft_.get(), now(), &dispatch));
    if (outcome == KW_STEP_DROPPED)
        require_same("the dropped tag", freed_, dispatch.entry.tag);
    if (dispatched_) {
        int64_t rtl[2], soft[2];
        kw_abi_ring_entry_pack(reinterpret_cast<uint64_t *>(rtl), dispatched_->entry);
        kw_abi_ring_entry_pack(reinterpret_cast<uint64_t *>(soft), dispatch.entry);
        require_same("the dispatched tag", dispatched_->entry.tag, dispatch.entry.tag);
        require_same("the worker", dispatched_->worker, dispatch.worker);
        require_same("the entry's first word", rtl[0], soft[0]);
        require_same("the entry's second word", rtl[1], soft[1]);
    }
    compare_counters();
    return outcome;
}

std::vector<uint16_t> Twins::snapshot() {
    std::vector<uint16_t> soft(KW_ABI_DEFAULT_PARTITIONS);
    kw_scheduler_snapshot(soft_.get(), soft.data());
    counts_.clear();
    pulse(rtl_.take_snapshot_i);
    for (size_t partition = 0; partition < soft.size(); partition++)
        require_same("a partition's demand", counts_.at(partition), soft[partition]);
    return soft;
}

} // namespace keyway::equivalence
