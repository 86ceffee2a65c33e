#include "runtime/shedder.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/clock.h"

#define LOOK_NS (4 * KW_MILLISECOND)
#define OLD_NS (20 * KW_MILLISECOND)
// A stall makes one rise, after which a server that keeps up shows falls.
#define RISES 3
#define SHORT_BUFFER_BYTES (512 << 10)

// The kernel stamps a socket's datagrams only once it has been asked this.
static uint64_t age_of_last_read(int socket) {
    struct timespec arrived, now;
    if (ioctl(socket, SIOCGSTAMPNS, &arrived) != 0)
        return 0;
    clock_gettime(CLOCK_REALTIME, &now);
    return kw_nanoseconds(now) > kw_nanoseconds(arrived)
               ? kw_nanoseconds(now) - kw_nanoseconds(arrived)
               : 0;
}

// The kernel doubles what it is given.
static void set_buffer(int socket, int size) {
    setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &(int){size / 2}, sizeof(int));
}

void kw_shedder_note(struct kw_shedder *shedder, int socket, bool emptied, uint64_t now) {
    if (emptied) {
        if (shedder->full_size > SHORT_BUFFER_BYTES)
            set_buffer(socket, shedder->full_size);
        *shedder = (struct kw_shedder){0};
        return;
    }
    if (shedder->looked_at == 0)
        shedder->looked_at = now;
    if (shedder->full_size > 0 || now - shedder->looked_at < LOOK_NS)
        return;
    uint64_t age = age_of_last_read(socket);
    shedder->rises = age > shedder->age ? shedder->rises + 1 : 0;
    shedder->age = age;
    shedder->looked_at = now;
    if (shedder->rises < RISES || age < OLD_NS)
        return;
    getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &shedder->full_size, &(socklen_t){sizeof(int)});
    if (shedder->full_size > SHORT_BUFFER_BYTES)
        set_buffer(socket, SHORT_BUFFER_BYTES);
}
