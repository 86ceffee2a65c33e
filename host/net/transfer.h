// One read or write of a socket that never waits.
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#define KW_MAX_TRANSFERS 32 // in one batch
#define KW_RECEIVE_FLAGS MSG_DONTWAIT
#define KW_SEND_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL)

struct kw_transfer {
    void *owner;
    int descriptor;
    bool sends;
    struct msghdr message; // a read has one part
    size_t size;           // of all the parts
    ssize_t result;        // bytes, or minus an errno
};

// Makes it with a system call of its own.
void kw_transfer_alone(struct kw_transfer *transfer);
