#include "ring/readings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

bool pl_level_parse(const char *statm, struct pl_level *level) {
    char *end;
    uint64_t page_bytes = (uint64_t)getpagesize();
    uint64_t mapped = strtoull(statm, &end, 10), resident = strtoull(end, &end, 10);
    uint64_t file = strtoull(end, &end, 10);
    *level = (struct pl_level){mapped * page_bytes, pl_excess(resident, file) * page_bytes,
                               file * page_bytes};
    return mapped > 0;
}

bool pl_keyed_number(const char *text, const char *key, uint64_t *number) {
    for (const char *at = text; at && (at = strstr(at, key)); at++) {
        if (at != text && at[-1] != '\n') continue;
        *number = strtoull(at + strlen(key), NULL, 10);
        return true;
    }
    return false;
}

bool pl_rollup_parse(const char *text, struct pl_rollup *rollup) {
    uint64_t anonymous, fair, dirty, shared, file;
    if (!pl_keyed_number(text, "Anonymous:", &anonymous) ||
        !pl_keyed_number(text, "Pss_Anon:", &fair) ||
        !pl_keyed_number(text, "Private_Dirty:", &dirty) ||
        !pl_keyed_number(text, "Pss_Shmem:", &shared) || !pl_keyed_number(text, "Pss_File:", &file))
        return false;
    *rollup = (struct pl_rollup){anonymous * PL_KIB, fair * PL_KIB,
                                 pl_min(fair, pl_excess(dirty, shared)) * PL_KIB, file * PL_KIB};
    return true;
}
