// The parts of the report's JSON that say when memory grew.
#include "render/json_parts.h"

static const char *device_name(const struct pl_json_page *page, uint32_t device) {
    return pl_text(page->model, page->model->devices[device].name);
}

static void write_site(struct pl_json_page *page, uint32_t frame) {
    if (!frame) return;
    pl_json_object(&page->json, "site");
    pl_json_place(page, frame);
    pl_json_end_object(&page->json);
}

void pl_json_spikes(struct pl_json_page *page) {
    struct pl_json *json = &page->json;
    PL_EACH (spike, page->report->diagnosis.spikes) {
        const struct pl_rise *rise = spike->rise;
        pl_json_row(page);
        pl_json_string(json, "device", device_name(page, rise->device));
        pl_json_moment(page, rise->time_ns);
        pl_json_count(json, "growth_bytes", rise->growth_bytes);
        pl_json_object(json, "bytes");
        pl_json_count(json, device_name(page, rise->device), rise->bytes);
        if (rise->other_name)
            pl_json_count(json, pl_text(page->model, rise->other_name), rise->other_bytes);
        pl_json_end_object(json);
        pl_json_text(page, "checkpoint", rise->checkpoint);
        write_site(page, spike->frame);
        pl_json_end_object(json);
    }
}

void pl_json_spike_places(struct pl_json_page *page) {
    PL_EACH (place, page->report->diagnosis.places) {
        pl_json_row(page);
        pl_json_text(page, "checkpoint", place->checkpoint);
        write_site(page, place->frame);
        pl_json_count(&page->json, "count", place->count);
        pl_json_count(&page->json, "growth_bytes", place->growth_bytes);
        pl_json_end_object(&page->json);
    }
}

void pl_json_checkpoints(struct pl_json_page *page) {
    struct pl_json *json = &page->json;
    PL_EACH (checkpoint, page->report->diagnosis.checkpoints) {
        const struct pl_mark *mark = *checkpoint;
        pl_json_row(page);
        pl_json_text(page, "name", mark->name);
        pl_json_moment(page, mark->time_ns);
        pl_json_object(json, "bytes");
        for (const struct pl_mark_level *level = mark->levels; level < mark->levels + PL_SIDE_COUNT;
             level++)
            if (level->device != PL_ABSENT)
                pl_json_figure(json, device_name(page, level->device), level->bytes);
        pl_json_end_object(json);
        pl_json_end_object(json);
    }
}

void pl_json_jumps(struct pl_json_page *page) {
    PL_EACH (jump, page->report->diagnosis.jumps) {
        pl_json_row(page);
        pl_json_text(page, "from", jump->from->name);
        pl_json_text(page, "to", jump->to->name);
        pl_json_string(&page->json, "device", device_name(page, jump->device));
        pl_json_moment(page, jump->to->time_ns);
        pl_json_figure(&page->json, "growth_bytes", jump->growth_bytes);
        pl_json_end_object(&page->json);
    }
}
