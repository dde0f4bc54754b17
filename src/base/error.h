// Errors are returned, and NULL means success. Whoever receives one passes it on or reports it.
#pragma once

#include "base/macros.h"

struct pl_error {
    char *message;
    const char *hint; // What to try; static text or NULL.
    int number;       // The errno behind it, or 0.
};

struct pl_error *pl_error_create(const char *format, ...) PL_PRINTF(1);
// "<subject>: <what errno says>".
struct pl_error *pl_error_system(const char *subject);
struct pl_error *pl_error_hint(struct pl_error *error, const char *hint);
struct pl_error *pl_error_prefix(struct pl_error *error, const char *prefix);
void pl_error_destroy(struct pl_error *error);
// Prints to stderr and destroys.
void pl_error_report(struct pl_error *error);
