// libpeakline on one thread: against a plain model, and with bad input.
#include <math.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "peakline.h"
#include "unit.h"

#define OK(call) assert_int_equal(call, PEAKLINE_OK)
#define CREATE(name, ...)                                                                          \
    peakline_options options = PEAKLINE_DEFAULT_OPTIONS;                                           \
    __VA_ARGS__;                                                                                   \
    PL_CLEANUP(profiler_drop) peakline_profiler *name = NULL;                                      \
    OK(peakline_create(&options, &(name)))
#define RESULT PL_CLEANUP(result_drop)

static void profiler_drop(peakline_profiler **profiler) { peakline_destroy(*profiler); }
static void result_drop(void *pointer) { peakline_free(*(void **)pointer); }

static peakline_id track(peakline_profiler *profiler, uint64_t bytes, const char *tag) {
    peakline_id id;
    OK(peakline_track(profiler, bytes, tag, NULL, &id));
    return id;
}

static peakline_totals totals_of(peakline_profiler *profiler) {
    peakline_totals totals;
    OK(peakline_get_totals(profiler, &totals));
    return totals;
}

enum { TAGS = 7, DEVICES = 3, NAMES = TAGS + DEVICES };
static const char *const names[NAMES] = {"weights", "kv",  "a",   "b",      "c",
                                         "d",       "cpu", "cpu", "cuda:0", "cuda:1"};

// Adds everything up anew after each change.
struct naive {
    struct block {
        peakline_id id;
        uint64_t bytes;
        size_t tag, device;
    } * live;
    uint64_t *sizes;
    peakline_totals totals;
    peakline_subtotal parts[NAMES];
};

static void recount(struct naive *naive) {
    peakline_totals *totals = &naive->totals;
    totals->current_bytes = totals->live_count = 0;
    for (size_t i = 0; i < NAMES; i++) naive->parts[i].bytes = naive->parts[i].count = 0;
    PL_EACH (block, naive->live) {
        if (!block->id) continue;
        totals->current_bytes += block->bytes;
        totals->live_count++;
        naive->parts[block->tag].bytes += block->bytes;
        naive->parts[block->tag].count++;
        naive->parts[block->device].bytes += block->bytes;
        naive->parts[block->device].count++;
    }
    for (peakline_subtotal *part = naive->parts; part < naive->parts + NAMES; part++) {
        part->most_bytes = pl_max(part->most_bytes, part->bytes);
        if (totals->current_bytes > totals->peak_bytes) part->at_peak_bytes = part->bytes;
    }
    totals->peak_bytes = pl_max(totals->peak_bytes, totals->current_bytes);
    totals->peak_count = pl_max(totals->peak_count, totals->live_count);
}

static void assert_parts(const peakline_subtotal *rows, size_t count, const struct naive *naive,
                         size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        peakline_subtotal found = {0};
        for (size_t row = 0; row < count; row++)
            if (!strcmp(rows[row].name, names[i])) found = rows[row];
        found.name = NULL;
        assert_memory_equal(&found, &naive->parts[i], sizeof found);
    }
}

static void assert_usage(peakline_profiler *profiler, const struct naive *naive) {
    RESULT peakline_snapshot *now = NULL;
    OK(peakline_get_usage(profiler, &now));
    now->totals.peak_at_s = 0;
    assert_memory_equal(&now->totals, &naive->totals, sizeof now->totals);
    assert_parts(now->tags, now->tag_count, naive, 0, TAGS);
    assert_parts(now->devices, now->device_count, naive, TAGS, NAMES);
}

static int rising(const void *a, const void *b) {
    return pl_compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void assert_patterns(peakline_profiler *profiler, uint64_t *sizes) {
    static const uint64_t bounds[] = {1024, 10240, 102400, 1048576, 10485760, 104857600};
    peakline_patterns found;
    OK(peakline_get_patterns(profiler, &found));
    size_t count = arrlenu(sizes);
    if (!count) return;
    PL_SORT(sizes, rising);
    uint64_t buckets[PEAKLINE_BUCKETS] = {0}, sum = 0;
    PL_EACH (size, sizes) {
        size_t bucket = 0;
        for (size_t i = 0; i < PL_COUNT(bounds); i++) bucket += *size > bounds[i];
        buckets[bucket]++;
        sum += *size;
    }
    assert_memory_equal(found.buckets, buckets, sizeof buckets);
    assert_int_equal(found.mean_bytes, sum / count);
    assert_int_equal(found.median_bytes, (sizes[(count - 1) / 2] + sizes[count / 2]) / 2);
    for (size_t place = 0; place < PEAKLINE_COMMON_SIZES && arrlen(sizes); place++) {
        size_t best = 0, longest = 0;
        for (size_t first = 0, end = 0; first < arrlenu(sizes); first = end) {
            while (end < arrlenu(sizes) && sizes[end] == sizes[first]) end++;
            if (end - first > longest) best = first, longest = end - first;
        }
        assert_int_equal(found.common[place].bytes, sizes[best]);
        assert_int_equal(found.common[place].count, longest);
        arrdeln(sizes, best, longest);
    }
}

static void assert_timeline(peakline_profiler *profiler, const peakline_totals *totals,
                            size_t length) {
    RESULT peakline_point *points = NULL;
    size_t count;
    OK(peakline_get_timeline(profiler, &points, &count));
    assert_in_range(count, 1, length);
    uint64_t highest = 0;
    for (size_t i = 0; i < count; i++) {
        highest = pl_max(highest, points[i].bytes);
        assert_true(!i || points[i].at_s >= points[i - 1].at_s);
    }
    assert_true(points[0].at_s == 0 && points[0].bytes == 0);
    assert_int_equal(highest, totals->peak_bytes);
    assert_int_equal(points[count - 1].bytes, totals->current_bytes);
}

static void assert_live_blocks(peakline_profiler *profiler, const struct naive *naive) {
    RESULT peakline_block *blocks = NULL;
    size_t count, matches = 0;
    OK(peakline_get_old_blocks(profiler, &blocks, &count));
    for (const peakline_block *old = blocks; old < blocks + count; old++) {
        PL_EACH (block, naive->live)
            matches += block->id == old->id && block->bytes == old->bytes &&
                       !strcmp(names[block->tag], old->tag) &&
                       !strcmp(names[block->device], old->device);
    }
    assert_int_equal(count, naive->totals.live_count);
    assert_int_equal(matches, count);
}

static void add_random_block(peakline_profiler *profiler, struct naive *naive, uint64_t min_bytes,
                             uint64_t *seed) {
    static const uint64_t edges[] = {0, 1024, 1025, 10240, 102401, 1048576, 104857600, 104857601};
    struct block block = {.bytes = random_below(seed, 2)
                                       ? edges[random_below(seed, PL_COUNT(edges))]
                                       : random_below(seed, (uint64_t)1 << random_below(seed, 34)),
                          .tag = random_below(seed, TAGS),
                          .device = TAGS + random_below(seed, DEVICES)};
    char tag[16]; // One buffer, whatever it says.
    snprintf(tag, sizeof tag, "%s", names[block.tag]);
    OK(peakline_track(profiler, block.bytes, random_below(seed, 2) ? tag : names[block.tag],
                      names[block.device], &block.id));
    assert_int_equal(!block.id, block.bytes < min_bytes);
    naive->totals.allocations++;
    naive->totals.skipped += !block.id;
    arrput(naive->live, block);
    arrput(naive->sizes, block.bytes);
}

TEST(agrees_with_a_naive_model_on_random_histories) {
    for (uint64_t history = 1; history <= 40; history++) {
        uint64_t seed = history, percent_added = 45 + history % 20;
        CREATE(profiler, options.min_bytes = history % 3 ? 0 : 1025, options.leak_age_s = 0,
               options.stacks = history % 20 == 0,
               options.timeline_length = history % 2 ? 4 + history : 10000);
        struct naive naive = {0};
        for (int turn = 0; turn < 3000; turn++) {
            if (!arrlen(naive.live) || random_below(&seed, 100) < percent_added)
                add_random_block(profiler, &naive, options.min_bytes, &seed);
            else {
                size_t place = random_below(&seed, arrlenu(naive.live));
                peakline_id id = naive.live[place].id;
                OK(peakline_release(profiler, id));
                if (id) assert_int_equal(peakline_release(profiler, id), PEAKLINE_UNKNOWN_ID);
                arrdelswap(naive.live, place);
                naive.totals.frees++;
            }
            recount(&naive);
            if (!random_below(&seed, 50)) assert_usage(profiler, &naive);
        }
        assert_usage(profiler, &naive);
        assert_timeline(profiler, &naive.totals, options.timeline_length);
        assert_live_blocks(profiler, &naive);
        assert_patterns(profiler, naive.sizes);
        arrfree(naive.live);
        arrfree(naive.sizes);
    }
}

TEST(a_short_timeline_has_every_change) {
    CREATE(profiler, (void)0);
    peakline_id first = track(profiler, 300, "a");
    track(profiler, 500, "a");
    OK(peakline_release(profiler, first));
    track(profiler, 200, "a");
    RESULT peakline_point *points = NULL;
    size_t count;
    OK(peakline_get_timeline(profiler, &points, &count));
    const uint64_t expected[] = {0, 300, 800, 500, 700};
    assert_int_equal(count, PL_COUNT(expected));
    for (size_t i = 0; i < count; i++) assert_int_equal(points[i].bytes, expected[i]);
    assert_true(totals_of(profiler).peak_at_s == points[2].at_s);
}

TEST(sampled_totals_are_reweighted_and_counts_stay_true) {
    enum { BLOCKS = 200000 };
    CREATE(profiler, options.sampling_rate = 0.1, options.seed = 7);
    PL_AUTO_ARRAY peakline_id *ids = NULL;
    for (int i = 0; i < BLOCKS; i++) arrput(ids, track(profiler, 1000, "a"));
    peakline_totals totals = totals_of(profiler);
    assert_in_range(totals.skipped, BLOCKS * 0.89, BLOCKS * 0.91);
    assert_int_equal(totals.live_count, (BLOCKS - totals.skipped) * 10);
    assert_int_equal(totals.current_bytes, totals.live_count * 1000);
    PL_EACH (id, ids) OK(peakline_release(profiler, *id));
    OK(peakline_release(profiler, 0)); // One more than were skipped.
    totals = totals_of(profiler);
    assert_int_equal(totals.current_bytes, 0);
    assert_int_equal(totals.allocations, BLOCKS);
    assert_int_equal(totals.frees, BLOCKS);

    options.sampling_rate = 0;
    OK(peakline_configure(profiler, &options));
    assert_int_equal(track(profiler, 1000, "a"), 0);
    assert_int_equal(totals_of(profiler).live_count, 0);
}

TEST(patterns_stay_close_with_more_sizes_than_are_kept) {
    enum { SIZES = 200000 };
    CREATE(profiler, (void)0);
    for (uint64_t size = 1; size <= SIZES; size++) {
        OK(peakline_release(profiler, track(profiler, size * 100, "a")));
        if (size > SIZES - 50) track(profiler, 7, "a"); // Common, but only late.
    }
    peakline_patterns found;
    OK(peakline_get_patterns(profiler, &found));
    const uint64_t buckets[] = {10 + 50, 92, 922, 9461, 94372, 95143, 0};
    assert_memory_equal(found.buckets, buckets, sizeof buckets);
    assert_int_equal(found.mean_bytes, (50ull * SIZES * (SIZES + 1) + 350) / (SIZES + 50));
    assert_in_range(found.median_bytes, 9900000, 10100000);
    assert_int_equal(found.common[0].bytes, 7);
    assert_int_equal(found.common[0].count, 50);
}

TEST(bad_input_is_explained_and_changes_nothing) {
    CREATE(profiler, (void)0);
    PL_CLEANUP(profiler_drop) peakline_profiler *other = NULL;
    OK(peakline_create(NULL, &other));
    peakline_id stale = track(profiler, 5, "a"), foreign = track(other, 5, "a"), id = 1;
    OK(peakline_release(profiler, stale));
    track(profiler, 100, "a"); // It takes the stale id's place.
    peakline_totals before = totals_of(profiler);

    const peakline_id unknown[] = {stale, foreign, 1, UINT64_MAX};
    for (size_t i = 0; i < PL_COUNT(unknown); i++)
        assert_int_equal(peakline_release(profiler, unknown[i]), PEAKLINE_UNKNOWN_ID);
    assert_non_null(strstr(peakline_error(), "no live block has the id 18446744073709551615"));
    assert_int_equal(peakline_track(profiler, 1, NULL, "cpu", &id), PEAKLINE_BAD_ARGUMENT);
    assert_string_equal(peakline_error(), "the tag is missing");
    assert_int_equal(id, 0);
    assert_int_equal(peakline_track(profiler, UINT64_MAX, "a", "cpu", &id), PEAKLINE_BAD_ARGUMENT);
    assert_int_equal(peakline_track(NULL, 1, "a", "cpu", &id), PEAKLINE_BAD_ARGUMENT);
    const double rates[] = {-0.1, NAN, 1.5};
    for (size_t i = 0; i < PL_COUNT(rates); i++) {
        options.sampling_rate = rates[i];
        assert_int_equal(peakline_configure(profiler, &options), PEAKLINE_BAD_ARGUMENT);
    }
    assert_string_equal(peakline_error(), "the sampling rate must be from 0 to 1, not 1.5");
    assert_int_equal(peakline_configure(profiler, &(peakline_options){0}), PEAKLINE_BAD_ARGUMENT);
    assert_int_equal(peakline_export_json(profiler, "/no/such/folder/x"), PEAKLINE_CANNOT_WRITE);
    assert_string_equal(peakline_error(), "/no/such/folder/x: No such file or directory");
    assert_int_equal(peakline_export_capture(profiler, "/dev/full"), PEAKLINE_CANNOT_WRITE);
    assert_int_equal(peakline_step_begin_in(profiler, "s", "warm-up", 1, &(peakline_step){0}),
                     PEAKLINE_BAD_ARGUMENT);

    peakline_totals after = totals_of(profiler);
    assert_memory_equal(&after, &before, sizeof after);
}

TEST(clear_forgets_live_blocks_but_results_outlive_it) {
    CREATE(profiler, options.min_bytes = 10);
    peakline_id id = track(profiler, 100, "weights");
    RESULT peakline_snapshot *usage = NULL;
    OK(peakline_get_usage(profiler, &usage));
    OK(peakline_clear(profiler));
    assert_string_equal(usage->tags[0].name, "weights");
    assert_int_equal(totals_of(profiler).peak_bytes, 0);
    assert_int_equal(track(profiler, 9, "a"), 0);
    track(profiler, 100, "weights");
    assert_int_equal(peakline_release(profiler, id), PEAKLINE_UNKNOWN_ID);
}

TEST(automatic_snapshots_are_thinned_and_chosen_ones_stay) {
    CREATE(profiler, options.snapshot_interval_s = 1e-9);
    track(profiler, 42, "first");
    OK(peakline_take_snapshot(profiler));
    for (int i = 0; i < 3000; i++) track(profiler, 1, "rest");
    RESULT peakline_snapshot *all = NULL;
    size_t count, chosen = 0;
    OK(peakline_get_snapshots(profiler, &all, &count));
    assert_in_range(count, 500, 1001);
    for (const peakline_snapshot *one = all; one < all + count; one++) {
        assert_true(one == all || one->at_s >= one[-1].at_s);
        if (one->automatic) continue;
        chosen++;
        assert_int_equal(one->tag_count, 1);
        assert_int_equal(one->tags[0].bytes, 42);
    }
    assert_int_equal(chosen, 1);
    assert_true(all[count - 1].totals.current_bytes > 1000);
}

TEST(old_blocks_have_their_age_and_real_stack) {
    CREATE(profiler, options.stacks = true, options.leak_age_s = 0.02);
    peakline_id id;
    const uint32_t line = __LINE__ + 1;
    peakline_status status = peakline_track(profiler, 64, "old", "cuda:0", &id);
    OK(status);
    usleep(25000);
    RESULT peakline_block *blocks = NULL;
    size_t count;
    OK(peakline_get_old_blocks(profiler, &blocks, &count));
    assert_int_equal(count, 1);
    assert_true(blocks->age_s >= 0.025 && blocks->frame_count > 1);
    assert_string_equal(blocks->frames[0].function, __func__);
    assert_int_equal(blocks->frames[0].line, line);

    OK(peakline_configure(profiler, NULL));
    track(profiler, 64, "young");
    RESULT peakline_block *none = NULL;
    OK(peakline_get_old_blocks(profiler, &none, &count));
    assert_int_equal(count, 0);
}

enum { LIMIT_IGNORED = 77 };

static int exhaust_memory(void) {
    peakline_profiler *profiler = peakline_global();
    struct rlimit limit = {0};
    getrlimit(RLIMIT_DATA, &limit);
    setrlimit(RLIMIT_DATA, &(struct rlimit){64 * PL_MIB, limit.rlim_max});
    struct rlimit lowered = {0};
    getrlimit(RLIMIT_DATA, &lowered);
    if (lowered.rlim_cur != 64 * PL_MIB) return LIMIT_IGNORED; // As qemu-user does.
    uint64_t tracked = 0;
    char tag[32] = "0";
    peakline_id id;
    peakline_status status;
    while (!(status = peakline_track(profiler, 10, tag, NULL, &id)))
        snprintf(tag, sizeof tag, "%lu", ++tracked);
    if (status != PEAKLINE_NO_MEMORY || peakline_export_json(profiler, "/dev/null") != status)
        return 1;
    setrlimit(RLIMIT_DATA, &limit);
    peakline_totals totals;
    return peakline_track(profiler, 10, tag, NULL, &id) || peakline_get_totals(profiler, &totals) ||
           totals.allocations != tracked + 1 || totals.current_bytes != 10 * (tracked + 1) ||
           peakline_export_capture(profiler, "/dev/null");
}

TEST(running_out_of_memory_is_an_error_and_not_an_end) {
#ifdef __SANITIZE_ADDRESS__
    skip(); // Its shadow memory counts against the limit.
#endif
    int pid = fork(), status;
    if (!pid) _exit(exhaust_memory());
    assert_int_equal(waitpid(pid, &status, 0), pid);
    if (status == W_EXITCODE(LIMIT_IGNORED, 0)) skip();
    assert_int_equal(status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(running_out_of_memory_is_an_error_and_not_an_end),
        cmocka_unit_test(agrees_with_a_naive_model_on_random_histories),
        cmocka_unit_test(a_short_timeline_has_every_change),
        cmocka_unit_test(sampled_totals_are_reweighted_and_counts_stay_true),
        cmocka_unit_test(patterns_stay_close_with_more_sizes_than_are_kept),
        cmocka_unit_test(bad_input_is_explained_and_changes_nothing),
        cmocka_unit_test(clear_forgets_live_blocks_but_results_outlive_it),
        cmocka_unit_test(automatic_snapshots_are_thinned_and_chosen_ones_stay),
        cmocka_unit_test(old_blocks_have_their_age_and_real_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
