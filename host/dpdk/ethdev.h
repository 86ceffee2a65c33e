// Chooses, configures and starts a DPDK port, with one queue each way.
#pragma once

#include <net/if.h>

#include <rte_ethdev.h>

#include "dpdk/dpdk.h"
#include "dpdk/gate.h"

struct kw_ethdev {
    uint16_t id;
    char name[RTE_ETH_NAME_MAX_LEN];
    struct rte_ether_addr mac;
    struct rte_mempool *pool;
    bool offloads_tx_checksums;
    int interrupt; // the receive queue's descriptor, or -1
    struct kw_gate gate;

    bool chosen, made_promiscuous;
    char interface[IF_NAMESIZE]; // the kernel's interface under af_packet or af_xdp, or empty
    int arp_setting;             // for kw_arp_restore
};

// `ethdev` starts zeroed, and must be closed even if this fails.
bool kw_ethdev_open(struct kw_ethdev *ethdev, const struct kw_dpdk_options *options,
                    struct kw_error *error);
void kw_ethdev_close(struct kw_ethdev *ethdev);
bool kw_ethdev_link_is_up(const struct kw_ethdev *ethdev);
