#include "runtime/upgrade/channel.h"

#include <errno.h>
#include <poll.h>
#include <stdalign.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"

#define MAGIC UINT64_C(0x000a79617779656b) // "keyway\n"
#define DESCRIPTORS_PER_SEND 253U          // Linux's limit
#define MAX_DESCRIPTORS (1U << 25)
#define MAX_BYTES (UINT64_C(1) << 36)
#define CANCEL_LOOK_MS 50

// Then come the descriptors, a batch with each byte, and then the bundle's bytes.
struct heading {
    uint64_t magic, descriptors, bytes;
};

struct rights {
    alignas(struct cmsghdr) char bytes[CMSG_SPACE(DESCRIPTORS_PER_SEND * sizeof(int))];
};

static bool hung_up(struct kw_channel *channel, struct kw_error *error) {
    channel->closed = true;
    return kw_error_set(error, "it hung up");
}

// After a call that failed. Returns whether to make it again.
static bool await(struct kw_channel *channel, short event, struct kw_error *error) {
    if (errno == EPIPE || errno == ECONNRESET)
        return hung_up(channel, error);
    if (errno != EAGAIN && errno != EINTR)
        return kw_error_errno(error, "cannot use the socket to it");
    if (channel->cancelled && *channel->cancelled)
        return kw_error_set(error, "the server is stopping");
    if (kw_now() >= channel->deadline)
        return kw_error_set(error, "it gave no answer in time");
    poll(&(struct pollfd){channel->descriptor, event, 0}, 1, CANCEL_LOOK_MS);
    return true;
}

static bool send_bytes(struct kw_channel *channel, const void *data, size_t size,
                       const int *descriptors, size_t count, struct kw_error *error) {
    struct rights rights = {0};
    struct iovec rest = {(void *)data, size};
    struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
    if (count > 0) {
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        *header = (struct cmsghdr){CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(header), descriptors, count * sizeof(int));
    }
    while (rest.iov_len > 0) {
        ssize_t sent = sendmsg(channel->descriptor, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0)
            rest = (struct iovec){(uint8_t *)rest.iov_base + sent, rest.iov_len - (size_t)sent};
        else if (!await(channel, POLLOUT, error))
            return false;
    }
    return true;
}

bool kw_channel_send(struct kw_channel *channel, const struct kw_bundle *message,
                     struct kw_error *error) {
    if (message->failed)
        return kw_error_set(error, "memory ran out");
    const int *descriptors = (const int *)message->descriptors.data;
    struct heading heading = {MAGIC, message->descriptors.size / sizeof(int), message->bytes.size};
    bool sent = send_bytes(channel, &heading, sizeof heading, NULL, 0, error);
    for (size_t done = 0; sent && done < heading.descriptors; done += DESCRIPTORS_PER_SEND)
        sent = send_bytes(channel, "", 1, descriptors + done,
                          MIN(heading.descriptors - done, DESCRIPTORS_PER_SEND), error);
    return sent && send_bytes(channel, message->bytes.data, heading.bytes, NULL, 0, error);
}

bool kw_channel_say(struct kw_channel *channel, const char *kind, const void *data, size_t size,
                    struct kw_error *error) {
    struct kw_bundle message = {0};
    kw_bundle_put(&message, kind, data, size);
    bool sent = kw_channel_send(channel, &message, error);
    kw_bundle_free(&message);
    return sent;
}

// `bundle` has room for a batch of descriptors.
static bool receive_bytes(struct kw_channel *channel, void *data, size_t size,
                          struct kw_bundle *bundle, struct kw_error *error) {
    for (struct iovec rest = {data, size}; rest.iov_len > 0;) {
        struct rights rights;
        struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
        if (bundle) {
            message.msg_control = &rights;
            message.msg_controllen = CMSG_LEN(DESCRIPTORS_PER_SEND * sizeof(int));
        }
        ssize_t got = recvmsg(channel->descriptor, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (got == 0)
            return hung_up(channel, error);
        if (got < 0 && !await(channel, POLLIN, error))
            return false;
        if (got < 0)
            continue;
        const struct cmsghdr *header = bundle ? CMSG_FIRSTHDR(&message) : NULL;
        if (header && header->cmsg_type == SCM_RIGHTS) {
            size_t bytes = header->cmsg_len - CMSG_LEN(0);
            memcpy(kw_buffer_extend(&bundle->descriptors, bytes), CMSG_DATA(header), bytes);
        }
        if (message.msg_flags & MSG_CTRUNC)
            return kw_error_set(error, "there are too many descriptors for the limit (ulimit -n)");
        rest = (struct iovec){(uint8_t *)rest.iov_base + got, rest.iov_len - (size_t)got};
    }
    return true;
}

static bool receive(struct kw_channel *channel, struct kw_bundle *message, struct kw_error *error) {
    struct heading heading;
    message->received = true;
    if (!receive_bytes(channel, &heading, sizeof heading, NULL, error))
        return false;
    if (heading.magic != MAGIC || heading.descriptors > MAX_DESCRIPTORS ||
        heading.bytes > MAX_BYTES)
        return kw_error_set(error, "it is not a Keyway server");
    size_t batches = howmany(heading.descriptors, DESCRIPTORS_PER_SEND);
    if (!kw_buffer_grow(&message->descriptors, batches * DESCRIPTORS_PER_SEND * sizeof(int)) ||
        !kw_buffer_extend(&message->bytes, heading.bytes))
        return kw_error_set(error, "memory ran out");
    for (char carrier; batches > 0; batches--)
        if (!receive_bytes(channel, &carrier, 1, message, error))
            return false;
    return receive_bytes(channel, message->bytes.data, heading.bytes, NULL, error);
}

static bool check_kind(struct kw_channel *channel, const struct kw_bundle *message,
                       const char *kind, void *data, size_t size, struct kw_error *error) {
    for (struct kw_item item = {0}; kw_bundle_next(message, &item);) {
        channel->declined = kw_item_is(&item, KW_FAILURE);
        if (channel->declined)
            return kw_error_set(error, "%.*s", (int)MIN(item.size, sizeof *error),
                                (const char *)item.data);
        if (kw_item_is(&item, kind) && item.size >= size) {
            if (size > 0)
                memcpy(data, item.data, size);
            return true;
        }
    }
    return kw_error_set(error, "it did not say '%s' in its turn", kind);
}

bool kw_channel_expect(struct kw_channel *channel, const char *kind, void *data, size_t size,
                       struct kw_bundle *message, struct kw_error *error) {
    struct kw_bundle own = {0};
    message = message ? message : &own;
    bool came =
        receive(channel, message, error) && check_kind(channel, message, kind, data, size, error);
    kw_bundle_free(&own);
    return came;
}
