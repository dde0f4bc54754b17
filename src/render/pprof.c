// pprof's profile.proto, gzipped. It needs only two of the wire types of protocol buffers.
#include "base/gzip_writer.h"
#include "base/sort.h"
#include "base/varint.h"
#include "render/exports.h"

// The numbers of the fields, message by message.
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME_NS = 9,
    PROFILE_DURATION_NS = 10,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14
};
enum { TYPE_NAME = 1, TYPE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2 };
enum {
    MAPPING_ID = 1,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10
};
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4, FUNCTION_FIRST_LINE = 5 };

enum { WIRE_TYPE_BITS = 3, WITH_LENGTH = 2, ONLY_MAPPING = 1 };

// Messages are stb_ds arrays: the profile's latest bytes, one of its parts, and a part of that.
struct encoder {
    const struct pl_stack_profile *profile;
    struct pl_gzip_writer *gzip;
    uint8_t *whole, *part, *detail;
    char **more_strings; // They follow the profile's texts.
};

static void put_number(uint8_t **message, unsigned field, uint64_t number) {
    if (!number) return;
    pl_varint_append(message, field << WIRE_TYPE_BITS);
    pl_varint_append(message, number);
}

static void put_bytes(uint8_t **message, unsigned field, const void *bytes, size_t length) {
    pl_varint_append(message, field << WIRE_TYPE_BITS | WITH_LENGTH);
    pl_varint_append(message, length);
    PL_APPEND(*message, bytes, length);
}

// Leaves `inner` empty.
static void move(uint8_t **message, unsigned field, uint8_t *inner) {
    put_bytes(message, field, inner, arrlenu(inner));
    PL_CLEAR(inner);
}

// Takes the text.
static size_t add_string(struct encoder *encoder, char *text) {
    arrput(encoder->more_strings, text);
    return arrlenu(encoder->profile->names->texts) + arrlenu(encoder->more_strings) - 1;
}

static void put_sample_types(struct encoder *encoder) {
    static const char *const units[] = {[PL_UNIT_BYTES] = "bytes",
                                        [PL_UNIT_NANOSECONDS] = "nanoseconds",
                                        [PL_UNIT_COUNT] = "count"};
    const struct pl_stack_profile *profile = encoder->profile;
    PL_EACH (measure, profile->measures) {
        size_t name = add_string(encoder, pl_format("%s", measure->name));
        put_number(&encoder->part, TYPE_NAME, name);
        put_number(&encoder->part, TYPE_UNIT,
                   add_string(encoder, pl_format("%s", units[measure->unit])));
        move(&encoder->whole, PROFILE_SAMPLE_TYPE, encoder->part);
        if (measure == &profile->measures[profile->usual])
            put_number(&encoder->whole, PROFILE_DEFAULT_SAMPLE_TYPE, name);
    }
}

struct value {
    uint32_t sample, measure;
    int64_t amount;
};

static bool is_of_earlier_sample(const void *a, const void *b) {
    return ((const struct value *)a)->sample < ((const struct value *)b)->sample;
}

static struct value *list_values(const struct pl_stack_profile *profile) {
    struct value *values = NULL;
    for (uint32_t row = 0; row < arrlenu(profile->measures); row++) {
        PL_EACH (weight, profile->measures[row].weights)
            arrput(values, ((struct value){weight->sample, row, weight->value}));
    }
    PL_SORT_STABLY(values, is_of_earlier_sample);
    return values;
}

// The format wants one for every measure. With many devices, nearly all are zeros.
static void put_values(struct encoder *encoder, const struct value *values, size_t *next,
                       uint32_t sample) {
    for (size_t done = 0;; ++*next) {
        bool has_more = *next < arrlenu(values) && values[*next].sample == sample;
        size_t end = has_more ? values[*next].measure : arrlenu(encoder->profile->measures);
        PL_EXTEND(encoder->detail, arrlenu(encoder->detail) + end - done);
        if (!has_more) return;
        pl_varint_append(&encoder->detail, (uint64_t)values[*next].amount);
        done = end + 1;
    }
}

// A pid is a text, since pprof would take a number for an amount.
static void put_samples(struct encoder *encoder) {
    const struct pl_stack_profile *profile = encoder->profile;
    const struct pl_stack *stacks = profile->names->stacks;
    size_t key = add_string(encoder, pl_format("pid"));
    PL_AUTO_MAP struct pl_map pids = {0};
    PL_AUTO_ARRAY struct value *values = list_values(profile);
    size_t next = 0;
    PL_EACH (sample, profile->samples) {
        for (uint32_t stack = sample->stack; stack; stack = stacks[stack].caller)
            pl_varint_append(&encoder->detail, stacks[stack].frame);
        move(&encoder->part, SAMPLE_LOCATIONS, encoder->detail);
        put_values(encoder, values, &next, (uint32_t)(sample - profile->samples));
        move(&encoder->part, SAMPLE_VALUES, encoder->detail);
        if (sample->pid) {
            if (pl_map_get(&pids, sample->pid) == PL_ABSENT)
                pl_map_put(&pids, sample->pid,
                           (uint32_t)add_string(encoder, pl_format("%u", sample->pid)));
            put_number(&encoder->detail, LABEL_KEY, key);
            put_number(&encoder->detail, LABEL_TEXT, pl_map_get(&pids, sample->pid));
            move(&encoder->part, SAMPLE_LABEL, encoder->detail);
        }
        move(&encoder->whole, PROFILE_SAMPLE, encoder->part);
        if (arrlenu(encoder->whole) < PL_MIB) continue;
        pl_gzip_write(encoder->gzip, encoder->whole, arrlenu(encoder->whole), false);
        PL_CLEAR(encoder->whole);
    }
}

// It says that the names are complete, so that pprof does not go looking for a program.
static void put_mapping(struct encoder *encoder) {
    put_number(&encoder->part, MAPPING_ID, ONLY_MAPPING);
    put_number(&encoder->part, MAPPING_FILE, encoder->profile->title);
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        put_number(&encoder->part, field, true);
    move(&encoder->whole, PROFILE_MAPPING, encoder->part);
}

// A function's id is the row of its first frame.
static void put_frames(struct encoder *encoder) {
    const struct pl_frame *frames = encoder->profile->names->frames;
    PL_AUTO_MAP struct pl_map functions = {0};
    for (uint32_t row = 1; row < arrlenu(frames); row++) {
        const struct pl_frame *frame = &frames[row];
        uint64_t key = pl_mix(pl_mix(0, pl_pair(frame->function, frame->file)), frame->first_line);
        if (pl_map_get(&functions, key) == PL_ABSENT) {
            pl_map_put(&functions, key, row);
            put_number(&encoder->part, FUNCTION_ID, row);
            put_number(&encoder->part, FUNCTION_NAME, frame->function);
            put_number(&encoder->part, FUNCTION_FILE, frame->file);
            put_number(&encoder->part, FUNCTION_FIRST_LINE, frame->first_line);
            move(&encoder->whole, PROFILE_FUNCTION, encoder->part);
        }
        put_number(&encoder->part, LOCATION_ID, row);
        put_number(&encoder->part, LOCATION_MAPPING, ONLY_MAPPING);
        put_number(&encoder->detail, LINE_FUNCTION, pl_map_get(&functions, key));
        put_number(&encoder->detail, LINE_NUMBER, frame->line);
        move(&encoder->part, LOCATION_LINE, encoder->detail);
        move(&encoder->whole, PROFILE_LOCATION, encoder->part);
    }
}

static void put_string(struct encoder *encoder, const char *text) {
    put_bytes(&encoder->whole, PROFILE_STRING, text, strlen(text));
}

void pl_render_pprof(FILE *out, const struct pl_stack_profile *profile) {
    struct encoder encoder = {profile, pl_gzip_writer_create(out)};
    put_sample_types(&encoder);
    put_samples(&encoder);
    put_mapping(&encoder);
    put_frames(&encoder);
    for (uint32_t text = 0; text < arrlenu(profile->names->texts); text++)
        put_string(&encoder, pl_text(profile->names, text));
    PL_EACH (text, encoder.more_strings) {
        put_string(&encoder, *text);
        free(*text);
    }
    put_number(&encoder.whole, PROFILE_TIME_NS, (uint64_t)profile->started_unix_ns);
    put_number(&encoder.whole, PROFILE_DURATION_NS, (uint64_t)profile->duration_ns);
    pl_gzip_write(encoder.gzip, encoder.whole, arrlenu(encoder.whole), true);
    arrfree(encoder.whole);
    arrfree(encoder.part);
    arrfree(encoder.detail);
    arrfree(encoder.more_strings);
}
