// ONNX Runtime's memory profile. It looks like a trace, but `pid` numbers a memory map, `tid` is an
// execution step, and a span is a tensor's offset and size.
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "read/trace/trace.h"

static void hold_tensors(struct pl_trace *trace, const struct pl_plan_row *row) {
    struct pl_model *model = trace->model;
    uint32_t account = model->devices[row->device].imported.account;
    const struct pl_lane *lane = pl_trace_find_lane(trace, row->training_step, row->execution_step);
    pl_replay_state_peak(model, row->device, row->total_bytes);
    if (!lane) return;
    PL_EACH (span, lane->spans[PL_OPERATOR_LAYER]) {
        uint64_t bytes = (uint64_t)(span->duration_ns / PL_US);
        pl_replay_hold(model, account, pl_model_label(model, 0, model->work[span->work].name),
                       &(struct pl_tally){bytes, 1, .exact_resident = bytes});
    }
    model->accounts[account].footprint[PL_NOW].known_per_million = 1000000; // The rest is holes.
}

struct pl_error *pl_trace_lay_out_plan(struct pl_trace *trace) {
    struct pl_model *model = trace->model;
    int64_t wanted = trace->reading->options.training_step;
    PL_AUTO_MAP struct pl_map on_host = {0};
    PL_EACH (process, trace->process_names)
        pl_map_put(&on_host, (uint64_t)process->pid,
                   pl_text_starts(pl_text(model, process->name), "device_0_"));
    size_t kept = 0;
    const struct pl_plan_row *peaks[PL_SIDE_COUNT] = {0};
    PL_EACH (row, model->plan) {
        if (row->total_bytes < 0 || (wanted != PL_NONE && row->training_step != wanted)) continue;
        enum pl_side side =
            pl_map_get(&on_host, (uint64_t)row->training_step) == 1 ? PL_HOST : PL_GPU;
        row->device = pl_replay_device(model, side == PL_HOST ? "cpu" : "cuda:0");
        if (row->device == PL_ABSENT) continue;
        model->plan[kept] = *row;
        if (!peaks[side] || row->total_bytes > peaks[side]->total_bytes)
            peaks[side] = &model->plan[kept];
        kept++;
    }
    PL_TRUNCATE(model->plan, kept);
    if (!kept && wanted != PL_NONE)
        return pl_error_hint(pl_error_create("it has no training step %" PRId64, wanted),
                             "the report without --step lists them");
    for (size_t side = 0; side < PL_SIDE_COUNT; side++)
        if (peaks[side]) hold_tensors(trace, peaks[side]);
    PL_CLEAR(model->work);
    PL_CLEAR(model->gpus);
    PL_CLEAR(model->refusals);
    model->import.is_untimed = true;
    return NULL;
}
