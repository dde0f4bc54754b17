#include "base/pipeline.h"

#include <pthread.h>
#include <sched.h>

#include "base/clock.h"
#include "base/memory.h"

enum { MOST_THREADS = 16, SLOTS_PER_THREAD = 2, SPARE_SLOTS = 4, CACHE_LINE_BYTES = 64 };

struct run {
    const struct pl_pipeline *pipeline;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    char *slots;
    size_t slot_count, slot_bytes;
    bool worked[MOST_THREADS * SLOTS_PER_THREAD + SPARE_SLOTS];
    size_t produced, committed;
    bool producing, committing, ended, is_watched;
    _Atomic size_t changes;
    pthread_t helpers[MOST_THREADS];
    size_t helper_count, helpers_wanted;
};

static void *slot_of(const struct run *run, size_t job) {
    return run->slots + job % run->slot_count * run->slot_bytes;
}

static void *serve(void *argument);

static void announce(struct run *run) {
    run->changes++;
    pthread_cond_broadcast(&run->changed);
}

// A job takes about as long as waking a thread does, so one thread at a time looks on for a while
// before it sleeps. Entered and left with the lock held.
static void await_change(struct run *run) {
    size_t seen = run->changes;
    if (!run->is_watched) {
        run->is_watched = true;
        pthread_mutex_unlock(&run->lock);
        for (int64_t until_ns = pl_now_ns() + 200 * PL_US;
             run->changes == seen && pl_now_ns() < until_ns;) {
        }
        pthread_mutex_lock(&run->lock);
        run->is_watched = false;
    }
    if (run->changes == seen) pthread_cond_wait(&run->changed, &run->lock);
}

// This and the next are entered and left with the lock held.
static void commit_one(struct run *run) {
    run->committing = true;
    pthread_mutex_unlock(&run->lock);
    run->pipeline->commit(run->pipeline->context, slot_of(run, run->committed));
    pthread_mutex_lock(&run->lock);
    run->worked[run->committed++ % run->slot_count] = run->committing = false;
    announce(run);
}

// The thread that produced a job works on it too, while it is still in that core's cache.
static void produce_one(struct run *run) {
    const struct pl_pipeline *pipeline = run->pipeline;
    size_t job = run->produced;
    run->producing = true;
    pthread_mutex_unlock(&run->lock);
    bool produced = pipeline->produce(pipeline->context, slot_of(run, job));
    pthread_mutex_lock(&run->lock);
    run->producing = false;
    run->ended = !produced;
    run->produced += produced;
    announce(run);
    if (!produced) return;
    while (job == 1 && run->helper_count < run->helpers_wanted &&
           !pthread_create(&run->helpers[run->helper_count], NULL, serve, run))
        run->helper_count++;
    pthread_mutex_unlock(&run->lock);
    pipeline->work(pipeline->context, slot_of(run, job));
    pthread_mutex_lock(&run->lock);
    run->worked[job % run->slot_count] = true;
}

static void *serve(void *argument) {
    struct run *run = argument;
    pthread_mutex_lock(&run->lock);
    while (!run->ended || run->committed < run->produced) {
        if (!run->committing && run->worked[run->committed % run->slot_count]) commit_one(run);
        else if (!run->ended && !run->producing && run->produced - run->committed < run->slot_count)
            produce_one(run);
        else await_change(run);
    }
    pthread_mutex_unlock(&run->lock);
    return NULL;
}

void pl_pipeline_run(const struct pl_pipeline *pipeline, size_t threads) {
    size_t helpers = pl_excess(pl_min(threads, MOST_THREADS), 1);
    struct run run = {.pipeline = pipeline,
                      .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                      .changed = PTHREAD_COND_INITIALIZER,
                      .slot_count = helpers ? (helpers + 1) * SLOTS_PER_THREAD + SPARE_SLOTS : 1,
                      .slot_bytes =
                          pl_round_up(pipeline->slot_bytes, CACHE_LINE_BYTES) + CACHE_LINE_BYTES,
                      .helpers_wanted = helpers};
    run.slots = pl_zalloc(run.slot_count, run.slot_bytes);
    serve(&run);
    for (size_t i = 0; i < run.helper_count; i++) pthread_join(run.helpers[i], NULL);
    for (size_t i = 0; pipeline->release && i < run.slot_count; i++)
        pipeline->release(slot_of(&run, i));
    free(run.slots);
}

size_t pl_pipeline_cores(void) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores)) return MOST_THREADS;
    return pl_min((uint64_t)CPU_COUNT(&cores), MOST_THREADS);
}
