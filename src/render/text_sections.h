// The sections of the text report that follow its first screen. One without data prints nothing.
#pragma once

#include "analyze/job.h"
#include "render/page.h"

void pl_text_time(struct pl_page *page, const struct pl_report *report);          // One line.
void pl_text_card_sum(struct pl_page *page, const struct pl_card_report *report); // One sentence.
void pl_text_cards(struct pl_page *page, const struct pl_report *report);
void pl_text_diagnosis(struct pl_page *page, const struct pl_report *report);
void pl_text_holdings(struct pl_page *page, const struct pl_report *report); // Plans and tags.
void pl_text_patterns(struct pl_page *page, const struct pl_report *report);
void pl_text_work(struct pl_page *page, const struct pl_report *report);
void pl_text_lines(struct pl_page *page, const struct pl_report *report);
void pl_text_job_origin(struct pl_page *page, const struct pl_report *report);
void pl_text_job(struct pl_page *page, const struct pl_job *job); // Its ranks, side by side.

// One run's steps, in at most `usual_rows` rows.
void pl_text_steps(struct pl_page *page, const struct pl_report *report, size_t usual_rows);
// Each run's total and its phases.
void pl_text_step_totals(struct pl_page *page, struct pl_reports reports);
