// The socket between a server and its heir, and the messages on it. docs/upgrade.md has their
// order.
#pragma once

#include <stdatomic.h>

#include "base/bundle.h"
#include "base/error.h"

// Names the heir's end, by its number.
#define KW_CHANNEL_VARIABLE "KEYWAY_HANDOVER"

// Raise it when an item changes its layout or its meaning. A bundle's own layout, `hello` and
// `failure` never change, so that any two versions can tell each other why not.
#define KW_HANDOVER_VERSION 1

// A message is a bundle with an item of one of these names.
#define KW_HELLO "hello"     // from the heir: a kw_hello
#define KW_OFFER "offer"     // the kept descriptors, settings, fixed options and a kw_terms
#define KW_READY "ready"     // from the heir, which has opened everything
#define KW_STATE "state"     // the connections, and the time at which the pause began
#define KW_ADOPTED "adopted" // from the heir, for which nothing more can fail
#define KW_COMMIT "commit"   // the heir is now the owner
#define KW_SERVING "serving" // from the heir: the pause, in nanoseconds
#define KW_FAILURE "failure" // from the heir, in place of any other: a line of text

#define KW_LINEAGE "lineage" // in an offer; see stand_in.h

struct kw_hello {
    uint32_t version, format;
    char application[56];
};

struct kw_terms {
    uint32_t upgrades; // before this one
    uint32_t partitions, classes;
};

struct kw_channel {
    int descriptor;
    uint64_t deadline;            // by kw_now
    const atomic_bool *cancelled; // may be null
    bool closed;                  // the other process has hung up
    bool declined;                // it has said why it failed
};

bool kw_channel_send(struct kw_channel *channel, const struct kw_bundle *message,
                     struct kw_error *error);
// Sends a message of one item.
bool kw_channel_say(struct kw_channel *channel, const char *kind, const void *data, size_t size,
                    struct kw_error *error);
// Receives a message of this kind, and copies `size` bytes of that item to `data`. A failure's text
// becomes the error. Either way the caller frees the message, unless it passed null.
bool kw_channel_expect(struct kw_channel *channel, const char *kind, void *data, size_t size,
                       struct kw_bundle *message, struct kw_error *error);
