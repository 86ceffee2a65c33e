// Puts an explanation into words.
#pragma once

#include "tools/explain/explain.h"

extern const char *const outcome_names[OUTCOME_COUNT];

// One line on stdout.
void print_explanation(const struct card *card, uint64_t number, const struct frame *frame,
                       const struct explanation *found);
