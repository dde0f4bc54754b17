// Acts on one record from an agent.
#pragma once

#include "record/streams.h"

void pl_events_deliver(struct pl_job *job, struct pl_streams *streams, struct pl_tracee *tracee,
                       const struct pl_record *record);
