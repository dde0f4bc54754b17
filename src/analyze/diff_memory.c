// The tables of a diff that are in bytes, and how far each figure can be off.
#include <math.h>

#include "analyze/diff_parts.h"
#include "base/clock.h"
#include "base/units.h"

#define SAMPLE_BYTES (64.0 * PL_KIB)
#define SCALENE_SAMPLE_BYTES (10.0 * PL_MIB)

// Its blocks were sampled, and their pages counted by the kernel.
static bool is_sampled(const struct pl_report *report, uint32_t device) {
    return !report->model->import.is_imported && !report->run.is_tracked &&
           !report->model->devices[device].is_exact;
}

static bool is_scalenes(const struct pl_report *report) {
    return !strcmp(report->model->inputs->format, "scalene");
}

// An allocator's own count is exact. What the kernel counts differs a little from run to run.
static double level_error(const struct pl_report *report, uint32_t device, int64_t bytes) {
    if (is_scalenes(report)) return SCALENE_SAMPLE_BYTES;
    bool is_resident =
        report->model->import.is_rss_log || !strcmp(report->model->inputs->format, "mprof");
    return is_sampled(report, device) || (is_resident && !pl_device_is_gpu(report->model, device))
               ? (double)PL_MIB + (double)bytes / 500
               : 0;
}

static void enter_holders(struct pl_comparison *comparison, struct pl_entry entry,
                          const struct pl_device_report *device, struct pl_picture picture) {
    const struct pl_report *report = comparison->reports[entry.version];
    double rest_error = level_error(report, device->row, picture.bytes);
    int64_t rest_bytes = picture.bytes;
    const uint64_t *remainders = picture.holders->remainders;
    uint64_t unplaced_bytes = remainders[PL_ALLOCATOR_SLACK] + remainders[PL_UNKNOWN];
    entry.table = PL_DIFF_HELD;
    PL_EACH (site, picture.holders->sites) {
        if (!site->resident_bytes) continue;
        entry.frame = site->frame;
        entry.value = (int64_t)site->resident_bytes;
        entry.error = (double)(site->error_bytes + pl_min(site->doubtful_bytes, unplaced_bytes));
        // Samples come whole, and the pages of a new block are a guess until they are measured.
        if (is_sampled(report, device->row))
            entry.error +=
                (double)PL_MIB + (double)site->resident_bytes / (site->estimated ? 50 : 500);
        pl_comparison_enter(comparison, entry);
        rest_bytes -= entry.value;
        rest_error = hypot(rest_error, entry.error);
    }
    if (rest_bytes > 0)
        pl_comparison_enter(comparison, (struct pl_entry){PL_DIFF_HELD, entry.version, entry.device,
                                                          "[in no line]", .value = rest_bytes,
                                                          .error = rest_error});
}

static enum pl_side kind_of(const struct pl_report *report, const struct pl_device_report *device) {
    return pl_device_is_gpu(report->model, device->row) ? PL_GPU : PL_HOST;
}

struct pl_device_index pl_device_index_make(const struct pl_report *report) {
    struct pl_device_index index = {0};
    PL_EACH (device, report->devices) {
        if (pl_map_get(&index.by_name, pl_string_hash(device->name)) == PL_ABSENT)
            pl_map_put(&index.by_name, pl_string_hash(device->name),
                       (uint32_t)(device - report->devices));
        index.of_kind[kind_of(report, device)]++;
        index.last_of_kind[kind_of(report, device)] = device;
    }
    return index;
}

// Devices go by name, but two runs that each used one GPU compare whichever it was. "total" is any.
static const struct pl_device_report *find_partner(const struct pl_comparison *comparison,
                                                   enum pl_version version,
                                                   const struct pl_device_report *device) {
    const struct pl_report *own = comparison->reports[version],
                           *other = comparison->reports[!version];
    const struct pl_device_index *others = &comparison->devices[!version];
    uint32_t namesake = pl_map_get(&others->by_name, pl_string_hash(device->name));
    if (namesake != PL_ABSENT) return &other->devices[namesake];
    enum pl_side kind = kind_of(own, device);
    if (comparison->devices[version].of_kind[kind] == 1 && others->of_kind[kind] == 1)
        return others->last_of_kind[kind];
    return arrlen(own->devices) == 1 && arrlen(other->devices) == 1 &&
                   (!strcmp(device->name, "total") || !strcmp(other->devices->name, "total"))
               ? other->devices
               : NULL;
}

// What a device is called in the diff: the later run's name for it.
static const char *common_name(const struct pl_comparison *comparison, enum pl_version version,
                               const struct pl_device_report *device) {
    const struct pl_device_report *later =
        version == PL_AFTER ? NULL : find_partner(comparison, PL_BEFORE, device);
    return (later ? later : device)->name;
}

static void note_lag(struct pl_comparison *comparison, enum pl_version version,
                     struct pl_picture picture) {
    struct pl_instant instant = comparison->diff->sides[version].instant;
    int64_t usual_ns = instant.kind == PL_INSTANT_END ? instant.time_ns / 20 : PL_MS;
    if (instant.time_ns != PL_NONE && picture.time_ns != PL_NONE &&
        instant.time_ns - picture.time_ns > usual_ns)
        pl_notices_add(&comparison->diff->notices,
                       pl_format("\"%s\" is shown as it was last saved, %s earlier", instant.name,
                                 pl_duration_text(instant.time_ns - picture.time_ns).text));
}

// Either device may be NULL, in a run that did not use it.
static void compare_device(struct pl_comparison *comparison, const struct pl_device_report *before,
                           const struct pl_device_report *after) {
    const struct pl_device_report *devices[] = {before, after};
    const char *name = (after ? after : before)->name;
    struct pl_picture pictures[PL_VERSION_COUNT];
    bool has_holders = true;
    PL_EACH_VERSION (version) {
        const struct pl_diff_side *side = &comparison->diff->sides[version];
        if (!devices[version]) continue;
        pictures[version] =
            pl_picture_at(comparison->reports[version], devices[version], side->instant);
        if (pictures[version].bytes == PL_NONE) {
            pl_notices_add(&comparison->diff->notices,
                           pl_format("%s does not say what %s held then", side->name, name));
            return;
        }
        has_holders &= pictures[version].holders != NULL;
    }
    PL_EACH_VERSION (version) {
        if (!devices[version]) continue;
        struct pl_picture picture = pictures[version];
        note_lag(comparison, version, picture);
        pl_comparison_enter(
            comparison,
            (struct pl_entry){PL_DIFF_DEVICES, version, .name = name, .value = picture.bytes,
                              .error = level_error(comparison->reports[version],
                                                   devices[version]->row, picture.bytes)});
        if (has_holders)
            enter_holders(comparison, (struct pl_entry){.version = version, .device = name},
                          devices[version], picture);
        else if (picture.holders || devices[version]->has_holders)
            pl_notices_add(&comparison->diff->notices,
                           pl_format("the lines that held %s are not known on both sides", name));
    }
}

// That a device is missing means that it was not used only if the other input would have shown it.
static void compare_lone_device(struct pl_comparison *comparison, enum pl_version version,
                                const struct pl_device_report *device) {
    const struct pl_report *own = comparison->reports[version],
                           *other = comparison->reports[!version];
    if (other->devices && !strcmp(own->model->inputs->format, other->model->inputs->format))
        compare_device(comparison, version == PL_BEFORE ? device : NULL,
                       version == PL_AFTER ? device : NULL);
    else
        pl_notices_add(&comparison->diff->notices,
                       pl_format("only %s has figures for %s",
                                 comparison->diff->sides[version].name, device->name));
}

void pl_compare_levels(struct pl_comparison *comparison) {
    PL_EACH_VERSION (version) {
        const struct pl_report *own = comparison->reports[version];
        PL_EACH (device, own->devices) {
            const struct pl_device_report *partner = find_partner(comparison, version, device);
            if (!partner) compare_lone_device(comparison, version, device);
            else if (version == PL_BEFORE) compare_device(comparison, device, partner);
        }
    }
}

// Sampling grows coarser in a busy thread, and the errors of the peak's lines show by how much.
static double widest_gap(const struct pl_report *report) {
    double gap_bytes = SAMPLE_BYTES;
    if (!report->devices) return gap_bytes;
    PL_EACH (site, report->devices->peak.breakdown.sites)
        gap_bytes =
            fmax(gap_bytes, pow((double)site->error_bytes / 3, 2) / (double)pl_max(site->bytes, 1));
    return gap_bytes;
}

static double line_error(const struct pl_report *report, const struct pl_line *line, int64_t bytes,
                         double gap_bytes) {
    if (is_scalenes(report)) return SCALENE_SAMPLE_BYTES + (double)bytes / 20;
    if (report->model->import.is_imported || report->run.is_tracked) return 0;
    double blocks = (double)pl_higher(line->figures[PL_LINE_ALLOCATIONS], 1);
    return 3 * sqrt(gap_bytes * fmin((double)bytes, blocks * SAMPLE_BYTES)) + (double)PL_MIB +
           (double)bytes / 20;
}

static void compare_lines(struct pl_comparison *comparison, enum pl_diff_table table,
                          enum pl_line_figure figure) {
    PL_EACH_VERSION (version) {
        if (comparison->reports[version]->profile.total.figures[figure] == PL_NONE) return;
    }
    PL_EACH_VERSION (version) {
        const struct pl_report *report = comparison->reports[version];
        double gap_bytes = widest_gap(report);
        PL_EACH (line, report->profile.rows[PL_SCOPE_LINE]) {
            int64_t bytes = line->figures[figure];
            if (bytes > 0)
                pl_comparison_enter(
                    comparison, (struct pl_entry){
                                    table, version, figure == PL_LINE_GPU_PEAK_BYTES ? "GPU" : NULL,
                                    .frame = line->frame, .value = bytes,
                                    .error = line_error(report, line, bytes, gap_bytes)});
        }
    }
}

// A rate follows the machine's speed.
static void compare_leaks(struct pl_comparison *comparison) {
    if (strcmp(comparison->reports[PL_BEFORE]->model->inputs->format,
               comparison->reports[PL_AFTER]->model->inputs->format) != 0)
        return;
    PL_EACH_VERSION (version) {
        PL_EACH (found, comparison->reports[version]->leaks)
            pl_comparison_enter(
                comparison,
                (struct pl_entry){PL_DIFF_LEAKS, version,
                                  found->device ? common_name(comparison, version, found->device)
                                                : NULL,
                                  .frame = found->leak.frame, .value = found->leak.bytes_per_s,
                                  .error = (double)found->leak.bytes_per_s / 5});
    }
}

// The highest level at each name, where both runs have that name.
static void enter_checkpoints(struct pl_comparison *comparison, enum pl_version version,
                              const struct pl_device_report *device) {
    const struct pl_report *report = comparison->reports[version],
                           *other = comparison->reports[!version];
    PL_AUTO_MAP struct pl_map index = {0};
    PL_AUTO_ARRAY struct pl_entry *entries = NULL;
    PL_EACH (mark, other->diagnosis.checkpoints) {
        const char *name = pl_text(other->model, (*mark)->name);
        uint64_t key = pl_string_hash(name);
        if (pl_map_get(&index, key) != PL_ABSENT) continue;
        pl_map_put(&index, key, (uint32_t)arrlen(entries));
        arrput(entries, ((struct pl_entry){PL_DIFF_CHECKPOINTS, version,
                                           common_name(comparison, version, device), name,
                                           .value = PL_NONE}));
    }
    PL_EACH (mark, report->diagnosis.checkpoints) {
        const char *name = pl_text(report->model, (*mark)->name);
        uint32_t row = pl_map_get(&index, pl_string_hash(name));
        for (size_t side = 0; row < arrlenu(entries) && side < PL_SIDE_COUNT; side++)
            if ((*mark)->levels[side].device == device->row)
                entries[row].value = pl_higher(entries[row].value, (*mark)->levels[side].bytes);
    }
    PL_EACH (entry, entries) {
        if (entry->value == PL_NONE) continue;
        entry->error = level_error(report, device->row, entry->value);
        pl_comparison_enter(comparison, *entry);
    }
}

void pl_compare_memory(struct pl_comparison *comparison) {
    compare_lines(comparison, PL_DIFF_LINE_PEAKS, PL_LINE_PEAK_BYTES);
    compare_lines(comparison, PL_DIFF_LINE_PEAKS, PL_LINE_GPU_PEAK_BYTES);
    compare_lines(comparison, PL_DIFF_ALLOCATED, PL_LINE_ALLOCATED_BYTES);
    compare_leaks(comparison);
    PL_EACH_VERSION (version) {
        const struct pl_report *report = comparison->reports[version],
                               *other = comparison->reports[!version];
        PL_AUTO_MAP struct pl_map marked = {0};
        PL_EACH (mark, report->diagnosis.checkpoints) {
            for (size_t side = 0; side < PL_SIDE_COUNT; side++)
                pl_map_put(&marked, (*mark)->levels[side].device, 0);
        }
        PL_EACH (device, report->devices) {
            if (pl_map_get(&marked, device->row) != PL_ABSENT &&
                find_partner(comparison, version, device))
                enter_checkpoints(comparison, version, device);
        }
        if (!other->rankings.subtotals[PL_BY_TAG]) continue;
        PL_EACH (tag, report->rankings.subtotals[PL_BY_TAG])
            pl_comparison_enter(
                comparison,
                (struct pl_entry){PL_DIFF_TAGS, version, .name = pl_text(report->model, tag->name),
                                  .value = tag->has_peaks ? tag->at_peak_bytes : tag->bytes});
    }
}
