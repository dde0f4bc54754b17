#include "read/trace/event.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/model.h"

#define FOUR(a, b, c, d)                                                                           \
    ((uint32_t)(a) | (uint32_t)(b) << 8 | (uint32_t)(c) << 16 | (uint32_t)(d) << 24)

enum key { PHASE, CATEGORY, NAME, PID, TID, START, DURATION, ARGS, OTHER_KEY, NO_KEY };

PL_INLINE enum key take_key(const char **at, const char *quoted, enum key key) {
    struct pl_json_string other;
    if (memcmp(*at, quoted, strlen(quoted)) != 0)
        return **at == '"' && pl_lex_string(at, &other) ? OTHER_KEY : NO_KEY;
    *at += strlen(quoted);
    return key;
}

PL_INLINE enum key read_key(const char **at) {
    switch ((uint32_t)pl_lex_load(*at)) {
    case FOUR('"', 'p', 'h', '"'): return take_key(at, "\"ph\"", PHASE);
    case FOUR('"', 'c', 'a', 't'): return take_key(at, "\"cat\"", CATEGORY);
    case FOUR('"', 'n', 'a', 'm'): return take_key(at, "\"name\"", NAME);
    case FOUR('"', 'p', 'i', 'd'): return take_key(at, "\"pid\"", PID);
    case FOUR('"', 't', 'i', 'd'): return take_key(at, "\"tid\"", TID);
    case FOUR('"', 't', 's', '"'): return take_key(at, "\"ts\"", START);
    case FOUR('"', 'd', 'u', 'r'): return take_key(at, "\"dur\"", DURATION);
    case FOUR('"', 'a', 'r', 'g'): return take_key(at, "\"args\"", ARGS);
    default: return take_key(at, "\"id\"", OTHER_KEY);
    }
}

// Not "id", which also begins the objects that describe devices.
static bool is_event_key(const char *at) {
    bool is_rare = pl_text_starts(at, "\"s\"") || pl_text_starts(at, "\"bp\"") ||
                   pl_text_starts(at, "\"cname\"");
    return (read_key(&at) < OTHER_KEY || is_rare) && *pl_lex_space(at) == ':';
}

// What follows a quote and a comma; NULL if no comma does.
static const char *after_comma(const char *quote) {
    const char *next = pl_lex_space(quote + 1);
    return *next == ',' ? pl_lex_space(next + 1) : NULL;
}

static bool is_key(const char *at, enum key key) {
    return at && read_key(&at) == key && *pl_lex_space(at) == ':';
}

const char *pl_event_name_end_at_pid(const char *name, const char *limit) {
    for (const char *at = name; at < limit; at++) {
        if (*at == '"' && is_key(after_comma(at), PID)) return at;
        if (*at == '{' && is_key(pl_lex_space(at + 1), PHASE) && pl_event_seems_to_start(name, at))
            return NULL;
    }
    return limit;
}

const char *pl_event_name_end(const char *name, const char *limit) {
    const char *end = NULL;
    for (const char *at = name; at < limit && (at = memchr(at, '"', (size_t)(limit - at))); at++) {
        const char *next = pl_lex_space(at + 1), *key = after_comma(at);
        if (key && is_event_key(key)) return at;
        if (*next == '}' && (!end || after_comma(next))) end = at;
    }
    return end;
}

PL_INLINE enum pl_skip_status parse_member(const char **at, const char *name_end,
                                           struct pl_event_text *event) {
    enum key key = read_key(at);
    if (key == NO_KEY || (**at != ':' && *(*at = pl_lex_space(*at)) != ':')) return PL_SKIP_FAILED;
    const char *value = *at = pl_lex_space(*at + 1);
    if (key == PHASE && *value == '"' && value[2] == '"' && value[1] > '"' && value[1] != '\\') {
        event->phase = value[1];
        *at += 3;
    } else if ((key == CATEGORY || key == NAME) && *value == '"') {
        struct pl_json_string *string = key == NAME ? &event->name : &event->category;
        if (name_end && name_end > value && key == NAME) {
            *string = (struct pl_json_string){value + 1, (uint32_t)(name_end - value - 1), false};
            *at = name_end + 1;
        } else if (!pl_lex_string(at, string)) return PL_SKIP_FAILED;
    } else {
        enum pl_skip_status status = pl_lex_value(at);
        if (status != PL_SKIPPED) return status;
    }
    if (**at != ',' && *(*at = pl_lex_space(*at)) != ',' && **at != '}') return PL_SKIP_FAILED;
    switch (key) {
    case PID: event->pid = value; break;
    case TID: event->tid = value; break;
    case START: event->start = value; break;
    case DURATION: event->duration = value; break;
    case ARGS: event->args = value; break;
    default: break;
    }
    return PL_SKIPPED;
}

// Flow arrows are a third of a GPU trace's events, and nothing in them is needed. Returns false for
// one that has to be parsed after all.
PL_INLINE bool skip_arrow(const char **at, enum pl_skip_status *status) {
    enum { LONGEST_ARROW = 512 };
    struct pl_skip skip = pl_vector->skip_container(*at);
    if (skip.at - *at > LONGEST_ARROW ||
        (skip.status == PL_SKIPPED ? skip.at[-1] != '}' : *skip.at))
        return false;
    *at = skip.at;
    *status = skip.status;
    return true;
}

PL_INLINE enum pl_skip_status parse(const char **cursor, const char *name_end,
                                    struct pl_event_text *event) {
    // One by one, because GCC clears a struct this large with a slow string instruction.
    event->phase = 0;
    event->category = event->name = (struct pl_json_string){"", 0, true};
    event->pid = event->tid = event->start = event->duration = event->args = NULL;
    enum pl_skip_status status = PL_SKIPPED;
    const char *at = pl_lex_space(*cursor + 1);
    bool is_first = true;
    while (*at != '}' && (status = parse_member(&at, name_end, event)) == PL_SKIPPED &&
           *at == ',') {
        if (is_first && (event->phase == 's' || event->phase == 'f') && skip_arrow(cursor, &status))
            return status;
        is_first = false;
        at = pl_lex_space(at + 1);
    }
    *cursor = at + (status == PL_SKIPPED);
    return status;
}

enum pl_skip_status pl_event_parse(const char **at, struct pl_event_text *event) {
    return parse(at, NULL, event);
}

enum pl_skip_status pl_event_parse_loosely(const char **at, const char *name_end,
                                           struct pl_event_text *event) {
    return parse(at, name_end, event);
}

// Adds up to eight digits to a number, and returns how many there were.
PL_INLINE unsigned take_digits(const char **at, uint64_t *number) {
    static const uint32_t scales[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    uint64_t word = pl_lex_load(*at);
    unsigned count = pl_lex_leading(word, '0', '9');
    if (!count) return 0;
    word = (word & PL_EACH_BYTE(0x0f)) << (64 - 8 * count);
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffu;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffu;
    *number = *number * scales[count] + (uint32_t)(word * 10000 + (word >> 32));
    *at += count;
    return count;
}

int64_t pl_event_time(const char *value) {
    if (!value) return PL_NONE;
    const char *at = value;
    uint64_t number = 0;
    if (take_digits(&at, &number) == 8) take_digits(&at, &number);
    bool is_usual = at > value && number < INT64_MAX / 2 / PL_US;
    if (*at == '.') {
        at++;
        is_usual &= take_digits(&at, &number) == 3;
    } else {
        number *= PL_US;
    }
    return is_usual && pl_lex_ends_number(at) ? (int64_t)number : pl_lex_figure(value, PL_US);
}

int64_t pl_event_integer(const char *value) {
    if (!value) return PL_NONE;
    const char *first = value + (*value == '-' || *value == '"'), *at = first;
    uint64_t number = 0;
    if (take_digits(&at, &number) == 8) take_digits(&at, &number);
    if (at == first || !(*value == '"' ? *at == '"' : pl_lex_ends_number(at)))
        return pl_lex_figure(value, 1);
    return *value == '-' ? -(int64_t)number : (int64_t)number;
}

int64_t pl_event_row(const char *value) {
    int64_t number = pl_event_integer(value);
    struct pl_json_string text;
    if (number != PL_NONE || !value || *value != '"' || !pl_lex_string(&value, &text))
        return number;
    return (int64_t)pl_text_hash(text.bytes, text.length) | INT64_MIN;
}

bool pl_event_seems_to_start(const char *first, const char *at) {
    const char *before = at;
    for (const char *wanted = ",}"; *wanted; wanted++) {
        while (before > first && pl_lex_is_space(before[-1])) before--;
        if (before == first || *--before != *wanted) return false;
    }
    return is_event_key(pl_lex_space(at + 1));
}
