// Reads the connections that want input, a batch at a time.
#include <errno.h>
#include <sys/param.h>

#include "runtime/connection_state.h"

// Deep pipelines are read a few at a time, so that their jobs stay in the processor's cache.
#define REQUESTS_PER_BATCH 192

static void start_read(struct kw_connection *connection) {
    struct kw_connections *owner = connection->owner;
    if (!kw_connection_wants_input(connection))
        return;
    enum kw_room room =
        kw_stream_make_room(&connection->input, &owner->buffers, connection->unfinished > 0);
    if (room == KW_ROOM_MADE) {
        kw_batch_read(&owner->batch, connection, connection->source.descriptor,
                      kw_stream_room(&connection->input));
    } else if (room == KW_ROOM_NO_MEMORY) {
        count(connection, KW_COUNT_OUT_OF_MEMORY, 1);
        kw_connection_end_input(connection);
        schedule(connection);
    }
}

static void end_read(struct kw_connection *connection, const struct kw_transfer *read) {
    // A short read saves the call that would say EAGAIN, but no event follows the peer's close.
    connection->readable =
        read->result > 0 && ((size_t)read->result == read->size || connection->peer_closed);
    if (read->result > 0) {
        kw_stream_received(&connection->input, (size_t)read->result);
        count(connection, KW_COUNT_BYTES_READ, read->result);
        connection->may_frame = kw_stream_size(&connection->input) > 0;
    } else if (read->result != -EAGAIN) {
        kw_connection_end_input(connection);
    }
}

// Judged by the requests that the last batch brought.
static unsigned reads_that_fit(const struct kw_connections *connections) {
    if (connections->framed <= connections->reads)
        return KW_MAX_TRANSFERS;
    return MAX(REQUESTS_PER_BATCH * connections->reads / connections->framed, KW_FEW_READS);
}

bool kw_connections_read(struct kw_connections *connections, unsigned most) {
    if (kw_list_is_empty(&connections->reading))
        return false;
    most = MIN(most, reads_that_fit(connections));
    connections->reads = connections->framed = 0;
    for (struct kw_list *link;
         connections->reads < most && !kw_batch_is_full(&connections->batch) &&
         (link = kw_list_pop(&connections->reading));
         connections->reads++)
        start_read(KW_CONTAINER(link, struct kw_connection, reading));
    unsigned made = kw_batch_run(&connections->batch);
    for (const struct kw_transfer *read = connections->batch.transfers; made > 0; made--, read++) {
        end_read(read->owner, read);
        kw_connection_take_turn(read->owner);
    }
    return true;
}
