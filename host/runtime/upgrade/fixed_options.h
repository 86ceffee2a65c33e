// The options that an heir cannot change, since it inherits what they opened.
#pragma once

#include "base/bundle.h"
#include "runtime/config.h"

void kw_fixed_options_save(const struct kw_config *config, struct kw_bundle *offer);
// False if the offer's differ from these.
bool kw_fixed_options_check(const struct kw_config *config, const struct kw_bundle *offer,
                            struct kw_error *error);
