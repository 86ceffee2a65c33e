// The words of one statement in a workload file, and the values that they spell.
// A function that returns false has failed `lines` with the cause.
#pragma once

#include <stddef.h>

#include "lines.h"

#define KW_MAX_WORDS 16

struct kw_words {
    struct kw_lines *lines;
    const char *word[KW_MAX_WORDS];
    unsigned count, taken;
    const char *options[KW_MAX_WORDS]; // those taken so far
    unsigned option_count;
};

// Reads up to the next line that has a statement. False at the end of the file too.
bool kw_words_read(struct kw_words *words, struct kw_lines *lines);

// Takes the next word if it is `keyword`.
bool kw_words_accept(struct kw_words *words, const char *keyword);
// The same, but only once in a statement.
bool kw_words_option(struct kw_words *words, const char *keyword);
bool kw_words_expect(struct kw_words *words, const char *keyword);
// Always false: says what should have come next.
bool kw_words_expected(struct kw_words *words, const char *what);
bool kw_words_left(const struct kw_words *words);

bool kw_words_text(struct kw_words *words, const char *what, char *out, size_t size);
bool kw_words_time(struct kw_words *words, double *ns);
bool kw_words_share(struct kw_words *words, double *fraction);
bool kw_words_count(struct kw_words *words, uint64_t *count);
bool kw_words_number(struct kw_words *words, double least, double most, double *number);
