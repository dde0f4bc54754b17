#include "symbols/symbols.h"

#include <libelf.h>

#include "base/memory.h"
#include "symbols/demangle.h"
#include "symbols/lines.h"

struct pl_symbol_file {
    Elf *elf;
    struct pl_line_index *lines; // Opened on first use.
};

struct pl_symbol_file *pl_symbol_file_open(int fd) {
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (!elf || !elf64_getehdr(elf) || elf_cntl(elf, ELF_C_FDREAD)) {
        elf_end(elf);
        return NULL;
    }
    struct pl_symbol_file *file = pl_zalloc(1, sizeof *file);
    file->elf = elf;
    return file;
}

void pl_symbol_file_close(struct pl_symbol_file *file) {
    if (!file) return;
    pl_line_index_close(file->lines);
    elf_end(file->elf);
    free(file);
}

static Elf_Scn *find_symbol_table(Elf *elf) {
    Elf_Scn *exported = NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == SHT_SYMTAB) return section;
        if (header && header->sh_type == SHT_DYNSYM) exported = section;
    }
    return exported;
}

static size_t first_at_or_after(const struct pl_lookup *lookups, size_t count, uint64_t address) {
    size_t low = 0;
    for (; count > 1; count -= count / 2)
        low += lookups[low + count / 2 - 1].address < address ? count / 2 : 0;
    return low + (lookups[low].address < address);
}

// Of several names for one function, the public one has the fewest leading underscores.
static bool is_better_name(const char *name, const char *other) {
    return !other || strspn(name, "_") < strspn(other, "_");
}

static void find_names(Elf *elf, const struct pl_lookup *lookups, size_t count,
                       const char **names) {
    Elf_Scn *table = find_symbol_table(elf);
    const Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;
    if (!data) return;
    const Elf64_Sym *symbols = data->d_buf;
    // Nearly every function is far from every address. This rules those out without a search.
    enum { STRETCH_BYTES = 4096, STRETCHES = 1 << 16 };
    PL_AUTO_FREE bool *wanted = pl_zalloc(STRETCHES, sizeof *wanted);
    for (size_t i = 0; i < count; i++)
        wanted[lookups[i].address / STRETCH_BYTES % STRETCHES] = true;
    for (size_t i = 0; i < data->d_size / sizeof *symbols; i++) {
        const Elf64_Sym *symbol = &symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF) continue;
        if (symbol->st_size <= STRETCH_BYTES &&
            !wanted[symbol->st_value / STRETCH_BYTES % STRETCHES] &&
            !wanted[(symbol->st_value + symbol->st_size) / STRETCH_BYTES % STRETCHES])
            continue;
        for (size_t at = first_at_or_after(lookups, count, symbol->st_value);
             at < count && lookups[at].address - symbol->st_value < symbol->st_size; at++) {
            const char *name = elf_strptr(elf, elf64_getshdr(table)->sh_link, symbol->st_name);
            if (name && is_better_name(name, names[at])) names[at] = name;
        }
    }
}

void pl_symbols_resolve(struct pl_symbol_file *file, struct pl_lookup *lookups, size_t count,
                        bool with_lines) {
    if (!count) return;
    PL_AUTO_FREE const char **names = pl_zalloc(count, sizeof *names);
    find_names(file->elf, lookups, count, names);
    if (with_lines && !file->lines) file->lines = pl_line_index_open(file->elf);
    for (size_t i = 0; i < count; i++) {
        if (with_lines) pl_line_index_find(file->lines, &lookups[i]);
        PL_EXTEND(lookups[i].locations, 1);
        struct pl_location *outermost = &arrlast(lookups[i].locations);
        if (!names[i]) continue;
        free(outermost->function);
        outermost->function = pl_demangle(names[i]);
    }
}

void pl_lookup_deinit(struct pl_lookup *lookup) {
    PL_EACH (location, lookup->locations) {
        free(location->function);
        free(location->file);
    }
    arrfree(lookup->locations);
}
