// What the files that write the report's JSON share. docs/report.md lists the keys.
#pragma once

#include "analyze/job.h"
#include "base/json_writer.h"
#include "render/render.h"

struct pl_json_page {
    struct pl_json json;
    struct pl_reports reports;
    const struct pl_report *report; // The run being written.
    const struct pl_model *model;
    size_t top;
    bool is_for_browser; // With labels and sparklines, and without stacks and call trees.
};

// Opens a row of a list that all runs share. With several, it says whose it is.
void pl_json_row(struct pl_json_page *page);
void pl_json_text(struct pl_json_page *page, const char *key, uint32_t text);
// `at_s`, if the run has times.
void pl_json_moment(struct pl_json_page *page, int64_t time_ns);
void pl_json_frame(struct pl_json_page *page, uint32_t frame);
void pl_json_stack(struct pl_json_page *page, uint32_t stack);
void pl_json_site(struct pl_json_page *page, const struct pl_site *site);
void pl_json_card(struct pl_json_page *page, const struct pl_card_report *report);
void pl_json_shortage(struct pl_json *json, const struct pl_shortage *shortage);
void pl_json_series(struct pl_json *json, const char *key, const struct pl_point *points);
void pl_json_timeline(struct pl_json *json, const struct pl_point *points);
void pl_json_device(struct pl_json_page *page, const struct pl_device_report *device,
                    bool has_shared_name);
// A frame, with its source.
void pl_json_place(struct pl_json_page *page, uint32_t frame);
// The rows of a ranked list that --top leaves.
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared.
#define PL_EACH_TOP(item, array, page)                                                             \
    for (__typeof__(*(array)) *item = (array);                                                     \
         item && item < (array) + pl_min(arrlenu(array), (page)->top); item++)
// NOLINTEND(bugprone-macro-parentheses)

// Each writes one run's part of the key that it is named after.
typedef void pl_json_part(struct pl_json_page *page);
pl_json_part pl_json_processes, pl_json_refused, pl_json_spikes, pl_json_spike_places,
    pl_json_checkpoints, pl_json_jumps, pl_json_patterns;
pl_json_part pl_json_report; // All of them.
pl_json_part pl_json_job;    // The keys of a row of `jobs`.
void pl_json_gpu_times(struct pl_json *json, const struct pl_gpu *gpu);
void pl_json_phases(struct pl_json_page *page, const struct pl_phase_summary *phases);
// Of a merged job: the rank and host of one of its parts. Of any other run: nothing.
void pl_json_whose(struct pl_json_page *page, uint32_t part);
pl_json_part pl_json_steps, pl_json_gpu;
pl_json_part pl_json_cpu, pl_json_leaks, pl_json_stacks, pl_json_time_tree;
void pl_json_exception(struct pl_json_page *page, const struct pl_process *process);
void pl_json_outcome(struct pl_json_page *page, struct pl_outcome outcome);
void pl_json_subtotals(struct pl_json_page *page, const struct pl_subtotal *rows);
void pl_json_plan(struct pl_json_page *page, const struct pl_plan_row *rows);

void pl_json_old_blocks(struct pl_json_page *page, const struct pl_old_block *blocks);
void pl_json_work(struct pl_json_page *page, const struct pl_work *rows);
void pl_json_lines(struct pl_json_page *page, enum pl_scope scope);
