// keywayctl stats: all that a running server has measured since it started.
#include "commands.h"
#include "control_client.h"
#include "overview.h"

static void print_tables(const struct kw_buffer *records) {
    struct overview overview = overview_between(&(struct kw_buffer){0}, records);
    for (size_t i = 0; i < OVERVIEW_HEADLINES; i++)
        puts(overview.headlines[i]);
    for (size_t i = 0; i < OVERVIEW_TABLES; i++)
        table_print(&overview_tables[i], &overview.rows);
    table_print(&(struct table){"Counters", "counter", {"name", "value"}}, records);
    kw_buffer_free(&overview.rows);
}

int stats(const struct options *options) {
    return control_show(options->control, "stats", options->json ? print_stats_json : print_tables);
}
