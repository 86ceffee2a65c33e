#include "tools/explain/capture.h"

#include <errno.h>
#include <inttypes.h>
#include <net/ethernet.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "net/checksum.h"

#define NO_FIELD (-1)
#define ETHERTYPE_OFFSET (ETH_HLEN - ETHER_TYPE_LEN)

// A link type's header, and where in it the EtherType and the low byte of Linux's packet type are.
static const struct link {
    int type;
    unsigned header;
    int ethertype, packet_type;
} links[] = {
    {DLT_EN10MB, ETH_HLEN, ETHERTYPE_OFFSET, NO_FIELD},
    {DLT_LINUX_SLL, SLL_HDR_LEN, offsetof(struct sll_header, sll_protocol), 1},
    {DLT_LINUX_SLL2, SLL2_HDR_LEN, offsetof(struct sll2_header, sll2_protocol),
     offsetof(struct sll2_header, sll2_pkttype)},
    {DLT_NULL, sizeof(uint32_t), NO_FIELD, NO_FIELD},
    {DLT_LOOP, sizeof(uint32_t), NO_FIELD, NO_FIELD},
    {DLT_RAW, 0, NO_FIELD, NO_FIELD},
    {DLT_IPV4, 0, NO_FIELD, NO_FIELD},
    {DLT_IPV6, 0, NO_FIELD, NO_FIELD},
};

// ---- Opening ----

static ssize_t read_gzip(void *file, char *bytes, size_t size) {
    int status, count = gzread(file, bytes, (unsigned)size);
    gzerror(file, &status);
    if (count > 0 || status == Z_OK)
        return count;
    errno = EBADMSG; // which libpcap leaves for capture_next
    return -1;
}

static int close_gzip(void *file) {
    return gzclose(file) == Z_OK ? 0 : EOF;
}

// A pipe is never taken to be compressed, so that a live capture is not held up in a buffer.
static FILE *open_stream(const char *path) {
    if (strcmp(path, "-") == 0)
        return stdin;
    FILE *file = fopen(path, "rbe");
    uint8_t magic[2];
    if (!file || pread(fileno(file), magic, sizeof magic, 0) != sizeof magic ||
        memcmp(magic, "\x1f\x8b", sizeof magic) != 0)
        return file;
    fclose(file);
    gzFile compressed = gzopen(path, "rbe");
    const cookie_io_functions_t functions = {.read = read_gzip, .close = close_gzip};
    return compressed ? fopencookie(compressed, "rb", functions) : NULL;
}

bool capture_open(struct capture *capture, const char *path, struct kw_error *error) {
    FILE *file = open_stream(path);
    if (!file)
        return kw_error_errno(error, "cannot read it");
    char cause[PCAP_ERRBUF_SIZE];
    *capture = (struct capture){.pcap = pcap_fopen_offline(file, cause)};
    if (!capture->pcap) {
        if (ferror(file))
            kw_error_errno(error, "cannot read it");
        else
            kw_error_set(error, "this is not a pcap or pcapng capture (%s)", cause);
        fclose(file);
        return false;
    }
    // NOLINTNEXTLINE(clang-analyzer-unix.Stream): libpcap owns the file now
    int type = pcap_datalink(capture->pcap);
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        if (links[i].type == type) {
            capture->link = &links[i];
            return true;
        }
    }
    capture_close(capture);
    return kw_error_set(error,
                        "its link type is %s, not Ethernet, Linux cooked, loopback or raw IP",
                        pcap_datalink_val_to_description_or_dlt(type));
}

void capture_close(struct capture *capture) {
    pcap_close(capture->pcap);
}

// ---- Reading ----

static uint16_t ethertype_of(const struct link *link, const uint8_t *packet, size_t kept) {
    if (link->ethertype != NO_FIELD)
        return kw_load16(packet + link->ethertype);
    unsigned version = kept > link->header ? packet[link->header] >> 4 : 0;
    return version == 4 ? ETHERTYPE_IP : version == 6 ? ETHERTYPE_IPV6 : 0;
}

static void make_frame(const struct link *link, const uint8_t *packet, size_t kept, size_t size,
                       struct frame *frame) {
    *frame = (struct frame){.size = size, .kept = kept, .has_mac = link->type == DLT_EN10MB};
    if (frame->has_mac) {
        memcpy(frame->bytes, packet, MIN(kept, sizeof frame->bytes));
        return;
    }
    frame->size = ETH_HLEN + size - MIN(size, link->header);
    frame->kept = kept < link->header ? 0 : ETH_HLEN + kept - link->header;
    if (frame->kept == 0)
        return;
    kw_store16(frame->bytes + ETHERTYPE_OFFSET, ethertype_of(link, packet, kept));
    memcpy(frame->bytes + ETH_HLEN, packet + link->header,
           MIN(frame->kept, sizeof frame->bytes) - ETH_HLEN);
    unsigned type = link->packet_type == NO_FIELD ? LINUX_SLL_HOST : packet[link->packet_type];
    frame->for_other_host = type >= LINUX_SLL_BROADCAST && type <= LINUX_SLL_OTHERHOST;
}

bool capture_next(struct capture *capture, struct frame *frame, struct kw_error *error) {
    struct pcap_pkthdr *header;
    const uint8_t *packet;
    int status = pcap_next_ex(capture->pcap, &header, &packet);
    error->message[0] = '\0';
    if (status == PCAP_ERROR_BREAK)
        return false;
    if (status != 1 && feof(pcap_file(capture->pcap)))
        return kw_error_set(error, "the file is cut short after frame %" PRIu64, capture->frames);
    if (status != 1 && ferror(pcap_file(capture->pcap)) && errno == EBADMSG)
        return kw_error_set(error, "the gzip data is cut short or damaged after frame %" PRIu64,
                            capture->frames);
    if (status != 1)
        return kw_error_set(error, "cannot read beyond frame %" PRIu64 ": %s", capture->frames,
                            pcap_geterr(capture->pcap));
    capture->frames++;
    make_frame(capture->link, packet, header->caplen, MAX(header->len, header->caplen), frame);
    return true;
}
