#include "table.h"

#include <xxhash.h>

enum { SHRINK_BELOW = 4 }; // buckets to an entry

static uint64_t hash_seed;

void table_seed(uint64_t seed) {
    hash_seed = seed;
}

static struct table_entry **bucket_at(struct table *table, size_t number) {
    return table->buckets ? &table->buckets[number] : &table->only_bucket;
}

static struct table_entry **bucket_of(struct table *table, struct span key) {
    return bucket_at(table, XXH3_64bits_withSeed(key.data, key.size, hash_seed) & table->mask);
}

static void push(struct table *table, struct table_entry *entry) {
    struct table_entry **bucket = bucket_of(table, entry->key);
    entry->next = *bucket;
    *bucket = entry;
}

static void resize(struct table *table, size_t buckets, struct budget *budget) {
    struct table resized = {.mask = buckets - 1, .count = table->count};
    resized.buckets = budget_allocate(budget, buckets * sizeof(struct table_entry *));
    if (!resized.buckets)
        return;
    for (size_t i = 0; i <= table->mask; i++) {
        for (struct table_entry *entry = *bucket_at(table, i), *next; entry; entry = next) {
            next = entry->next;
            push(&resized, entry);
        }
    }
    table_clear(table, budget);
    *table = resized;
}

struct table_entry *table_find(struct table *table, struct span key) {
    struct table_entry *entry = *bucket_of(table, key);
    while (entry && span_compare(entry->key, key) != 0)
        entry = entry->next;
    return entry;
}

void table_insert(struct table *table, struct table_entry *entry, struct budget *budget) {
    push(table, entry);
    if (++table->count > table->mask + 1)
        resize(table, 2 * (table->mask + 1), budget);
}

void table_remove(struct table *table, struct table_entry *entry, struct budget *budget) {
    struct table_entry **link = bucket_of(table, entry->key);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    if (--table->count == 0)
        table_clear(table, budget);
    else if (table->count * SHRINK_BELOW <= table->mask)
        resize(table, (table->mask + 1) / 2, budget);
}

void table_clear(struct table *table, struct budget *budget) {
    budget_free(budget, table->buckets, (table->mask + 1) * sizeof(struct table_entry *));
    *table = (struct table){0};
}
