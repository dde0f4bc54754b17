#include "agent/unwind.h"

#include "agent/cfi.h"
#include "agent/hash.h"
#include "agent/kernel.h"
#include "agent/thread.h"

#define LONGEST_PROBE_BYTES (256 * PL_KIB)

union packed_rule {
    uint64_t word;
    struct {
        uint64_t module : PL_MODULE_BITS, base : 2;
        int64_t cfa_slots : 22, return_slots : 14, frame_pointer_slots : 14;
    };
};

static struct pl_cache_entry rules[1 << 14];

static union packed_rule decode_rule(uintptr_t address, uintptr_t *function) {
    union packed_rule packed = {.module = pl_module_find(address)};
    if (packed.module == PL_NO_MODULE) return (union packed_rule){0};
    struct pl_frame_rule rule = pl_cfi_rule(pl_modules[packed.module].frame_index, address);
    *function = rule.function;
    packed.cfa_slots = rule.cfa_offset / 8;
    packed.return_slots = rule.return_offset / 8;
    packed.frame_pointer_slots = rule.frame_pointer_offset / 8;
    bool fits = (int64_t)packed.cfa_slots * 8 == rule.cfa_offset &&
                (int64_t)packed.return_slots * 8 == rule.return_offset &&
                (int64_t)packed.frame_pointer_slots * 8 == rule.frame_pointer_offset;
    packed.base = fits ? rule.base : PL_CFA_UNKNOWN;
    return packed;
}

static PL_NOINLINE union packed_rule learn_rule(uintptr_t address) {
    uintptr_t function;
    union packed_rule packed = decode_rule(address, &function);
    if (packed.module != PL_NO_MODULE)
        pl_cache_put(PL_CACHE_ENTRY(rules, address), address, packed.word);
    return packed;
}

static PL_NOINLINE bool extend_readable(uintptr_t address) {
    uintptr_t page = address & ~(PL_PROBE_BYTES - 1);
    uintptr_t start = pl_thread.readable_start, end = pl_thread.readable_end;
    if (page + LONGEST_PROBE_BYTES < start || page > end + LONGEST_PROBE_BYTES) start = end = page;
    while (end <= page && pl_kernel_can_read(end)) end += PL_PROBE_BYTES;
    while (start > page && pl_kernel_can_read(start - PL_PROBE_BYTES)) start -= PL_PROBE_BYTES;
    if (page < start || page >= end) { // Another stack, past a guard page.
        if (!pl_kernel_can_read(page)) return false;
        start = page;
        end = page + PL_PROBE_BYTES;
    }
    pl_thread.readable_start = start;
    pl_thread.readable_end = end;
    return true;
}

// Hand-written code can carry wrong rules, so no address is trusted.
PL_INLINE bool load(uintptr_t address, uintptr_t floor, uintptr_t *value) {
    bool known = address >= pl_thread.readable_start && address < pl_thread.readable_end;
    if (address % 8 || address < floor || (PL_UNLIKELY(!known) && !extend_readable(address)))
        return false;
    *value = *(const uintptr_t *)address;
    return true;
}

PL_INLINE uintptr_t slot(uintptr_t base, int64_t slots) { return base + (uintptr_t)slots * 8; }

PL_INLINE uintptr_t without_signature(uintptr_t return_address) {
#ifdef __aarch64__
    return_address &= ((uintptr_t)1 << 48) - 1; // The rest is the pointer authentication code.
#endif
    return return_address;
}

PL_INLINE bool step(struct pl_unwinder *unwinder, union packed_rule rule,
                    uintptr_t red_zone_bytes) {
    uintptr_t floor = unwinder->stack_pointer - red_zone_bytes,
              *frame_pointer = &unwinder->frame_pointer;
    uintptr_t cfa =
        slot(rule.base == PL_CFA_STACK_POINTER ? unwinder->stack_pointer : *frame_pointer,
             rule.cfa_slots);
    if (rule.base == PL_CFA_UNKNOWN) return false;
    if (rule.base == PL_CFA_SAVED &&
        !(load(cfa, floor, &cfa) && load(*frame_pointer, floor, frame_pointer)))
        return false;
    if (cfa <= unwinder->stack_pointer ||
        !load(slot(cfa, rule.return_slots), floor, &unwinder->address))
        return false;
    if (rule.frame_pointer_slots &&
        !load(slot(cfa, rule.frame_pointer_slots), floor, frame_pointer))
        return false;
    unwinder->address = without_signature(unwinder->address);
    unwinder->stack_pointer = cfa;
    return true;
}

bool pl_unwind_next(struct pl_unwinder *unwinder, struct pl_native_frame *frame) {
    if (!unwinder->address) return false;
    uintptr_t call = unwinder->address - 1; // A call that never returns can end its function.
    union packed_rule rule = {pl_cache_get(PL_CACHE_ENTRY(rules, call), call)};
    if (PL_UNLIKELY(!pl_modules[rule.module].loaded)) rule = learn_rule(call);
    if (rule.module == PL_NO_MODULE) return false;
    frame->module = &pl_modules[rule.module];
    frame->address = unwinder->address;
    if (!step(unwinder, rule, 0)) unwinder->address = 0;
    frame->stack_end = unwinder->stack_pointer;
    return true;
}

struct pl_unwinder pl_unwind_interrupted(const ucontext_t *context, struct pl_native_frame *leaf,
                                         uintptr_t *function) {
    enum { RED_ZONE_BYTES = 128 }; // An epilogue's rule still names the slots that it has popped.
    const mcontext_t *machine = &context->uc_mcontext;
#ifdef __x86_64__
    struct pl_unwinder unwinder = {(uintptr_t)machine->gregs[REG_RIP],
                                   (uintptr_t)machine->gregs[REG_RSP],
                                   (uintptr_t)machine->gregs[REG_RBP]};
#else
    struct pl_unwinder unwinder = {machine->pc, machine->sp, machine->regs[29]};
#endif
    // Nearly every sample has an address of its own, so caching its rule would only evict others.
    *function = 0;
    union packed_rule rule = decode_rule(unwinder.address, function);
    *leaf = (struct pl_native_frame){rule.module == PL_NO_MODULE ? NULL : &pl_modules[rule.module],
                                     unwinder.address + 1};
    if (!step(&unwinder, rule, RED_ZONE_BYTES)) {
#ifdef __x86_64__
        // A jump stub has pushed nothing. Elsewhere this gives no module's address, and the walk
        // ends.
        if (!leaf->module || !*function || !load(unwinder.stack_pointer, 0, &unwinder.address))
            unwinder.address = 0;
        unwinder.stack_pointer += sizeof(uintptr_t);
#else
        // A function that calls nothing leaves its return address in the link register.
        unwinder.address = leaf->module ? without_signature(machine->regs[30]) : 0;
        unwinder.stack_pointer = slot(machine->sp, rule.cfa_slots);
#endif
    }
    leaf->stack_end = unwinder.stack_pointer;
    return unwinder;
}
