#include "agent/cfi.h"

#include <dwarf.h>
#include <stdbool.h>
#include <string.h>

#include "base/macros.h"

#ifdef __x86_64__
enum { FRAME_POINTER = 6, STACK_POINTER = 7 };
#else
enum { FRAME_POINTER = 29, STACK_POINTER = 31 };
#endif

struct cursor {
    const uint8_t *at, *end;
};

static uint64_t read_fixed(struct cursor *cursor, size_t bytes) {
    uint64_t value = 0;
    if (cursor->end - cursor->at >= (ptrdiff_t)bytes) memcpy(&value, cursor->at, bytes);
    cursor->at += bytes;
    return value;
}

static uint64_t read_leb(struct cursor *cursor, bool is_signed) {
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = read_fixed(cursor, 1);
        value |= (byte & 127) << shift;
        shift += 7;
    } while (byte & 128 && shift < 64);
    return is_signed && byte & 64 && shift < 64 ? value | UINT64_MAX << shift : value;
}
static int64_t read_unsigned(struct cursor *cursor) { return (int64_t)read_leb(cursor, false); }
static int64_t read_signed(struct cursor *cursor) { return (int64_t)read_leb(cursor, true); }

static uint64_t read_encoded(struct cursor *cursor, uint64_t encoding) {
    switch (encoding & 15) {
    case DW_EH_PE_uleb128: return read_leb(cursor, false);
    case DW_EH_PE_sleb128: return read_leb(cursor, true);
    case DW_EH_PE_udata2:
    case DW_EH_PE_sdata2: return read_fixed(cursor, 2);
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4: return read_fixed(cursor, 4);
    default: return read_fixed(cursor, 8);
    }
}

static struct cursor read_block(struct cursor *cursor) {
    uint64_t bytes =
        pl_min(read_leb(cursor, false), pl_excess((uintptr_t)cursor->end, (uintptr_t)cursor->at));
    cursor->at += bytes;
    return (struct cursor){cursor->at - bytes, cursor->at};
}

static struct cursor open_entry(const uint8_t *entry) {
    uint32_t bytes;
    memcpy(&bytes, entry, sizeof bytes);
    return (struct cursor){entry + 4, entry + 4 + (bytes == UINT32_MAX ? 0 : bytes)};
}

// What the functions of one compilation have in common (the CIE).
struct common {
    int64_t code_unit, data_unit, return_register;
    uint64_t address_encoding;
    bool has_extras;
    struct cursor program;
};

static bool read_common(const uint8_t *entry, struct common *common) {
    struct cursor cursor = open_entry(entry);
    read_fixed(&cursor, 4);
    uint64_t version = read_fixed(&cursor, 1);
    const char *letters = (const char *)cursor.at;
    while (read_fixed(&cursor, 1)) {
    }
    *common = (struct common){.has_extras = *letters == 'z'};
    if (!version || (*letters && !common->has_extras)) return false;
    common->code_unit = read_unsigned(&cursor);
    common->data_unit = read_signed(&cursor);
    common->return_register =
        version == 1 ? (int64_t)read_fixed(&cursor, 1) : read_unsigned(&cursor);
    struct cursor extras = common->has_extras ? read_block(&cursor) : cursor;
    for (; *letters; letters++) {
        if (*letters == 'S') return false; // A signal frame.
        if (*letters == 'R') common->address_encoding = read_fixed(&extras, 1);
        else if (*letters == 'L') read_fixed(&extras, 1);
        else if (*letters == 'P') read_encoded(&extras, read_fixed(&extras, 1));
    }
    common->program = cursor;
    return true;
}

struct machine {
    struct common common;
    struct pl_frame_rule rule, initial, remembered[4];
    size_t depth;
    int64_t until_target; // Instructions apply while this is not negative.
};

static void set_base(struct machine *machine, int64_t number) {
    machine->rule.base = PL_CFA_UNKNOWN;
    if (number == STACK_POINTER) machine->rule.base = PL_CFA_STACK_POINTER;
    if (number == FRAME_POINTER) machine->rule.base = PL_CFA_FRAME_POINTER;
}

static void set_saved(struct machine *machine, int64_t number, int64_t offset) {
    if (number == FRAME_POINTER) machine->rule.frame_pointer_offset = offset;
    if (number == machine->common.return_register) machine->rule.return_offset = offset;
}

static void restore(struct machine *machine, int64_t number) {
    set_saved(machine, number,
              number == FRAME_POINTER ? machine->initial.frame_pointer_offset
                                      : machine->initial.return_offset);
}

static void set_base_expression(struct machine *machine, struct cursor expression) {
    bool from_frame_pointer = read_fixed(&expression, 1) == DW_OP_breg0 + FRAME_POINTER;
    machine->rule.cfa_offset = read_signed(&expression);
    bool loads = read_fixed(&expression, 1) == DW_OP_deref && expression.at == expression.end;
    machine->rule.base = from_frame_pointer && loads ? PL_CFA_SAVED : PL_CFA_UNKNOWN;
}

static void advance(struct machine *machine, uint64_t units) {
    machine->until_target -= (int64_t)units * machine->common.code_unit;
}

// The instructions that begin with a register number.
static bool run_on_register(struct machine *machine, struct cursor *program, uint64_t opcode) {
    int64_t number = read_unsigned(program), unit = machine->common.data_unit;
    switch (opcode) {
    case DW_CFA_offset_extended: set_saved(machine, number, read_unsigned(program) * unit); break;
    case DW_CFA_offset_extended_sf: set_saved(machine, number, read_signed(program) * unit); break;
    case DW_CFA_restore_extended: restore(machine, number); break;
    case DW_CFA_undefined:
    case DW_CFA_same_value: set_saved(machine, number, 0); break;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        read_unsigned(program);
        set_saved(machine, number, 0);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        read_block(program);
        set_saved(machine, number, 0);
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        machine->rule.cfa_offset =
            opcode == DW_CFA_def_cfa ? read_unsigned(program) : read_signed(program) * unit;
        set_base(machine, number);
        break;
    case DW_CFA_def_cfa_register: set_base(machine, number); break;
    default: return false;
    }
    return true;
}

static bool run_one(struct machine *machine, struct cursor *program) {
    uint64_t opcode = read_fixed(program, 1);
    int64_t operand = (int64_t)(opcode & 63), unit = machine->common.data_unit;
    switch (opcode & 192 ? opcode & 192 : opcode) {
    case DW_CFA_advance_loc: advance(machine, (uint64_t)operand); break;
    case DW_CFA_advance_loc1: advance(machine, read_fixed(program, 1)); break;
    case DW_CFA_advance_loc2: advance(machine, read_fixed(program, 2)); break;
    case DW_CFA_advance_loc4: advance(machine, read_fixed(program, 4)); break;
    case DW_CFA_offset: set_saved(machine, operand, read_unsigned(program) * unit); break;
    case DW_CFA_restore: restore(machine, operand); break;
    case DW_CFA_def_cfa_offset: machine->rule.cfa_offset = read_unsigned(program); break;
    case DW_CFA_def_cfa_offset_sf: machine->rule.cfa_offset = read_signed(program) * unit; break;
    case DW_CFA_def_cfa_expression: set_base_expression(machine, read_block(program)); break;
    case DW_CFA_GNU_args_size: read_unsigned(program); break;
    case DW_CFA_AARCH64_negate_ra_state:
    case DW_CFA_nop: break;
    case DW_CFA_remember_state:
        if (machine->depth == PL_COUNT(machine->remembered)) return false;
        machine->remembered[machine->depth++] = machine->rule;
        break;
    case DW_CFA_restore_state:
        if (!machine->depth) return false;
        machine->rule = machine->remembered[--machine->depth];
        break;
    default: return run_on_register(machine, program, opcode);
    }
    return true;
}

static bool run(struct machine *machine, struct cursor program) {
    while (program.at < program.end && machine->until_target >= 0)
        if (!run_one(machine, &program)) return false;
    return true;
}

struct index_row {
    int32_t start, entry; // Both from the index's own address.
};

static const struct index_row *find_row(const uint8_t *index, uintptr_t address) {
    enum { HEAD_BYTES = 12 };
    if (!index || index[0] != 1 || (index[1] & 7) != DW_EH_PE_udata4 ||
        index[2] != DW_EH_PE_udata4 || index[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return NULL;
    const struct index_row *row = (const struct index_row *)(index + HEAD_BYTES);
    intptr_t wanted = (intptr_t)(address - (uintptr_t)index);
    uint32_t count = ((const uint32_t *)index)[2];
    for (; count > 1; count -= count / 2)
        if (row[count / 2].start <= wanted) row += count / 2;
    return count && row->start <= wanted ? row : NULL;
}

struct pl_frame_rule pl_cfi_rule(const uint8_t *frame_index, uintptr_t address) {
    struct pl_frame_rule unknown = {PL_CFA_UNKNOWN};
    const struct index_row *row = find_row(frame_index, address);
    if (!row) return unknown;
    struct machine machine = {.until_target =
                                  (int64_t)(address - (uintptr_t)frame_index) - row->start};
    struct cursor function = open_entry(frame_index + row->entry);
    const uint8_t *link = function.at;
    uint64_t back = read_fixed(&function, 4);
    if (!back || !read_common(link - back, &machine.common)) return unknown;
    read_encoded(&function, machine.common.address_encoding);
    if ((uint64_t)machine.until_target >= read_encoded(&function, machine.common.address_encoding))
        return unknown;
    machine.rule.function = unknown.function = address - (uintptr_t)machine.until_target;
    if (machine.common.has_extras) read_block(&function);
    if (!run(&machine, machine.common.program)) return unknown;
    machine.initial = machine.rule;
    if (!run(&machine, function)) return unknown;
    if (machine.rule.base == PL_CFA_STACK_POINTER) unknown.cfa_offset = machine.rule.cfa_offset;
    return machine.rule.return_offset ? machine.rule : unknown;
}
