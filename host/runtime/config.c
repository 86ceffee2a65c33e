#include "runtime/config.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "devices/link.h"
#include "sched/epoch.h"
#include "sched/policy.h"

#define MAX_THREADS 255 // what a ring doorbell can name; the device may have fewer
#define MAX_GATEWAYS 16
#define MAX_CONNECTIONS (1U << 24)
#define MAX_VERBOSITY 9
#define MAX_DRAIN_SECONDS 3600
#define POLICY_NAMES "lease, key, flow, steal or central"
#define MODE_NAMES "dedicated, spread or compact"
#define MIN_EPOCH_NS (100 * KW_MICROSECOND)
#define MAX_EPOCH_NS KW_SECOND
#define SIM_EPOCH_NS (50 * KW_MILLISECOND) // a snapshot takes the simulated card milliseconds
#define MAX_STACKS 16384 // each takes two of the 65,530 mappings that Linux allows by default
#define MIN_STACK_KIB 64
#define MAX_STACK_KIB (64U << 10)

enum option {
    PORT,
    UDP_PORT,
    LISTEN,
    UNIX_SOCKET,
    UNIX_MASK,
    THREADS,
    MIN_THREADS,
    MODE,
    CPUS,
    GATEWAYS,
    IO,
    CONN_LIMIT,
    USER,
    DAEMON,
    PID_FILE,
    DRAIN,
    VERBOSITY,
    ORDER,
    DEVICE,
    POLICY,
    DEPTH,
    EPOCH,
    PREEMPT,
    STACKS,
    STACK_SIZE,
    FIRMWARE,
    PCI,
    FEC,
    EAL,
    DPDK_PORT,
    WIRE,
    ADDRESS,
    MAC,
    TRACE,
    PCIE_JITTER,
    CONTROL,
    METRICS,
    READY_MESSAGE,
    OPTION_COUNT,
};

static const struct kw_option options[OPTION_COUNT + 1] = {
    [PORT] = {"port", "PORT", "TCP port; 0 is off"},
    [UDP_PORT] = {"udp-port", "PORT", "UDP port; 0 is off (default 0)"},
    [LISTEN] = {"listen", "HOST,...",
                "names or addresses, each with any :PORT (default 127.0.0.1)"},
    [UNIX_SOCKET] = {"unix-socket", "PATH", "listen on this Unix socket, and on no port"},
    [UNIX_MASK] = {"unix-mask", "MODE", "that socket's permissions, in octal (default 700)"},
    [THREADS] = {"threads", "N", "workers (default 4)"},
    [MIN_THREADS] = {"min-threads", "N", "retire workers down to this many when load is low"},
    [MODE] = {"mode", "MODE", MODE_NAMES " (default compact; on sim and vfio, spread)"},
    [CPUS] = {"cpus", "LIST", "pin the engines' threads to these CPUs, like 0-3,8"},
    [GATEWAYS] = {"gateways", "N", "engines that serve kernel sockets (default 1)"},
    [IO] = {"io", "KIND", "how they reach sockets: uring, epoll or auto (default auto)"},
    [CONN_LIMIT] = {"conn-limit", "N", "most connections at once (default 1024)"},
    [USER] = {"user", "NAME", "run as this user once the sockets and the device are open"},
    [DAEMON] = {"daemon", "on|off", "go into the background once the server listens"},
    [PID_FILE] = {"pidfile", "FILE", "keep the process id in this file while the server runs"},
    [DRAIN] = {"drain", "SECONDS", "how long SIGTERM waits to answer requests (default 5)"},
    [ORDER] = {"order", "SCOPE", "order a client's effects by connection (the default) or key"},
    [VERBOSITY] = {"verbosity", "N", "1 logs clients' faults, 2 also each connection (default 0)"},
    [DEVICE] = {"device", "KIND", "soft, dpdk, sim or vfio, a PCIe card (default soft)"},
    [POLICY] = {"policy", "NAME", POLICY_NAMES " (default lease)"},
    [DEPTH] = {"depth", "N", "most requests outstanding on a worker, or auto (default auto)"},
    [EPOCH] = {"epoch", "TIME", "how often to rebalance (default 1ms to 16ms; on sim, 50ms)"},
    [PREEMPT] = {"preempt", "on|off", "let suspendable requests give way (default on)"},
    [STACKS] = {"stacks", "N", "most suspendable requests in progress (default 1024)"},
    [STACK_SIZE] = {"stack-size", "KIB", "the stack of a suspendable request (default 256)"},
    [FIRMWARE] = {"firmware", "FILE", "parser image to load in place of the built-in one"},
    [PCI] = {"pci", "ADDRESS", "on vfio, which card (default: the only one)"},
    [FEC] = {"fec", "rs|off", "on vfio, the link's error correction (default rs)"},
    [EAL] = {"eal", "ARGUMENTS", "on dpdk, arguments for DPDK's EAL, with spaces between"},
    [DPDK_PORT] = {"dpdk-port", "NAME", "on dpdk, which port (default: the only one)"},
    [WIRE] = {"wire", "INTERFACE", "on sim, carry whole frames on this interface"},
    [ADDRESS] = {"address", "IP/PREFIX", "the card's address on the wire, once for each family"},
    [MAC] = {"mac", "MAC", "the card's MAC address on the wire"},
    [TRACE] = {"trace", "FILE", "write the simulated card's waveforms"},
    [PCIE_JITTER] = {"pcie-jitter", "SEED", "delay and reorder simulated PCIe traffic; 0 is off"},
    [CONTROL] = {"control", "PATH", "answer keywayctl on this Unix socket"},
    [METRICS] = {"metrics", "[HOST:]PORT",
                 "serve Prometheus metrics there (default host 127.0.0.1)"},
    [READY_MESSAGE] = {"ready-message", "TEXT", "print this line once the server listens"},
};

const struct kw_option *kw_config_options(void) {
    return options;
}

struct kw_config *kw_config_new(void) {
    struct kw_config *config = malloc(sizeof *config);
    if (config)
        *config = (struct kw_config){.threads = 4,
                                     .gateways = 1,
                                     .conn_limit = 1024,
                                     .drain_seconds = 5,
                                     .unix_mask = S_IRWXU,
                                     .preempt = true,
                                     .rs_fec = true,
                                     .stacks = 1024,
                                     .stack_kib = 256,
                                     .depth = KW_AUTO_DEPTH};
    return config;
}

static void forget_hosts(struct kw_config *config, size_t first) {
    for (size_t i = first; i < KW_MAX_LISTEN; i++) {
        free(config->listen[i].name);
        config->listen[i].name = NULL;
    }
    config->listen_count = first;
}

void kw_config_free(struct kw_config *config) {
    if (!config)
        return;
    forget_hosts(config, 0);
    free(config->unix_socket);
    free(config->pid_file);
    free(config->user);
    free(config->device);
    free(config->firmware);
    free(config->eal);
    free(config->dpdk_port);
    free(config->wire);
    free(config->trace);
    free(config->control);
    free(config->metrics.name);
    free(config->ready_message);
    free(config);
}

struct setting {
    const char *name, *value;
    struct kw_error *error;
};

static bool refuse(struct setting setting, const char *wanted) {
    return kw_error_set(setting.error, "%s must be %s, not '%.100s'", setting.name, wanted,
                        setting.value);
}

static bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number) {
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0 && *number >= least &&
           *number <= most;
}

static bool set_wide(struct setting setting, uint64_t least, uint64_t most, uint64_t *field) {
    uint64_t number;
    if (parse_number(setting.value, least, most, &number)) {
        *field = number;
        return true;
    }
    struct kw_error range;
    kw_error_set(&range, "a number from %" PRIu64 " to %" PRIu64, least, most);
    return refuse(setting, range.message);
}

static bool set_number(struct setting setting, unsigned least, unsigned most, unsigned *field) {
    uint64_t number = *field;
    bool valid = set_wide(setting, least, most, &number);
    *field = (unsigned)number;
    return valid;
}

static bool set_depth(struct setting setting, unsigned *field) {
    uint64_t depth = KW_AUTO_DEPTH;
    if (strcmp(setting.value, "auto") != 0 &&
        !parse_number(setting.value, 1, KW_ABI_MAX_DEPTH, &depth)) {
        struct kw_error range;
        kw_error_set(&range, "a number from 1 to %u, or auto", KW_ABI_MAX_DEPTH);
        return refuse(setting, range.message);
    }
    *field = (unsigned)depth;
    return true;
}

static bool set_policy(struct setting setting, enum kw_abi_policy *field) {
    const struct kw_policy *policy = kw_policy_find(setting.value);
    if (!policy || !policy->on_card)
        return refuse(setting, POLICY_NAMES);
    *field = policy->card_policy;
    return true;
}

bool kw_parse_policy(const char *text, enum kw_abi_policy *policy, struct kw_error *error) {
    return set_policy((struct setting){options[POLICY].name, text, error}, policy);
}

static const struct {
    const char *name;
    uint64_t ns;
} units[] = {{"s", KW_SECOND}, {"ms", KW_MILLISECOND}, {"us", KW_MICROSECOND}, {"ns", 1}};

bool kw_parse_time(const char *text, uint64_t least, uint64_t most, uint64_t *nanoseconds) {
    char *unit;
    uint64_t count = strtoull(text, &unit, 10);
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (isdigit((unsigned char)text[0]) && strcmp(unit, units[i].name) == 0 &&
            count <= most / units[i].ns && count * units[i].ns >= least) {
            *nanoseconds = count * units[i].ns;
            return true;
        }
    }
    return false;
}

const char *kw_largest_unit(uint64_t *time) {
    size_t i = 0;
    while (*time % units[i].ns != 0)
        i++;
    *time /= units[i].ns;
    return units[i].name;
}

static bool set_epoch(struct setting setting, uint64_t *field) {
    return kw_parse_time(setting.value, MIN_EPOCH_NS, MAX_EPOCH_NS, field) ||
           refuse(setting, "a whole number of us, ms or s, from 100us to 1s");
}

static bool set_switch(struct setting setting, bool *field) {
    bool on = strcmp(setting.value, "on") == 0;
    if (!on && strcmp(setting.value, "off") != 0)
        return refuse(setting, "on or off");
    *field = on;
    return true;
}

static bool set_order(struct setting setting, bool *by_key) {
    bool key = strcmp(setting.value, "key") == 0;
    if (!key && strcmp(setting.value, "connection") != 0)
        return refuse(setting, "connection or key");
    *by_key = key;
    return true;
}

static bool set_io(struct setting setting, enum kw_io *field) {
    static const char *const names[] = {
        [KW_IO_AUTO] = "auto", [KW_IO_URING] = "uring", [KW_IO_EPOLL] = "epoll"};
    for (enum kw_io io = 0; io < sizeof names / sizeof *names; io++) {
        if (strcmp(setting.value, names[io]) == 0) {
            *field = io;
            return true;
        }
    }
    return refuse(setting, "uring, epoll or auto");
}

static bool set_mode(struct setting setting, enum kw_mode *field) {
    static const char *const names[] = {[KW_MODE_DEDICATED] = "dedicated",
                                        [KW_MODE_SPREAD] = "spread",
                                        [KW_MODE_COMPACT] = "compact"};
    for (enum kw_mode mode = KW_MODE_DEDICATED; mode < sizeof names / sizeof *names; mode++) {
        if (strcmp(setting.value, names[mode]) == 0) {
            *field = mode;
            return true;
        }
    }
    return refuse(setting, MODE_NAMES);
}

static bool set_cpus(struct setting setting, struct kw_cpus *field) {
    struct kw_error fault;
    return kw_cpus_parse(setting.value, field, &fault) ||
           kw_error_set(setting.error, "cpus must be a list like 0-3,8, not '%.60s': %.100s",
                        setting.value, fault.message);
}

static bool set_permissions(struct setting setting, unsigned *field) {
    unsigned long mode = strtoul(setting.value, NULL, 8);
    if (setting.value[strspn(setting.value, "01234567")] != '\0' || mode > ACCESSPERMS)
        return refuse(setting, "an octal mode from 0 to 777");
    *field = (unsigned)mode;
    return true;
}

static bool set_text(struct setting setting, char **field) {
    char *copy = strdup(setting.value);
    if (!copy)
        return kw_error_errno(setting.error, "cannot set %s", setting.name);
    free(*field);
    *field = copy;
    return true;
}

// The colon before a host's port, or null. An IPv6 address needs brackets to have a port.
static const char *find_port(const char *host, size_t size) {
    const char *colon = memrchr(host, ':', size);
    bool has_port = colon && (colon == memchr(host, ':', size) || colon[-1] == ']');
    return has_port ? colon : NULL;
}

static bool read_host(struct setting setting, const char *host, size_t size, struct kw_host *read) {
    const char *colon = find_port(host, size);
    unsigned long port = 0;
    if (colon) {
        char *end;
        port = strtoul(colon + 1, &end, 10);
        if (!isdigit((unsigned char)colon[1]) || end != host + size || port == 0 ||
            port > UINT16_MAX)
            return refuse(setting, "HOST or HOST:PORT, with a port from 1 to 65535");
        size = (size_t)(colon - host);
    }
    if (size >= 2 && host[0] == '[' && host[size - 1] == ']') {
        host++;
        size -= 2;
    }
    if (size == 0)
        return refuse(setting, "addresses or names with commas between");
    *read = (struct kw_host){strndup(host, size), (unsigned)port};
    return read->name || kw_error_errno(setting.error, "cannot set %s", setting.name);
}

static bool add_host(struct kw_config *config, struct setting setting, const char *host,
                     size_t size) {
    if (config->listen_count >= KW_MAX_LISTEN)
        return kw_error_set(setting.error, "listen takes at most %d addresses", KW_MAX_LISTEN);
    bool read = read_host(setting, host, size, &config->listen[config->listen_count]);
    config->listen_count += read;
    return read;
}

static bool set_metrics(struct kw_config *config, struct setting setting) {
    char loopback[sizeof "127.0.0.1:65535"];
    const char *text = setting.value;
    uint64_t port;
    if (parse_number(text, 1, UINT16_MAX, &port)) {
        snprintf(loopback, sizeof loopback, "127.0.0.1:%u", (uint16_t)port);
        text = loopback;
    }
    struct kw_host host;
    if (!find_port(text, strlen(text)) || !read_host(setting, text, strlen(text), &host))
        return refuse(setting, "PORT or HOST:PORT, with a port from 1 to 65535");
    free(config->metrics.name);
    config->metrics = host;
    return true;
}

static bool add_hosts(struct kw_config *config, struct setting setting) {
    size_t before = config->listen_count;
    for (const char *host = setting.value;; host++) {
        size_t size = strcspn(host, ",");
        if (!add_host(config, setting, host, size))
            break;
        host += size;
        if (*host == '\0')
            return true;
    }
    forget_hosts(config, before);
    return false;
}

static bool set_address(struct kw_config *config, struct setting setting) {
    char ip[INET6_ADDRSTRLEN] = "";
    size_t size = strcspn(setting.value, "/");
    if (size < sizeof ip)
        memcpy(ip, setting.value, size);
    bool ipv6 = strchr(ip, ':') != NULL;
    struct in6_addr address = {0};
    uint64_t prefix;
    if (setting.value[size] != '/' || inet_pton(ipv6 ? AF_INET6 : AF_INET, ip, &address) != 1 ||
        IN6_IS_ADDR_UNSPECIFIED(&address) ||
        !parse_number(setting.value + size + 1, 1, ipv6 ? 128 : 32, &prefix))
        return refuse(setting, "an IP address and a prefix length, like 192.0.2.1/24");
    uint8_t *prefix_field = ipv6 ? &config->ipv6_prefix : &config->ipv4_prefix;
    if (*prefix_field != 0)
        return kw_error_set(setting.error, "address is given twice for IPv%d", ipv6 ? 6 : 4);
    *prefix_field = (uint8_t)prefix;
    if (ipv6)
        config->ipv6 = address;
    else
        memcpy(&config->ipv4, &address, sizeof config->ipv4);
    return true;
}

static bool set_mac(struct kw_config *config, struct setting setting) {
    const char *wanted = "a unicast MAC address, like 02:00:00:00:00:01";
    uint8_t mac[sizeof config->mac];
    uint8_t any = 0;
    for (size_t i = 0; i < sizeof mac; i++) {
        const char *pair = setting.value + 3 * i;
        if (!isxdigit((unsigned char)pair[0]) || !isxdigit((unsigned char)pair[1]) ||
            pair[2] != (i + 1 < sizeof mac ? ':' : '\0'))
            return refuse(setting, wanted);
        mac[i] = (uint8_t)strtoul(pair, NULL, 16);
        any |= mac[i];
    }
    if (!any || mac[0] & 1)
        return refuse(setting, wanted);
    memcpy(config->mac, mac, sizeof mac);
    return true;
}

static bool set(struct kw_config *config, enum option option, struct setting setting) {
    if (option < OPTION_COUNT && (!setting.value || setting.value[0] == '\0'))
        return kw_error_set(setting.error, "%s needs a value", setting.name);
    switch (option) {
    case PORT:
        return set_number(setting, 0, UINT16_MAX, &config->port);
    case UDP_PORT:
        return set_number(setting, 0, UINT16_MAX, &config->udp_port);
    case LISTEN:
        return add_hosts(config, setting);
    case UNIX_SOCKET:
        return set_text(setting, &config->unix_socket);
    case UNIX_MASK:
        return set_permissions(setting, &config->unix_mask);
    case THREADS:
        return set_number(setting, 1, MAX_THREADS, &config->threads);
    case MIN_THREADS:
        return set_number(setting, 1, MAX_THREADS, &config->min_threads);
    case MODE:
        return set_mode(setting, &config->mode);
    case CPUS:
        return set_cpus(setting, &config->cpus);
    case GATEWAYS:
        return set_number(setting, 1, MAX_GATEWAYS, &config->gateways);
    case IO:
        return set_io(setting, &config->io);
    case CONN_LIMIT:
        return set_number(setting, 1, MAX_CONNECTIONS, &config->conn_limit);
    case USER:
        return set_text(setting, &config->user);
    case DAEMON:
        return set_switch(setting, &config->daemon);
    case PID_FILE:
        return set_text(setting, &config->pid_file);
    case DRAIN:
        return set_number(setting, 0, MAX_DRAIN_SECONDS, &config->drain_seconds);
    case ORDER:
        return set_order(setting, &config->order_by_key);
    case VERBOSITY:
        return set_number(setting, 0, MAX_VERBOSITY, &config->verbosity);
    case DEVICE:
        return set_text(setting, &config->device);
    case POLICY:
        return set_policy(setting, &config->policy);
    case DEPTH:
        return set_depth(setting, &config->depth);
    case EPOCH:
        return set_epoch(setting, &config->epoch_ns);
    case PREEMPT:
        return set_switch(setting, &config->preempt);
    case STACKS:
        return set_number(setting, 1, MAX_STACKS, &config->stacks);
    case STACK_SIZE:
        return set_number(setting, MIN_STACK_KIB, MAX_STACK_KIB, &config->stack_kib);
    case FIRMWARE:
        return set_text(setting, &config->firmware);
    case PCI:
        return kw_pci_parse_address(setting.value, config->pci) ||
               refuse(setting, KW_PCI_ADDRESS_FORM);
    case FEC:
        return kw_fec_parse(setting.value, &config->rs_fec) || refuse(setting, KW_FEC_NAMES);
    case EAL:
        return set_text(setting, &config->eal);
    case DPDK_PORT:
        return set_text(setting, &config->dpdk_port);
    case WIRE:
        return set_text(setting, &config->wire);
    case ADDRESS:
        return set_address(config, setting);
    case MAC:
        return set_mac(config, setting);
    case TRACE:
        return set_text(setting, &config->trace);
    case PCIE_JITTER:
        return set_wide(setting, 0, UINT64_MAX, &config->pcie_jitter);
    case CONTROL:
        return set_text(setting, &config->control);
    case METRICS:
        return set_metrics(config, setting);
    case READY_MESSAGE:
        return set_text(setting, &config->ready_message);
    case OPTION_COUNT:
        break;
    }
    return kw_error_set(setting.error, "there is no option '%.100s'", setting.name);
}

const char *kw_parse_number(const char *name, const char *text, unsigned least, unsigned most,
                            unsigned *number) {
    static _Thread_local struct kw_error error;
    struct setting setting = {.name = name, .value = text, .error = &error};
    return set_number(setting, least, most, number) ? NULL : error.message;
}

const char *kw_config_set(struct kw_config *config, const char *name, const char *value) {
    enum option option = 0;
    while (option < OPTION_COUNT && strcmp(options[option].name, name) != 0)
        option++;
    struct setting setting = {name, value, &config->error};
    if (!set(config, option, setting))
        return config->error.message;
    config->given |= UINT64_C(1) << option;
    return NULL;
}

const char *kw_config_device(const struct kw_config *config) {
    return config->device ? config->device : "soft";
}

uint64_t kw_config_epoch_ns(const struct kw_config *config) {
    if (config->epoch_ns > 0)
        return config->epoch_ns;
    return strcmp(kw_config_device(config), "sim") == 0 ? SIM_EPOCH_NS : KW_EPOCH_NS;
}

static bool is_given(const struct kw_config *config, enum option option) {
    return config->given >> option & 1;
}

static bool check_device(const struct kw_config *config, struct kw_error *error) {
    static const char *const only_on[OPTION_COUNT] = {
        [PCI] = "vfio", [FEC] = "vfio",  [EAL] = "dpdk",       [DPDK_PORT] = "dpdk",
        [WIRE] = "sim", [TRACE] = "sim", [PCIE_JITTER] = "sim"};
    const char *device = kw_config_device(config);
    for (enum option option = 0; option < OPTION_COUNT; option++)
        if (only_on[option] && is_given(config, option) && strcmp(only_on[option], device) != 0)
            return kw_error_set(error, "%s is for device %s, not %.100s", options[option].name,
                                only_on[option], device);
    bool has_address = is_given(config, ADDRESS);
    if (strcmp(device, "vfio") == 0 || strcmp(device, "dpdk") == 0)
        return has_address || kw_error_set(error, "device %s needs an address", device);
    if (config->wire && !has_address)
        return kw_error_set(error, "wire needs an address");
    if (!config->wire && (has_address || is_given(config, MAC)))
        return kw_error_set(error, "%s needs a wire", has_address ? "address" : "mac");
    return true;
}

bool kw_config_check(const struct kw_config *config, struct kw_error *error) {
    if (!check_device(config, error))
        return false;
    if (config->min_threads > config->threads)
        return kw_error_set(error, "min-threads %u is more than threads %u", config->min_threads,
                            config->threads);
    if (config->port == 0 && config->udp_port == 0 && !config->unix_socket)
        return kw_error_set(error, "port and udp-port are both 0, so there is nothing to serve");
    return true;
}
