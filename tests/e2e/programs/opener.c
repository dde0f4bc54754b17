// A library that opens another by its bare name, which only this one's RUNPATH can find.
#include <dlfcn.h>
#include <stddef.h>

int open_inner(void) { return dlopen("libinner.so", RTLD_NOW) != NULL; }
