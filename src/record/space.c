#include "record/space.h"

#include <unistd.h>

#include "record/family.h"

// The allocator's own bookkeeping touches a block that is no larger than a page.
#define ALWAYS_RESIDENT_BYTES (4 * PL_KIB)

static const struct pl_block no_block = {.kind = PL_BLOCK_NONE};

static uint64_t whole_pages(uint64_t bytes) { return pl_round_up(bytes, (uint64_t)getpagesize()); }

// The position of the first mapping that starts at or below the address.
static size_t mapping_position(const struct pl_space *space, uint64_t address) {
    size_t low = 0;
    for (size_t high = arrlenu(space->mappings); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (space->mappings[middle].address > address) low = middle + 1;
        else high = middle;
    }
    return low;
}

static struct pl_block *mapping_at(const struct pl_space *space, size_t position) {
    return position < arrlenu(space->mappings) ? &space->blocks[space->mappings[position].slot]
                                               : NULL;
}

static struct pl_block *mapping_around(const struct pl_space *space, uint64_t address) {
    struct pl_block *mapping = mapping_at(space, mapping_position(space, address));
    return mapping && address - mapping->address < mapping->bytes ? mapping : NULL;
}

static struct pl_block *insert(struct pl_job *job, struct pl_tracee *tracee,
                               struct pl_block block) {
    struct pl_space *space = &tracee->space;
    if (!arrlen(space->spare_slots)) {
        arrput(space->spare_slots, (uint32_t)arrlen(space->blocks));
        arrput(space->blocks, no_block);
    }
    uint32_t slot = arrpop(space->spare_slots);
    if (block.kind == PL_BLOCK_HEAP) pl_map_put(&space->heap, block.address, slot);
    else {
        size_t position = mapping_position(space, block.address);
        arrins(space->mappings, position, ((struct pl_mapping){block.address, slot}));
    }
    if (block.kind == PL_BLOCK_VIEW) pl_shared_add_view(job, block.file);
    if (block.is_young) arrput(space->young_slots, slot);
    if (!block.inherited) space->padding_bytes += block.padding_bytes;
    block.holding = PL_ABSENT;
    pl_block_replace(job, tracee, &space->blocks[slot], &block);
    return &space->blocks[slot];
}

static struct pl_block new_block(struct pl_job *job, enum pl_block_kind kind, uint64_t address,
                                 uint64_t bytes, uint64_t stack_key) {
    return (struct pl_block){.address = address,
                             .bytes = bytes,
                             .weight_bytes = bytes,
                             .serial = ++job->serial,
                             .stack = pl_names_stack(&job->names, stack_key),
                             .kind = kind,
                             .doubt = PL_FRESH};
}

// Makes the address a boundary between mappings.
static void split_at(struct pl_job *job, struct pl_tracee *tracee, uint64_t address) {
    struct pl_block *whole = mapping_around(&tracee->space, address);
    if (!whole || whole->address == address) return;
    struct pl_block parts[2] = {*whole, *whole};
    parts[0].bytes = address - whole->address;
    parts[1].bytes -= parts[0].bytes;
    parts[1].address = address;
    parts[1].file_offset += parts[0].bytes;
    for (struct pl_block *part = parts; part < parts + 2; part++) {
        // Where the pages of a half-touched mapping lie is not known, so it is measured anew.
        uint64_t share = !whole->inherited && pl_block_unmeasured_bytes(whole) ? 0 : part->bytes;
        part->weight_bytes = part->bytes;
        part->resident_bytes = pl_scale(whole->resident_bytes, share, whole->bytes);
        part->copied_bytes = pl_scale(whole->copied_bytes, share, whole->bytes);
        part->mapped_bytes = pl_scale(whole->mapped_bytes, share, whole->bytes);
        part->leading_bytes = 0;
        part->doubt = PL_FRESH;
    }
    pl_block_replace(job, tracee, whole, &parts[0]);
    // What a part turns out to hold is no bound on what the whole held at a peak.
    memset(whole->at_peak, 0, sizeof whole->at_peak);
    insert(job, tracee, parts[1]);
}

static struct pl_block *inherited_copy(struct pl_job *job, struct pl_tracee *heir,
                                       const struct pl_block *block) {
    struct pl_block *copy = NULL;
    if (block->kind == PL_BLOCK_HEAP) {
        uint32_t slot = pl_map_get(&heir->space.heap, block->address);
        if (slot != PL_ABSENT) copy = &heir->space.blocks[slot];
    } else if ((copy = mapping_around(&heir->space, block->address)) &&
               copy->serial == block->serial) {
        split_at(job, heir, block->address);
        split_at(job, heir, block->address + block->bytes);
        copy = mapping_around(&heir->space, block->address);
    }
    return copy && copy->inherited && copy->serial == block->serial ? copy : NULL;
}

// A block that its owner lets go lives on in the relatives that inherited it.
static void bequeath(struct pl_job *job, struct pl_tracee *owner, const struct pl_block *block) {
    PL_EACH (member, owner->family->members) {
        struct pl_block *copy = *member == owner ? NULL : inherited_copy(job, *member, block);
        if (!copy) continue;
        struct pl_block owned = *copy;
        owned.inherited = false;
        owned.copied_bytes = owned.leading_bytes = 0;
        owned.resident_bytes =
            pl_max(copy->resident_bytes, pl_min(block->resident_bytes, copy->weight_bytes));
        owned.doubt = block->doubt;
        uint64_t likely_bytes = owned.doubt == PL_FRESH ? owned.weight_bytes : owned.resident_bytes;
        pl_family_hand_over(owner, *member, pl_excess(likely_bytes, copy->resident_bytes));
        (*member)->space.padding_bytes += owned.padding_bytes;
        pl_block_replace(job, *member, copy, &owned);
        return;
    }
}

static void release(struct pl_job *job, struct pl_tracee *tracee, uint32_t slot) {
    struct pl_space *space = &tracee->space;
    struct pl_block *block = &space->blocks[slot], gone = *block;
    if (pl_block_holds_memory(block)) {
        tracee->releasing_bytes += block->inherited ? block->resident_bytes : block->weight_bytes;
        if (block->inherited)
            tracee->let_go_bytes += pl_excess(block->mapped_bytes, block->resident_bytes);
        else if (tracee->family && block->serial <= tracee->family->last_fork_serial)
            bequeath(job, tracee, block);
    }
    if (!block->inherited) space->padding_bytes -= block->padding_bytes;
    pl_block_replace(job, tracee, block, &no_block);
    gone.changed = block->changed;
    memcpy(gone.at_peak, block->at_peak, sizeof gone.at_peak);
    space->released[space->release_count++ % PL_COUNT(space->released)] = gone;
    arrput(space->spare_slots, slot);
    if (gone.kind == PL_BLOCK_VIEW) pl_shared_remove_view(job, gone.file);
}

struct pl_block *pl_space_last_released(struct pl_space *space) {
    return space->release_count
               ? &space->released[(space->release_count - 1) % PL_COUNT(space->released)]
               : NULL;
}

static const struct pl_block *find_released(const struct pl_space *space, uint64_t address) {
    for (size_t age = 1; age <= pl_min(space->release_count, PL_COUNT(space->released)); age++) {
        const struct pl_block *block =
            &space->released[(space->release_count - age) % PL_COUNT(space->released)];
        if (block->address == address) return block;
    }
    return NULL;
}

// A mapping that blocks come out of belongs to an allocator, and must not be counted beside them.
static void notice_pool(struct pl_job *job, struct pl_tracee *tracee, uint64_t address) {
    struct pl_block *mapping = mapping_around(&tracee->space, address);
    if (!mapping || !pl_block_holds_memory(mapping)) return;
    struct pl_block pool = *mapping;
    pool.kind = PL_BLOCK_POOL;
    pl_block_count_allocation(job, tracee, mapping, true);
    pl_block_replace(job, tracee, mapping, &pool);
}

void pl_space_alloc(struct pl_job *job, struct pl_tracee *tracee,
                    const struct pl_block_record *record) {
    pl_space_free(job, tracee, record->address); // In case its free was dropped.
    notice_pool(job, tracee, record->address);
    struct pl_block block =
        new_block(job, PL_BLOCK_HEAP, record->address, record->bytes, record->stack);
    block.sampled = block.is_young = record->weight_bytes;
    if (block.sampled) block.weight_bytes = record->weight_bytes;
    block.resident_bytes = block.mapped_bytes =
        block.bytes <= ALWAYS_RESIDENT_BYTES
            ? block.weight_bytes
            : pl_scale(block.weight_bytes, pl_min(record->reused_bytes, block.bytes), block.bytes);
    block.padding_bytes = (uint16_t)record->padding_bytes;
    struct pl_block *placed = insert(job, tracee, block);
    pl_block_count_allocation(job, tracee, placed, false);
    if (record->is_object)
        pl_ledger_use(job->model, placed->holding, PL_OBJECT_BYTES, block.weight_bytes);
}

void pl_space_age(struct pl_job *job, struct pl_tracee *tracee) {
    PL_EACH (slot, tracee->space.young_slots) {
        struct pl_block *block = &tracee->space.blocks[*slot], older = *block;
        older.is_young = false;
        if (block->is_young) pl_block_replace(job, tracee, block, &older);
    }
    PL_CLEAR(tracee->space.young_slots);
}

void pl_space_free(struct pl_job *job, struct pl_tracee *tracee, uint64_t address) {
    uint32_t slot = pl_map_take(&tracee->space.heap, address);
    if (slot != PL_ABSENT) release(job, tracee, slot);
}

void pl_space_restore(struct pl_job *job, struct pl_tracee *tracee, uint64_t address) {
    const struct pl_block *block = find_released(&tracee->space, address);
    if (block && block->kind == PL_BLOCK_HEAP &&
        pl_map_get(&tracee->space.heap, address) == PL_ABSENT)
        insert(job, tracee, *block);
}

void pl_space_unmap(struct pl_job *job, struct pl_tracee *tracee, uint64_t address,
                    uint64_t bytes) {
    struct pl_space *space = &tracee->space;
    const struct pl_block *mapping = mapping_around(space, address);
    uint64_t end = address + (bytes || !mapping ? whole_pages(bytes) : mapping->bytes);
    if (end <= address) return;
    split_at(job, tracee, address);
    split_at(job, tracee, end);
    size_t first = mapping_position(space, end - 1), last = first;
    for (; last < arrlenu(space->mappings) && space->mappings[last].address >= address; last++)
        release(job, tracee, space->mappings[last].slot);
    if (last > first) arrdeln(space->mappings, first, last - first);
}

void pl_space_map(struct pl_job *job, struct pl_tracee *tracee,
                  const struct pl_map_record *record) {
    static const uint8_t kinds[] = {[PL_MAP_PRIVATE] = PL_BLOCK_MAPPING,
                                    [PL_MAP_PRIVATE_FILE] = PL_BLOCK_FILE_MAPPING,
                                    [PL_MAP_POOL] = PL_BLOCK_POOL,
                                    [PL_MAP_SHARED] = PL_BLOCK_VIEW};
    if (record->kind >= PL_COUNT(kinds) || !record->bytes) return;
    pl_space_unmap(job, tracee, record->address, record->bytes);
    struct pl_block block = new_block(job, kinds[record->kind], record->address,
                                      whole_pages(record->bytes), record->stack);
    // A mapped file is mostly read, as a model's weights are. Its pages count once they are
    // written.
    if (block.kind == PL_BLOCK_FILE_MAPPING) block.doubt = PL_DORMANT;
    if (block.kind == PL_BLOCK_VIEW) {
        block.file = pl_shared_find_mapped(job, tracee, record, block.stack);
        block.file_offset = record->file_offset;
    }
    if (block.kind != PL_BLOCK_NONE && block.file != PL_ABSENT)
        pl_block_count_allocation(job, tracee, insert(job, tracee, block), false);
}

void pl_space_remap(struct pl_job *job, struct pl_tracee *tracee,
                    const struct pl_remap_record *record) {
    const struct pl_block *found = find_released(&tracee->space, record->old_address);
    if (!found || found->kind == PL_BLOCK_HEAP || !record->bytes) return;
    struct pl_block old = *found;
    struct pl_block block =
        new_block(job, old.kind, record->address, whole_pages(record->bytes), record->stack);
    if (!block.stack) block.stack = old.stack;
    if (block.bytes >= old.bytes && !old.inherited) block.resident_bytes = old.resident_bytes;
    block.file = old.file;
    block.file_offset = old.file_offset;
    pl_space_unmap(job, tracee, block.address, block.bytes);
    if (block.kind == PL_BLOCK_VIEW && !pl_shared_is_known(job, block.file)) return;
    struct pl_block *placed = insert(job, tracee, block);
    if (record->stack) pl_block_count_allocation(job, tracee, placed, false);
}

void pl_space_discard(struct pl_job *job, struct pl_tracee *tracee, uint64_t address,
                      uint64_t bytes) {
    struct pl_space *space = &tracee->space;
    struct pl_block *mapping;
    for (size_t position = mapping_position(space, address + bytes - 1);
         (mapping = mapping_at(space, position)) && mapping->address + mapping->bytes > address;
         position++) {
        if (!pl_block_holds_memory(mapping)) continue;
        struct pl_block rest = *mapping;
        uint64_t overlap =
            pl_min(address + bytes, rest.address + rest.bytes) - pl_max(address, rest.address);
        rest.resident_bytes = pl_excess(rest.resident_bytes, overlap);
        rest.copied_bytes = pl_min(rest.copied_bytes, rest.resident_bytes);
        rest.leading_bytes = 0;
        rest.doubt = PL_FILLING;
        rest.serial =
            ++job->serial; // What it held before no longer follows from what it holds now.
        tracee->releasing_bytes += overlap;
        pl_block_replace(job, tracee, mapping, &rest);
        memset(mapping->at_peak, 0, sizeof mapping->at_peak);
    }
}

void pl_space_inherit(struct pl_job *job, struct pl_tracee *child, const struct pl_tracee *parent) {
    struct pl_space *space = &child->space;
    PL_APPEND(space->blocks, parent->space.blocks, arrlenu(parent->space.blocks));
    PL_APPEND(space->spare_slots, parent->space.spare_slots, arrlenu(parent->space.spare_slots));
    PL_APPEND(space->mappings, parent->space.mappings, arrlenu(parent->space.mappings));
    space->heap = pl_map_copy(&parent->space.heap);
    PL_EACH (block, space->blocks) {
        if (block->kind == PL_BLOCK_VIEW) pl_shared_add_view(job, block->file);
        if (!block->inherited)
            block->mapped_bytes =
                block->doubt == PL_FRESH ? block->weight_bytes : block->resident_bytes;
        block->inherited = true;
        block->is_young = false;
        block->resident_bytes = block->copied_bytes = 0;
        block->holding = PL_ABSENT;
        block->changed = 0;
    }
}

void pl_space_charge_newborn(struct pl_job *job, struct pl_tracee *child) {
    PL_EACH (block, child->space.blocks) {
        if (block->inherited || !pl_block_holds_memory(block)) continue;
        struct pl_block owned = *block;
        *block = no_block;
        pl_block_replace(job, child, block, &owned);
    }
}

void pl_space_clear(struct pl_job *job, struct pl_tracee *tracee) {
    struct pl_space *space = &tracee->space;
    for (uint32_t slot = 0; slot < arrlenu(space->blocks); slot++) {
        const struct pl_block *block = &space->blocks[slot];
        bool untouched_copy =
            block->inherited && !block->resident_bytes && block->kind != PL_BLOCK_VIEW;
        if (block->kind != PL_BLOCK_NONE && !untouched_copy) release(job, tracee, slot);
    }
    arrfree(space->blocks);
    arrfree(space->spare_slots);
    arrfree(space->young_slots);
    arrfree(space->mappings);
    pl_map_deinit(&space->heap);
    *space = (struct pl_space){0};
}
