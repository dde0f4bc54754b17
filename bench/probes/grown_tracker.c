// grown_tracker DIMENSION COUNT CALLS FILE: fills a profiler with that many of one thing, and then
// makes those calls, of which the exports write to FILE.
#include <peakline.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static peakline_profiler *profiler;
static const char *dimension;
static size_t turn;

static void must(peakline_status status) {
    if (!status) return;
    fprintf(stderr, "%s\n", peakline_error());
    _Exit(EXIT_FAILURE);
}

static bool grows(const char *name) { return !strcmp(dimension, name); }

static size_t read_stack(peakline_frame *frames, size_t room) {
    size_t depth = room < 4 ? room : 4;
    for (size_t i = 0; i < depth; i++)
        frames[i] = (peakline_frame){"pool.py", "take", (uint32_t)(i ? i : turn + 1), ""};
    return depth;
}

static void *add_one(void *unused) {
    char name[32];
    snprintf(name, sizeof name, "cuda:%zu", turn);
    peakline_id id;
    must(peakline_track_from(profiler, 4096 + turn, grows("tags") ? name : "kv",
                             grows("devices") ? name : "cuda:0", read_stack, &id));
    if (grows("changes")) must(peakline_release(profiler, id));
    if (grows("snapshots")) must(peakline_take_snapshot(profiler));
    if (grows("checkpoints")) must(peakline_mark_in(profiler, name));
    if (!grows("steps") && !grows("open steps")) return unused;
    peakline_step step;
    must(peakline_step_begin_in(profiler, name, "decode", 8, &step));
    if (grows("steps")) must(peakline_step_end(&step));
    return unused;
}

static void ask_everything(void) {
    peakline_totals totals;
    peakline_patterns patterns;
    peakline_snapshot *usage, *snapshots;
    peakline_point *points;
    peakline_block *blocks;
    size_t count;
    must(peakline_get_totals(profiler, &totals));
    must(peakline_get_patterns(profiler, &patterns));
    must(peakline_get_usage(profiler, &usage));
    must(peakline_get_snapshots(profiler, &snapshots, &count));
    must(peakline_get_timeline(profiler, &points, &count));
    must(peakline_get_old_blocks(profiler, &blocks, &count));
    peakline_free(usage);
    peakline_free(snapshots);
    peakline_free(points);
    peakline_free(blocks);
}

int main(int argc, char **argv) {
    if (argc != 5) return EXIT_FAILURE;
    dimension = argv[1];
    peakline_options options = PEAKLINE_DEFAULT_OPTIONS;
    options.stacks = grows("stacks");
    options.leak_age_s = 0;
    must(peakline_create(&options, &profiler));
    for (size_t count = strtoul(argv[2], NULL, 10); turn < count; turn++) {
        pthread_t thread;
        if (!grows("threads")) add_one(NULL);
        else if (pthread_create(&thread, NULL, add_one, NULL) || pthread_join(thread, NULL))
            return EXIT_FAILURE;
    }
    if (!strcmp(argv[3], "queries")) ask_everything();
    if (!strcmp(argv[3], "export_json")) must(peakline_export_json(profiler, argv[4]));
    if (!strcmp(argv[3], "export_capture")) must(peakline_export_capture(profiler, argv[4]));
    return EXIT_SUCCESS;
}
