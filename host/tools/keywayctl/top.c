// keywayctl top: shows a running server's load, again and again.
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "commands.h"
#include "control_client.h"
#include "overview.h"
#include "screen.h"

// Keys and signals wait while it asks.
#define BRIEF_PATIENCE_SECONDS 1
#define LINES_AROUND_TABLE 2

struct view {
    struct kw_buffer records; // the last reply
    struct overview overview;
    bool is_stale;
    struct kw_error fault; // why
};

// Each question has a connection of its own, so the next one after an upgrade reaches the heir.
static void refresh(struct view *view, const char *path, unsigned patience) {
    struct kw_buffer records = {0};
    view->is_stale = !control_ask_within(patience, path, "stats", &records, &view->fault);
    if (view->is_stale) {
        kw_buffer_free(&records);
        return;
    }
    kw_buffer_free(&view->overview.rows);
    view->overview = overview_between(&view->records, &records);
    kw_buffer_free(&view->records);
    view->records = records;
}

// The tables take a row each in turn, for as long as there are lines. After their first, the
// workers take two, so that a server's default four fit in 24 lines.
static void share_lines(const struct overview *overview, size_t lines,
                        size_t rows[OVERVIEW_TABLES]) {
    size_t wanted[OVERVIEW_TABLES];
    for (size_t i = 0; i < OVERVIEW_TABLES; i++)
        wanted[i] = control_count(&overview->rows, overview_tables[i].kind);
    for (bool given = true; given;) {
        given = false;
        for (size_t i = 0; i < OVERVIEW_TABLES; i++) {
            size_t cost = rows[i] == 0 ? 1 + LINES_AROUND_TABLE : 1;
            for (int turns = i == OVERVIEW_WORKERS && rows[i] > 0 ? 2 : 1;
                 turns > 0 && rows[i] < wanted[i] && cost <= lines; turns--) {
                rows[i]++;
                lines -= cost;
                given = true;
            }
        }
    }
}

static void compose(FILE *out, const struct view *view, size_t lines) {
    const struct overview *overview = &view->overview;
    fprintf(out, "%s\n", overview->headlines[0]);
    if (view->is_stale)
        fprintf(out, "STALE: %s\n", view->fault.message);
    else
        fprintf(out, "%s\n", overview->headlines[1]);
    size_t rows[OVERVIEW_TABLES] = {0};
    share_lines(overview, lines > OVERVIEW_HEADLINES ? lines - OVERVIEW_HEADLINES : 0, rows);
    for (size_t i = 0; i < OVERVIEW_TABLES; i++) {
        struct table table = overview_tables[i];
        if (i == OVERVIEW_WORKERS && rows[i] < control_count(&overview->rows, table.kind))
            table.kind = OVERVIEW_BUSIEST;
        if (rows[i] > 0) {
            fputc('\n', out);
            table_write(out, &table, &overview->rows, rows[i]);
        }
    }
}

static bool draw(const struct screen *screen, const struct view *view, struct kw_error *error) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (out)
        compose(out, view, screen_lines(screen));
    bool drawn = (out && fclose(out) == 0 && screen_draw(screen, text)) ||
                 kw_error_errno(error, "cannot write a frame");
    free(text);
    return drawn;
}

static bool show(struct view *view, const struct options *options, struct kw_error *error) {
    struct screen screen;
    if (!screen_open(&screen))
        return kw_error_errno(error, "cannot wait for signals");
    bool drawn;
    uint64_t frames = 1, due = kw_now() + options->interval_ns;
    while ((drawn = draw(&screen, view, error)) && frames != options->frames) {
        enum screen_event event = screen_wait(&screen, due);
        if (event == SCREEN_QUIT)
            break;
        if (event == SCREEN_TIME) {
            due = kw_now() + options->interval_ns;
            refresh(view, options->control, BRIEF_PATIENCE_SECONDS);
            frames++;
        }
    }
    screen_close(&screen);
    return drawn;
}

int top(const struct options *options) {
    struct view view = {0};
    refresh(&view, options->control, CONTROL_PATIENCE_SECONDS);
    struct kw_error error = view.fault;
    bool shown = !view.is_stale && show(&view, options, &error);
    kw_buffer_free(&view.overview.rows);
    kw_buffer_free(&view.records);
    if (!shown)
        fprintf(stderr, "keywayctl: %s\n", error.message);
    return shown ? EXIT_SUCCESS : EXIT_FAILURE;
}
