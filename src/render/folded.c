// Folded stacks: a line for each, with its frames from the outside in and then its weight.
#include <inttypes.h>

#include "render/exports.h"
#include "render/stack_speller.h"

// The format has no escapes. A semicolon parts frames, a line that starts with # is a comment, and
// a number after a space is a weight: flamegraph.pl reads two as a comparison.
static char *disarm(const char *label) {
    label += strspn(label, " ");
    char *name = pl_format("%s", *label ? label : "_"), *end = name + strlen(name);
    for (char *at = name; (at = strchr(at, ';'));) *at = ',';
    if (*name == '#') *name = '_';
    while (end[-1] == ' ') *--end = 0;
    char *space = strrchr(name, ' ');
    if (space && !space[1 + strspn(space + 1, "0123456789.")]) *space = '_';
    return name;
}

void pl_render_folded(FILE *out, const struct pl_stack_profile *profile) {
    PL_CLEANUP(pl_stack_speller_deinit)
    struct pl_stack_speller speller = {profile->names->stacks, .separator = ';'};
    PL_EACH (label, profile->labels) arrput(speller.words, disarm(pl_text(profile->names, *label)));
    PL_EACH (weight, profile->measures[profile->usual].weights) {
        pl_stack_spell(&speller, profile->samples[weight->sample].stack, out);
        fprintf(out, " %" PRId64 "\n", weight->value);
    }
}
