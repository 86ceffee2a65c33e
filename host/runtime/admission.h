// Hands out one gateway's host tags. The card never drops a host request, so the limits are kept
// here: one class may hold 3/4 of the tags, one partition 1/4, and contended requests 1/2 between
// them. A request is contended if another on its partition holds a tag.
//
// A job that is over a limit waits in line for that limit alone, and so delays no other job.
//
// Transactions reserve a tag for each part, under those limits and 1/4 of the tags between them.
// They do so one at a time, in order. Every other job with a tag can finish without another, so
// the one that is reserving gets all of its own in the end.
#pragma once

#include "runtime/job.h"

struct kw_admission;

// It has the tags from `first_tag` up to `tag_end`. Null if memory ran out.
struct kw_admission *kw_admission_new(struct kw_server *server, unsigned first_tag,
                                      unsigned tag_end);
// Calls `abandon` with each job that still has a tag or waits for one.
void kw_admission_free(struct kw_admission *admission,
                       void (*abandon)(void *context, struct kw_job *job), void *context);

unsigned kw_admission_tags(const struct kw_admission *admission);
unsigned kw_admission_tags_in_use(const struct kw_admission *admission);

// Gives the job a tag and submits it, or returns false and changes nothing. A transaction
// is never refused, but may wait.
bool kw_admission_try(struct kw_admission *admission, struct kw_job *job);
// False if the job must wait. It is then submitted when its turn comes.
bool kw_admission_enter(struct kw_admission *admission, struct kw_job *job);
// Takes a waiting job out of line.
void kw_admission_cancel(struct kw_admission *admission, struct kw_job *job);
// Takes a job's last tag, once `done` has been rung for all of them. Frees them and returns the
// job.
struct kw_job *kw_admission_release(struct kw_admission *admission, uint16_t tag);
