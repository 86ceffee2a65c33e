// Gives the same random programs and frames to the real RTL and to the software card, and compares
// every ring entry, slot and counter. Arguments: the first seed, and the number of programs.
#include <algorithm>
#include <cstring>
#include <vector>

#include "card/platform.hpp"
#include "devices/card.h"
#include "devices/soft/parser.h"
#include "net/checksum.h"
#include "net/frame.h"

#include "../device/sample_image.h"
#include "test_port.h"

namespace {

using namespace keyway::sim;
using Frame = std::vector<uint8_t>;

constexpr unsigned FRAMES_PER_PROGRAM = 400;
constexpr kw_udp_end CARD_IPV4 = {{2, 0, 0, 0, 0, 1}, {10, 0, 0, 1}, SAMPLE_PORT};
constexpr kw_udp_end CARD_IPV6 = {{2, 0, 0, 0, 0, 1}, {0xfd, 0, 1, 2, 3}, SAMPLE_PORT};

uint64_t random_state; // seeded for each program
unsigned verdicts[KW_VERDICT_UDP_CHECKSUM + 1], keys[KW_ABI_KEY_KIND_COUNT], missing_keys;

unsigned below(size_t limit) {
    // Knuth's linear congruential generator, whose high bits are the good ones.
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return static_cast<unsigned>((random_state >> 32) % limit);
}

bool one_in(unsigned count) {
    return below(count) == 0;
}

// Within two of one of the values at which something changes.
uint8_t near(std::initializer_list<unsigned> values) {
    return static_cast<uint8_t>(values.begin()[below(values.size())] + below(5) - 2);
}

uint8_t delimiter() {
    return std::array<uint8_t, 5>{' ', '\n', 0, 0x80, '!'}[below(5)];
}

uint8_t random_offset() {
    return one_in(3) ? near({22, 61, 65, 81, 85, 253}) : below(20);
}

kw_abi_rule random_rule() {
    kw_abi_rule rule{};
    for (unsigned pieces = 1 + below(3); pieces > 0; pieces--) {
        unsigned at = one_in(3) ? 0 : below(KW_ABI_PREFIX_BYTES);
        rule.mask[at] = one_in(3) ? below(256) : UINT8_MAX;
        rule.prefix[at] = one_in(4) ? 0 : below(256) & rule.mask[at];
    }
    rule.valid = !one_in(16);
    rule.service_port = one_in(2);
    rule.port = SAMPLE_PORT + one_in(8);
    rule.min_length = one_in(8) ? below(256) : below(12) / 2 * one_in(2);
    rule.class_id = below(KW_ABI_DEFAULT_CLASSES);
    rule.access = below(KW_ABI_ACCESS_COUNT);
    rule.suspendable = one_in(2);
    rule.key_kind = one_in(3) ? +KW_ABI_KEY_KIND_TOKEN : below(KW_ABI_KEY_KIND_COUNT);
    rule.skip = below(4);
    rule.length_wide = one_in(2);
    rule.length_little = one_in(2);
    rule.key_offset = random_offset();
    rule.length_offset = random_offset();
    rule.key_length = one_in(3) ? near({2, 250}) : below(40);
    rule.delimiters = delimiter() | delimiter() << 8 | delimiter() << 16;
    return rule;
}

// Mostly one that the rule matches, with a key that ends near a limit.
Frame random_payload(const kw_abi_rule &rule) {
    Frame payload(2 * KW_ABI_SLOT_BYTES);
    unsigned spacing = one_in(2) ? 1000 : 2 + below(30);
    std::generate_n(payload.begin(), 512,
                    [&] { return one_in(spacing) ? delimiter() : 'a' + below(26); });
    unsigned length = one_in(2) ? near({2, 250}) : below(40), start = rule.key_offset;
    if (rule.key_kind == KW_ABI_KEY_KIND_PREFIXED) {
        bool big = rule.length_wide && !rule.length_little;
        payload[rule.length_offset + big] = length;
        payload[rule.length_offset + !big] = one_in(16);
    } else if (rule.key_kind == KW_ABI_KEY_KIND_TOKEN) {
        for (unsigned i = 0; i < rule.skip; i++) {
            start = i + 1 == rule.skip && one_in(3) ? near({61, 65, 81, 85}) : start + below(6);
            payload[start++] = rule.delimiters >> 8 * below(3);
        }
        payload[start + length] = rule.delimiters >> 8 * below(3);
    } else {
        length = rule.key_length;
    }
    for (unsigned i = 0; i < KW_ABI_PREFIX_BYTES; i++)
        payload[i] = (payload[i] & ~rule.mask[i]) | rule.prefix[i];
    const unsigned sizes[] = {start + length + below(3), std::max(start + length, 1U) - 1,
                              below(20), 400 + below(100)};
    payload.resize(one_in(40) ? 1975 + below(40) : sizes[below(std::size(sizes))]);
    return payload;
}

void damage(Frame &frame, size_t ip, size_t udp) {
    switch (below(8)) {
    case 0:
        frame.resize(1 + below(std::min<size_t>(frame.size(), 80)));
        break;
    case 1:
        frame.pop_back();
        break;
    case 2: // padding, which a match sees
        std::generate_n(std::back_inserter(frame), 1 + below(20), [] { return below(3); });
        break;
    case 3:
        kw_store16(&frame[udp + 6], 0);
        break;
    case 4: // a UDP length, and half the time an IP length that agrees, that may be under 8
        kw_store16(&frame[udp + 4], below(12));
        if (one_in(2))
            kw_store16(&frame[ip + (udp - ip == 20 ? 2 : 4)], frame[udp + 5] + (udp - ip) % 40);
        break;
    case 5:
        frame[below(frame.size())] ^= 1 << below(8);
        break;
    default:
        frame[below(udp + 8)] ^= 1 << below(8);
    }
}

struct Side {
    kw_device *device;
    kw_ring ring, slow_ring;

    explicit Side(kw_device *opened) : device(opened) {
        CHECK(device);
        kw_ring_init(&ring, device, 0);
        kw_ring_init(&slow_ring, device, device->slow_ring);
    }
    ~Side() { device->ops->close(device); }

    // All that the host can see of one frame, which it then lets go.
    std::vector<unsigned> take(const Frame &frame) {
        kw_abi_ring_entry entry{};
        unsigned where = 0;
        if (kw_ring_peek(&ring, &entry)) {
            where = 1;
            CHECK(std::equal(frame.begin(), frame.end(), kw_slot(device, entry.tag)));
            kw_ring_advance(&ring);
            kw_tag_done(device, &entry);
        } else if (kw_ring_peek(&slow_ring, &entry)) {
            where = 2;
            CHECK(std::equal(frame.begin(), frame.end(), kw_slow_slot(device, entry.tag)));
            kw_ring_advance(&slow_ring);
            kw_ring_release(&slow_ring);
        }
        return {where,
                entry.class_id,
                entry.partition,
                entry.access,
                entry.suspendable,
                entry.payload_offset,
                entry.payload_length};
    }

    std::array<uint64_t, KW_ABI_COUNTER_ID_COUNT> counters() const {
        std::array<uint64_t, KW_ABI_COUNTER_ID_COUNT> values;
        device->ops->read_counters(device, values.data());
        return values;
    }
};

void run_until_idle(Card &card) {
    for (unsigned cycles = 0; card.tick(), !card.idle(); cycles++)
        CHECK(cycles < 100000);
}

// A socket's payload must be decided as its frame is.
void check_payload(const kw_parser &parser, const kw_udp_frame &fields, const Frame &frame) {
    kw_parsed whole{}, alone{};
    kw_verdict verdict = kw_parse_frame(&parser, frame.data(), frame.size(), false, &whole);
    if (fields.vlan || verdict == KW_VERDICT_OTHER_IP)
        return;
    CHECK(verdict == kw_parse_payload(&parser, fields.payload, fields.payload_size,
                                      fields.destination.port, fields.ipv6, &alone));
    CHECK(whole.rule == alone.rule && whole.partition == alone.partition &&
          whole.access == alone.access && whole.key_offset == alone.key_offset);
}

Frame random_frame(const kw_parser &parser, const kw_abi_rule &rule) {
    Frame payload = random_payload(rule), frame(2 * KW_ABI_SLOT_BYTES);
    payload.shrink_to_fit(); // so that the sanitizer sees a read past the end
    kw_udp_frame fields{};
    fields.ipv6 = one_in(2);
    fields.vlan = one_in(2);
    std::generate_n(fields.source.ip, sizeof fields.source.ip, [] { return below(256); });
    fields.source.port = below(UINT16_MAX);
    fields.destination = fields.ipv6 ? CARD_IPV6 : CARD_IPV4;
    fields.destination.port += one_in(16);
    fields.payload = payload.data();
    fields.payload_size = payload.size();
    frame.resize(kw_udp_frame_build(frame.data(), frame.size(), &fields));
    check_payload(parser, fields, frame);
    if (one_in(3))
        damage(frame, fields.vlan ? 18 : 14, frame.size() - payload.size() - 8);
    frame.shrink_to_fit();
    return frame;
}

void count_verdict(const kw_parser &parser, const Frame &frame) {
    kw_parsed parsed;
    kw_verdict verdict = kw_parse_frame(&parser, frame.data(), frame.size(), false, &parsed);
    verdicts[verdict]++;
    if (verdict != KW_VERDICT_REQUEST)
        return;
    (parsed.key_length > 0 ? keys[parser.rules[parsed.rule].key_kind] : missing_keys)++;
    const uint8_t *key = frame.data() + parsed.payload_offset + parsed.key_offset;
    CHECK(parsed.partition ==
          kw_crc32c_portable(key, parsed.key_length) % KW_ABI_DEFAULT_PARTITIONS);
}

void compare_program(Card &card, unsigned seed) {
    random_state = seed;
    static sample_image sample;
    sample_image_init(&sample);
    sample.header.classes = KW_ABI_DEFAULT_CLASSES;
    std::fill_n(sample.classes + 1, sample.header.classes - 1, sample.classes[0]);
    sample.header.rules = one_in(2) ? KW_ABI_DEFAULT_RULES : 1 + below(KW_ABI_DEFAULT_RULES);
    std::generate_n(sample.rules, sample.header.rules, random_rule);
    kw_device_config config = sample_config(&sample);
    config.policy = one_in(3) ? kw_abi_policy(below(KW_ABI_POLICY_COUNT)) : KW_ABI_POLICY_LEASE;
    config.udp_port = one_in(16) ? 0 : SAMPLE_PORT;
    kw_parser_addresses addresses{};
    std::memcpy(addresses.mac, CARD_IPV4.mac, sizeof addresses.mac);
    if (!one_in(16))
        std::memcpy(addresses.ipv4, CARD_IPV4.ip, sizeof addresses.ipv4);
    if (!one_in(16))
        std::memcpy(addresses.ipv6, CARD_IPV6.ip, sizeof addresses.ipv6);
    std::memcpy(config.mac, addresses.mac, sizeof config.mac);
    std::memcpy(&config.ipv4, addresses.ipv4, sizeof config.ipv4);
    std::memcpy(&config.ipv6, addresses.ipv6, sizeof config.ipv6);

    kw_error error;
    kw_image image;
    kw_parser parser;
    CHECK(kw_image_parse(&image, config.firmware, config.firmware_size, KW_ABI_DEFAULT_CLASSES,
                         KW_ABI_DEFAULT_RULES, &error));
    kw_parser_load(&parser, &image, config.udp_port, &addresses, KW_ABI_DEFAULT_PARTITIONS);
    DirectPlatform platform(card);
    test_port port;
    Side rtl(kw_card_open(&platform, &config, &error)),
        soft(test_port_open(&port, &config, &error));
    for (unsigned i = 0; i < FRAMES_PER_PROGRAM; i++) {
        Frame frame = random_frame(parser, sample.rules[below(sample.header.rules)]);
        count_verdict(parser, frame);
        CHECK(card.receive(frame));
        run_until_idle(card);
        port.next = {frame.data(), static_cast<uint16_t>(frame.size()), false};
        settle(soft.device);
        std::vector<unsigned> expected = rtl.take(frame);
        bool same = expected == soft.take(frame);
        // Reading the RTL's counters is slow, and only they tell one drop from another.
        if (same && (expected[0] != 0 || rtl.counters() == soft.counters()))
            continue;
        std::fprintf(stderr, "the cards differ on frame %u of seed %u\n", i, seed);
        std::exit(EXIT_FAILURE);
    }
    run_until_idle(card);
    CHECK(rtl.counters() == soft.counters());
}

} // namespace

int main(int argc, char **argv) {
    CHECK(argc == 3);
    unsigned first = std::stoul(argv[1]), programs = std::stoul(argv[2]);
    for (unsigned seed = first; seed < first + programs; seed++) {
        Card card;
        compare_program(card, seed);
    }
    CHECK(std::ranges::min(verdicts) > 0 && missing_keys > 0);
    CHECK(keys[KW_ABI_KEY_KIND_FIXED] && keys[KW_ABI_KEY_KIND_PREFIXED] &&
          keys[KW_ABI_KEY_KIND_TOKEN]);
}
