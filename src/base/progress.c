#include "base/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"

void pl_progress_start(struct pl_progress *progress, uint64_t total_bytes) {
    *progress =
        (struct pl_progress){.total_bytes = total_bytes,
                             .due_ns = isatty(STDERR_FILENO) ? pl_now_ns() + 500 * PL_MS : 0};
}

void pl_progress_advance(struct pl_progress *progress, uint64_t bytes) {
    int64_t due_ns = progress ? progress->due_ns : 0;
    if (!due_ns) return;
    uint64_t done = atomic_fetch_add(&progress->done_bytes, bytes) + bytes,
             total = progress->total_bytes;
    int64_t now_ns = pl_now_ns();
    if (now_ns < due_ns ||
        !atomic_compare_exchange_strong(&progress->due_ns, &due_ns, now_ns + 100 * PL_MS))
        return;
    progress->shown = true;
    if (total < done) fprintf(stderr, "\rRead %-10s", pl_size_text(done).text);
    else
        fprintf(stderr, "\rRead %3d%% of %s", (int)pl_scale(done, 100, total),
                pl_size_text(total).text);
}

void pl_progress_finish(struct pl_progress *progress) {
    if (progress->shown) fprintf(stderr, "\r%24s\r", "");
}
