#include "net/arp.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static bool answers_for_all(const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        return true;
    bool answers = fgetc(file) == '0';
    fclose(file);
    return answers;
}

bool kw_arp_silence(const char *interface, int *setting, struct kw_error *error) {
    char path[80];
    snprintf(path, sizeof path, "/proc/sys/net/ipv4/conf/%s/arp_ignore", interface);
    *setting = -1;
    if (!answers_for_all(path))
        return true;
    *setting = open(path, O_WRONLY | O_CLOEXEC);
    if (*setting >= 0 && pwrite(*setting, "1", 1, 0) == 1)
        return true;
    kw_error_errno(error, "the wire %s needs 1 in %s (CAP_NET_ADMIN)", interface, path);
    if (*setting >= 0)
        close(*setting);
    *setting = -1;
    return false;
}

void kw_arp_restore(int setting) {
    if (setting < 0)
        return;
    (void)!pwrite(setting, "0", 1, 0);
    close(setting);
}
