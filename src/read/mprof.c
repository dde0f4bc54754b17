// The .dat files of memory_profiler.
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "read/formats.h"
#include "read/text_lines.h"

#define BLANKS " \t"

static bool is_record(const char *text, const char *word) {
    return pl_text_starts(text, word) && strspn(text + strlen(word), BLANKS);
}

bool pl_sniff_mprof(const struct pl_stream *head) {
    const char *text = pl_lex_space(head->at);
    return is_record(text, "CMDLINE") || is_record(text, "MEM");
}

static int64_t take_figure(char **rest, uint64_t unit) {
    const char *word = strtok_r(NULL, BLANKS, rest);
    struct pl_decimal number;
    const char *end = word ? pl_decimal_parse(word, false, &number) : NULL;
    return end && !*end ? pl_decimal_scale(number, unit) : PL_NONE;
}

static bool read_level(struct pl_reading *reading, char **rest) {
    int64_t bytes = take_figure(rest, PL_MIB), time_ns = take_figure(rest, PL_SECOND);
    if (bytes == PL_NONE || time_ns == PL_NONE) return false;
    pl_reading_level(reading, 0, time_ns, bytes);
    return true;
}

static bool read_child(struct pl_model *model, struct pl_map *children, char **rest) {
    int64_t number = take_figure(rest, 1), bytes = take_figure(rest, PL_MIB);
    if (number == PL_NONE || bytes == PL_NONE || take_figure(rest, PL_SECOND) == PL_NONE)
        return false;
    struct pl_subtotal **peaks = &model->subtotals[PL_BY_CHILD];
    uint32_t row = pl_map_get(children, (uint64_t)number);
    if (row >= arrlenu(*peaks)) {
        PL_AUTO_FREE char *name = pl_format("%" PRId64, number);
        pl_map_put(children, (uint64_t)number, row = (uint32_t)arrlen(*peaks));
        arrput(*peaks, (struct pl_subtotal){pl_model_text(model, name)});
    }
    if (bytes > (*peaks)[row].bytes) (*peaks)[row].bytes = bytes;
    return true;
}

// FUNC name, then the level and time at the start and at the end. The call is a stage.
static bool read_call(struct pl_reading *reading, char **rest) {
    uint32_t name = pl_model_text(reading->model, strtok_r(NULL, BLANKS, rest));
    int64_t times_ns[2];
    for (size_t edge = 0; edge < 2; edge++)
        if (take_figure(rest, PL_MIB) == PL_NONE ||
            (times_ns[edge] = take_figure(rest, PL_SECOND)) == PL_NONE)
            return false;
    arrput(reading->changes,
           ((struct pl_change){times_ns[0], .name = name, .kind = PL_CHECKPOINT}));
    arrput(reading->changes, ((struct pl_change){times_ns[1], .kind = PL_CHECKPOINT}));
    return true;
}

// Every time has decimals, so a last line without them was cut.
static bool is_cut(const struct pl_text_line *line) {
    const char *last = strrchr(line->text, ' '), *point = last ? strchr(last, '.') : NULL;
    return line->is_unended && !point;
}

struct pl_error *pl_read_mprof(struct pl_reading *reading) {
    struct pl_model *model = reading->model;
    PL_AUTO_MAP struct pl_map children = {0};
    struct pl_text_line line = {0};
    pl_replay_device(model, "cpu");
    while (pl_text_line_next(reading->stream, &line)) {
        bool cut = is_cut(&line), usable = true;
        char *rest;
        const char *kind = strtok_r(line.text, BLANKS, &rest);
        if (!kind) continue;
        if (!strcmp(kind, "CMDLINE")) {
            model->runs->command = pl_model_text(model, rest + strspn(rest, BLANKS));
            continue;
        }
        if (!strcmp(kind, "FUNC")) usable = read_call(reading, &rest);
        else if (!strcmp(kind, "MEM")) usable = !cut && read_level(reading, &rest);
        else usable = !strcmp(kind, "CHLD") && !cut && read_child(model, &children, &rest);
        reading->input->events += usable;
        if (!usable)
            pl_reading_damage(reading, line.offset,
                              line.is_unended
                                  ? PL_CUT_SHORT
                                  : "a line that is no MEM, CHLD or FUNC record was left out");
    }
    pl_reading_replay(reading);
    return line.error;
}
