// The lines of a text file, as UTF-8, whatever its compression, encoding and line endings.
#pragma once

#include <stdint.h>

#include "base/error.h"

#define KW_LINE_SIZE 8192

struct kw_lines;

// `path` and `text` must outlive the reader. If `text` is not null, it is the file's contents.
// This and every later failure is described in `error`, until kw_lines_report_to names another.
struct kw_lines *kw_lines_open(const char *path, const char *text, struct kw_error *error);
void kw_lines_close(struct kw_lines *lines);
void kw_lines_report_to(struct kw_lines *lines, struct kw_error *error);

// The next line, without its ending, which the caller may change. Null at the end or on failure.
char *kw_lines_next(struct kw_lines *lines);
uint64_t kw_lines_number(const struct kw_lines *lines);
bool kw_lines_failed(const struct kw_lines *lines);

// Both fail the reader with "path:line: cause" and return false. Line 0 blames the whole file.
bool kw_lines_fail_at(struct kw_lines *lines, uint64_t line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define kw_lines_fail(lines, ...) kw_lines_fail_at(lines, kw_lines_number(lines), __VA_ARGS__)
