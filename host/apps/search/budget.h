// The heap, up to a limit that all workers share.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

struct budget {
    size_t limit;
    atomic_size_t used;
};

// Zeroed memory, or null beyond the limit.
void *budget_allocate(struct budget *budget, size_t size);
// As realloc, to a size above 0. Shrinking needs no room.
void *budget_resize(struct budget *budget, void *block, size_t size, size_t new_size);
void budget_free(struct budget *budget, void *block, size_t size);
