#include "record/planner.h"

#include <unistd.h>

#include "record/family.h"
#include "record/levels.h"
#include "record/procfs.h"
#include "record/tracees.h"

#define NOISE_BYTES (256 * PL_KIB)
#define LEAST_MAPPED_BLOCK_BYTES (64 * PL_KIB) // Smaller ones lie in a heap.
#define SETTLING_NS (30 * PL_MS)               // Births and deaths skew the kernel's shares.
#define OWN_SURVEY_BYTES (16 * PL_MIB)
#define HANDOFF_COST_NS (30 * PL_US)

static const struct pl_budget new_survey_budget = {2000, 6 * PL_MS, 0};

void pl_planner_init(struct pl_planner *planner) {
    *planner = (struct pl_planner){.budgets = {[PL_INSPECT_BLOCKS] = {600, 15 * PL_MS, 0},
                                               [PL_INSPECT_LAYOUT] = new_survey_budget,
                                               [PL_INSPECT_FAMILY] = {400, 15 * PL_MS, 0}},
                                   .certain_growth = {100, 20 * PL_MS, 0}};
}

static uint64_t distance(uint64_t a, uint64_t b) { return pl_excess(a, b) + pl_excess(b, a); }

static bool can_inspect(const struct pl_tracee *tracee) {
    return tracee->stage == PL_RUNNING && !tracee->exec.pending && !tracee->uninspectable;
}

static uint64_t loose_now(const struct pl_job *job, const struct pl_tracee *tracee) {
    return pl_levels_loose_bytes(job, tracee, pl_levels_private_bytes(job, tracee));
}

static struct pl_inspection *start(const struct pl_job *job, enum pl_inspection_kind kind) {
    struct pl_inspection *inspection = pl_zalloc(1, sizeof *inspection);
    *inspection = (struct pl_inspection){.kind = kind, .clock = job->model->clock};
    return inspection;
}

static struct pl_subject *add_subject(struct pl_inspection *inspection, const struct pl_job *job,
                                      const struct pl_tracee *tracee) {
    struct pl_subject subject = {.tracee = tracee->id,
                                 .pid = tracee->proc_id,
                                 .shares = tracee->family,
                                 .is_eldest = pl_family_is_eldest(tracee),
                                 .agent = tracee->agent,
                                 .private_bytes = pl_levels_private_bytes(job, tracee)};
    arrput(inspection->subjects, subject);
    return &arrlast(inspection->subjects);
}

static void add_probe(struct pl_subject *subject, const struct pl_space *space,
                      const struct pl_block *block, uint64_t skipped_bytes, unsigned options) {
    struct pl_probe probe = {
        .range = {block->address + skipped_bytes, block->address + block->bytes},
        .block = (uint32_t)(block - space->blocks),
        .serial = block->serial,
        .skipped_bytes = skipped_bytes,
        .options = options | (block->kind == PL_BLOCK_FILE_MAPPING ? PL_PAGES_OF_FILE : 0),
        .lists_runs = block->kind == PL_BLOCK_VIEW};
    arrput(subject->probes, probe);
}

// What has happened to a process that its blocks' measurements do not explain.
struct symptoms {
    bool active;  // It has new or growing blocks.
    bool grown;   // It has grown outside those.
    bool shrunk;  // It holds less than its blocks are thought to: they were swapped or discarded.
    bool touched; // Its mapped files have changed, and some of them may be shared memory.
};

static struct symptoms diagnose(const struct pl_job *job, const struct pl_tracee *tracee) {
    const struct pl_tally *sum = &job->model->accounts[tracee->account].sum;
    uint64_t private_bytes = pl_levels_private_bytes(job, tracee);
    return (struct symptoms){
        .active = sum->unmeasured[PL_FRESH] || sum->unmeasured[PL_FILLING],
        .grown = sum->unmeasured[PL_DORMANT] &&
                 loose_now(job, tracee) > tracee->loose_bytes + NOISE_BYTES,
        .shrunk = !tracee->releasing_since_ns &&
                  sum->exact_resident > private_bytes + private_bytes / 50 + NOISE_BYTES,
        .touched = job->shared.index.count &&
                   tracee->level.file_bytes > tracee->scanned_file_bytes + NOISE_BYTES};
}

static void probe_doubtful(struct pl_subject *subject, const struct pl_job *job,
                           struct pl_tracee *tracee, struct symptoms symptoms) {
    PL_EACH (block, tracee->space.blocks) {
        if (block->kind == PL_BLOCK_VIEW && symptoms.touched &&
            pl_shared_needs_scan(job, block->file))
            add_probe(subject, &tracee->space, block, 0, 0);
        if (!pl_block_holds_memory(block) || block->inherited) continue;
        if (symptoms.shrunk) add_probe(subject, &tracee->space, block, 0, 0);
        else if (pl_block_unmeasured_bytes(block) && (block->doubt != PL_DORMANT || symptoms.grown))
            add_probe(subject, &tracee->space, block, block->leading_bytes, 0);
    }
    subject->covers_all_doubt = true;
    if (symptoms.touched) tracee->scanned_file_bytes = tracee->level.file_bytes;
}

static bool has_unseen_shared_growth(const struct pl_job *job, uint64_t notable_bytes) {
    PL_EACH (member, job->tracees) {
        const struct pl_tracee *tracee = *member;
        if (!can_inspect(tracee) || !job->shared.index.count ||
            tracee->level.file_bytes < tracee->scanned_file_bytes + notable_bytes)
            continue;
        PL_EACH (mapping, tracee->space.mappings) {
            const struct pl_block *block = &tracee->space.blocks[mapping->slot];
            if (block->kind == PL_BLOCK_VIEW && block->bytes >= notable_bytes &&
                pl_shared_needs_scan(job, block->file))
                return true;
        }
    }
    return false;
}

static struct pl_inspection *plan_blocks(struct pl_planner *planner, struct pl_job *job,
                                         bool rising) {
    // While the peak is still rising, what is measured now will soon be out of date.
    uint64_t peak_bytes = job->model->devices[job->device].peak.bytes;
    bool urgent =
        job->guessed_at_peak_bytes > pl_max(peak_bytes / (rising ? 10 : 200), NOISE_BYTES) ||
        has_unseen_shared_growth(job, pl_max(peak_bytes / 100, NOISE_BYTES));
    if (!pl_budget_allows(&planner->budgets[PL_INSPECT_BLOCKS], job->now_ns, urgent)) return NULL;
    job->guessed_at_peak_bytes = 0;
    struct pl_inspection *inspection = start(job, PL_INSPECT_BLOCKS);
    PL_EACH (member, job->tracees) {
        if (!can_inspect(*member)) continue;
        (*member)->scanned_file_bytes =
            pl_min((*member)->scanned_file_bytes, (*member)->level.file_bytes);
        struct symptoms symptoms = diagnose(job, *member);
        if (!symptoms.active && !symptoms.grown && !symptoms.shrunk && !symptoms.touched) continue;
        probe_doubtful(add_subject(inspection, job, *member), job, *member, symptoms);
        if (!arrlast(inspection->subjects).probes) (void)arrpop(inspection->subjects);
    }
    if (arrlen(inspection->subjects)) return inspection;
    pl_inspection_destroy(inspection);
    return NULL;
}

static uint64_t unsurveyed_bytes(const struct pl_job *job, const struct pl_tracee *tracee) {
    const uint64_t *unmeasured = job->model->accounts[tracee->account].sum.unmeasured;
    uint64_t loose_bytes =
        pl_excess(loose_now(job, tracee), unmeasured[PL_FRESH] + unmeasured[PL_FILLING]);
    return distance(loose_bytes, tracee->surveyed_loose_bytes) +
           (tracee->surveyed ? 0 : NOISE_BYTES) +
           distance(tracee->level.file_bytes, tracee->surveyed_file_bytes) / 8;
}

// Most processes that have only just started are about to end.
static bool is_worth_surveying(const struct pl_job *job, const struct pl_tracee *tracee) {
    return can_inspect(tracee) && tracee->followed && job->now_ns - tracee->stage_ns > 10 * PL_MS;
}

// A spawned worker loads its libraries anew, and PyTorch's alone have 119 MiB of static data. On
// the job's budget each would wait seconds for its turn, so a large one has a budget of its own.
static struct pl_budget *survey_budget(struct pl_planner *planner, const struct pl_job *job,
                                       struct pl_tracee *tracee) {
    if (tracee->process == PL_ROOT_PROCESS || !pl_family_is_eldest(tracee) ||
        pl_levels_private_bytes(job, tracee) < OWN_SURVEY_BYTES)
        return &planner->budgets[PL_INSPECT_LAYOUT];
    if (!tracee->survey_budget.time_per_cost) tracee->survey_budget = new_survey_budget;
    return &tracee->survey_budget;
}

static struct pl_tracee *choose_for_survey(struct pl_planner *planner, struct pl_job *job,
                                           bool rising) {
    uint64_t all_bytes = 0, most_bytes = NOISE_BYTES;
    PL_EACH (member, job->tracees) {
        if (is_worth_surveying(job, *member)) all_bytes += unsurveyed_bytes(job, *member);
    }
    const struct pl_device *device = &job->model->devices[job->device];
    bool at_peak = !rising && device->held_bytes >= device->peak.bytes - device->peak.bytes / 100;
    struct pl_tracee *chosen = NULL;
    PL_EACH (member, job->tracees) {
        struct pl_tracee *tracee = *member;
        uint64_t bytes = is_worth_surveying(job, tracee) ? unsurveyed_bytes(job, tracee) : 0;
        if (bytes <= most_bytes) continue;
        const struct pl_budget *budget = survey_budget(planner, job, tracee);
        bool urgent = (!tracee->surveyed || at_peak) && all_bytes > device->peak.bytes / 50;
        if (!pl_budget_allows(budget, job->now_ns, urgent)) continue;
        most_bytes = bytes;
        chosen = tracee;
        planner->survey_payer = budget == &tracee->survey_budget ? tracee->id : 0;
    }
    return chosen;
}

static struct pl_inspection *plan_layout(struct pl_planner *planner, struct pl_job *job,
                                         bool rising) {
    struct pl_tracee *chosen = choose_for_survey(planner, job, rising);
    if (!chosen) return NULL;
    size_t running = 0;
    PL_EACH (member, job->tracees) running += (*member)->stage == PL_RUNNING;
    struct pl_inspection *inspection = start(job, PL_INSPECT_LAYOUT);
    struct pl_subject *subject = add_subject(inspection, job, chosen);
    subject->wants_survey = true;
    subject->wants_rollup = running > 1 && !chosen->family;
    arrput(subject->known, chosen->agent);
    PL_EACH (block, chosen->space.blocks) {
        if (block->kind > PL_BLOCK_HEAP ||
            (block->kind == PL_BLOCK_HEAP && block->bytes >= LEAST_MAPPED_BLOCK_BYTES))
            arrput(subject->known,
                   ((struct pl_range){block->address, block->address + block->bytes}));
    }
    subject->serial = job->serial;
    chosen->surveyed_file_bytes = chosen->level.file_bytes;
    return inspection;
}

static struct pl_family *next_family(struct pl_planner *planner, const struct pl_job *job) {
    size_t count = arrlenu(job->tracees);
    for (size_t i = 1; i <= count; i++) {
        const struct pl_tracee *tracee = job->tracees[(planner->family_turn + i) % count];
        if (!tracee->family || !pl_family_is_eldest(tracee)) continue;
        planner->family_turn = (planner->family_turn + i) % count;
        bool settled =
            can_inspect(tracee) && job->now_ns - tracee->family->changed_ns > SETTLING_NS;
        return settled ? tracee->family : NULL;
    }
    return NULL;
}

static bool is_measurable_member(const struct pl_job *job, const struct pl_tracee *tracee) {
    return can_inspect(tracee) &&
           (pl_family_is_eldest(tracee) || job->now_ns - tracee->stage_ns > SETTLING_NS);
}

// Copying a page changes no resident size, but it takes a page fault. So the faults that no block
// accounts for bound the copies from above.
static uint64_t possible_copies(const struct pl_job *job, struct pl_tracee *tracee) {
    struct pl_proc_status status;
    if (!pl_proc_status(tracee->pid, &status)) return 0;
    tracee->page_faults = status.page_faults;
    uint64_t faulted_bytes =
        (status.page_faults - tracee->at_family_scan.page_faults) * (uint64_t)getpagesize();
    uint64_t moved_bytes =
        distance(tracee->level.anonymous_bytes, tracee->at_family_scan.anonymous_bytes);
    uint64_t placed_bytes =
        pl_excess(pl_tracee_placed_bytes(job, tracee), tracee->at_family_scan.placed_bytes);
    return pl_excess(pl_max(faulted_bytes, moved_bytes), placed_bytes);
}

static uint64_t outside_bytes(const struct pl_job *job) {
    uint64_t machine_bytes = pl_meminfo_bytes("AnonPages:");
    PL_EACH (tracee, job->tracees) {
        if ((*tracee)->stage != PL_UNBORN)
            machine_bytes = pl_excess(machine_bytes, pl_levels_private_bytes(job, *tracee));
    }
    return machine_bytes;
}

static bool family_scan_is_due(struct pl_planner *planner, struct pl_job *job,
                               const struct pl_family *family) {
    uint64_t doubt_bytes = 0, faults = 0, members = 0;
    PL_EACH (member, family->members) {
        if (!is_measurable_member(job, *member)) continue;
        doubt_bytes += possible_copies(job, *member);
        faults += (*member)->page_faults;
        members++;
    }
    const struct pl_device *device = &job->model->devices[job->device];
    uint64_t notable_bytes = pl_max(device->held_bytes / 100, NOISE_BYTES);
    bool quiet =
        distance(faults, planner->last_family_faults) * (uint64_t)getpagesize() < notable_bytes / 8;
    planner->last_family_faults = faults;
    if (members < 2 || doubt_bytes < notable_bytes) return false;
    bool could_be_peak = device->held_bytes + doubt_bytes > device->peak.bytes;
    if (pl_budget_allows(&planner->budgets[PL_INSPECT_FAMILY], job->now_ns, could_be_peak && quiet))
        return true;
    uint64_t outside = outside_bytes(job);
    planner->outside_bytes = pl_min(planner->outside_bytes, outside);
    uint64_t certain_bytes = pl_min(doubt_bytes, outside - planner->outside_bytes);
    return device->held_bytes + certain_bytes >
               device->peak.bytes + (quiet ? 2 : 8) * notable_bytes &&
           pl_budget_allows(&planner->certain_growth, job->now_ns, true);
}

static struct pl_inspection *plan_family(struct pl_planner *planner, struct pl_job *job) {
    const struct pl_family *family =
        job->now_ns >= planner->next_family_ns ? next_family(planner, job) : NULL;
    if (!family) return NULL;
    planner->next_family_ns = job->now_ns + 35 * PL_MS + arrlen(family->members) * 3 * PL_MS;
    if (!family_scan_is_due(planner, job, family)) return NULL;
    struct pl_inspection *inspection = start(job, PL_INSPECT_FAMILY);
    PL_EACH (member, family->members) {
        struct pl_tracee *tracee = *member;
        if (!is_measurable_member(job, tracee)) continue;
        struct pl_subject *subject = add_subject(inspection, job, tracee);
        subject->wants_rollup = subject->covers_all_doubt = true;
        PL_EACH (block, tracee->space.blocks) {
            if (!pl_block_holds_memory(block)) continue;
            if (block->serial <= family->last_fork_serial)
                add_probe(subject, &tracee->space, block, 0, PL_PAGES_EXCLUSIVE);
            else if (pl_block_unmeasured_bytes(block))
                add_probe(subject, &tracee->space, block, block->leading_bytes, 0);
        }
        tracee->at_family_scan.page_faults = tracee->page_faults;
        tracee->at_family_scan.anonymous_bytes = tracee->level.anonymous_bytes;
    }
    return inspection;
}

struct pl_inspection *pl_planner_next(struct pl_planner *planner, struct pl_job *job) {
    uint64_t peak_bytes = job->model->devices[job->device].peak.bytes;
    bool rising = peak_bytes > planner->last_peak_bytes + peak_bytes / 500;
    planner->last_peak_bytes = peak_bytes;
    struct pl_inspection *inspection = plan_family(planner, job);
    if (!inspection) inspection = plan_blocks(planner, job, rising);
    return inspection ? inspection : plan_layout(planner, job, rising);
}

void pl_planner_account(struct pl_planner *planner, const struct pl_job *job,
                        enum pl_inspection_kind kind, int64_t cost_ns, uint64_t gained_bytes) {
    // A job with many workers uses more cores, and so can afford more. Shells and make only wait.
    size_t workers = 0;
    PL_EACH (tracee, job->tracees)
        workers += (*tracee)->stage == PL_RUNNING && (*tracee)->level.anonymous_bytes > PL_MIB;
    cost_ns = (cost_ns + HANDOFF_COST_NS) / (int64_t)pl_min(1 + workers / 4, 8);
    if (kind == PL_INSPECT_LAYOUT && planner->survey_payer) {
        struct pl_tracee *payer = pl_tracee_by_id(job, planner->survey_payer);
        if (payer) pl_budget_spend(&payer->survey_budget, job->now_ns, cost_ns);
        return;
    }
    const struct pl_device *device = &job->model->devices[job->device];
    // Peaks that are a twentieth higher than the last are few in any job, so finding one is free.
    bool raised_peak =
        gained_bytes > device->held_bytes / 20 && device->held_bytes >= device->peak.bytes;
    if (!raised_peak) pl_budget_spend(&planner->budgets[kind], job->now_ns, cost_ns);
    if (kind != PL_INSPECT_FAMILY) return;
    if (!raised_peak) pl_budget_spend(&planner->certain_growth, job->now_ns, cost_ns);
    planner->outside_bytes = outside_bytes(job);
}

struct pl_inspection *pl_planner_last(struct pl_planner *planner, struct pl_job *job) {
    pl_planner_init(planner);
    return plan_blocks(planner, job, false);
}
