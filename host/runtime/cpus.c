#include "runtime/cpus.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

#define MAX_NODES 1024
#define STAT_IDLE_COLUMN 4

// Reads the number after `prefix`, and returns what follows it. Null if the text is otherwise.
static const char *read_number(const char *text, const char *prefix, unsigned long *number) {
    size_t size = strlen(prefix);
    if (strncmp(text, prefix, size) != 0 || !isdigit((unsigned char)text[size]))
        return NULL;
    char *end;
    *number = strtoul(text + size, &end, 10);
    return end;
}

static bool add_range(struct kw_cpus *cpus, unsigned long first, unsigned long last,
                      struct kw_error *error) {
    if (first >= CPU_SETSIZE || last >= CPU_SETSIZE)
        return kw_error_set(error, "the highest CPU is %d", CPU_SETSIZE - 1);
    if (last < first)
        return kw_error_set(error, "the range %lu-%lu runs backwards", first, last);
    for (unsigned cpu = (unsigned)first; cpu <= last; cpu++) {
        if (kw_cpus_contain(cpus, cpu))
            return kw_error_set(error, "CPU %u comes twice", cpu);
        cpus->numbers[cpus->count++] = (uint16_t)cpu;
    }
    return true;
}

bool kw_cpus_parse(const char *text, struct kw_cpus *cpus, struct kw_error *error) {
    struct kw_cpus list = {0};
    do {
        unsigned long first = 0;
        text = read_number(text, list.count > 0 ? "," : "", &first);
        unsigned long last = first;
        if (text && *text == '-')
            text = read_number(text, "-", &last);
        if (!text)
            return kw_error_set(error, "it takes numbers and ranges, with commas between");
        if (!add_range(&list, first, last, error))
            return false;
    } while (*text != '\0');
    *cpus = list;
    return true;
}

bool kw_cpus_allowed(struct kw_cpus *cpus, struct kw_error *error) {
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) != 0)
        return kw_error_errno(error, "cannot tell which CPUs the server may use");
    cpus->count = 0;
    for (uint16_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &set))
            cpus->numbers[cpus->count++] = cpu;
    return true;
}

bool kw_cpus_contain(const struct kw_cpus *cpus, unsigned cpu) {
    for (unsigned i = 0; i < cpus->count; i++)
        if (cpus->numbers[i] == cpu)
            return true;
    return false;
}

void kw_cpus_keep_node(struct kw_cpus *cpus, int node) {
    unsigned kept = 0;
    for (unsigned i = 0; i < cpus->count; i++)
        if (kw_node_of_cpu(cpus->numbers[i]) == node)
            cpus->numbers[kept++] = cpus->numbers[i];
    if (kept > 0)
        cpus->count = kept;
}

uint64_t kw_cpus_idle_time(const struct kw_cpus *cpus) {
    FILE *file = fopen("/proc/stat", "re");
    if (!file)
        return 0;
    uint64_t ticks = 0;
    char line[256];
    while (fgets(line, sizeof line, file) && strncmp(line, "cpu", strlen("cpu")) == 0) {
        unsigned long cpu = 0, idle = 0;
        const char *rest = read_number(line, "cpu", &cpu);
        for (int column = 0; rest && column < STAT_IDLE_COLUMN; column++)
            rest = read_number(rest, " ", &idle);
        if (rest && kw_cpus_contain(cpus, (unsigned)cpu))
            ticks += idle;
    }
    fclose(file);
    return ticks * (KW_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

bool kw_bind_thread(pid_t thread, const struct kw_cpus *cpus) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (unsigned i = 0; i < cpus->count; i++)
        CPU_SET(cpus->numbers[i], &set);
    return sched_setaffinity(thread, sizeof set, &set) == 0;
}

bool kw_run_on_cpus(const struct kw_cpus *cpus) {
    return kw_bind_thread(0, cpus);
}

bool kw_run_on_cpu(unsigned cpu) {
    return kw_run_on_cpus(&(struct kw_cpus){1, {(uint16_t)cpu}});
}

int kw_node_of_cpu(unsigned cpu) {
    char path[sizeof "/sys/devices/system/cpu/cpu4294967295"];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u", cpu);
    DIR *directory = opendir(path);
    if (!directory)
        return KW_NO_NODE;
    unsigned long node = MAX_NODES;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (read_number(entry->d_name, "node", &node))
            break;
    closedir(directory);
    return node < MAX_NODES ? (int)node : KW_NO_NODE;
}

struct node_mask {
    unsigned long words[MAX_NODES / LONG_WIDTH];
};

// Linux reads one bit fewer than it is told.
#define NODE_MASK_BITS (MAX_NODES + 1UL)

static struct node_mask mask_of(int node) {
    struct node_mask mask = {0};
    if (node >= 0 && node < MAX_NODES)
        mask.words[node / LONG_WIDTH] = 1UL << node % LONG_WIDTH;
    return mask;
}

void kw_prefer_node(int node) {
    struct node_mask mask = mask_of(node);
    syscall(SYS_set_mempolicy, node == KW_NO_NODE ? MPOL_DEFAULT : MPOL_PREFERRED, mask.words,
            NODE_MASK_BITS);
}

void kw_move_to_node(void *memory, size_t size, int node) {
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t start = ((uintptr_t)memory + page - 1) / page * page;
    uintptr_t end = ((uintptr_t)memory + size) / page * page;
    struct node_mask mask = mask_of(node);
    if (node != KW_NO_NODE && start < end)
        syscall(SYS_mbind, start, end - start, MPOL_PREFERRED, mask.words, NODE_MASK_BITS,
                MPOL_MF_MOVE);
}
