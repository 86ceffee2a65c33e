#include "words.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define DIGITS "0123456789"

struct unit {
    const char *suffix;
    double scale;
};

static bool split(struct kw_words *words, char *at) {
    for (at += strspn(at, BLANKS); *at && *at != '#'; at += strspn(at, BLANKS)) {
        if (words->count == KW_MAX_WORDS)
            return kw_lines_fail(words->lines, "too many words for one statement");
        bool quoted = *at == '"';
        at += quoted;
        words->word[words->count++] = at;
        at += strcspn(at, quoted ? "\"" : BLANKS "#");
        if (quoted && !*at)
            return kw_lines_fail(words->lines, "a quote is not closed");
        bool last = *at == '\0' || *at == '#';
        *at = '\0';
        at += !last;
    }
    return true;
}

bool kw_words_read(struct kw_words *words, struct kw_lines *lines) {
    *words = (struct kw_words){.lines = lines};
    while (words->count == 0) {
        char *line = kw_lines_next(lines);
        if (!line || !split(words, line))
            return false;
    }
    return true;
}

bool kw_words_left(const struct kw_words *words) {
    return words->taken < words->count;
}

bool kw_words_accept(struct kw_words *words, const char *keyword) {
    if (!kw_words_left(words) || strcasecmp(words->word[words->taken], keyword) != 0)
        return false;
    words->taken++;
    return true;
}

bool kw_words_option(struct kw_words *words, const char *keyword) {
    for (unsigned i = 0; i < words->option_count; i++)
        if (strcmp(words->options[i], keyword) == 0)
            return false;
    if (!kw_words_accept(words, keyword))
        return false;
    words->options[words->option_count++] = keyword;
    return true;
}

bool kw_words_expected(struct kw_words *words, const char *what) {
    if (!kw_words_left(words))
        return kw_lines_fail(words->lines, "expected %s after '%.40s'", what,
                             words->word[words->taken - 1]);
    const char *found = words->word[words->taken];
    for (unsigned i = 0; i < words->option_count; i++)
        if (strcasecmp(words->options[i], found) == 0)
            return kw_lines_fail(words->lines, "'%s' is given twice", found);
    return kw_lines_fail(words->lines, "expected %s, not '%.40s'", what, found);
}

bool kw_words_expect(struct kw_words *words, const char *keyword) {
    char quoted[32];
    snprintf(quoted, sizeof quoted, "'%s'", keyword);
    return kw_words_accept(words, keyword) || kw_words_expected(words, quoted);
}

bool kw_words_text(struct kw_words *words, const char *what, char *out, size_t size) {
    if (!kw_words_left(words) || !*words->word[words->taken])
        return kw_words_expected(words, what);
    if ((size_t)snprintf(out, size, "%s", words->word[words->taken++]) >= size)
        return kw_lines_fail(words->lines, "%s has at most %zu characters", what, size - 1);
    return true;
}

// Takes decimal digits with one of `units`, joined to them or as the next word, if the value is in
// range.
static bool take(struct kw_words *words, const struct unit *units, double least, double most,
                 double *value) {
    if (!kw_words_left(words))
        return false;
    const char *word = words->word[words->taken];
    char *end;
    double number = strtod(word, &end);
    if (end == word || (size_t)(end - word) != strspn(word, DIGITS "."))
        return false;
    bool apart = !*end && words->taken + 1 < words->count;
    for (const struct unit *unit = units; unit->suffix; unit++) {
        bool in_next = apart && strcmp(words->word[words->taken + 1], unit->suffix) == 0;
        if (!in_next && strcmp(end, unit->suffix) != 0)
            continue;
        *value = number * unit->scale;
        if (*value < least || *value > most)
            return false;
        words->taken += 1 + in_next;
        return true;
    }
    return false;
}

bool kw_words_time(struct kw_words *words, double *ns) {
    static const struct unit units[] = {{"ns", 1},   {"us", 1e3}, {"µs", 1e3}, {"μs", 1e3},
                                        {"ms", 1e6}, {"s", 1e9},  {0}};
    return take(words, units, 1, 4e9, ns) ||
           kw_words_expected(words, "a time from 1ns to 4s, such as 10us");
}

bool kw_words_share(struct kw_words *words, double *fraction) {
    static const struct unit units[] = {{"%", 0.01}, {0}};
    return take(words, units, 0, 1, fraction) ||
           kw_words_expected(words, "a share from 0% to 100%");
}

bool kw_words_count(struct kw_words *words, uint64_t *count) {
    static const struct unit units[] = {{"k", 1e3}, {"K", 1e3}, {"M", 1e6},
                                        {"G", 1e9}, {"", 1},    {0}};
    unsigned start = words->taken;
    double value;
    // A point needs a suffix, for 1.000 means a thousand to some.
    if (take(words, units, 1, 1e12, &value) && fabs(value - round(value)) < 1e-3 &&
        (!strchr(words->word[start], '.') || value != strtod(words->word[start], NULL))) {
        *count = (uint64_t)round(value);
        return true;
    }
    words->taken = start;
    return kw_words_expected(words, "a whole number from 1 to 1000G, such as 500 or 1M");
}

bool kw_words_number(struct kw_words *words, double least, double most, double *number) {
    static const struct unit units[] = {{"", 1}, {0}};
    char what[64];
    snprintf(what, sizeof what, "a number from %.10g to %.10g", least, most);
    return take(words, units, least, most, number) || kw_words_expected(words, what);
}
