// The outputs of a report. Renderers format; they compute nothing.
#pragma once

#include <stdio.h>

#include "analyze/report.h"

struct pl_render_options {
    size_t top;     // The most rows in a list; 0 for the output's own default.
    size_t columns; // Of the terminal; 0 if the output is none.
    bool colour;
    bool brief; // Only the first screen.
};

// Fills in what the stream itself decides: its width, and colour unless NO_COLOR is set.
struct pl_render_options pl_render_options_for(FILE *out);

void pl_render_text(FILE *out, const struct pl_report *report, struct pl_render_options options);
void pl_render_json(FILE *out, const struct pl_report *report, struct pl_render_options options);
