// The rules run from the surest to the loosest, each on the lines that are still single.
#include "analyze/matching.h"

#include "analyze/file_pairs.h"
#include "base/text.h"
#include "model/sites.h"

#define LEAST_LIKENESS_IF_EDITED 0.5
enum { LONGEST_SOURCE = 1000, MOST_PAIRS_TRIED = 1 << 14 };

struct place {
    uint32_t frame, line;
    uint32_t file_row;       // PL_ABSENT if it has no file.
    uint64_t file, function; // The same in both runs.
    char *source;
    bool is_users;
    bool has_idle_twin; // The other version has this very line, and never ran it.
    uint64_t key;       // Under the present rule.
    struct place *partner;
};

struct version {
    const struct pl_model *model;
    struct place *places;
    struct pl_code_file *files;
    struct pl_map by_line, file_index;
};

static uint64_t hash_of(const char *text) { return pl_string_hash(text); }

static char *trimmed(struct pl_source_line line) {
    int indent = (int)pl_lower((int64_t)strspn(line.start, " \t\f"), line.length);
    while (line.length > indent && strchr(" \t\r\n", line.start[line.length - 1])) line.length--;
    return line.length > indent
               ? pl_format("%.*s", (int)pl_lower(line.length - indent, LONGEST_SOURCE),
                           line.start + indent)
               : NULL;
}

static void add_place(struct version *version, uint32_t row, const char *source) {
    const struct pl_model *model = version->model;
    const struct pl_frame *frame = &model->frames[row];
    uint64_t key = pl_scope_key(frame, PL_SCOPE_LINE);
    if (pl_map_get(&version->by_line, key) != PL_ABSENT) return;
    pl_map_put(&version->by_line, key, (uint32_t)arrlen(version->places));
    struct place place = {row, frame->line, PL_ABSENT,
                          .function = hash_of(pl_text(model, frame->function)),
                          .is_users = frame->flags & PL_FRAME_USER};
    struct pl_source_line text = {source, (int)strnlen(source, LONGEST_SOURCE)};
    if (frame->file) {
        place.file_row = pl_map_get(&version->file_index, frame->file);
        if (place.file_row >= arrlenu(version->files)) {
            pl_map_put(&version->file_index, frame->file,
                       place.file_row = (uint32_t)arrlen(version->files));
            arrput(version->files, pl_code_file_open(model, frame->file));
        }
        const struct pl_source_line *lines = version->files[place.file_row].lines;
        if (frame->line && frame->line <= arrlenu(lines)) text = lines[frame->line - 1];
    } else {
        place.file = hash_of(pl_path_name(pl_text(model, frame->module)));
        place.line = frame->function ? 0 : frame->offset;
    }
    place.source = trimmed(text);
    arrput(version->places, place);
}

static struct version open_version(const struct pl_model *model) {
    struct version version = {model};
    PL_EACH (line, model->lines) add_place(&version, line->frame, pl_text(model, line->source));
    PL_EACH (leak, model->leaks) add_place(&version, leak->frame, "");
    PL_AUTO_ARRAY uint32_t *sites = pl_sites_find(model);
    PL_EACH (site, sites) add_place(&version, *site, "");
    return version;
}

static void link_places(struct place *old, struct place *new) {
    if (!old || !new || old->partner || new->partner) return;
    old->partner = new;
    new->partner = old;
}

static struct place *place_at(const struct version *version, uint32_t file, uint32_t line) {
    uint32_t row =
        pl_map_get(&version->by_line, pl_scope_key(&(struct pl_frame){file, line}, PL_SCOPE_LINE));
    return row < arrlenu(version->places) ? &version->places[row] : NULL;
}

struct proposal {
    struct place *old, *new;
    bool is_edited;
};

// What the alignment of each file's two texts suggests.
static struct proposal *propose(const struct version *before, const struct version *after) {
    struct proposal *proposals = NULL;
    PL_EACH (file, before->files) {
        if (!file->partner || !file->lines || !file->partner->lines) continue;
        PL_AUTO_ARRAY struct pl_aligned_line *aligned =
            pl_code_align(&file->code, &file->partner->code);
        PL_EACH (line, aligned) {
            struct proposal pair = {place_at(before, file->name, line->before),
                                    place_at(after, file->partner->name, line->after),
                                    line->is_edited};
            if (pair.old && pair.new) arrput(proposals, pair);
            else if ((pair.old || pair.new) && !pair.is_edited)
                (pair.old ? pair.old : pair.new)->has_idle_twin = true;
        }
    }
    return proposals;
}

// Lines with the same key, in the order of their file.
struct group {
    struct place **places;
    size_t count;
};

typedef uint64_t key_rule(const struct place *place); // 0 leaves the line out.
typedef void pairing_rule(struct group old, struct group new);

static int by_key(const void *left, const void *right) {
    const struct place *a = *(struct place *const *)left, *b = *(struct place *const *)right;
    int order = pl_compare(a->key, b->key);
    if (!order) order = pl_compare(a->line, b->line);
    return order ? order : pl_compare(a->frame, b->frame);
}

static struct place **list_single(const struct version *version, key_rule *key_of) {
    struct place **single = NULL;
    PL_EACH (place, version->places) {
        if (!place->partner && !place->has_idle_twin && (place->key = key_of(place)))
            arrput(single, place);
    }
    PL_SORT(single, by_key);
    return single;
}

static struct group take_group(struct place **single, size_t *next, uint64_t key) {
    size_t first = *next;
    while (*next < arrlenu(single) && single[*next]->key == key) ++*next;
    return (struct group){single + first, *next - first};
}

static void apply(const struct version *versions, key_rule *key_of, pairing_rule *pair) {
    PL_AUTO_ARRAY struct place **old = list_single(&versions[PL_BEFORE], key_of);
    PL_AUTO_ARRAY struct place **new = list_single(&versions[PL_AFTER], key_of);
    for (size_t i = 0, j = 0; i < arrlenu(old) && j < arrlenu(new);) {
        uint64_t key = pl_min(old[i]->key, new[j]->key);
        struct group of_old = take_group(old, &i, key), of_new = take_group(new, &j, key);
        if (of_old.count && of_new.count) pair(of_old, of_new);
    }
}

static uint64_t in_function(const struct place *place) {
    return pl_mix(place->file, place->function);
}
static uint64_t same_text_anywhere(const struct place *place) {
    return place->source ? pl_mix(hash_of(place->source), place->function) : 0;
}
static uint64_t same_text(const struct place *place) {
    return place->source ? pl_mix(place->file, same_text_anywhere(place)) : 0;
}
static uint64_t with_text(const struct place *place) {
    return place->source ? in_function(place) : 0;
}
static uint64_t users_function(const struct place *place) {
    return place->is_users && place->file_row != PL_ABSENT ? in_function(place) : 0;
}
static uint64_t same_number(const struct place *place) {
    return pl_mix(place->file_row == PL_ABSENT ? in_function(place) : pl_mix(0, place->file),
                  place->line);
}

static void pair_in_order(struct group old, struct group new) {
    for (size_t i = 0; i < pl_min(old.count, new.count); i++)
        link_places(old.places[i], new.places[i]);
}

static void pair_if_alone(struct group old, struct group new) {
    if (old.count == 1 && new.count == 1) pair_in_order(old, new);
}

// Two lines whose texts are known have had their chance.
static void pair_unless_known(struct group old, struct group new) {
    if (!(*old.places)->source || !(*new.places)->source) pair_in_order(old, new);
}

static void pair_most_alike(struct group old, struct group new) {
    size_t count = old.count * new.count;
    if (count > MOST_PAIRS_TRIED) return;
    PL_AUTO_FREE double *likeness = pl_zalloc(count, sizeof *likeness);
    for (size_t i = 0; i < count; i++)
        likeness[i] =
            pl_line_likeness(old.places[i / new.count]->source, new.places[i % new.count]->source);
    for (;;) {
        size_t best = count;
        for (size_t i = 0; i < count; i++)
            if (!old.places[i / new.count]->partner && !new.places[i % new.count]->partner &&
                likeness[i] > (best < count ? likeness[best] : LEAST_LIKENESS_IF_EDITED))
                best = i;
        if (best == count) return;
        link_places(old.places[best / new.count], new.places[best % new.count]);
    }
}

// Without its text, a function is taken to have moved by the distance that fits most of its lines.
static void pair_by_shift(struct group old, struct group new) {
    size_t count = old.count * new.count;
    if (((*old.places)->source && (*new.places)->source) || count > MOST_PAIRS_TRIED) return;
    if (old.count == new.count) {
        pair_in_order(old, new);
        return;
    }
    PL_AUTO_MAP struct pl_map votes = {0};
    int64_t best = 0;
    uint32_t most = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t shift = (int64_t) new.places[i % new.count]->line - old.places[i / new.count]->line;
        uint32_t further = pl_map_get(&votes, (uint64_t)shift) + 1; // 0 for the first.
        pl_map_put(&votes, (uint64_t)shift, further);
        if (i && (further < most || (further == most && llabs(shift) >= llabs(best)))) continue;
        most = further;
        best = shift;
    }
    for (size_t i = 0; i < count; i++)
        if (old.places[i / new.count]->line + best == new.places[i % new.count]->line)
            link_places(old.places[i / new.count], new.places[i % new.count]);
}

static void pair_places(const struct version *versions) {
    PL_AUTO_ARRAY struct proposal *proposals = propose(&versions[PL_BEFORE], &versions[PL_AFTER]);
    PL_EACH (pair, proposals) {
        if (!pair->is_edited && pair->old->function == pair->new->function)
            link_places(pair->old, pair->new);
    }
    apply(versions, same_text, pair_in_order);
    PL_EACH (pair, proposals) {
        if (!pair->is_edited) link_places(pair->old, pair->new); // Its function has a new name.
    }
    apply(versions, same_text_anywhere, pair_if_alone);
    apply(versions, with_text, pair_most_alike);
    PL_EACH (pair, proposals) link_places(pair->old, pair->new);
    apply(versions, users_function, pair_by_shift);
    apply(versions, same_number, pair_unless_known);
}

// A file goes by its older self, if it has one.
static void name_files(struct version *version, bool is_after) {
    PL_EACH (place, version->places) {
        if (place->file_row >= arrlenu(version->files)) continue;
        const struct pl_code_file *file = &version->files[place->file_row];
        place->file = is_after && file->partner ? pl_pair(0, file->partner->name)
                                                : pl_pair(is_after, file->name);
    }
}

static void enter(struct pl_matching *matching, const struct place *old, const struct place *new) {
    const struct place *places[] = {old, new};
    struct pl_match match = {{PL_ABSENT, PL_ABSENT}};
    for (enum pl_version version = 0; version < PL_VERSION_COUNT; version++) {
        if (!places[version]) continue;
        match.frames[version] = places[version]->frame;
        match.sources[version] = places[version]->source;
        pl_map_put(
            &matching->by_line[version],
            pl_scope_key(&matching->models[version]->frames[places[version]->frame], PL_SCOPE_LINE),
            (uint32_t)arrlen(matching->matches));
    }
    arrput(matching->matches, match);
}

struct pl_matching pl_matching_make(const struct pl_model *before, const struct pl_model *after) {
    struct version versions[] = {open_version(before), open_version(after)};
    pl_code_files_pair(versions[PL_BEFORE].files, versions[PL_AFTER].files);
    name_files(&versions[PL_BEFORE], false);
    name_files(&versions[PL_AFTER], true);
    pair_places(versions);
    struct pl_matching matching = {{before, after}};
    PL_EACH (place, versions[PL_BEFORE].places) enter(&matching, place, place->partner);
    PL_EACH (place, versions[PL_AFTER].places) {
        if (!place->partner) enter(&matching, NULL, place);
    }
    for (struct version *version = versions; version < versions + PL_VERSION_COUNT; version++) {
        PL_EACH (file, version->files) pl_code_file_close(file);
        arrfree(version->files);
        arrfree(version->places);
        pl_map_deinit(&version->by_line);
        pl_map_deinit(&version->file_index);
    }
    return matching;
}

void pl_matching_deinit(struct pl_matching *matching) {
    for (enum pl_version version = 0; version < PL_VERSION_COUNT; version++) {
        PL_EACH (match, matching->matches) free(match->sources[version]);
        pl_map_deinit(&matching->by_line[version]);
    }
    arrfree(matching->matches);
}

uint32_t pl_matching_find(const struct pl_matching *matching, enum pl_version version,
                          uint32_t frame) {
    return pl_map_get(&matching->by_line[version],
                      pl_scope_key(&matching->models[version]->frames[frame], PL_SCOPE_LINE));
}
