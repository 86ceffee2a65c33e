#include "command.h"

#include <ctype.h>
#include <strings.h>

#define LIMIT_PREFIX "limit="

static struct span skip_blanks(struct span line) {
    while (line.size > 0 && isblank(line.data[0]))
        line = span_after(line, 1);
    return line;
}

static struct span take_token(struct span *line) {
    *line = skip_blanks(*line);
    struct span token = {line->data, 0};
    while (token.size < line->size && !isblank(line->data[token.size]))
        token.size++;
    *line = skip_blanks(span_after(*line, token.size));
    return token;
}

static bool starts_with(struct span token, const char *prefix) {
    size_t size = strlen(prefix);
    return token.size >= size && strncasecmp((const char *)token.data, prefix, size) == 0;
}

// What follows the method in HTTP's first line. Its PUT would otherwise add a document.
static bool is_http_target(struct span rest) {
    return starts_with(take_token(&rest), "/") && starts_with(take_token(&rest), "HTTP/1.") &&
           rest.size == 0;
}

enum verb command_verb(struct span *line) {
    static const char *const verbs[UNKNOWN] = {
        [FIND] = "find",   [ANY] = "any",   [ALL] = "all",   [PUT] = "put",    [DELETE] = "delete",
        [STATS] = "stats", [HELP] = "help", [QUIT] = "quit", [HTTP] = "host:", [BLANK] = ""};
    struct span token = take_token(line);
    enum verb verb = FIND;
    while (verb < UNKNOWN &&
           !(token.size == strlen(verbs[verb]) && starts_with(token, verbs[verb])))
        verb++;
    bool is_method = verb == PUT || verb == DELETE || verb == UNKNOWN;
    return is_method && is_http_target(*line) ? HTTP : verb;
}

static bool parse_limit(struct span digits, size_t *limit) {
    *limit = 0;
    for (size_t i = 0; i < digits.size; i++) {
        if (!isdigit(digits.data[i]) || *limit > MAX_HITS)
            return false;
        *limit = 10 * *limit + (digits.data[i] - '0');
    }
    return digits.size > 0 && *limit <= MAX_HITS;
}

const char *command_query(enum verb verb, struct span arguments, struct query *query) {
    query->count = 0;
    query->limit = DEFAULT_HITS;
    query->needs_all = verb == ALL;
    if (arguments.size > MAX_QUERY_BYTES)
        return "a query has at most 4096 bytes";
    if (words_valid_size(arguments) < arguments.size)
        return "a query must be UTF-8, with no NUL";
    while (arguments.size > 0) {
        struct span token = take_token(&arguments);
        if (starts_with(token, LIMIT_PREFIX)) {
            if (!parse_limit(span_after(token, strlen(LIMIT_PREFIX)), &query->limit))
                return "limit must be a number from 0 to 1000";
            continue;
        }
        for (struct word word; words_next(&token, &word);)
            if (!query_add(query, &word))
                return "a query has at most 32 different words";
    }
    if (query->count == 0)
        return "a query needs a word, of letters or digits";
    if (verb == FIND && query->count > 1)
        return "find takes one word, and punctuation parts words: use any or all";
    return NULL;
}

const char *command_update(enum verb verb, struct span arguments, struct name *name,
                           struct span *text) {
    if (!name_parse(take_token(&arguments), name))
        return "a name has 1 to 1024 bytes, and % in it must start an escape such as %25";
    *text = arguments;
    if (verb == DELETE && text->size > 0)
        return "delete takes one name: write a space in it as %20";
    return NULL;
}
