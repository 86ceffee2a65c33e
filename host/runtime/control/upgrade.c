// The `upgrade` command.
#include "runtime/upgrade/upgrade.h"

#include <inttypes.h>

#include "base/clock.h"
#include "runtime/control/commands.h"

bool kw_control_upgrade(struct kw_control_call *call) {
    if (call->arguments[0] != '/')
        return kw_error_set(&call->error, "upgrade takes the absolute path of a program");
    struct kw_upgrade_report report = {0};
    if (!kw_hand_over(call->server, call->arguments, &report, &call->error))
        return false;
    kw_control_say(call, "upgrade pid=%d pause_us=%" PRIu64 " connections=%u", report.heir,
                   report.pause_ns / KW_MICROSECOND, report.connections);
    return true;
}
