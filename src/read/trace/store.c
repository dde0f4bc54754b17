// Files each record, in the order of the trace, where the analysis that needs it will look.
#include <inttypes.h>

#include "read/trace/trace.h"

// The key under which a lane is, or would be, in the index.
static uint64_t lane_key(const struct pl_trace *trace, int64_t pid, int64_t tid, uint32_t *row) {
    uint64_t key = pl_mix(pl_mix(0, (uint64_t)pid), (uint64_t)tid);
    while ((*row = pl_map_get(&trace->lane_index, key)) < arrlenu(trace->lanes) &&
           (trace->lanes[*row].pid != pid || trace->lanes[*row].tid != tid))
        key++;
    return key;
}

struct pl_lane *pl_trace_find_lane(const struct pl_trace *trace, int64_t pid, int64_t tid) {
    uint32_t row;
    lane_key(trace, pid, tid, &row);
    return row == PL_ABSENT ? NULL : &trace->lanes[row];
}

static struct pl_lane *lane_of(struct pl_trace *trace, const struct pl_record *record) {
    uint32_t row = trace->last_lane;
    if (trace->lanes && trace->lanes[row].pid == record->pid &&
        trace->lanes[row].tid == record->tid)
        return &trace->lanes[row];
    uint64_t key = lane_key(trace, record->pid, record->tid, &row);
    if (row >= arrlenu(trace->lanes)) {
        pl_map_put(&trace->lane_index, key, row = (uint32_t)arrlen(trace->lanes));
        arrput(trace->lanes, ((struct pl_lane){record->pid, record->tid}));
    }
    return &trace->lanes[trace->last_lane = row];
}

static uint32_t work_of(struct pl_trace *trace, uint32_t name, enum pl_work_kind kind) {
    size_t place = (size_t)name * PL_WORK_KIND_COUNT + kind;
    PL_EXTEND(trace->work_rows, place + 1);
    if (!trace->work_rows[place])
        trace->work_rows[place] = pl_model_work(trace->model, name, kind) + 1;
    return trace->work_rows[place] - 1;
}

void pl_trace_add_span(struct pl_trace *trace, const struct pl_record *record,
                       enum pl_work_kind kind) {
    if (trace->reading->options.steps_only || record->duration_ns < 0) return;
    struct pl_span span = {record->start_ns, record->duration_ns,
                           work_of(trace, record->name, kind), record->detail};
    struct pl_span **spans =
        &lane_of(trace, record)
             ->spans[kind == PL_PYTHON_CALL ? PL_PYTHON_LAYER : PL_OPERATOR_LAYER];
    arrput(*spans, span);
}

static uint32_t gpu_of(struct pl_trace *trace, int64_t pid) {
    uint32_t row = pl_map_get(&trace->gpu_index, (uint64_t)pid);
    if (row != PL_ABSENT) return row;
    row = (uint32_t)arrlen(trace->model->gpus);
    PL_AUTO_FREE char *name =
        pid < 0 ? pl_format("gpu#%" PRIu32, row) : pl_format("cuda:%" PRId64, pid);
    pthread_mutex_lock(&trace->texts_lock);
    arrput(trace->model->gpus, (struct pl_gpu){pl_model_text(trace->model, name)});
    pthread_mutex_unlock(&trace->texts_lock);
    pl_map_put(&trace->gpu_index, (uint64_t)pid, row);
    return row;
}

static void add_gpu_span(struct pl_trace *trace, const struct pl_record *record) {
    struct pl_gpu_span span = {record->start_ns, record->duration_ns, record->correlation,
                               gpu_of(trace, record->pid), PL_ABSENT};
    if (record->kind == PL_KERNEL) span.work = work_of(trace, record->name, PL_KERNEL);
    arrput(trace->gpu_spans, span);
}

static uint32_t device_of(struct pl_trace *trace, int32_t type, int32_t number) {
    if (type == PL_HIP_TYPE) type = PL_CUDA_TYPE;
    uint64_t key = pl_pair((uint32_t)type, type <= PL_CPU_TYPE ? 0 : (uint32_t)number);
    uint32_t row = pl_map_get(&trace->device_index, key);
    if (row != PL_ABSENT) return row;
    PL_AUTO_FREE char *name = type <= PL_CPU_TYPE ? pl_format(type ? "total" : "cpu")
                              : type == PL_CUDA_TYPE
                                  ? pl_format("cuda:%" PRId32, number)
                                  : pl_format("type%" PRId32 ":%" PRId32, type, number);
    pthread_mutex_lock(&trace->texts_lock);
    row = pl_replay_device(trace->model, name);
    pthread_mutex_unlock(&trace->texts_lock);
    if (row != PL_ABSENT) pl_map_put(&trace->device_index, key, row);
    return row;
}

// Until stacks are worked out, a change has its lane in their place.
static void add_change(struct pl_trace *trace, const struct pl_record *record) {
    struct pl_model *model = trace->model;
    uint32_t device = device_of(trace, record->memory.device_type, record->memory.device_number);
    if (device == PL_ABSENT) return;
    struct pl_imported_device *imported = &model->devices[device].imported;
    struct pl_change change = {
        .time_ns = record->start_ns,
        .bytes = record->memory.bytes == PL_NONE ? 0 : record->memory.bytes,
        .level = record->memory.allocated,
        .address = record->memory.address == PL_NONE ? 0 : (uint64_t)record->memory.address,
        .stack = (uint32_t)(lane_of(trace, record) - trace->lanes),
        .device = (uint16_t)device,
        .kind = PL_BLOCK};
    if (record->memory.reserved > 0 && record->memory.reserved > imported->reserved_peak_bytes)
        imported->reserved_peak_bytes = record->memory.reserved;
    if (record->kind == PL_RECORD_OUT_OF_MEMORY) {
        if (change.level != PL_NONE)
            pl_reading_level(trace->reading, device, change.time_ns, change.level);
        change.kind = PL_REFUSAL;
        change.address = arrlenu(model->refusals);
        arrput(model->refusals,
               ((struct pl_refusal){.account = imported->account,
                                    .bytes = (uint64_t)(change.bytes > 0 ? change.bytes : 0),
                                    .count = 1,
                                    .reserved_bytes = record->memory.reserved,
                                    .free_bytes = PL_NONE}));
    } else trace->lacks_totals |= change.level == PL_NONE;
    arrput(trace->reading->changes, change);
}

static void end_span(struct pl_trace *trace, const struct pl_record *end) {
    struct pl_lane *lane = lane_of(trace, end);
    if (!arrlen(lane->begun)) return;
    struct pl_record record = arrpop(lane->begun);
    record.kind = record.family == PL_NO_STEP ? record.inner_kind : PL_RECORD_STEP;
    record.duration_ns = end->start_ns - record.start_ns;
    if (record.kind <= PL_RECORD_STEP) pl_trace_store(trace, &record);
}

static void cover(struct pl_trace *trace, int64_t start_ns, int64_t duration_ns) {
    int64_t end_ns = start_ns + (duration_ns > 0 ? duration_ns : 0);
    if (start_ns < trace->first_ns) trace->first_ns = start_ns;
    if (end_ns > trace->last_ns) trace->last_ns = end_ns;
}

void pl_trace_store(struct pl_trace *trace, const struct pl_record *record) {
    if (record->kind == PL_RECORD_PROCESS_NAME) {
        arrput(trace->process_names, ((struct pl_process_name){record->pid, record->name}));
        return;
    }
    if (record->kind == PL_RECORD_PLAN_ROW) {
        arrput(trace->model->plan,
               ((struct pl_plan_row){0, record->pid, record->tid, record->plan.total_bytes,
                                     record->plan.used_bytes, record->plan.free_bytes}));
        return;
    }
    if (record->start_ns == PL_NONE || (record->kind < PL_RECORD_STEP && record->duration_ns < 0)) {
        trace->untimed_events++;
        return;
    }
    cover(trace, record->start_ns, record->kind <= PL_RECORD_STEP ? record->duration_ns : 0);
    switch (record->kind) {
    case PL_KERNEL:
    case PL_RECORD_COPY: add_gpu_span(trace, record); break;
    case PL_RECORD_STEP: arrput(trace->steps, *record); break;
    case PL_RECORD_MEMORY:
    case PL_RECORD_OUT_OF_MEMORY: add_change(trace, record); break;
    case PL_RECORD_BEGIN: {
        struct pl_lane *lane = lane_of(trace, record);
        arrput(lane->begun, *record);
        break;
    }
    case PL_RECORD_END: end_span(trace, record); break;
    default:
        if (record->correlation != PL_NONE)
            arrput(trace->launches,
                   ((struct pl_launch_call){record->correlation,
                                            record->start_ns,
                                            {(uint32_t)record->pid, (uint32_t)record->tid}}));
        pl_trace_add_span(trace, record, record->kind);
    }
}

void pl_trace_deinit(struct pl_trace *trace) {
    PL_EACH (lane, trace->lanes) {
        for (size_t layer = 0; layer < PL_LAYER_COUNT; layer++) arrfree(lane->spans[layer]);
        arrfree(lane->begun);
        arrfree(lane->changes);
    }
    void *arrays[] = {trace->lanes,     trace->work_rows, trace->steps,         trace->step_threads,
                      trace->gpu_spans, trace->launches,  trace->process_names, trace->capacities};
    for (size_t i = 0; i < PL_COUNT(arrays); i++) pl_array_drop(&arrays[i]);
    pl_map_deinit(&trace->lane_index);
    pl_map_deinit(&trace->gpu_index);
    pl_map_deinit(&trace->device_index);
}
