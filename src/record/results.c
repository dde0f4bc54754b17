#include "record/results.h"

#include "record/family.h"
#include "record/levels.h"
#include "record/tracees.h"

enum { MILLION = 1000000 };

static void apply_probe(struct pl_job *job, struct pl_tracee *tracee, const struct pl_probe *probe,
                        uint64_t clock) {
    struct pl_block *block = pl_probe_block(tracee, probe);
    if (!block) return;
    PL_EACH (run, probe->runs) {
        uint64_t shift = block->file_offset - block->address;
        pl_shared_note_touched(job, block->file,
                               (struct pl_range){run->start + shift, run->end + shift});
    }
    if (!pl_block_holds_memory(block) || block->inherited) return;
    struct pl_block next = *block;
    next.resident_bytes = pl_scale(block->weight_bytes,
                                   probe->skipped_bytes + probe->count.present_bytes, block->bytes);
    next.leading_bytes = probe->skipped_bytes + probe->count.leading_bytes;
    // A new block gets one more look before it is taken to lie idle.
    next.doubt = block->doubt == PL_FRESH || next.resident_bytes > block->resident_bytes
                     ? PL_FILLING
                     : PL_DORMANT;
    if (next.resident_bytes >= block->resident_bytes)
        pl_block_bound_peaks(job, tracee, block, next.resident_bytes, clock);
    pl_block_replace(job, tracee, block, &next);
}

// A forked worker's own static data and stack are mostly copies, which join its total only once its
// family is measured. Until then they must not take their room from its blocks.
static void fit_to_known_copies(const struct pl_job *job, const struct pl_tracee *tracee,
                                struct pl_survey *survey) {
    const uint64_t *unmeasured = job->model->accounts[tracee->account].sum.unmeasured;
    uint64_t room_bytes = pl_excess(pl_levels_private_bytes(job, tracee),
                                    pl_tracee_placed_bytes(job, tracee) + unmeasured[PL_FRESH] +
                                        unmeasured[PL_FILLING]);
    survey->static_bytes = pl_min(survey->static_bytes, room_bytes);
    survey->stack_bytes = pl_min(survey->stack_bytes, room_bytes - survey->static_bytes);
}

static void apply_survey(const struct pl_job *job, struct pl_tracee *tracee,
                         const struct pl_subject *subject) {
    // A large block allocated while the survey ran would have been taken for something else.
    uint64_t newer_bytes = 0;
    PL_EACH (block, tracee->space.blocks) {
        if (block->serial > subject->serial && block->bytes >= 128 * PL_KIB)
            newer_bytes += block->bytes;
    }
    struct pl_survey survey = subject->survey;
    uint64_t at_most_bytes = pl_min(
        newer_bytes, pl_excess(pl_levels_private_bytes(job, tracee), subject->private_bytes));
    survey.foreign_bytes = pl_excess(survey.foreign_bytes, at_most_bytes);
    if (!pl_family_is_eldest(tracee)) fit_to_known_copies(job, tracee, &survey);
    // What is now known to be static data or stack was loose before.
    tracee->loose_bytes = pl_excess(tracee->loose_bytes + tracee->survey.static_bytes +
                                        tracee->survey.stack_bytes + tracee->survey.agent_bytes,
                                    survey.static_bytes + survey.stack_bytes + survey.agent_bytes);
    tracee->survey = survey;
    tracee->surveyed = true;
    tracee->shared_bytes = subject->shared_bytes;
    const uint64_t *unmeasured = job->model->accounts[tracee->account].sum.unmeasured;
    uint64_t loose_bytes = pl_excess(pl_levels_loose_bytes(job, tracee, subject->private_bytes),
                                     unmeasured[PL_FRESH] + unmeasured[PL_FILLING]);
    tracee->surveyed_loose_bytes = loose_bytes;
    tracee->known_per_million =
        MILLION - pl_scale(survey.foreign_bytes, MILLION,
                           pl_max(loose_bytes, survey.foreign_bytes + 256 * PL_KIB));
}

static void note_refusal(struct pl_job *job, struct pl_tracee *tracee,
                         const struct pl_subject *subject) {
    tracee->uninspectable = !subject->measured;
    if (tracee->uninspectable) pl_shared_note_unscannable(job, tracee);
    if (!subject->measured)
        pl_model_notice(
            job->model,
            "/proc/PID/pagemap could not be read, so resident bytes by line are estimates");
    if (subject->shares)
        pl_model_notice(
            job->model,
            "pages copied after a fork could not be measured, so the peak may be too low");
}

static void conclude(struct pl_job *job, struct pl_tracee *tracee, const struct pl_subject *subject,
                     enum pl_inspection_kind kind) {
    if (subject->rolled_up) tracee->fair_file_bytes = subject->rollup.fair_file_bytes;
    if (subject->surveyed && !subject->survey.has_ring) pl_tracee_note_silent_exec(job, tracee);
    else if (subject->surveyed) apply_survey(job, tracee, subject);
    if (kind == PL_INSPECT_FAMILY)
        tracee->at_family_scan.placed_bytes = pl_tracee_placed_bytes(job, tracee);
    // Growth since the round was planned is not slack: it may be in the very blocks just measured.
    if (subject->measured && subject->covers_all_doubt)
        tracee->loose_bytes = kind == PL_INSPECT_FAMILY
                                  ? UINT64_MAX
                                  : pl_levels_loose_bytes(job, tracee, subject->private_bytes);
    pl_levels_settle(job, tracee);
}

void pl_results_apply(struct pl_job *job, const struct pl_inspection *inspection) {
    PL_AUTO_ARRAY struct pl_tracee **tracees = NULL;
    PL_EACH (subject, inspection->subjects) {
        struct pl_tracee *tracee = pl_tracee_by_id(job, subject->tracee);
        if (tracee && (tracee->stage == PL_ENDED || tracee->exec.pending)) tracee = NULL;
        arrput(tracees, tracee);
        if (tracee && subject->refused) note_refusal(job, tracee, subject);
        if (!tracee || !subject->measured) continue;
        PL_EACH (probe, subject->probes) apply_probe(job, tracee, probe, inspection->clock);
    }
    if (inspection->kind == PL_INSPECT_FAMILY) pl_family_apply(job, inspection, tracees);
    for (size_t i = 0; i < arrlenu(tracees); i++)
        if (tracees[i]) conclude(job, tracees[i], &inspection->subjects[i], inspection->kind);
}
