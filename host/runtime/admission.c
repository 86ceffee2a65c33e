#include "runtime/admission.h"

#define MAX_CLASSES (1U << KW_ABI_TAG_DOORBELL_CLASS_ID_BITS)

struct share {
    unsigned used;
    struct kw_list line;
};

// What the limits have counted for a tag, and the one that its job took before it.
struct charge {
    struct kw_claim claim;
    uint16_t previous_tag;
};

struct kw_admission {
    struct kw_device *device;
    struct kw_job **jobs;
    unsigned first_tag, tag_count, partition_count;
    uint16_t *tags; // those from all.used on are free
    struct charge *charges;
    const bool *by_flow; // the server's
    unsigned contended;
    struct kw_job *reserving; // the one transaction that may keep tags while it waits for more
    unsigned waiting;         // in all the lines
    // The partitions' counts are apart from their lines, so that they stay in the first cache.
    uint16_t *on_partition;
    struct share transactions, all, classes[MAX_CLASSES];
    struct kw_list partition_lines[];
};

struct kw_admission *kw_admission_new(struct kw_server *server, unsigned first_tag,
                                      unsigned tag_end) {
    unsigned tag_count = tag_end - first_tag;
    struct kw_device *device = server->device;
    struct kw_admission *admission =
        calloc(1, sizeof *admission + device->partitions * sizeof *admission->partition_lines);
    uint16_t *tags = calloc(tag_count, sizeof *tags);
    uint16_t *on_partition = calloc(device->partitions, sizeof *on_partition);
    struct charge *charges = calloc(tag_count, sizeof *charges);
    if (!admission || !tags || !on_partition || !charges) {
        free(charges);
        free(on_partition);
        free(tags);
        free(admission);
        return NULL;
    }
    admission->on_partition = on_partition;
    admission->device = device;
    admission->jobs = server->jobs + (first_tag - device->wire_tags);
    admission->first_tag = first_tag;
    admission->tag_count = tag_count;
    admission->partition_count = device->partitions;
    admission->tags = tags;
    admission->charges = charges;
    admission->by_flow = &server->by_flow;
    for (unsigned i = 0; i < tag_count; i++)
        tags[i] = (uint16_t)(first_tag + i);
    kw_list_init(&admission->transactions.line);
    kw_list_init(&admission->all.line);
    for (unsigned i = 0; i < MAX_CLASSES; i++)
        kw_list_init(&admission->classes[i].line);
    for (unsigned i = 0; i < device->partitions; i++)
        kw_list_init(&admission->partition_lines[i]);
    return admission;
}

static void abandon_line(struct kw_list *line, void (*abandon)(void *context, struct kw_job *job),
                         void *context) {
    for (struct kw_list *link; (link = kw_list_pop(line));)
        abandon(context, KW_CONTAINER(link, struct kw_job, waiting));
}

void kw_admission_free(struct kw_admission *admission,
                       void (*abandon)(void *context, struct kw_job *job), void *context) {
    if (!admission)
        return;
    // A transaction is abandoned once: from its line if it waits, and otherwise by its last tag.
    for (unsigned i = 0; i < admission->tag_count; i++) {
        const struct kw_job *job = admission->jobs[i];
        if (job && (job == admission->reserving || job->last_tag != admission->first_tag + i))
            admission->jobs[i] = NULL;
    }
    abandon_line(&admission->transactions.line, abandon, context);
    abandon_line(&admission->all.line, abandon, context);
    for (unsigned i = 0; i < MAX_CLASSES; i++)
        abandon_line(&admission->classes[i].line, abandon, context);
    for (unsigned i = 0; i < admission->partition_count; i++)
        abandon_line(&admission->partition_lines[i], abandon, context);
    for (unsigned i = 0; i < admission->tag_count; i++)
        if (admission->jobs[i])
            abandon(context, admission->jobs[i]);
    free(admission->charges);
    free(admission->on_partition);
    free(admission->tags);
    free(admission);
}

unsigned kw_admission_tags(const struct kw_admission *admission) {
    return admission->tag_count;
}

unsigned kw_admission_tags_in_use(const struct kw_admission *admission) {
    return admission->all.used;
}

static unsigned parts_of(const struct kw_job *job) {
    return kw_transaction_size(&job->request.transaction);
}

// What the job's next tag asks the device for. The request keeps its key's claim, for the handler.
static struct kw_claim claim_of(const struct kw_admission *admission, const struct kw_job *job) {
    if (parts_of(job) > 0)
        return kw_transaction_claim(&job->request, job->tag_count);
    struct kw_claim claim = job->request.claim;
    if (*admission->by_flow && job->kind != KW_JOB_TASK) {
        claim.partition = job->flow & (admission->partition_count - 1);
        claim.access = KW_ABI_ACCESS_WRITE;
    }
    return claim;
}

static bool takes_lease(struct kw_claim claim) {
    return claim.access != KW_ABI_ACCESS_NONE;
}

// The line for the limit that has no room for a job, or null. A job that is refused as contended
// waits on its own partition, which is sure to release a tag, whatever the other partitions do.
static struct kw_list *full_line(struct kw_admission *admission, struct kw_claim claim) {
    unsigned tags = admission->tag_count, on_partition = admission->on_partition[claim.partition];
    struct share *class = &admission->classes[claim.class_id];
    if (takes_lease(claim) && on_partition > 0 &&
        (on_partition >= tags / 4 || admission->contended >= tags / 2))
        return &admission->partition_lines[claim.partition];
    if (class->used >= tags - tags / 4)
        return &class->line;
    return admission->all.used == tags ? &admission->all.line : NULL;
}

// A newcomer also stays behind those that wait on its partition.
static struct kw_list *obstacle(struct kw_admission *admission, struct kw_claim claim) {
    struct kw_list *line = &admission->partition_lines[claim.partition];
    if (takes_lease(claim) && !kw_list_is_empty(line))
        return line;
    return full_line(admission, claim);
}

// The usual case: nobody waits, and too few tags are out for any limit to be reached.
static bool is_roomy(const struct kw_admission *admission) {
    return admission->waiting == 0 && admission->all.used < admission->tag_count / 4;
}

static void join_line(struct kw_admission *admission, struct kw_list *place, struct kw_job *job) {
    job->state = KW_JOB_WAITING;
    kw_list_append(place, &job->waiting);
    admission->waiting++;
}

static void leave_line(struct kw_admission *admission, struct kw_job *job) {
    kw_list_remove(&job->waiting);
    admission->waiting--;
}

static inline void take_tag(struct kw_admission *admission, struct kw_job *job,
                            struct kw_claim claim) {
    if (takes_lease(claim))
        admission->contended += admission->on_partition[claim.partition]++ > 0;
    admission->classes[claim.class_id].used++;
    uint16_t tag = admission->tags[admission->all.used++];
    unsigned index = tag - admission->first_tag;
    admission->jobs[index] = job;
    admission->charges[index] = (struct charge){claim, job->last_tag};
    job->last_tag = tag;
    job->tag_count++;
}

static void submit(struct kw_admission *admission, struct kw_job *job) {
    uint16_t tag = job->last_tag;
    if (job == admission->reserving) {
        admission->reserving = NULL;
        tag = kw_transaction_parts(&job->request.transaction)[0].tag;
    }
    job->state = KW_JOB_SUBMITTED;
    kw_tag_submit(admission->device, tag, admission->charges[tag - admission->first_tag].claim);
}

// A transaction that has some of its tags goes to the front, so it waits its turn only once.
static void submit_or_wait(struct kw_admission *admission, struct kw_job *job,
                           struct kw_list *full) {
    for (; !full; full = full_line(admission, claim_of(admission, job))) {
        take_tag(admission, job, claim_of(admission, job));
        if (parts_of(job) > 0)
            kw_transaction_parts(&job->request.transaction)[job->tag_count - 1].tag = job->last_tag;
        if (job->tag_count >= parts_of(job)) {
            submit(admission, job);
            return;
        }
    }
    join_line(admission, job->tag_count > 0 ? full->next : full, job);
}

static void serve_transactions(struct kw_admission *admission) {
    struct share *share = &admission->transactions;
    while (!admission->reserving && !kw_list_is_empty(&share->line)) {
        struct kw_job *job = KW_CONTAINER(share->line.next, struct kw_job, waiting);
        if (share->used > 0 &&
            share->used + parts_of(job) > admission->tag_count / KW_TRANSACTION_SHARE)
            return;
        leave_line(admission, job);
        share->used += parts_of(job);
        admission->reserving = job;
        submit_or_wait(admission, job, obstacle(admission, claim_of(admission, job)));
    }
}

bool kw_admission_enter(struct kw_admission *admission, struct kw_job *job) {
    if (parts_of(job) > 0) {
        join_line(admission, &admission->transactions.line, job);
        serve_transactions(admission);
    } else if (is_roomy(admission) && !*admission->by_flow) {
        take_tag(admission, job, job->request.claim);
        job->state = KW_JOB_SUBMITTED;
        kw_tag_submit(admission->device, job->last_tag, job->request.claim);
        return true;
    } else {
        submit_or_wait(admission, job, obstacle(admission, claim_of(admission, job)));
    }
    return job->state == KW_JOB_SUBMITTED;
}

bool kw_admission_try(struct kw_admission *admission, struct kw_job *job) {
    if (parts_of(job) == 0 && obstacle(admission, claim_of(admission, job)))
        return false;
    kw_admission_enter(admission, job);
    return true;
}

static void serve_line(struct kw_admission *admission, struct kw_list *line) {
    while (!kw_list_is_empty(line)) {
        struct kw_job *job = KW_CONTAINER(line->next, struct kw_job, waiting);
        struct kw_list *full = full_line(admission, claim_of(admission, job));
        if (full == line)
            return;
        leave_line(admission, job);
        submit_or_wait(admission, job, full);
    }
}

// Those in line are served at once, so that no newcomer can pass them.
static void serve_lines(struct kw_admission *admission, struct kw_claim released) {
    serve_line(admission, &admission->all.line);
    serve_line(admission, &admission->classes[released.class_id].line);
    if (takes_lease(released))
        serve_line(admission, &admission->partition_lines[released.partition]);
}

static inline void release_tags(struct kw_admission *admission, struct kw_job *job) {
    while (job->tag_count > 0) {
        unsigned index = job->last_tag - admission->first_tag;
        const struct charge *charge = &admission->charges[index];
        if (takes_lease(charge->claim))
            admission->contended -= --admission->on_partition[charge->claim.partition] > 0;
        admission->classes[charge->claim.class_id].used--;
        admission->tags[--admission->all.used] = job->last_tag;
        admission->jobs[index] = NULL;
        job->last_tag = charge->previous_tag;
        job->tag_count--;
        if (admission->waiting > 0)
            serve_lines(admission, charge->claim);
    }
    if (admission->waiting > 0)
        serve_transactions(admission);
}

void kw_admission_cancel(struct kw_admission *admission, struct kw_job *job) {
    leave_line(admission, job);
    if (job == admission->reserving) {
        admission->reserving = NULL;
        admission->transactions.used -= parts_of(job);
    }
    release_tags(admission, job);
}

struct kw_job *kw_admission_release(struct kw_admission *admission, uint16_t tag) {
    struct kw_job *job = admission->jobs[tag - admission->first_tag];
    if (job->tag_count > 1)
        admission->transactions.used -= job->tag_count;
    release_tags(admission, job);
    return job;
}
