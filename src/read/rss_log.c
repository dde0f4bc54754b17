// {"timeline": [{"timestamp", "rss_gb", "vram_gb", "checkpoint"}]}
#include "read/rss_log.h"

#include "base/clock.h"
#include "model/merge.h"
#include "read/formats.h"

// A sample is a level of the host, then one of the GPU, then a checkpoint if it has one.
enum { HOST, GPU };

bool pl_sniff_rss_log(const struct pl_stream *head) {
    const char *timeline = pl_lex_member(pl_lex_space(head->at), "timeline");
    if (!timeline || *timeline != '[') return false;
    const char *first = pl_lex_space(timeline + 1);
    return *first == ']' || memmem(first, (size_t)(head->end - first), "\"rss_gb\"", 8);
}

static void add_to_chunk(struct pl_chunk *chunk, int64_t time_ns, int64_t bytes) {
    if (!chunk->samples++)
        *chunk = (struct pl_chunk){1, time_ns, time_ns, PL_NONE, PL_NONE, PL_NONE};
    if (bytes >= 0) {
        if (chunk->start_bytes == PL_NONE || time_ns < chunk->start_ns) chunk->start_bytes = bytes;
        if (chunk->end_bytes == PL_NONE || time_ns >= chunk->end_ns) chunk->end_bytes = bytes;
        if (bytes > chunk->peak_bytes) chunk->peak_bytes = bytes;
    }
    if (time_ns < chunk->start_ns) chunk->start_ns = time_ns;
    if (time_ns > chunk->end_ns) chunk->end_ns = time_ns;
}

static void read_sample(struct pl_reading *reading, struct pl_scan *scan) {
    int64_t time_ns = PL_NONE, rss = PL_NONE, vram = PL_NONE;
    uint32_t checkpoint = 0;
    uint64_t offset = pl_stream_offset(scan->stream);
    PL_SCAN_MEMBERS (key, scan) {
        if (!strcmp(key, "timestamp")) time_ns = pl_scan_figure(scan, PL_SECOND);
        else if (!strcmp(key, "rss_gb")) rss = pl_scan_figure(scan, PL_GIB);
        else if (!strcmp(key, "vram_gb")) vram = pl_scan_figure(scan, PL_GIB);
        else if (!strcmp(key, "checkpoint"))
            checkpoint = pl_model_text(reading->model, pl_scan_text(scan));
        else pl_scan_skip(scan);
    }
    if (scan->fault) return;
    reading->input->events++;
    if (time_ns == PL_NONE) {
        pl_reading_damage(reading, offset, "a sample without a timestamp in seconds was left out");
        return;
    }
    add_to_chunk(&reading->input->chunk, time_ns, rss);
    pl_reading_level(reading, HOST, time_ns, rss);
    pl_reading_level(reading, GPU, time_ns, vram);
    arrlast(reading->changes).with_previous = true;
    struct pl_change mark = {time_ns, .name = checkpoint, .kind = PL_CHECKPOINT,
                             .with_previous = true};
    if (checkpoint) arrput(reading->changes, mark);
}

struct pl_error *pl_read_rss_log(struct pl_reading *reading) {
    struct pl_scan scan = {.stream = reading->stream};
    reading->model->import.is_rss_log = true;
    PL_SCAN_MEMBERS (key, &scan) {
        if (strcmp(key, "timeline") != 0) pl_scan_skip(&scan);
        else {
            PL_SCAN_ITEMS (&scan) read_sample(reading, &scan);
        }
    }
    struct pl_error *error = pl_reading_end_scan(reading, &scan);
    if (error || reading->changes || !reading->input->events) return error;
    return pl_error_create("no sample of this RSS log has a timestamp that is a number of seconds");
}

void pl_rss_log_join(struct pl_reading *log, const struct pl_reading *part) {
    pl_model_append_inputs(log->model, part->model);
    PL_EACH (change, part->changes) {
        arrput(log->changes, *change);
        if (change->kind == PL_CHECKPOINT)
            arrlast(log->changes).name =
                pl_model_text(log->model, pl_text(part->model, change->name));
    }
}

// Keeps the first sample of each time and checkpoint.
static void drop_repeats(struct pl_change *changes) {
    PL_AUTO_ARRAY size_t *last_seen = NULL; // By checkpoint: where its latest sample ends.
    size_t kept = 0, count = arrlenu(changes);
    for (size_t first = 0, end; first < count; first = end) {
        bool is_marked = first + 2 < count && changes[first + 2].kind == PL_CHECKPOINT;
        uint32_t name = is_marked ? changes[first + 2].name : 0;
        end = first + 2 + is_marked;
        PL_EXTEND(last_seen, (size_t)name + 1);
        if (last_seen[name] && changes[last_seen[name] - 1].time_ns == changes[first].time_ns)
            continue;
        memmove(changes + kept, changes + first, (end - first) * sizeof *changes);
        last_seen[name] = kept += end - first;
    }
    PL_TRUNCATE(changes, kept);
}

void pl_rss_log_finish(struct pl_reading *log) {
    log->model->import.is_rss_log = true;
    pl_replay_device(log->model, "cpu");
    pl_replay_device(log->model, "cuda:0");
    pl_changes_sort(log->changes);
    drop_repeats(log->changes);
    pl_reading_replay(log);
}
