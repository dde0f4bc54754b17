// What the agent tells the recorder. Both come from one build, so this layout is never stored.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "ring/variables.h"

enum pl_record_type {
    PL_RECORD_PADDING,
    PL_RECORD_MODULE,         // pl_module_record
    PL_RECORD_CODE,           // pl_code_record
    PL_RECORD_STACK,          // pl_stack_record
    PL_RECORD_TIME,           // pl_time_record
    PL_RECORD_COPY,           // pl_copy_record
    PL_RECORD_WAITING,        // pl_wait_record, before the call
    PL_RECORD_GPU_TURN,       // pl_gpu_turn_record; the records of GPUs are in gpu_records.h
    PL_RECORD_TENSOR,         // pl_tensor_record
    PL_RECORD_DRIVER_ALLOC,   // pl_driver_record
    PL_RECORD_ALLOC,          // pl_block_record
    PL_RECORD_REFUSED,        // pl_refusal_record
    PL_RECORD_FREE,           // pl_address_record; sent before the memory can be reused
    PL_RECORD_RESTORE,        // pl_address_record: the realloc that freed this block failed
    PL_RECORD_MAP,            // pl_map_record
    PL_RECORD_UNMAP,          // pl_range_record; sent before the range can be reused
    PL_RECORD_REMAP,          // pl_remap_record
    PL_RECORD_DISCARD,        // pl_range_record: pages were given back, the mapping stays
    PL_RECORD_SHARED_FILE,    // pl_shared_file_record
    PL_RECORD_RENAME,         // pl_rename_record: a file or folder in RAM
    PL_RECORD_LEVEL,          // pl_level_record
    PL_RECORD_FORK,           // pl_fork_record, in the parent
    PL_RECORD_EXEC,           // pl_exec_record
    PL_RECORD_EXEC_FAILED,    // pl_status_record
    PL_RECORD_EXIT,           // pl_status_record
    PL_RECORD_REAPED,         // pl_status_record, in the parent
    PL_RECORD_UNKNOWN_PYTHON, // pl_text_record: its version
    PL_RECORD_WAITED,         // pl_wait_record
    PL_RECORD_NO_TIMER,       // pl_record: a thread's CPU time cannot be sampled
    PL_RECORD_SANDBOXED,      // pl_record: the process's last
    PL_RECORD_CELL,           // pl_cell_record
    PL_RECORD_EXTENSION,      // pl_text_record: the path of a compiled Python module
    PL_RECORD_VARIABLES,      // pl_variables_record
    PL_RECORD_CHECKPOINT,     // pl_text_record: its name
    PL_RECORD_STEP,           // pl_step_record
    PL_RECORD_STEP_END,       // pl_step_end_record
    PL_RECORD_CARD,           // pl_card_record
    PL_RECORD_TENSOR_FREE,    // pl_tensor_record
    PL_RECORD_DRIVER_CALL,    // pl_driver_record, of a call that allocates nothing
    PL_RECORD_GPU_REFUSED,    // pl_gpu_refusal_record
    PL_RECORD_EXCEPTION,      // pl_exception_record
    PL_RECORD_TYPE_COUNT
};

struct pl_record {
    _Atomic uint32_t
        bytes; // Of the whole record, a multiple of 8. Bit 0 is set once it is complete.
    uint32_t type;
    int64_t time_ns; // CLOCK_MONOTONIC.
};

// Modules, code objects and stacks are named by a hash of their content. A key therefore means the
// same in every process, and a forked child need not repeat what its parent defined.
struct pl_module_record {
    struct pl_record header;
    uint64_t key;
    uint64_t is_interpreter;
    char path[];
};

struct pl_code_record {
    struct pl_record header;
    uint64_t key;
    uint32_t python_minor, first_line;
    uint32_t file_bytes, name_bytes, line_table_bytes;
    uint16_t file_unit, name_unit; // Bytes per character.
    uint8_t data[];                // File, name, line table.
};

enum pl_frame_kind { PL_RAW_NATIVE, PL_RAW_PYTHON, PL_RAW_GAP };

struct pl_raw_frame {
    uint64_t owner;  // The key of a module or a code object.
    uint32_t offset; // A return address in the module, or an instruction index in the code.
    uint32_t kind;
};

// Extends a known stack (0 is the empty one) by frames, outermost first.
struct pl_stack_record {
    struct pl_record header;
    uint64_t parent, count;
    struct pl_raw_frame frames[];
};

struct pl_block_record {
    struct pl_record header;
    uint64_t address, bytes, stack;
    uint64_t weight_bytes;  // What a sample stands for; 0 for a block that is tracked exactly.
    uint64_t reused_bytes;  // Resident from the start. Only looked for after an attachment.
    uint32_t padding_bytes; // Added by the agent.
    uint32_t is_object;     // Python's.
};

enum pl_time_kind { PL_TIME_PYTHON, PL_TIME_NATIVE, PL_TIME_SYSTEM };

// The innermost native frame is apart from the stack, since nearly every sample has another.
struct pl_time_record {
    struct pl_record header;
    uint64_t stack;
    int64_t cpu_ns;
    struct pl_raw_frame leaf; // Without an owner if there is none; a gap for generated code.
    uint32_t leaf_function;   // The offset of that frame if it were at its function's start.
    uint32_t kind;
};

struct pl_copy_record {
    struct pl_record header;
    uint64_t stack, bytes;
};

struct pl_wait_record {
    struct pl_record header;
    uint64_t stack, thread;
    int64_t wait_ns; // PL_NONE if the thread ended in the call that it announced.
};

#define PL_CELL_PREFIX "<ipython-input-"

struct pl_cell_record {
    struct pl_record header;
    uint32_t number, name_length;
    char texts[]; // The file name that it was compiled under, then its source.
};

struct pl_refusal_record {
    struct pl_record header;
    uint64_t bytes, stack, address_limit_bytes;
};

struct pl_address_record {
    struct pl_record header;
    uint64_t address;
    uint64_t is_resized; // For a free: it is realloc's.
};

struct pl_range_record {
    struct pl_record header;
    uint64_t address, bytes;
};

// A file that lives in RAM. Anonymous and System V shared memory get made-up devices.
struct pl_shared_identity {
    uint64_t device, inode;
};
#define PL_DEVICE_ANONYMOUS UINT64_MAX
#define PL_DEVICE_SYSTEM_V (UINT64_MAX - 1)

enum pl_map_kind {
    PL_MAP_IGNORED, // Holds no memory of the job's, but replaces whatever was mapped there.
    PL_MAP_PRIVATE,
    PL_MAP_PRIVATE_FILE,
    PL_MAP_POOL, // An allocator's own: its blocks are counted, it is not.
    PL_MAP_SHARED,
};

struct pl_map_record {
    struct pl_record header;
    uint64_t address, bytes, stack;
    uint32_t kind;
    int32_t fd;
    struct pl_shared_identity file;
    uint64_t file_offset, file_bytes, file_resident_bytes, file_links;
};

struct pl_remap_record {
    struct pl_record header;
    uint64_t old_address, address, bytes, stack;
};

struct pl_shared_file_record {
    struct pl_record header;
    struct pl_shared_identity file;
    uint64_t stack;
    int64_t fd;
    char path[];
};

struct pl_rename_record {
    struct pl_record header;
    struct pl_shared_identity file;
    uint64_t is_folder, old_length;
    char paths[]; // The old one, then the new one, with nothing between.
};

// From /proc/PID/statm.
struct pl_level {
    uint64_t mapped_bytes, anonymous_bytes, file_bytes;
};

enum pl_level_occasion { PL_LEVEL_ALONE, PL_LEVEL_BEFORE_RELEASE, PL_LEVEL_AFTER_RELEASE };

struct pl_level_record {
    struct pl_record header;
    struct pl_level level;
    uint64_t occasion;
    uint64_t
        exclusive_bytes; // Of a forked process, those it shares with no relative; 0 if not read.
};

struct pl_fork_record {
    struct pl_record header;
    uint64_t token; // The child repeats it in its greeting.
};

struct pl_exec_record {
    struct pl_record header;
    int32_t pid; // A child's, for posix_spawn and after vfork.
    uint32_t program_kind;
    char command[];
};

struct pl_status_record {
    struct pl_record header;
    int32_t pid, wait_status;
    uint64_t highest_resident_bytes;
    int64_t cpu_ns; // At an exit, its own. Once it is reaped, its descendants' too.
};

struct pl_exception_record {
    struct pl_record header;
    uint64_t stack;
    uint64_t exit_code; // What its handler asked for; 0 if it had no handler.
    char type[];
};

struct pl_step_record {
    struct pl_record header;
    uint64_t number; // Among the steps of its process.
    int64_t size;
    uint64_t phase;
    char name[];
};

struct pl_step_end_record {
    struct pl_record header;
    uint64_t number;
};

struct pl_variables_record {
    struct pl_record header;
    struct pl_variables variables;
};

struct pl_text_record {
    struct pl_record header;
    char text[];
};
