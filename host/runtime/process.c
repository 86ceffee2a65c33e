#include "runtime/process.h"

#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/capability.h>

// Well above the largest image that the format can describe.
#define MAX_IMAGE_BYTES (64 << 10)

bool kw_read_firmware(const char *path, struct kw_buffer *image, struct kw_error *error) {
    FILE *file = kw_buffer_grow(image, MAX_IMAGE_BYTES + 1) ? fopen(path, "rbe") : NULL;
    if (file)
        image->size = fread(image->data, 1, MAX_IMAGE_BYTES + 1, file);
    bool read = file && !ferror(file);
    if (!read)
        kw_error_errno(error, "cannot read the firmware %s", path);
    if (file)
        fclose(file);
    if (image->size > MAX_IMAGE_BYTES)
        return kw_error_set(error, "%s is too large to be a firmware image", path);
    return read;
}

uint64_t kw_raise_descriptor_limit(uint64_t wanted) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur >= wanted)
        return limit.rlim_cur;
    struct rlimit raised = {wanted, limit.rlim_max > wanted ? limit.rlim_max : wanted};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        return wanted;
    raised = (struct rlimit){limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? limit.rlim_max : limit.rlim_cur;
}

bool kw_become_user(const char *name, struct kw_error *error) {
    const struct passwd *user = getpwnam(name);
    if (!user)
        return kw_error_set(error, "there is no user '%s'", name);
    if (geteuid() != 0)
        return true;
    uid_t uid = user->pw_uid;
    gid_t gid = user->pw_gid;
    if (uid != 0 && (initgroups(name, gid) != 0 || setgid(gid) != 0 || setuid(uid) != 0))
        return kw_error_errno(error, "cannot become the user '%s'", name);
    return true;
}

bool kw_has_terminal(void) {
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0)
        close(terminal);
    return terminal >= 0;
}

sigset_t kw_stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

bool kw_stop_is_pending(void) {
    sigset_t pending, stops = kw_stop_signals(), both;
    sigpending(&pending);
    sigandset(&both, &pending, &stops);
    return !sigisemptyset(&both);
}

bool kw_stops_take(struct kw_stops *stops) {
    const int before = stops->count;
    struct signalfd_siginfo taken[2]; // one of each can wait
    ssize_t size = read(stops->descriptor, taken, sizeof taken);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *taken; i++) {
        bool passed_on = taken[i].ssi_code == SI_QUEUE && taken[i].ssi_int > 0;
        int count = passed_on ? taken[i].ssi_int : ++stops->direct;
        stops->count = MAX(stops->count, count);
        if (stops->signal != SIGINT)
            stops->signal = (int)taken[i].ssi_signo;
    }
    return stops->count > before;
}

void kw_stops_pass_on(const struct kw_stops *stops, pid_t server) {
    if (stops->count > 0)
        sigqueue(server, stops->signal, (union sigval){.sival_int = stops->count});
}

void kw_grow_descriptor_table(uint64_t size) {
    int last = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, (int)size - 1);
    if (last >= 0)
        close(last);
}

bool kw_drop_file_privileges(struct kw_error *error) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return !getauxval(AT_SECURE) || syscall(SYS_capset, &header, none) == 0 ||
           kw_error_errno(error, "cannot give up the program's capabilities");
}

// The list and its text are one allocation each. Null, with errno set, on failure.
static char **read_arguments(char **text) {
    FILE *file = fopen("/proc/self/cmdline", "re");
    if (!file)
        return NULL;
    size_t room = 0;
    ssize_t size = 0;
    char *argument = NULL;
    size_t length = 0;
    for (errno = 0; errno == 0 && (size = getdelim(&argument, &room, '\0', file)) > 0;)
        errno = argz_add(text, &length, argument);
    bool whole = size < 0 && feof(file) && length > 0;
    free(argument);
    fclose(file);
    char **arguments = whole ? calloc(argz_count(*text, length) + 1, sizeof *arguments) : NULL;
    if (arguments)
        argz_extract(*text, length, arguments);
    return arguments;
}

static char **environment_with(char *variable) {
    size_t count = 0;
    while (environ[count])
        count++;
    char **variables = calloc(count + 2, sizeof *variables);
    for (size_t i = 0; variables && i <= count; i++)
        variables[i] = i < count ? environ[i] : variable;
    return variables;
}

static int spawn(pid_t *child, char **arguments, char **variables, int descriptor) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    // Onto itself, which only keeps it open across the exec.
    int status = posix_spawn_file_actions_adddup2(&actions, descriptor, descriptor);
    if (status == 0)
        status = posix_spawn(child, arguments[0], &actions, &attributes, arguments, variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

pid_t kw_spawn_alike(const char *program, char *variable, int descriptor, struct kw_error *error) {
    signal(SIGCHLD, SIG_DFL); // if it came ignored, no status would be kept
    char *text = NULL;
    char **arguments = read_arguments(&text);
    char **variables = arguments ? environment_with(variable) : NULL;
    pid_t child = -1;
    if (!variables) {
        kw_error_errno(error, "cannot read this server's own arguments");
    } else {
        arguments[0] = (char *)program;
        errno = spawn(&child, arguments, variables, descriptor);
        if (errno != 0) {
            kw_error_errno(error, "cannot start it");
            child = -1;
        }
    }
    free(variables);
    free(arguments);
    free(text);
    return child;
}
