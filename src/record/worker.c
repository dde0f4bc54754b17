#include "record/worker.h"

#include <pthread.h>
#include <semaphore.h>

#include "base/clock.h"
#include "base/memory.h"

struct pl_worker {
    void (*run)(void *task);
    void *task;
    int64_t cost_ns;
    sem_t submitted, finished;
    pthread_t thread;
    bool has_thread;
};

static void run_task(struct pl_worker *worker) {
    int64_t start_ns = pl_thread_cpu_ns();
    worker->run(worker->task);
    worker->cost_ns = pl_thread_cpu_ns() - start_ns;
    sem_post(&worker->finished);
}

static void await(sem_t *semaphore) {
    while (sem_wait(semaphore)) {
    }
}

static void *serve(void *argument) {
    struct pl_worker *worker = argument;
    for (await(&worker->submitted); worker->task; await(&worker->submitted)) run_task(worker);
    return NULL;
}

struct pl_worker *pl_worker_create(void (*run)(void *task)) {
    struct pl_worker *worker = pl_zalloc(1, sizeof *worker);
    worker->run = run;
    sem_init(&worker->submitted, 0, 0);
    sem_init(&worker->finished, 0, 0);
    return worker;
}

void pl_worker_destroy(struct pl_worker *worker) {
    sem_post(&worker->submitted);
    if (worker->has_thread) pthread_join(worker->thread, NULL);
    free(worker);
}

bool pl_worker_idle(const struct pl_worker *worker) { return !worker->task; }

void pl_worker_submit(struct pl_worker *worker, void *task) {
    worker->task = task;
    if (!worker->has_thread)
        worker->has_thread = !pthread_create(&worker->thread, NULL, serve, worker);
    if (worker->has_thread) sem_post(&worker->submitted);
    else run_task(worker); // A limit on threads or address space: slower, but nothing is lost.
}

void *pl_worker_collect(struct pl_worker *worker, bool wait, int64_t *cost_ns) {
    if (!worker->task) return NULL;
    if (wait) await(&worker->finished);
    else if (sem_trywait(&worker->finished)) return NULL;
    void *task = worker->task;
    worker->task = NULL;
    *cost_ns = worker->cost_ns;
    return task;
}
