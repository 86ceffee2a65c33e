// The options of a server, as kw_config_set leaves them.
#pragma once

#include <netinet/in.h>

#include "base/error.h"
#include "devices/vfio/pci.h"
#include "keyway.h"
#include "kw_abi.h"
#include "runtime/cpus.h"

#define KW_MAX_LISTEN 32
#define KW_AUTO_DEPTH 0

enum kw_mode { KW_MODE_DEFAULT, KW_MODE_DEDICATED, KW_MODE_SPREAD, KW_MODE_COMPACT };
enum kw_io { KW_IO_AUTO, KW_IO_URING, KW_IO_EPOLL };

struct kw_host {
    char *name;
    unsigned port; // 0 unless it has its own
};

struct kw_config {
    unsigned port, udp_port, threads, conn_limit, verbosity, depth, drain_seconds;
    enum kw_abi_policy policy;
    unsigned gateways;
    enum kw_io io;
    enum kw_mode mode;
    struct kw_cpus cpus;   // empty unless set
    char *eal, *dpdk_port; // null unless set
    unsigned min_threads;  // 0 unless set
    uint64_t epoch_ns;     // 0 unless set
    bool preempt, order_by_key, daemon;
    char *unix_socket, *pid_file; // null unless set
    unsigned unix_mask;
    unsigned stacks, stack_kib;
    struct kw_host listen[KW_MAX_LISTEN];
    size_t listen_count;
    struct kw_host metrics; // its name is null unless set
    char *user, *device, *firmware, *wire, *trace, *control, *ready_message; // null unless set
    struct in_addr ipv4;
    struct in6_addr ipv6;
    uint8_t ipv4_prefix, ipv6_prefix; // 0 where that family has no address
    uint8_t mac[6];
    char pci[KW_PCI_ADDRESS_BYTES]; // empty unless set
    bool rs_fec;
    uint64_t pcie_jitter;
    uint64_t given;        // a bit for each option that was set
    struct kw_error error; // what kw_config_set last returned
};

// These two fill in the defaults.
const char *kw_config_device(const struct kw_config *config);
uint64_t kw_config_epoch_ns(const struct kw_config *config);

bool kw_parse_policy(const char *text, enum kw_abi_policy *policy, struct kw_error *error);
// A whole number and a unit, like 50us. False if it is not that, or is out of range.
bool kw_parse_time(const char *text, uint64_t least, uint64_t most, uint64_t *nanoseconds);
// Turns nanoseconds into a whole number of the largest unit that allows one, and returns its name.
const char *kw_largest_unit(uint64_t *time);

// Whether the options make sense together.
bool kw_config_check(const struct kw_config *config, struct kw_error *error);
