// speedscope's JSON: a sampled profile for each measure.
#include "base/json_writer.h"
#include "render/exports.h"
#include "render/stack_speller.h"

static void write_frames(struct pl_json *json, const struct pl_stack_profile *profile) {
    const struct pl_model *names = profile->names;
    pl_json_object(json, "shared");
    pl_json_array(json, "frames");
    for (size_t row = 1; row < arrlenu(names->frames); row++) {
        pl_json_object(json, NULL);
        pl_json_string(json, "name", pl_text(names, profile->labels[row]));
        pl_json_known_string(json, "file", pl_text(names, names->frames[row].file));
        pl_json_known_count(json, "line", names->frames[row].line);
        pl_json_end_object(json);
    }
    pl_json_end_array(json);
    pl_json_end_object(json);
}

static void write_measure(struct pl_json *json, const struct pl_stack_profile *profile,
                          const struct pl_measure *measure, struct pl_stack_speller *speller) {
    static const char *const units[] = {
        [PL_UNIT_BYTES] = "bytes", [PL_UNIT_NANOSECONDS] = "nanoseconds", [PL_UNIT_COUNT] = "none"};
    pl_json_object(json, NULL);
    pl_json_string(json, "type", "sampled");
    pl_json_string(json, "name", measure->name);
    pl_json_string(json, "unit", units[measure->unit]);
    pl_json_count(json, "startValue", 0);
    pl_json_figure(json, "endValue", measure->total);
    pl_json_array(json, "samples");
    PL_EACH (weight, measure->weights) {
        pl_json_array(json, NULL);
        pl_stack_spell(speller, profile->samples[weight->sample].stack, json->out);
        pl_json_end_array(json);
    }
    pl_json_end_array(json);
    pl_json_array(json, "weights");
    PL_EACH (weight, measure->weights) pl_json_figure(json, NULL, weight->value);
    pl_json_end_array(json);
    pl_json_end_object(json);
}

void pl_render_speedscope(FILE *out, const struct pl_stack_profile *profile) {
    struct pl_json json = {.out = out};
    pl_json_object(&json, NULL);
    pl_json_string(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    pl_json_string(&json, "exporter", "peakline@" PL_VERSION);
    pl_json_string(&json, "name", pl_text(profile->names, profile->title));
    pl_json_count(&json, "activeProfileIndex", profile->usual);
    write_frames(&json, profile);
    pl_json_array(&json, "profiles");
    PL_CLEANUP(pl_stack_speller_deinit)
    struct pl_stack_speller speller = {profile->names->stacks, .separator = ','};
    for (ptrdiff_t row = 0; row < arrlen(profile->names->frames); row++)
        arrput(speller.words, pl_format("%td", row - 1));
    PL_EACH (measure, profile->measures) write_measure(&json, profile, measure, &speller);
    pl_json_end_array(&json);
    pl_json_end_object(&json);
}
