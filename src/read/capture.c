// peakline's own captures.
#include "capture/reader.h"
#include "read/formats.h"

bool pl_sniff_capture(const struct pl_stream *head) {
    return pl_capture_sniff((const uint8_t *)head->at, pl_stream_left(head));
}

struct pl_error *pl_read_capture(struct pl_reading *reading) {
    struct pl_stream *stream = reading->stream;
    if (pl_stream_need(stream, 2 * PL_GIB))
        return pl_error_create("it is larger than the limit of 2 GiB for a capture");
    const uint8_t *bytes = (const uint8_t *)stream->at;
    size_t length = pl_stream_left(stream);
    struct pl_model *model = reading->model;
    struct pl_error *error = pl_capture_read(bytes, length, PL_LATEST, model, reading->input);
    if (error || reading->options.replay.at_ns == PL_NONE) return error;
    struct pl_input again = {0};
    model->earlier = pl_model_create();
    error = pl_capture_read(bytes, length, reading->options.replay.at_ns, model->earlier, &again);
    arrfree(again.damage);
    return error;
}
