#include "read/listing.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/decimal.h"
#include "base/file.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/text.h"

struct listing {
    struct pl_listed_file *files;
    struct pl_map seen, families;
    const char *last_folder;
    uint32_t last_family;
};

static int naturally(const struct dirent **left, const struct dirent **right) {
    const char *a = (*left)->d_name, *b = (*right)->d_name;
    for (;; a++, b++) {
        if (pl_is_digit(*a) && pl_is_digit(*b)) {
            char *after_a, *after_b;
            int order = pl_compare(strtoull(a, &after_a, 10), strtoull(b, &after_b, 10));
            if (order) return order;
            a = after_a;
            b = after_b;
        }
        if (*a != *b) return (unsigned char)*a - (unsigned char)*b;
        if (!*a) return strcmp((*left)->d_name, (*right)->d_name);
    }
}

static bool is_size_file(const char *name) {
    if (!pl_text_starts(name, "size_")) return false;
    size_t digits = strspn(name += strlen("size_"), "0123456789");
    return digits && pl_text_starts(name + digits, ".json");
}

// Not hidden, nor a size file, nor one of the tables that `peakline steps` wrote there.
static int is_wanted(const struct dirent *entry) {
    const char *name = entry->d_name;
    return *name != '.' && !pl_text_ends(name, ".steps.csv") && !pl_text_ends(name, ".steps.txt") &&
           !pl_text_ends(name, ".steps.json") && strcmp(name, "totals.json") != 0 &&
           !is_size_file(name);
}

// What stands before the number in the name of a step's file.
static const char *step_word(enum pl_phase phase) {
    return phase == PL_PREFILL ? "prefill_step_" : "decode_step_";
}

static void add_file(struct listing *listing, const char *path, uint64_t bytes, bool in_folder) {
    struct pl_listed_file file = {.path = pl_format("%s", path),
                                  .folder = pl_path_folder(path),
                                  .family = (uint32_t)arrlen(listing->files),
                                  .bytes = bytes};
    const char *name = pl_path_name(file.path);
    if ((file.digits = pl_text_digits_after(name, step_word(PL_PREFILL)))) file.phase = PL_PREFILL;
    else if ((file.digits = pl_text_digits_after(name, step_word(PL_DECODE))))
        file.phase = PL_DECODE;
    file.number =
        file.digits ? strtoll(file.digits, NULL, 10) : pl_text_number_after(name, "partial_");
    struct stat folder;
    bool has_family = in_folder || file.number != PL_NONE;
    if (has_family && listing->last_folder && !strcmp(listing->last_folder, file.folder))
        file.family = listing->last_family;
    else if (has_family && !stat(file.folder, &folder)) {
        uint32_t family = pl_map_get(&listing->families, pl_file_identity(&folder));
        if (family == PL_ABSENT)
            pl_map_put(&listing->families, pl_file_identity(&folder), file.family);
        else file.family = family;
        listing->last_folder = file.folder;
        listing->last_family = file.family;
    }
    arrput(listing->files, file);
}

static void add_path(struct listing *listing, const char *path, bool in_folder);

static void add_folder(struct listing *listing, const char *path, bool in_folder) {
    PL_AUTO_FREE struct dirent **entries = NULL;
    size_t before = arrlenu(listing->files);
    int count = scandir(path, &entries, is_wanted, naturally), failure = count < 0 ? errno : 0;
    for (int i = 0; i < count; i++) {
        PL_AUTO_FREE char *inner =
            pl_format("%s%s%s", path, pl_text_ends(path, "/") ? "" : "/", entries[i]->d_name);
        add_path(listing, inner, true);
        free(entries[i]);
    }
    if (!failure && (in_folder || arrlenu(listing->files) > before)) return;
    add_file(listing, path, 0, false);
    arrlast(listing->files).failure = failure ? failure : ENODATA;
}

static void add_path(struct listing *listing, const char *path, bool in_folder) {
    if (is_size_file(pl_path_name(path))) return;
    struct stat status;
    if (!strcmp(path, "-") || stat(path, &status)) {
        add_file(listing, path, 0, in_folder);
        return;
    }
    if (pl_map_get(&listing->seen, pl_file_identity(&status)) != PL_ABSENT) return;
    pl_map_put(&listing->seen, pl_file_identity(&status), 0);
    if (S_ISDIR(status.st_mode)) add_folder(listing, path, in_folder);
    else if (S_ISREG(status.st_mode) || !in_folder)
        add_file(listing, path, (uint64_t)status.st_size, in_folder);
}

static bool precedes(const void *left, const void *right) {
    const struct pl_listed_file *a = left, *b = right;
    if (a->family != b->family) return a->family < b->family;
    int order = strverscmp(a->series ? a->series : "", b->series ? b->series : "");
    if (order) return order < 0;
    return a->number != b->number ? a->number < b->number : a->phase < b->phase;
}

static char *series_of(const struct pl_listed_file *file) {
    const char *name = pl_path_name(file->path), *rest = file->digits;
    const char *step = rest - strlen(step_word(file->phase));
    return pl_format("%.*s*%s", (int)(step - name), name, rest + strspn(rest, "0123456789"));
}

// Two files of one step are two ranks or two copies, and adding them up would double the time.
static void split_series(struct pl_listed_file *files) {
    PL_AUTO_MAP struct pl_map repeating = {0};
    PL_EACH (file, files) {
        if (file != files && file->phase && !precedes(file - 1, file))
            pl_map_put(&repeating, file->family, 0);
    }
    PL_EACH (file, files) {
        if (file->phase && pl_map_get(&repeating, file->family) != PL_ABSENT)
            file->series = series_of(file);
    }
}

struct pl_listed_file *pl_listing_make(char *const *paths, size_t count) {
    struct listing listing = {0};
    for (size_t i = 0; i < count; i++) add_path(&listing, paths[i], false);
    pl_map_deinit(&listing.seen);
    pl_map_deinit(&listing.families);
    PL_SORT_STABLY(listing.files, precedes);
    split_series(listing.files);
    PL_SORT_STABLY(listing.files, precedes);
    return listing.files;
}

void pl_listing_free(struct pl_listed_file *files) {
    PL_EACH (file, files) {
        free(file->path);
        free(file->folder);
        free(file->series);
    }
    arrfree(files);
}
