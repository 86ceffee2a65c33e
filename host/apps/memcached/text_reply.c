// Runs a parsed text request and words its reply.
#include <string.h>

#include "meta.h"

static const char version_line[] = "VERSION " PROTOCOL_VERSION "\r\n";

static const char *const messages[] = {
    [MESSAGE_NOTHING] = "",
    [MESSAGE_OK] = "OK\r\n",
    [MESSAGE_END] = "END\r\n",
    [MESSAGE_VERSION] = version_line,
    [MESSAGE_ERROR] = "ERROR\r\n",
    [MESSAGE_BAD_FORMAT] = "CLIENT_ERROR bad command line format\r\n",
    [MESSAGE_BAD_DELETE] =
        "CLIENT_ERROR bad command line format.  Usage: delete <key> [noreply]\r\n",
    [MESSAGE_BAD_CHUNK] = "CLIENT_ERROR bad data chunk\r\n",
    [MESSAGE_BAD_DELTA] = "CLIENT_ERROR invalid numeric delta argument\r\n",
    [MESSAGE_BAD_EXPTIME] = "CLIENT_ERROR invalid exptime argument\r\n",
    [MESSAGE_LONG_LINE] = "CLIENT_ERROR line too long\r\n",
    [MESSAGE_META_NOOP] = "MN\r\n",
    [MESSAGE_UNSUPPORTED] = "ERROR not supported by this server\r\n",
    [MESSAGE_NO_SHUTDOWN] = "ERROR: shutdown not enabled\r\n",
    [MESSAGE_BAD_LINE] = "CLIENT_ERROR bad command line\r\n",
    [MESSAGE_BAD_CLASS] = "BADCLASS invalid class id\r\n",
    [MESSAGE_BAD_SLAB] = "CLIENT_ERROR Illegal slab id\r\n",
    [MESSAGE_DUMP_NEEDS_TCP] = "CLIENT_ERROR a dump needs a connection\r\n",
    [MESSAGE_BAD_BASE64] = "CLIENT_ERROR error decoding key\r\n",
    [MESSAGE_BAD_TOKEN] = "CLIENT_ERROR bad token in command line format\r\n",
    [MESSAGE_BAD_INITIAL] = "CLIENT_ERROR invalid numeric initial value\r\n",
    [MESSAGE_BAD_META_DELTA] = "CLIENT_ERROR invalid numeric delta value\r\n",
    [MESSAGE_BAD_MODE_SIZE] = "CLIENT_ERROR incorrect length for M token\r\n",
    [MESSAGE_BAD_SET_MODE] = "CLIENT_ERROR invalid mode for ms M token\r\n",
    [MESSAGE_BAD_ARITHMETIC_MODE] = "CLIENT_ERROR invalid mode for ma M token\r\n",
    [MESSAGE_BAD_FLAG] = "CLIENT_ERROR invalid flag\r\n",
    [MESSAGE_DUPLICATE_FLAG] = "CLIENT_ERROR duplicate flag\r\n",
    [MESSAGE_BAD_FLAGS] = "CLIENT_ERROR invalid or duplicate flag\r\n",
    [MESSAGE_MANY_FLAGS] = "CLIENT_ERROR options flags too long\r\n",
    [MESSAGE_MANY_GET_FLAGS] = "CLIENT_ERROR options flags are too long\r\n",
    [MESSAGE_LONG_OPAQUE] = "CLIENT_ERROR opaque token too long\r\n",
};

static const char *const failures[] = {
    [OUTCOME_NOT_FOUND] = "NOT_FOUND\r\n",
    [OUTCOME_NOT_STORED] = "NOT_STORED\r\n",
    [OUTCOME_EXISTS] = "EXISTS\r\n",
    [OUTCOME_NOT_A_NUMBER] = "CLIENT_ERROR cannot increment or decrement non-numeric value\r\n",
    [OUTCOME_TOO_LARGE] = "SERVER_ERROR object too large for cache\r\n",
    [OUTCOME_NO_MEMORY] = "SERVER_ERROR out of memory storing object\r\n",
};

static void say(struct kw_request *request, const char *text) {
    if (*text)
        kw_reply(request, text, strlen(text));
}

void text_reply_failure(struct kw_request *request, enum outcome outcome) {
    say(request, failures[outcome]);
}

static inline uint8_t *put_field(uint8_t *out, uint64_t number) {
    return number_format(text_put(out, " "), number);
}

static void reply_item(const struct store *store, struct kw_request *request,
                       const struct text_request *text, const struct item *item) {
    size_t size = strlen("VALUE   \r\n\r\n") + item->key_size + number_digits(item->flags) +
                  number_digits(item->value_size) + item->value_size +
                  (text->with_cas ? 1 + number_digits(item->cas) : 0) +
                  (text->last_key ? strlen(messages[MESSAGE_END]) : 0);
    uint8_t *out = kw_reply_space(request, size);
    if (!out)
        return;
    out = text_put(out, "VALUE ");
    memcpy(out, kw_request_data(request) + text->command.key_offset, item->key_size);
    out += item->key_size;
    out = put_field(out, item->flags);
    out = put_field(out, item->value_size);
    if (text->with_cas)
        out = put_field(out, item->cas);
    out = text_put(out, "\r\n");
    store_read(store, item, out);
    out = text_put(out + item->value_size, "\r\n");
    if (text->last_key)
        text_put(out, messages[MESSAGE_END]);
}

static void reply_retrieval(const struct store *store, struct kw_request *request,
                            const struct text_request *text, const struct item *item) {
    if (item)
        reply_item(store, request, text, item);
    else if (text->last_key)
        say(request, messages[MESSAGE_END]);
}

static void reply_number(struct kw_request *request, uint64_t number) {
    uint8_t line[NUMBER_MAX_DIGITS + 2];
    const uint8_t *end = text_put(number_format(line, number), "\r\n");
    kw_reply(request, line, (size_t)(end - line));
}

static const char *success_of(enum verb verb) {
    switch (verb) {
    case VERB_TOUCH:
        return "TOUCHED\r\n";
    case VERB_DELETE:
        return "DELETED\r\n";
    case VERB_FLUSH:
        return messages[MESSAGE_OK];
    default:
        return "STORED\r\n";
    }
}

__attribute__((noinline)) static void run(struct cache *cache, struct kw_request *request,
                                          struct text_request *text) {
    struct result result = command_run(cache, request, &text->command);
    if (result.outcome == OUTCOME_PENDING || text->noreply)
        return;
    enum verb verb = text->command.verb;
    if (verb == VERB_GET_AND_TOUCH) {
        reply_retrieval(cache->store, request, text, result.item);
    } else if (result.outcome != OUTCOME_DONE) {
        text_reply_failure(request, result.outcome);
    } else if (verb == VERB_INCR || verb == VERB_DECR) {
        reply_number(request, result.number);
    } else {
        say(request, success_of(verb));
    }
}

static void reply_stat(struct kw_request *request, const char *name, const char *value) {
    const char *const parts[] = {"STAT ", name, " ", value, "\r\n"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        say(request, parts[i]);
}

__attribute__((noinline, flatten)) static void get(struct cache *cache, struct kw_request *request,
                                                   const struct text_request *text) {
    reply_retrieval(cache->store, request, text, command_get(cache, request, &text->command));
}

void text_handle(struct cache *cache, struct kw_request *request) {
    struct text_request *text = kw_request_note(request);
    switch ((enum text_action)text->action) {
    case TEXT_RUN:
        if (text->command.verb == VERB_GET)
            get(cache, request, text);
        else
            run(cache, request, text);
        break;
    case TEXT_META:
        meta_handle(cache, request);
        break;
    case TEXT_DUMP:
        dump_handle(cache, request, &text->dump);
        break;
    case TEXT_SAY:
        if (!text->noreply)
            say(request, messages[text->topic]);
        break;
    case TEXT_STATS:
        stats_report(cache, text->topic, (struct stats_sink){reply_stat, request});
        say(request, text->topic == REPORT_RESET ? "RESET\r\n" : messages[MESSAGE_END]);
        break;
    }
}
