#include "analyze/stages.h"

#include "base/decimal.h"

#define WORD_BREAKS " _-:"

// A label, less the words that only say which edge of a stage it marks.
struct label {
    uint64_t family; // Without its numbers and file names.
    uint64_t instance;
    bool is_end;
};

static bool is_among(const char *word, size_t length, const char *list) {
    for (size_t own; *list; list += own + (list[own] == ' '))
        if ((own = strcspn(list, " ")) == length && !strncasecmp(word, list, length)) return true;
    return false;
}

static struct label read_label(const char *text) {
    struct label label = {0};
    size_t length = 0;
    for (bool is_first = true; *(text += strspn(text, WORD_BREAKS));
         text += length, is_first = false) {
        bool is_path =
            !is_first && strchr(" :", text[-1]) && strcspn(text, "./") < strcspn(text, " :");
        length = strcspn(text, is_path ? " :" : WORD_BREAKS);
        bool is_end =
            is_among(text, length, "end ended done after post finish finished complete completed");
        label.is_end |= is_end;
        if (is_end || is_among(text, length, "start started begin before pre")) continue;
        for (size_t i = 0; i < length; i++) {
            label.instance = pl_mix(label.instance, (unsigned char)text[i]);
            if (!is_path && !pl_is_digit(text[i]))
                label.family = pl_mix(label.family, (unsigned char)text[i]);
        }
    }
    return label;
}

// Marks carry the levels of one GPU. Another's are read off its timeline, which keeps the extremes.
static struct pl_mark_level level_at(const struct pl_model *model, const struct pl_mark *mark,
                                     uint32_t device, size_t *point) {
    for (size_t side = 0; side < PL_SIDE_COUNT; side++)
        if (mark->levels[side].device == device) return mark->levels[side];
    const struct pl_point *points = model->devices[device].timeline.points;
    while (*point < arrlenu(points) && points[*point].time_ns < mark->time_ns) ++*point;
    int64_t before = *point ? (int64_t)points[*point - 1].bytes : PL_NONE;
    struct pl_mark_level level = {device, before, before, before};
    for (size_t i = *point; i < arrlenu(points) &&
                            (mark == &arrlast(model->marks) || points[i].time_ns < mark[1].time_ns);
         i++)
        level.peak_bytes = pl_higher(level.peak_bytes, (int64_t)points[i].bytes);
    return level;
}

struct pl_stage *pl_stages_list(const struct pl_model *model, uint32_t row) {
    const struct pl_device *device = &model->devices[row];
    if (!model->marks || !device->timeline.points) return NULL;
    struct pl_stage *stages = NULL;
    PL_AUTO_MAP struct pl_map families = {0};
    int64_t last_bytes = (int64_t)arrlast(device->timeline.points).bytes;
    arrput(stages, ((struct pl_stage){.peak_bytes = device->peak.time_ns < model->marks->time_ns
                                                        ? (int64_t)device->peak.bytes
                                                        : 0,
                                      .end_bytes = last_bytes}));
    struct label previous = {0};
    size_t point = 0;
    PL_EACH (mark, model->marks) {
        struct pl_mark_level level = level_at(model, mark, row, &point);
        if (level.peak_bytes == PL_NONE) continue;
        struct label label = read_label(pl_text(model, mark->name));
        bool is_step = mark->step != PL_ABSENT, closes = label.is_end && !previous.is_end &&
                                                         label.instance &&
                                                         label.instance == previous.instance;
        previous = label;
        // What happens between two steps, or once a stage has said that it ended, is still its
        // doing.
        if (mark->continues || closes || (is_step && !mark->name)) {
            arrlast(stages).peak_bytes = pl_higher(arrlast(stages).peak_bytes, level.peak_bytes);
            continue;
        }
        uint32_t family = mark->name ? pl_map_get(&families, label.family) : 0;
        bool is_new = family == PL_ABSENT;
        if (is_new) pl_map_put(&families, label.family, family = (uint32_t)families.count + 1);
        int64_t base = arrlast(stages).end_bytes =
            level.before_bytes != PL_NONE ? level.before_bytes : pl_higher(level.bytes, 0);
        arrput(stages, ((struct pl_stage){mark->name, family, is_step && is_new, is_step,
                                          mark->time_ns, base, level.peak_bytes, last_bytes,
                                          1 + (int64_t)pl_min(mark->left_out, INT32_MAX),
                                          is_step && mark->step < arrlenu(model->steps)
                                              ? model->steps[mark->step].process
                                              : 0}));
    }
    return stages;
}
