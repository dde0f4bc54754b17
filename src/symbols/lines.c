#include "symbols/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/memory.h"
#include "symbols/demangle.h"

struct unit_range {
    uint64_t start, end;
    Dwarf_Die unit;
};

// Our own table of ranges, because Clang leaves out the one that libdw would use.
struct pl_line_index {
    Dwarf *dwarf;
    struct unit_range *ranges;
};

static int by_start(const void *a, const void *b) {
    return pl_compare(((const struct unit_range *)a)->start, ((const struct unit_range *)b)->start);
}

static int against_range(const void *key, const void *item) {
    const struct unit_range *range = item;
    uint64_t address = *(const uint64_t *)key;
    return address < range->start ? -1 : address >= range->end;
}

struct pl_line_index *pl_line_index_open(Elf *elf) {
    struct pl_line_index *index = pl_zalloc(1, sizeof *index);
    index->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    struct unit_range range;
    for (Dwarf_CU *unit = NULL; index->dwarf && !dwarf_get_units(index->dwarf, unit, &unit, NULL,
                                                                 NULL, &range.unit, NULL);) {
        Dwarf_Addr base;
        for (ptrdiff_t at = 0;
             (at = dwarf_ranges(&range.unit, at, &base, &range.start, &range.end)) > 0;)
            if (range.start && range.start < range.end) arrput(index->ranges, range);
    }
    PL_SORT(index->ranges, by_start);
    return index;
}

void pl_line_index_close(struct pl_line_index *index) {
    if (!index) return;
    dwarf_end(index->dwarf);
    arrfree(index->ranges);
    free(index);
}

static const char *text_attribute(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &value);
    return value;
}

static char *function_name(Dwarf_Die *entry) {
    const char *name = text_attribute(entry, DW_AT_linkage_name);
    if (!name) name = text_attribute(entry, DW_AT_name);
    return name ? pl_demangle(name) : NULL;
}

static char *full_path(Dwarf_Die *unit, const char *file) {
    if (!file) return NULL;
    const char *folder = *file == '/' ? NULL : text_attribute(unit, DW_AT_comp_dir);
    return folder ? pl_format("%s/%s", folder, file) : pl_format("%s", file);
}

// Appends the functions around the address, outermost first.
static bool find_functions(Dwarf_Die *parent, uint64_t address, Dwarf_Die **functions, int depth) {
    Dwarf_Die child;
    if (depth > 200 || dwarf_child(parent, &child)) return false;
    do {
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if ((is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, address) > 0) {
            if (is_function) arrput(*functions, child);
            find_functions(&child, address, functions, depth + 1);
            return true;
        }
        // GCC describes a lambda's code inside its class, inside the function that wrote it.
        bool may_enclose =
            !arrlen(*functions) &&
            (tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
             tag == DW_TAG_structure_type || tag == DW_TAG_class_type);
        if (may_enclose && find_functions(&child, address, functions, depth + 1)) return true;
    } while (!dwarf_siblingof(&child, &child));
    return false;
}

void pl_line_index_find(const struct pl_line_index *index, struct pl_lookup *lookup) {
    if (!index->ranges) return;
    const struct unit_range *range = bsearch(&lookup->address, index->ranges,
                                             arrlenu(index->ranges), sizeof *range, against_range);
    if (!range) return;
    Dwarf_Die unit = range->unit;
    Dwarf_Line *row = dwarf_getsrc_die(&unit, lookup->address);
    Dwarf_Files *files;
    int line;
    if (!row || dwarf_lineno(row, &line) || dwarf_getsrcfiles(&unit, &files, NULL)) return;
    const char *file = dwarf_linesrc(row, NULL, NULL);
    PL_AUTO_ARRAY Dwarf_Die *functions = NULL;
    find_functions(&unit, lookup->address, &functions, 0);
    do {
        struct pl_location location = {NULL, full_path(&unit, file), (uint32_t)line};
        if (arrlen(functions)) {
            Dwarf_Die function = arrpop(functions);
            location.function = function_name(&function);
            file = dwarf_filesrc(files, number_attribute(&function, DW_AT_call_file), NULL, NULL);
            line = (int)number_attribute(&function, DW_AT_call_line);
        }
        arrput(lookup->locations, location);
    } while (arrlen(functions));
}
