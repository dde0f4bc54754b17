// A list of objects becomes a table, and an object within a row more columns. A list within a row
// becomes a table of its own, whose rows repeat the cells that tell that row from the others.
#include "render/sheets.h"

#include "base/text.h"
#include "json/scan.h"

#define SUMMARY "summary" // The keys that are in no list.

// Besides `run`. Tables are known here by the last of their keys.
static const struct {
    const char *table, *columns[3];
} identities[] = {{"inputs", {"path"}},
                  {"devices", {"device"}},
                  {"processes", {"pid"}},
                  {"refused", {"device", "at_s"}},
                  {"lines", {"file", "line", "function"}},
                  {"functions", {"file", "line", "function"}},
                  {"files", {"file"}}};

struct flattener {
    struct pl_scan scan;
    struct pl_sheets *sheets;
};

struct row {
    size_t sheet;
    struct pl_cell *cells;
};

static bool ends_in_keys(const char *name, const char *keys) {
    size_t rest = pl_excess(strlen(name), strlen(keys));
    return pl_text_ends(name, keys) && (!rest || name[rest - 1] == '.');
}

static struct pl_sheet *sheet_of(const struct flattener *flattener, const struct row *row) {
    return &flattener->sheets->sheets[row->sheet];
}

static size_t open_sheet(struct pl_sheets *sheets, const char *name) {
    size_t index = 0;
    while (index < arrlenu(sheets->sheets) && strcmp(sheets->sheets[index].name, name) != 0)
        index++;
    if (index == arrlenu(sheets->sheets))
        arrput(sheets->sheets, (struct pl_sheet){pl_format("%s", name)});
    return index;
}

// Rows leave out what they do not know, so a new column goes after the row's previous one.
static void put_cell(struct flattener *flattener, struct row *row, const char *name,
                     struct pl_cell cell) {
    struct pl_sheet *sheet = sheet_of(flattener, row);
    size_t count = arrlenu(sheet->columns), place = 0;
    cell.column = arrlen(row->cells) ? arrlast(row->cells).column + 1 : 0; // As it mostly is.
    if (cell.column == count || strcmp(sheet->columns[cell.column], name) != 0) {
        cell.column = 0;
        while (cell.column < count && strcmp(sheet->columns[cell.column], name) != 0) cell.column++;
    }
    if (cell.column == count) {
        for (size_t i = 0; i < count && arrlen(row->cells); i++)
            if (sheet->order[i] == arrlast(row->cells).column) place = i + 1;
        arrput(sheet->columns, pl_format("%s", name));
        arrput(sheet->order, 0);
        memmove(sheet->order + place + 1, sheet->order + place,
                (count - place) * sizeof *sheet->order);
        sheet->order[place] = cell.column;
    }
    arrput(row->cells, cell);
}

static void append(struct flattener *flattener, const char *text) {
    PL_APPEND(flattener->sheets->characters, text, strlen(text));
}

static struct pl_cell begin_cell(const struct flattener *flattener, bool is_text) {
    return (struct pl_cell){.is_text = is_text, .start = arrlenu(flattener->sheets->characters)};
}

static void end_cell(struct flattener *flattener, struct row *row, const char *name,
                     struct pl_cell cell) {
    arrput(flattener->sheets->characters, 0);
    put_cell(flattener, row, name, cell);
}

static void append_scalar(struct flattener *flattener) {
    char first = pl_scan_peek(&flattener->scan);
    const char *text = pl_scan_text(&flattener->scan);
    append(flattener, first == 't' ? "true" : first == 'f' ? "false" : text ? text : "");
}

static void take_scalar(struct flattener *flattener, struct row *row, const char *name) {
    struct pl_cell cell = begin_cell(flattener, pl_scan_peek(&flattener->scan) == '"');
    append_scalar(flattener);
    end_cell(flattener, row, name, cell);
}

// One cell, such as "train.py:12 step < train.py:40 main".
static void take_stack(struct flattener *flattener, struct row *row, const char *name) {
    struct pl_cell cell = begin_cell(flattener, true);
    const char *parting = "";
    PL_SCAN_ITEMS (&flattener->scan) {
        bool has_file = false;
        PL_SCAN_MEMBERS (key, &flattener->scan) {
            has_file |= !strcmp(key, "file");
            if (has_file && !strcmp(key, "module")) {
                pl_scan_skip(&flattener->scan);
                continue;
            }
            append(flattener, !strcmp(key, "line") ? ":" : !strcmp(key, "offset") ? "+" : parting);
            append_scalar(flattener);
            parting = " ";
        }
        parting = " < ";
    }
    end_cell(flattener, row, name, cell);
}

static void take_point(struct flattener *flattener, struct row *row, const char *level) {
    size_t taken = 0;
    PL_SCAN_ITEMS (&flattener->scan) take_scalar(flattener, row, taken++ ? level : "at_s");
}

static bool identifies(const char *table, const char *column) {
    for (size_t i = 0; i < PL_COUNT(identities); i++)
        for (size_t j = 0; j < PL_COUNT(identities->columns) && identities[i].columns[j]; j++)
            if (!strcmp(column, identities[i].columns[j]) &&
                ends_in_keys(table, identities[i].table))
                return true;
    return !strcmp(column, "run");
}

// The rows of a table within one row of another.
struct listing {
    const struct row *parent;
    char *table;
    struct inherited {
        const char *column;
        struct pl_cell cell;
    } * cells;
    size_t sheet; // Not that of the summary, once there is a row.
};

static void listing_deinit(struct listing *listing) {
    free(listing->table);
    arrfree(listing->cells);
}

static void open_listing(struct flattener *flattener, struct listing *listing) {
    listing->sheet = open_sheet(flattener->sheets, listing->table);
    const struct pl_sheet *above = sheet_of(flattener, listing->parent);
    PL_EACH (cell, listing->parent->cells) {
        const char *column = above->columns[cell->column];
        if (!strcmp(above->name, "runs") && !strcmp(column, "name")) column = "run";
        if (identifies(above->name, column))
            arrput(listing->cells, ((struct inherited){column, *cell}));
    }
}

static struct row begin_row(struct flattener *flattener, struct listing *listing) {
    if (!listing->sheet) open_listing(flattener, listing);
    struct row row = {listing->sheet};
    PL_EACH (each, listing->cells) put_cell(flattener, &row, each->column, each->cell);
    return row;
}

static void end_row(struct flattener *flattener, const struct row *row) {
    struct pl_sheet *sheet = sheet_of(flattener, row);
    arrput(sheet->rows, row->cells);
}

// Once for every cell, where printf would take a third of the time.
static char *join_keys(const char *prefix, const char *key) {
    char *keys = pl_realloc(NULL, strlen(prefix) + strlen(key) + 2);
    stpcpy(stpcpy(stpcpy(keys, prefix), *prefix ? "." : ""), key);
    return keys;
}

static char *name_table(const struct flattener *flattener, const struct row *parent,
                        const char *keys) {
    return join_keys(parent->sheet ? sheet_of(flattener, parent)->name : "", keys);
}

// NOLINTBEGIN(misc-no-recursion): as deep as the report's own keys go.
static void take_members(struct flattener *flattener, struct row *row, const char *prefix);

// The items are objects, points of a timeline, or sentences.
static void take_table(struct flattener *flattener, const struct row *parent, const char *keys) {
    struct pl_scan *scan = &flattener->scan;
    PL_CLEANUP(listing_deinit)
    struct listing listing = {parent, name_table(flattener, parent, keys)};
    const char *level = strstr(keys, "utilization") ? "percent" : "bytes";
    PL_SCAN_ITEMS (scan) {
        struct row row = begin_row(flattener, &listing);
        switch (pl_scan_peek(scan)) {
        case '{': take_members(flattener, &row, ""); break;
        case '[': take_point(flattener, &row, level); break;
        default: take_scalar(flattener, &row, "text");
        }
        end_row(flattener, &row);
    }
}

static void take_devices(struct flattener *flattener, const struct row *parent, const char *keys) {
    PL_CLEANUP(listing_deinit)
    struct listing listing = {parent, name_table(flattener, parent, keys)};
    PL_SCAN_MEMBERS (device, &flattener->scan) {
        struct row row = begin_row(flattener, &listing);
        struct pl_cell cell = begin_cell(flattener, true);
        append(flattener, device);
        end_cell(flattener, &row, "device", cell);
        take_members(flattener, &row, "");
        end_row(flattener, &row);
    }
}

static void take_numbers(struct flattener *flattener, struct row *row, const char *name) {
    struct pl_cell cell = begin_cell(flattener, true);
    size_t taken = 0;
    PL_SCAN_ITEMS (&flattener->scan) {
        append(flattener, taken++ ? " " : "");
        append_scalar(flattener);
    }
    end_cell(flattener, row, name, cell);
}

static void take_members(struct flattener *flattener, struct row *row, const char *prefix) {
    PL_SCAN_MEMBERS (key, &flattener->scan) {
        PL_AUTO_FREE char *keys = join_keys(prefix, key);
        char first = pl_scan_peek(&flattener->scan);
        if (first != '{' && first != '[') take_scalar(flattener, row, keys);
        else if (ends_in_keys(keys, "devices")) take_devices(flattener, row, keys);
        else if (ends_in_keys(keys, "stack")) take_stack(flattener, row, keys);
        else if (ends_in_keys(keys, "pids") || pl_text_ends(keys, "_ranks"))
            take_numbers(flattener, row, keys);
        else if (first == '{') take_members(flattener, row, keys);
        else take_table(flattener, row, keys);
    }
}
// NOLINTEND(misc-no-recursion)

struct pl_error *pl_sheets_make(struct pl_reports reports, struct pl_sheets *sheets) {
    *sheets = (struct pl_sheets){0};
    PL_AUTO_FREE char *json = NULL;
    size_t length = 0;
    FILE *memory = open_memstream(&json, &length);
    if (memory) pl_render_json(memory, reports, (struct pl_render_options){0});
    if (!memory || fclose(memory)) return pl_error_system("the tables");
    struct flattener flattener = {{.stream = pl_stream_of_bytes(json, length)}, sheets};
    struct row summary = {open_sheet(sheets, SUMMARY)};
    take_members(&flattener, &summary, "");
    end_row(&flattener, &summary);
    bool is_whole = !flattener.scan.fault;
    pl_stream_destroy(flattener.scan.stream);
    pl_scan_deinit(&flattener.scan);
    return is_whole ? NULL : pl_error_create("a name is too long for a table");
}

void pl_sheets_deinit(struct pl_sheets *sheets) {
    PL_EACH (sheet, sheets->sheets) {
        PL_EACH (column, sheet->columns) free(*column);
        PL_EACH (row, sheet->rows) arrfree(*row);
        free(sheet->name);
        arrfree(sheet->columns);
        arrfree(sheet->order);
        arrfree(sheet->rows);
    }
    arrfree(sheets->sheets);
    arrfree(sheets->characters);
}

const struct pl_sheet *pl_sheets_find(const struct pl_sheets *sheets, const char *name) {
    const struct pl_sheet *found = NULL;
    PL_EACH (sheet, sheets->sheets) {
        if (!strcmp(sheet->name, name) || (!found && ends_in_keys(sheet->name, name)))
            found = sheet;
    }
    return found;
}

const struct pl_sheet *pl_sheets_usual(const struct pl_sheets *sheets,
                                       const struct pl_report *report) {
    bool is_trace = report->model->import.has_spans;
    const struct {
        const char *name;
        bool suits;
    } choices[] = {{"nodes", is_trace},
                   {"steps", is_trace},
                   {"kernels", is_trace},
                   {"operators", is_trace},
                   {"lines", report->run.has_times || report->model->lines},
                   {"at_peak", true},
                   {"timeline", true},
                   {"by_tag", true},
                   {"devices", true}};
    const struct pl_sheet *sheet = NULL;
    for (size_t i = 0; i < PL_COUNT(choices) && !sheet; i++)
        if (choices[i].suits) sheet = pl_sheets_find(sheets, choices[i].name);
    return sheet;
}
