// Turns addresses in one ELF file into functions, files and lines.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pl_symbol_file;

struct pl_location {
    char *function, *file; // Owned; NULL if unknown.
    uint32_t line;
};

struct pl_lookup {
    uint64_t address;
    struct pl_location
        *locations; // An stb_ds array: innermost first, then what it was inlined into.
};

// NULL if it is no ELF file. `fd` stays the caller's and may be closed at once.
struct pl_symbol_file *pl_symbol_file_open(int fd);
void pl_symbol_file_close(struct pl_symbol_file *file);

// `lookups` must be in rising order of address: the symbol table is then read in one pass, which
// for PyTorch's million symbols is far cheaper than indexing it.
void pl_symbols_resolve(struct pl_symbol_file *file, struct pl_lookup *lookups, size_t count,
                        bool with_lines);
void pl_lookup_deinit(struct pl_lookup *lookup);
