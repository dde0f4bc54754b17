#include "record/streams.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "record/annotations.h"
#include "record/events.h"
#include "record/tracees.h"
#include "ring/ring.h"

enum { MOST_SILENT_CALLERS = 1024 };

struct pl_stream {
    struct pl_ring_reader reader;
    int pid;
    uint64_t tracee;
    struct pl_greeting *greeting; // Until it has been delivered.
    uint64_t dropped_records;
    bool flushing;
};

static struct pl_ring *map_ring(int fd) {
    struct stat status;
    if (fstat(fd, &status) || status.st_size != sizeof(struct pl_ring)) return NULL;
    void *ring = mmap(NULL, sizeof(struct pl_ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return ring == MAP_FAILED ? NULL : ring;
}

// Returns false if the caller has yet to speak.
static bool hear(struct pl_streams *streams, int caller) {
    struct pl_greeting greeting;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&greeting, sizeof greeting},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t bytes = recvmsg(caller, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (bytes < 0) return errno != EAGAIN;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    PL_AUTO_CLOSE int ring_fd = -1;
    if (rights && rights->cmsg_type == SCM_RIGHTS)
        memcpy(&ring_fd, CMSG_DATA(rights), sizeof ring_fd);
    struct ucred peer;
    socklen_t peer_bytes = sizeof peer;
    if (bytes != sizeof greeting || greeting.secret != streams->secret ||
        getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes))
        return true;
    struct pl_stream stream = {.reader.ring = map_ring(ring_fd), .pid = peer.pid};
    if (!stream.reader.ring) return true;
    greeting.command[PL_COMMAND_BYTES - 1] = 0;
    stream.greeting = memcpy(pl_realloc(NULL, sizeof greeting), &greeting, sizeof greeting);
    arrput(streams->open, stream);
    return true;
}

static void answer_callers(struct pl_streams *streams) {
    for (size_t i = arrlenu(streams->callers); i--;) {
        if (!hear(streams, streams->callers[i]) && arrlen(streams->callers) < MOST_SILENT_CALLERS)
            continue;
        close(streams->callers[i]);
        arrdel(streams->callers, i);
    }
    // An accept that finds nobody still builds a socket, and costs several times what asking does.
    if (poll(&(struct pollfd){streams->listener, POLLIN, 0}, 1, 0) <= 0) return;
    for (int caller; (caller = accept4(streams->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        if (hear(streams, caller)) close(caller);
        else arrput(streams->callers, caller);
    }
}

static void set_time(struct pl_job *job, int64_t monotonic_ns, int64_t latest_ns) {
    int64_t time_ns = monotonic_ns - job->start_ns;
    if (time_ns > latest_ns) time_ns = latest_ns;
    if (time_ns > job->now_ns) job->now_ns = time_ns;
}

static void deliver_records(struct pl_streams *streams, struct pl_job *job,
                            struct pl_stream *stream, int64_t until_ns, bool writers_gone) {
    struct pl_tracee *tracee = pl_tracee_by_id(job, stream->tracee);
    for (const struct pl_record *record;
         (record = pl_ring_peek(&stream->reader, writers_gone)) &&
         (writers_gone || record->time_ns - job->start_ns <= until_ns);) {
        set_time(job, record->time_ns, until_ns);
        if (tracee) {
            tracee->ring_bytes = pl_min(stream->reader.position, PL_RING_BYTES);
            pl_events_deliver(job, streams, tracee, record);
        }
        pl_ring_skip(&stream->reader, record);
    }
}

void pl_streams_flush(struct pl_streams *streams, struct pl_job *job, int pid) {
    const struct pl_tracee *tracee = pl_tracee_find(job, pid);
    PL_EACH (stream, streams->open) {
        if (!tracee || stream->tracee != tracee->id || stream->flushing) continue;
        stream->flushing = true;
        deliver_records(streams, job, stream, job->now_ns, true);
    }
}

static void deliver(struct pl_streams *streams, struct pl_job *job, struct pl_stream *stream,
                    int64_t until_ns) {
    if (stream->greeting) {
        set_time(job, stream->greeting->time_ns, until_ns);
        pl_streams_flush(streams, job, stream->pid);
        stream->tracee = pl_tracee_greet(job, stream->pid, stream->greeting)->id;
        free(stream->greeting);
        stream->greeting = NULL;
    }
    deliver_records(streams, job, stream, until_ns, false);
}

static int64_t next_time(const struct pl_job *job, struct pl_stream *stream) {
    if (stream->greeting) return stream->greeting->time_ns - job->start_ns;
    const struct pl_record *record = pl_ring_peek(&stream->reader, false);
    return record ? record->time_ns - job->start_ns : INT64_MAX;
}

static void merge(struct pl_streams *streams, struct pl_job *job, int64_t until_ns) {
    PL_AUTO_ARRAY struct pl_stream **busy = NULL;
    PL_EACH (stream, streams->open) arrput(busy, stream);
    while (arrlen(busy)) {
        struct pl_stream *earliest = NULL;
        int64_t earliest_ns = INT64_MAX, runner_up_ns = until_ns;
        for (size_t i = arrlenu(busy); i--;) {
            int64_t time_ns = next_time(job, busy[i]),
                    later_ns = time_ns > earliest_ns ? time_ns : earliest_ns;
            if (later_ns < runner_up_ns) runner_up_ns = later_ns;
            if (time_ns > until_ns) arrdelswap(busy, i);
            else if (time_ns <= earliest_ns) {
                earliest = busy[i];
                earliest_ns = time_ns;
            }
        }
        if (earliest) deliver(streams, job, earliest, runner_up_ns);
    }
}

static void close_stream(struct pl_stream *stream) {
    munmap(stream->reader.ring, sizeof *stream->reader.ring);
    free(stream->greeting);
}

static void give_up_on(struct pl_job *job, struct pl_stream *stream) {
    pl_model_notice(job->model,
                    "a process wrote over memory that belongs to the recording, so from "
                    "then on only its totals are known");
    stream->reader.ring->is_closed = true;
    close_stream(stream);
}

static void read_pools(const struct pl_streams *streams, struct pl_job *job) {
    PL_AUTO_ARRAY struct pl_pool_table **tables = NULL;
    PL_EACH (stream, streams->open) {
        if (!stream->reader.is_damaged && stream->reader.ring->has_pools)
            arrput(tables, &stream->reader.ring->pools);
    }
    pl_annotations_take_pools(job, tables);
}

void pl_streams_drain(struct pl_streams *streams, struct pl_job *job, int64_t until_ns) {
    answer_callers(streams);
    merge(streams, job, until_ns);
    read_pools(streams, job);
    streams->crowded = false;
    for (size_t i = arrlenu(streams->open); i--;) {
        struct pl_stream *stream = &streams->open[i];
        struct pl_ring *ring = stream->reader.ring;
        if (stream->reader.is_damaged) {
            give_up_on(job, stream);
            arrdel(streams->open, i);
            continue;
        }
        uint64_t dropped = ring->dropped_records;
        PL_MODEL_EDIT(job->model, PL_RUNS, runs, 0)->dropped_records +=
            dropped - stream->dropped_records;
        stream->dropped_records = dropped;
        const struct pl_tracee *tracee = pl_tracee_by_id(job, stream->tracee);
        if (!stream->greeting && (!tracee || tracee->stage == PL_ENDED)) {
            close_stream(stream);
            arrdel(streams->open, i);
            continue;
        }
        streams->crowded |= stream->reader.position - ring->tail > PL_RING_BYTES / 8;
        ring->depth_halvings = pl_names_depth_halvings(&job->names);
        pl_ring_release(&stream->reader);
    }
    if (until_ns > job->now_ns) job->now_ns = until_ns;
}

void pl_streams_deinit(struct pl_streams *streams) {
    PL_EACH (stream, streams->open) {
        stream->reader.ring->is_closed = true; // Processes that outlive the job can stop sampling.
        close_stream(stream);
    }
    PL_EACH (caller, streams->callers) close(*caller);
    close(streams->listener);
    arrfree(streams->open);
    arrfree(streams->callers);
}
