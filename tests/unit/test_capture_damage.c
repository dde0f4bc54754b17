#include "base/clock.h"
#include "capture/rows.h"
#include "render/render.h"
#include "saved_job.h"
#include "unit.h"

enum { SAVES = 3, STACKS = 4, CHANGES = 3 };

static void expect_renders(const struct pl_model *model) {
    struct pl_report report;
    struct pl_question question = PL_USUAL_QUESTION;
    question.by_stack = true;
    assert_null(pl_report_make(model, question, &report));
    PRINTED(text);
    PRINTED(json);
    pl_render_text(text.stream, (struct pl_reports){&report, 1},
                   (struct pl_render_options){.columns = 80});
    pl_render_json(json.stream, (struct pl_reports){&report, 1}, (struct pl_render_options){0});
    assert_true(*printed_text(&text));
    assert_non_null(strstr(printed_text(&json), "\"schema\":1"));
    pl_report_deinit(&report);
}

// Reads from a block of exactly this length, so that AddressSanitizer sees any overrun.
static struct pl_model *read_damaged(const uint8_t *bytes, size_t length) {
    PL_AUTO_FREE uint8_t *copy = memcpy(pl_realloc(NULL, length), bytes, length);
    struct pl_model *model = read_capture(copy, length, PL_LATEST);
    assert_true(arrlen(model->inputs->damage) > 0);
    PL_EACH (damage, model->inputs->damage) assert_in_range(damage->offset, 0, length);
    expect_renders(model);
    return model;
}

// Returns the file, and notes its length after each save.
static uint8_t *run_to_end(struct saved_job *job, size_t lengths[SAVES]) {
    for (int64_t i = 0; i < SAVES; i++) {
        saved_job_advance(job, CHANGES, (i + 1) * PL_SECOND);
        PL_AUTO_ARRAY uint8_t *so_far = saved_job_bytes(job);
        lengths[i] = arrlenu(so_far);
    }
    saved_job_finish(job, (SAVES + 1) * PL_SECOND);
    return saved_job_bytes(job);
}

TEST(a_cut_at_any_byte_keeps_every_earlier_save) {
    AUTO_JOB struct saved_job job = saved_job_start(STACKS);
    size_t lengths[SAVES];
    PL_AUTO_ARRAY uint8_t *bytes = run_to_end(&job, lengths);
    int64_t whole_saves = 0;
    for (size_t length = 1; length < arrlenu(bytes); length++) {
        whole_saves += whole_saves < SAVES && length == lengths[whole_saves];
        PL_AUTO_MODEL struct pl_model *model = read_damaged(bytes, length);
        assert_int_equal(model->runs ? model->runs->duration_ns : 0, whole_saves * PL_SECOND);
    }
}

// The summary repeats the changes, so whichever is hit, the other has it all.
TEST(one_flipped_byte_in_a_finished_capture_costs_nothing) {
    AUTO_JOB struct saved_job job = saved_job_start(STACKS);
    size_t lengths[SAVES];
    PL_AUTO_ARRAY uint8_t *bytes = run_to_end(&job, lengths);
    for (size_t i = 0; i < arrlenu(bytes); i++) {
        bytes[i] ^= 0xff;
        PL_AUTO_MODEL struct pl_model *model = read_damaged(bytes, arrlenu(bytes));
        expect_same_model(model, job.model);
        bytes[i] ^= 0xff;
    }
}

// Here later chunks refer to rows that were lost.
TEST(one_flipped_byte_in_an_unfinished_capture_still_renders) {
    AUTO_JOB struct saved_job job = saved_job_start(STACKS);
    size_t lengths[SAVES];
    PL_AUTO_ARRAY uint8_t *bytes = run_to_end(&job, lengths);
    for (size_t i = 0; i < lengths[SAVES - 1]; i++) {
        bytes[i] ^= 0xff;
        PL_AUTO_MODEL struct pl_model *model = read_damaged(bytes, lengths[SAVES - 1]);
        assert_true(model->runs->duration_ns >= (SAVES - 1) * PL_SECOND);
        bytes[i] ^= 0xff;
    }
}

// As from a faulty writer, whose checksums would be right.
TEST(malformed_rows_are_repaired_enough_to_render) {
    AUTO_JOB struct saved_job job = saved_job_start(STACKS);
    saved_job_advance(&job, CHANGES, PL_SECOND);
    saved_job_finish(&job, 2 * PL_SECOND);
    PL_AUTO_ARRAY uint8_t *rows = NULL;
    pl_rows_encode(job.model, PL_ALL_ROWS, &rows);
    for (size_t i = 0; i < arrlenu(rows); i++) {
        for (uint8_t bit = 1; bit <= 4; bit *= 2) {
            rows[i] ^= bit;
            PL_AUTO_MODEL struct pl_model *model = pl_model_create();
            pl_rows_decode(model, rows, arrlenu(rows), &(uint64_t){0});
            pl_rows_repair(model);
            expect_renders(model);
            rows[i] ^= bit;
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_at_any_byte_keeps_every_earlier_save),
        cmocka_unit_test(one_flipped_byte_in_a_finished_capture_costs_nothing),
        cmocka_unit_test(one_flipped_byte_in_an_unfinished_capture_still_renders),
        cmocka_unit_test(malformed_rows_are_repaired_enough_to_render),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
