// Memory that does no work: copies in forked workers, fragmentation, leaks and slack.
#include "analyze/findings.h"
#include "analyze/labels.h"
#include "base/clock.h"
#include "base/units.h"

static void find_copies(struct pl_report *report, const struct pl_device_report *device) {
    const struct pl_breakdown *peak = &device->peak.breakdown;
    const struct pl_site *worst = peak->sites;
    uint64_t bytes = 0;
    PL_EACH (site, peak->sites) {
        bytes += site->cow_bytes;
        if (site->cow_bytes > worst->cow_bytes) worst = site;
    }
    if (!worst || bytes < pl_max(peak->bytes / 5, 32 * PL_MIB)) return;
    PL_AUTO_FREE char *place = pl_label_place(report->model, worst->frame);
    pl_findings_add(
        report, PL_MODERATE,
        pl_format("Forked workers copied %s of their parent's memory", pl_size_text(bytes).text),
        pl_format("%s of the copies are of blocks from %s.", pl_size_text(worst->cow_bytes).text,
                  place),
        pl_format("Reading a Python object writes its reference count. Keep data that workers "
                  "share in arrays or tensors, and do not write to it."));
}

static bool find_fragmentation(struct pl_report *report, const struct pl_device_report *device) {
    if (device->reserved_peak_bytes <= 0) return false;
    uint64_t reserved = (uint64_t)device->reserved_peak_bytes, peak = device->peak.breakdown.bytes;
    if (pl_excess(reserved, peak) < pl_max(peak / 2, 256 * PL_MIB)) return false;
    bool is_tight = device->limit_bytes && reserved >= pl_near_limit(device->limit_bytes);
    pl_findings_add(
        report, is_tight ? PL_HIGH : PL_MODERATE,
        pl_format("Fragmentation on %s: far more is reserved than allocated", device->name),
        pl_format("The allocator reserved %s, but at most %s was allocated at once; %s stayed in "
                  "free blocks.",
                  pl_size_text(reserved).text, pl_size_text(peak).text,
                  pl_size_text(reserved - peak).text),
        pl_format(PL_FRAGMENTATION_ADVICE));
    return true;
}

static bool find_slack(struct pl_report *report, const struct pl_device_report *device) {
    const struct pl_breakdown *peak = &device->peak.breakdown;
    uint64_t bytes = peak->remainders[PL_ALLOCATOR_SLACK];
    if (report->model->import.is_imported || bytes < pl_max(peak->bytes / 5 * 2, 512 * PL_MIB))
        return false;
    pl_findings_add(
        report, PL_MODERATE,
        pl_format("The allocator kept %s of freed memory", pl_size_text(bytes).text),
        pl_format("That slack is %.0f%% of the peak on %s. Blocks that stay, even small ones, keep "
                  "the free space between them from going back to the system.",
                  100.0 * (double)bytes / (double)peak->bytes, device->name),
        pl_format("%s MALLOC_MMAP_THRESHOLD_=65536 makes glibc return larger blocks as they are "
                  "freed, at some cost in time.",
                  report->leaks ? "Fix the leaks first. If it remains,"
                                : "Keep fewer small objects from each step. Or"));
    return true;
}

static char *describe_leak(const struct pl_model *model, const struct pl_leak_report *found) {
    PL_AUTO_FREE char *rate =
        found->leak.bytes_per_s < 0
            ? pl_format("an unknown rate")
            : pl_format("%s a second", pl_size_text((uint64_t)found->leak.bytes_per_s).text);
    if (!found->device)
        return pl_format("%s judged that it leaks, at %s.", pl_text(model, found->leak.judge),
                         rate);
    PL_AUTO_FREE char *per_step =
        pl_format(found->step ? ", or %s for each %s" : "",
                  pl_size_text((uint64_t)found->bytes_per_step).text, pl_text(model, found->step));
    PL_AUTO_FREE char *pace =
        found->device_bytes_per_s == found->leak.bytes_per_s
            ? pl_format("At that rate")
            : pl_format("Growing by %s a second in all,",
                        pl_size_text((uint64_t)found->device_bytes_per_s).text);
    PL_AUTO_FREE char *forecast = pl_format(
        found->until_limit_ns > 0 ? " %s the job would reach its %s limit in another %s." : "",
        pace, pl_size_text(found->device->limit_bytes).text,
        pl_duration_text(pl_higher(found->until_limit_ns, 0)).text);
    return pl_format("It grew by %s on %s over %s%s: %s%s.%s",
                     pl_size_text((uint64_t)found->growth_bytes).text, found->device->name,
                     pl_duration_text(found->span_ns).text,
                     found->ended_with_loop ? ", for as long as the job's main loop ran"
                                            : " and kept it to the end",
                     rate, per_step, forecast);
}

static const char *advice_on(enum pl_activity activity) {
    switch (activity) {
    case PL_RUNNING_A_MODEL:
        return "That line makes the tensors; a later one may be what keeps them. A stored loss or "
               "output keeps its whole autograd graph: store .item() or .detach(), and evaluate "
               "under torch.no_grad().";
    case PL_SENDING_TENSORS:
        return "These are tensors that another process sent, such as a DataLoader's batches. Find "
               "what keeps them: a list of inputs or labels, or a stored autograd graph.";
    case PL_READING_DATA:
        return "That line reads data. If the job is not meant to keep it all, bound the list or "
               "cache that holds it, or read it a part at a time.";
    default:
        return "Find what keeps that line's objects alive, such as a list or a cache that only "
               "grows.";
    }
}

// A slight one is listed among the leaks, but is no alarm.
static bool matters(const struct pl_leak_report *found) {
    if (!found->device) return true;
    bool is_soon =
        found->until_limit_ns != PL_NONE && found->until_limit_ns < PL_SECOND * 3600 * 24;
    return (uint64_t)found->growth_bytes >=
           pl_max(is_soon ? 0 : found->device->peak.breakdown.bytes / 20, 8 * PL_MIB);
}

static void find_leaks(struct pl_report *report) {
    size_t count = 0;
    PL_EACH (found, report->leaks) {
        if (!matters(found) || count++ >= PL_MOST_OF_A_KIND) continue;
        PL_AUTO_FREE char *place = pl_label_place(report->model, found->leak.frame);
        pl_findings_add(report, PL_MODERATE, pl_format("%s may be leaking", place),
                        describe_leak(report->model, found),
                        pl_format("%s", advice_on(found->activity)));
    }
}

void pl_find_waste(struct pl_report *report) {
    size_t fragmented = 0;
    PL_EACH (device, report->devices) {
        find_copies(report, device);
        if (fragmented < PL_MOST_OF_A_KIND) fragmented += find_fragmentation(report, device);
    }
    find_leaks(report);
    size_t slack = 0;
    PL_EACH (device, report->devices) {
        if (slack < PL_MOST_OF_A_KIND) slack += find_slack(report, device);
    }
}
