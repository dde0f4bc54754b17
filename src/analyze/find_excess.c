// What to shrink for a job to fit, and whether one stage is too large or a repeated one piles up.
#include <inttypes.h>
#include <math.h>

#include "analyze/build_up.h"
#include "analyze/findings.h"
#include "analyze/labels.h"
#include "base/units.h"

#define SIZE(bytes) pl_size_text((uint64_t)(bytes)).text
enum { MOST_SUMMITS = 8 };

// One device's inquiry.
struct inquiry {
    struct pl_report *report;
    const struct pl_device_report *device;
    const struct pl_stage *stages;
    bool has_several_summits;
    struct pl_map blamed; // Families, as a stage or as an accumulation.
};

// The level that the job has to stay under; 0 without a limit.
static int64_t target_of(const struct pl_device_report *device) {
    uint64_t limit = device->limit_bytes;
    return (int64_t)(device->peak.breakdown.bytes > limit ? limit : pl_near_limit(limit));
}

static const char *aim_of(const struct pl_device_report *device) {
    return device->peak.breakdown.bytes > device->limit_bytes ? "fit the limit"
                                                              : "leave a tenth of the limit free";
}

// Rounded up, so that following it is enough.
static double factor(int64_t bytes, int64_t room) {
    return ceil(100.0 * (double)bytes / (double)pl_higher(room, 1)) / 100;
}

static char *describe_level(const struct inquiry *inquiry, int64_t bytes) {
    const struct pl_device_report *device = inquiry->device;
    PL_AUTO_FREE char *share = pl_format(
        device->limit_bytes ? ", %.0f%% of the %s limit" : "",
        100.0 * (double)bytes / (double)pl_max(device->limit_bytes, 1), SIZE(device->limit_bytes));
    return pl_format("Memory on %s reaches %s%s.%s", device->name, SIZE(bytes), share,
                     inquiry->has_several_summits ? " It is too high in other stages as well."
                                                  : "");
}

// `share` of the level is taken to grow in proportion to the chunk or batch.
static char *advise_shrinking(const struct pl_device_report *device, int64_t level, int64_t share) {
    int64_t rest = level - share, target = target_of(device);
    if (!target)
        return pl_format("Use a smaller chunk or batch: half the size saves about %s. With "
                         "--limit, this gives the factor that fits.",
                         SIZE(share / 2));
    if (rest >= target)
        return pl_format("The other %s alone is too much to %s. Make every stage's chunk or batch "
                         "at least %.2f times smaller.",
                         SIZE(rest), aim_of(device),
                         factor((int64_t)device->peak.breakdown.bytes, target));
    return pl_format("Make its chunk or batch at least %.2f times smaller to %s.",
                     factor(share, target - rest), aim_of(device));
}

static bool is_newly_blamed(struct inquiry *inquiry, const struct pl_stage *stage, bool as_repeat) {
    size_t before = inquiry->blamed.count;
    pl_map_put(&inquiry->blamed, pl_pair(stage->family, as_repeat), 0);
    return inquiry->blamed.count > before;
}

static void add_accumulation(struct inquiry *inquiry, const struct pl_build_up *found) {
    if (!is_newly_blamed(inquiry, found->first, true)) return;
    const struct pl_device_report *device = inquiry->device;
    const char *first = pl_text(inquiry->report->model, found->first->name),
               *last = pl_text(inquiry->report->model, found->last->name);
    int64_t kept = found->accumulated_bytes, others = kept - found->family_bytes,
            room = target_of(device) - (found->bytes - kept);
    PL_AUTO_FREE char *level = describe_level(inquiry, found->bytes);
    PL_AUTO_FREE char *more =
        pl_format(others > kept / 20 ? " Other repeated stages keep %s more." : "", SIZE(others));
    PL_AUTO_FREE char *fit = pl_format(
        room > 0 && room < kept ? " To %s, what is kept must be at least %.2f times smaller." : "",
        aim_of(device), factor(kept, room));
    pl_findings_add(
        inquiry->report, device->severity,
        pl_format(first == last ? "Memory accumulates over %s" : "Memory accumulates over %s to %s",
                  first, last),
        pl_format("Its %" PRId64 " repeats keep %s, about %s each.%s %s", found->repeats,
                  SIZE(found->family_bytes), SIZE(found->family_bytes / found->repeats), more,
                  level),
        pl_format(found->first->is_step
                      ? "Find what each step leaves behind, such as a stored result or a cache.%s"
                      : "Smaller chunks would add up to as much. Stream the results out, and "
                        "release each chunk before the next.%s",
                  fit));
}

// Some jobs label a stage as it starts and some as it ends, so the evidence names both edges.
static void add_stage(struct inquiry *inquiry, const struct pl_build_up *found) {
    const struct pl_model *model = inquiry->report->model;
    const struct pl_stage *stage = found->largest;
    if (!is_newly_blamed(inquiry, stage, false)) return;
    uint32_t next = stage != &arrlast(inquiry->stages) && !stage->is_step ? stage[1].name : 0;
    bool keeps_it = stage->end_bytes - stage->base_bytes >= found->largest_bytes / 5 * 4;
    PL_AUTO_FREE char *edge =
        pl_format(next ? "Before checkpoint %s, it" : "It", pl_text(model, next));
    PL_AUTO_FREE char *level = describe_level(inquiry, found->bytes);
    PL_AUTO_FREE char *advice =
        advise_shrinking(inquiry->device, found->bytes, found->largest_bytes);
    pl_findings_add(
        inquiry->report, inquiry->device->severity,
        pl_format("Stage %s is too large by itself", pl_text(model, stage->name)),
        pl_format("%s adds %s to the %s held as it starts. %s", edge, SIZE(found->largest_bytes),
                  SIZE(stage->base_bytes), level),
        pl_format("%s%s", advice,
                  keeps_it ? " If it collects results, write them out as it goes instead." : ""));
}

static void add_whole(const struct inquiry *inquiry) {
    const struct pl_device_report *device = inquiry->device;
    const struct pl_breakdown *held = &device->peak.breakdown;
    PL_AUTO_FREE char *level = describe_level(inquiry, (int64_t)held->bytes);
    bool has_culprit = held->sites && held->sites->resident_bytes >= held->bytes / 4;
    PL_AUTO_FREE char *place =
        has_culprit ? pl_label_place(inquiry->report->model, held->sites->frame) : NULL;
    const char *state = !device->limit_bytes                ? "is very large"
                        : held->bytes > device->limit_bytes ? "is over the limit"
                                                            : "is close to the limit";
    pl_findings_add(
        inquiry->report, device->severity, pl_format("The peak on %s %s", device->name, state),
        has_culprit ? pl_format("%s %s of it came from %s.", level,
                                SIZE(held->sites->resident_bytes), place)
                    : pl_format("%s", level),
        advise_shrinking(device, (int64_t)held->bytes,
                         (int64_t)(has_culprit ? held->sites->resident_bytes : held->bytes)));
}

// The highest stage of each family, highest first. After the first, only those above `least`.
static const struct pl_stage **find_summits(const struct pl_stage *stages, int64_t least) {
    const struct pl_stage **summits = NULL;
    PL_AUTO_FREE bool *is_taken = pl_zalloc(arrlenu(stages), sizeof *is_taken);
    while (arrlen(summits) < MOST_SUMMITS) {
        const struct pl_stage *top = NULL;
        PL_EACH (stage, stages) {
            // One that starts high and adds next to nothing only inherits another's peak.
            bool counts =
                !summits || (stage->peak_bytes > least &&
                             stage->peak_bytes - stage->base_bytes > stage->peak_bytes / 50);
            if (counts && !is_taken[stage->family] && (!top || stage->peak_bytes > top->peak_bytes))
                top = stage;
        }
        if (!top) break;
        is_taken[top->family] = true;
        arrput(summits, top);
    }
    return summits;
}

// Returns whether any stage is to blame.
static bool explain(struct inquiry *inquiry, const struct pl_build_up *found) {
    int64_t over = found->bytes - target_of(inquiry->device), least = found->bytes / 10;
    bool piles_up = found->first && found->accumulated_bytes >= least,
         leads = found->accumulated_bytes >= found->largest_bytes;
    bool is_large = found->largest && found->largest_bytes >= least &&
                    (!piles_up || !leads ||
                     (found->largest_bytes > over && found->largest_bytes >= found->bytes / 4));
    if (piles_up && leads) add_accumulation(inquiry, found);
    if (is_large) add_stage(inquiry, found);
    if (piles_up && !leads) add_accumulation(inquiry, found);
    return piles_up || is_large;
}

// Steps are a sample of a longer job, so their growth matters however much room is left.
static bool will_outgrow(const struct pl_device_report *device, const struct pl_build_up *found) {
    return found->first && found->is_still_growing &&
           found->accumulated_bytes >= pl_higher(found->bytes / 4, 16 * PL_MIB) &&
           (found->first->is_step || (uint64_t)found->bytes >= device->limit_bytes / 2);
}

static void inquire(struct pl_report *report, const struct pl_device_report *device, bool ran_out) {
    PL_AUTO_ARRAY struct pl_stage *stages = pl_stages_list(report->model, device->row);
    bool is_tight = device->severity > PL_MODERATE, is_explained = false;
    int64_t least = device->limit_bytes ? target_of(device) : (int64_t)PL_HIGH_BYTES;
    PL_AUTO_ARRAY const struct pl_stage **summits =
        find_summits(stages, is_tight ? least : INT64_MAX);
    struct inquiry inquiry = {report, device, stages, arrlen(summits) > 1};
    PL_EACH (summit, summits) {
        struct pl_build_up found = pl_build_up_find(stages, *summit, report->run.duration_ns);
        if (is_tight) is_explained |= explain(&inquiry, &found) && summit == summits;
        else if (will_outgrow(device, &found)) add_accumulation(&inquiry, &found);
    }
    if (is_tight && !is_explained && !ran_out) add_whole(&inquiry);
    pl_map_deinit(&inquiry.blamed);
}

void pl_find_excess(struct pl_report *report) {
    // A job that ran out never showed how much it wanted, and has its own finding.
    bool ran_out = report->findings && report->findings->severity == PL_CRITICAL;
    size_t troubled = 0;
    for (int severity = PL_CRITICAL; severity >= PL_MODERATE; severity--) {
        PL_EACH (device, report->devices) {
            size_t before = arrlenu(report->findings);
            if ((int)device->severity == severity && troubled < PL_MOST_OF_A_KIND)
                inquire(report, device, ran_out);
            troubled += arrlenu(report->findings) > before;
        }
    }
}
