// Cuts UTF-8 text into words, and folds each to the term that the index knows it by.
#pragma once

#include <stdbool.h>

#include "span.h"

enum { MAX_TERM_BYTES = 64 };

struct word {
    uint8_t size;
    uint8_t bytes[MAX_TERM_BYTES];
};

static inline struct span word_term(const struct word *word) {
    return (struct span){word->bytes, word->size};
}

// Takes the next word off the front of `text`. False if there is none.
bool words_next(struct span *text, struct word *word);

// How many of the first bytes are UTF-8 with no NUL.
size_t words_valid_size(struct span text);
