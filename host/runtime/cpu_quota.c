#include "runtime/cpu_quota.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Where a version of cgroups keeps a quota and its period.
struct version {
    const char *mount, *quota_file, *period_file;
    unsigned period_column;
};

static const struct version version_1 = {"/sys/fs/cgroup/cpu", "cpu.cfs_quota_us",
                                         "cpu.cfs_period_us", 0};
static const struct version version_2 = {"/sys/fs/cgroup", "cpu.max", "cpu.max", 1};

static FILE *open_in(const char *directory, const char *name) {
    char path[PATH_MAX];
    bool fits = snprintf(path, sizeof path, "%s/%s", directory, name) < PATH_MAX;
    return fits ? fopen(path, "re") : NULL;
}

// 0 if there is none, as where the file says "max".
static long read_number(const char *directory, const char *name, unsigned column) {
    FILE *file = open_in(directory, name);
    if (!file)
        return 0;
    char line[64], *rest = fgets(line, sizeof line, file);
    fclose(file);
    long number = 0;
    for (unsigned i = 0; rest && i <= column; i++)
        number = strtol(rest, &rest, 10);
    return number;
}

// A container may have its own cgroup at the mount, so that the lower directories are absent.
static unsigned least_quota(const char *root, const struct version *version, const char *cgroup,
                            unsigned least) {
    char directory[PATH_MAX];
    if (snprintf(directory, sizeof directory, "%s%s%s/", root, version->mount, cgroup) >= PATH_MAX)
        return least;
    char *below_mount = directory + strlen(root) + strlen(version->mount);
    for (char *end; (end = strrchr(below_mount, '/'));) {
        *end = '\0';
        long quota = read_number(directory, version->quota_file, 0);
        long period = read_number(directory, version->period_file, version->period_column);
        if (quota > 0 && period > 0 && (quota - 1) / period < least)
            least = (unsigned)((quota - 1) / period + 1);
    }
    return least;
}

static bool names_cpu(char *controllers) {
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

unsigned kw_cpu_quota(const char *root) {
    unsigned least = KW_NO_CPU_QUOTA;
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return least;
    // Each line is NUMBER:CONTROLLERS:CGROUP, and version 2 names no controllers.
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *cgroup = line;
        *strchrnul(line, '\n') = '\0';
        strsep(&cgroup, ":");
        char *controllers = strsep(&cgroup, ":");
        if (cgroup && !*controllers)
            least = least_quota(root, &version_2, cgroup, least);
        else if (cgroup && names_cpu(controllers))
            least = least_quota(root, &version_1, cgroup, least);
    }
    fclose(file);
    return least;
}
