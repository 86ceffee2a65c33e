// By default Linux answers ARP for any local address on every interface. On one that carries the
// card's frames it would answer for the TAP's address, and peers would then bypass the card.
#pragma once

#include "base/error.h"

#ifdef __cplusplus
extern "C" {
#endif

// Stops that. `setting` becomes a descriptor for kw_arp_restore, or -1 if nothing was changed.
bool kw_arp_silence(const char *interface, int *setting, struct kw_error *error);
// A process that has given up its privileges cannot, and leaves the interface silent.
void kw_arp_restore(int setting);

#ifdef __cplusplus
}
#endif
