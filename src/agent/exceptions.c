#include "agent/exceptions.h"

#include <string.h>
#include <unistd.h>

#include "agent/exports.h"
#include "agent/level.h"
#include "agent/python.h"
#include "agent/thread.h"

enum { MOST_FRAMES = 64, LONGEST_NAME_BYTES = 200 };
enum { INIT_SLOT = 60, IS_INTEGER = 1 << 24 }; // Py_tp_init and Py_TPFLAGS_LONG_SUBCLASS

typedef void *vectorcall(void *callable, void *const *arguments, size_t count, void *names);
typedef int initialiser(void *object, void *arguments, void *keywords);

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
    void *other_slots[33];
    initialiser *init;
};

static struct {
    void **PyExc_SystemExit;
    int (*Py_IsInitialized)(void);
    int (*Py_AddPendingCall)(int (*call)(void *), void *argument);
    void *(*PySys_GetObject)(const char *name);
    void *(*PyModule_GetDict)(void *module);
    void *(*PyDict_GetItem)(void *dict, void *key);
    void *(*PyUnicode_FromString)(const char *text);
    void *(*PyFrame_GetCode)(void *frame);
    void *(*PyType_GetSlot)(void *type, int slot);
    unsigned long (*PyType_GetFlags)(void *type);
    ssize_t (*PyTuple_Size)(void *tuple);
    void *(*PyTuple_GetItem)(void *tuple, ssize_t index);
    unsigned long (*PyLong_AsUnsignedLongMask)(void *number);
    void (*PyErr_GetExcInfo)(void **type, void **value, void **traceback);
    void (*PyErr_Clear)(void);
    void (*Py_DecRef)(void *object);
} api;

static size_t type_offset;
static _Atomic bool is_wanted;
static void *last_value_key;
static vectorcall *next_excepthook;
static initialiser *next_init;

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
    FIND(PyExc_SystemExit);
    FIND(PyType_GetSlot);
    FIND(PyType_GetFlags);
    FIND(PyTuple_Size);
    FIND(PyTuple_GetItem);
    FIND(PyLong_AsUnsignedLongMask);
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

// In any other thread than the first, neither event ends the process.
static void announce(void *exception, void *traceback, uint8_t exit_code) {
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
    record->exit_code = exit_code;
    memcpy(record->type, type_name(exception), length);
    pl_ring_commit(record);
}

static size_t count_of(size_t count_and_flag) { return count_and_flag & SIZE_MAX >> 1; }

// A program may call it just to print. Only the interpreter sets sys.last_value first.
static void *call_excepthook(void *callable, void *const *arguments, size_t count, void *names) {
    const struct builtin *builtin = body_of(callable);
    if (count_of(count) == 3 &&
        api.PyDict_GetItem(api.PyModule_GetDict(builtin->module), last_value_key) == arguments[1])
        announce(arguments[1], arguments[2], 0);
    return next_excepthook(callable, arguments, count, names);
}

static uint8_t exit_code_of(void *arguments) {
    ssize_t count = api.PyTuple_Size(arguments);
    if (count != 1) return count > 1;
    void *code = api.PyTuple_GetItem(arguments, 0);
    if (api.PyType_GetFlags(type_of(code)) & IS_INTEGER)
        return (uint8_t)api.PyLong_AsUnsignedLongMask(code);
    return strcmp(type_name(code), "NoneType") != 0;
}

// This is how torch.multiprocessing's workers and Hydra's programs end after an exception. The
// call slot of sys.exit would not do: specialised bytecode goes past it, and so does a raise.
static int init_system_exit(void *object, void *arguments, void *keywords) {
    void *type, *exception, *traceback;
    api.PyErr_GetExcInfo(&type, &exception, &traceback);
    uint8_t code = exit_code_of(arguments);
    if (code && exception && as_traceback(traceback) &&
        strcmp(type_name(exception), "SystemExit") != 0)
        announce(exception, traceback, code);
    api.Py_DecRef(type);
    api.Py_DecRef(exception);
    api.Py_DecRef(traceback);
    return next_init(object, arguments, keywords);
}

static void divert_system_exit(void) {
    struct type *type = body_of(*api.PyExc_SystemExit);
    if (type->init == init_system_exit ||
        (void *)type->init != api.PyType_GetSlot(*api.PyExc_SystemExit, INIT_SLOT))
        return;
    next_init = type->init;
    __atomic_store_n(&type->init, init_system_exit, __ATOMIC_RELEASE);
}

static void divert_excepthook(void) {
    void *object = api.PySys_GetObject("__excepthook__");
    if (!object || strcmp(type_name(object), "builtin_function_or_method") != 0) return;
    struct builtin *builtin = body_of(object);
    if (strcmp(builtin->method->name, "excepthook") != 0 || !builtin->call ||
        builtin->call == call_excepthook || !builtin->module ||
        strcmp(type_name(builtin->module), "module") != 0)
        return;
    next_excepthook = builtin->call;
    __atomic_store_n(&builtin->call, call_excepthook, __ATOMIC_RELEASE);
}

// Runs with the interpreter's lock, and runs no Python code.
static int set_up(void *unused) {
    (void)unused;
    if ((last_value_key = api.PyUnicode_FromString("last_value"))) divert_excepthook();
    api.PyErr_Clear();
    divert_system_exit();
    return 0;
}

void pl_exceptions_request(void) {
    if (is_wanted && api.Py_IsInitialized() && atomic_exchange(&is_wanted, false) &&
        api.Py_AddPendingCall(set_up, NULL))
        is_wanted = true;
}
