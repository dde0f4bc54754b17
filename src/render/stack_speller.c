#include "render/stack_speller.h"

void pl_stack_spell(struct pl_stack_speller *speller, uint32_t stack, FILE *out) {
    PL_EXTEND(speller->ends, arrlenu(speller->stacks));
    for (; stack && !speller->ends[stack]; stack = speller->stacks[stack].caller)
        arrput(speller->missing, stack);
    while (arrlen(speller->path) && arrlast(speller->path) != stack)
        speller->ends[arrpop(speller->path)] = 0;
    PL_TRUNCATE(speller->text, speller->ends[stack]);
    while (arrlen(speller->missing)) {
        stack = arrpop(speller->missing);
        const char *word = speller->words[speller->stacks[stack].frame];
        arrput(speller->text, speller->separator);
        PL_APPEND(speller->text, word, strlen(word));
        speller->ends[stack] = arrlenu(speller->text);
        arrput(speller->path, stack);
    }
    fwrite_unlocked(speller->text + 1, 1, arrlenu(speller->text) - 1, out);
}

void pl_stack_speller_deinit(struct pl_stack_speller *speller) {
    PL_EACH (word, speller->words) free(*word);
    arrfree(speller->words);
    arrfree(speller->text);
    arrfree(speller->ends);
    arrfree(speller->path);
    arrfree(speller->missing);
}
