// The half of `keyway-firmware explain` that needs the firmware interpreter. That command has
// compiled the programs and checked the flags, and passes them in the order of `enum argument`.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tools/explain/wording.h"

// Bytes are in hex. An address that is not known, and a flag that is off, are empty.
enum argument {
    CAPTURE = 1,
    IMAGE_NAME,
    IMAGE,
    UDP_PORT,
    PARTITIONS,
    MAC,
    IPV4,
    IPV6,
    IGNORE_CHECKSUMS,
    PLACES, // one for each rule, or none
};

enum { EXIT_USAGE = 2 };

// In place, and returns the size.
static size_t decode_hex(char *text) {
    size_t size = strlen(text) / 2;
    for (size_t i = 0; i < size; i++)
        text[i] = (char)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    return size;
}

static bool take_address(char *text, uint8_t *address, size_t size) {
    bool given = decode_hex(text) == size;
    if (given)
        memcpy(address, text, size);
    return given;
}

static bool load_card(struct card *card, int argc, char **argv, struct kw_error *error) {
    if (!kw_image_parse(&card->image, argv[IMAGE], decode_hex(argv[IMAGE]), KW_ABI_DEFAULT_CLASSES,
                        KW_ABI_DEFAULT_RULES, error))
        return false;
    uint16_t port = (uint16_t)strtoul(argv[UDP_PORT], NULL, 10);
    for (unsigned i = 0; port == 0 && i < card->image.rules; i++)
        if (kw_image_rule(&card->image, i).service_port)
            return kw_error_set(error, "it has rules for 'port service', so --udp-port is needed");
    struct kw_parser_addresses own = {0};
    card->knows_mac = take_address(argv[MAC], own.mac, sizeof own.mac);
    card->knows_ip = take_address(argv[IPV4], own.ipv4, sizeof own.ipv4);
    card->knows_ip |= take_address(argv[IPV6], own.ipv6, sizeof own.ipv6);
    card->ignores_checksums = argv[IGNORE_CHECKSUMS][0];
    card->places = (unsigned)(argc - PLACES) == card->image.rules ? argv + PLACES : NULL;
    kw_parser_load(&card->parser, &card->image, port, &own,
                   (unsigned)strtoul(argv[PARTITIONS], NULL, 10));
    return true;
}

// A file that is cut short still has its whole frames explained and counted.
static bool explain_capture(struct card *card, const char *path, struct kw_error *error) {
    struct capture capture;
    if (!capture_open(&capture, path, error))
        return false;
    uint64_t outcomes[OUTCOME_COUNT] = {0}, unchecked = 0;
    for (struct frame frame; !ferror(stdout) && capture_next(&capture, &frame, error);) {
        struct explanation found = explain(card, &frame);
        print_explanation(card, capture.frames, &frame, &found);
        outcomes[found.outcome]++;
        unchecked += found.unchecked && found.outcome == FAST;
    }
    capture_close(&capture);
    printf("%" PRIu64 " frame%s", capture.frames, capture.frames == 1 ? "" : "s");
    for (unsigned i = 0; i < OUTCOME_COUNT; i++)
        if (i != UNKNOWN || outcomes[i] > 0)
            printf("%s %" PRIu64 " %s", i == 0 ? ":" : ",", outcomes[i], outcome_names[i]);
    putchar('\n');
    if (unchecked > 0)
        printf("UDP checksums taken as right, being offloaded or not captured whole: %" PRIu64 "\n",
               unchecked);
    return error->message[0] == '\0';
}

static int fail(const char *name, const struct kw_error *error) {
    fflush(stdout);
    fprintf(stderr, "%s: error: %s\n", name, error->message);
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    if (argc < PLACES) {
        fputs("keyway-explain: this is part of `keyway-firmware explain`; run that\n", stderr);
        return EXIT_USAGE;
    }
    // A live capture's lines must not wait for later ones.
    struct stat input;
    if (stat(argv[CAPTURE], &input) != 0 || !S_ISREG(input.st_mode))
        setvbuf(stdout, NULL, _IOLBF, 0);
    struct card card;
    struct kw_error error = {""};
    if (!load_card(&card, argc, argv, &error))
        return fail(argv[IMAGE_NAME], &error);
    if (!explain_capture(&card, argv[CAPTURE], &error))
        return fail(argv[CAPTURE], &error);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_SUCCESS;
    kw_error_errno(&error, "cannot write it");
    return fail("stdout", &error);
}
