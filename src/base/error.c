#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"

struct pl_error *pl_error_create(const char *format, ...) {
    char message[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    struct pl_error *error = pl_zalloc(1, sizeof *error);
    error->message = pl_format("%s", message);
    return error;
}

struct pl_error *pl_error_system(const char *subject) {
    int number = errno;
    struct pl_error *error = pl_error_create("%s: %s", subject, strerror(number));
    error->number = number;
    return error;
}

struct pl_error *pl_error_hint(struct pl_error *error, const char *hint) {
    error->hint = hint;
    return error;
}

struct pl_error *pl_error_prefix(struct pl_error *error, const char *prefix) {
    PL_AUTO_FREE char *message = error->message;
    error->message = pl_format("%s: %s", prefix, message);
    return error;
}

void pl_error_destroy(struct pl_error *error) {
    if (error) free(error->message);
    free(error);
}

void pl_error_report(struct pl_error *error) {
    fputs("peakline: ", stderr);
    pl_text_print(stderr, error->message, PL_ANY_WIDTH);
    fputc('\n', stderr);
    if (error->hint) fprintf(stderr, "  hint: %s\n", error->hint);
    pl_error_destroy(error);
}
