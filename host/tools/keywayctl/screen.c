#include "screen.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"

// The alternate screen, with no cursor, and back.
#define ENTER "\033[?1049h\033[?25l"
#define LEAVE "\033[?25h\033[?1049l"
#define GO_TO_LINE "\033[%zu;1H"
#define CLEAR_LINE "\033[K"

static void take_terminal(struct screen *screen) {
    if (!screen->is_terminal)
        return;
    screen->has_keys = tcgetattr(STDIN_FILENO, &screen->saved) == 0;
    struct termios keys = screen->saved;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    if (screen->has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    fputs(ENTER, stdout);
}

static void restore_terminal(const struct screen *screen) {
    if (screen->has_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen->saved);
    if (screen->is_terminal)
        fputs(LEAVE, stdout);
    fflush(stdout);
}

bool screen_open(struct screen *screen) {
    static const int taken[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1,
                                SIGUSR2, SIGALRM, SIGTSTP, SIGWINCH};
    const char *kind = getenv("TERM");
    *screen = (struct screen){.is_terminal =
                                  isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0)};
    // With no terminal to restore, each signal does as it always does.
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; screen->is_terminal && i < sizeof taken / sizeof *taken; i++)
        sigaddset(&signals, taken[i]);
    screen->signals = signalfd(-1, &signals, SFD_CLOEXEC);
    if (screen->signals < 0)
        return false;
    sigprocmask(SIG_BLOCK, &signals, NULL);
    setvbuf(stdout, NULL, _IOFBF, 0);
    take_terminal(screen);
    return true;
}

static void let_through(int number) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

void screen_close(struct screen *screen) {
    restore_terminal(screen);
    close(screen->signals);
    if (screen->ending)
        let_through(screen->ending);
}

static struct winsize window(void) {
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0)
        size = (struct winsize){.ws_row = 24, .ws_col = 80};
    return size;
}

size_t screen_lines(const struct screen *screen) {
    return screen->is_terminal ? window().ws_row : SIZE_MAX;
}

// No newline is written, so nothing scrolls.
static void paint(const char *text) {
    struct winsize size = window();
    for (size_t line = 1; line <= size.ws_row; line++) {
        size_t length = strcspn(text, "\n");
        printf(GO_TO_LINE "%.*s%s", line, (int)(length < size.ws_col ? length : size.ws_col), text,
               length < size.ws_col ? CLEAR_LINE : "");
        text += length + (text[length] == '\n');
    }
}

bool screen_draw(const struct screen *screen, const char *text) {
    if (screen->is_terminal)
        paint(text);
    else
        printf("%s\n", text);
    return fflush(stdout) == 0;
}

static enum screen_event take_signal(struct screen *screen) {
    struct signalfd_siginfo signal;
    if (read(screen->signals, &signal, sizeof signal) != sizeof signal ||
        signal.ssi_signo == SIGWINCH)
        return SCREEN_REDRAW;
    if (signal.ssi_signo != SIGTSTP) {
        screen->ending = (int)signal.ssi_signo;
        return SCREEN_QUIT;
    }
    restore_terminal(screen);
    let_through(SIGTSTP);
    take_terminal(screen);
    return SCREEN_REDRAW;
}

enum screen_event screen_wait(struct screen *screen, uint64_t deadline) {
    for (;;) {
        struct pollfd watched[] = {{screen->signals, POLLIN, 0},
                                   {screen->has_keys ? STDIN_FILENO : -1, POLLIN, 0}};
        uint64_t now = kw_now();
        const struct timespec left = kw_timespec(deadline > now ? deadline - now : 0);
        ppoll(watched, 2, &left, NULL);
        if (watched[0].revents)
            return take_signal(screen);
        char keys[64];
        ssize_t count = watched[1].revents ? read(STDIN_FILENO, keys, sizeof keys) : 0;
        if (watched[1].revents &&
            (count <= 0 || memchr(keys, 'q', (size_t)count) || memchr(keys, 'Q', (size_t)count)))
            return SCREEN_QUIT;
        if (kw_now() >= deadline)
            return SCREEN_TIME;
    }
}
