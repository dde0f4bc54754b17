#include "agent/blocks.h"

#include <sys/resource.h>

#include "agent/channel.h"
#include "agent/kernel.h"
#include "agent/stack.h"
#include "base/clock.h"

void *pl_block_refused(size_t bytes) {
    PL_VISIT(visit);
    if (!visit.entered || !bytes || !pl_channel_process()) return NULL;
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    PL_SEND(PL_RECORD_REFUSED, pl_refusal_record, .bytes = bytes,
            .stack = pl_stack_capture(PL_STACK_WHOLE), .address_limit_bytes = limit.rlim_cur);
    return NULL;
}

// A process that was running already may hold pages that no block has. Reusing them does not move
// its level, and the block may be gone before it is measured. Gives up at a stretch of new pages.
static uint64_t reused_bytes(const void *block, size_t bytes) {
    uintptr_t page_bytes = (uintptr_t)getpagesize(), end = (uintptr_t)block + bytes;
    if (bytes <= page_bytes || !pl_channel_is_attached()) return 0;
    unsigned char pages[256];
    uint64_t resident = 0;
    for (uintptr_t start = (uintptr_t)block & -page_bytes; start < end;
         start += sizeof pages * page_bytes) {
        size_t count = pl_min((end - start - 1) / page_bytes + 1, sizeof pages), found = 0;
        if (syscall(SYS_mincore, start, count * page_bytes, pages)) break;
        for (size_t i = 0; i < count; i++) found += pages[i] & 1;
        resident += found;
        if (found < count / 2) break;
    }
    return pl_min(resident * page_bytes, bytes);
}

static void record_block(const void *block, size_t bytes, struct pl_choice choice,
                         size_t padding_bytes) {
    struct pl_process_state *process = pl_channel_process();
    if (!process) return;
    pl_ticker_join(false);
    int64_t start_ns = pl_now_ns();
    bool exact = !choice.weight_bytes;
    uint64_t weight_bytes = exact ? bytes : choice.weight_bytes;
    bool from_interpreter;
    uint64_t stack = pl_stack_capture_block(exact ? PL_STACK_WHOLE : PL_STACK_INNERMOST_NATIVE,
                                            &from_interpreter);
    if (!pl_tracked_add(block, (struct pl_tracked_block){weight_bytes, exact}))
        process->ring->dropped_records++;
    else if (!PL_SEND(PL_RECORD_ALLOC, pl_block_record, .address = (uintptr_t)block, .bytes = bytes,
                      .stack = stack, .weight_bytes = choice.weight_bytes,
                      .reused_bytes = reused_bytes(block, bytes),
                      .padding_bytes = (uint32_t)padding_bytes,
                      .is_object = from_interpreter || padding_bytes))
        pl_tracked_remove(block);
    pl_level_note_growth(pl_tracked_rough_bytes(weight_bytes));
    pl_sampler_charge(&pl_thread.sampler, choice, pl_now_ns() - start_ns);
}

void *pl_block_offer(void *block, size_t bytes, struct pl_choice choice, size_t padding_bytes) {
    if (!block) return pl_block_refused(bytes);
    pl_thread.last_offered = block;
    if (!choice.record || pl_thread.nesting) return block;
    PL_VISIT(visit);
    if (visit.entered) record_block(block, bytes, choice, padding_bytes);
    return block;
}

struct pl_release pl_release_begin(const void *block, bool is_resized) {
    struct pl_release release = {.tracked = pl_tracked_remove(block)};
    if (!release.tracked.rough_bytes) return release;
    pl_thread.sampler.exact_frees += release.tracked.exact;
    if (release.tracked.exact)
        release.owes_level = pl_level_before_release(release.tracked.rough_bytes);
    else pl_level_before_sampled_release(release.tracked.rough_bytes);
    PL_SEND(PL_RECORD_FREE, pl_address_record, .address = (uintptr_t)block,
            .is_resized = is_resized);
    return release;
}

void pl_release_undo(const void *block, const struct pl_release *release) {
    if (release->tracked.rough_bytes && pl_tracked_add(block, release->tracked))
        PL_SEND(PL_RECORD_RESTORE, pl_address_record, .address = (uintptr_t)block);
}

void *pl_outer_end(void *block, size_t bytes, size_t countdown_before) {
    bool counted = pl_thread.last_offered
                       ? pl_thread.last_offered == block
                       : pl_excess(countdown_before, pl_thread.sampler.countdown) >= bytes;
    return counted ? block : pl_block_count(block, bytes);
}
