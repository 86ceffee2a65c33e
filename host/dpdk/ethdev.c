#include "dpdk/ethdev.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rte_bus.h>
#include <rte_errno.h>

#include "dpdk/eal.h"
#include "net/arp.h"

#define DESCRIPTORS 1024
#define POOL_BUFFERS 8191 // af_xdp's rings hold the most: 2,048 to fill, and 4,096 being sent
#define POOL_CACHE 256
#define RX_CHECKSUMS (RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_UDP_CKSUM)
#define TX_CHECKSUMS (RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM)

static bool check(const struct kw_ethdev *ethdev, int result, const char *action,
                  struct kw_error *error) {
    // Some drivers return -1 for any failure.
    return result >= 0 ||
           kw_error_set(error, "cannot %s the DPDK port %s%s%s", action, ethdev->name,
                        result == -1 ? "" : ": ", result == -1 ? "" : rte_strerror(-result));
}

static bool choose(struct kw_ethdev *ethdev, const char *wanted, struct kw_error *error) {
    char names[256] = "";
    unsigned matches = 0;
    uint16_t id;
    RTE_ETH_FOREACH_DEV(id) {
        char name[RTE_ETH_NAME_MAX_LEN] = "", number[8];
        rte_eth_dev_get_name_by_port(id, name);
        snprintf(number, sizeof number, "%u", id);
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", name);
        if (!wanted || strcmp(wanted, name) == 0 || strcmp(wanted, number) == 0) {
            matches++;
            ethdev->id = id;
            memcpy(ethdev->name, name, sizeof name);
        }
    }
    if (!names[0]) {
        kw_error_set(error, "DPDK found no port");
        return kw_eal_suggest_port(error);
    }
    if (matches == 0)
        return kw_error_set(error, "DPDK has no port '%s', only %s", wanted, names);
    if (matches > 1)
        return kw_error_set(error, "choose one of DPDK's ports with --dpdk-port: %s", names);
    ethdev->chosen = true;
    return true;
}

static bool make_pool(struct kw_ethdev *ethdev, struct kw_error *error) {
    int node = rte_eth_dev_socket_id(ethdev->id); // SOCKET_ID_ANY if it has none
    ethdev->pool = rte_pktmbuf_pool_create("frames", POOL_BUFFERS, POOL_CACHE, 0,
                                           RTE_PKTMBUF_HEADROOM + KW_ABI_SLOT_BYTES, node);
    if (ethdev->pool)
        return true;
    kw_error_set(error, "cannot make buffers for the DPDK port %s: %s", ethdev->name,
                 rte_strerror(rte_errno));
    return kw_error_remedy(error, "give the EAL 64 MB on the port's NUMA node");
}

static bool start(struct kw_ethdev *ethdev, const struct rte_eth_dev_info *info, bool interrupts,
                  struct kw_error *error) {
    ethdev->offloads_tx_checksums = (info->tx_offload_capa & TX_CHECKSUMS) == TX_CHECKSUMS;
    struct rte_eth_conf conf = {
        .rxmode.offloads = info->rx_offload_capa & RX_CHECKSUMS,
        .txmode.offloads = ethdev->offloads_tx_checksums ? TX_CHECKSUMS : 0,
        .intr_conf.rxq = interrupts,
    };
    uint16_t id = ethdev->id, rx = DESCRIPTORS, tx = DESCRIPTORS;
    unsigned node = (unsigned)rte_eth_dev_socket_id(id);
    return check(ethdev, rte_eth_dev_configure(id, 1, 1, &conf), "configure", error) &&
           check(ethdev, rte_eth_dev_adjust_nb_rx_tx_desc(id, &rx, &tx), "size", error) &&
           check(ethdev, rte_eth_rx_queue_setup(id, 0, rx, node, NULL, ethdev->pool), "receive on",
                 error) &&
           check(ethdev, rte_eth_tx_queue_setup(id, 0, tx, node, NULL), "send on", error) &&
           check(ethdev, rte_eth_dev_start(id), "start", error);
}

// A virtual port's own address is left alone. It is often that of a kernel interface, and Linux
// would take the frames that are sent to it as well.
static void set_filters(struct kw_ethdev *ethdev, const struct kw_dpdk_options *options,
                        bool is_virtual) {
    struct rte_ether_addr own = {0};
    rte_eth_macaddr_get(ethdev->id, &own);
    ethdev->mac = own;
    if (is_virtual || options->insist_on_mac)
        memcpy(&ethdev->mac, options->mac, sizeof ethdev->mac);
    bool hears_unicast =
        rte_is_same_ether_addr(&own, &ethdev->mac) ||
        (!is_virtual && rte_eth_dev_default_mac_addr_set(ethdev->id, &ethdev->mac) == 0);
    // Neighbour discovery needs the groups that the TAP joins, which the port is not told of.
    if (hears_unicast && rte_eth_allmulticast_enable(ethdev->id) == 0)
        return;
    // A port that cannot be made promiscuous, such as memif, usually has no filter.
    ethdev->made_promiscuous =
        rte_eth_promiscuous_get(ethdev->id) == 0 && rte_eth_promiscuous_enable(ethdev->id) == 0;
}

static bool driver_is(const struct rte_eth_dev_info *info, const char *name) {
    return strcmp(info->driver_name, name) == 0;
}

bool kw_ethdev_open(struct kw_ethdev *ethdev, const struct kw_dpdk_options *options,
                    struct kw_error *error) {
    ethdev->interrupt = ethdev->arp_setting = -1;
    struct rte_eth_dev_info info;
    if (!choose(ethdev, options->port, error) ||
        !check(ethdev, rte_eth_dev_info_get(ethdev->id, &info), "query", error) ||
        !make_pool(ethdev, error))
        return false;
    bool is_virtual = strcmp(rte_bus_name(rte_dev_bus(info.device)), "vdev") == 0;
    // Only trying tells whether a physical port has interrupts.
    bool interrupts = start(ethdev, &info, true, error);
    if (!interrupts && (is_virtual || !start(ethdev, &info, false, error)))
        return false;
    if (interrupts)
        ethdev->interrupt = rte_eth_dev_rx_intr_ctl_q_get_fd(ethdev->id, 0);
    set_filters(ethdev, options, is_virtual);

    bool shares_frames = driver_is(&info, "net_af_packet");
    if (shares_frames || driver_is(&info, "net_af_xdp"))
        if_indextoname(info.if_index, ethdev->interface);
    if (shares_frames && !kw_arp_silence(ethdev->interface, &ethdev->arp_setting, error))
        return false;
    return !driver_is(&info, "net_memif") || kw_gate_install(&ethdev->gate, error);
}

static void stop(void *context) {
    struct kw_ethdev *ethdev = context;
    if (ethdev->made_promiscuous)
        rte_eth_promiscuous_disable(ethdev->id);
    rte_eth_dev_stop(ethdev->id);
    rte_eth_dev_close(ethdev->id);
}

void kw_ethdev_close(struct kw_ethdev *ethdev) {
    if (!ethdev->chosen)
        return;
    kw_gate_remove(&ethdev->gate, stop, ethdev);
    kw_arp_restore(ethdev->arp_setting);
    rte_mempool_free(ethdev->pool);
}

// af_packet and af_xdp report a link that is always up.
static bool interface_is_running(const char name[IF_NAMESIZE]) {
    struct ifreq request = {0};
    memcpy(request.ifr_name, name, IF_NAMESIZE);
    int any = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (any < 0)
        return false;
    bool running = ioctl(any, SIOCGIFFLAGS, &request) == 0 && request.ifr_flags & IFF_RUNNING;
    close(any);
    return running;
}

bool kw_ethdev_link_is_up(const struct kw_ethdev *ethdev) {
    if (ethdev->interface[0])
        return interface_is_running(ethdev->interface);
    struct rte_eth_link link;
    return rte_eth_link_get_nowait(ethdev->id, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}
