// `keywayctl dump`: prints a running server's answer to `dump` as tables.
#include <stdio.h>

#include "commands.h"
#include "control_client.h"
#include "table.h"

static const struct table tables[] = {
    {"Server", "server", {"pid", "device", "policy", "depth", "link"}},
    {"Partitions that are held or parked on",
     "partition",
     {"partition", "holders", "writers", "owner", "home", "loose", "woken", "parked", "moving"}},
    {"Parked lists, oldest first",
     "parked",
     {"partition", "tag", "from", "class", "access", "suspendable"}},
    {"Workers", "worker", {"worker", "outstanding", "credit", "active", "asleep"}},
    {"Tags", "tags", {"from", "used", "total", "waiting"}},
    {"Drops and faults", "drop", {"reason", "count"}},
};

static void print_dump(const struct kw_buffer *records) {
    puts("Rows are read one at a time, so under traffic they are not from one instant.");
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        table_print(&tables[i], records);
}

int dump(const struct options *options) {
    return control_show(options->control, "dump", print_dump);
}
