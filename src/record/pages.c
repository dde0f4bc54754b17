#include "record/pages.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "record/procfs.h"

#define ENTRY_PRESENT ((uint64_t)1 << 63)
#define ENTRY_FILE ((uint64_t)1 << 61)
#define ENTRY_EXCLUSIVE ((uint64_t)1 << 56)
#define LEAST_SCAN_BYTES (128 * PL_KIB)
// Without PAGEMAP_SCAN, a reservation of terabytes would take seconds; past this it is sampled.
#define MOST_READ_BYTES (64 * PL_GIB)

// From <linux/fs.h>, for older headers.
enum { IS_FILE = 1 << 2, IS_PRESENT = 1 << 3, IS_ZERO_PAGE = 1 << 5 };
struct scan_request {
    uint64_t size, flags, start, end, walk_end, regions, region_room, most_pages;
    uint64_t inverted, required, any_of, returned;
};
struct scan_region {
    struct pl_range range;
    uint64_t categories;
};
#define SCAN_PAGES _IOWR('f', 16, struct scan_request)

static uint64_t page_bytes(void) { return (uint64_t)getpagesize(); }

void pl_pagemap_init(struct pl_pagemap *map, int pid, bool shares) {
    map->fd = pl_proc_open(pid, "pagemap");
    map->failed = map->fd < 0;
    map->can_scan = true;
    map->shares = shares;
    map->window_page = map->window_count = 0;
}

void pl_pagemap_deinit(struct pl_pagemap *map) {
    if (map->fd >= 0) close(map->fd);
}

static void add_run(struct pl_range **runs, struct pl_range run, struct pl_range within) {
    run = (struct pl_range){pl_max(run.start, within.start), pl_min(run.end, within.end)};
    if (run.start >= run.end) return;
    if (arrlen(*runs) && arrlast(*runs).end == run.start && run.start != within.start)
        arrlast(*runs).end = run.end;
    else arrput(*runs, run);
}

static bool scan_runs(struct pl_pagemap *map, struct pl_range range, uint64_t excluded,
                      struct pl_range **runs) {
    struct scan_region regions[256];
    struct scan_request request = {.size = sizeof request,
                                   .start = range.start & ~(page_bytes() - 1),
                                   .end = pl_round_up(range.end, page_bytes()),
                                   .regions = (uintptr_t)regions,
                                   .region_room = PL_COUNT(regions),
                                   .inverted = excluded,
                                   .required = IS_PRESENT | excluded,
                                   .returned = IS_PRESENT};
    for (bool first = true;; first = false) {
        int count = ioctl(map->fd, SCAN_PAGES, &request);
        if (count < 0 && first) return map->can_scan = false;
        map->failed |= count < 0;
        for (int i = 0; i < count; i++) add_run(runs, regions[i].range, range);
        if (count < (int)PL_COUNT(regions)) return true;
        request.start = regions[count - 1].range.end;
    }
}

static uint64_t entry_for(struct pl_pagemap *map, uint64_t page, uint64_t last_page) {
    enum { READ_AHEAD = 32 };
    if (page - map->window_page >= map->window_count) {
        uint64_t wanted = pl_min(pl_max(last_page - page + 1, READ_AHEAD), PL_PAGE_WINDOW);
        ssize_t got = pread(map->fd, map->window, wanted * 8, (off_t)(page * 8));
        map->failed |= got < 8;
        if (got < 8) return 0;
        map->window_page = page;
        map->window_count = (uint64_t)got / 8;
    }
    return map->window[page - map->window_page];
}

static void read_runs(struct pl_pagemap *map, struct pl_range range, uint64_t mask, uint64_t wanted,
                      struct pl_range **runs) {
    uint64_t bytes = page_bytes(), last = (range.end - 1) / bytes;
    uint64_t stride = 1 + (range.end - range.start) / MOST_READ_BYTES;
    for (uint64_t page = range.start / bytes; page <= last && !map->failed; page++) {
        // Of every `stride` windows the first is read, and each of its pages stands for that many.
        uint64_t offset = (page - range.start / bytes) % PL_PAGE_WINDOW;
        uint64_t start = (page - offset + offset * stride) * bytes;
        if ((entry_for(map, page, last) & mask) == wanted)
            add_run(runs, (struct pl_range){start, start + stride * bytes}, range);
        if (offset == PL_PAGE_WINDOW - 1) page += (stride - 1) * PL_PAGE_WINDOW;
    }
}

static uint64_t total_bytes(const struct pl_range *runs) {
    uint64_t bytes = 0;
    PL_EACH (run, runs) bytes += run->end - run->start;
    return bytes;
}

struct pl_page_count pl_pages_count(struct pl_pagemap *map, struct pl_range range,
                                    unsigned options) {
    if (map->failed || range.start >= range.end) return (struct pl_page_count){0};
    PL_AUTO_ARRAY struct pl_range *present = NULL;
    uint64_t excluded = IS_ZERO_PAGE | (options & PL_PAGES_OF_FILE ? IS_FILE : 0);
    if (!map->can_scan || range.end - range.start < LEAST_SCAN_BYTES ||
        !scan_runs(map, range, excluded, &present)) {
        // In a process without relatives, the zero page is the only one that is not exclusive.
        uint64_t own = map->shares || map->can_scan ? 0 : ENTRY_EXCLUSIVE;
        read_runs(map, range, ENTRY_PRESENT | ENTRY_FILE | own, ENTRY_PRESENT | own, &present);
    }
    struct pl_page_count count = {.present_bytes = total_bytes(present)};
    if (arrlen(present) && present[0].start == range.start)
        count.leading_bytes = present[0].end - range.start;
    if (options & PL_PAGES_EXCLUSIVE) {
        PL_AUTO_ARRAY struct pl_range *exclusive = NULL;
        PL_EACH (run, present) read_runs(map, *run, ENTRY_EXCLUSIVE, ENTRY_EXCLUSIVE, &exclusive);
        count.exclusive_bytes = total_bytes(exclusive);
    }
    return count;
}

void pl_pages_list(struct pl_pagemap *map, struct pl_range range, struct pl_range **runs) {
    if (!map->failed && !(map->can_scan && scan_runs(map, range, 0, runs)))
        read_runs(map, range, ENTRY_PRESENT, ENTRY_PRESENT, runs);
}
