// Keeps a UDP socket's queue short under overload, and leaves it long for bursts.
//
// A queue that only grows makes every reply late. So once it is old and still ageing, the shedder
// shrinks the socket's buffer until the queue has emptied, and the kernel drops the excess.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Starts as all zeros.
struct kw_shedder {
    uint64_t looked_at; // 0 if the socket was empty since
    uint64_t age;       // of the last datagram read, at that look
    unsigned rises;     // looks in a row at which it was older
    int full_size;      // the buffer's size to go back to, or 0 if it is not shrunk
};

// Follows each read of the socket.
void kw_shedder_note(struct kw_shedder *shedder, int socket, bool emptied, uint64_t now);
