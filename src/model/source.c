#include "model/source.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

size_t pl_source_store(struct pl_model *model, uint32_t file, const char *path, size_t most_bytes) {
    // Reading a pipe, as for `python <(...)`, would take the job's input away from it.
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size) return 0;
    size_t length;
    PL_AUTO_FREE char *text = pl_file_read(path, most_bytes, &length);
    if (!text) return 0;
    struct pl_source source = {file, pl_model_text(model, text)};
    (void)PL_MODEL_ADD(model, PL_SOURCES, sources, source);
    return length;
}

bool pl_source_changed_since(const char *path, int64_t unix_ns) {
    struct stat status;
    if (stat(path, &status)) return false;
    int64_t changed_ns = status.st_ctim.tv_sec * PL_SECOND + status.st_ctim.tv_nsec;
    return changed_ns >= unix_ns && changed_ns <= pl_clock_ns(CLOCK_REALTIME);
}

// PL_ABSENT if there is none.
static uint32_t find_row(const struct pl_model *model, uint32_t file) {
    struct pl_source_index *index = model->source_index;
    for (uint32_t row = (uint32_t)arrlen(index->lines); row < arrlenu(model->sources); row++) {
        if (pl_map_get(&index->row_by_file, model->sources[row].file) == PL_ABSENT)
            pl_map_put(&index->row_by_file, model->sources[row].file, row);
        arrput(index->lines, NULL);
    }
    return pl_map_get(&index->row_by_file, file);
}

void pl_sources_forget(struct pl_model *model) {
    PL_EACH (lines, model->source_index->lines) arrfree(*lines);
    arrfree(model->source_index->lines);
    pl_map_deinit(&model->source_index->row_by_file);
}

const char *pl_source_text(const struct pl_model *model, uint32_t file) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    uint32_t row = find_row(model, file);
    if (row == PL_ABSENT) return NULL;
    const char *text = pl_text(model, model->sources[row].text);
    return pl_text_starts(text, byte_order_mark) ? text + strlen(byte_order_mark) : text;
}

static int line_length(const char *text) { return (int)strcspn(text, "\r\n"); }

static const char *after_line(const char *text) {
    text += line_length(text);
    return *text ? text + 1 + pl_text_starts(text, "\r\n") : text;
}

const struct pl_source_line *pl_source_lines(const struct pl_model *model, uint32_t file) {
    uint32_t row = find_row(model, file);
    if (row == PL_ABSENT) return NULL;
    struct pl_source_line **known = &model->source_index->lines[row], *lines = NULL;
    if (*known) return *known;
    for (const char *text = pl_source_text(model, file); *text; text = after_line(text))
        arrput(lines, ((struct pl_source_line){text, line_length(text)}));
    return *known = lines;
}

char *pl_frame_source(const struct pl_model *model, const struct pl_frame *frame) {
    const struct pl_source_line *lines = frame->line ? pl_source_lines(model, frame->file) : NULL;
    if (!lines || frame->line > arrlenu(lines)) return NULL;
    struct pl_source_line line = lines[frame->line - 1];
    int indent = (int)strspn(line.start, " \t\f");
    return line.start[indent]
               ? pl_format("%.*s", (int)pl_lower(line.length - indent, 1000), line.start + indent)
               : NULL;
}
