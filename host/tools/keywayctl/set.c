// keywayctl set: changes a setting of a running server, and shows them all.
#include <stdio.h>
#include <string.h>

#include "commands.h"
#include "control_client.h"
#include "runtime/control/protocol.h"
#include "table.h"

static void print_settings(const struct kw_buffer *records) {
    table_print(&(struct table){NULL, "setting", {"name", "class", "value", "from"}}, records);
}

int set(const struct options *options) {
    char command[KW_CONTROL_LINE_BYTES - 1] = "set";
    for (char **word = options->arguments; *word; word++) {
        size_t used = strlen(command), room = sizeof command - used;
        if ((size_t)snprintf(command + used, room, " %s", *word) >= room || **word == '\0' ||
            strpbrk(*word, "\r\n")) {
            fputs("keywayctl: a setting is empty or too long, or has a line break in it\n", stderr);
            return EXIT_USAGE;
        }
    }
    return control_show(options->control, command, print_settings);
}
