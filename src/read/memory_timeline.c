// PyTorch's export_memory_timeline: [times, sizes], or raw rows of [time, action, bytes, category].
#include "base/clock.h"
#include "read/formats.h"

static const char *const categories[] = {"parameter",       "optimizer state", "input",
                                         "temporary",       "activation",      "gradient",
                                         "autograd detail", "unknown category"};
enum { CATEGORIES = PL_COUNT(categories), RAW_COLUMNS = 4, NEW_VERSION = 3 };

struct timeline {
    struct pl_reading *reading;
    struct pl_scan scan;
    uint32_t stacks[CATEGORIES];
    int64_t *first_row, *row;
};

bool pl_sniff_memory_timeline(const struct pl_stream *head) {
    const char *at = pl_lex_space(head->at);
    if (*at != '[' || *(at = pl_lex_space(at + 1)) != '[') return false;
    at = pl_lex_space(at + 1);
    if (*at == ']') return true;
    // Either form starts with a time, which is -1 for what was there from the start.
    struct pl_decimal number;
    if (!pl_lex_number(at, false, &number)) return false;
    int64_t time = pl_decimal_scale(number, 1);
    return time >= -1;
}

static void read_row(struct pl_scan *scan, int64_t **row) {
    PL_CLEAR(*row);
    PL_SCAN_ITEMS (scan) {
        int64_t figure = pl_scan_figure(scan, 1);
        arrput(*row, figure);
    }
}

static void add_change(struct timeline *timeline, int64_t time_ns, int64_t bytes, int64_t category,
                       bool with_previous) {
    struct pl_change change = {
        .time_ns = time_ns,
        .bytes = bytes,
        .level = PL_NONE,
        .stack =
            timeline->stacks[category >= 0 && category < CATEGORIES ? category : CATEGORIES - 1],
        .kind = PL_ADJUSTMENT,
        .with_previous = with_previous};
    arrput(timeline->reading->changes, change);
}

static void note_bad_row(struct timeline *timeline) {
    pl_reading_damage(timeline->reading, pl_stream_offset(timeline->scan.stream),
                      "a row with a missing or unusable figure was left out");
}

static void add_raw_row(struct timeline *timeline, const int64_t *row) {
    struct pl_change *changes = timeline->reading->changes;
    if (arrlen(row) != RAW_COLUMNS || row[0] == PL_NONE || row[2] == PL_NONE) {
        note_bad_row(timeline);
        return;
    }
    timeline->reading->input->events++;
    // The rows are in order. Those that were there from the start are one sample, and so are the
    // two halves of a new version.
    int64_t time_ns =
        changes && row[0] < arrlast(changes).time_ns ? arrlast(changes).time_ns : row[0];
    add_change(timeline, time_ns, row[2], row[3],
               changes && (time_ns < 0 || (row[1] == NEW_VERSION && row[2] > 0)));
}

static void read_raw_rows(struct timeline *timeline) {
    struct pl_scan *scan = &timeline->scan;
    add_raw_row(timeline, timeline->first_row);
    while (!scan->fault) {
        add_raw_row(timeline, timeline->row);
        if (!pl_scan_item(scan)) break;
        read_row(scan, &timeline->row);
    }
}

// What was there from the start has no time of its own.
static void date_old_blocks(struct pl_change *changes) {
    size_t old = 0;
    while (old < arrlenu(changes) && changes[old].time_ns < 0) old++;
    for (size_t i = 0; i < old && old < arrlenu(changes); i++)
        changes[i].time_ns = changes[old].time_ns;
}

static void add_levels(struct timeline *timeline, size_t index, int64_t held[CATEGORIES]) {
    const int64_t *row = timeline->row;
    bool usable = arrlen(row) == CATEGORIES + 1 && index < arrlenu(timeline->first_row) &&
                  timeline->first_row[index] >= -1 &&
                  timeline->first_row[index] < INT64_MAX / 2 / PL_US;
    PL_EACH (bytes, row) usable &= *bytes != PL_NONE;
    if (!usable) {
        note_bad_row(timeline);
        return;
    }
    timeline->reading->input->events++;
    int64_t time_ns = timeline->first_row[index] * PL_US;
    bool begun = false;
    // Falls come before rises, so that the sum never passes through a level that it did not have.
    for (int rises = 0; rises <= 1; rises++) {
        for (size_t i = 0; i < CATEGORIES; i++) {
            int64_t bytes = row[i + 1] - held[i];
            if (!bytes || (bytes > 0) != rises) continue;
            add_change(timeline, time_ns, bytes, (int64_t)i, begun);
            held[i] = row[i + 1];
            begun = true;
        }
    }
    if (!begun) add_change(timeline, time_ns, 0, 0, false);
}

// The second item is a raw row, or else the list of all rows of sizes.
static void read_rest(struct timeline *timeline) {
    struct pl_scan *scan = &timeline->scan;
    int64_t held[CATEGORIES] = {0};
    size_t index = 0;
    bool is_raw = false;
    PL_SCAN_ITEMS (scan) {
        if ((is_raw |= !index && pl_scan_peek(scan) != '[')) {
            int64_t figure = pl_scan_figure(scan, 1);
            arrput(timeline->row, figure);
            continue;
        }
        read_row(scan, &timeline->row);
        if (!scan->fault) add_levels(timeline, index++, held);
    }
    if (is_raw) read_raw_rows(timeline);
    else
        while (pl_scan_item(scan)) pl_scan_skip(scan);
}

struct pl_error *pl_read_memory_timeline(struct pl_reading *reading) {
    struct pl_model *model = reading->model;
    struct timeline timeline = {reading, {.stream = reading->stream}};
    for (size_t i = 0; i < CATEGORIES; i++)
        timeline.stacks[i] = pl_model_label(model, 0, pl_model_text(model, categories[i]));
    pl_replay_device(model, "total");
    model->import.counts_no_blocks = true;
    pl_scan_enter(&timeline.scan, '[');
    pl_scan_item(&timeline.scan);
    read_row(&timeline.scan, &timeline.first_row);
    if (pl_scan_item(&timeline.scan)) read_rest(&timeline);
    else if (!timeline.scan.fault) add_raw_row(&timeline, timeline.first_row);
    arrfree(timeline.first_row);
    arrfree(timeline.row);
    date_old_blocks(reading->changes);
    pl_reading_replay(reading);
    struct pl_error *error = pl_reading_end_scan(reading, &timeline.scan);
    if (error || reading->input->events || !reading->input->damage) return error;
    return pl_error_create("it is a list of lists, but has no complete row of a memory timeline");
}
