// The bytes of a file, unpacked if it is gzip or zstd.
#pragma once

#include <stdio.h>

struct kw_unpacker;

// Takes over `file`, even on failure. Null if memory ran out.
struct kw_unpacker *kw_unpacker_open(FILE *file);
void kw_unpacker_close(struct kw_unpacker *unpacker);

// Fills `out` unless the file ends or fails first, and returns how many bytes it wrote.
size_t kw_unpacker_read(struct kw_unpacker *unpacker, unsigned char *out, size_t size);
// Why reading stopped early, or null.
const char *kw_unpacker_failure(const struct kw_unpacker *unpacker);
