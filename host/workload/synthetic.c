#include "synthetic.h"

void kw_synthetic_start(struct kw_synthetic *stream, const struct kw_spec *spec, uint64_t seed,
                        double gap_ns) {
    *stream = (struct kw_synthetic){
        .spec = spec,
        .arrival = kw_random_seeded(seed, KW_RANDOM_ARRIVAL),
        .key = kw_random_seeded(seed, KW_RANDOM_KEY),
        .placement = kw_random_seeded(seed, KW_RANDOM_PLACEMENT),
        .access = kw_random_seeded(seed, KW_RANDOM_ACCESS),
        .zipf = kw_zipf_make(spec->keys.count, spec->keys.exponent),
        .gap_ns = gap_ns,
    };
}

// The next gap's mean, as a multiple of the mean of all gaps. Bursts and calms are counted in
// requests, so another rate stretches the same pattern.
static double next_pace(struct kw_synthetic *stream) {
    const struct kw_burst_spec *bursts = &stream->spec->bursts;
    if (bursts->share == 0)
        return 1;
    double calm_share = 1 - bursts->share;
    double chance_to_end =
        (stream->in_burst ? 1 : bursts->share / calm_share) / (double)bursts->length;
    if (kw_random_unit(&stream->arrival) < chance_to_end)
        stream->in_burst = !stream->in_burst;
    return stream->in_burst ? 1 / bursts->speed : (1 - bursts->share / bursts->speed) / calm_share;
}

// 0 is the most popular.
static uint64_t next_rank(struct kw_synthetic *stream) {
    const struct kw_key_spec *keys = &stream->spec->keys;
    if (keys->kind == KW_KEYS_ZIPF)
        return kw_zipf_draw(&stream->zipf, &stream->key) - 1;
    if (keys->kind == KW_KEYS_HOT && kw_random_unit(&stream->key) < keys->hot_share)
        return kw_random_below(&stream->key, keys->hot_count);
    return keys->hot_count + kw_random_below(&stream->key, keys->count - keys->hot_count);
}

// The seed and the period choose which keys are popular, and so which partitions they fall in.
static uint64_t next_key(struct kw_synthetic *stream, double now_ns) {
    const struct kw_key_spec *keys = &stream->spec->keys;
    uint64_t period = keys->change_ns > 0 ? (uint64_t)fmod(now_ns / keys->change_ns, 0x1p63) : 0;
    uint64_t first = kw_random_mix(stream->placement.state + period) % keys->count;
    return (first + next_rank(stream)) % keys->count;
}

void kw_synthetic_next(struct kw_synthetic *stream, struct kw_workload_request *request) {
    double pace = next_pace(stream);
    stream->clock += pace * kw_random_exponential(&stream->arrival);
    request->arrival_ns = stream->clock * stream->gap_ns;
    request->key = 0;
    request->access = KW_ABI_ACCESS_NONE;
    if (stream->spec->keys.kind == KW_KEYS_NONE)
        return;
    request->key = next_key(stream, request->arrival_ns);
    bool writes = kw_random_unit(&stream->access) < stream->spec->write_share;
    request->access = writes ? KW_ABI_ACCESS_WRITE : KW_ABI_ACCESS_READ;
}
