// What to shrink for a job to fit, and whether one stage is too large or a repeated one piles up.
#include <inttypes.h>
#include <math.h>

#include "analyze/findings.h"
#include "analyze/labels.h"
#include "analyze/stages.h"
#include "base/units.h"

#define SIZE(bytes) pl_size_text((uint64_t)(bytes)).text

static char *describe_peak(const struct pl_device_report *device) {
    uint64_t peak = device->peak.breakdown.bytes;
    if (!device->limit_bytes) return pl_format("The peak on %s is %s.", device->name, SIZE(peak));
    return pl_format("The peak on %s is %s, %.0f%% of the %s limit.", device->name, SIZE(peak),
                     100.0 * (double)peak / (double)device->limit_bytes, SIZE(device->limit_bytes));
}

// `share_bytes` of the peak is taken to grow in proportion to the chunk or batch.
static char *advise_shrinking(const struct pl_device_report *device, uint64_t share_bytes) {
    uint64_t peak = device->peak.breakdown.bytes, rest = pl_excess(peak, share_bytes),
             limit = device->limit_bytes;
    if (!limit)
        return pl_format("Use a smaller chunk or batch: half the size saves about %s. With "
                         "--limit, this gives the factor that fits.",
                         SIZE(share_bytes / 2));
    bool overflows = peak > limit;
    uint64_t target = overflows ? limit : limit - limit / 10;
    const char *aim = overflows ? "fit the limit" : "leave a tenth of the limit free";
    if (rest >= target)
        return pl_format("The other %s alone is too much to %s. Make every stage's chunk or batch "
                         "at least %.2f times smaller.",
                         SIZE(rest), aim,
                         ceil(100.0 * (double)peak / (double)pl_max(target, 1)) / 100);
    return pl_format("Make its chunk or batch at least %.2f times smaller to %s.",
                     ceil(100.0 * (double)share_bytes / (double)(target - rest)) / 100, aim);
}

static void add_accumulation(struct pl_report *report, const struct pl_device_report *device,
                             const struct pl_accumulation *found, enum pl_severity severity) {
    const char *first = pl_text(report->model, found->first_name),
               *last = pl_text(report->model, found->last_name);
    PL_AUTO_FREE char *peak = describe_peak(device);
    PL_AUTO_FREE char *span =
        first == last ? pl_format("%s", first) : pl_format("%s to %s", first, last);
    int64_t each = (found->to_bytes - found->from_bytes) / (int64_t)(found->count - 1);
    uint64_t over =
        device->limit_bytes ? pl_excess(device->peak.breakdown.bytes, device->limit_bytes) : 0;
    PL_AUTO_FREE char *fit =
        over && (int64_t)over < found->share_bytes
            ? pl_format(" To fit the limit, what they keep must be at least %.2f times smaller.",
                        ceil(100.0 * (double)found->share_bytes /
                             (double)(found->share_bytes - (int64_t)over)) /
                            100)
            : pl_format("%s", "");
    pl_findings_add(
        report, severity, pl_format("Memory accumulates over %s", span),
        pl_format("Over %" PRIu64 " repeats it grows from %s to %s, about %s each time. %s",
                  found->count, SIZE(found->from_bytes), SIZE(found->to_bytes), SIZE(each), peak),
        pl_format("Smaller chunks will not help while all of them are kept. Stream the results "
                  "out, and release each chunk before the next.%s",
                  fit));
}

static void add_stage(struct pl_report *report, const struct pl_device_report *device,
                      const struct pl_stage_verdict *verdict) {
    PL_AUTO_FREE char *peak = describe_peak(device);
    pl_findings_add(
        report, device->severity,
        pl_format("Stage %s is too large by itself", pl_text(report->model, verdict->name)),
        pl_format("It adds %s to the %s held before it. %s", SIZE(verdict->share_bytes),
                  SIZE(verdict->base_bytes), peak),
        advise_shrinking(device, (uint64_t)verdict->share_bytes));
}

static void add_whole(struct pl_report *report, const struct pl_device_report *device) {
    const struct pl_breakdown *held = &device->peak.breakdown;
    PL_AUTO_FREE char *peak = describe_peak(device);
    bool has_culprit = held->sites && held->sites->resident_bytes >= held->bytes / 4;
    PL_AUTO_FREE char *place =
        has_culprit ? pl_label_place(report->model, held->sites->frame) : NULL;
    const char *state = !device->limit_bytes                ? "is very large"
                        : held->bytes > device->limit_bytes ? "is over the limit"
                                                            : "is close to the limit";
    pl_findings_add(
        report, device->severity, pl_format("The peak on %s %s", device->name, state),
        has_culprit
            ? pl_format("%s %s of it came from %s.", peak, SIZE(held->sites->resident_bytes), place)
            : pl_format("%s", peak),
        advise_shrinking(device, has_culprit ? held->sites->resident_bytes : held->bytes));
}

void pl_find_excess(struct pl_report *report) {
    // A job that ran out never showed how much it wanted, and has its own finding.
    bool ran_out = report->findings && report->findings->severity == PL_CRITICAL;
    size_t found = 0;
    PL_EACH (device, report->devices) {
        bool is_tight = device->severity > PL_MODERATE;
        uint64_t peak = device->peak.breakdown.bytes;
        struct pl_stage_verdict verdict = pl_stages_judge(
            report->model, device->row, (int64_t)pl_max(peak / (is_tight ? 10 : 4), 16 * PL_MIB));
        bool piles_up =
            verdict.accumulation.count && verdict.accumulation.share_bytes >= verdict.share_bytes;
        if (is_tight && !piles_up && found++ < PL_MOST_OF_A_KIND) {
            if (verdict.name && (uint64_t)verdict.share_bytes >= peak / 10)
                add_stage(report, device, &verdict);
            else if (!ran_out) add_whole(report, device);
        }
        if (verdict.accumulation.count)
            add_accumulation(report, device, &verdict.accumulation,
                             piles_up ? device->severity : PL_MODERATE);
    }
}
