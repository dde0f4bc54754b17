// What a capture keeps of a job with very many steps.
#include <sys/mman.h>
#include <unistd.h>

#include "analyze/stages.h"
#include "analyze/steps.h"
#include "base/clock.h"
#include "base/file.h"
#include "capture/reader.h"
#include "capture/writer.h"
#include "model/ledger.h"
#include "model/marks.h"
#include "unit.h"

enum { STEPS = 400000, SLOW_STEP = 123457, HIGH_STEP = 234567, RARE_STEP = 345678 };

static struct pl_occasion at_level(struct pl_model *model, int64_t time_ns, uint64_t bytes) {
    pl_ledger_set_footprint(model, 0, (struct pl_footprint){.private_bytes = bytes});
    pl_ledger_observe_device(model, 0, time_ns);
    return (struct pl_occasion){time_ns, 0};
}

// The first half takes 1 ms a step and the second 3 ms, so a sample that leans either way shows.
// The last step never ends, and the capture is never closed.
static void record_job(int fd) {
    PL_AUTO_MODEL struct pl_model *model = pl_model_create();
    pl_ledger_add_account(model, 0, pl_ledger_add_device(model, "cpu"));
    struct pl_capture_writer *writer = pl_capture_writer_create(fd);
    int64_t time_ns = 0;
    for (int64_t number = 0; number <= STEPS; number++) {
        char name[32];
        snprintf(name, sizeof name, "batch %ld", number);
        struct pl_occasion occasion = at_level(model, time_ns, PL_GIB);
        if (number == RARE_STEP) pl_marks_add_checkpoint(model, occasion, "save");
        pl_marks_begin_step(model, occasion,
                            &(struct pl_step_start){7, name, PL_TRAIN, 0, number, 8, 0, PL_GIB});
        if (number == HIGH_STEP) at_level(model, time_ns, 5 * PL_GIB);
        time_ns += number == SLOW_STEP ? 1001 * PL_MS : number < 220000 ? PL_MS : 3 * PL_MS;
        if (number < STEPS) pl_marks_end_step(model, at_level(model, time_ns, PL_GIB), 7);
        if (number % 25000 == 0) assert_null(pl_capture_save(writer, model, time_ns));
    }
    assert_in_range(arrlen(model->texts), 0, 60000);
    pl_capture_writer_destroy(writer);
}

TEST(a_sample_keeps_the_totals_and_what_stands_out) {
    PL_AUTO_CLOSE int fd = memfd_create("capture", 0);
    record_job(fd);
    size_t length;
    PL_AUTO_FREE char *path = pl_format("/proc/self/fd/%d", fd);
    PL_AUTO_FREE char *bytes = pl_file_read(path, 16 * PL_MIB, &length);
    assert_non_null(bytes);
    PL_AUTO_MODEL struct pl_model *model = pl_model_create();
    struct pl_input input = {0};
    assert_null(pl_capture_read((const uint8_t *)bytes, length, PL_LATEST, model, &input));
    arrfree(input.damage);

    assert_in_range(arrlen(model->steps), 1000, PL_MOST_MARKED);
    assert_int_equal(arrlast(model->steps).number, STEPS);
    assert_int_equal(arrlast(model->steps).duration_ns, PL_NONE);
    struct pl_step_summary summary = pl_step_summary_make(model, 0);
    assert_int_equal(summary.count, STEPS + 1);
    assert_int_equal(summary.total_ns, (220000 + 3 * 180000 + 1000) * PL_MS);
    assert_int_equal(summary.phases->p50_ns, PL_MS);
    assert_int_equal(summary.phases->p90_ns, 3 * PL_MS);
    assert_int_equal(summary.outlier.step->number, SLOW_STEP);
    arrfree(summary.phases);

    size_t high_steps = 0, rare_stages = 0;
    PL_EACH (step, model->steps)
        high_steps += step->number == HIGH_STEP && step->peak_bytes == 5 * PL_GIB;
    assert_int_equal(high_steps, 1);
    PL_AUTO_ARRAY struct pl_stage *stages = pl_stages_list(model, 0);
    int64_t repeats = 0;
    PL_EACH (stage, stages) {
        repeats += stage->is_step ? stage->repeats : 0;
        rare_stages += !strcmp(pl_text(model, stage->name), "save");
    }
    assert_int_equal(repeats, STEPS + 1);
    assert_int_equal(rare_stages, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_keeps_the_totals_and_what_stands_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
