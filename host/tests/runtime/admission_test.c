// The limits on host tags, on a device that only records its doorbells.
#include "runtime/admission.h"
#include "tests/device/check.h"

enum { WIRE_TAGS = 8, HOST_TAGS = 16, PARTITIONS = 64, JOBS = 64 };

static struct kw_job jobs[JOBS], *holders[HOST_TAGS];
static unsigned jobs_used, submits, abandoned;
static struct kw_admission *admission;

static void record(struct kw_device *device, uint64_t doorbell) {
    (void)device;
    struct kw_abi_tag_doorbell fields = kw_abi_tag_doorbell_unpack(doorbell);
    CHECK(fields.op == KW_ABI_TAG_OP_SUBMIT);
    CHECK(holders[fields.tag - WIRE_TAGS]->request.claim.partition == fields.partition);
    submits++;
}

static void abandon(void *context, struct kw_job *job) {
    (void)context;
    (void)job;
    abandoned++;
}

static void restart(void) {
    static const struct kw_device_ops ops = {.tag_doorbell = record};
    static struct kw_device device = {
        .ops = &ops, .partitions = PARTITIONS, .wire_tags = WIRE_TAGS, .host_tags = HOST_TAGS};
    struct kw_server server = {.device = &device, .jobs = holders};
    kw_admission_free(admission, abandon, NULL);
    memset(jobs, 0, sizeof jobs);
    memset(holders, 0, sizeof holders);
    jobs_used = submits = abandoned = 0;
    admission = kw_admission_new(&server, WIRE_TAGS, WIRE_TAGS + HOST_TAGS);
}

static struct kw_job *enter(uint8_t class_id, uint16_t partition) {
    struct kw_job *job = &jobs[jobs_used++];
    job->request.claim = (struct kw_claim){class_id, partition, KW_ABI_ACCESS_WRITE, false};
    kw_admission_enter(admission, job);
    return job;
}

// A transaction on `count` partitions, from `first` up.
static struct kw_job *enter_parts(uint8_t class_id, uint16_t first, unsigned count) {
    static struct kw_part parts[JOBS][HOST_TAGS];
    for (unsigned i = 0; i < count; i++)
        parts[jobs_used][i] =
            (struct kw_part){.partition = (uint16_t)(first + i), .access = KW_ABI_ACCESS_WRITE};
    jobs[jobs_used].request.transaction.parts =
        (struct kw_buffer){.data = (uint8_t *)parts[jobs_used], .size = count * sizeof **parts};
    return enter(class_id, first);
}

static bool waits(const struct kw_job *job) {
    return job->state == KW_JOB_WAITING;
}

static void release(struct kw_job *job) {
    CHECK(!waits(job) && kw_admission_release(admission, job->last_tag) == job);
}

static void a_partition_gets_a_quarter_and_serves_its_line_in_order(void) {
    restart();
    for (unsigned i = 0; i < 7; i++)
        enter(0, 5);
    CHECK(submits == 4 && !waits(enter(0, 6)));
    kw_admission_cancel(admission, &jobs[4]);
    // A handler's resubmit changes the claim, but not what the tag was counted against.
    jobs[0].request.claim.partition = 9;
    release(&jobs[0]);
    CHECK(waits(&jobs[4]) && !waits(&jobs[5]) && waits(&jobs[6]));
}

static void contended_requests_get_half_and_do_not_hold_up_a_free_partition(void) {
    restart();
    for (unsigned i = 0; i < 11; i++)
        enter(0, (uint16_t)(i / 4));
    CHECK(submits == 11 && waits(enter(1, 2)));
    struct kw_job *first = enter(1, 7), *second = enter(1, 7);
    CHECK(!waits(first) && waits(second));
    release(first);
    CHECK(!waits(second));
    release(&jobs[0]);
    CHECK(waits(enter(1, 2))); // there is room now, but not for passing the line
    release(&jobs[8]);
    CHECK(!waits(&jobs[11]));
}

static void a_class_gets_three_quarters_and_the_last_tags_go_in_order(void) {
    restart();
    for (uint16_t i = 0; i < 13; i++)
        enter(0, i);
    CHECK(submits == 12);
    for (uint16_t i = 20; i < 26; i++)
        enter(1, i);
    CHECK(submits == HOST_TAGS && !kw_admission_try(admission, &jobs[JOBS - 1]));
    release(&jobs[0]);
    CHECK(waits(&jobs[12]) && !waits(&jobs[17]) && waits(&jobs[18]));
    release(&jobs[13]);
    CHECK(waits(&jobs[12]) && !waits(&jobs[18]));
    release(&jobs[14]);
    CHECK(!waits(&jobs[12]) && waits(enter(2, 30)));
    kw_admission_free(admission, abandon, NULL);
    CHECK(abandoned == HOST_TAGS + 1);
}

static void transactions_get_a_quarter_in_order_and_submit_only_their_first_parts(void) {
    restart();
    struct kw_job *first = enter_parts(0, 0, 2), *large = enter_parts(0, 10, 5);
    struct kw_job *small = enter_parts(0, 20, 2);
    CHECK(submits == 1 && waits(large) && waits(small) && !waits(enter(0, 10)));
    release(first);
    CHECK(!waits(large) && large->tag_count == 5 && waits(small));
    kw_admission_free(admission, abandon, NULL);
    admission = NULL;
    CHECK(abandoned == 3);
}

// Leaves a transaction with one tag of its three, since every other is in use.
static struct kw_job *reserve_the_last_tag(void) {
    restart();
    for (unsigned i = 0; i < HOST_TAGS - 1; i++)
        enter(i % 2, (uint16_t)i);
    struct kw_job *transaction = enter_parts(0, 30, 3);
    CHECK(waits(transaction) && transaction->tag_count == 1);
    return transaction;
}

static void a_transaction_gathers_its_tags_ahead_of_later_requests(void) {
    struct kw_job *transaction = reserve_the_last_tag(), *later = enter(1, 40);
    release(&jobs[0]);
    CHECK(waits(transaction) && waits(later));
    release(&jobs[1]);
    CHECK(!waits(transaction) && waits(later));
    release(transaction);
    CHECK(!waits(later) && !waits(enter_parts(0, 50, 2)));
}

static void a_cancelled_transaction_passes_on_its_tags_and_its_turn(void) {
    struct kw_job *transaction = reserve_the_last_tag(), *next = enter_parts(1, 40, 4);
    CHECK(next->tag_count == 0);
    kw_admission_cancel(admission, transaction);
    CHECK(transaction->tag_count == 0 && next->tag_count == 1);
    kw_admission_free(admission, abandon, NULL);
    admission = NULL;
    CHECK(abandoned == HOST_TAGS);
}

static void each_part_counts_against_its_partition(void) {
    restart();
    for (unsigned i = 0; i < 4; i++)
        enter(0, 6);
    struct kw_job *transaction = enter_parts(0, 5, 3);
    CHECK(waits(transaction) && transaction->tag_count == 1);
    release(&jobs[0]);
    CHECK(!waits(transaction) && waits(enter(0, 6)));
}

int main(void) {
    transactions_get_a_quarter_in_order_and_submit_only_their_first_parts();
    a_transaction_gathers_its_tags_ahead_of_later_requests();
    a_cancelled_transaction_passes_on_its_tags_and_its_turn();
    each_part_counts_against_its_partition();
    a_partition_gets_a_quarter_and_serves_its_line_in_order();
    contended_requests_get_half_and_do_not_hold_up_a_free_partition();
    a_class_gets_three_quarters_and_the_last_tags_go_in_order();
    return 0;
}
