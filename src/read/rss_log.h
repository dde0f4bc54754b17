// Joins the files of an RSS log, which may overlap, into one timeline.
#pragma once

#include "read/reading.h"

// `log` needs only a model and options.
void pl_rss_log_join(struct pl_reading *log, const struct pl_reading *part);
void pl_rss_log_finish(struct pl_reading *log);
