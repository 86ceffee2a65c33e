// A batch's transfers on socket pairs, by the back end that the argument names.
#include <errno.h>
#include <unistd.h>

#include "runtime/batch.h"
#include "tests/device/check.h"

enum { PAIRS = KW_MAX_TRANSFERS };

static struct kw_batch batch;
static int ours[PAIRS], theirs[PAIRS];
static uint8_t sent[KW_MAX_WRITE_BYTES], received[KW_MAX_WRITE_BYTES];

static void write_bytes(unsigned pair, size_t size) {
    kw_batch_write(&batch, NULL, ours[pair], &(struct iovec){sent, size}, 1);
}

static void expect_bytes(unsigned pair, size_t size) {
    CHECK(recv(theirs[pair], received, sizeof received, MSG_DONTWAIT) == (ssize_t)size);
    CHECK(memcmp(received, sent, size) == 0);
}

static void small_parts_are_joined_and_all_keep_their_order(void) {
    const size_t sizes[] = {1, 7, 5000, 1024, 3, 1025, 2000, 9};
    struct iovec parts[sizeof sizes / sizeof *sizes];
    size_t total = 0;
    for (unsigned i = 0; i < sizeof sizes / sizeof *sizes; total += sizes[i++])
        parts[i] = (struct iovec){sent + total, sizes[i]};
    kw_batch_write(&batch, NULL, ours[0], parts, sizeof parts / sizeof *parts);
    kw_batch_write(&batch, NULL, ours[1], parts, 2);
    CHECK(kw_batch_run(&batch) == 2);
    CHECK(batch.transfers[0].message.msg_iovlen == 6 && batch.transfers[1].message.msg_iovlen == 1);
    expect_bytes(0, total);
    expect_bytes(1, sizes[0] + sizes[1]);
}

// One that is all but full still takes the largest write.
static void a_batch_fills_by_bytes(void) {
    struct iovec parts[KW_MAX_WRITE_PARTS];
    const size_t each = KW_MAX_WRITE_BYTES / KW_MAX_WRITE_PARTS;
    for (unsigned i = 0; i < KW_MAX_WRITE_PARTS; i++)
        parts[i] = (struct iovec){sent + i * each, each};
    kw_batch_write(&batch, NULL, ours[0], parts, KW_MAX_WRITE_PARTS - 1);
    CHECK(!kw_batch_is_full(&batch));
    kw_batch_write(&batch, NULL, ours[1], parts, KW_MAX_WRITE_PARTS);
    CHECK(kw_batch_is_full(&batch) && kw_batch_run(&batch) == 2);
    const size_t sizes[] = {KW_MAX_WRITE_BYTES - each, KW_MAX_WRITE_BYTES};
    for (unsigned i = 0; i < 2; i++) {
        CHECK(batch.transfers[i].result == (ssize_t)sizes[i]);
        expect_bytes(i, sizes[i]);
    }
}

static void each_read_has_its_own_result_and_none_waits(void) {
    uint8_t rooms[PAIRS][PAIRS];
    for (unsigned i = 0; i < PAIRS; i++) {
        CHECK(i == 0 || write(theirs[i], sent, i) == i);
        kw_batch_read(&batch, rooms[i], ours[i], (struct iovec){rooms[i], PAIRS});
    }
    CHECK(kw_batch_is_full(&batch) && kw_batch_run(&batch) == PAIRS);
    CHECK(batch.transfers[0].result == -EAGAIN);
    for (unsigned i = 1; i < PAIRS; i++)
        CHECK(batch.transfers[i].result == i && memcmp(batch.transfers[i].owner, sent, i) == 0);

    // The read that found nothing is over, so what comes next is still in the socket.
    CHECK(write(theirs[0], sent, 1) == 1 && recv(ours[0], received, 2, MSG_DONTWAIT) == 1);
}

static void a_full_or_closed_socket_holds_up_no_other(void) {
    while (send(ours[0], sent, sizeof sent, MSG_DONTWAIT) > 0)
        continue;
    close(theirs[1]);
    for (unsigned i = 0; i < 3; i++)
        write_bytes(i, 10);
    CHECK(kw_batch_run(&batch) == 3);
    CHECK(batch.transfers[0].result == -EAGAIN && batch.transfers[1].result == -EPIPE);
    expect_bytes(2, 10);
}

int main(int count, char **words) {
    CHECK(count == 2);
    struct kw_config config = {.io = strcmp(words[1], "uring") == 0 ? KW_IO_URING : KW_IO_EPOLL};
    struct kw_server server = {.config = &config};
    struct kw_counters counters = {0};
    struct kw_error error;
    CHECK(kw_batch_open(&batch, &server, &counters, &error));
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (uint8_t)(i % 251);
    for (unsigned i = 0; i < PAIRS; i++) {
        int pair[2];
        CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
        ours[i] = pair[0];
        theirs[i] = pair[1];
    }
    small_parts_are_joined_and_all_keep_their_order();
    a_batch_fills_by_bytes();
    each_read_has_its_own_result_and_none_waits();
    a_full_or_closed_socket_holds_up_no_other();
    CHECK((kw_counter_read(&counters, KW_COUNT_URING_TRANSFERS) > 0) == (config.io == KW_IO_URING));
    kw_batch_close(&batch);
    return 0;
}
