#include "control_client.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "runtime/control/protocol.h"

// Several times what the largest geometry can give.
#define MAX_REPLY_BYTES (32U << 20)

struct conversation {
    const char *path;
    unsigned patience; // seconds
    FILE *input;
    char line[KW_CONTROL_LINE_BYTES + 1];
    struct kw_error *error;
};

// What follows `word` and a space at the start of `line`, or null.
static const char *after_word(const char *line, const char *word) {
    size_t size = strlen(word);
    return strncmp(line, word, size) == 0 && line[size] == ' ' ? line + size + 1 : NULL;
}

static bool no_answer(const struct conversation *talk) {
    return kw_error_set(talk->error, "the server at %s gave no answer in %u s; is it stopped?",
                        talk->path, talk->patience);
}

static bool cannot_connect(const struct conversation *talk) {
    const char *path = talk->path;
    struct kw_error *error = talk->error;
    if (errno == ENOENT || errno == ECONNREFUSED)
        return kw_error_set(error, "no server is at %s; start one with --control and this path",
                            path);
    if (errno == EACCES)
        return kw_error_set(
            error, "%s is another user's; run this as the server's user, or as root", path);
    if (errno == EAGAIN)
        return no_answer(talk);
    return kw_error_errno(error, "cannot connect to %s", path);
}

static FILE *connect_to(const struct conversation *talk) {
    const struct timeval patience = {.tv_sec = talk->patience};
    struct sockaddr_un address;
    if (!kw_socket_address(KW_CONTROL_ROLE, talk->path, &address, talk->error))
        return NULL;
    FILE *input = NULL;
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor >= 0 &&
        setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
        setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
        connect(descriptor, (struct sockaddr *)&address, sizeof address) == 0)
        input = fdopen(descriptor, "r");
    if (input)
        return input;
    cannot_connect(talk);
    if (descriptor >= 0)
        close(descriptor);
    return NULL;
}

static bool is_foreign(const struct conversation *talk) {
    return kw_error_set(talk->error, "%s is not a Keyway server's control socket", talk->path);
}

// False also if the line is the server's refusal.
static bool read_line(struct conversation *talk) {
    errno = 0;
    bool got = fgets(talk->line, sizeof talk->line, talk->input) != NULL;
    if (ferror(talk->input) && errno == EAGAIN)
        return no_answer(talk);
    if (!got || ferror(talk->input) || feof(talk->input))
        return kw_error_set(talk->error, "the server at %s hung up before it had answered",
                            talk->path);
    char *end = strchr(talk->line, '\n');
    if (!end)
        return is_foreign(talk);
    *end = '\0';
    // It goes to a terminal, perhaps root's.
    for (char *at = talk->line; at < end; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    const char *reason = after_word(talk->line, KW_CONTROL_ERROR);
    return !reason || kw_error_set(talk->error, "the server says: %s", reason);
}

static bool read_greeting(struct conversation *talk) {
    if (!read_line(talk))
        return false;
    const char *version = after_word(talk->line, KW_CONTROL_GREETING);
    if (!version)
        return is_foreign(talk);
    return strcmp(version, KW_CONTROL_VERSION) == 0 || after_word(version, KW_CONTROL_VERSION) ||
           kw_error_set(talk->error,
                        "the server speaks control version %.20s and this program "
                        "version " KW_CONTROL_VERSION "; use the keywayctl that came with it",
                        version);
}

static bool send_command(struct conversation *talk, const char *command) {
    snprintf(talk->line, sizeof talk->line, "%s\n", command);
    size_t size = strlen(talk->line);
    return send(fileno(talk->input), talk->line, size, MSG_NOSIGNAL) == (ssize_t)size ||
           kw_error_errno(talk->error, "cannot write to %s", talk->path);
}

static bool read_records(struct conversation *talk, struct kw_buffer *records) {
    while (read_line(talk)) {
        if (strcmp(talk->line, KW_CONTROL_OK) == 0)
            return true;
        size_t size = strlen(talk->line) + 1;
        uint8_t *end = records->size < MAX_REPLY_BYTES ? kw_buffer_extend(records, size) : NULL;
        if (!end)
            return kw_error_set(talk->error, "the answer from %s is too long", talk->path);
        memcpy(end, talk->line, size);
    }
    return false;
}

bool control_ask(const char *path, const char *command, struct kw_buffer *records,
                 struct kw_error *error) {
    return control_ask_within(CONTROL_PATIENCE_SECONDS, path, command, records, error);
}

bool control_ask_within(unsigned patience, const char *path, const char *command,
                        struct kw_buffer *records, struct kw_error *error) {
    struct conversation talk = {.path = path, .patience = patience, .error = error};
    FILE *input = talk.input = connect_to(&talk);
    if (!input)
        return false;
    bool answered =
        read_greeting(&talk) && send_command(&talk, command) && read_records(&talk, records);
    fclose(input);
    return answered;
}

int control_show(const char *path, const char *command,
                 void (*print)(const struct kw_buffer *records)) {
    struct kw_buffer records = {0};
    struct kw_error error;
    bool shown = control_ask(path, command, &records, &error);
    if (shown)
        print(&records);
    if (shown && (fflush(stdout) != 0 || ferror(stdout)))
        shown = kw_error_errno(&error, "cannot write the answer");
    kw_buffer_free(&records);
    if (!shown)
        fprintf(stderr, "keywayctl: %s\n", error.message);
    return shown ? EXIT_SUCCESS : EXIT_FAILURE;
}

const char *control_next(const struct kw_buffer *records, const char *record, const char *kind) {
    const char *text = (const char *)records->data;
    size_t at = record ? (size_t)(record - text) + strlen(record) + 1 : 0;
    for (; at < records->size; at += strlen(text + at) + 1)
        if (after_word(text + at, kind))
            return text + at;
    return NULL;
}

size_t control_count(const struct kw_buffer *records, const char *kind) {
    size_t count = 0;
    for (const char *record = NULL; (record = control_next(records, record, kind));)
        count++;
    return count;
}

const char *control_match(const struct kw_buffer *records, const char *kind, const char *key,
                          const char *other) {
    const char *wanted, *value, *record = NULL;
    int size = control_field(other, key, &wanted);
    while ((record = control_next(records, record, kind)))
        if (control_field(record, key, &value) == size && memcmp(value, wanted, (size_t)size) == 0)
            break;
    return record;
}

uint64_t control_number(const char *record, const char *name) {
    const char *value;
    return control_field(record, name, &value) > 0 ? strtoull(value, NULL, 10) : 0;
}

int control_field(const char *record, const char *name, const char **value) {
    size_t size = strlen(name);
    for (const char *space = record ? strchr(record, ' ') : NULL; space;
         space = strchr(space + 1, ' ')) {
        if (strncmp(space + 1, name, size) == 0 && space[1 + size] == '=') {
            *value = space + 1 + size + 1;
            return (int)strcspn(*value, " ");
        }
    }
    *value = "";
    return 0;
}
