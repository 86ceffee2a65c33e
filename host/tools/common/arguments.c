#include "tools/common/arguments.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

// Another program's arguments, given as one word, have a space in them.
static bool looks_like_flag(const char *word) {
    return strncmp(word, "--", 2) == 0 && !strchr(word, ' ');
}

bool kw_arguments_collect(const struct kw_tool_flag *flags, size_t count, const char **given,
                          int argc, char **argv, struct kw_error *error) {
    for (int i = 1; i < argc; i++) {
        const char *word = strcmp(argv[i], "-h") == 0 ? "--help" : argv[i];
        size_t length = strcspn(word, "=");
        size_t flag = 0;
        while (flag < count &&
               (strncmp(word, flags[flag].name, length) != 0 || flags[flag].name[length]))
            flag++;
        if (flag == count)
            return kw_error_set(error, "unknown option '%s'; see --help", word);
        if (!flags[flag].value && word[length])
            return kw_error_set(error, "%s takes no value", flags[flag].name);
        if (!flags[flag].value)
            given[flag] = word;
        else if (word[length])
            given[flag] = word + length + 1;
        else if (i + 1 < argc && !looks_like_flag(argv[i + 1]))
            given[flag] = argv[++i];
        else
            return kw_error_set(error, "%s needs a value: %s", word, flags[flag].value);
    }
    return true;
}

void kw_arguments_print_help(const struct kw_tool_flag *flags, size_t count) {
    for (size_t flag = 0; flag < count; flag++) {
        int width = printf("  %s %s", flags[flag].name, flags[flag].value ? flags[flag].value : "");
        printf("%*s%s", 24 - width, "", flags[flag].help);
        if (flags[flag].preset)
            printf(" (default %s)", flags[flag].preset);
        putchar('\n');
    }
}

bool kw_argument_refuse(struct kw_argument argument, const char *expected) {
    return kw_error_set(argument.error, "%s takes %s%s%s, not '%s'", argument.flag, expected,
                        argument.word ? ", or " : "", argument.word ? argument.word : "",
                        argument.text);
}

bool kw_argument_is(struct kw_argument argument, const char *word) {
    return strcmp(argument.text, word) == 0;
}

bool kw_argument_count(struct kw_argument argument, uint64_t least, uint64_t most,
                       uint64_t *count) {
    char *end;
    errno = 0;
    *count = strtoull(argument.text, &end, 10);
    if (argument.text[0] >= '0' && argument.text[0] <= '9' && !*end && errno == 0 &&
        *count >= least && *count <= most)
        return true;
    char expected[80];
    snprintf(expected, sizeof expected, "a whole number from %" PRIu64 " to %" PRIu64, least, most);
    return kw_argument_refuse(argument, expected);
}

bool kw_argument_small_count(struct kw_argument argument, unsigned most, unsigned *count) {
    uint64_t wide;
    bool parsed = kw_argument_count(argument, 1, most, &wide);
    *count = (unsigned)wide;
    return parsed;
}

bool kw_argument_time(struct kw_argument argument, uint64_t least, uint64_t most, uint64_t *time) {
    static const struct {
        const char *name;
        uint64_t size;
    } units[] = {{"ns", 1}, {"us", KW_MICROSECOND}, {"ms", KW_MILLISECOND}, {"s", KW_SECOND}};
    char *end;
    double number = strtod(argument.text, &end);
    double nanoseconds = number == 0 && !*end ? 0 : NAN;
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (strcmp(end, units[i].name) == 0)
            nanoseconds = number * (double)units[i].size;
    }
    if (end == argument.text || isnan(nanoseconds))
        return kw_argument_refuse(argument, "a time with a unit (ns, us, ms or s), such as 0.5us");
    if (nanoseconds < (double)least || nanoseconds > (double)most) {
        char expected[80];
        bool is_long = most > 100 * KW_SECOND;
        snprintf(expected, sizeof expected, "a time from %gus to %g%s",
                 (double)least / KW_MICROSECOND, (double)most / (is_long ? 1e9 : 1e6),
                 is_long ? "s" : "ms");
        return kw_argument_refuse(argument, expected);
    }
    *time = (uint64_t)llround(nanoseconds);
    return true;
}

bool kw_argument_choice(struct kw_argument argument, const char *yes, const char *no,
                        bool *choice) {
    *choice = kw_argument_is(argument, yes);
    return *choice || kw_argument_is(argument, no) ||
           kw_error_set(argument.error, "%s takes %s or %s, not '%s'", argument.flag, yes, no,
                        argument.text);
}
