// The terminal, while `top` has it. If stdout is not one, frames are printed one after another.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <termios.h>

struct screen {
    bool is_terminal, has_keys;
    struct termios saved;
    int signals; // a signalfd
    int ending;  // the signal that ended it, or 0
};

enum screen_event { SCREEN_TIME, SCREEN_REDRAW, SCREEN_QUIT };

// False, with errno set and nothing to close, on failure.
bool screen_open(struct screen *screen);
// Restores the terminal. If a signal ended it, that then has its usual effect.
void screen_close(struct screen *screen);

// How many lines a frame may have.
size_t screen_lines(const struct screen *screen);
// It cuts the text to the window. False, with errno set, on failure.
bool screen_draw(const struct screen *screen, const char *text);
enum screen_event screen_wait(struct screen *screen, uint64_t deadline);
