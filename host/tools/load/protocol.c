#include "protocol.h"

#include <string.h>

#define MAX_LINE 1024
#define MAX_REPLY_VALUE (16 << 20)

#define PUT(out, text) ((uint8_t *)mempcpy(out, text, sizeof(text) - 1))
#define STARTS(data, size, text)                                                                   \
    ((size) >= sizeof(text) - 1 && memcmp(data, text, sizeof(text) - 1) == 0)

static uint8_t *put_number(uint8_t *out, uint32_t number) {
    unsigned digits = 1;
    for (uint32_t rest = number; rest >= 10; rest /= 10)
        digits++;
    for (unsigned i = digits; i-- > 0; number /= 10)
        out[i] = (uint8_t)('0' + number % 10);
    return out + digits;
}

static uint8_t *put_value(uint8_t *out, const struct load_items *items,
                          const struct load_request *request) {
    out = PUT(put_number(out, request->size), "\r\n");
    return PUT(mempcpy(out, load_items_value(items, request->key), request->size), "\r\n");
}

static size_t judge(enum load_outcome *outcome, enum load_outcome verdict, size_t size) {
    *outcome = verdict;
    return size;
}

// The size of the first line, with its ending, or 0.
static size_t line_size(const uint8_t *data, size_t size) {
    const uint8_t *end = memchr(data, '\n', size < MAX_LINE ? size : MAX_LINE);
    return end ? (size_t)(end + 1 - data) : 0;
}

static size_t judge_no_line(enum load_outcome *outcome, size_t size) {
    return size < MAX_LINE ? 0 : judge(outcome, LOAD_GARBLED, size);
}

// The number that comes between `before` and the line's CR LF, or -1 if it is no value's size.
static long last_number(const uint8_t *data, size_t line, uint8_t before) {
    if (line < 4 || data[line - 2] != '\r')
        return -1;
    long number = 0, scale = 1;
    size_t at = line - 3;
    for (; at > 0 && data[at] >= '0' && data[at] <= '9' && scale <= MAX_REPLY_VALUE;
         at--, scale *= 10)
        number += (data[at] - '0') * scale;
    return scale > 1 && data[at] == before && number <= MAX_REPLY_VALUE ? number : -1;
}

static bool is_value(const struct load_items *items, const struct load_request *request,
                     const uint8_t *value, long size) {
    return request->operation == LOAD_GET && size == request->size &&
           memcmp(value, load_items_value(items, request->key), request->size) == 0;
}

// A reply of the other operation's kind is wrong.
static enum load_outcome only_for(const struct load_request *request, enum load_operation operation,
                                  enum load_outcome verdict) {
    return request->operation == operation ? verdict : LOAD_WRONG;
}

// ---- memcached's text protocol ----

static uint8_t *encode_memcached(const struct load_items *items, const struct load_request *request,
                                 uint8_t *out) {
    if (request->operation == LOAD_GET)
        return PUT(load_put_key(PUT(out, "get "), request), "\r\n");
    return put_value(PUT(load_put_key(PUT(out, "set "), request), " 0 0 "), items, request);
}

static size_t check_memcached(const struct load_items *items, const struct load_request *request,
                              const uint8_t *data, size_t size, enum load_outcome *outcome) {
    static const char lead[] = "VALUE ", trailer[] = "\r\nEND\r\n";
    size_t line = line_size(data, size);
    if (!line)
        return judge_no_line(outcome, size);
    if (STARTS(data, line, lead)) {
        long value_size = last_number(data, line, ' ');
        if (value_size < 0)
            return judge(outcome, LOAD_GARBLED, size);
        size_t end = line + (size_t)value_size, whole = end + sizeof trailer - 1;
        if (size < whole)
            return 0;
        if (!STARTS(data + end, size - end, trailer))
            return judge(outcome, LOAD_GARBLED, size);
        uint8_t key[LOAD_MAX_KEY];
        const uint8_t *named = data + sizeof lead - 1;
        size_t rest = line - (sizeof lead - 1),
               key_size = (size_t)(load_put_key(key, request) - key);
        bool right = rest > key_size && memcmp(named, key, key_size) == 0 &&
                     STARTS(named + key_size, rest - key_size, " 0 ") &&
                     is_value(items, request, data + line, value_size);
        return judge(outcome, right ? LOAD_HIT : LOAD_WRONG, whole);
    }
    if (STARTS(data, line, "END\r\n"))
        return judge(outcome, only_for(request, LOAD_GET, LOAD_MISS), line);
    if (STARTS(data, line, "STORED\r\n"))
        return judge(outcome, only_for(request, LOAD_SET, LOAD_STORED), line);
    bool refused = STARTS(data, line, "ERROR") || STARTS(data, line, "CLIENT_ERROR") ||
                   STARTS(data, line, "SERVER_ERROR") || STARTS(data, line, "NOT_STORED");
    return judge(outcome, refused ? LOAD_ERROR : LOAD_GARBLED, line);
}

// ---- Redis's protocol ----

static uint8_t *encode_resp(const struct load_items *items, const struct load_request *request,
                            uint8_t *out) {
    bool get = request->operation == LOAD_GET;
    out = get ? PUT(out, "*2\r\n$3\r\nGET\r\n$") : PUT(out, "*3\r\n$3\r\nSET\r\n$");
    out = PUT(put_number(out, request->key_size), "\r\n");
    out = PUT(load_put_key(out, request), "\r\n");
    return get ? out : put_value(PUT(out, "$"), items, request);
}

static size_t check_resp(const struct load_items *items, const struct load_request *request,
                         const uint8_t *data, size_t size, enum load_outcome *outcome) {
    size_t line = line_size(data, size);
    if (!line)
        return judge_no_line(outcome, size);
    if (STARTS(data, line, "$-1\r\n"))
        return judge(outcome, only_for(request, LOAD_GET, LOAD_MISS), line);
    if (STARTS(data, line, "+OK\r\n"))
        return judge(outcome, only_for(request, LOAD_SET, LOAD_STORED), line);
    long value_size = *data == '$' ? last_number(data, line, '$') : -1;
    if (value_size < 0)
        return judge(outcome, *data == '-' ? LOAD_ERROR : LOAD_GARBLED, line);
    size_t end = line + (size_t)value_size;
    if (size < end + 2)
        return 0;
    if (!STARTS(data + end, size - end, "\r\n"))
        return judge(outcome, LOAD_GARBLED, size);
    return judge(outcome, is_value(items, request, data + line, value_size) ? LOAD_HIT : LOAD_WRONG,
                 end + 2);
}

// ---- keyway-spin's protocol ----

static uint8_t *encode_spin(const struct load_items *items, const struct load_request *request,
                            uint8_t *out) {
    static const char *const accesses[] = {
        [LOAD_GET] = "read ", [LOAD_SET] = "write ", [LOAD_KEYLESS] = "none "};
    (void)items;
    out = mempcpy(out, accesses[request->operation], strlen(accesses[request->operation]));
    out = put_number(request->suspendable ? PUT(out, "yield ") : PUT(out, "plain "), request->size);
    if (request->operation != LOAD_KEYLESS)
        out = load_put_key(PUT(out, " "), request);
    return PUT(out, "\n");
}

static size_t check_spin(const struct load_items *items, const struct load_request *request,
                         const uint8_t *data, size_t size, enum load_outcome *outcome) {
    (void)items, (void)request;
    size_t line = line_size(data, size);
    if (!line)
        return judge_no_line(outcome, size);
    if (STARTS(data, line, "done "))
        return judge(outcome, LOAD_DONE, line);
    return judge(outcome, STARTS(data, line, "error ") ? LOAD_ERROR : LOAD_GARBLED, line);
}

const struct load_protocol *load_protocol_find(const char *name) {
    static const struct load_protocol protocols[] = {
        {"memcached", .has_datagrams = true, .encode = encode_memcached, .check = check_memcached},
        {"resp", .encode = encode_resp, .check = check_resp},
        {"spin", .burns_time = true, .encode = encode_spin, .check = check_spin},
    };
    for (size_t i = 0; i < sizeof protocols / sizeof *protocols; i++)
        if (strcmp(name, protocols[i].name) == 0)
            return &protocols[i];
    return NULL;
}
