// keywayctl upgrade: has a running server hand over to a new program.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "control_client.h"
#include "runtime/control/protocol.h"

// Links are not followed, so that a server's own /proc entry shows the name that was given.
static bool write_command(char command[KW_CONTROL_LINE_BYTES], const char *program,
                          struct kw_error *error) {
    if (access(program, X_OK) != 0)
        return kw_error_errno(error, "cannot run %s", program);
    char *directory = program[0] == '/' ? strdup("") : get_current_dir_name();
    if (!directory)
        return kw_error_errno(error, "cannot find the working directory");
    int size = snprintf(command, KW_CONTROL_LINE_BYTES, "upgrade %s%s%s", directory,
                        program[0] == '/' ? "" : "/", program);
    free(directory);
    if (size >= KW_CONTROL_LINE_BYTES - 1 || strpbrk(command, "\r\n"))
        return kw_error_set(error, "the program's path is too long, or has a line break in it");
    return true;
}

int upgrade(const struct options *options) {
    char command[KW_CONTROL_LINE_BYTES];
    struct kw_buffer records = {0};
    struct kw_error error;
    bool upgraded = write_command(command, options->arguments[0], &error) &&
                    control_ask(options->control, command, &records, &error);
    const char *record = upgraded ? control_next(&records, NULL, "upgrade") : NULL;
    if (record)
        printf("Process %" PRIu64 " now serves. It took over %" PRIu64
               " connections, in a pause of %.1f ms.\n",
               control_number(record, "pid"), control_number(record, "connections"),
               (double)control_number(record, "pause_us") / 1000);
    if (!upgraded)
        fprintf(stderr, "keywayctl: %s\n", error.message);
    kw_buffer_free(&records);
    return upgraded ? EXIT_SUCCESS : EXIT_FAILURE;
}
