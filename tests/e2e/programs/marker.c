// A library to preload. It prints the name of each program that it is loaded into.
#include <errno.h>
#include <stdio.h>

__attribute__((constructor)) static void announce(void) {
    dprintf(1, "marker in %s\n", program_invocation_short_name);
}
