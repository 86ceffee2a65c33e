#include "lines.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "unpacker.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define END_OF_TEXT (-1)
// A longer path loses its start, so that the cause always fits in the message.
#define SHOWN_PATH 100

enum encoding { BYTES, UTF16_LITTLE, UTF16_BIG };

struct kw_lines {
    const char *path;
    struct kw_error *error;
    struct kw_unpacker *unpacker;
    enum encoding encoding;
    uint64_t number;
    bool failed, after_return;
    size_t taken, filled;
    unsigned char block[64 * 1024];
    char line[KW_LINE_SIZE];
};

static bool describe(struct kw_error *error, const char *path, uint64_t line, const char *cause) {
    size_t length = strlen(path);
    const char *cut = length > SHOWN_PATH ? "..." : "";
    path += length > SHOWN_PATH ? length - SHOWN_PATH : 0;
    if (line == 0)
        return kw_error_set(error, "%s%s: %s", cut, path, cause);
    return kw_error_set(error, "%s%s:%" PRIu64 ": %s", cut, path, line, cause);
}

bool kw_lines_fail_at(struct kw_lines *lines, uint64_t line, const char *format, ...) {
    char cause[sizeof lines->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    lines->failed = true;
    return describe(lines->error, lines->path, line, cause);
}

static FILE *open_file(const char *path, const char *text, struct kw_error *error) {
    struct stat status;
    if (!text && stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        describe(error, path, 0,
                 S_ISDIR(status.st_mode) ? "this is a directory"
                                         : "a pipe or device cannot be read twice; name a file");
        return NULL;
    }
    FILE *file = text ? fmemopen((void *)text, strlen(text), "r") : fopen(path, "rbe");
    if (!file)
        describe(error, path, 0, strerror(errno));
    return file;
}

static void refill(struct kw_lines *lines) {
    lines->taken = 0;
    lines->filled = kw_unpacker_read(lines->unpacker, lines->block, sizeof lines->block);
}

// Without a byte order mark, the zero half of the first character gives UTF-16 away.
static enum encoding encoding_of(const unsigned char *start, size_t size) {
    if (size < 2)
        return BYTES;
    if ((start[0] == 0xff && start[1] == 0xfe) || (start[0] != 0 && start[1] == 0))
        return UTF16_LITTLE;
    if ((start[0] == 0xfe && start[1] == 0xff) || (start[0] == 0 && start[1] != 0))
        return UTF16_BIG;
    return BYTES;
}

struct kw_lines *kw_lines_open(const char *path, const char *text, struct kw_error *error) {
    FILE *file = open_file(path, text, error);
    if (!file)
        return NULL;
    struct kw_unpacker *unpacker = kw_unpacker_open(file);
    struct kw_lines *lines = unpacker ? calloc(1, sizeof *lines) : NULL;
    if (!lines) {
        if (unpacker)
            kw_unpacker_close(unpacker);
        describe(error, path, 0, "out of memory");
        return NULL;
    }
    lines->path = path;
    lines->error = error;
    lines->unpacker = unpacker;
    refill(lines);
    lines->encoding = encoding_of(lines->block, lines->filled);
    return lines;
}

void kw_lines_close(struct kw_lines *lines) {
    if (!lines)
        return;
    kw_unpacker_close(lines->unpacker);
    free(lines);
}

void kw_lines_report_to(struct kw_lines *lines, struct kw_error *error) {
    lines->error = error;
}

static int next_byte(struct kw_lines *lines) {
    if (lines->taken == lines->filled)
        refill(lines);
    return lines->taken < lines->filled ? lines->block[lines->taken++] : END_OF_TEXT;
}

static int next_unit(struct kw_lines *lines) {
    int first = next_byte(lines);
    if (lines->encoding == BYTES || first == END_OF_TEXT)
        return first;
    int second = next_byte(lines);
    if (second == END_OF_TEXT)
        return first;
    return lines->encoding == UTF16_LITTLE ? second << 8 | first : first << 8 | second;
}

// Each half of a surrogate pair is encoded by itself, which still tells keys apart.
static size_t encode(char *out, int unit, enum encoding encoding) {
    if (encoding == BYTES || unit < 0x80) {
        out[0] = (char)unit;
        return 1;
    }
    size_t size = unit < 0x800 ? 2 : 3;
    for (size_t i = size - 1; i > 0; i--, unit >>= 6)
        out[i] = (char)(0x80 | (unit & 0x3f));
    out[0] = (char)((size == 2 ? 0xc0 : 0xe0) | unit);
    return size;
}

static char *tidy(char *line) {
    for (char *space = line; (space = strstr(space, NO_BREAK_SPACE));)
        memset(space, ' ', strlen(NO_BREAK_SPACE));
    // Files that were joined have a mark on later lines too.
    size_t mark = strlen(BYTE_ORDER_MARK);
    return strncmp(line, BYTE_ORDER_MARK, mark) == 0 ? line + mark : line;
}

char *kw_lines_next(struct kw_lines *lines) {
    if (lines->failed)
        return NULL;
    int unit = next_unit(lines);
    if (unit == '\n' && lines->after_return)
        unit = next_unit(lines);
    size_t length = 0;
    for (; unit != '\n' && unit != '\r' && unit != END_OF_TEXT; unit = next_unit(lines)) {
        if (unit == 0 || length + 4 > sizeof lines->line) {
            kw_lines_fail_at(lines, lines->number + 1,
                             unit == 0 ? "this is not text: it has a zero byte"
                                       : "the line is longer than 8 KB");
            return NULL;
        }
        length += encode(lines->line + length, unit, lines->encoding);
    }
    const char *failure = unit == END_OF_TEXT ? kw_unpacker_failure(lines->unpacker) : NULL;
    if (failure)
        kw_lines_fail_at(lines, lines->number ? lines->number + 1 : 0, "%s", failure);
    if (failure || (unit == END_OF_TEXT && length == 0))
        return NULL;
    lines->after_return = unit == '\r';
    lines->number++;
    lines->line[length] = '\0';
    return tidy(lines->line);
}

uint64_t kw_lines_number(const struct kw_lines *lines) {
    return lines->number;
}

bool kw_lines_failed(const struct kw_lines *lines) {
    return lines->failed;
}
