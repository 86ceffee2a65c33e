#include "folder.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "name.h"
#include "update.h"
#include "words.h"

enum { SKIPS_ALWAYS_LOGGED = 100, MAX_REASON_BYTES = 64 };

struct walk {
    struct service *service;
    FTS *tree;
    size_t root_size; // of the part of a path that is not in its name
    uint8_t *raw;     // holds one byte more than a document may have
    uint8_t *decoded; // twice that, since UTF-16 grows by up to half
    char reason[MAX_REASON_BYTES];
};

// Each of the functions that return text gives null, or the reason to skip a file.

static const char *read_file(struct walk *walk, const char *path, struct span *text) {
    *text = (struct span){walk->raw, 0};
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0)
        return strerror(errno);
    size_t most = walk->service->max_document_bytes;
    ssize_t got = 1;
    while (text->size <= most &&
           (got = read(descriptor, walk->raw + text->size, most + 1 - text->size)) > 0)
        text->size += got;
    const char *reason = got < 0 ? strerror(errno) : NULL;
    close(descriptor);
    return text->size > most ? "it is larger than --max-document" : reason;
}

static const char *decode_utf16(struct walk *walk, struct span *text) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return "it is UTF-16, which this system's iconv lacks";
    char *in = (char *)walk->raw, *out = (char *)walk->decoded;
    size_t left = text->size, room = 2 * left;
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    *text = (struct span){walk->decoded, (uint8_t *)out - walk->decoded};
    return left > 0 ? "it starts as UTF-16 does, but is not" : NULL;
}

static const char *decode(struct walk *walk, struct span *text) {
    bool is_utf16 = text->size >= 2 && (memcmp(text->data, "\xff\xfe", 2) == 0 ||
                                        memcmp(text->data, "\xfe\xff", 2) == 0);
    const char *reason = is_utf16 ? decode_utf16(walk, text) : NULL;
    if (reason)
        return reason;
    if (memchr(text->data, '\0', text->size))
        return "it is binary";
    size_t valid = words_valid_size(*text);
    if (valid == text->size)
        return NULL;
    snprintf(walk->reason, sizeof walk->reason, "it is not UTF-8 at byte %zu", valid);
    return walk->reason;
}

// Leaves the text's data null for a folder to enter.
static const char *read_entry(struct walk *walk, const FTSENT *entry, struct span name,
                              struct span *text) {
    if (entry->fts_name[0] == '.')
        return "it is hidden";
    if (name.size > MAX_NAME_BYTES)
        return "its name has over 1024 bytes";
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
        return strerror(entry->fts_errno);
    if (entry->fts_info == FTS_D)
        return NULL;
    struct stat status;
    if (stat(entry->fts_path, &status) != 0)
        return strerror(errno);
    if (S_ISDIR(status.st_mode))
        return "it is a link to a folder";
    if (!S_ISREG(status.st_mode))
        return "it is not a regular file";
    const char *reason = read_file(walk, entry->fts_path, text);
    return reason ? reason : decode(walk, text);
}

// Nothing else runs yet, so the steps need no leases. False if there is no room.
static bool add(struct index *index, struct span name, struct span text) {
    struct update update = {.fresh = document_new(name, text, &index->budget, index->server, NULL)};
    if (!update.fresh)
        return false;
    for (unsigned partition; update_next(&update, &partition);)
        update_step(&update, index, name);
    return update.outcome != FULL;
}

static bool visit(struct walk *walk, FTSENT *entry) {
    struct service *service = walk->service;
    struct kw_server *server = service->index.server;
    struct span path = {(const uint8_t *)entry->fts_path, entry->fts_pathlen};
    struct span name = span_after(path, walk->root_size), text = {0};
    struct escaped_name escaped;
    const char *reason = read_entry(walk, entry, name, &text);
    if (reason) {
        enum { MAX_SHOWN = 300 }; // so that the reason fits the log's line
        fts_set(walk->tree, entry, FTS_SKIP);
        kw_log(server,
               ++service->files_skipped > SKIPS_ALWAYS_LOGGED ? KW_LOG_FAULTS : KW_LOG_ALWAYS,
               "skipped %.*s: %s", MAX_SHOWN, name_escape(name, &escaped), reason);
    } else if (text.data && !add(&service->index, name, text)) {
        kw_fail(server, "the index is full after %" PRIu64 " files: raise --memory",
                index_snapshot(&service->index).documents);
        return false;
    }
    return true;
}

static bool fail(const struct service *service, int error) {
    kw_fail(service->index.server, "cannot index %s: %s", service->folder, strerror(error));
    return false;
}

static bool visit_all(struct walk *walk) {
    const struct service *service = walk->service;
    while (!kw_is_stopping(service->index.server)) {
        errno = 0;
        FTSENT *entry = fts_read(walk->tree);
        if (!entry)
            return errno == 0 || fail(service, errno);
        if (entry->fts_info == FTS_DP)
            continue;
        if (entry->fts_level > FTS_ROOTLEVEL) {
            if (entry->fts_level == FTS_ROOTLEVEL + 1)
                walk->root_size = entry->fts_pathlen - entry->fts_namelen;
            if (!visit(walk, entry))
                return false;
        } else if (entry->fts_info != FTS_D) {
            return fail(service, entry->fts_errno != 0 ? entry->fts_errno : ENOTDIR);
        }
    }
    return true;
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

bool folder_index(struct service *service) {
    char *roots[] = {(char *)service->folder, NULL};
    size_t size = service->max_document_bytes + 1;
    struct walk walk = {.service = service, .raw = malloc(3 * size)};
    if (!walk.raw)
        return fail(service, ENOMEM);
    walk.decoded = walk.raw + size;
    // With no links to folders followed, the walk ends, and sees each folder once.
    walk.tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    bool indexed = walk.tree ? visit_all(&walk) : fail(service, errno);
    if (walk.tree)
        fts_close(walk.tree);
    free(walk.raw);
    if (indexed && !kw_is_stopping(service->index.server))
        kw_log(service->index.server, KW_LOG_ALWAYS,
               "files indexed: %" PRIu64 ", skipped: %" PRIu64 "%s",
               index_snapshot(&service->index).documents, service->files_skipped,
               service->files_skipped > SKIPS_ALWAYS_LOGGED ? " (--verbosity 1 names all)" : "");
    return indexed;
}
