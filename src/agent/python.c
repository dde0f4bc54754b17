#include "agent/python.h"

#include <sched.h>
#include <stdlib.h>

#include "agent/cells.h"
#include "agent/exceptions.h"
#include "agent/exports.h"
#include "agent/hash.h"
#include "agent/kernel.h"
#include "agent/thread.h"
#include "base/clock.h"

static const struct link_map *_Atomic interpreter;
static const struct pl_python_layout *_Atomic layout; // Stored last, once the rest is filled in.
static const void *code_type;
static void *(*own_thread_state)(void);
static int (*is_finalizing)(void);
static void (*next_code_dealloc)(void *);

static struct pl_cache_entry code_keys[1 << 13];
static _Atomic uint64_t code_epoch; // Ends whenever an address may come to mean other code.

bool pl_python_is_finalizing(void) { return layout && is_finalizing(); }

void pl_python_await_walks(void) {
    // Daemon threads run on while the main thread frees their frames. Walks that begin from now on
    // see the flag; the few under way get a moment to finish.
    struct pl_process_state *process = pl_python_is_finalizing() ? pl_channel_process() : NULL;
    if (!process) return;
    atomic_thread_fence(memory_order_seq_cst);
    for (int64_t start_ns = 0; process->python_readers; sched_yield()) {
        if (!start_ns) start_ns = pl_now_ns();
        if (pl_now_ns() - start_ns > PL_SECOND) process->python_readers = 0;
    }
}

static uint64_t known_key(const void *code) {
    return pl_cache_get(PL_CACHE_ENTRY(code_keys, (uintptr_t)code), (uintptr_t)code);
}

static void forget_code(const void *code) {
    pl_thread.dead_code = code;
    if (known_key(code)) pl_cache_put(PL_CACHE_ENTRY(code_keys, (uintptr_t)code), 0, 0);
}

static void code_dealloc(void *code) {
    pl_python_await_walks();
    forget_code(code);
    code_epoch++;
    next_code_dealloc(code);
    forget_code(code); // A sample may have met it while one of its constants was being freed.
    if (!is_finalizing()) pl_cells_request();
}

static void send_text(enum pl_record_type type, const char *text, size_t length) {
    struct pl_text_record *record = pl_channel_reserve(type, sizeof *record + length + 1);
    if (!record) return;
    memcpy(record->text, text, length);
    pl_ring_commit(record);
}

static int announce_extension(struct dl_phdr_info *info, size_t info_bytes, void *unused) {
    (void)info_bytes, (void)unused;
    if (strstr(info->dlpi_name, ".cpython-") || strstr(info->dlpi_name, ".abi3."))
        send_text(PL_RECORD_EXTENSION, info->dlpi_name, strlen(info->dlpi_name));
    return 0;
}

void pl_python_announce_extensions(void) {
    PL_VISIT(visit);
    // A forked child may have inherited the loader's lock.
    const struct pl_process_state *process = pl_channel_current();
    if (interpreter && process && !process->forked) dl_iterate_phdr(announce_extension, NULL);
}

static void follow(const struct link_map *module, const char *version) {
    char *rest;
    long major = strtol(version, &rest, 10), minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    const struct pl_python_layout *found = pl_python_layout_find(
        (int)major, (int)minor, pl_exports_symbol(module, "_Py_DecRefShared") != NULL);
    // An executable that names the type has its own copy, which is then the real one.
    char *type = pl_exports_find(pl_exports_first_module(), "PyCode_Type");
    if (!type) type = pl_exports_find(module, "PyCode_Type");
    own_thread_state = pl_exports_find(module, "PyGILState_GetThisThreadState");
    is_finalizing = pl_exports_find(module, minor < 13 ? "_Py_IsFinalizing" : "Py_IsFinalizing");
    bool traces_references = pl_exports_symbol(module, "_Py_ForgetReference") && minor < 13;
    if (!found || !type || !own_thread_state || !is_finalizing || traces_references) {
        send_text(PL_RECORD_UNKNOWN_PYTHON, version, strcspn(version, " "));
        return;
    }
    code_type = type;
    pl_cells_find_api(module);
    pl_exceptions_find_api(module, found);
    // A dead code object's address is soon another's, so the cache has to hear of each death.
    void (**dealloc)(void *) = (void *)(type + found->type_dealloc);
    next_code_dealloc = *dealloc;
    *dealloc = code_dealloc;
    layout = found;
    pl_hook_python_find(module);
}

bool pl_python_adopt(const struct link_map *module) {
    const char *(*version)(void) = pl_exports_find(module, "Py_GetVersion");
    const struct link_map *none = NULL;
    if (version && atomic_compare_exchange_strong(&interpreter, &none, module))
        follow(module, version());
    return interpreter == module;
}

bool pl_python_awaits_adoption(const struct link_map *module) {
    return !interpreter && pl_exports_symbol(module, "Py_GetVersion");
}

void pl_python_forget_sent(void) {
    code_epoch++;
    for (size_t i = 0; i < PL_COUNT(code_keys); i++) pl_cache_put(&code_keys[i], 0, 0);
}

void pl_python_forget(void) {
    layout = NULL;
    pl_python_forget_sent();
    interpreter = NULL;
}

static bool can_read(const void *start, size_t bytes) {
    uintptr_t first = (uintptr_t)start, end = first + bytes;
    if (first >= pl_thread.readable_start && first < end && end <= pl_thread.readable_end)
        return true;
    for (uintptr_t page = first & ~(PL_PROBE_BYTES - 1); page < end; page += PL_PROBE_BYTES) {
        uintptr_t *probed =
            &pl_thread.probed_pages[page / PL_PROBE_BYTES % PL_COUNT(pl_thread.probed_pages)];
        if (!page || (*probed != page && !pl_kernel_can_read(page))) return false;
        *probed = page;
    }
    return first <= end;
}

static bool is_live_code(const void *code) { return known_key(code); }

static const struct pl_python_guard guard = {can_read, is_live_code};

bool pl_python_begin_walk(struct pl_process_state *process, struct pl_python_walk *walk) {
    if (!layout) return false;
    process->python_readers++;
    const void *thread_state = is_finalizing() ? NULL : own_thread_state();
    bool is_delicate = pl_thread.is_delicate;
    if (is_delicate) memset(pl_thread.probed_pages, 0, sizeof pl_thread.probed_pages);
    if (thread_state)
        *walk = pl_python_walk_start(layout, code_type, thread_state, is_delicate ? &guard : NULL);
    // Asked again, because the thread state is the first thing that finalization frees.
    if (!thread_state || is_finalizing()) {
        pl_python_end_walk(process);
        return false;
    }
    if (!is_delicate) pl_hook_python_wrap();
    return true;
}

void pl_python_end_walk(struct pl_process_state *process) {
    if (!pl_thread.is_delicate && !is_finalizing()) {
        pl_cells_request();
        pl_exceptions_request();
    }
    process->python_readers--;
}

uint64_t pl_python_fingerprint(void) {
    struct pl_process_state *process = pl_channel_current();
    struct pl_python_walk walk;
    if (!process || !pl_python_begin_walk(process, &walk)) return 0;
    uint64_t fingerprint = pl_python_walk_hash(&walk, code_epoch);
    pl_python_end_walk(process);
    return fingerprint;
}

static PL_NOINLINE uint64_t announce_code(const struct pl_python_walk *walk, const void *address) {
    struct pl_python_code code;
    if (!pl_python_code_read(walk, address, &code)) return 0;
    pl_cells_note(code.file);
    const struct pl_python_text parts[] = {code.file, code.name, code.line_table};
    uint64_t key = pl_mix(code.first_line, layout->minor);
    size_t bytes = sizeof(struct pl_code_record);
    for (size_t i = 0; i < PL_COUNT(parts); i++) {
        key = pl_hash_bytes(key, parts[i].data, parts[i].bytes);
        bytes += parts[i].bytes;
    }
    struct pl_code_record *record = pl_channel_reserve(PL_RECORD_CODE, bytes);
    if (!record) return 0;
    record->key = key;
    record->python_minor = layout->minor;
    record->first_line = code.first_line;
    record->file_bytes = code.file.bytes;
    record->file_unit = code.file.unit;
    record->name_bytes = code.name.bytes;
    record->name_unit = code.name.unit;
    record->line_table_bytes = code.line_table.bytes;
    uint8_t *end = record->data;
    for (size_t i = 0; i < PL_COUNT(parts); i++) end = mempcpy(end, parts[i].data, parts[i].bytes);
    pl_ring_commit(record);
    if (!walk->guard || address != pl_thread.dead_code)
        pl_cache_put(PL_CACHE_ENTRY(code_keys, (uintptr_t)address), (uintptr_t)address, key);
    return key;
}

uint64_t pl_python_code_key(const struct pl_python_walk *walk, const void *code) {
    uint64_t key = known_key(code);
    return key ? key : announce_code(walk, code);
}
