#include "generator.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/prctl.h>

#include "base/clock.h"

// Bounds a turn, so that replies are read and timed while a backlog goes out.
#define REQUESTS_A_TURN 256
#define LONGEST_SLEEP (10 * KW_MILLISECOND)
#define POLLING_SLEEP (50 * KW_MICROSECOND)
#define PUBLISH_EVERY KW_MILLISECOND

struct loop {
    struct load_generator *generator;
    struct load_channel *channel;
    struct load_tally *tally;
    struct load_request next;
    bool has_next, failed;
    uint64_t last_full; // when a request last waited for room, which is the server's doing
    uint64_t sent, last_sent, last_published;
    unsigned clock_readings;
    double first_reading;
};

static void draw(struct loop *loop) {
    enum kw_workload_step step =
        load_schedule_next(loop->generator->schedule, &loop->next, loop->channel->error);
    loop->has_next = step == KW_WORKLOAD_REQUEST;
    loop->failed |= step == KW_WORKLOAD_FAILED;
    loop->next.due += loop->generator->origin;
}

static uint64_t later(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static void count_offer(struct loop *loop) {
    load_counts_at(loop->tally, loop->next.due)->offered++;
    struct load_interval *interval = load_interval_at(loop->tally, loop->next.due);
    if (interval)
        interval->offered++;
}

static void send_next(struct loop *loop) {
    count_offer(loop);
    loop->failed |= !loop->channel->ops->submit(loop->channel, &loop->next);
    draw(loop);
}

static void skip_next(struct loop *loop) {
    count_offer(loop);
    load_counts_at(loop->tally, loop->next.due)->unsent++;
    draw(loop);
}

// A request that finds no room stays in the schedule, with its clock running, until the timeout.
static bool offer_when_due(struct loop *loop, uint64_t now) {
    uint64_t due = loop->next.due;
    if (due >= loop->tally->end)
        loop->has_next = false;
    if (!loop->has_next || due > now)
        return false;
    bool too_late = now - due > loop->channel->config.timeout;
    if (!too_late && !loop->channel->has_room)
        return false;
    if (due >= loop->tally->start)
        kw_histogram_add(&loop->tally->lag, (double)(int64_t)(now - later(due, loop->last_full)));
    if (too_late)
        skip_next(loop);
    else
        send_next(loop);
    return true;
}

static bool offer_when_room(struct loop *loop, uint64_t now) {
    if (now >= loop->tally->end)
        loop->has_next = false;
    if (!loop->has_next || !loop->channel->has_room)
        return false;
    loop->next.due = now;
    send_next(loop);
    return true;
}

// Returns whether there was anything to do.
static bool turn(struct loop *loop, uint64_t *now) {
    struct load_channel *channel = loop->channel;
    int received = channel->ops->receive(channel);
    loop->failed |= received < 0;
    *now = kw_now();
    unsigned offered = 0;
    while (offered < REQUESTS_A_TURN && loop->has_next && !loop->failed &&
           (loop->generator->open_loop ? offer_when_due(loop, *now) : offer_when_room(loop, *now)))
        offered++;
    loop->failed = loop->failed || !channel->ops->flush(channel, *now);
    uint64_t sent = loop->tally->counts[0].sent + loop->tally->counts[1].sent;
    if (sent != loop->sent)
        loop->last_sent = *now;
    loop->sent = sent;
    if (!channel->has_room)
        loop->last_full = *now;
    return received > 0 || offered > 0;
}

static void doze(const struct loop *loop, uint64_t now) {
    const struct load_channel *channel = loop->channel;
    uint64_t wait = channel->descriptor < 0 || channel->has_backlog ? POLLING_SLEEP : LONGEST_SLEEP;
    if (loop->has_next && channel->has_room) {
        uint64_t until_due = loop->generator->open_loop ? later(loop->next.due, now) - now : 0;
        wait = until_due < wait ? until_due : wait;
    }
    struct timespec time = kw_timespec(wait);
    ppoll(&(struct pollfd){.fd = channel->descriptor, .events = POLLIN}, 1, &time, NULL);
}

static void publish(struct loop *loop, uint64_t now) {
    struct load_counts counts = load_whole_run(loop->tally);
    atomic_store_explicit(&loop->generator->answered, load_answered(&counts), memory_order_relaxed);
    atomic_store_explicit(&loop->generator->missing, counts.lost + counts.unsent,
                          memory_order_relaxed);
    loop->last_published = now;
}

static void end_early(struct loop *loop, uint64_t now) {
    if (now < loop->tally->end)
        loop->tally->end = now;
}

static void watch_server_clock(struct loop *loop, uint64_t now) {
    struct load_tally *tally = loop->tally;
    if (!loop->generator->server_clock || loop->clock_readings == 2 ||
        now < (loop->clock_readings ? tally->end : tally->start))
        return;
    struct timespec time;
    bool alive = clock_gettime(*loop->generator->server_clock, &time) == 0;
    double seconds = alive ? (double)kw_nanoseconds(time) / 1e9 : NAN;
    if (loop->clock_readings++ == 0)
        loop->first_reading = seconds;
    else if (seconds >= loop->first_reading)
        tally->server_cpu = seconds - loop->first_reading;
}

// `now` is from before the last look for replies, so a stall here is not taken for the server's
// silence. A preload has no end in time, so silence ends it at any point.
static bool is_over(struct loop *loop, uint64_t now) {
    const struct load_tally *tally = loop->tally;
    bool preloading = loop->generator->schedule->preloading;
    if (!loop->has_next && !tally->in_flight && !loop->channel->has_backlog)
        return preloading || now >= tally->end;
    if (loop->has_next && !preloading)
        return false;
    uint64_t last =
        later(tally->last_reply, preloading ? loop->generator->origin : loop->last_sent);
    if (now <= last + loop->channel->config.timeout)
        return false;
    loop->failed = true;
    kw_error_set(loop->channel->error,
                 "the server stopped answering, with %" PRIu64 " requests in flight",
                 tally->in_flight);
    return true;
}

bool load_generate(struct load_generator *generator) {
    struct loop loop = {generator, generator->channel, .tally = generator->channel->config.tally};
    prctl(PR_SET_TIMERSLACK, 1);
    draw(&loop);
    uint64_t now = loop.last_sent = kw_now();
    while (!loop.failed) {
        uint64_t began = now;
        bool worked = turn(&loop, &now);
        if (worked) {
            now = kw_now();
            if (began >= loop.tally->start && now < loop.tally->end)
                loop.tally->busy += now - began;
        }
        if (atomic_load_explicit(generator->stop, memory_order_relaxed))
            end_early(&loop, now);
        watch_server_clock(&loop, now);
        if (now - loop.last_published > PUBLISH_EVERY)
            publish(&loop, now);
        if (loop.failed || is_over(&loop, began))
            break;
        if (!worked && !generator->spin) {
            doze(&loop, now);
            now = kw_now();
        }
    }
    end_early(&loop, now);
    while (generator->open_loop && loop.has_next && loop.next.due < loop.tally->end)
        skip_next(&loop);
    loop.channel->ops->close(loop.channel);
    return !loop.failed;
}
