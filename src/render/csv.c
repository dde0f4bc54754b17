// The table of steps for spreadsheets.
#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "render/render.h"

// A leading apostrophe keeps a name that looks like a formula from being run as one.
static void put_text(FILE *out, const char *text) {
    char first = text[strspn(text, " \t\r\n")];
    bool is_formula = first && strchr("=+-@", first), quoted = is_formula || strpbrk(text, ",;\"");
    if (quoted) fputs(is_formula ? "\"'" : "\"", out);
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        PL_AUTO_FREE char *part = pl_format("%.*s\"\"", (int)(quote - text), text);
        pl_text_print(out, part, PL_ANY_WIDTH);
    }
    pl_text_print(out, text, PL_ANY_WIDTH);
    if (quoted) fputc('"', out);
}

static void put_count(FILE *out, int64_t count) {
    fprintf(out, count == PL_NONE ? "," : ",%" PRId64, count);
}

static void put_ms(FILE *out, int64_t time_ns) {
    fprintf(out, ",%s", time_ns == PL_NONE ? "" : pl_millionths_text(time_ns).text);
}

void pl_render_steps_csv(FILE *out, struct pl_reports reports, struct pl_render_options options) {
    (void)options;
    fputs("run,name,phase,number,duration_ms,size,rank,gpu_ms,peak_bytes\n", out);
    for (const struct pl_report *report = reports.runs; report < reports.runs + reports.count;
         report++) {
        const struct pl_model *model = report->model;
        PL_EACH (step, model->steps) {
            put_text(out, pl_text(model, model->name));
            fputc(',', out);
            put_text(out, pl_text(model, step->name));
            fprintf(out, ",%s", pl_phase_names[step->phase]);
            put_count(out, step->number);
            put_ms(out, step->duration_ns);
            put_count(out, step->size);
            put_count(out, model->import.rank);
            put_ms(out, step->gpu_ns);
            put_count(out, step->peak_bytes);
            fputc('\n', out);
        }
    }
}
