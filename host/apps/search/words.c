#include "words.h"

#include <utf8proc.h>

enum {
    MAX_FOLDED_BYTES = 4 * MAX_TERM_BYTES, // of a word as written; the rest cannot reach its term
    MAX_EXPANSION = 4,                     // code points for a byte, once it is decomposed
    FIRST_NON_ASCII = 0x80,
    ZERO_WIDTH_SPACE = 0x200b,
};

enum role { SEPARATOR, LETTER, MARK, IDEOGRAPH };

static bool is_ideograph(int32_t point) {
    return (point >= 0x3400 && point <= 0x9fff) || (point >= 0xf900 && point <= 0xfaff) ||
           (point >= 0x20000 && point <= 0x3ffff);
}

static uint8_t ascii_lower(uint8_t byte) {
    return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

// The role and the size of the first character.
static enum role role_of(struct span text, size_t *size) {
    uint8_t first = ascii_lower(text.data[0]);
    *size = 1;
    if (first < FIRST_NON_ASCII)
        return (first >= 'a' && first <= 'z') || (first >= '0' && first <= '9') ? LETTER
                                                                                : SEPARATOR;
    int32_t point;
    utf8proc_ssize_t taken = utf8proc_iterate(text.data, (utf8proc_ssize_t)text.size, &point);
    if (taken < 0)
        return SEPARATOR;
    *size = taken;
    // Such as a soft hyphen or a joiner: it goes on with a word, and folding drops it.
    if (utf8proc_get_property(point)->ignorable && point != ZERO_WIDTH_SPACE)
        return MARK;
    switch (utf8proc_category_string(point)[0]) {
    case 'L':
    case 'N':
        return is_ideograph(point) ? IDEOGRAPH : LETTER;
    case 'M':
        return MARK;
    default:
        return SEPARATOR;
    }
}

static bool fold_ascii(struct span written, struct word *word) {
    word->size = 0;
    for (size_t i = 0; i < written.size; i++) {
        if (written.data[i] >= FIRST_NON_ASCII)
            return false;
        if (i < MAX_TERM_BYTES)
            word->bytes[word->size++] = ascii_lower(written.data[i]);
    }
    return true;
}

static void fold_unicode(struct span written, struct word *word) {
    enum { ROOM = MAX_EXPANSION * MAX_FOLDED_BYTES };
    const utf8proc_option_t options =
        // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): its values are flags
        UTF8PROC_COMPOSE | UTF8PROC_STABLE | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
    int32_t points[ROOM + 1]; // utf8proc writes the bytes, and a NUL, over these
    utf8proc_ssize_t count =
        utf8proc_decompose(written.data, (utf8proc_ssize_t)written.size, points, ROOM, options);
    utf8proc_ssize_t size =
        count > 0 && count <= ROOM ? utf8proc_reencode(points, count, options) : 0;
    struct span folded = {(const uint8_t *)points, size > 0 ? size : 0};
    if (folded.size > MAX_TERM_BYTES)
        folded.size = words_valid_size((struct span){folded.data, MAX_TERM_BYTES});
    word->size = folded.size;
    memcpy(word->bytes, folded.data, folded.size);
}

bool words_next(struct span *text, struct word *word) {
    enum role first = SEPARATOR;
    struct span written = {0};
    while (first != LETTER && first != IDEOGRAPH) {
        if (text->size == 0)
            return false;
        written.data = text->data;
        first = role_of(*text, &written.size);
        *text = span_after(*text, written.size);
    }
    while (first == LETTER && text->size > 0) {
        size_t size;
        enum role role = role_of(*text, &size);
        if (role != LETTER && role != MARK)
            break;
        *text = span_after(*text, size);
        if (text->data - written.data <= MAX_FOLDED_BYTES)
            written.size += size;
    }
    if (!fold_ascii(written, word))
        fold_unicode(written, word);
    return true;
}

size_t words_valid_size(struct span text) {
    size_t valid = 0;
    while (valid < text.size && text.data[valid] != '\0') {
        int32_t point;
        utf8proc_ssize_t size =
            text.data[valid] < FIRST_NON_ASCII
                ? 1
                : utf8proc_iterate(text.data + valid, (utf8proc_ssize_t)(text.size - valid),
                                   &point);
        if (size < 0)
            break;
        valid += size;
    }
    return valid;
}
