// keyway-load: offers load to a server, and measures it. See docs/load.md.
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "report.h"
#include "run.h"

#define PROGRAM "keyway-load"

enum { EXIT_USAGE = 2, EXIT_BAD_REPLIES = 3, EXIT_SIGNALLED = 128 };

static _Atomic int caught;

static void stop(int number) {
    caught = number;
    load_run_stop();
}

// A second signal ends the process at once.
static void catch_signals(void) {
    const struct sigaction action = {.sa_handler = stop, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static int fail(int status, const struct kw_error *error) {
    fprintf(stderr, PROGRAM ": %s\n", error->message);
    return status;
}

// The exit status that a phase earns, after a line on stderr unless it is 0 or a signal's.
static int judge(const struct load_options *options, bool preloading, bool finished,
                 const struct load_tally *tally, struct kw_error *error) {
    struct load_counts counts = tally ? load_whole_run(tally) : (struct load_counts){0};
    uint64_t errors = counts.outcomes[LOAD_ERROR], wrong = counts.outcomes[LOAD_WRONG];
    int status = EXIT_FAILURE;
    if (finished && tally && (errors || wrong)) {
        kw_error_set(error,
                     "%" PRIu64 " error replies and %" PRIu64 " wrong ones; the first began '%s'",
                     errors, wrong, tally->bad_reply);
        status = EXIT_BAD_REPLIES;
    } else if (finished && counts.sent && !load_answered(&counts)) {
        kw_error_set(error, "none of %" PRIu64 " requests was answered", counts.sent);
    } else if (finished && counts.offered && counts.too_large == counts.offered) {
        kw_error_set(error, "every request was too large for one datagram");
    } else if (finished && preloading && counts.lost) {
        kw_error_set(error, "%" PRIu64 " requests were lost", counts.lost);
    } else if (finished) {
        status = EXIT_SUCCESS;
    }
    fflush(stdout);
    if (status != EXIT_SUCCESS)
        fprintf(stderr, PROGRAM ": %s%s port %u: %s\n", preloading ? "preloading " : "",
                options->host, options->port, error->message);
    return caught ? EXIT_SIGNALLED + caught : status;
}

static int offer_load(const struct load_options *options, struct load_run *run) {
    const struct load_tally *tally;
    struct kw_error error;
    uint64_t preloaded = 0;
    if (options->preload) {
        bool finished = load_run_preload(run, &tally, &error);
        int status = judge(options, true, finished, tally, &error);
        if (status != EXIT_SUCCESS)
            return status;
        preloaded = load_whole_run(tally).outcomes[LOAD_STORED];
    }
    if (!options->duration) {
        load_report_preload(options, preloaded);
        return EXIT_SUCCESS;
    }
    bool finished = load_run_measure(run, &tally, &error);
    if (tally)
        load_report(options, tally, preloaded,
                    caught     ? "interrupted"
                    : finished ? "complete"
                               : "failed");
    return judge(options, false, finished, tally, &error);
}

int main(int argc, char **argv) {
    struct load_options options;
    struct kw_error error;
    if (!load_parse_options(&options, argc, argv, &error))
        return fail(EXIT_USAGE, &error);
    if (options.help) {
        load_print_help();
        return EXIT_SUCCESS;
    }
    struct load_run *run = load_run_open(&options, &error);
    if (!run)
        return fail(EXIT_USAGE, &error);
    int status;
    if (options.dry_run) {
        status = load_run_list(run, &error) ? EXIT_SUCCESS : fail(EXIT_FAILURE, &error);
    } else {
        catch_signals();
        status = offer_load(&options, run);
    }
    load_run_close(run);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        kw_error_errno(&error, "cannot write the result");
        return fail(EXIT_FAILURE, &error);
    }
    return status;
}
