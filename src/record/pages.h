// Which pages of a process are in RAM, from /proc/PID/pagemap. Needs no privilege.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pl_range {
    uint64_t start, end;
};

enum { PL_PAGE_WINDOW = 512 };

struct pl_pagemap {
    int fd;
    bool failed;   // Nothing read since it was opened can be trusted.
    bool can_scan; // PAGEMAP_SCAN (Linux 6.7) skips holes and knows the zero page.
    bool shares;   // With relatives, since a fork.
    uint64_t window_page, window_count;
    uint64_t window[PL_PAGE_WINDOW];
};

void pl_pagemap_init(struct pl_pagemap *map, int pid, bool shares);
void pl_pagemap_deinit(struct pl_pagemap *map);

struct pl_page_count {
    uint64_t present_bytes;   // Anonymous, and not the zero page.
    uint64_t exclusive_bytes; // The part that no other process maps.
    uint64_t leading_bytes;   // The part that is unbroken from the start of the range.
};

enum pl_page_option {
    PL_PAGES_OF_FILE = 1,  // The range maps a file, whose clean pages must be told apart.
    PL_PAGES_EXCLUSIVE = 2 // Otherwise `exclusive_bytes` is not filled in.
};

// Ranges need not be aligned. Many small ones are cheapest in rising order.
struct pl_page_count pl_pages_count(struct pl_pagemap *map, struct pl_range range,
                                    unsigned options);
// Appends the runs of mapped pages, of any kind, to an stb_ds array.
void pl_pages_list(struct pl_pagemap *map, struct pl_range range, struct pl_range **runs);
