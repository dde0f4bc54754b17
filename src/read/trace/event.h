// One event of a Chrome-format trace, as its text gives it.
#pragma once

#include "json/lex.h"

// Strings are empty, and the others zero, for keys that the event does not have.
struct pl_event_text {
    char phase;
    struct pl_json_string category, name;
    const char *pid, *tid, *start, *duration, *args; // Where each value begins.
};

// From the opening brace. If it succeeds `*at` is past the closing one; if not, it is where the
// text went wrong, and the event has the members before that.
enum pl_skip_status pl_event_parse(const char **at, struct pl_event_text *event);
// The same for an event whose name has raw quotes, and ends at the quote `name_end`.
enum pl_skip_status pl_event_parse_loosely(const char **at, const char *name_end,
                                           struct pl_event_text *event);
// PyTorch writes "pid" right after the name, which may itself be JSON. This finds that place: NULL
// if another of its events comes first, and `limit` if neither comes before that.
const char *pl_event_name_end_at_pid(const char *name, const char *limit);
// For other writers: the first quote that any of an event's keys follows, or else one before a
// closing brace. NULL if there is none.
const char *pl_event_name_end(const char *name, const char *limit);

// Each gives PL_NONE for NULL or for what is no number. The first makes microseconds nanoseconds.
int64_t pl_event_time(const char *value);
int64_t pl_event_integer(const char *value);
// A pid or tid. A number is itself, also in quotes; other text gets a negative number.
int64_t pl_event_row(const char *value);

// Whether the brace at `at` looks like the start of an event that follows another. `first` is the
// earliest byte that may be looked at.
bool pl_event_seems_to_start(const char *first, const char *at);
