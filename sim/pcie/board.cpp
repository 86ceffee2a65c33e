#include "pcie/board.hpp"

#include <cstring>
#include <utility>

#include "Vkw_card.h"
#include "card/finish.hpp"
#include "pcie/block.hpp"
#include "pcie/cmac.hpp"
#include "pcie/root_complex.hpp"

namespace keyway::pcie {
namespace {

using sim::require;

// In units that divide the periods of 250, 322.265625 and 100 MHz.
constexpr uint64_t PERIOD = 330, MAC_PERIOD = 256, CONTROL_PERIOD = 825;
constexpr unsigned RESET_CYCLES = 32;
constexpr uint64_t QUIET_CYCLES = 2048;
constexpr uint64_t READ_TIMEOUT_CYCLES = 250000;
constexpr uint64_t BAR_ADDRESS = 0x38'0000'0000;

// All that a PCIe reset clears.
struct Express {
    Express(Vkw_card &card, const Link &link, const Board &board)
        : to_host(link), to_card(link), block(card, link, board.function),
          host(link, board.function, board.dma) {}

    bool empty() const {
        return to_host.empty() && to_card.empty() && block.empty() && host.empty();
    }

    Lanes to_host, to_card;
    Block block;
    RootComplex host;
};

void check_size(unsigned size) {
    if (size != 4 && size != 8)
        throw std::invalid_argument("a BAR access takes 4 or 8 bytes, not " + std::to_string(size));
}

} // namespace

struct Board::Parts {
    Parts(const Link &settings, const Board &board)
        : link(settings), control(card, board.partner),
          cmac(card, control, link, board.on_transmit) {}

    double now() const { return static_cast<double>(time) * CYCLE_NS / PERIOD; }
    // The next evaluation sees the clock fall, and settles the inputs that were driven after it.
    template <typename Sample, typename Drive> void edge(CData &clock, Sample sample, Drive drive) {
        if (last_clock == &clock)
            card.eval();
        last_clock = &clock;
        sample();
        clock = 1;
        card.eval();
        clock = 0;
        drive();
    }
    void run_mac_clocks(uint64_t until);

    Link link;
    VerilatedContext context;
    Vkw_card card{&context};
    CmacControl control;
    Cmac cmac;
    std::unique_ptr<Express> express;

    uint64_t time = 0, mac_edge = MAC_PERIOD, control_edge = CONTROL_PERIOD;
    const CData *last_clock = nullptr;
    uint64_t cycle = 0, busy_cycle = 0;
    uint8_t read_tag = 0;
    Function last_function;
    Partner last_partner;
};

void Board::Parts::run_mac_clocks(uint64_t until) {
    while ((time = std::min(mac_edge, control_edge)) <= until) {
        if (time == control_edge) {
            control_edge += CONTROL_PERIOD;
            edge(card.control_clk_i, [&] { control.sample(); }, [&] { control.drive(); });
            continue;
        }
        mac_edge += MAC_PERIOD;
        if (!control.in_reset()) {
            edge(card.mac_clk_i, [&] { cmac.sample(now()); }, [&] { cmac.drive(now()); });
            continue;
        }
        cmac.discard(now());
        if (control.has_clock())
            edge(card.mac_clk_i, [] {}, [] {});
    }
    time = until;
}

Board::Board(const Link &link) : parts_(std::make_unique<Parts>(link, *this)) {
    parts_->control.drive();
    reset();
}

Board::~Board() {
    sim::finish(parts_->card);
}

void Board::reset() {
    Parts &parts = *parts_;
    parts.express = std::make_unique<Express>(parts.card, parts.link, *this);
    parts.express->block.drive();
    parts.card.rst_i = 1;
    parts.card.eval();
    for (unsigned i = 0; i < RESET_CYCLES; i++) {
        parts.run_mac_clocks(++parts.cycle * PERIOD);
        parts.edge(parts.card.clk_i, [] {}, [] {});
    }
    parts.card.rst_i = 0;
    parts.busy_cycle = parts.cycle;
}

void Board::tick() {
    Parts &parts = *parts_;
    auto &[to_host, to_card, block, host] = *parts.express;
    parts.run_mac_clocks(++parts.cycle * PERIOD);
    to_host.tick(parts.now(), function.max_payload, to_card);
    to_card.tick(parts.now(), function.max_payload, to_host);
    host.tick(parts.now(), to_host, to_card);
    parts.edge(
        parts.card.clk_i, [&] { block.sample(to_card); },
        [&] {
            block.tick(to_host, to_card);
            block.drive();
        });

    if (parts.control.take_change() || !quiet_now())
        parts.busy_cycle = parts.cycle;
    parts.last_function = function;
    parts.last_partner = partner;
    if (on_tick)
        on_tick();
}

uint64_t Board::cycle() const {
    return parts_->cycle;
}

bool Board::quiet_now() const {
    return parts_->express->empty() && parts_->cmac.empty() && function == parts_->last_function &&
           partner == parts_->last_partner;
}

bool Board::quiet() const {
    return quiet_now() && parts_->cycle - parts_->busy_cycle >= QUIET_CYCLES;
}

Usage Board::usage() const {
    const Express &express = *parts_->express;
    return {express.to_host.traffic(), express.to_card.traffic(), express.block.beats()};
}

bool Board::write(uint32_t offset, uint64_t value, unsigned size) {
    check_size(size);
    Tlp tlp = {.kind = Tlp::WRITE, .address = BAR_ADDRESS + offset, .size = size};
    tlp.data.resize(size);
    std::memcpy(tlp.data.data(), &value, size);
    return parts_->express->host.access(tlp);
}

uint64_t Board::read(uint32_t offset, unsigned size) {
    check_size(size);
    RootComplex &host = parts_->express->host;
    Tlp request = {Tlp::READ, BAR_ADDRESS + offset, size, ++parts_->read_tag};
    bool sent = false;
    for (uint64_t deadline = cycle() + READ_TIMEOUT_CYCLES; !host.answer; tick()) {
        sent = sent || host.access(request);
        require(cycle() < deadline, "CC: a BAR read was never answered");
    }
    Tlp answer = std::exchange(host.answer, std::nullopt).value_or(Tlp{});
    require(answer.tag == request.tag, "CC: a completion has the wrong tag");
    if (answer.refused)
        return UINT64_MAX >> (64 - 8 * size);
    require(answer.size == size && answer.address == offset % 128,
            "CC: a completion has the wrong byte count or lower address");
    uint64_t value = 0;
    std::memcpy(&value, answer.data.data(), size);
    return value;
}

bool Board::link_up() const {
    return parts_->control.link_up();
}

bool Board::can_receive(size_t frame_size) const {
    return parts_->cmac.can_receive(frame_size);
}

bool Board::receive(Bytes frame, bool bad_fcs) {
    return parts_->cmac.receive(parts_->now(), frame, bad_fcs);
}

} // namespace keyway::pcie
