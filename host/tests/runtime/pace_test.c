// When a gateway leaves its look to the sleep.
#include "runtime/pace.h"
#include "tests/device/check.h"

static struct kw_pace after_round(unsigned events) {
    struct kw_pace pace = {.sleep_looks = true};
    kw_pace_looked(&pace, KW_SECOND, events);
    kw_pace_wrote(&pace);
    return pace;
}

int main(void) {
    const uint64_t soon = KW_SECOND + 30 * KW_MICROSECOND;
    struct kw_pace pace = after_round(5);
    CHECK(kw_pace_should_look(&pace, soon));

    // Only one look is skipped, since a thread that other engines keep busy never sleeps.
    pace = after_round(1);
    CHECK(!kw_pace_should_look(&pace, soon));
    CHECK(kw_pace_should_look(&pace, soon));
}
