#include "budget.h"

#include <stdbool.h>
#include <stdlib.h>

enum { MALLOC_OVERHEAD = 16 }; // glibc's header and rounding, on average

static size_t cost(size_t size) {
    return size > 0 ? size + MALLOC_OVERHEAD : 0;
}

static bool take(struct budget *budget, size_t size) {
    size_t used = budget->used;
    do {
        if (size > budget->limit - used)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + size));
    return true;
}

void *budget_allocate(struct budget *budget, size_t size) {
    if (size == 0 || !take(budget, cost(size)))
        return NULL;
    void *block = calloc(1, size);
    if (!block)
        budget->used -= cost(size);
    return block;
}

void *budget_resize(struct budget *budget, void *block, size_t size, size_t new_size) {
    size_t more = new_size > size ? cost(new_size) - cost(size) : 0;
    if (new_size == 0 || !take(budget, more))
        return NULL;
    void *resized = realloc(block, new_size);
    if (!resized)
        budget->used -= more;
    else if (new_size < size)
        budget->used -= size - new_size;
    return resized;
}

void budget_free(struct budget *budget, void *block, size_t size) {
    if (block)
        budget->used -= cost(size);
    free(block);
}
