#include "protocol.h"

#include <assert.h>
#include <inttypes.h>

#include "command.h"
#include "update.h"

#define HELP_TEXT                                                                                  \
    "find WORD [limit=N]    the best documents that have this word\n"                              \
    "any WORD... [limit=N]  the best that have any of these\n"                                     \
    "all WORD... [limit=N]  the best that have all of these\n"                                     \
    "put NAME TEXT          add or replace a document\n"                                           \
    "delete NAME            remove one\n"                                                          \
    "stats, help, quit\n"                                                                          \
    "end\n"

enum {
    LINE_SLACK = 64,     // for the verb, blanks and the ending
    POSTINGS_A_HIT = 16, // that take as long to score as a hit takes to sort and print
    LONG_POSTINGS = 2048,
};

struct connection {
    bool skips_line; // it has been told that this line is too long
};

// may_alias, because the runtime declares it as an array of integers.
struct __attribute__((may_alias)) note {
    const char *problem;
    enum verb verb;
    bool resubmitted;
    uint32_t arguments_at, arguments_size; // in the request's data
    struct update update;
};
static_assert(sizeof(struct note) <= KW_NOTE_BYTES, "a note must fit its frame");

size_t protocol_max_line(const struct service *service) {
    return service->max_document_bytes + MAX_ESCAPED_NAME_BYTES + LINE_SLACK;
}

// ---- Framing ----

static const char *frame_query(enum verb verb, struct span arguments, struct kw_frame *frame) {
    struct query query;
    const char *problem = command_query(verb, arguments, &query);
    if (problem)
        return problem;
    for (size_t i = 0; i < query.count; i++) {
        if (!kw_frame_add_key(frame, query.terms[i].bytes, query.terms[i].size, KW_READ)) {
            kw_frame_clear_keys(frame);
            return "the server has no room for this query's leases";
        }
    }
    // Only for keywayctl to show.
    frame->key_size = query.terms[0].size;
    frame->key = memmem(arguments.data, arguments.size, query.terms[0].bytes, frame->key_size);
    if (verb != FIND) {
        frame->class_id = CLASS_LONG;
        frame->flags = KW_FRAME_SUSPENDABLE;
    }
    return NULL;
}

static void frame_line(struct span line, struct kw_frame *frame, struct note *note) {
    struct span arguments = line;
    note->verb = command_verb(&arguments);
    note->arguments_at = line.size - arguments.size;
    note->arguments_size = arguments.size;
    if (note->verb == FIND || note->verb == ANY || note->verb == ALL) {
        note->problem = frame_query(note->verb, arguments, frame);
    } else if (note->verb == PUT || note->verb == DELETE) {
        frame->class_id = CLASS_UPDATE;
        frame->flags = KW_FRAME_SUSPENDABLE;
    } else if (note->verb == QUIT || note->verb == HTTP) {
        frame->flags = KW_FRAME_CLOSE;
    }
}

bool protocol_frame(void *context, const struct kw_input *input, struct kw_frame *frame) {
    struct connection *connection = input->state;
    struct note *note = (struct note *)frame->note;
    size_t most = protocol_max_line(context), size = input->size < most ? input->size : most;
    const uint8_t *newline = memchr(input->data, '\n', size);
    frame->consume = newline ? (size_t)(newline + 1 - input->data) : size;
    if (connection->skips_line || (!newline && size == most)) {
        note->verb = BLANK;
        if (!connection->skips_line)
            note->problem = "the line is too long: a text's limit is set by --max-document";
        connection->skips_line = !newline;
        return true;
    }
    if (!newline && !input->datagram)
        return false;
    frame->size = frame->consume;
    struct span line = {input->data, frame->size - (newline != NULL)};
    if (line.size > 0 && line.data[line.size - 1] == '\r')
        line.size--;
    frame_line(line, frame, note);
    return true;
}

// ---- Queries ----

static bool is_long(const struct query *query, const struct index *index) {
    const struct term *term = index_find(index, word_term(&query->terms[0]));
    size_t postings = term ? term->count : 0;
    size_t hits = postings < query->limit ? postings : query->limit;
    return postings + POSTINGS_A_HIT * hits > LONG_POSTINGS;
}

static void answer_query(struct service *service, struct kw_request *request, struct note *note,
                         struct span arguments) {
    struct query query;
    command_query(note->verb, arguments, &query);
    // Neither the card nor the framer can tell that a word is common.
    if (note->verb == FIND && !note->resubmitted && is_long(&query, &service->index)) {
        note->resubmitted = true;
        service->long_finds++;
        kw_resubmit_as(request, kw_request_partition(request), KW_READ, CLASS_LONG,
                       KW_FRAME_SUSPENDABLE);
        return;
    }
    struct ranking ranking;
    query_run(&query, &service->index, request, &ranking);
    kw_reply_format(request, "hits %zu of %" PRIu64 " at version %" PRIu64 "\n", ranking.count,
                    ranking.matches, ranking.version);
    for (const struct hit *hit = ranking.hits; hit < ranking.hits + ranking.count; hit++) {
        struct escaped_name name;
        kw_reply_format(request, "%" PRIu64 ".%09" PRIu64 " %s\n", hit->score / SCORE_SCALE,
                        hit->score % SCORE_SCALE, name_escape(hit->document->entry.key, &name));
        kw_yield(request);
    }
    kw_reply_format(request, "end\n");
}

// ---- Updates ----

static const char *begin_put(struct service *service, struct kw_request *request,
                             struct update *update, struct span name, struct span text) {
    if (text.size > service->max_document_bytes)
        return "the text is too long: its limit is set by --max-document";
    if (words_valid_size(text) < text.size)
        return "a text must be UTF-8, with no NUL";
    struct index *index = &service->index;
    update->fresh = document_new(name, text, &index->budget, index->server, request);
    if (!update->fresh)
        update->outcome = FULL;
    return NULL;
}

static const char *end_update(struct service *service, struct kw_request *request,
                              const struct update *update) {
    static const char *const outcomes[] = {
        [ADDED] = "added", [REPLACED] = "replaced", [DELETED] = "deleted"};
    if (update->outcome == NOT_FOUND)
        return "no document has that name";
    if (update->outcome == FULL) {
        service->refused_full++;
        return "the index is full, and is unchanged: delete documents, or raise --memory";
    }
    kw_reply_format(request, "%s at version %" PRIu64 "\n", outcomes[update->outcome],
                    update->version);
    return NULL;
}

// The first run holds no lease and changes nothing, since a datagram may be dropped after it.
static const char *answer_update(struct service *service, struct kw_request *request,
                                 struct note *note, struct span arguments) {
    struct name parsed = {0};
    struct span text = {0};
    const char *problem = update_needs_name(&note->update)
                              ? command_update(note->verb, arguments, &parsed, &text)
                              : NULL;
    if (problem)
        return problem;
    struct span name = {parsed.bytes, parsed.size};
    if (note->resubmitted)
        update_step(&note->update, &service->index, name);
    else if (note->verb == PUT)
        problem = begin_put(service, request, &note->update, name, text);
    if (problem)
        return problem;
    unsigned partition;
    if (!update_next(&note->update, &partition))
        return end_update(service, request, &note->update);
    note->resubmitted = true;
    kw_resubmit(request, partition, KW_WRITE);
    return NULL;
}

// Only a server that is stopping abandons a document that has postings, and the index keeps that.
void protocol_abandon(void *context, void *note) {
    struct service *service = context;
    struct document *fresh = ((struct note *)note)->update.fresh;
    if (fresh && fresh->posted == 0)
        document_free(fresh, &service->index.budget);
}

// ---- The rest ----

static void reply_counter(void *request, const char *name, uint64_t value) {
    kw_reply_format(request, "%s %" PRIu64 "\n", name, value);
}

static void answer_stats(struct service *service, struct kw_request *request) {
    const struct index *index = &service->index;
    struct snapshot snapshot = index_snapshot(index);
    reply_counter(request, "version", snapshot.version);
    reply_counter(request, "documents", snapshot.documents);
    reply_counter(request, "words", snapshot.words);
    reply_counter(request, "terms", index->term_count);
    reply_counter(request, "postings", index->posting_count);
    reply_counter(request, "index_bytes", index->budget.used);
    reply_counter(request, "max_index_bytes", index->budget.limit);
    reply_counter(request, "files_skipped", service->files_skipped);
    reply_counter(request, "long_finds", service->long_finds);
    reply_counter(request, "refused_full", service->refused_full);
    kw_stats(index->server, reply_counter, request);
    kw_reply_format(request, "end\n");
}

// Returns null, or what is wrong with the request.
static const char *answer(struct service *service, struct kw_request *request, struct note *note) {
    struct span arguments = {kw_request_data(request) + note->arguments_at, note->arguments_size};
    switch (note->verb) {
    case FIND:
    case ANY:
    case ALL:
        answer_query(service, request, note, arguments);
        return NULL;
    case PUT:
    case DELETE:
        return answer_update(service, request, note, arguments);
    case STATS:
        answer_stats(service, request);
        return NULL;
    case HELP:
        kw_reply_format(request, HELP_TEXT);
        return NULL;
    case HTTP:
        return "this server does not speak HTTP";
    case UNKNOWN:
        return "unknown command: try help";
    default:
        return NULL;
    }
}

void protocol_handle(void *context, struct kw_request *request) {
    struct note *note = kw_request_note(request);
    const char *problem = note->problem ? note->problem : answer(context, request, note);
    if (problem)
        kw_reply_format(request, "error %s\n", problem);
}
