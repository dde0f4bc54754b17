#include "read/read.h"

static const struct reader {
    const char *name;
    bool (*sniff)(const uint8_t *bytes, size_t length);
    struct pl_error *(*read)(const uint8_t *bytes, size_t length, int64_t until_ns,
                             struct pl_model *model, struct pl_input *input);
} readers[] = {
    // First match wins, so the loosest test goes last.
    {"capture", pl_capture_sniff, pl_capture_read},
};

static struct pl_error *unknown_format(void) {
    PL_AUTO_ARRAY char *names = NULL;
    for (size_t i = 0; i < PL_COUNT(readers); i++) {
        if (i) PL_APPEND(names, ", ", 2);
        PL_APPEND(names, readers[i].name, strlen(readers[i].name));
    }
    return pl_error_create("not in a known format (known: %.*s)", (int)arrlen(names), names);
}

static struct pl_error *read_into(const struct pl_contents *contents, int64_t until_ns,
                                  struct pl_model *model) {
    if (!contents->length) return pl_error_create("it is empty");
    for (const struct reader *reader = readers; reader < readers + PL_COUNT(readers); reader++) {
        if (!reader->sniff(contents->bytes, contents->length)) continue;
        arrput(model->inputs, (struct pl_input){.format = reader->name});
        return reader->read(contents->bytes, contents->length, until_ns, model,
                            &arrlast(model->inputs));
    }
    return unknown_format();
}

struct pl_error *pl_read_contents(const struct pl_contents *contents, int64_t until_ns,
                                  struct pl_model **out) {
    struct pl_model *model = pl_model_create();
    struct pl_error *error = read_into(contents, until_ns, model);
    if (error) {
        pl_model_destroy(model);
        return pl_error_prefix(error, contents->path);
    }
    arrlast(model->inputs).path = pl_model_text(model, contents->path);
    *out = model;
    return NULL;
}
