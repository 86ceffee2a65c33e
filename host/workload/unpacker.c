#include "unpacker.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#define GZIP_WINDOW (MAX_WBITS + 16)

enum packing { PLAIN, GZIP, ZSTD, UNSUPPORTED };

struct kw_unpacker {
    FILE *file;
    enum packing packing;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    bool inside_frame; // the file may not end here
    const char *failure;
    size_t taken, filled;
    unsigned char input[64 * 1024];
};

static const struct {
    const char *magic;
    enum packing packing;
    const char *refusal;
} signatures[] = {
    {"\x1f\x8b", GZIP, NULL},
    {"\x28\xb5\x2f\xfd", ZSTD, NULL},
    {"\x50\x2a\x4d\x18", ZSTD, NULL}, // the skippable frame that pzstd starts with
    {"PK\x03\x04", UNSUPPORTED, "this is a zip archive or a spreadsheet; unpack it or save as CSV"},
    {"\xd0\xcf\x11\xe0", UNSUPPORTED, "this is a spreadsheet; save it as CSV"},
    {"\xfd\x37zXZ", UNSUPPORTED, "this is packed with xz; unpack it, or use gzip or zstd"},
    {"BZh9", UNSUPPORTED, "this is packed with bzip2; unpack it, or use gzip or zstd"},
};

static void refill(struct kw_unpacker *unpacker) {
    unpacker->taken = 0;
    unpacker->filled = fread(unpacker->input, 1, sizeof unpacker->input, unpacker->file);
    if (ferror(unpacker->file))
        unpacker->failure = strerror(errno);
}

struct kw_unpacker *kw_unpacker_open(FILE *file) {
    struct kw_unpacker *unpacker = calloc(1, sizeof *unpacker);
    if (!unpacker) {
        fclose(file);
        return NULL;
    }
    unpacker->file = file;
    refill(unpacker);
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++) {
        if (memcmp(unpacker->input, signatures[i].magic, strlen(signatures[i].magic)) == 0) {
            unpacker->packing = signatures[i].packing;
            unpacker->failure = signatures[i].refusal;
        }
    }
    if (unpacker->packing == ZSTD)
        unpacker->zstd = ZSTD_createDCtx();
    if ((unpacker->packing == ZSTD && !unpacker->zstd) ||
        (unpacker->packing == GZIP && inflateInit2(&unpacker->gzip, GZIP_WINDOW) != Z_OK)) {
        kw_unpacker_close(unpacker);
        return NULL;
    }
    return unpacker;
}

void kw_unpacker_close(struct kw_unpacker *unpacker) {
    if (unpacker->packing == GZIP)
        inflateEnd(&unpacker->gzip);
    ZSTD_freeDCtx(unpacker->zstd);
    fclose(unpacker->file);
    free(unpacker);
}

static size_t copy_plain(struct kw_unpacker *unpacker, unsigned char *out, size_t size) {
    size_t held = unpacker->filled - unpacker->taken;
    size_t count = held < size ? held : size;
    memcpy(out, unpacker->input + unpacker->taken, count);
    unpacker->taken += count;
    return count;
}

static size_t unpack_gzip(struct kw_unpacker *unpacker, unsigned char *out, size_t size) {
    z_stream *gzip = &unpacker->gzip;
    gzip->next_in = unpacker->input + unpacker->taken;
    gzip->avail_in = (uInt)(unpacker->filled - unpacker->taken);
    gzip->next_out = out;
    gzip->avail_out = (uInt)size;
    int status = inflate(gzip, Z_NO_FLUSH);
    unpacker->taken = unpacker->filled - gzip->avail_in;
    unpacker->inside_frame = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(gzip); // another member may follow
    else if (status != Z_OK && status != Z_BUF_ERROR)
        unpacker->failure = "the gzip data is damaged";
    return size - gzip->avail_out;
}

static size_t unpack_zstd(struct kw_unpacker *unpacker, unsigned char *out, size_t size) {
    ZSTD_inBuffer input = {unpacker->input, unpacker->filled, unpacker->taken};
    ZSTD_outBuffer output = {out, size, 0};
    size_t status = ZSTD_decompressStream(unpacker->zstd, &output, &input);
    unpacker->taken = input.pos;
    unpacker->inside_frame = status != 0;
    if (ZSTD_isError(status))
        unpacker->failure = "the zstd data is damaged, or needs a window over 128 MiB";
    return output.pos;
}

size_t kw_unpacker_read(struct kw_unpacker *unpacker, unsigned char *out, size_t size) {
    size_t done = 0;
    while (done < size && !unpacker->failure) {
        if (unpacker->taken == unpacker->filled)
            refill(unpacker);
        bool drained = unpacker->filled == 0;
        if (drained && !unpacker->inside_frame)
            break;
        size_t count = unpacker->packing == GZIP   ? unpack_gzip(unpacker, out + done, size - done)
                       : unpacker->packing == ZSTD ? unpack_zstd(unpacker, out + done, size - done)
                                                   : copy_plain(unpacker, out + done, size - done);
        if (drained && count == 0 && unpacker->inside_frame && !unpacker->failure)
            unpacker->failure = "the compressed data is cut short";
        done += count;
    }
    return done;
}

const char *kw_unpacker_failure(const struct kw_unpacker *unpacker) {
    return unpacker->failure;
}
