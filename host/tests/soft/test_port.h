// A frame port in memory, and a software card on it whose engine the test polls.
#pragma once

#include "base/clock.h"
#include "devices/rings.h"
#include "devices/soft/soft.h"

#include "../device/check.h"

struct test_port {
    struct kw_frame_port port;
    struct kw_received_frame next; // given once, if it has bytes
    unsigned room;                 // frames that it will still take
    bool closed;
    size_t sent_size;
    uint8_t sent[KW_ABI_SLOT_BYTES]; // the last one
};

static inline unsigned test_port_receive(struct kw_frame_port *port,
                                         struct kw_received_frame *frames) {
    struct test_port *test = (struct test_port *)port;
    frames[0] = test->next;
    test->next.bytes = NULL;
    return frames[0].bytes != NULL;
}

static inline bool test_port_send(struct kw_frame_port *port, struct kw_abi_tx_header header,
                                  const struct iovec pieces[2]) {
    struct test_port *test = (struct test_port *)port;
    if (test->room == 0)
        return false;
    test->room--;
    CHECK(pieces[0].iov_len + pieces[1].iov_len == header.length);
    memcpy(test->sent, pieces[0].iov_base, pieces[0].iov_len);
    memcpy(test->sent + pieces[0].iov_len, pieces[1].iov_base, pieces[1].iov_len);
    test->sent_size = header.length;
    return true;
}

static inline bool test_port_yes(struct kw_frame_port *port) {
    (void)port;
    return true;
}

static inline enum kw_sleep test_port_sleep(struct kw_frame_port *port) {
    (void)port;
    return KW_SLEEP_UNTIL_SIGNALLED;
}

static inline void test_port_close(struct kw_frame_port *port) {
    ((struct test_port *)port)->closed = true;
}

static inline struct kw_device *test_port_open(struct test_port *test,
                                               const struct kw_device_config *config,
                                               struct kw_error *error) {
    static const struct kw_frame_port_ops ops = {
        test_port_receive, test_port_send, test_port_yes,   test_port_sleep, NULL,
        test_port_yes,     NULL,           test_port_close,
    };
    memset(test, 0, sizeof *test);
    test->port.ops = &ops;
    test->port.descriptor = -1;
    memcpy(test->port.mac, config->mac, sizeof config->mac);
    return kw_soft_open_on_port(config, &test->port, error);
}

static inline void settle(struct kw_device *device) {
    device->engine->now = kw_now();
    for (unsigned polls = 0; device->engine->poll(device->engine); polls++)
        CHECK(polls < 10000);
}
