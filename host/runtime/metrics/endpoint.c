#include "runtime/metrics/endpoint.h"

#include <string.h>

#include "base/clock.h"
#include "runtime/metrics/prometheus.h"
#include "runtime/responder.h"
#include "runtime/sockets.h"

#define SOCKETS "metrics" // in a handover
#define PATH "/metrics"

struct kw_metrics {
    struct kw_sockets sockets;
    struct kw_responder *responder;
};

struct response {
    const char *status, *more_headers;
    char *page; // null for none, and then the status is the body too
    size_t size;
};

// Up to its empty line. No request that is answered has a body.
static size_t request_size(const char *input, size_t size) {
    const char *end = memmem(input, size, "\n\r\n", 3), *bare_end = memmem(input, size, "\n\n", 2);
    if (end)
        return (size_t)(end + 3 - input);
    return bare_end ? (size_t)(bare_end + 2 - input) : 0;
}

static struct response write_page(struct kw_server *server) {
    struct response response = {"200 OK", .more_headers = ""};
    struct kw_reading *reading = kw_reading_take(server);
    FILE *out = reading ? open_memstream(&response.page, &response.size) : NULL;
    if (out)
        kw_prometheus_write(out, server, reading);
    kw_reading_free(reading);
    bool whole = out && !ferror(out);
    if (out && fclose(out) == 0 && whole && response.page)
        return response;
    free(response.page);
    return (struct response){"503 Service Unavailable", .more_headers = ""};
}

// A scraper that was accepted just before a commit is sent round again, to reach the heir. Where
// the two share a card, no commit may come in the middle of a reading.
static struct response scrape(struct kw_server *server) {
    struct response response = {"307 Temporary Redirect", .more_headers = "Location: " PATH "\r\n"};
    bool shares_card = server->device->ops->take_over != NULL;
    if (shares_card)
        pthread_mutex_lock(&server->pause_lock);
    if (kw_is_owner(&server->handover))
        response = write_page(server);
    if (shares_card)
        pthread_mutex_unlock(&server->pause_lock);
    return response;
}

static struct response respond(struct kw_server *server, char *request, bool *wants_body) {
    char *rest = NULL;
    request[strcspn(request, "\r\n")] = '\0';
    const char *method = strtok_r(request, " ", &rest);
    const char *target = method ? strtok_r(NULL, " ", &rest) : NULL;
    const char *version = target ? strtok_r(NULL, "", &rest) : NULL;
    if (!version || (strcmp(version, "HTTP/1.1") != 0 && strcmp(version, "HTTP/1.0") != 0))
        return (struct response){"400 Bad Request", .more_headers = ""};
    *wants_body = strcmp(method, "HEAD") != 0;
    if (*wants_body && strcmp(method, "GET") != 0)
        return (struct response){"405 Method Not Allowed", .more_headers = "Allow: GET, HEAD\r\n"};
    if (strcspn(target, "?") != strlen(PATH) || strncmp(target, PATH, strlen(PATH)) != 0)
        return (struct response){"404 Not Found (try " PATH ")", .more_headers = ""};
    return scrape(server);
}

static bool answer(struct kw_exchange *exchange) {
    bool wants_body = true;
    struct response response = {"431 Request Header Fields Too Large", .more_headers = ""};
    if (exchange->request)
        response = respond(exchange->server, exchange->request, &wants_body);
    char head[256], note[64];
    if (!response.page)
        response.size = (size_t)snprintf(note, sizeof note, "%s\n", response.status);
    size_t head_size = (size_t)snprintf(head, sizeof head,
                                        "HTTP/1.1 %s\r\n%sContent-Type: " KW_PROMETHEUS_TYPE
                                        "\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n",
                                        response.status, response.more_headers, response.size);
    size_t body_size = wants_body ? response.size : 0;
    uint8_t *reply = kw_buffer_extend(exchange->reply, head_size + body_size);
    if (reply)
        memcpy(mempcpy(reply, head, head_size), response.page ? response.page : note, body_size);
    free(response.page);
    exchange->is_last = true;
    return reply != NULL;
}

bool kw_metrics_listen(struct kw_server *server) {
    const struct kw_host *host = &server->config->metrics;
    if (!host->name)
        return true;
    server->metrics = calloc(1, sizeof *server->metrics);
    if (!server->metrics)
        return kw_error_errno(&server->failure, "cannot serve metrics");
    struct kw_sockets *sockets = &server->metrics->sockets;
    struct kw_error cause;
    kw_sockets_inherit(sockets, &server->handover, SOCKETS);
    if (sockets->count == 0 && !kw_sockets_listen(sockets, host, &cause))
        return kw_error_set(&server->failure, "metrics: %.400s", cause.message);
    kw_sockets_keep(sockets, &server->handover, SOCKETS);
    return true;
}

bool kw_metrics_start(struct kw_server *server) {
    static const struct kw_service service = {
        .thread_name = "metrics",
        .role = "metrics endpoint",
        .request_bytes = 8 << 10,
        .patience_ns = 5 * KW_SECOND,
        .farewell_ns = 500 * KW_MILLISECOND,
        .request_size = request_size,
        .answer = answer,
    };
    struct kw_metrics *metrics = server->metrics;
    if (metrics)
        metrics->responder = kw_responder_start(server, &service, metrics->sockets.descriptors,
                                                metrics->sockets.count);
    return !metrics || metrics->responder;
}

void kw_metrics_begin(struct kw_server *server) {
    if (server->metrics)
        kw_responder_begin(server->metrics->responder);
}

bool kw_metrics_close(struct kw_server *server, unsigned seconds) {
    struct kw_metrics *metrics = server->metrics;
    if (!metrics)
        return true;
    if (metrics->responder && !kw_responder_stop(metrics->responder, seconds))
        return false;
    kw_sockets_close(&metrics->sockets);
    free(metrics);
    server->metrics = NULL;
    return true;
}
