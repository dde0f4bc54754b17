#include "record/inspection.h"

#include "base/file.h"
#include "base/memory.h"
#include "record/procfs.h"

static int by_address(const void *a, const void *b) {
    return pl_compare(((const struct pl_probe *)a)->range.start,
                      ((const struct pl_probe *)b)->range.start);
}

static bool read_level(int pid, struct pl_level *level) {
    PL_AUTO_CLOSE int fd = pl_proc_open(pid, "statm");
    return pl_proc_level(fd, level);
}

static void measure_pages(struct pl_subject *subject) {
    PL_CLEANUP(pl_pagemap_deinit) struct pl_pagemap pages;
    pl_pagemap_init(&pages, subject->pid, subject->shares);
    PL_SORT(subject->probes, by_address);
    PL_EACH (probe, subject->probes) {
        if (probe->lists_runs) pl_pages_list(&pages, probe->range, &probe->runs);
        else probe->count = pl_pages_count(&pages, probe->range, probe->options);
    }
    subject->measured = !pages.failed;
    subject->refused = pages.fd < 0;
    if (!subject->wants_survey) return;
    subject->surveyed = pl_survey_take(subject->pid, &pages, subject->known, subject->agent,
                                       subject->shares && !subject->is_eldest, &subject->survey);
    PL_AUTO_FREE char *status = pl_proc_read(subject->pid, "status");
    pl_keyed_number(status, "RssShmem:", &subject->shared_bytes);
    subject->shared_bytes *= PL_KIB;
}

void pl_inspection_run(void *task) {
    struct pl_inspection *inspection = task;
    // The rollups are added up, so they are read back to back.
    PL_EACH (subject, inspection->subjects) {
        PL_AUTO_FREE char *text =
            subject->wants_rollup ? pl_proc_read(subject->pid, "smaps_rollup") : NULL;
        subject->rolled_up = pl_rollup_parse(text, &subject->rollup);
    }
    PL_EACH (subject, inspection->subjects) {
        measure_pages(subject);
        // A process that died meanwhile reads as empty. One that let go of shared pages has left
        // its share to relatives that were read after it.
        struct pl_level level;
        bool alive = read_level(subject->pid, &level);
        uint64_t before = subject->rollup.anonymous_bytes;
        subject->refused =
            alive && (subject->refused || (subject->wants_rollup && !subject->rolled_up));
        subject->measured &= alive;
        subject->surveyed &= alive;
        subject->rolled_up &= alive && level.anonymous_bytes >= before - before / 20;
    }
}

void pl_inspection_destroy(struct pl_inspection *inspection) {
    if (!inspection) return;
    PL_EACH (subject, inspection->subjects) {
        PL_EACH (probe, subject->probes) arrfree(probe->runs);
        arrfree(subject->probes);
        arrfree(subject->known);
    }
    arrfree(inspection->subjects);
    free(inspection);
}
