#include "read/trace/decode.h"

#include "read/trace/event.h"
#include "json/unescape.h"

struct pl_known_text {
    const char *bytes; // The model's own copy.
    uint32_t length, row;
};

struct decoder {
    struct pl_trace *trace;
    struct pl_decoded *decoded;
    struct pl_stretch stretch;
    bool steps_only;
    const char *event_start;
    struct pl_event_text event;
};

enum { MOST_RAW_NAME_BYTES = 64 * PL_KIB, USUAL_EVENT_BYTES = 256 };
enum { IGNORED = UINT8_MAX, ORT_SESSION = UINT8_MAX - 1, OLD_OPERATOR = UINT8_MAX - 2 };

static void note_damage(struct decoder *decoder, const char *what) {
    uint64_t offset =
        decoder->stretch.offset + (uint64_t)(decoder->event_start - decoder->stretch.first);
    pl_damage_note(&decoder->decoded->damage, (struct pl_damage){offset, what});
}

// Names repeat, so nearly all are found here without the lock.
static uint32_t intern(struct decoder *decoder, struct pl_json_string text) {
    struct pl_decoded *decoded = decoder->decoded;
    if (!text.is_plain) {
        pl_json_unescape(text, &decoded->scratch);
        text = (struct pl_json_string){decoded->scratch, (uint32_t)arrlen(decoded->scratch) - 1};
    }
    uint64_t hash = pl_text_hash(text.bytes, text.length);
    uint32_t index = pl_map_get(&decoded->known_index, hash);
    if (index < arrlenu(decoded->known_texts)) {
        const struct pl_known_text *known = &decoded->known_texts[index];
        if (known->length == text.length && !memcmp(known->bytes, text.bytes, text.length))
            return known->row;
    }
    struct pl_trace *trace = decoder->trace;
    pthread_mutex_lock(&trace->texts_lock);
    uint32_t row = pl_model_hashed_text(trace->model, text.bytes, text.length, hash);
    struct pl_known_text known = {pl_text(trace->model, row), text.length, row};
    pthread_mutex_unlock(&trace->texts_lock);
    pl_map_put(&decoded->known_index, hash, (uint32_t)arrlen(decoded->known_texts));
    arrput(decoded->known_texts, known);
    return row;
}

static uint32_t intern_argument(struct decoder *decoder, const char *key) {
    const char *value = pl_lex_member(decoder->event.args, key);
    struct pl_json_string text;
    return value && *value == '"' && pl_lex_string(&value, &text) ? intern(decoder, text) : 0;
}

PL_INLINE bool ends_with(struct pl_json_string text, const char *ending) {
    size_t length = strlen(ending);
    return text.length >= length && !memcmp(text.bytes + text.length - length, ending, length);
}

static uint8_t kind_of(struct pl_json_string category) {
    if (PL_JSON_IS(category, "cpu_op")) return PL_OPERATOR;
    if (PL_JSON_IS(category, "python_function")) return PL_PYTHON_CALL;
    if (ends_with(category, "_runtime") || ends_with(category, "_driver") ||
        PL_JSON_IS(category, "Runtime"))
        return PL_RUNTIME_CALL;
    if (PL_JSON_IS(category, "kernel") || PL_JSON_IS(category, "Kernel")) return PL_KERNEL;
    if (PL_JSON_IS(category, "gpu_memcpy") || PL_JSON_IS(category, "gpu_memset") ||
        PL_JSON_IS(category, "Memcpy") || PL_JSON_IS(category, "Memset"))
        return PL_RECORD_COPY;
    if (PL_JSON_IS(category, "Operator")) return OLD_OPERATOR;
    if (PL_JSON_IS(category, "Node")) return PL_NODE;
    if (PL_JSON_IS(category, "Session")) return ORT_SESSION;
    if (PL_JSON_IS(category, "gpu_user_annotation") || PL_JSON_IS(category, "cuda_sync") ||
        PL_JSON_IS(category, "overhead") || PL_JSON_IS(category, "Trace"))
        return IGNORED;
    return PL_ANNOTATION;
}

static struct pl_record *add_record(struct decoder *decoder, uint8_t kind) {
    const struct pl_event_text *event = &decoder->event;
    struct pl_record *record = arraddnptr(decoder->decoded->records, 1);
    record->kind = kind;
    record->name = record->detail = 0;
    record->pid = pl_event_row(event->pid);
    record->tid = pl_event_row(event->tid);
    record->start_ns = pl_event_time(event->start);
    return record;
}

static bool add_plan_row(struct decoder *decoder) {
    static const char *const keys[] = {"bytes for pattern", "total_bytes", "used_bytes",
                                       "free_bytes"};
    const char *values[PL_COUNT(keys)];
    pl_lex_members(decoder->event.args, keys, PL_COUNT(keys), values);
    if (!values[0]) return false;
    struct pl_record *record = add_record(decoder, PL_RECORD_PLAN_ROW);
    record->plan.total_bytes = pl_lex_figure(values[1], 1);
    record->plan.used_bytes = pl_lex_figure(values[2], 1);
    record->plan.free_bytes = pl_lex_figure(values[3], 1);
    return true;
}

static void add_span(struct decoder *decoder, bool is_beginning) {
    const struct pl_event_text *event = &decoder->event;
    struct pl_json_string name = event->name;
    uint8_t kind = kind_of(event->category), family = PL_NO_STEP;
    bool has_call_stack =
        kind == OLD_OPERATOR || (kind == PL_OPERATOR && decoder->trace->has_call_stacks);
    if (kind == ORT_SESSION) {
        decoder->decoded->has_session = true;
        if (PL_JSON_IS(name, "model_run")) family = PL_MODEL_RUN;
        kind = PL_ANNOTATION;
    } else if (kind == OLD_OPERATOR || kind <= PL_ANNOTATION) {
        if (kind == OLD_OPERATOR) kind = PL_OPERATOR;
        if (PL_JSON_IS(name, "Summary") && add_plan_row(decoder)) return;
        family = pl_step_family_of(name.bytes, name.length);
    } else if (kind == PL_NODE) {
        if (ends_with(name, "_kernel_time")) name.length -= strlen("_kernel_time");
        else kind = IGNORED;
    }
    bool is_launched = kind == PL_KERNEL || kind == PL_RUNTIME_CALL;
    if (!is_beginning &&
        (kind == IGNORED || (decoder->steps_only && family == PL_NO_STEP && !is_launched)))
        return;
    struct pl_record *record = add_record(decoder, family == PL_NO_STEP ? kind : PL_RECORD_STEP);
    record->inner_kind = kind;
    record->family = family;
    if (is_beginning) record->kind = PL_RECORD_BEGIN;
    record->duration_ns = pl_event_time(event->duration);
    record->correlation =
        is_launched ? pl_event_integer(pl_lex_member(event->args, "correlation")) : PL_NONE;
    if (decoder->steps_only && family == PL_NO_STEP) return;
    if (kind != PL_RECORD_COPY) record->name = intern(decoder, name);
    if (has_call_stack) record->detail = intern_argument(decoder, "Call stack");
    else if (kind == PL_NODE) record->detail = intern_argument(decoder, "op_name");
}

static void add_memory(struct decoder *decoder, uint8_t kind) {
    enum { BYTES, ALLOCATED, RESERVED, ADDRESS, TYPE, NUMBER, COUNT };
    static const char *const keys[COUNT] = {"Bytes", "Total Allocated", "Total Reserved",
                                            "Addr",  "Device Type",     "Device Id"};
    const char *values[COUNT];
    int64_t figures[COUNT];
    pl_lex_members(decoder->event.args, keys, COUNT, values);
    for (size_t i = 0; i < COUNT; i++) figures[i] = pl_event_integer(values[i]);
    // An address may be past the range of other figures, and only has to be told from others.
    if (figures[ADDRESS] == PL_NONE && values[ADDRESS])
        figures[ADDRESS] = (int64_t)strtoull(values[ADDRESS], NULL, 10);
    struct pl_record *record = add_record(decoder, kind);
    record->memory.bytes = figures[BYTES];
    record->memory.allocated = figures[ALLOCATED];
    record->memory.reserved = figures[RESERVED];
    record->memory.address = figures[ADDRESS];
    record->memory.device_type = figures[TYPE] < 0 ? -1 : (int32_t)figures[TYPE];
    record->memory.device_number = figures[NUMBER] < 0 ? 0 : (int32_t)figures[NUMBER];
}

static void take_event(struct decoder *decoder) {
    const struct pl_event_text *event = &decoder->event;
    decoder->decoded->events++;
    if (PL_UNLIKELY(!event->name.is_plain) &&
        !pl_json_unescape(event->name, &decoder->decoded->scratch))
        note_damage(decoder, "a name has raw control characters or bytes that are not UTF-8");
    switch (event->phase) {
    case 'X': add_span(decoder, false); break;
    case 'B': add_span(decoder, true); break;
    case 'E': add_record(decoder, PL_RECORD_END); break;
    case 'i':
    case 'I':
        if (PL_JSON_IS(event->name, "[memory]")) add_memory(decoder, PL_RECORD_MEMORY);
        else if (PL_JSON_IS(event->name, "[OutOfMemory]"))
            add_memory(decoder, PL_RECORD_OUT_OF_MEMORY);
        break;
    case 'M':
        if (PL_JSON_IS(event->name, "process_name")) {
            uint32_t name = intern_argument(decoder, "name");
            add_record(decoder, PL_RECORD_PROCESS_NAME)->name = name;
        }
        break;
    default: break;
    }
}

// NULL if the stretch does not show where the next event starts.
static const char *find_next_event(const struct pl_stretch *stretch, const char *after) {
    for (const char *at = after + 1; (at = memchr(at, '{', (size_t)(stretch->end - at))); at++)
        if (pl_event_seems_to_start(after, at)) return at;
    return stretch->ends_between_events || stretch->is_last ? stretch->end : NULL;
}

// Reads the event again, with its name ending at that quote. Returns where the event ends; NULL if
// that does not help or, with `*needs_more`, if it is too soon to say.
static const char *take_with_name_end(struct decoder *decoder, const char *name_end,
                                      bool *needs_more) {
    const char *at = decoder->event_start;
    if (!name_end) return NULL;
    if (pl_event_parse_loosely(&at, name_end, &decoder->event) != PL_SKIPPED) {
        *needs_more = at == decoder->stretch.end && !decoder->stretch.is_last;
        return NULL;
    }
    // A NUL stops the parser as a quote does, and take_event reports that.
    struct pl_json_string name = decoder->event.name;
    if (!memchr(name.bytes, 0, name.length) || memchr(name.bytes, '"', name.length))
        note_damage(decoder, "a name with raw quotes was repaired");
    take_event(decoder);
    return at;
}

// These two return where to go on, or NULL if that takes more text.
static const char *salvage(struct decoder *decoder, const char *next) {
    const struct pl_event_text *event = &decoder->event;
    if (next == decoder->stretch.end && decoder->stretch.is_last) {
        note_damage(decoder, PL_CUT_SHORT);
        return NULL;
    }
    if (*decoder->event_start == '{' && event->phase && event->start && event->tid &&
        (event->duration || event->phase != 'X')) {
        note_damage(decoder, "the end of an event is not valid JSON; its name and time were kept");
        take_event(decoder);
    } else note_damage(decoder, "an event that is not valid JSON was left out");
    return next;
}

static const char *repair(struct decoder *decoder, const char *fault) {
    const struct pl_stretch *stretch = &decoder->stretch;
    const struct pl_event_text strict = decoder->event;
    const char *name = strict.name.bytes, *end = NULL;
    bool has_name = (uintptr_t)name > (uintptr_t)decoder->event_start &&
                    (uintptr_t)name <= (uintptr_t)fault,
         needs_more = false;
    if (has_name && !(strict.pid && strict.pid < name)) {
        const char *limit = name + pl_min((size_t)(stretch->end - name), MOST_RAW_NAME_BYTES);
        const char *name_end = pl_event_name_end_at_pid(name, limit);
        if (name_end == limit) needs_more = limit == stretch->end && !stretch->is_last;
        else end = take_with_name_end(decoder, name_end, &needs_more);
    }
    if (end || needs_more) return end;
    const char *next = find_next_event(stretch, decoder->event_start);
    if (next && has_name)
        end = take_with_name_end(decoder, pl_event_name_end(name, next), &needs_more);
    if (end || needs_more || !next) return end;
    decoder->event = fault < next ? strict : (struct pl_event_text){0};
    return salvage(decoder, next);
}

void pl_trace_decode(struct pl_trace *trace, struct pl_stretch stretch,
                     struct pl_decoded *decoded) {
    struct decoder decoder = {trace, decoded, stretch, trace->reading->options.steps_only};
    PL_CLEAR(decoded->records);
    arrsetcap(decoded->records, (size_t)(stretch.end - stretch.first) / USUAL_EVENT_BYTES);
    PL_CLEAR(decoded->damage);
    decoded->events = 0;
    decoded->has_session = false;
    const char *at = stretch.first;
    for (;;) {
        while (*(at = pl_lex_space(at)) == ',') at++;
        decoder.event_start = decoded->stop = at;
        enum pl_skip_status status =
            *at == '{' ? pl_event_parse(&at, &decoder.event) : PL_SKIP_FAILED;
        if (PL_LIKELY(status == PL_SKIPPED)) {
            take_event(&decoder);
            continue;
        }
        if (decoded->stop == stretch.end) decoded->how = PL_BETWEEN_EVENTS;
        else if (*decoded->stop == ']') decoded->how = PL_ARRAY_CLOSED;
        else if (status == PL_SKIP_TOO_DEEP) decoded->how = PL_TOO_DEEP;
        else if (at == stretch.end && !stretch.is_last) decoded->how = PL_IN_EVENT;
        else if ((at = repair(&decoder, at))) continue;
        else decoded->how = PL_IN_DAMAGE;
        return;
    }
}

void pl_decoded_deinit(struct pl_decoded *decoded) {
    arrfree(decoded->records);
    arrfree(decoded->damage);
    arrfree(decoded->known_texts);
    arrfree(decoded->scratch);
    pl_map_deinit(&decoded->known_index);
}
