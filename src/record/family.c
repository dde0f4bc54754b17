#include "record/family.h"

void pl_family_join(struct pl_job *job, struct pl_tracee *parent, struct pl_tracee *child) {
    if (!parent->family) {
        parent->family = pl_zalloc(1, sizeof *parent->family);
        arrput(parent->family->members, parent);
    }
    child->family = parent->family;
    child->family->last_fork_serial = job->serial;
    arrput(child->family->members, child);
}

bool pl_family_is_eldest(const struct pl_tracee *tracee) {
    return !tracee->family || tracee->family->members[0] == tracee;
}

void pl_family_note_birth(struct pl_job *job, struct pl_tracee *child) {
    uint64_t bytes = child->level.anonymous_bytes;
    // Blocks that its parent freed while it was being born are its own already.
    child->discount_bytes =
        pl_family_is_eldest(child) ? 0 : pl_excess(bytes, pl_tracee_placed_bytes(job, child));
    child->at_family_scan.anonymous_bytes = bytes;
}

void pl_family_leave(struct pl_job *job, struct pl_tracee *tracee) {
    struct pl_family *family = tracee->family;
    if (!family) return;
    pl_family_note_fall(tracee, tracee->level.anonymous_bytes);
    size_t position = 0;
    while (family->members[position] != tracee) position++;
    arrdel(family->members, position);
    tracee->family = NULL;
    family->changed_ns = job->now_ns;
    family->members[0]->discount_bytes = 0;
    if (arrlen(family->members) > 1) return;
    family->members[0]->family = NULL;
    arrfree(family->members);
    free(family);
}

void pl_family_hand_over(const struct pl_tracee *giver, struct pl_tracee *heir, uint64_t bytes) {
    if (heir->handover.giver != giver->id) heir->handover = (struct pl_handover){giver->id, 0};
    heir->handover.bytes += bytes;
}

void pl_family_note_fall(struct pl_tracee *tracee, uint64_t bytes) {
    tracee->discount_bytes = pl_excess(tracee->discount_bytes, pl_min(tracee->let_go_bytes, bytes));
    tracee->let_go_bytes = 0;
    if (!tracee->family) return;
    PL_EACH (member, tracee->family->members) {
        struct pl_tracee *heir = *member;
        if (heir->handover.giver != tracee->id) continue;
        uint64_t moved_bytes = pl_min(heir->handover.bytes, bytes);
        heir->discount_bytes = pl_excess(heir->discount_bytes, moved_bytes);
        heir->handover = (struct pl_handover){0};
        bytes -= moved_bytes;
    }
}

// Without page frame numbers, pages that are not exclusive are taken to be the same ones in every
// member. So a block occupies each member's exclusive pages, plus the most that any member shares.
struct sharing {
    uint64_t owner_shared_bytes, owner_present_bytes, most_shared_bytes;
    const struct pl_probe *widest;
};

static uint64_t shared_bytes(const struct pl_probe *probe) {
    return pl_excess(probe->count.present_bytes, probe->count.exclusive_bytes);
}

static struct pl_block *probed_block(struct pl_tracee *tracee, const struct pl_subject *subject,
                                     const struct pl_probe *probe) {
    return tracee && subject->measured ? pl_probe_block(tracee, probe) : NULL;
}

static struct sharing *sharing_of(struct sharing **all, struct pl_map *index,
                                  const struct pl_probe *probe) {
    uint64_t key = pl_mix(probe->serial, probe->range.start);
    uint32_t position = pl_map_get(index, key);
    if (position == PL_ABSENT) {
        pl_map_put(index, key, position = (uint32_t)arrlen(*all));
        arrput(*all, (struct sharing){0});
    }
    return &(*all)[position];
}

// Returns the shared bytes that the member is charged for through this block.
static uint64_t charge_block(struct pl_job *job, struct pl_tracee *tracee, struct pl_block *block,
                             const struct pl_probe *probe, const struct sharing *sharing) {
    if (!block->inherited) return pl_scale(block->weight_bytes, shared_bytes(probe), block->bytes);
    // When the owner has written to a page, the old copy is left to its heirs.
    uint64_t orphaned = sharing->widest == probe
                            ? pl_excess(sharing->most_shared_bytes, sharing->owner_shared_bytes)
                            : 0;
    uint64_t own = probe->count.exclusive_bytes + orphaned;
    struct pl_block next = *block;
    next.resident_bytes = pl_scale(block->weight_bytes, own, block->bytes);
    next.copied_bytes =
        pl_scale(block->weight_bytes, pl_min(own, sharing->owner_present_bytes), block->bytes);
    next.mapped_bytes = pl_scale(block->weight_bytes, probe->count.present_bytes, block->bytes);
    next.doubt = next.resident_bytes > block->resident_bytes + block->weight_bytes / 100
                     ? PL_FILLING
                     : PL_DORMANT;
    pl_block_replace(job, tracee, block, &next);
    return pl_scale(block->weight_bytes, orphaned, block->bytes);
}

static void charge_blocks(struct pl_job *job, const struct pl_subject *subjects,
                          struct pl_tracee *const *members, uint64_t *claims) {
    PL_AUTO_ARRAY struct sharing *all = NULL;
    PL_AUTO_MAP struct pl_map index = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < arrlenu(subjects); i++) {
            PL_EACH (probe, subjects[i].probes) {
                struct pl_block *block = probed_block(members[i], &subjects[i], probe);
                if (!block || !(probe->options & PL_PAGES_EXCLUSIVE)) continue;
                struct sharing *sharing = sharing_of(&all, &index, probe);
                if (pass) claims[i] += charge_block(job, members[i], block, probe, sharing);
                else if (!block->inherited) {
                    sharing->owner_shared_bytes = shared_bytes(probe);
                    sharing->owner_present_bytes = probe->count.present_bytes;
                } else if (shared_bytes(probe) > sharing->most_shared_bytes) {
                    sharing->most_shared_bytes = shared_bytes(probe);
                    sharing->widest = probe;
                }
            }
        }
    }
}

// The fair shares add up to the family's true size. What the eldest does not map is divided among
// the others: first their exclusive pages, then the rest by what their blocks claim.
static void set_discounts(const struct pl_subject *subjects, struct pl_tracee *const *members,
                          const uint64_t *claims) {
    size_t count = arrlenu(subjects);
    uint64_t total = 0, exclusive = 0, claimed = 0;
    for (size_t i = 0; i < count; i++) {
        if (!members[i] || !subjects[i].rolled_up) return;
        total += subjects[i].rollup.fair_bytes;
        exclusive += i ? subjects[i].rollup.exclusive_bytes : 0;
        claimed += i ? claims[i] + 1 : 0;
    }
    uint64_t rest = pl_excess(total, subjects[0].rollup.anonymous_bytes);
    for (size_t i = 1; i < count; i++) {
        uint64_t own =
            pl_scale(subjects[i].rollup.exclusive_bytes, pl_min(rest, exclusive), exclusive) +
            pl_scale(pl_excess(rest, exclusive), claims[i] + 1, claimed);
        members[i]->discount_bytes = pl_excess(subjects[i].rollup.anonymous_bytes, own);
        members[i]->handover = (struct pl_handover){0};
    }
}

void pl_family_apply(struct pl_job *job, const struct pl_inspection *inspection,
                     struct pl_tracee *const *members) {
    PL_AUTO_FREE uint64_t *claims = pl_zalloc(arrlenu(inspection->subjects), sizeof *claims);
    charge_blocks(job, inspection->subjects, members, claims);
    set_discounts(inspection->subjects, members, claims);
}
