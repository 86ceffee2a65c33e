#include "card/card.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <system_error>

#include <Vkw_core.h>
#include <verilated_fst_c.h>

#include "card/finish.hpp"

namespace keyway::sim {
namespace {

constexpr size_t CELL = KW_ABI_CELL_BYTES;
constexpr size_t RX_BEATS = 4096;
constexpr size_t BAR_ACCESSES = 16384;
constexpr size_t COOKIES = 512;
constexpr size_t READ_BLOCK_BYTES = 512;
constexpr unsigned RESET_CYCLES = 4;
constexpr uint64_t READ_TIMEOUT_CYCLES = 1000000;
constexpr uint64_t HALF_CYCLE_PS = KW_ABI_TICK_NS * 1000 / 2;

static_assert(std::endian::native == std::endian::little, "a wide port is read as bytes");

template <typename Port> std::span<uint8_t, CELL> bytes_of(Port &port) {
    static_assert(sizeof port == CELL);
    return std::span<uint8_t, CELL>(reinterpret_cast<uint8_t *>(port.data()), CELL);
}

uint64_t keep_for(size_t bytes) {
    return bytes == CELL ? UINT64_MAX : (uint64_t{1} << bytes) - 1;
}

} // namespace

Card::Card(const Link &link, const std::string &trace, std::span<const char *> plusargs)
    : link_(link), random_(link.seed), context_(std::make_unique<VerilatedContext>()),
      rx_(RX_BEATS), bar_(BAR_ACCESSES), writes_(link.to_host_cycles + link.jitter_cycles + 2) {
    completions_.reserve(COOKIES);
    context_->threads(1);
    context_->commandArgs(static_cast<int>(plusargs.size()), plusargs.data());
    context_->traceEverOn(!trace.empty());
    core_ = std::make_unique<Vkw_core>(context_.get());
    if (!trace.empty())
        open_trace(trace);
    reset();
}

Card::~Card() {
    finish(*core_);
    if (trace_)
        trace_->close();
}

void Card::open_trace(const std::string &path) {
    // Verilator does not say why a file failed to open, and aborts on one that cannot seek.
    std::string failure = "cannot write the trace " + path;
    std::error_code unknown;
    if (std::filesystem::is_other(path, unknown))
        throw std::runtime_error(failure + ": it is not a regular file");
    std::FILE *file = std::fopen(path.c_str(), "wb");
    if (!file)
        throw std::system_error(errno, std::generic_category(), failure);
    std::fclose(file);
    trace_ = std::make_unique<VerilatedFstC>();
    core_->trace(trace_.get(), INT32_MAX);
    trace_->open(path.c_str());
}

void Card::reset() {
    rx_.clear();
    bar_.clear();
    writes_.clear();
    completions_.clear();
    tx_size_ = 0;
    rx_refused_ = quiet_ = false;
    core_->rx_valid_i = core_->bar_valid_i = core_->completion_valid_i = false;
    core_->tx_ready_i = core_->write_ready_i = core_->read_ready_i = false;
    core_->rst_i = true;
    for (unsigned i = 0; i < RESET_CYCLES; i++, cycle_++) {
        core_->now_i = time_++;
        evaluate(false);
        evaluate(true);
    }
    core_->rst_i = false;
}

void Card::evaluate(bool clock) {
    core_->clk_i = clock;
    core_->eval();
    if (trace_)
        trace_->dump((2 * cycle_ + clock) * HALF_CYCLE_PS);
}

void Card::tick() {
    core_->now_i = time_++;
    drive_rx();
    drive_bar();
    drive_completion();
    drive_readies();
    evaluate(false);

    quiet_ =
        core_->idle_o && !core_->rx_valid_i && !core_->bar_valid_i && !core_->completion_valid_i;
    if (core_->bar_read_valid_o)
        register_value_ = core_->bar_read_data_o;
    sample_rx();
    sample_tx();
    sample_write();
    sample_read();
    land_due_writes();

    evaluate(true);
    cycle_++;
    if (on_tick)
        on_tick();
}

bool Card::idle() const {
    return quiet_ && core_->idle_o && rx_.empty() && bar_.empty() && writes_.empty() &&
           completions_.empty();
}

void Card::skip_idle(uint64_t limit) {
    if (!quiet_ || !core_->idle_o || !rx_.empty())
        return;
    if (!bar_.empty())
        limit = std::min(limit, bar_.front().due);
    if (!writes_.empty())
        limit = std::min(limit, writes_.front().due);
    if (!completions_.empty())
        limit = std::min(limit, completions_.front().due);
    if (limit <= cycle_)
        return;
    time_ += static_cast<uint32_t>(limit - cycle_);
    cycle_ = limit;
}

bool Card::chance(unsigned percent) {
    return percent != 0 && random_() % 100 < percent;
}

unsigned Card::up_to(unsigned cycles) {
    return cycles == 0 ? 0 : random_() % (cycles + 1);
}

uint64_t Card::due_after(unsigned cycles) {
    return cycle_ + cycles + up_to(link_.jitter_cycles);
}

void Card::drive_readies() {
    core_->tx_ready_i = !chance(link_.tx_stall_percent);
    core_->write_ready_i = writes_.room() > 0 && !chance(link_.write_stall_percent);
    core_->read_ready_i = !chance(link_.read_stall_percent);
}

// ---- The wire ----

bool Card::can_receive(size_t frame_size) const {
    return frame_size <= rx_.room() * CELL;
}

bool Card::receive(Bytes frame, bool mac_error) {
    if (!can_receive(frame.size()))
        return false;
    while (!frame.empty()) {
        size_t size = std::min(frame.size(), CELL);
        RxBeat &beat = rx_.push();
        // Past `size` the beat keeps an older frame's bytes, which the core must ignore.
        std::memcpy(beat.data.data(), frame.data(), size);
        frame = frame.subspan(size);
        beat.keep = keep_for(size);
        beat.last = frame.empty();
        beat.error = beat.last && mac_error;
    }
    return true;
}

void Card::drive_rx() {
    if (rx_refused_)
        return;
    core_->rx_valid_i = !rx_.empty() && !chance(link_.rx_gap_percent);
    if (!core_->rx_valid_i)
        return;
    const RxBeat &beat = rx_.front();
    std::ranges::copy(beat.data, bytes_of(core_->rx_data_i).begin());
    core_->rx_keep_i = beat.keep;
    core_->rx_last_i = beat.last;
    core_->rx_error_i = beat.error;
}

void Card::sample_rx() {
    if (!core_->rx_valid_i)
        return;
    rx_refused_ = !core_->rx_ready_o;
    if (rx_refused_) {
        rx_stalls_++;
        return;
    }
    rx_.pop();
    if (core_->rx_last_i && on_frame_taken)
        on_frame_taken(cycle_);
}

void Card::sample_tx() {
    if (!core_->tx_valid_o) {
        if (tx_size_ != 0)
            throw Fault("the core left a gap inside a transmitted frame");
        return;
    }
    if (!core_->tx_ready_i)
        return;
    size_t size = std::countr_one(core_->tx_keep_o);
    if (size == 0 || core_->tx_keep_o != keep_for(size) || (size < CELL && !core_->tx_last_o))
        throw Fault("the core transmitted a beat with a hole in it");
    if (tx_size_ + size > tx_frame_.size())
        throw Fault("the core transmitted a frame longer than a slot");
    std::memcpy(&tx_frame_[tx_size_], bytes_of(core_->tx_data_o).data(), size);
    tx_size_ += size;
    if (!core_->tx_last_o)
        return;
    Bytes frame(tx_frame_.data(), std::exchange(tx_size_, 0));
    if (on_transmit)
        on_transmit(frame);
}

// ---- The BAR ----

bool Card::queue_access(uint32_t offset, uint64_t value, bool write) {
    if (bar_.room() == 0)
        return false;
    bar_.push() = {due_after(link_.to_card_cycles), value, offset, write};
    return true;
}

bool Card::write(uint32_t offset, uint64_t value) {
    return queue_access(offset, value, true);
}

uint32_t Card::read(uint32_t offset) {
    register_value_.reset();
    while (!queue_access(offset, 0, false))
        tick();
    for (uint64_t deadline = cycle_ + READ_TIMEOUT_CYCLES; !register_value_; tick()) {
        if (cycle_ == deadline)
            throw Fault("the core did not answer a read of register " + std::to_string(offset));
    }
    uint32_t value = *register_value_;
    uint64_t earlier_writes = writes_.pushed();
    uint64_t due = due_after(link_.to_host_cycles);
    while (cycle_ < due || writes_.popped() < earlier_writes)
        tick();
    return value;
}

void Card::drive_bar() {
    core_->bar_valid_i = !bar_.empty() && bar_.front().due <= cycle_;
    if (!core_->bar_valid_i)
        return;
    core_->bar_write_i = bar_.front().write;
    core_->bar_address_i = bar_.front().offset;
    core_->bar_data_i = bar_.front().value;
    bar_.pop();
}

// ---- DMA ----

void Card::sample_write() {
    if (!core_->write_valid_o || !core_->write_ready_i)
        return;
    bool interrupt = core_->write_interrupt_o;
    size_t size = interrupt ? 0 : core_->write_bytes_o;
    if (!interrupt && (size == 0 || size > CELL))
        throw Fault("the core issued a write of " + std::to_string(size) + " bytes");
    WriteBeat beat{cycle_, interrupt, core_->write_address_o,
                   bytes_of(core_->write_data_o).first(size)};
    if (on_write_issued)
        on_write_issued(beat);
    uint64_t due = due_after(link_.to_host_cycles);
    if (due == cycle_ && writes_.empty()) {
        land(beat);
        return;
    }
    PostedWrite &posted = writes_.push();
    posted = {due, cycle_, beat.address, size, interrupt, {}};
    std::ranges::copy(beat.data, posted.data.begin());
}

void Card::land_due_writes() {
    for (; !writes_.empty() && writes_.front().due <= cycle_; writes_.pop()) {
        const PostedWrite &posted = writes_.front();
        land({posted.issued, posted.interrupt, posted.address, {posted.data.data(), posted.size}});
    }
}

void Card::land(const WriteBeat &beat) {
    if (!beat.interrupt)
        memory_.write(beat.address, beat.data);
    else if (on_interrupt)
        on_interrupt(beat.address);
    if (on_write_landed)
        on_write_landed(beat);
}

void Card::sample_read() {
    if (!core_->read_valid_o || !core_->read_ready_i)
        return;
    uint64_t address = core_->read_address_o;
    size_t cells = core_->read_cells_o;
    if (cells == 0 || address % CELL != 0 ||
        address % READ_BLOCK_BYTES + cells * CELL > READ_BLOCK_BYTES)
        throw Fault("the core issued a read that is not aligned cells within one block");
    if (completions_.size() + cells > COOKIES)
        throw Fault("the core has more cells in flight than it has cookies");
    uint64_t due = due_after(link_.to_host_cycles + link_.to_card_cycles);
    for (size_t i = 0; i < cells; i++) {
        auto cookie = static_cast<uint16_t>((core_->read_cookie_o + i) % COOKIES);
        completions_.push_back(
            {due + up_to(link_.reorder_cycles), cells_requested_++, address + i * CELL, cookie});
        std::ranges::push_heap(completions_, std::greater{});
    }
}

void Card::drive_completion() {
    core_->completion_valid_i = !completions_.empty() && completions_.front().due <= cycle_;
    if (!core_->completion_valid_i)
        return;
    std::ranges::pop_heap(completions_, std::greater{});
    // Memory is read as late as it could be, which exposes a cell that was given back too soon.
    memory_.read(completions_.back().address, bytes_of(core_->completion_data_i));
    core_->completion_cookie_i = completions_.back().cookie;
    core_->completion_error_i = false;
    completions_.pop_back();
}

} // namespace keyway::sim
