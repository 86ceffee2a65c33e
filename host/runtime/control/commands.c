#include "runtime/control/commands.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool help(struct kw_control_call *call);

static const struct command {
    const char *name;
    bool takes_arguments;
    bool (*run)(struct kw_control_call *call);
} commands[] = {
    {"help", false, help},
    {"dump", false, kw_control_dump},
    {"stats", false, kw_control_stats},
    {"set", true, kw_control_set},
    {"upgrade", true, kw_control_upgrade},
    {0},
};

void kw_control_say(struct kw_control_call *call, const char *format, ...) {
    char line[KW_CONTROL_LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size = size < sizeof line ? size : sizeof line - 1;
    line[size++] = '\n';
    call->out_of_memory = call->out_of_memory || !kw_buffer_append(call->reply, line, size);
}

static bool help(struct kw_control_call *call) {
    for (const struct command *command = commands; command->name; command++)
        kw_control_say(call, "command name=%s", command->name);
    return true;
}

static bool run(struct kw_control_call *call, const char *line) {
    size_t size = strcspn(line, " ");
    call->arguments = line + size + strspn(line + size, " ");
    for (const struct command *command = commands; command->name; command++) {
        if (strlen(command->name) != size || memcmp(command->name, line, size) != 0)
            continue;
        if (call->arguments[0] != '\0' && !command->takes_arguments)
            return kw_error_set(&call->error, "%s takes no arguments", command->name);
        return command->run(call);
    }
    return kw_error_set(&call->error, "there is no such command; help lists them");
}

void kw_control_run(struct kw_control_call *call, const char *line) {
    if (run(call, line))
        kw_control_say(call, KW_CONTROL_OK);
    else
        kw_control_say(call, KW_CONTROL_ERROR " %s", call->error.message);
}
