#include "record/survey.h"

#include "base/memory.h"
#include "base/text.h"
#include "record/procfs.h"

#define ARENA_BYTES (64 * PL_MIB) // glibc's heaps for threads have this size and alignment.
#define WIDEST_GUARD_BYTES PL_MIB

struct region {
    struct pl_range range;
    bool readable, writable, is_private;
    const char *name;
};

static struct region *parse_regions(char *maps) {
    struct region *regions = NULL;
    for (char *line; (line = strsep(&maps, "\n")) && *line;) {
        struct region region = {.range.start = strtoull(line, &line, 16)};
        region.range.end = strtoull(line + 1, &line, 16);
        if (strlen(line) < 5) break;
        region.readable = line[1] == 'r';
        region.writable = line[2] == 'w';
        region.is_private = line[4] == 'p';
        for (int field = 0; field < 4; field++) line = strchrnul(line + strspn(line, " "), ' ');
        region.name = line + strspn(line, " ");
        arrput(regions, region);
    }
    return regions;
}

static bool is_file(const struct region *region) { return *region->name == '/'; }

// Where the region's pages count; NULL for an allocator's heap and for what holds none.
static uint64_t *classify(const struct region *before, const struct region *region,
                          const struct region *after, struct pl_survey *survey) {
    bool joins_before = before && before->range.end == region->range.start;
    bool joins_after = after && after->range.start == region->range.end;
    if (!region->is_private || !region->readable) return NULL;
    if (is_file(region)) {
        bool relocated = joins_after && after->writable && is_file(after);
        return region->writable || relocated ? &survey->static_bytes : NULL;
    }
    if (!region->writable || !strcmp(region->name, "[heap]")) return NULL;
    if (!strcmp(region->name, "[stack]")) return &survey->stack_bytes;
    if (region->range.start % ARENA_BYTES == 0 ||
        (joins_after && !after->readable && after->range.end % ARENA_BYTES == 0))
        return NULL;
    if (joins_before && is_file(before) && before->writable) return &survey->static_bytes;
    if (joins_before && !before->readable && !is_file(before) &&
        before->range.end - before->range.start <= WIDEST_GUARD_BYTES)
        return &survey->stack_bytes;
    return &survey->foreign_bytes;
}

static int by_start(const void *a, const void *b) {
    return pl_compare(((const struct pl_range *)a)->start, ((const struct pl_range *)b)->start);
}

static uint64_t count(struct pl_pagemap *pages, struct pl_range range, unsigned options) {
    struct pl_page_count found = pl_pages_count(pages, range, options);
    return options & PL_PAGES_EXCLUSIVE ? found.exclusive_bytes : found.present_bytes;
}

bool pl_survey_take(int pid, struct pl_pagemap *pages, struct pl_range *known,
                    struct pl_range agent, bool exclusive_only, struct pl_survey *survey) {
    PL_AUTO_FREE char *maps = pl_proc_read(pid, "maps");
    bool has_ring = maps && strstr(maps, "/memfd:" PL_RING_NAME);
    PL_AUTO_ARRAY struct region *regions = parse_regions(maps);
    unsigned options = exclusive_only ? PL_PAGES_EXCLUSIVE : 0;
    *survey = (struct pl_survey){.agent_bytes = count(pages, agent, options | PL_PAGES_OF_FILE),
                                 .has_ring = has_ring};
    PL_SORT(known, by_start);
    size_t next = 0, region_count = arrlenu(regions);
    for (size_t i = 0; i < region_count; i++) {
        uint64_t *total = classify(i ? &regions[i - 1] : NULL, &regions[i],
                                   i + 1 < region_count ? &regions[i + 1] : NULL, survey);
        unsigned kind = options | (is_file(&regions[i]) ? PL_PAGES_OF_FILE : 0);
        for (struct pl_range rest = regions[i].range; total && rest.start < rest.end;) {
            while (next < arrlenu(known) && known[next].end <= rest.start) next++;
            struct pl_range skip =
                next < arrlenu(known) ? known[next] : (struct pl_range){rest.end, rest.end};
            *total +=
                count(pages, (struct pl_range){rest.start, pl_min(skip.start, rest.end)}, kind);
            rest.start = skip.end;
        }
    }
    return region_count && !pages->failed;
}
