#include "runtime/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/control/protocol.h"

#define LOCK_TRIES 200
#define LOCK_PAUSE (10 * KW_MILLISECOND)

static bool bind_path(const struct kw_listener *listener) {
    const struct sockaddr *address = (const struct sockaddr *)&listener->address;
    return bind(listener->descriptor, address, sizeof listener->address) == 0;
}

static bool cannot_make(const struct kw_listener *listener, struct kw_error *error) {
    return kw_error_errno(error, "cannot make the %s %s as user %u", listener->role,
                          listener->address.sun_path, geteuid());
}

// Returns the descriptor that holds the lock, or -1.
static int lock_directory(struct sockaddr_un address) {
    int directory = open(dirname(address.sun_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -1;
    const struct timespec pause = kw_timespec(LOCK_PAUSE);
    for (unsigned try = 0; try < LOCK_TRIES; try++) {
        if (flock(directory, LOCK_EX | LOCK_NB) == 0)
            return directory;
        if (errno != EWOULDBLOCK)
            break;
        nanosleep(&pause, NULL);
    }
    int cause = errno;
    close(directory);
    errno = cause;
    return -1;
}

// A datagram socket is refused only where nothing is bound, so it also finds a server that is not
// listening yet, and it disturbs none.
static bool is_stale(const struct kw_listener *listener, struct kw_error *error) {
    const struct sockaddr_un *address = &listener->address;
    const char *path = address->sun_path;
    struct stat file;
    if (lstat(path, &file) != 0)
        return errno == ENOENT || cannot_make(listener, error);
    if (!S_ISSOCK(file.st_mode))
        return kw_error_set(error, "%s is not a socket, so it cannot be the %s", path,
                            listener->role);
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return cannot_make(listener, error);
    bool connected = connect(probe, (const struct sockaddr *)address, sizeof *address) == 0;
    bool stale = !connected && errno == ECONNREFUSED;
    if (connected || errno == EPROTOTYPE)
        kw_error_set(error, "the %s %s is in use by another process", listener->role, path);
    else if (!stale)
        kw_error_errno(error, "cannot tell whether the %s %s is in use", listener->role, path);
    close(probe);
    return stale;
}

// The lock keeps two servers from both finding it stale, and one from removing the other's.
static bool replace_stale(const struct kw_listener *listener, struct kw_error *error) {
    const char *path = listener->address.sun_path;
    int lock = lock_directory(listener->address);
    if (lock < 0)
        return kw_error_errno(error, "cannot lock the directory of %s to replace it", path);
    bool bound = is_stale(listener, error) &&
                 (((unlink(path) == 0 || errno == ENOENT) && bind_path(listener)) ||
                  cannot_make(listener, error));
    close(lock);
    return bound;
}

// Gives back what the umask took.
static bool widen(const struct kw_listener *listener, mode_t mode) {
    return (listener->file.st_mode & mode) == mode ||
           fchmodat(AT_FDCWD, listener->address.sun_path, mode, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool make_file(struct kw_listener *listener, mode_t mode, struct kw_error *error) {
    // Linux gives the file the socket's mode, so it never has a wider one.
    if (fchmod(listener->descriptor, mode) != 0)
        return cannot_make(listener, error);
    if (!bind_path(listener) &&
        !(errno == EADDRINUSE ? replace_stale(listener, error) : cannot_make(listener, error)))
        return false;
    if (lstat(listener->address.sun_path, &listener->file) == 0 && widen(listener, mode) &&
        listen(listener->descriptor, SOMAXCONN) == 0)
        return true;
    cannot_make(listener, error);
    kw_listener_remove(listener);
    return false;
}

static bool make(struct kw_listener *listener, mode_t mode, struct kw_error *error) {
    listener->descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener->descriptor < 0)
        return cannot_make(listener, error);
    if (make_file(listener, mode, error))
        return true;
    close(listener->descriptor);
    return false;
}

bool kw_listener_open(struct kw_listener *listener, const char *role, const char *path, mode_t mode,
                      struct kw_handover *handover, struct kw_error *error) {
    *listener = (struct kw_listener){.descriptor = -1, .role = role, .handover = handover};
    if (!kw_socket_address(role, path, &listener->address, error))
        return false;
    listener->descriptor = kw_inherit(handover, role);
    if (listener->descriptor >= 0)
        lstat(path, &listener->file);
    else if (!make(listener, mode, error))
        return false;
    kw_keep(handover, role, listener->descriptor);
    return true;
}

void kw_listener_remove(const struct kw_listener *listener) {
    const char *path = listener->address.sun_path;
    struct stat file;
    if (kw_is_owner(listener->handover) && lstat(path, &file) == 0 &&
        file.st_dev == listener->file.st_dev && file.st_ino == listener->file.st_ino)
        unlink(path);
}
