#include "runtime/job.h"

static void free_job(struct kw_job *job) {
    kw_request_free(&job->request);
    kw_buffer_free(&job->payload);
    free(job);
}

void kw_job_pool_free(struct kw_job_pool *pool) {
    while (pool->warm_count > 0)
        free_job(pool->warm[--pool->warm_count]);
    while (pool->cold_count > 0)
        free_job(pool->cold[--pool->cold_count]);
}

struct kw_job *kw_job_take_cold(struct kw_job_pool *pool) {
    if (pool->cold_count > 0)
        return pool->cold[--pool->cold_count];
    struct kw_job *job = kw_allocate_lines(sizeof *job);
    if (job)
        kw_list_init(&job->waiting);
    return job;
}

void kw_job_recycle_cold(struct kw_job_pool *pool, struct kw_job *job) {
    if (pool->cold_count == KW_COLD_JOBS) {
        free_job(job);
        return;
    }
    kw_buffer_clear(&job->request.reply, KW_KEEP_IDLE_BYTES);
    kw_buffer_clear(&job->payload, KW_KEEP_IDLE_BYTES);
    pool->cold[pool->cold_count++] = job;
}
