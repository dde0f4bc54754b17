// A field's position in its list is part of the file format: add new ones at the end.
#include "capture/schema.h"

#define FIELD(member)                                                                              \
    { offsetof(ROW, member), sizeof(((ROW *)0)->member), false, 0 }
#define REFERENCE(member, table)                                                                   \
    { offsetof(ROW, member), sizeof(uint32_t), true, table }
#define TEXT(member) REFERENCE(member, PL_TEXTS)
#define PEAK FIELD(peak.bytes), FIELD(peak.time_ns), FIELD(peak.mark)

#define ROW struct pl_frame
static const struct pl_field frames[] = {TEXT(file),
                                         FIELD(line),
                                         TEXT(function),
                                         FIELD(flags),
                                         TEXT(module),
                                         FIELD(offset),
                                         REFERENCE(inlined_into, PL_FRAMES),
                                         FIELD(first_line),
                                         REFERENCE(definition, PL_FRAMES)};
#undef ROW

#define ROW struct pl_stack
static const struct pl_field stacks[] = {REFERENCE(caller, PL_STACKS), REFERENCE(frame, PL_FRAMES)};
#undef ROW

#define ROW struct pl_source
static const struct pl_field sources[] = {TEXT(file), TEXT(text)};
#undef ROW

#define ROW struct pl_run
static const struct pl_field runs[] = {TEXT(command),
                                       TEXT(host),
                                       TEXT(directory),
                                       FIELD(finished),
                                       FIELD(started_unix_ns),
                                       FIELD(duration_ns),
                                       FIELD(dropped_records),
                                       FIELD(worked_ns),
                                       FIELD(has_times),
                                       FIELD(lacks_timers),
                                       FIELD(cores),
                                       FIELD(is_tracked),
                                       FIELD(held_before_bytes),
                                       FIELD(most_added_bytes),
                                       TEXT(job),
                                       FIELD(world_size),
                                       FIELD(asked_to_end_ns),
                                       FIELD(unlisted_processes)};
#undef ROW

#define ROW struct pl_process
static const struct pl_field processes[] = {FIELD(pid),
                                            FIELD(parent_pid),
                                            TEXT(command),
                                            TEXT(unfollowed_because),
                                            FIELD(started_ns),
                                            FIELD(ended_ns),
                                            FIELD(outcome.kind),
                                            FIELD(outcome.code),
                                            FIELD(cpu_ns),
                                            FIELD(role),
                                            FIELD(rank),
                                            TEXT(exception.type),
                                            REFERENCE(exception.frame, PL_FRAMES),
                                            FIELD(exception.time_ns)};
#undef ROW

#define ROW struct pl_device
static const struct pl_field devices[] = {TEXT(name),
                                          TEXT(limit_source),
                                          FIELD(limit_bytes),
                                          FIELD(file_backed_bytes),
                                          FIELD(profiler_bytes),
                                          FIELD(held_bytes),
                                          PEAK,
                                          FIELD(is_exact),
                                          FIELD(imported.reserved_peak_bytes),
                                          FIELD(imported.utilization_sum),
                                          FIELD(imported.utilization_count)};
#undef ROW

#define ROW struct pl_account
#define FOOTPRINT(moment)                                                                          \
    FIELD(footprint[moment].private_bytes), FIELD(footprint[moment].shared_bytes),                 \
        FIELD(footprint[moment].static_bytes), FIELD(footprint[moment].stack_bytes),               \
        FIELD(footprint[moment].loose_bytes), FIELD(footprint[moment].known_per_million),          \
        FIELD(footprint[moment].file_backed_bytes), FIELD(footprint[moment].profiler_bytes)
static const struct pl_field accounts[] = {REFERENCE(process, PL_PROCESSES),
                                           REFERENCE(device, PL_DEVICES),
                                           FIELD(changed),
                                           FIELD(end_mark),
                                           FIELD(folded),
                                           PEAK,
                                           FOOTPRINT(PL_NOW),
                                           FOOTPRINT(PL_AT_JOB_PEAK),
                                           FOOTPRINT(PL_AT_OWN_PEAK),
                                           FOOTPRINT(PL_AT_END),
                                           FIELD(is_still)};
#undef ROW

#define ROW struct pl_holding
#define TALLY(moment)                                                                              \
    FIELD(tally[moment].bytes), FIELD(tally[moment].count), FIELD(tally[moment].variance_kib2),    \
        FIELD(tally[moment].exact_resident), FIELD(tally[moment].sampled_resident),                \
        FIELD(tally[moment].shared_resident), FIELD(tally[moment].copied),                         \
        FIELD(tally[moment].unmeasured[PL_FILLING]), FIELD(tally[moment].unmeasured[PL_FRESH]),    \
        FIELD(tally[moment].unmeasured[PL_DORMANT])
static const struct pl_field holdings[] = {REFERENCE(account, PL_ACCOUNTS),
                                           REFERENCE(stack, PL_STACKS),
                                           FIELD(changed),
                                           FIELD(allocated_bytes),
                                           FIELD(allocated_count),
                                           TALLY(PL_NOW),
                                           TALLY(PL_AT_JOB_PEAK),
                                           TALLY(PL_AT_OWN_PEAK),
                                           TALLY(PL_AT_END),
                                           FIELD(held.bytes),
                                           FIELD(held.peak_bytes),
                                           FIELD(held.timed_changes),
                                           FIELD(usage[PL_PYTHON_NS]),
                                           FIELD(usage[PL_NATIVE_NS]),
                                           FIELD(usage[PL_SYSTEM_NS]),
                                           FIELD(usage[PL_WAIT_NS]),
                                           FIELD(usage[PL_CORE_NS]),
                                           FIELD(usage[PL_COPIED_BYTES]),
                                           FIELD(usage[PL_OBJECT_BYTES]),
                                           FIELD(usage[PL_GPU_NS])};
#undef ROW

#define ROW struct pl_refusal
static const struct pl_field refusals[] = {REFERENCE(account, PL_ACCOUNTS),
                                           REFERENCE(stack, PL_STACKS),
                                           FIELD(bytes),
                                           FIELD(count),
                                           FIELD(time_ns),
                                           REFERENCE(holders, PL_ACCOUNTS),
                                           FIELD(recovered),
                                           FIELD(reserved_bytes),
                                           FIELD(free_bytes),
                                           FIELD(latest_bytes),
                                           FIELD(tensor_bytes),
                                           FIELD(other_bytes),
                                           FIELD(context_bytes)};
#undef ROW

#define ROW struct pl_notice
static const struct pl_field notices[] = {TEXT(text)};
#undef ROW

#define ROW struct pl_rise
static const struct pl_field rises[] = {REFERENCE(device, PL_DEVICES),
                                        REFERENCE(stack, PL_STACKS),
                                        FIELD(time_ns),
                                        FIELD(growth_bytes),
                                        FIELD(bytes),
                                        TEXT(checkpoint),
                                        TEXT(other_name),
                                        FIELD(other_bytes)};
#undef ROW

#define ROW struct pl_track
static const struct pl_field tracks[] = {
    REFERENCE(device, PL_DEVICES), REFERENCE(frame, PL_FRAMES), FIELD(scope),
    FIELD(latest.time_ns),         FIELD(latest.bytes),         FIELD(grew_ns)};
#undef ROW

#define ROW struct pl_extension
static const struct pl_field extensions[] = {TEXT(path)};
#undef ROW

#define ROW struct pl_mark
#define LEVEL(side)                                                                                \
    FIELD(levels[side].device), FIELD(levels[side].before_bytes), FIELD(levels[side].bytes),       \
        FIELD(levels[side].peak_bytes)
static const struct pl_field marks[] = {TEXT(name),      FIELD(step),    FIELD(time_ns),
                                        FIELD(left_out), LEVEL(PL_HOST), LEVEL(PL_GPU)};
#undef ROW

#define ROW struct pl_step
static const struct pl_field steps[] = {
    TEXT(name),      FIELD(phase),       FIELD(number),
    FIELD(start_ns), FIELD(duration_ns), FIELD(size),
    FIELD(gpu_ns),   FIELD(peak_bytes),  REFERENCE(process, PL_PROCESSES),
    FIELD(is_extra)};
#undef ROW

#define ROW struct pl_step_tally
static const struct pl_field left_out_steps[] = {FIELD(count), FIELD(timed_count), FIELD(total_ns),
                                                 FIELD(size), FIELD(sized_ns)};
#undef ROW

#define ROW struct pl_subtotal
static const struct pl_field subtotals[] = {TEXT(name), FIELD(bytes), FIELD(has_peaks),
                                            FIELD(at_peak_bytes), FIELD(most_bytes)};
#undef ROW

#define ROW struct pl_old_block
static const struct pl_field old_blocks[] = {TEXT(tag), TEXT(device), FIELD(bytes), FIELD(age_ns),
                                             REFERENCE(stack, PL_STACKS)};
#undef ROW

#define ROW struct pl_patterns
#define COMMON(place) FIELD(common[place].bytes), FIELD(common[place].count)
static const struct pl_field patterns[] = {
    FIELD(buckets[0]), FIELD(buckets[1]), FIELD(buckets[2]),   FIELD(buckets[3]),
    FIELD(buckets[4]), FIELD(buckets[5]), FIELD(buckets[6]),   COMMON(0),
    COMMON(1),         COMMON(2),         COMMON(3),           COMMON(4),
    COMMON(5),         COMMON(6),         COMMON(7),           COMMON(8),
    COMMON(9),         FIELD(mean_bytes), FIELD(median_bytes), FIELD(allocations),
    FIELD(frees)};
#undef ROW

#define ROW struct pl_card
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CARD_LEVEL(level)                                                                          \
    FIELD(level.time_ns), FIELD(level.tensor_bytes), FIELD(level.cached_bytes),                    \
        FIELD(level.other_bytes), FIELD(level.managed_bytes), FIELD(level.job_bytes),              \
        FIELD(level.used_bytes), FIELD(level.overhead_bytes)
// NOLINTEND(bugprone-macro-parentheses)
static const struct pl_field cards[] = {
    REFERENCE(device, PL_DEVICES), TEXT(uuid),     FIELD(number),       FIELD(is_timed),
    FIELD(tensor_peak_bytes),      FIELD(retries), CARD_LEVEL(fullest), CARD_LEVEL(latest)};
#undef ROW

#define ROW struct pl_curve
static const struct pl_field curves[] = {REFERENCE(device, PL_DEVICES), FIELD(kind)};
#undef ROW

#define ROWS(member) offsetof(struct pl_model, member), sizeof(*((struct pl_model *)0)->member)
#define TABLE(member, series_offset)                                                               \
    { ROWS(member), member, PL_COUNT(member), series_offset }

const struct pl_schema pl_schemas[PL_TABLE_COUNT] = {
    [PL_TEXTS] = {ROWS(texts), NULL, 0, 0},
    [PL_FRAMES] = TABLE(frames, 0),
    [PL_STACKS] = TABLE(stacks, 0),
    [PL_SOURCES] = TABLE(sources, 0),
    [PL_RUNS] = TABLE(runs, 0),
    [PL_PROCESSES] = TABLE(processes, 0),
    [PL_DEVICES] = TABLE(devices, offsetof(struct pl_device, timeline)),
    [PL_ACCOUNTS] = TABLE(accounts, offsetof(struct pl_account, timeline)),
    [PL_HOLDINGS] = TABLE(holdings, 0),
    [PL_REFUSALS] = TABLE(refusals, 0),
    [PL_NOTICES] = TABLE(notices, 0),
    [PL_RISES] = TABLE(rises, 0),
    [PL_TRACKS] = TABLE(tracks, offsetof(struct pl_track, history)),
    [PL_EXTENSIONS] = TABLE(extensions, 0),
    [PL_MARKS] = {ROWS(marks), marks, PL_COUNT(marks), .can_shrink = true},
    [PL_STEPS] = {ROWS(steps), steps, PL_COUNT(steps), .can_shrink = true},
    [PL_LEFT_OUT_STEPS] = TABLE(left_out_steps, 0),
    [PL_TAG_SUBTOTALS] = {ROWS(subtotals[PL_BY_TAG]), subtotals, PL_COUNT(subtotals)},
    [PL_DEVICE_SUBTOTALS] = {ROWS(subtotals[PL_BY_DEVICE]), subtotals, PL_COUNT(subtotals)},
    [PL_OLD_BLOCKS] = TABLE(old_blocks, 0),
    [PL_PATTERNS] = TABLE(patterns, 0),
    [PL_CARDS] = TABLE(cards, 0),
    [PL_CURVES] = TABLE(curves, offsetof(struct pl_curve, series)),
};

char *pl_schema_reach(const struct pl_schema *schema, struct pl_model *model, size_t index) {
    char **rows = pl_schema_rows(schema, model);
    size_t old_count = arrlenu(*rows), count = index + 1;
    if (count > old_count) {
        *rows = stbds_arrgrowf(*rows, schema->row_bytes, 0, count);
        memset(*rows + old_count * schema->row_bytes, 0, (count - old_count) * schema->row_bytes);
        stbds_header(*rows)->length = count;
    }
    return *rows + index * schema->row_bytes;
}
