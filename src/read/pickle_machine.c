#include "read/pickle_machine.h"

#include <endian.h>

#include "read/pickle_repeats.h"
#include "read/pickle_salvage.h"

// As pickletools names them. Those that only protocol 0 writes, as lines of text, are left out.
enum opcode {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    POP = '0',
    POP_MARK = '1',
    BINBYTES = 'B',
    SHORT_BINBYTES = 'C',
    BINFLOAT = 'G',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINSTRING = 'T',
    SHORT_BINSTRING = 'U',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE2,
    TUPLE3,
    NEWTRUE,
    NEWFALSE,
    LONG1,
    LONG4,
    SHORT_BINUNICODE,
    BINUNICODE8,
    BINBYTES8,
    EMPTY_SET,
    ADDITEMS,
    FROZENSET,
    MEMOIZE = 0x94,
    FRAME,
    BYTEARRAY8,
};

const char *pl_code_opcode_name(uint8_t opcode) {
    switch (opcode) {
    case 'P': return "PERSID";
    case 'Q': return "BINPERSID";
    case 'R': return "REDUCE";
    case 'b': return "BUILD";
    case 'c': return "GLOBAL";
    case 'i': return "INST";
    case 'o': return "OBJ";
    case 0x81: return "NEWOBJ";
    case 0x82: return "EXT1";
    case 0x83: return "EXT2";
    case 0x84: return "EXT4";
    case 0x92: return "NEWOBJ_EX";
    case 0x93: return "STACK_GLOBAL";
    default: return NULL;
    }
}

// An opcode adds at most one value to the stack or the memo, so both are given room once a window.
struct machine {
    const uint8_t *at, *end;
    pl_value *stack, *floor, *top; // The floor is at the latest mark.
    uint32_t *memo_rows;           // Where each open container on the stack is memoized, if it is.
    pl_value *memo;
    size_t memo_count, stack_room, memo_room;
    uint32_t *marks; // The floor at each mark, after a 0 for none.
    size_t mark_count;
    struct pl_values *values;
    struct pl_repeats *repeats; // Forgotten whenever a row of the memo gets another meaning.
};

PL_INLINE uint64_t little_endian(const uint8_t *at, size_t bytes) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return bytes < sizeof word ? le64toh(word) & (((uint64_t)1 << 8 * bytes) - 1) : le64toh(word);
}

PL_INLINE bool lacks(const struct machine *machine, size_t operand_bytes) {
    return PL_UNLIKELY(machine->at + operand_bytes >= machine->end);
}

PL_INLINE enum pl_halt skip(struct machine *machine, size_t operand_bytes) {
    if (operand_bytes && lacks(machine, operand_bytes)) return PL_HUNGRY;
    machine->at += 1 + operand_bytes;
    return PL_RUNNING;
}

PL_INLINE enum pl_halt push(struct machine *machine, size_t operand_bytes, pl_value value) {
    if (skip(machine, operand_bytes)) return PL_HUNGRY;
    *machine->top++ = value;
    return PL_RUNNING;
}

PL_INLINE enum pl_halt push_open(struct machine *machine, enum pl_value_kind kind) {
    machine->memo_rows[machine->top - machine->stack] = PL_ABSENT;
    return push(machine, 0, pl_value_make(kind, 0) | PL_VALUE_OPEN);
}

PL_INLINE enum pl_halt push_small(struct machine *machine, size_t bytes) {
    int32_t number = (int32_t)little_endian(machine->at + 1, bytes); // Only four bytes have a sign.
    return push(machine, bytes, pl_value_make(PL_INTEGER, (uint64_t)(int64_t)number));
}

// An unsigned number of 64 bits, such as a high address, reads as negative.
PL_INLINE pl_value long_value(struct pl_values *values, const uint8_t *at, size_t bytes) {
    if (bytes > 9 || (bytes == 9 && at[8])) return PL_OPAQUE;
    if (!bytes) return PL_INTEGER;
    size_t unused_bits = 8 * pl_excess(8, bytes);
    return pl_values_add_integer(values,
                                 (int64_t)(little_endian(at, 8) << unused_bits) >> unused_bits);
}

// Nothing that is read from a pickle has a use for fractions.
static pl_value float_value(struct pl_values *values, const uint8_t *at) {
    uint64_t bits = __builtin_bswap64(little_endian(at, 8));
    double number;
    memcpy(&number, &bits, sizeof number);
    bool fits = number > -0x1p63 && number < 0x1p63;
    return fits ? pl_values_add_integer(values, (int64_t)number) : PL_OPAQUE;
}

PL_INLINE enum pl_halt push_counted(struct machine *machine, size_t count_bytes,
                                    enum pl_value_kind kind) {
    uint64_t length = little_endian(machine->at + 1, count_bytes);
    if (length > PL_PICKLE_MOST_STRING_BYTES) return PL_TOO_LONG;
    if (length + count_bytes >= (size_t)(machine->end - machine->at)) return PL_HUNGRY;
    const uint8_t *bytes = machine->at + 1 + count_bytes;
    machine->at = bytes + length;
    *machine->top++ = kind == PL_STRING
                          ? pl_values_add_string(machine->values, (const char *)bytes, length)
                          : long_value(machine->values, bytes, length);
    return PL_RUNNING;
}

// Recalling a container closes it: one that grew afterwards would be inside itself.
PL_INLINE enum pl_halt recall(struct machine *machine, size_t bytes) {
    if (lacks(machine, bytes)) return PL_HUNGRY;
    uint64_t row = little_endian(machine->at + 1, bytes);
    if (PL_UNLIKELY(row >= machine->memo_count)) return PL_INVALID;
    if (PL_UNLIKELY(machine->memo[row] & PL_VALUE_OPEN)) machine->memo[row] ^= PL_VALUE_OPEN;
    return push(machine, bytes, machine->memo[row]);
}

// Picklers number their memo in order, from 0 or 1.
PL_INLINE enum pl_halt memoize(struct machine *machine, size_t bytes) {
    if (bytes && lacks(machine, bytes)) return PL_HUNGRY;
    uint64_t row = bytes ? little_endian(machine->at + 1, bytes) : machine->memo_count;
    if (PL_UNLIKELY(machine->top == machine->floor || row > machine->memo_count + 1))
        return PL_INVALID;
    if (row > machine->memo_count) machine->memo[machine->memo_count] = PL_OPAQUE;
    if (row >= machine->memo_count) machine->memo_count = row + 1;
    else pl_repeats_deinit(machine->repeats);
    machine->memo[row] = machine->top[-1];
    machine->memo_rows[machine->top - 1 - machine->stack] = (uint32_t)row;
    return skip(machine, bytes);
}

PL_INLINE enum pl_halt mark(struct machine *machine) {
    if (machine->mark_count == PL_PICKLE_MOST_DEPTH) return PL_TOO_DEEP;
    machine->floor = machine->top;
    machine->marks[++machine->mark_count] = (uint32_t)(machine->top - machine->stack);
    return skip(machine, 0);
}

// An opcode takes this many values, or those after the latest mark.
enum { MARKED = -1 };

// Where the values that an opcode takes begin. NULL unless they and `below` more are there.
PL_INLINE pl_value *operands(const struct machine *machine, int count, int below) {
    if (count != MARKED)
        return machine->top - machine->floor >= count + below ? machine->top - count : NULL;
    if (!machine->mark_count) return NULL;
    const pl_value *outer_floor = machine->stack + machine->marks[machine->mark_count - 1];
    return machine->floor - outer_floor >= below ? machine->floor : NULL;
}

PL_INLINE enum pl_halt pop(struct machine *machine, int count) {
    pl_value *items = operands(machine, count, 0);
    if (!items) return PL_INVALID;
    machine->top = items;
    if (count == MARKED) machine->floor = machine->stack + machine->marks[--machine->mark_count];
    return skip(machine, 0);
}

PL_INLINE enum pl_halt make_tuple(struct machine *machine, int count) {
    pl_value *items = operands(machine, count, 0);
    if (!items) return PL_INVALID;
    pl_value tuple =
        pl_values_extend(machine->values, PL_LIST, items, (size_t)(machine->top - items));
    if (pl_value_depth(tuple) > PL_PICKLE_MOST_DEPTH) return PL_TOO_DEEP;
    pop(machine, count);
    *machine->top++ = tuple;
    return PL_RUNNING;
}

// `known` is what the container will be, if its items were passed over.
PL_INLINE enum pl_halt fill(struct machine *machine, int count, enum pl_value_kind kind,
                            pl_value known) {
    pl_value *items = operands(machine, count, 1);
    if (!items) return PL_INVALID;
    pl_value *container = items - 1;
    size_t length = (size_t)(machine->top - items);
    if (kind == PL_LIST ? !pl_value_is_list(*container)
                        : !pl_value_is_dict(*container) || length % 2)
        return PL_INVALID;
    if (!(*container & PL_VALUE_OPEN)) return PL_CYCLIC;
    uint32_t row = machine->memo_rows[container - machine->stack];
    if (row != PL_ABSENT && machine->memo[row] != *container) return PL_CYCLIC;
    *container = known ? known : pl_values_extend(machine->values, *container, items, length);
    if (row != PL_ABSENT) machine->memo[row] = *container;
    return pl_value_depth(*container) > PL_PICKLE_MOST_DEPTH ? PL_TOO_DEEP : pop(machine, count);
}

static bool is_recall(uint8_t opcode) { return opcode == BINGET || opcode == LONG_BINGET; }

// Only a guess, as operands can hold these bytes too: where a list ends that ends its dict.
static const uint8_t *likely_list_end(const uint8_t *at, const uint8_t *end) {
    enum { MOST_BYTES = 4096, MOST_TRIES = 16 };
    end = at + pl_min((size_t)(end - at), MOST_BYTES);
    for (int tries = 0; tries < MOST_TRIES && (at = memchr(at, APPENDS, (size_t)(end - at)));
         tries++)
        if (*++at == SETITEMS) return at - 1;
    return NULL;
}

// Just after a mark: a shortcut for a new list that has nothing but memo references.
PL_INLINE enum pl_halt fill_from_memo(struct machine *machine) {
    const uint8_t *start = machine->at, *end;
    if (machine->top == machine->stack || machine->top[-1] != (PL_LIST | PL_VALUE_OPEN) ||
        !is_recall(*start) || !(end = likely_list_end(start, machine->end)))
        return PL_RUNNING;
    pl_value known = pl_repeats_find(machine->repeats, start, (size_t)(end - start));
    if (known) machine->at = end;
    enum pl_halt halt = PL_RUNNING;
    while (!halt && machine->at < end && is_recall(*machine->at))
        halt = recall(machine, *machine->at == BINGET ? 1 : 4);
    if (halt || machine->at != end || (halt = fill(machine, MARKED, PL_LIST, known))) return halt;
    if (!known) pl_repeats_add(machine->repeats, start, (size_t)(end - start), machine->top[-1]);
    return PL_RUNNING;
}

PL_INLINE enum pl_halt stop(struct machine *machine) {
    if (machine->mark_count || machine->top != machine->stack + 1) return PL_INVALID;
    machine->at++;
    return PL_STOPPED;
}

PL_INLINE enum pl_halt step(struct machine *machine) {
    switch (*machine->at) {
    case BINGET: return recall(machine, 1);
    case LONG_BINGET: return recall(machine, 4);
    case MEMOIZE: return memoize(machine, 0);
    case BINPUT: return memoize(machine, 1);
    case LONG_BINPUT: return memoize(machine, 4);
    case NONE:
    case NEWTRUE:
    case NEWFALSE: return push(machine, 0, PL_OPAQUE);
    case BININT1: return push_small(machine, 1);
    case BININT2: return push_small(machine, 2);
    case BININT: return push_small(machine, 4);
    case LONG1: return push_counted(machine, 1, PL_INTEGER);
    case LONG4: return push_counted(machine, 4, PL_INTEGER);
    case BINFLOAT: return push(machine, 8, float_value(machine->values, machine->at + 1));
    case SHORT_BINUNICODE:
    case SHORT_BINSTRING:
    case SHORT_BINBYTES: return push_counted(machine, 1, PL_STRING);
    case BINUNICODE:
    case BINSTRING:
    case BINBYTES: return push_counted(machine, 4, PL_STRING);
    case BINUNICODE8:
    case BINBYTES8:
    case BYTEARRAY8: return push_counted(machine, 8, PL_STRING);
    case EMPTY_DICT: return push_open(machine, PL_DICT);
    case EMPTY_LIST:
    case EMPTY_SET: return push_open(machine, PL_LIST);
    case EMPTY_TUPLE: return push(machine, 0, PL_LIST);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3: return make_tuple(machine, *machine->at - TUPLE1 + 1);
    case TUPLE:
    case FROZENSET: return make_tuple(machine, MARKED);
    case MARK: return mark(machine) ? PL_TOO_DEEP : fill_from_memo(machine);
    case APPEND: return fill(machine, 1, PL_LIST, PL_NO_VALUE);
    case APPENDS:
    case ADDITEMS: return fill(machine, MARKED, PL_LIST, PL_NO_VALUE);
    case SETITEM: return fill(machine, 2, PL_DICT, PL_NO_VALUE);
    case SETITEMS: return fill(machine, MARKED, PL_DICT, PL_NO_VALUE);
    case POP: return pop(machine, 1);
    case POP_MARK: return pop(machine, MARKED);
    case PROTO: return skip(machine, 1);
    case FRAME: return skip(machine, 8); // Its length only helps a reader to buffer.
    case STOP: return stop(machine);
    default:
        if (machine->at == machine->end) return PL_HUNGRY;
        return pl_code_opcode_name(*machine->at) ? PL_RUNS_CODE : PL_INVALID;
    }
}

static PL_NOINLINE enum pl_halt run_window(struct machine *saved) {
    struct machine machine = *saved; // A copy can stay in registers.
    enum pl_halt halt;
    while (!(halt = step(&machine))) continue;
    *saved = machine;
    return halt;
}

// Growing may copy room that was never touched, so the first is enough for a file of a few MiB.
static size_t room_for(size_t count, size_t opcodes) {
    return 2 * count + opcodes + pl_min(2 * opcodes, 128 * PL_KIB) + 1;
}

static bool make_room(struct machine *machine, size_t opcodes) {
    size_t count = (size_t)(machine->top - machine->stack);
    const struct pl_values *values = machine->values;
    if (count > PL_PICKLE_MOST_WAITING ||
        machine->memo_count + arrlenu(values->cells) + arrlenu(values->string_starts) >
            PL_PICKLE_MOST_STORED)
        return false;
    if (count + opcodes >= machine->stack_room) {
        size_t room = machine->stack_room = room_for(count, opcodes);
        machine->stack = pl_realloc(machine->stack, room * sizeof *machine->stack);
        machine->memo_rows = pl_realloc(machine->memo_rows, room * sizeof *machine->memo_rows);
        machine->floor = machine->stack + machine->marks[machine->mark_count];
        machine->top = machine->stack + count;
    }
    if (machine->memo_count + opcodes >= machine->memo_room) {
        machine->memo_room = room_for(machine->memo_count, opcodes);
        machine->memo = pl_realloc(machine->memo, machine->memo_room * sizeof *machine->memo);
    }
    return true;
}

static void machine_deinit(struct machine *machine) {
    free(machine->stack);
    free(machine->memo_rows);
    free(machine->memo);
    pl_repeats_deinit(machine->repeats);
}

enum pl_halt pl_pickle_run(struct pl_stream *stream, struct pl_values *values, pl_value *root) {
    uint32_t marks[1 + PL_PICKLE_MOST_DEPTH] = {0};
    struct pl_repeats repeats = {0};
    PL_CLEANUP(machine_deinit)
    struct machine machine = {.marks = marks, .values = values, .repeats = &repeats};
    enum pl_halt halt;
    do {
        if (!make_room(&machine, pl_stream_left(stream))) return PL_TOO_MANY;
        machine.at = (const uint8_t *)stream->at;
        machine.end = (const uint8_t *)stream->end;
        halt = run_window(&machine);
        stream->at = (const char *)machine.at;
    } while (halt == PL_HUNGRY && pl_stream_more(stream));
    if (halt == PL_STOPPED) *root = *machine.stack;
    else if (halt == PL_HUNGRY || halt == PL_INVALID)
        *root = pl_pickle_salvage(values, machine.stack, (size_t)(machine.top - machine.stack),
                                  marks + 1, machine.mark_count);
    return halt;
}

bool pl_pickle_starts(const char *at) {
    return (uint8_t)at[0] == PROTO && at[1] >= 2 && at[1] <= 5;
}
