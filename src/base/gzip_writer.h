// Writes a gzip file.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct pl_gzip_writer *pl_gzip_writer_create(FILE *out);
// The last piece destroys the writer.
void pl_gzip_write(struct pl_gzip_writer *writer, const uint8_t *bytes, size_t length,
                   bool is_last);
