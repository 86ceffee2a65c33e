#include "frame.h"

#include <assert.h>
#include <stdlib.h>

#include "bounds.h"
#include "client.h"
#include "reply.h"

enum {
    // Keys fold onto these, whatever their database, so that any number fit one transaction.
    // Each that a request needs costs a round trip to the card.
    KEY_PARTITIONS = 256,
    FLUSH_PARTITION = KEY_PARTITIONS, // keeps flushes apart
    PARTITIONS,
    CLASS_LONG = 1,       // as in rocksdb.kw
    LONG_ARGUMENTS = 512, // a command or transaction with more is in that class
};

static_assert(PARTITIONS <= KW_MAX_ADDED_PARTITIONS, "a request may need every partition");
static_assert(sizeof(struct note) <= KW_NOTE_BYTES, "the note must fit a frame");

// What the next EXEC will need, for its watches and its queue.
struct plan {
    bool in_multi, watches, writes, scans;
    size_t arguments;
    uint8_t access[PARTITIONS];
};

// The framer runs ahead of the handlers, so it keeps to what the requests alone decide. It cannot
// know the database, say, since a SELECT may be queued for an EXEC that a watch stops.
struct session {
    struct progress progress;
    struct plan plan;
    struct client client; // the framer only passes on its address
};

static unsigned partition_of(const struct service *service, struct store_bytes key) {
    return kw_partition_of(service->server, key.data, key.size) % KEY_PARTITIONS;
}

static void make_long(struct kw_frame *frame) {
    frame->class_id = CLASS_LONG;
    frame->flags |= KW_FRAME_SUSPENDABLE;
}

// Only a want of memory refuses a partition, and the runtime then closes the connection.
static void lease(struct kw_frame *frame, unsigned partition, enum kw_access access) {
    if (frame->access != KW_NONE) {
        kw_frame_add_partition(frame, partition, access);
        return;
    }
    frame->flags |= KW_FRAME_BY_PARTITION;
    frame->partition = partition;
    frame->access = access;
}

// ---- Transactions ----

static void plan_lease(struct plan *plan, unsigned partition, enum kw_access access) {
    if (plan->access[partition] < access)
        plan->access[partition] = (uint8_t)access;
}

static void plan_command(const struct service *service, struct plan *plan,
                         const struct command *command, const struct arguments *arguments) {
    for (size_t i = 0, keys = command_key_count(command, arguments->count); i < keys; i++)
        plan_lease(plan, partition_of(service, command_key(command, arguments->at, i)),
                   command->effect == WRITES ? KW_WRITE : KW_READ);
    if (command->effect == FLUSHES)
        plan_lease(plan, FLUSH_PARTITION, KW_WRITE);
    // A flush may overtake a transaction in its own database, whose writes then vanish with the
    // rest. Writes to another database would be seen to come late.
    if (command->control == CONTROL_SELECT)
        plan_lease(plan, FLUSH_PARTITION, KW_READ);
    plan->writes |= command->effect == WRITES || command->effect == FLUSHES;
    plan->scans |= command->effect == SCANS;
    plan->arguments += arguments->count;
}

static void lease_plan(const struct plan *plan, struct note *note, struct kw_frame *frame) {
    if (plan->scans || plan->arguments > LONG_ARGUMENTS)
        make_long(frame);
    note->snapshot = !plan->writes && !plan->watches;
    if (note->snapshot)
        return;
    for (unsigned partition = 0; partition < PARTITIONS; partition++) {
        enum kw_access access = plan->access[partition];
        if (access == KW_NONE && plan->scans)
            access = KW_READ;
        // EXEC changes its client, so it must not count as a read.
        if (access == KW_READ && !plan->writes && frame->access == KW_NONE)
            access = KW_WRITE;
        if (access != KW_NONE)
            lease(frame, partition, access);
    }
}

// Follows a command that runs at once.
static void follow(const struct service *service, struct plan *plan, struct note *note,
                   const struct arguments *arguments, struct kw_frame *frame) {
    enum control control = note->command->control;
    bool ends_multi = plan->in_multi && (control == CONTROL_EXEC || control == CONTROL_DISCARD);
    if (ends_multi && control == CONTROL_EXEC)
        lease_plan(plan, note, frame);
    if (ends_multi || control == CONTROL_RESET || control == CONTROL_UNWATCH)
        *plan = (struct plan){0};
    plan->in_multi |= control == CONTROL_MULTI;
    plan->watches |= control == CONTROL_WATCH && !plan->in_multi;
    if (plan->watches && !plan->in_multi && (control == CONTROL_WATCH || control == CONTROL_SELECT))
        plan_command(service, plan, note->command, arguments);
    if (control == CONTROL_QUIT)
        frame->flags |= KW_FRAME_CLOSE;
}

// ---- Commands ----

static void lease_command(const struct service *service, struct note *note,
                          const struct arguments *arguments, struct kw_frame *frame) {
    const struct command *command = note->command;
    size_t keys = command_key_count(command, arguments->count);
    // WATCH changes its client, so it must not count as a read.
    bool writes = command->effect == WRITES || command->control == CONTROL_WATCH;
    note->snapshot = command->effect == SCANS || (!writes && keys > 1);
    for (size_t i = 0; i < keys && !note->snapshot; i++)
        lease(frame, partition_of(service, command_key(command, arguments->at, i)),
              writes ? KW_WRITE : KW_READ);
    // Only for keywayctl to show.
    if (keys > 0) {
        struct store_bytes key = command_key(command, arguments->at, 0);
        frame->key = key.data;
        frame->key_size = key.size;
    }
    if (command->effect == FLUSHES)
        lease(frame, FLUSH_PARTITION, KW_WRITE);
    if (command->effect == SCANS || arguments->count > LONG_ARGUMENTS)
        make_long(frame);
}

static bool has_long_key(const struct command *command, const struct arguments *arguments) {
    for (size_t i = 0, keys = command_key_count(command, arguments->count); i < keys; i++)
        if (command_key(command, arguments->at, i).size > MAX_KEY_BYTES)
            return true;
    return false;
}

static enum verdict judge(const struct service *service, struct plan *plan, struct note *note,
                          const struct arguments *arguments, struct kw_frame *frame) {
    // A web page can make a browser send commands in the body of an HTTP request.
    if (bytes_are(arguments->at[0], "post") || bytes_are(arguments->at[0], "host:")) {
        frame->flags |= KW_FRAME_CLOSE;
        return VERDICT_IGNORE;
    }
    note->lookup = command_look_up(arguments->at, arguments->count, &note->command);
    if (note->lookup != FOUND) {
        if (note->command && note->command->control == CONTROL_EXEC)
            *plan = (struct plan){0};
        return VERDICT_REFUSE;
    }
    if (has_long_key(note->command, arguments)) {
        note->problem = "key exceeds maximum allowed size";
        return VERDICT_REFUSE;
    }
    if (plan->in_multi && note->command->control < CONTROL_MULTI) {
        plan_command(service, plan, note->command, arguments);
        return VERDICT_QUEUE;
    }
    lease_command(service, note, arguments, frame);
    follow(service, plan, note, arguments, frame);
    return VERDICT_RUN;
}

static void break_off(struct note *note, const char *problem, const struct kw_input *input,
                      struct kw_frame *frame) {
    note->verdict = VERDICT_PROTOCOL_ERROR;
    note->problem = problem;
    frame->size = 0;
    frame->consume = input->size;
    frame->flags |= KW_FRAME_CLOSE;
}

// False if the request is incomplete.
static bool describe(const struct service *service, struct session *session, struct note *note,
                     const struct kw_input *input, struct kw_frame *frame) {
    struct extent extent;
    if (!parse_extent(&session->progress, input->data, input->size, &extent))
        return false;
    note->count = extent.count;
    note->stray = extent.stray;
    note->in_multi = session->plan.in_multi;
    frame->size = frame->consume = extent.size;
    struct arguments arguments;
    if (extent.problem) {
        break_off(note, extent.problem, input, frame);
    } else if (extent.count == 0) {
        note->verdict = VERDICT_IGNORE;
    } else if (arguments_split(&arguments, input->data, extent.size, extent.count)) {
        note->verdict = judge(service, &session->plan, note, &arguments, frame);
        arguments_free(&arguments);
    } else {
        break_off(note, OUT_OF_MEMORY, input, frame);
    }
    return true;
}

bool frame_begin_connection(struct service *service, void *state) {
    struct session *session = calloc(1, sizeof *session);
    if (session)
        session->client.id = ++service->last_client_id;
    *(struct session **)state = session;
    return session != NULL;
}

bool frame_request(struct service *service, const struct kw_input *input, struct kw_frame *frame) {
    struct session *session = *(struct session **)input->state;
    struct note note = {.client = &session->client};
    if (!describe(service, session, &note, input, frame))
        return false;
    memcpy(frame->note, &note, sizeof note);
    return true;
}

void frame_end_connection(void *state) {
    struct session *session = *(struct session **)state;
    client_reset(&session->client);
    free(session);
}
