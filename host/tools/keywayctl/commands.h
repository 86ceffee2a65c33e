// keywayctl's commands, each in a file of its own. Each returns the exit status.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kw_buffer;
struct kw_platform;

enum { EXIT_USAGE = 2 };

// What the flags said.
struct options {
    const char *pci, *control; // null unless given
    bool rs_fec;
    unsigned wait_seconds;
    bool json;
    uint64_t interval_ns;
    unsigned frames;  // 0 for no end
    char **arguments; // those after the command, ended by null
};

int doctor(const struct options *options);
int dump(const struct options *options);
int selftest(const struct options *options);
int set(const struct options *options);
int stats(const struct options *options);
int top(const struct options *options);
int upgrade(const struct options *options);
void print_stats_json(const struct kw_buffer *records);
// selftest, on a card that has been taken. It closes the platform.
int test_card(struct kw_platform *platform, bool rs_fec);
