// The shedder on a real socket, whose reader falls ever further behind and then catches up.
#include <arpa/inet.h>
#include <poll.h>

#include "base/clock.h"
#include "runtime/shedder.h"

#include "../device/check.h"

#define DATAGRAMS 100
#define CANNOT_TELL 77

static int buffer_size(int socket) {
    int size;
    CHECK(getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &size, &(socklen_t){sizeof size}) == 0);
    return size;
}

static void read_one(struct kw_shedder *shedder, int socket) {
    char byte;
    poll(NULL, 0, 5);
    CHECK(recv(socket, &byte, 1, 0) == 1);
    kw_shedder_note(shedder, socket, false, kw_now());
}

int main(void) {
    int self = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK(self >= 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    CHECK(bind(self, (struct sockaddr *)&address, size) == 0);
    CHECK(getsockname(self, (struct sockaddr *)&address, &size) == 0);
    CHECK(connect(self, (struct sockaddr *)&address, size) == 0);
    CHECK(setsockopt(self, SOL_SOCKET, SO_RCVBUF, &(int){1 << 20}, sizeof(int)) == 0);
    int full = buffer_size(self);
    if (full < 2 << 20)
        return CANNOT_TELL;

    // A queue that often empties is left alone.
    struct kw_shedder shedder = {0};
    for (unsigned i = 0; i < 20; i++) {
        CHECK(send(self, "x", 1, 0) == 1);
        read_one(&shedder, self);
        if (i % 3 == 1)
            kw_shedder_note(&shedder, self, true, kw_now());
        CHECK(buffer_size(self) == full);
    }
    for (unsigned i = 0; i < DATAGRAMS; i++)
        CHECK(send(self, "x", 1, 0) == 1);
    for (unsigned i = 0; buffer_size(self) == full; i++) {
        CHECK(i < DATAGRAMS);
        read_one(&shedder, self);
    }
    CHECK(buffer_size(self) < full);
    read_one(&shedder, self); // what was queued is still there
    kw_shedder_note(&shedder, self, true, kw_now());
    CHECK(buffer_size(self) == full);
}
