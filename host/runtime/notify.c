#include "runtime/notify.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#define READY "READY=1"
#define SEND_SECONDS 5 // the manager's queue may be full while the machine starts

bool kw_notify_ready(struct kw_error *error) {
    const char *name = getenv("NOTIFY_SOCKET");
    if (!name || !name[0])
        return true;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(name);
    if ((name[0] != '/' && name[0] != '@') || length >= sizeof address.sun_path)
        return kw_error_set(error, "NOTIFY_SOCKET is not a Unix socket's address: %s", name);
    memcpy(address.sun_path, name, length);
    if (name[0] == '@')
        address.sun_path[0] = '\0';

    const struct timeval patience = {.tv_sec = SEND_SECONDS};
    int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool sent = manager >= 0 &&
                setsockopt(manager, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
                sendto(manager, READY, strlen(READY), 0, (const struct sockaddr *)&address,
                       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) >= 0;
    if (!sent)
        kw_error_errno(error, "cannot tell the service manager at %s that the server is ready",
                       name);
    if (manager >= 0)
        close(manager);
    return sent;
}
