// A hash table of entries that their owners allocate. A zeroed one is empty, and an empty one holds
// no memory. Inserting and removing cannot fail: with no room to grow, its chains get longer.
#pragma once

#include "budget.h"
#include "span.h"

struct table_entry {
    struct table_entry *next;
    struct span key;
};

struct table {
    struct table_entry **buckets; // null while `only_bucket` will do
    struct table_entry *only_bucket;
    size_t mask, count;
};

// Call it once, before any table is used, so that a client cannot choose keys that collide.
void table_seed(uint64_t seed);

struct table_entry *table_find(struct table *table, struct span key);
// No entry in the table has its key.
void table_insert(struct table *table, struct table_entry *entry, struct budget *budget);
void table_remove(struct table *table, struct table_entry *entry, struct budget *budget);
// Forgets the entries, without touching them.
void table_clear(struct table *table, struct budget *budget);
