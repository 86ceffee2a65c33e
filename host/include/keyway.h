// libkeyway: everything that an application needs to serve requests under leases.
//
// The application says where requests end and which key each touches (`frame`), and answers
// them (`handle`). While `handle` runs, the request holds a lease on its key's partition: a
// write runs alone there, a read only beside other reads. A handler sees all that earlier
// holders of the partition wrote, so it needs no locks.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kw_server;
struct kw_request;

enum kw_access {
    KW_NONE,  // touches no partition
    KW_READ,  // changes nothing in its partition but atomics
    KW_WRITE, // has its partition to itself
};

// ---- Framing ----

#define KW_STATE_BYTES 64
#define KW_NOTE_BYTES 64
#define KW_HINT_BYTES 32

// The bytes of a connection or datagram that no earlier frame has consumed.
struct kw_input {
    const uint8_t *data;
    // 0 only after a frame that had KW_FRAME_MORE or consumed nothing, or with `speaks_first`.
    size_t size;
    bool datagram; // no more bytes will come
    void *state;   // KW_STATE_BYTES for the framer; zero when the connection or datagram starts
};

enum kw_frame_flag {
    KW_FRAME_MORE = 1U << 0,  // the next frame's reply continues this one's message
    KW_FRAME_CLOSE = 1U << 1, // nothing after this request is read; a connection then closes
    // The handler may give way to other requests; see kw_yield. For a datagram that the card
    // claims, the firmware's rule must say `suspendable` too.
    KW_FRAME_SUSPENDABLE = 1U << 2,
    KW_FRAME_BY_PARTITION = 1U << 3, // the lease is on `partition`, whatever the key
};

// One request. It arrives zeroed.
struct kw_frame {
    size_t size; // the handler sees this many bytes, from input.data
    // The input moves on by this many bytes. More than input.size discards bytes yet to come.
    size_t consume;
    // It chooses no lease for KW_NONE or KW_FRAME_BY_PARTITION. If it lies in the request or in the
    // note, keywayctl may show it beside its partition.
    const void *key;
    size_t key_size;
    enum kw_access access;
    unsigned class_id;
    unsigned flags;
    uint64_t note[KW_NOTE_BYTES / sizeof(uint64_t)]; // for the handler, so that it need not parse
    unsigned partition;                              // with KW_FRAME_BY_PARTITION
};

// The most partitions that a frame's added keys may fall in. On a card with fewer than four times
// as many host tags, the limit is a quarter of those.
#define KW_MAX_ADDED_PARTITIONS 1024

// For a framer, on the frame that it was given: the handler also needs this key, and will run once,
// holding the leases of all the frame's keys. The key's bytes need not outlast the call.
// False beyond the limit, or if memory ran out. Unless the framer then calls kw_frame_clear_keys,
// the request does not run, and nor does the rest of its connection or datagram.
bool kw_frame_add_key(struct kw_frame *frame, const void *key, size_t size, enum kw_access access);
// The same for a partition, by its number.
bool kw_frame_add_partition(struct kw_frame *frame, unsigned partition, enum kw_access access);
// Forgets the added keys and any failure, so that the handler can answer with an error.
void kw_frame_clear_keys(struct kw_frame *frame);

// How a protocol wraps its messages in datagrams.
struct kw_datagram_format {
    size_t header_size; // bytes before the first request, and before each piece of a reply
    size_t max_size;    // of a reply datagram, header included; longer messages are cut up
    // False drops the datagram. May be null.
    bool (*accept)(const uint8_t *header);
    // Writes the header of piece `index` of a message of `count` pieces.
    void (*reply_header)(uint8_t *out, const uint8_t *request_header, size_t index, size_t count);
};

// ---- The application ----

#define KW_MAX_PREFETCH_STEPS 8
#define KW_MAX_PREFETCHES 4 // in one step

struct kw_app {
    const char *name;
    void *context;        // passed to each callback
    const void *firmware; // the image to load, unless the configuration names another
    size_t firmware_size;
    size_t max_request_size; // a connection whose next request outgrows this is closed
    struct kw_datagram_format datagram;
    const char *refusal; // sent to a connection beyond conn-limit before it closes. May be null
    // True if handlers may run at once whatever their keys, because they share nothing or lock
    // for themselves. Only then does the runtime accept a policy that does not exclude by key.
    bool needs_no_exclusion;

    // Runs once, before any request. On failure it calls kw_fail and returns false.
    bool (*init)(void *context, struct kw_server *server);
    // Returns a worker's own state, or null after kw_fail. May be null.
    void *(*init_worker)(void *context, unsigned worker);
    // Describes the first request in the input, or returns false, with the state unchanged, if
    // it is incomplete. It runs on any thread and holds no lease. A frame that consumes nothing
    // must change the state: that is how one command becomes several requests.
    bool (*frame)(void *context, const struct kw_input *input, struct kw_frame *frame);
    // Answers a request under its lease.
    void (*handle)(void *context, struct kw_request *request);
    // Runs about once a second, off the workers and with no lease. May be null.
    void (*tick)(void *context);
    // Runs after the last request. May be null.
    void (*finish)(void *context);
    // Runs once for each connection, after its last handler and before `finish`, with the framer's
    // state. It holds no lease, and its gateway serves no connection meanwhile. With several
    // gateways, several may run at once. May be null.
    void (*end_connection)(void *context, void *state);

    // True if a frame with a key has no effect that a client can see on keys that it does not name,
    // and its handler shares nothing with its connection's others. Only then does the runtime
    // accept `order key`, under which one connection's handlers for different keys run at once.
    bool allows_key_order;

    // Hides cache misses. While a request waits behind others at its worker, this takes one step
    // towards what its handler will touch: it reads what the last step named, names the next few
    // addresses in `wanted`, and returns how many. The worker fetches many requests' addresses at
    // once. Returning 0 ends the steps, of which there are at most KW_MAX_PREFETCH_STEPS, and the
    // handler may run after any of them or before the first. A step may read the request's data,
    // note and partition as under a read lease, and changes nothing but kw_request_hint. Requests
    // with no lease, or with several, are left out. May be null.
    size_t (*prefetch)(void *context, struct kw_request *request,
                       const void *wanted[KW_MAX_PREFETCHES]);

    // Runs once for each connection, before its first frame and as `end_connection` runs, with the
    // framer's zeroed state. `peer` lasts for the call, and is like "192.0.2.1:4711", "[::1]:4711"
    // or "unix". False closes the connection, with no `end_connection`. May be null.
    bool (*begin_connection)(void *context, void *state, const char *peer);
    // True if `frame` is to see each new connection at once, with no bytes. It may then give a
    // frame that consumes nothing, whose reply is a greeting.
    bool speaks_first;
    // Runs with the note of a request or task whose handler has resubmitted but will not run again:
    // its datagram was dropped, or the server is stopping. It holds no lease, may run on any
    // thread, and comes before `end_connection` and `finish`. May be null.
    void (*abandon)(void *context, void *note);

    // Not 0 if a running server may hand over to a new program with the same name and this number.
    // That gets each connection's state, the notes of requests that have not run yet, and the files
    // given to kw_keep_file, so none may hold a pointer. Raise it when any of their layouts
    // changes. A connection begins in one process and ends in another. Waiting tasks are not handed
    // over.
    unsigned upgrade_format;
};

// ---- Inside a handler ----

const uint8_t *kw_request_data(const struct kw_request *request);
size_t kw_request_size(const struct kw_request *request);
// The frame's note. Changes to it last through kw_resubmit.
void *kw_request_note(struct kw_request *request);
// KW_HINT_BYTES, aligned to 8, that `prefetch` leaves for its next step and for the handler. They
// start as zero, and become zero again if a write runs in the partition before the handler, or the
// request is resubmitted. So what they say of the partition is true when the handler starts.
void *kw_request_hint(struct kw_request *request);
// That of the frame's `key`, or without one the lowest among its added keys.
unsigned kw_request_partition(const struct kw_request *request);
// What init_worker returned for the worker that is running this request.
void *kw_request_worker_state(const struct kw_request *request);

// Appends to the reply. If memory runs out, the connection closes or the datagram goes unanswered.
void kw_reply(struct kw_request *request, const void *data, size_t size);
// Appends `size` bytes for the caller to fill at once. Null if memory ran out, as for kw_reply.
void *kw_reply_space(struct kw_request *request, size_t size);
// Appends what printf would print, of any length, with no terminator.
void kw_reply_format(struct kw_request *request, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// Gives up this lease when the handler returns, and has the handler run again under another.
// The reply so far is kept, and so is the request's place in its connection's order.
void kw_resubmit(struct kw_request *request, unsigned partition, enum kw_access access);
// The same, for a handler that finds its request longer than the framer could tell. It goes on in
// another class, and KW_FRAME_SUSPENDABLE in `flags` makes it suspendable for good, unless it is a
// task.
void kw_resubmit_as(struct kw_request *request, unsigned partition, enum kw_access access,
                    unsigned class_id, unsigned flags);

// ---- Preemption ----
//
// A suspendable request gives way once it has run for its class's quantum and another waits for
// its worker. It keeps its lease, its stack, its registers and errno, and any worker may resume it.
// So across a switch it must hold no lock, no worker's state and no address of a thread-local,
// errno's included. These calls do nothing in a request that cannot suspend.

// Gives way if that is due. Otherwise it only reads the worker's ring, and perhaps the clock.
void kw_yield(struct kw_request *request);

// Between these a signal may make the request give way at any instruction, at a longer quantum.
// Code there may compute and call this library, but nothing that locks or uses thread-locals, such
// as malloc or stdio. Regions nest, and end when the handler returns.
void kw_preemptible_begin(struct kw_request *request);
void kw_preemptible_end(struct kw_request *request);

// ---- Anywhere ----

// True once the server is stopping. It waits for each handler that has started, suspended or not,
// so a long one should look now and then, and return early. So should a long `init`: if it then
// returns true, nothing is served.
bool kw_is_stopping(const struct kw_server *server);

unsigned kw_worker_count(const struct kw_server *server);
unsigned kw_partition_count(const struct kw_server *server);
unsigned kw_partition_of(const struct kw_server *server, const void *key, size_t size);

// Has `task` run once on a worker under a lease, as a request with no data whose reply goes
// nowhere. Returns false if too many tasks are waiting.
bool kw_post(struct kw_server *server, unsigned partition, enum kw_access access,
             void (*task)(void *context, struct kw_request *request));

// Calls `visit` with each counter of the runtime and the card. It waits for the card to answer.
void kw_stats(struct kw_server *server, void (*visit)(void *arg, const char *name, uint64_t value),
              void *arg);

// Says why init or init_worker failed, in one line.
void kw_fail(struct kw_server *server, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

enum kw_log_level { KW_LOG_ALWAYS, KW_LOG_FAULTS, KW_LOG_CONNECTIONS };

// One line on stderr, after the application's name, if the verbosity is at least `level`.
// It is cut at 511 bytes, and control characters become '?', so it may quote a client.
void kw_log(const struct kw_server *server, enum kw_log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// ---- Live upgrades ----

// In `init`: has a file, such as a memfd, go to the program that replaces this one. The caller
// keeps it open until `finish`.
void kw_keep_file(struct kw_server *server, int descriptor);
// In `init`: the next of the files that the server before this one kept, in their order, or -1. The
// caller owns it. That server still serves, and goes on if this one fails, so nothing but a
// handler, a task or `tick` may change the file.
int kw_inherited_file(struct kw_server *server);

// ---- Running a server ----

struct kw_config;

// A configuration with the defaults, or null if memory ran out.
struct kw_config *kw_config_new(void);
void kw_config_free(struct kw_config *config);
// Sets one option by name. Returns null, or a line that says what is wrong with it.
const char *kw_config_set(struct kw_config *config, const char *name, const char *value);

struct kw_option {
    const char *name;
    const char *argument; // what --help calls the value
    const char *help;
};

// The options that kw_config_set knows, ended by a null name. Each takes a value:
// port, udp-port, listen, threads, conn-limit, user, verbosity, device, firmware, wire, trace, ...
const struct kw_option *kw_config_options(void);

// A flag of a server's command line. One that is named after an option and has no help takes that
// option's description, which is how an option gets a letter or another default.
struct kw_flag {
    struct kw_option option; // with no argument for a flag that takes no value
    char letter;             // 0 for none
    const char *initial;     // a value to apply before the arguments. May be null
    // Returns null, or a line that says what is wrong. If this is null, kw_config_set is used.
    const char *(*apply)(void *context, struct kw_config *config, const char *value);
};

// For an `apply`: reads a decimal number from `least` to `most`. Returns null, or a line about the
// flag `name` that lasts until the thread's next call.
const char *kw_parse_number(const char *name, const char *text, unsigned least, unsigned most,
                            unsigned *number);

struct kw_command {
    const char *name, *version, *summary; // for --help, --version and errors
    const struct kw_flag *flags;          // ended by a null name. May be null
    void *context;                        // passed to each `apply`
};

#define KW_SERVE (-1)

// Applies a command line of the command's flags, -h, -V, and a long flag for each option, with
// -s, -a, -d and -P as in memcached. Returns KW_SERVE, or else the exit status, after printing the
// help, the version or one line on stderr.
int kw_config_parse(struct kw_config *config, const struct kw_command *command, int argc,
                    char **argv);

// Serves until SIGINT, or until SIGTERM and then the requests that it has received. Returns the
// exit status, after one line on stderr if it failed. Call it before starting any thread: it blocks
// those two signals, and ignores SIGPIPE, for good. It also ignores SIGHUP if the process has no
// controlling terminal. Unless preemption is off, it handles SIGURG and SIGSEGV while it runs. With
// the option `daemon` it forks and returns twice: in the parent, which runs no callback, once the
// child listens or fails. After a live upgrade it calls `finish`, and returns only when the last
// server has stopped.
int kw_run(const struct kw_app *app, const struct kw_config *config);

// All of a usual `main`: it makes a configuration, parses the command line and runs the server.
int kw_main(const struct kw_app *app, const struct kw_command *command, int argc, char **argv);

#ifdef __cplusplus
}
#endif
