// Plays events on the RTL or on the software card, one at a time, and prints what the host sees.
//
//   keyway-player rtl|soft IMAGE UDP_PORT MAC IPV4 IPV6 WORKERS DEPTH
//
// The image and the addresses are in hex. A line of input is `frame HEX` or `write OFFSET VALUE`.
// Its answer has `entry RING ENTRY SLOT` for each new ring entry, `snapshot COUNTS` if it took one,
// and last `counters N...`.
#include <cstring>
#include <iostream>
#include <vector>

#include "card/platform.hpp"
#include "devices/card.h"
#include "devices/snapshot.h"
#include "tests/soft/test_port.h"

namespace {

using keyway::sim::Card;
using Data = std::vector<uint8_t>;

Data from_hex(const std::string &text) {
    Data data;
    for (size_t at = 0; at < text.size(); at += 2)
        data.push_back(std::stoul(text.substr(at, 2), nullptr, 16));
    return data;
}

void copy_hex(void *out, size_t size, const std::string &text) {
    Data data = from_hex(text);
    CHECK(data.size() == size);
    std::memcpy(out, data.data(), size);
}

std::string to_hex(const void *data, size_t size) {
    std::string text;
    for (uint8_t byte : std::span(static_cast<const uint8_t *>(data), size))
        text.append({"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]});
    return text;
}

class Player {
public:
    Player(bool is_rtl, const kw_device_config &config) {
        kw_error error;
        if (is_rtl) {
            card_ = std::make_unique<Card>();
            platform_ = std::make_unique<keyway::sim::DirectPlatform>(*card_);
            device_ = kw_card_open(platform_.get(), &config, &error);
        } else {
            device_ = test_port_open(&port_, &config, &error);
        }
        if (!device_)
            throw std::runtime_error(error.message);
        rings_.resize(device_->slow_ring + 1);
        for (unsigned number = 0; number < rings_.size(); number++)
            kw_ring_init(&rings_[number], device_, number);
        run();
    }
    ~Player() { device_->ops->close(device_); }

    void receive(const Data &frame) {
        if (card_)
            CHECK(card_->receive(frame));
        else
            port_.next = {frame.data(), static_cast<uint16_t>(frame.size()), false};
        run();
    }

    // The software card has no BAR, so both are reached through the device's operations.
    void write(uint32_t offset, uint64_t value) {
        const kw_device_ops &ops = *device_->ops;
        if (offset == KW_ABI_TAG_DOORBELL_OFFSET) {
            ops.tag_doorbell(device_, value);
        } else if (offset == KW_ABI_RING_DOORBELL_OFFSET) {
            ops.ring_doorbell(device_, value);
        } else if (offset == KW_REG_DEPTH) {
            ops.set_depth(device_, kw_reg_depth_unpack(value).value);
        } else if (offset == KW_REG_SET_WORKER) {
            auto setting = kw_reg_set_worker_unpack(value);
            ops.set_worker(device_, setting.worker, setting.active);
        } else if (offset == KW_REG_SET_HOME) {
            auto setting = kw_reg_set_home_unpack(value);
            ops.set_home(device_, setting.partition, setting.worker);
        } else {
            CHECK(offset == KW_REG_TAKE_SNAPSHOT);
            ops.take_snapshot(device_, value);
            run();
            const uint16_t *counts = kw_snapshot_counts(device_, value);
            CHECK(counts);
            std::cout << "snapshot " << to_hex(counts, device_->partitions * sizeof *counts)
                      << '\n';
        }
        run();
    }

    void report() {
        for (kw_ring &ring : rings_) {
            for (kw_abi_ring_entry entry; kw_ring_peek(&ring, &entry);)
                consume(ring, entry);
        }
        run();
        uint64_t counters[KW_ABI_COUNTER_ID_COUNT];
        device_->ops->read_counters(device_, counters);
        std::cout << "counters";
        for (uint64_t counter : counters)
            std::cout << ' ' << counter;
        std::cout << '\n' << std::flush;
    }

private:
    void run() {
        if (!card_)
            return settle(device_);
        for (unsigned cycles = 0; card_->tick(), !card_->idle(); cycles++)
            CHECK(cycles < 100000);
    }

    void consume(kw_ring &ring, const kw_abi_ring_entry &entry) {
        uint64_t words[KW_ABI_RING_ENTRY_BYTES / sizeof(uint64_t)];
        kw_abi_ring_entry_pack(words, entry);
        std::cout << "entry " << ring.number << ' ' << to_hex(words, sizeof words) << ' ';
        kw_ring_advance(&ring);
        if (ring.number == device_->slow_ring) {
            std::cout << to_hex(kw_slow_slot(device_, entry.tag), entry.payload_length);
            kw_ring_release(&ring);
        } else if (kw_tag_is_wire(device_, entry.tag)) {
            std::cout << to_hex(kw_slot(device_, entry.tag),
                                entry.payload_offset + entry.payload_length);
        }
        std::cout << '\n';
    }

    std::unique_ptr<Card> card_;
    std::unique_ptr<keyway::sim::DirectPlatform> platform_;
    test_port port_{};
    kw_device *device_;
    std::vector<kw_ring> rings_;
};

} // namespace

int main(int argc, char **argv) try {
    CHECK(argc == 9);
    Data image = from_hex(argv[2]);
    kw_device_config config{};
    config.firmware = image.data();
    config.firmware_size = image.size();
    config.udp_port = std::stoul(argv[3]);
    copy_hex(config.mac, sizeof config.mac, argv[4]);
    copy_hex(&config.ipv4, sizeof config.ipv4, argv[5]);
    copy_hex(&config.ipv6, sizeof config.ipv6, argv[6]);
    config.workers = std::stoul(argv[7]);
    config.depth = std::stoul(argv[8]);

    Player player(argv[1] == std::string("rtl"), config);
    for (std::string command, argument; std::cin >> command >> argument; player.report()) {
        if (command == "frame") {
            player.receive(from_hex(argument));
        } else {
            uint64_t value = 0;
            CHECK(command == "write" && std::cin >> value);
            player.write(std::stoul(argument), value);
        }
    }
} catch (const std::exception &error) {
    std::cerr << "keyway-player: " << error.what() << '\n';
    return EXIT_FAILURE;
}
