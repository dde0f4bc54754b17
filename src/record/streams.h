// Accepts the agents' greetings, and delivers the records of all their rings in time order.
#pragma once

#include "record/job.h"
#include "ring/session.h"

struct pl_streams {
    int listener;
    uint64_t secret;
    int *callers; // Connected, with the greeting still to come.
    struct pl_stream *open;
    bool crowded; // A ring was filling up at the last drain.
};

// Delivers everything up to a time. It also closes the rings of processes that have ended.
void pl_streams_drain(struct pl_streams *streams, struct pl_job *job, int64_t until_ns);
// Delivers all that a dead process left in its ring.
void pl_streams_flush(struct pl_streams *streams, struct pl_job *job, int pid);
void pl_streams_deinit(struct pl_streams *streams);
