#include "agent/level.h"

#include <sys/resource.h>

#include "agent/channel.h"
#include "agent/kernel.h"
#include "agent/thread.h"
#include "base/clock.h"
#include "ring/readings.h"

// A reading costs about 6 us. These keep that under 0.3% of the time, with room for a burst.
#define SPACING_NS (4 * PL_MS)
#define LARGE_SPACING_NS (1 * PL_MS)
#define BURST_NS (32 * PL_MS)
#define LEAST_NOTABLE_BYTES PL_MIB
enum { NOTABLE_FRACTION = 128, LARGE_MULTIPLE = 8, SAMPLES_PAST_CHANCE = 8 };

// Threads race on these harmlessly: they only decide when to look.
static _Atomic uint64_t growth_bytes, last_anonymous_bytes;
static _Atomic int64_t paid_until_ns;
static _Atomic int64_t held_bytes, top_bytes, read_top_bytes; // In blocks, from any zero.

#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

bool pl_level_read(struct pl_level *level) {
    char statm[160];
    pl_kernel_read_statm(statm, sizeof statm);
    return pl_level_parse(statm, level);
}

void pl_level_send(enum pl_level_occasion occasion) {
    PL_VISIT(visit);
    struct pl_level level;
    if (!pl_channel_process() || !pl_level_read(&level)) return;
    STORE(growth_bytes, 0);
    STORE(top_bytes, LOAD(held_bytes));
    STORE(read_top_bytes, LOAD(held_bytes));
    STORE(last_anonymous_bytes, level.anonymous_bytes);
    PL_SEND(PL_RECORD_LEVEL, pl_level_record, .level = level, .occasion = occasion);
}

void pl_level_send_last(void) {
    enum { SIZE_PER_FAULTED = 3 };
    PL_VISIT(visit);
    struct pl_level_record record = {.occasion = PL_LEVEL_ALONE};
    struct pl_process_state *process = pl_channel_process();
    if (!process || pl_channel_borrowed() || !pl_level_read(&record.level)) return;
    // Copies made since a fork do not show in the level, and die with the process. Counting them
    // walks the page tables, which is worth it only if there were faults enough for many.
    struct rusage usage;
    struct pl_rollup rollup;
    char text[1024];
    if (process->forked && !getrusage(RUSAGE_SELF, &usage) &&
        (uint64_t)usage.ru_minflt * (uint64_t)getpagesize() >
            pl_max(record.level.anonymous_bytes / SIZE_PER_FAULTED, 8 * PL_MIB) &&
        pl_kernel_read_file("/proc/thread-self/smaps_rollup", text, sizeof text) &&
        pl_rollup_parse(text, &rollup))
        record.exclusive_bytes = rollup.exclusive_bytes;
    pl_channel_send(PL_RECORD_LEVEL, &record, sizeof record);
}

void pl_level_note_growth(uint64_t bytes) {
    STORE(growth_bytes, LOAD(growth_bytes) + bytes);
    STORE(held_bytes, LOAD(held_bytes) + (int64_t)bytes);
    STORE(top_bytes, pl_higher(LOAD(top_bytes), LOAD(held_bytes)));
}

// Large blocks may run the debt up further, so that small ones cannot crowd them out.
static bool can_afford_reading(bool large) {
    int64_t now_ns = pl_now_ns(), paid_ns = LOAD(paid_until_ns);
    if (paid_ns > now_ns + (large ? BURST_NS : 0)) return false;
    if (paid_ns < now_ns - BURST_NS) paid_ns = now_ns - BURST_NS;
    STORE(paid_until_ns, paid_ns + (large ? LARGE_SPACING_NS : SPACING_NS));
    return true;
}

// Small blocks leave the level as it is. If the last of a climb were first seen by a poll in the
// midst of their release, the peak would be put down to slack.
static void read_past_summit(int64_t notable_bytes) {
    int64_t summit_bytes = LOAD(top_bytes);
    if (summit_bytes - LOAD(read_top_bytes) < notable_bytes / 4 ||
        summit_bytes - LOAD(held_bytes) < notable_bytes || !can_afford_reading(true))
        return;
    pl_level_send(PL_LEVEL_ALONE);
    STORE(read_top_bytes, summit_bytes);
}

static bool before_release(uint64_t bytes, uint64_t least_notable_bytes) {
    if (pl_channel_is_muted()) return false;
    uint64_t notable_bytes =
        pl_max(LOAD(last_anonymous_bytes) / NOTABLE_FRACTION, least_notable_bytes);
    uint64_t grown_bytes = LOAD(growth_bytes);
    bool notable = bytes >= notable_bytes;
    bool is_read = (notable || grown_bytes >= notable_bytes) &&
                   can_afford_reading(pl_max(bytes, grown_bytes) / LARGE_MULTIPLE >= notable_bytes);
    if (is_read) pl_level_send(notable ? PL_LEVEL_BEFORE_RELEASE : PL_LEVEL_ALONE);
    else STORE(growth_bytes, pl_excess(grown_bytes, bytes));
    STORE(held_bytes, LOAD(held_bytes) - (int64_t)bytes);
    if (notable) STORE(top_bytes, LOAD(top_bytes) - (int64_t)bytes); // It takes its pages with it.
    else read_past_summit((int64_t)notable_bytes);
    return is_read && notable;
}

bool pl_level_before_release(uint64_t bytes) { return before_release(bytes, LEAST_NOTABLE_BYTES); }

void pl_level_before_sampled_release(uint64_t weight_bytes) {
    before_release(weight_bytes, pl_max(weight_bytes * SAMPLES_PAST_CHANCE, LEAST_NOTABLE_BYTES));
}
