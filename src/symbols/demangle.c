#include "symbols/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/memory.h"
#include "base/text.h"

// They can run to kilobytes and say nothing about where memory went.
static void drop_template_arguments(char *name) {
    static const char keyword[] = "operator";
    char *end = name;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (*at == 'o' && pl_text_starts(at, keyword) &&
            (at == name || at[-1] == ':' || at[-1] == ' ')) { // Its brackets are part of the name.
            size_t length = strlen(keyword) + strspn(at + strlen(keyword), "<>-=");
            if (!depth) end = (char *)memmove(end, at, length) + length;
            at += length - 1;
        } else if (*at == '<') depth++;
        else if (*at == '>' && depth) depth--;
        else if (!depth) *end++ = *at;
    }
    *end = 0;
}

char *pl_demangle(const char *name) {
    char *plain = cplus_demangle(name, DMGL_AUTO);
    if (!plain) return pl_format("%.*s", (int)strcspn(name, ".@"), name); // As in "main.cold".
    if (*plain != '<') drop_template_arguments(plain); // Not Rust's "<Type as Trait>::method".
    return plain;
}
