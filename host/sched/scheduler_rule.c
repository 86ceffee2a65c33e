// The scheduler's events: arrivals, doorbells, and the lease rule that decides each candidate.
#include <assert.h>

#include "sched/scheduler_state.h"

#define COUNTER(scheduler, name) ((scheduler)->counters[KW_ABI_COUNTER_ID_##name])
#define GENERATION_MASK ((1U << KW_ABI_RING_ENTRY_GENERATION_BITS) - 1)
#define RARELY(condition) __builtin_expect(!!(condition), 0)
// For the entry points: every request passes here, and a call costs as much as most of the steps.
#define INLINE_ALL __attribute__((flatten))

// The first word of an entry, which has all but the wait and the payload's place.
#define FIRST_WORD(...) entry_word(0, (struct kw_abi_ring_entry){__VA_ARGS__})
#define SECOND_WORD(...) entry_word(1, (struct kw_abi_ring_entry){__VA_ARGS__})
#define GENERATION_FIELD FIRST_WORD(.generation = GENERATION_MASK)

static inline uint64_t entry_word(unsigned index, struct kw_abi_ring_entry fields) {
    uint64_t words[2];
    kw_abi_ring_entry_pack(words, fields);
    return words[index];
}

// One field of a first word. Unpacking them all makes the compiler shuffle bytes that go unused.
#define FIELD(word, name, NAME)                                                                    \
    ((unsigned)((word) / FIRST_WORD(.name = 1)) & ((1U << KW_ABI_RING_ENTRY_##NAME##_BITS) - 1))
#define TAG(word) FIELD(word, tag, TAG)
#define GENERATION(word) FIELD(word, generation, GENERATION)
#define CLASS(word) FIELD(word, class_id, CLASS_ID)
#define PARTITION(word) FIELD(word, partition, PARTITION)
#define ACCESS(word) FIELD(word, access, ACCESS)
#define SUSPENDABLE(word) FIELD(word, suspendable, SUSPENDABLE)
#define RESUMED(word) FIELD(word, resumed, RESUMED)

static struct kw_scheduler_claim claim_of(uint64_t word) {
    return (struct kw_scheduler_claim){PARTITION(word), CLASS(word), ACCESS(word),
                                       SUSPENDABLE(word)};
}

static uint64_t word_of(uint32_t tag, struct kw_scheduler_claim claim) {
    return FIRST_WORD(.tag = (uint16_t)tag, .class_id = claim.class_id,
                      .partition = claim.partition, .access = claim.access,
                      .suspendable = claim.suspendable);
}

static bool is_empty(const struct kw_tag_list *list) {
    return list->head == KW_LIST_END;
}

static void push_head(struct kw_scheduler *scheduler, struct kw_tag_list *list, uint32_t tag) {
    if (is_empty(list))
        list->tail = tag;
    scheduler->tags[tag].next = list->head;
    list->head = tag;
}

static void push_tail(struct kw_scheduler *scheduler, struct kw_tag_list *list, uint32_t tag) {
    *(is_empty(list) ? &list->head : &scheduler->tags[list->tail].next) = tag;
    scheduler->tags[tag].next = KW_LIST_END;
    list->tail = tag;
}

static uint32_t pop(struct kw_scheduler *scheduler, struct kw_tag_list *list) {
    uint32_t tag = list->head;
    list->head = scheduler->tags[tag].next;
    return tag;
}

static bool is_wire_tag(const struct kw_scheduler *scheduler, uint32_t tag) {
    return tag < scheduler->geometry.wire_tags;
}

// The last wire tag freed is soon handed out again, while its slot is still in the cache.
static void free_tag(struct kw_scheduler *scheduler, uint32_t tag) {
    scheduler->tags[tag].state = KW_TAG_FREE;
    if (!is_wire_tag(scheduler, tag)) {
        COUNTER(scheduler, HOST_TAGS_USED)--;
        return;
    }
    COUNTER(scheduler, WIRE_TAGS_USED)--;
    scheduler->classes[scheduler->tags[tag].account].wire_tags--;
    if (scheduler->offered_tag == KW_LIST_END)
        scheduler->offered_tag = tag;
    else
        push_head(scheduler, &scheduler->free_tags, tag);
}

static void enqueue(struct kw_scheduler *scheduler, uint32_t tag, unsigned class_id, bool at_head) {
    struct kw_tag_list *queue = &scheduler->classes[class_id].queue;
    scheduler->tags[tag].state = KW_TAG_WAITING;
    if (is_empty(queue))
        scheduler->waiting_classes |= 1U << class_id;
    (at_head ? push_head : push_tail)(scheduler, queue, tag);
}

// `word` has the tag and its claim.
static void enqueue_new(struct kw_scheduler *scheduler, uint64_t word, bool from_wire,
                        uint32_t now) {
    uint32_t tag = TAG(word);
    if (RARELY(scheduler->policy.claim)) {
        struct kw_scheduler_claim claim = claim_of(word);
        scheduler->policy.claim(&claim, from_wire);
        word = word_of(tag, claim);
    }
    __builtin_prefetch(&scheduler->partitions[PARTITION(word)], 1);
    struct kw_tag_row *request = &scheduler->tags[tag];
    request->entry[0] = word | (request->entry[0] & GENERATION_FIELD);
    request->arrived = now;
    request->fresh = from_wire;
    enqueue(scheduler, tag, CLASS(word), false);
}

INLINE_ALL int kw_scheduler_arrive(struct kw_scheduler *scheduler, const struct kw_arrival *arrival,
                                   uint32_t now) {
    struct kw_class_row *class_row = &scheduler->classes[arrival->claim.class_id];
    uint32_t tag = scheduler->offered_tag;
    COUNTER(scheduler, FRAMES_IN)++;
    if (tag == KW_LIST_END) {
        COUNTER(scheduler, DROP_NO_TAG)++;
        return KW_NO_TAG;
    }
    if (class_row->wire_tags >= scheduler->limits.class_limit) {
        COUNTER(scheduler, DROP_CLASS_FULL)++;
        return KW_NO_TAG;
    }
    scheduler->offered_tag =
        is_empty(&scheduler->free_tags) ? KW_LIST_END : pop(scheduler, &scheduler->free_tags);
    class_row->wire_tags++;
    COUNTER(scheduler, WIRE_TAGS_USED)++;
    COUNTER(scheduler, QUEUED)++;

    struct kw_tag_row *request = &scheduler->tags[tag];
    request->account = arrival->claim.class_id;
    request->entry[1] = SECOND_WORD(.payload_length = arrival->payload_length,
                                    .payload_offset = arrival->payload_offset);
    enqueue_new(scheduler, word_of(tag, arrival->claim), true, now);
    return (int)tag;
}

// Puts a partition with parked requests at the back of the woken queue.
static void wake(struct kw_scheduler *scheduler, uint32_t partition) {
    struct kw_partition_row *lease = &scheduler->partitions[partition];
    if (is_empty(&lease->parked) || lease->woken)
        return;
    lease->woken = true;
    lease->next_woken = KW_LIST_END;
    if (scheduler->first_woken == KW_LIST_END)
        scheduler->first_woken = partition;
    else
        scheduler->partitions[scheduler->last_woken].next_woken = partition;
    scheduler->last_woken = partition;
}

static void release_lease(struct kw_scheduler *scheduler, const struct kw_tag_row *request) {
    uint64_t word = request->entry[0];
    if (ACCESS(word) == KW_ABI_ACCESS_NONE)
        return;
    struct kw_partition_row *lease = &scheduler->partitions[PARTITION(word)];
    lease->writers -= ACCESS(word) == KW_ABI_ACCESS_WRITE;
    if (--lease->holders == 0)
        lease->loose = false;
    wake(scheduler, PARTITION(word));
}

// The worker has credit, and can only leave sets.
static void take_credit(struct kw_scheduler *scheduler, unsigned worker) {
    struct kw_worker_sets *sets = &scheduler->workers;
    uint32_t outstanding = ++sets->outstanding[worker];
    uint64_t others = ~(UINT64_C(1) << worker);
    if (outstanding >= scheduler->credits) {
        sets->credit &= others;
        sets->light &= others;
    }
    if (outstanding == 1)
        sets->idle &= others;
    else if (outstanding == 2)
        sets->light &= others;
}

// The worker can only join sets.
static void return_credit(struct kw_scheduler *scheduler, unsigned worker) {
    struct kw_worker_sets *sets = &scheduler->workers;
    uint32_t outstanding = --sets->outstanding[worker];
    if (outstanding >= scheduler->credits)
        return;
    uint64_t joining = scheduler->active & UINT64_C(1) << worker;
    sets->credit |= joining;
    if (outstanding <= 1) {
        sets->light |= joining;
        sets->idle |= outstanding == 0 ? joining : 0;
    }
}

// The doorbell's tag and claim, as the first word of an entry.
static uint64_t claimed_by(uint64_t doorbell) {
    struct kw_abi_tag_doorbell bell = kw_abi_tag_doorbell_unpack(doorbell);
    return word_of(bell.tag, (struct kw_scheduler_claim){bell.partition, bell.class_id, bell.access,
                                                         bell.suspendable});
}

static bool claim_fits(const struct kw_scheduler *scheduler, uint64_t doorbell) {
    struct kw_abi_tag_doorbell bell = kw_abi_tag_doorbell_unpack(doorbell);
    return bell.class_id < scheduler->geometry.classes &&
           bell.partition < scheduler->geometry.partitions && bell.access <= KW_ABI_ACCESS_WRITE;
}

static void suspend(struct kw_scheduler *scheduler, uint32_t tag, uint32_t now) {
    struct kw_tag_row *request = &scheduler->tags[tag];
    unsigned class_id = CLASS(request->entry[0]);
    request->entry[0] |= FIRST_WORD(.resumed = true);
    // Or a request that has run for long would count as overdue, and starve the other classes.
    if (now - request->arrived >= KW_ABI_MAX_RESUMED_AGE)
        request->arrived = now - KW_ABI_MAX_RESUMED_AGE;
    enqueue(scheduler, tag, class_id, scheduler->classes[class_id].requeue_head);
}

// The doorbells that keep an outstanding tag. False, with nothing changed, for a bad one.
__attribute__((noinline)) static bool keep_tag(struct kw_scheduler *scheduler, uint64_t doorbell,
                                               uint32_t now) {
    struct kw_abi_tag_doorbell bell = kw_abi_tag_doorbell_unpack(doorbell);
    struct kw_tag_row *request = &scheduler->tags[bell.tag];
    bool suspendable = SUSPENDABLE(request->entry[0]);
    if (bell.op == KW_ABI_TAG_OP_SUSPEND && suspendable) {
        COUNTER(scheduler, SUSPENDS)++;
        suspend(scheduler, bell.tag, now);
    } else if (bell.op == KW_ABI_TAG_OP_HOLD && suspendable) {
        COUNTER(scheduler, HOLDS)++;
        request->state = KW_TAG_HELD;
    } else if (bell.op == KW_ABI_TAG_OP_RESUBMIT && claim_fits(scheduler, doorbell)) {
        COUNTER(scheduler, RESUBMITS)++;
        release_lease(scheduler, request);
        enqueue_new(scheduler, claimed_by(doorbell), false, now);
    } else {
        return false;
    }
    return_credit(scheduler, request->worker);
    return true;
}

// False, with nothing changed, for a bad doorbell.
static bool obey(struct kw_scheduler *scheduler, uint64_t doorbell, uint32_t now) {
    struct kw_abi_tag_doorbell bell = kw_abi_tag_doorbell_unpack(doorbell);
    if (RARELY(bell.tag >= scheduler->geometry.wire_tags + scheduler->geometry.host_tags))
        return false;
    struct kw_tag_row *request = &scheduler->tags[bell.tag];
    if (bell.op == KW_ABI_TAG_OP_SUBMIT) {
        if (RARELY(!claim_fits(scheduler, doorbell) || is_wire_tag(scheduler, bell.tag) ||
                   request->state != KW_TAG_FREE))
            return false;
        COUNTER(scheduler, SUBMITS)++;
        COUNTER(scheduler, HOST_TAGS_USED)++;
        enqueue_new(scheduler, claimed_by(doorbell), false, now);
        return true;
    }
    if (RARELY(GENERATION(request->entry[0]) != bell.generation))
        return false;
    if (RARELY(bell.op != KW_ABI_TAG_OP_DONE))
        return request->state == KW_TAG_OUTSTANDING && keep_tag(scheduler, doorbell, now);
    if (request->state == KW_TAG_OUTSTANDING)
        return_credit(scheduler, request->worker);
    else if (request->state != KW_TAG_HELD)
        return false;
    COUNTER(scheduler, DONES)++;
    release_lease(scheduler, request);
    free_tag(scheduler, bell.tag);
    return true;
}

static bool obey_or_count(struct kw_scheduler *scheduler, uint64_t doorbell, uint32_t now) {
    if (obey(scheduler, doorbell, now))
        return true;
    COUNTER(scheduler, BAD_TAG_DOORBELLS)++;
    return false;
}

INLINE_ALL bool kw_scheduler_doorbell(struct kw_scheduler *scheduler, uint64_t doorbell,
                                      uint32_t now) {
    return obey_or_count(scheduler, doorbell, now);
}

INLINE_ALL void kw_scheduler_doorbells(struct kw_scheduler *scheduler, const uint64_t *doorbells,
                                       size_t count, uint32_t now) {
    for (size_t i = 0; i < count; i++)
        obey_or_count(scheduler, doorbells[i], now);
}

// A head that has waited half the clock's range goes first, before its wait wraps to zero.
static uint64_t urgency(const struct kw_scheduler *scheduler, unsigned class_id, uint32_t now) {
    const struct kw_class_row *class_row = &scheduler->classes[class_id];
    uint64_t waited = now - scheduler->tags[class_row->queue.head].arrived;
    return waited >> 31 << 63 | (waited & INT32_MAX) * class_row->weight;
}

// A tie goes to the lower class.
static uint32_t take_most_urgent(struct kw_scheduler *scheduler, uint32_t now) {
    uint32_t waiting = scheduler->waiting_classes;
    unsigned best = (unsigned)__builtin_ctz(waiting);
    while (RARELY(waiting &= waiting - 1)) {
        unsigned other = (unsigned)__builtin_ctz(waiting);
        if (urgency(scheduler, other, now) > urgency(scheduler, best, now))
            best = other;
    }
    struct kw_tag_list *queue = &scheduler->classes[best].queue;
    uint32_t tag = pop(scheduler, queue);
    if (is_empty(queue))
        scheduler->waiting_classes &= ~(1U << best);
    return tag;
}

// Here and below, `word` is the first word of the request's entry.
static unsigned place(struct kw_scheduler *scheduler, uint64_t word, uint64_t home) {
    if (!RARELY(scheduler->policy.place))
        return kw_free_worker(&scheduler->workers, home);
    struct kw_scheduler_claim claim = claim_of(word);
    unsigned worker = scheduler->policy.place(&scheduler->workers, &claim, home);
    assert(worker < KW_SCHEDULER_MAX_WORKERS && (scheduler->workers.credit >> worker & 1) &&
           "a policy must place a request on a worker with credit");
    return worker;
}

static bool may_follow(const struct kw_scheduler *scheduler, const struct kw_partition_row *lease,
                       uint64_t word) {
    uint64_t followable = scheduler->workers.credit;
    if (scheduler->policy.followable)
        followable &= scheduler->policy.followable(&scheduler->workers, UINT64_C(1) << lease->home);
    return !SUSPENDABLE(word) && !lease->loose && (followable >> lease->owner & 1);
}

// Gives the request a lease, if it may have one now, and leaves its worker as the owner.
static bool grant(struct kw_scheduler *scheduler, struct kw_partition_row *lease, uint64_t word) {
    bool write = ACCESS(word) == KW_ABI_ACCESS_WRITE;
    if (!RARELY(lease->holders)) {
        lease->owner = (uint8_t)place(scheduler, word, UINT64_C(1) << lease->home);
        lease->loose = SUSPENDABLE(word);
        lease->spread = false;
    } else if (!write && lease->writers == 0 && !scheduler->policy.exclusive_reads) {
        unsigned worker = place(scheduler, word, UINT64_C(1) << lease->home);
        lease->spread |= worker != lease->owner;
        lease->loose |= SUSPENDABLE(word) || lease->spread;
        lease->owner = (uint8_t)worker;
    } else if (may_follow(scheduler, lease, word)) {
        COUNTER(scheduler, FOLLOWS)++;
    } else {
        return false;
    }
    lease->holders++;
    lease->writers += write;
    return true;
}

static enum kw_step dispatch_to(struct kw_scheduler *scheduler, struct kw_tag_row *request,
                                unsigned worker, uint32_t now,
                                struct kw_packed_dispatch *dispatch) {
    uint64_t word = request->entry[0], next = word + FIRST_WORD(.generation = 1);
    word = (word & ~GENERATION_FIELD) | (next & GENERATION_FIELD);
    *dispatch = (struct kw_packed_dispatch){
        {word, request->entry[1] | SECOND_WORD(.waited = now - request->arrived)}, worker};
    COUNTER(scheduler, DISPATCHES)++;
    if (request->fresh) {
        COUNTER(scheduler, WIRE_DISPATCHED)++;
        COUNTER(scheduler, QUEUED)--;
        request->fresh = false;
    }
    request->entry[0] = word;
    request->state = KW_TAG_OUTSTANDING;
    request->worker = (uint8_t)worker;
    take_credit(scheduler, worker);
    return KW_STEP_DISPATCHED;
}

// Only a request that has not been accepted yet may be dropped.
static enum kw_step park_or_drop(struct kw_scheduler *scheduler, struct kw_partition_row *lease,
                                 uint32_t tag) {
    bool fresh = scheduler->tags[tag].fresh;
    if (fresh && lease->parked_wire_tags >= scheduler->limits.partition_limit) {
        COUNTER(scheduler, DROP_PARTITION_FULL)++;
    } else if (fresh && scheduler->parked_wire_tags >= scheduler->limits.parked_limit) {
        COUNTER(scheduler, DROP_PARKED_FULL)++;
    } else {
        COUNTER(scheduler, PARKS)++;
        push_tail(scheduler, &lease->parked, tag);
        lease->parked_wire_tags += is_wire_tag(scheduler, tag);
        scheduler->parked_wire_tags += is_wire_tag(scheduler, tag);
        return KW_STEP_PARKED;
    }
    COUNTER(scheduler, QUEUED)--;
    free_tag(scheduler, tag);
    return KW_STEP_DROPPED;
}

static enum kw_step step_woken(struct kw_scheduler *scheduler, uint32_t now, uint32_t *tag,
                               struct kw_packed_dispatch *dispatch) {
    uint32_t partition = scheduler->first_woken;
    struct kw_partition_row *lease = &scheduler->partitions[partition];
    *tag = lease->parked.head;
    struct kw_tag_row *request = &scheduler->tags[*tag];
    scheduler->first_woken = lease->next_woken;
    lease->woken = false;
    if (!grant(scheduler, lease, request->entry[0]))
        return KW_STEP_PARKED;
    pop(scheduler, &lease->parked);
    lease->parked_wire_tags -= is_wire_tag(scheduler, *tag);
    scheduler->parked_wire_tags -= is_wire_tag(scheduler, *tag);
    wake(scheduler, partition);
    return dispatch_to(scheduler, request, lease->owner, now, dispatch);
}

static enum kw_step step_queued(struct kw_scheduler *scheduler, uint32_t now, uint32_t *tag,
                                struct kw_packed_dispatch *dispatch) {
    *tag = take_most_urgent(scheduler, now);
    struct kw_tag_row *request = &scheduler->tags[*tag];
    uint64_t word = request->entry[0];
    if (RARELY(ACCESS(word) == KW_ABI_ACCESS_NONE || RESUMED(word)))
        return dispatch_to(scheduler, request, place(scheduler, word, 0), now, dispatch);
    struct kw_partition_row *lease = &scheduler->partitions[PARTITION(word)];
    lease->demand += lease->demand != UINT16_MAX;
    if (RARELY(!is_empty(&lease->parked) || !grant(scheduler, lease, word)))
        return park_or_drop(scheduler, lease, *tag);
    return dispatch_to(scheduler, request, lease->owner, now, dispatch);
}

static enum kw_step step(struct kw_scheduler *scheduler, uint32_t now, uint32_t *tag,
                         struct kw_packed_dispatch *dispatch) {
    if (!scheduler->workers.credit)
        return KW_STEP_IDLE;
    if (RARELY(scheduler->first_woken != KW_LIST_END))
        return step_woken(scheduler, now, tag, dispatch);
    return scheduler->waiting_classes ? step_queued(scheduler, now, tag, dispatch) : KW_STEP_IDLE;
}

INLINE_ALL size_t kw_scheduler_dispatch(struct kw_scheduler *scheduler, uint32_t now,
                                        struct kw_packed_dispatch *dispatches, size_t most) {
    size_t count = 0;
    for (uint32_t tag; count < most;) {
        enum kw_step outcome = step(scheduler, now, &tag, &dispatches[count]);
        if (outcome == KW_STEP_IDLE)
            break;
        count += outcome == KW_STEP_DISPATCHED;
    }
    return count;
}

static void unpack(const struct kw_packed_dispatch *packed, struct kw_dispatch *dispatch) {
    dispatch->worker = packed->worker;
    dispatch->entry = kw_abi_ring_entry_unpack(packed->words);
}

enum kw_step kw_scheduler_step(struct kw_scheduler *scheduler, uint32_t now,
                               struct kw_dispatch *dispatch) {
    struct kw_packed_dispatch packed = {0};
    uint32_t tag = 0;
    enum kw_step outcome = step(scheduler, now, &tag, &packed);
    if (outcome == KW_STEP_DISPATCHED)
        unpack(&packed, dispatch);
    else if (outcome != KW_STEP_IDLE)
        dispatch->entry.tag = (uint16_t)tag;
    return outcome;
}

bool kw_scheduler_next(struct kw_scheduler *scheduler, uint32_t now, struct kw_dispatch *dispatch) {
    struct kw_packed_dispatch packed;
    if (!kw_scheduler_dispatch(scheduler, now, &packed, 1))
        return false;
    unpack(&packed, dispatch);
    return true;
}
