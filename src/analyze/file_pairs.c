#include "analyze/file_pairs.h"

#include "analyze/labels.h"
#include "base/sort.h"
#include "base/text.h"

#define LEAST_LIKENESS_IF_MOVED 0.25
#define LEAST_LIKENESS_IF_RENAMED 0.5

struct pl_code_file pl_code_file_open(const struct pl_model *model, uint32_t name) {
    const struct pl_source_line *lines = pl_source_lines(model, name);
    return (struct pl_code_file){name, pl_text(model, name), pl_label_path(model, name), lines,
                                 pl_code_make(lines)};
}

void pl_code_file_close(struct pl_code_file *file) { pl_code_deinit(&file->code); }

// A snapshot may come from Windows.
static bool is_slash(char character) { return character == '/' || character == '\\'; }

// How many components two paths have in common at their ends.
static unsigned common_tail(const char *a, const char *b) {
    unsigned parts = 0;
    for (size_t i = strlen(a), j = strlen(b);
         i-- && j-- && (a[i] == b[j] || (is_slash(a[i]) && is_slash(b[j])));)
        parts += (!i || is_slash(a[i - 1])) && (!j || is_slash(b[j - 1]));
    return parts;
}

// 0 if they are different files.
static double score(const struct pl_code_file *a, const struct pl_code_file *b) {
    bool has_texts = a->lines && b->lines;
    unsigned tail = common_tail(a->path, b->path);
    if (!tail && !has_texts) return 0;
    double likeness = has_texts ? pl_code_likeness(&a->code, &b->code) : 0;
    bool is_in_place = !strcmp(a->short_path, b->short_path);
    if (has_texts && !is_in_place &&
        likeness < (tail ? LEAST_LIKENESS_IF_MOVED : LEAST_LIKENESS_IF_RENAMED))
        return 0;
    // The text outweighs the name, since the cells of a notebook are numbered anew each time.
    return 4 * likeness + is_in_place + 1 - 1.0 / (1 + tail);
}

struct candidate {
    double score;
    struct pl_code_file *before, *after;
};

static bool is_better(const void *a, const void *b) {
    return ((const struct candidate *)a)->score > ((const struct candidate *)b)->score;
}

static void take_best(struct candidate *candidates) {
    PL_SORT_STABLY(candidates, is_better);
    PL_EACH (pair, candidates) {
        if (pair->before->partner || pair->after->partner) continue;
        pair->before->partner = pair->after;
        pair->after->partner = pair->before;
    }
}

static uint64_t key_of(const struct pl_code_file *file, bool is_short) {
    const char *path = is_short ? file->short_path : file->path;
    return pl_string_hash(path);
}

// Of the single files. A path that several have gives no row.
static struct pl_map index_paths(const struct pl_code_file *files, bool is_short) {
    struct pl_map index = {0};
    PL_EACH (file, files) {
        if (file->partner) continue;
        bool is_first = pl_map_get(&index, key_of(file, is_short)) == PL_ABSENT;
        pl_map_put(&index, key_of(file, is_short),
                   (uint32_t)(is_first ? file - files : arrlen(files)));
    }
    return index;
}

// Most files have not changed at all, though their folder may have moved. Taking them first leaves
// few to compare each with each.
static void pair_unchanged(struct pl_code_file *before, struct pl_code_file *after, bool is_short) {
    PL_AUTO_MAP struct pl_map of_before = index_paths(before, is_short);
    PL_AUTO_MAP struct pl_map of_after = index_paths(after, is_short);
    PL_AUTO_ARRAY struct candidate *candidates = NULL;
    PL_EACH (file, before) {
        if (pl_map_get(&of_before, key_of(file, is_short)) != file - before) continue;
        uint32_t row = pl_map_get(&of_after, key_of(file, is_short));
        if (row < arrlenu(after) && (!file->lines || !after[row].lines ||
                                     pl_code_likeness(&file->code, &after[row].code) == 1))
            arrput(candidates, ((struct candidate){1, file, &after[row]}));
    }
    take_best(candidates);
}

void pl_code_files_pair(struct pl_code_file *before, struct pl_code_file *after) {
    pair_unchanged(before, after, false);
    pair_unchanged(before, after, true);
    PL_AUTO_ARRAY struct candidate *candidates = NULL;
    PL_EACH (old, before) {
        for (size_t i = 0; !old->partner && i < arrlenu(after); i++) {
            struct candidate pair = {after[i].partner ? 0 : score(old, &after[i]), old, &after[i]};
            if (pair.score > 0) arrput(candidates, pair);
        }
    }
    take_best(candidates);
}
