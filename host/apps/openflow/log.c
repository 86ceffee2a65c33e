// Switches decide how much there is to log, so the rate is bounded.
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "controller.h"

enum { LINES_PER_TICK = 200 };

void report(const struct exchange *exchange, const char *format, ...) {
    if (exchange->controller->log_lines++ >= LINES_PER_TICK)
        return;
    const struct session *session = &exchange->note.session;
    char name[32] = "a switch", text[256];
    if (session->is_named)
        snprintf(name, sizeof name, "switch %016" PRIx64,
                 read_be(session->datapath_id, OF_DATAPATH_ID_BYTES));
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    kw_log(exchange->controller->switches.server, KW_LOG_ALWAYS, "%s %s %s: %s", name,
           session->peer ? "at" : "by", session->peer ? session->peer : "datagram", text);
}

void renew_log_allowance(struct controller *controller) {
    uint64_t lines = atomic_exchange(&controller->log_lines, 0);
    if (lines > LINES_PER_TICK)
        kw_log(controller->switches.server, KW_LOG_ALWAYS, "left out %" PRIu64 " lines",
               lines - LINES_PER_TICK);
}
