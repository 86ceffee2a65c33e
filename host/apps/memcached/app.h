// The cache as a Keyway application.
#pragma once

#include "cache.h"

// The cache must be zero but for its settings.
struct kw_app app_describe(struct cache *cache);
// Frees what the application's init made, as its finish does.
void app_free(struct cache *cache);
