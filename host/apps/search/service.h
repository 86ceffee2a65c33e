#pragma once

#include "index.h"

struct service {
    const char *folder; // may be null
    size_t max_document_bytes;
    struct index index;
    uint64_t files_skipped;
    _Atomic uint64_t long_finds, refused_full;
};
