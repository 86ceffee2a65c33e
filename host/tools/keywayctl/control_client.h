// Asks a server one question through its control socket.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define CONTROL_PATIENCE_SECONDS 30

// On success `records` holds the reply's records, each ended by a zero byte. Either way the caller
// frees it.
bool control_ask(const char *path, const char *command, struct kw_buffer *records,
                 struct kw_error *error);

// The same, but it gives up after a silence of this many seconds.
bool control_ask_within(unsigned patience, const char *path, const char *command,
                        struct kw_buffer *records, struct kw_error *error);

// Asks, and has `print` write the records to stdout. It returns the exit status.
int control_show(const char *path, const char *command,
                 void (*print)(const struct kw_buffer *records));

// The first record of this kind after `record`, or from the start if that is null. Null if none.
const char *control_next(const struct kw_buffer *records, const char *record, const char *kind);

size_t control_count(const struct kw_buffer *records, const char *kind);
// The first record of this kind whose field `key` is the same as that of `other`. Null if none.
const char *control_match(const struct kw_buffer *records, const char *kind, const char *key,
                          const char *other);

// 0 if the record is null, or lacks the field.
uint64_t control_number(const char *record, const char *name);
// Returns the size of a field's value, at which it points `value`: 0 if the record is null, or
// lacks it.
int control_field(const char *record, const char *name, const char **value);
