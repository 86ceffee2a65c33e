// A tool's command line: long flags from a table, and the values that they take.
// A function that returns false has set the error.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct kw_tool_flag {
    const char *name;
    const char *value;  // what --help calls it; null if the flag takes none
    const char *preset; // parsed as if it had been given. May be null
    const char *help;
};

// Finds each flag's last value. One that takes none gets its own name. -h is --help.
bool kw_arguments_collect(const struct kw_tool_flag *flags, size_t count, const char **given,
                          int argc, char **argv, struct kw_error *error);
void kw_arguments_print_help(const struct kw_tool_flag *flags, size_t count);

struct kw_argument {
    const char *flag, *text;
    const char *word; // what the flag takes besides a number, or null
    struct kw_error *error;
};

// Always false.
bool kw_argument_refuse(struct kw_argument argument, const char *expected);
bool kw_argument_is(struct kw_argument argument, const char *word);

bool kw_argument_count(struct kw_argument argument, uint64_t least, uint64_t most, uint64_t *count);
// From 1.
bool kw_argument_small_count(struct kw_argument argument, unsigned most, unsigned *count);
// In nanoseconds.
bool kw_argument_time(struct kw_argument argument, uint64_t least, uint64_t most, uint64_t *time);
bool kw_argument_choice(struct kw_argument argument, const char *yes, const char *no, bool *choice);
