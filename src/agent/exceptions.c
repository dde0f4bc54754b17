#include "agent/exceptions.h"

#include <string.h>
#include <unistd.h>

#include "agent/exports.h"
#include "agent/level.h"
#include "agent/python.h"
#include "agent/thread.h"

enum { MOST_FRAMES = 64, LONGEST_NAME_BYTES = 200 };

typedef void *vectorcall(void *callable, void *const *arguments, size_t count, void *names);

// What follows the header of each object, which is the same from 3.10 to 3.14.
struct builtin { // PyCFunctionObject
    const struct { const char *name; } * method;
    void *module, *module_name, *weak_references;
    vectorcall *call;
};

struct traceback { // PyTracebackObject
    void *next, *frame;
    int instruction_byte;
};

struct type { // PyTypeObject
    ssize_t size;
    const char *name;
};

static struct {
    int (*Py_IsInitialized)(void);
    int (*Py_AddPendingCall)(int (*call)(void *), void *argument);
    void *(*PySys_GetObject)(const char *name);
    void *(*PyModule_GetDict)(void *module);
    void *(*PyDict_GetItem)(void *dict, void *key);
    void *(*PyUnicode_FromString)(const char *text);
    void *(*PyFrame_GetCode)(void *frame);
    void (*PyErr_GetExcInfo)(void **type, void **value, void **traceback);
    void (*PyErr_Clear)(void);
    void (*Py_DecRef)(void *object);
} api;

static size_t type_offset;
static _Atomic bool is_wanted;
static void *last_value_key;
static vectorcall *next_excepthook, *next_exit;

static void *type_of(void *object) { return *(void **)((char *)object + type_offset); }
static void *body_of(void *object) { return (char *)object + type_offset + sizeof(void *); }

static const char *type_name(void *object) {
    return ((struct type *)body_of(type_of(object)))->name;
}

static struct traceback *as_traceback(void *object) {
    return object && !strcmp(type_name(object), "traceback") ? body_of(object) : NULL;
}

void pl_exceptions_find_api(const struct link_map *interpreter,
                            const struct pl_python_layout *layout) {
    bool is_complete = true;
#define FIND(name) is_complete &= (api.name = pl_exports_find(interpreter, #name)) != NULL
    FIND(Py_IsInitialized);
    FIND(Py_AddPendingCall);
    FIND(PySys_GetObject);
    FIND(PyModule_GetDict);
    FIND(PyDict_GetItem);
    FIND(PyUnicode_FromString);
    FIND(PyFrame_GetCode);
    FIND(PyErr_GetExcInfo);
    FIND(PyErr_Clear);
    FIND(Py_DecRef);
    type_offset = layout->object_type;
    is_wanted = is_complete;
}

// The innermost frames of the traceback; 0 if it has none.
static uint64_t send_stack(const struct pl_python_walk *walk, void *traceback) {
    size_t depth = 0, count = 0;
    for (struct traceback *at = as_traceback(traceback); at; at = as_traceback(at->next)) depth++;
    struct pl_raw_frame frames[MOST_FRAMES];
    uint64_t key = 0;
    for (struct traceback *at = as_traceback(traceback); at && count < MOST_FRAMES;
         at = as_traceback(at->next)) {
        if (depth-- > MOST_FRAMES || at->instruction_byte < 0) continue;
        void *code = api.PyFrame_GetCode(at->frame);
        frames[count] = (struct pl_raw_frame){pl_python_code_key(walk, code),
                                              (uint32_t)at->instruction_byte / 2, PL_RAW_PYTHON};
        api.Py_DecRef(code);
        key = pl_stack_key(key, frames[count++]);
    }
    struct pl_stack_record *record =
        pl_channel_reserve(PL_RECORD_STACK, sizeof *record + count * sizeof *frames);
    if (!record) return 0;
    record->parent = 0;
    record->count = count;
    memcpy(record->frames, frames, count * sizeof *frames);
    pl_ring_commit(record);
    return key;
}

// In any other thread than the first, neither call ends the process.
static void announce(void *exception, void *traceback) {
    PL_VISIT(visit);
    struct pl_process_state *process = pl_channel_process();
    struct pl_python_walk walk;
    if (!process || gettid() != getpid() || !pl_python_begin_walk(process, &walk)) return;
    uint64_t stack = send_stack(&walk, traceback);
    pl_python_end_walk(process);
    pl_level_send(PL_LEVEL_ALONE); // What it holds now is what it ends with.
    size_t length = strnlen(type_name(exception), LONGEST_NAME_BYTES);
    struct pl_exception_record *record =
        pl_channel_reserve(PL_RECORD_EXCEPTION, sizeof *record + length + 1);
    if (!record) return;
    record->stack = stack;
    memcpy(record->type, type_name(exception), length);
    pl_ring_commit(record);
}

static size_t count_of(size_t count_and_flag) { return count_and_flag & SIZE_MAX >> 1; }

// A program may call it just to print. Only the interpreter sets sys.last_value first.
static void *call_excepthook(void *callable, void *const *arguments, size_t count, void *names) {
    const struct builtin *builtin = body_of(callable);
    if (count_of(count) == 3 &&
        api.PyDict_GetItem(api.PyModule_GetDict(builtin->module), last_value_key) == arguments[1])
        announce(arguments[1], arguments[2]);
    return next_excepthook(callable, arguments, count, names);
}

// This is how torch.multiprocessing's workers and Hydra's programs end after an exception.
static void *call_exit(void *callable, void *const *arguments, size_t count, void *names) {
    void *type, *exception, *traceback;
    api.PyErr_GetExcInfo(&type, &exception, &traceback);
    if (count_of(count) && exception && as_traceback(traceback) &&
        strcmp(type_name(exception), "SystemExit") != 0)
        announce(exception, traceback);
    api.Py_DecRef(type);
    api.Py_DecRef(exception);
    api.Py_DecRef(traceback);
    return next_exit(callable, arguments, count, names);
}

static void divert(const char *attribute, const char *name, vectorcall *own, vectorcall **next) {
    void *object = api.PySys_GetObject(attribute);
    if (!object || strcmp(type_name(object), "builtin_function_or_method") != 0) return;
    struct builtin *builtin = body_of(object);
    if (strcmp(builtin->method->name, name) != 0 || !builtin->call || !builtin->module ||
        strcmp(type_name(builtin->module), "module") != 0)
        return;
    *next = builtin->call;
    __atomic_store_n(&builtin->call, own, __ATOMIC_RELEASE);
}

// Runs with the interpreter's lock, and runs no Python code.
static int set_up(void *unused) {
    (void)unused;
    if ((last_value_key = api.PyUnicode_FromString("last_value")))
        divert("__excepthook__", "excepthook", call_excepthook, &next_excepthook);
    api.PyErr_Clear();
    divert("exit", "exit", call_exit, &next_exit);
    return 0;
}

void pl_exceptions_request(void) {
    if (is_wanted && api.Py_IsInitialized() && atomic_exchange(&is_wanted, false) &&
        api.Py_AddPendingCall(set_up, NULL))
        is_wanted = true;
}
