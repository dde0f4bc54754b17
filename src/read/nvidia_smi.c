// nvidia-smi --query-gpu=... --format=csv, also as a spreadsheet saves it again.
#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "read/formats.h"
#include "read/text_lines.h"

enum column { TIME, INDEX, UUID, BUS, USED, TOTAL, UTILIZATION, COLUMN_COUNT };
static const char *const column_names[COLUMN_COUNT] = {
    "timestamp", "index", "uuid", "pci.bus_id", "memory.used", "memory.total", "utilization.gpu"};
#define USED_NAME "memory.used"
enum { IDLE_BYTES = 64 * PL_MIB }; // A GPU that holds less has no job on it.

struct log {
    struct pl_reading *reading;
    char separator;
    char **cells;
    size_t width, places[COLUMN_COUNT]; // A place is SIZE_MAX if there is no such column.
    struct pl_map gpus;                 // Their numbers by UUID or bus, if there is no index.
    int64_t time_ns, shift_ns;
    bool is_timed;
    size_t last_marks; // The characters other than digits in the latest row's last number.
};

static bool looks_like_row(const char *text) {
    const char *size = strstr(text, " MiB");
    return pl_is_digit(*text) && size && size < text + strcspn(text, "\r\n");
}

bool pl_sniff_nvidia_smi(const struct pl_stream *head) {
    const char *text = pl_lex_space(head->at);
    return !pl_lex_is_bracket(*text) && (strcasestr(text, USED_NAME) || looks_like_row(text));
}

static void split(struct log *log, char *text) {
    PL_CLEAR(log->cells);
    for (bool more = true; more; text++) {
        char *cell = text += strspn(text, " "), *end = cell;
        for (bool quoted = false; *text && (quoted || *text != log->separator); text++) {
            if (*text == '"') quoted = !quoted;
            else if (*text != ' ' || end > cell) *end++ = *text;
        }
        more = *text;
        while (end > cell && end[-1] == ' ') end--;
        *end = 0;
        arrput(log->cells, cell);
    }
}

static void read_header(struct log *log, char *text) {
    const char *separator = strpbrk(text, ";\t|");
    log->separator = *(separator ? separator : ",");
    split(log, text);
    log->last_marks = 0;
    log->width = arrlenu(log->cells);
    while (log->width && !*log->cells[log->width - 1]) log->width--;
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        size_t length = strlen(column_names[column]);
        log->places[column] = SIZE_MAX;
        for (size_t place = log->width; place--;) {
            const char *name = log->cells[place];
            if (pl_text_starts(name, "gpu_")) name += strlen("gpu_"); // gpu_uuid
            if (!strncasecmp(name, column_names[column], length) && strchr(" [", name[length]))
                log->places[column] = place;
        }
    }
}

static const char *cell(const struct log *log, enum column column) {
    return log->places[column] < arrlenu(log->cells) ? log->cells[log->places[column]] : "";
}

// A whole number, alone or with the unit that nvidia-smi writes; else PL_NONE.
static int64_t figure(const struct log *log, enum column column, uint64_t unit,
                      const char *suffix) {
    struct pl_decimal number;
    const char *end = pl_decimal_parse(cell(log, column), true, &number);
    if (!end || number.negative) return PL_NONE;
    end += strspn(end, " ");
    return !*end || !strcmp(end, suffix) ? pl_decimal_scale(number, unit) : PL_NONE;
}

// The zone is not in the file, and only differences matter.
static int64_t parse_time(const char *text) {
    int parts[5];
    for (size_t i = 0; i < PL_COUNT(parts); i++) {
        size_t digits = strspn(text, "0123456789");
        if ((i ? !digits || digits > 2 : digits != 4) || !text[digits]) return PL_NONE;
        parts[i] = (int)strtol(text, NULL, 10);
        text += digits + 1;
    }
    struct pl_decimal seconds;
    if (parts[0] < 1970 || parts[0] > 2110 || !pl_decimal_parse(text, false, &seconds))
        return PL_NONE;
    struct tm minute = {.tm_year = parts[0] - 1900,
                        .tm_mon = parts[1] - 1,
                        .tm_mday = parts[2],
                        .tm_hour = parts[3],
                        .tm_min = parts[4]};
    int64_t rest_ns = pl_decimal_scale(seconds, PL_SECOND);
    return rest_ns < 0 || rest_ns > 61 * PL_SECOND ? PL_NONE
                                                   : timegm(&minute) * PL_SECOND + rest_ns;
}

static int64_t gpu_number(struct log *log) {
    if (log->places[INDEX] != SIZE_MAX) return figure(log, INDEX, 1, "");
    const char *name = cell(log, log->places[UUID] != SIZE_MAX ? UUID : BUS);
    uint64_t key = pl_string_hash(name);
    if (pl_map_get(&log->gpus, key) == PL_ABSENT)
        pl_map_put(&log->gpus, key, (uint32_t)log->gpus.count);
    return pl_map_get(&log->gpus, key);
}

// The digits of a last cell that was cut would pass for a smaller number. It lacks the unit or the
// punctuation that the rows before it have.
static bool drop_cut_cell(struct log *log, bool is_unended) {
    char *text = arrlast(log->cells);
    if (arrlenu(log->cells) != log->width || !pl_is_digit(*text)) return false;
    size_t marks = 0, before = log->last_marks;
    for (const char *at = text; *at; at++) marks += !pl_is_digit(*at) && *at != ',';
    log->last_marks = marks;
    if (!is_unended || marks >= before) return false;
    *text = 0;
    return true;
}

// Local time goes back an hour in autumn, which would shuffle two hours of readings together.
static int64_t undo_clock_change(struct log *log, int64_t time_ns) {
    const int64_t hour_ns = 3600 * PL_SECOND, back_ns = log->time_ns - (time_ns + log->shift_ns);
    if (log->is_timed && back_ns > hour_ns - hour_ns / 12 && back_ns <= hour_ns)
        log->shift_ns += hour_ns;
    return time_ns + log->shift_ns;
}

// Returns what is wrong with the row, or NULL.
static const char *read_row(struct log *log, bool is_unended) {
    struct pl_model *model = log->reading->model;
    bool is_cut = drop_cut_cell(log, is_unended);
    size_t width = arrlenu(log->cells);
    while (width > log->width && !*log->cells[width - 1]) width--;
    int64_t number = width == log->width ? gpu_number(log) : PL_NONE;
    if (number == PL_NONE) return "a line that does not fit the header was left out";
    char name[32];
    snprintf(name, sizeof name, "cuda:%" PRId64, number);
    uint32_t row = pl_replay_device(model, name);
    if (row == PL_ABSENT) return "the rows of GPUs past the 4,096th were left out";
    int64_t time_ns = parse_time(cell(log, TIME)), used = figure(log, USED, PL_MIB, "MiB"),
            total = figure(log, TOTAL, PL_MIB, "MiB"), percent = figure(log, UTILIZATION, 1, "%");
    if (time_ns != PL_NONE) log->time_ns = undo_clock_change(log, time_ns);
    else if (!log->is_timed) log->time_ns++;
    if (time_ns != PL_NONE && !log->is_timed) {
        PL_EACH (change, log->reading->changes) change->time_ns = time_ns;
        log->is_timed = true;
    }
    pl_reading_level(log->reading, row, log->time_ns, used);
    log->reading->input->events++;
    struct pl_device *device = &model->devices[row];
    is_cut |= is_unended && total != PL_NONE && (uint64_t)total < device->limit_bytes;
    if (total > 0 && !is_cut) {
        device->limit_bytes = (uint64_t)total;
        device->limit_source = pl_model_text(model, "GPU memory");
    }
    if (percent != PL_NONE && used >= IDLE_BYTES) {
        device->imported.utilization_sum += percent;
        device->imported.utilization_count++;
    }
    if (used == PL_NONE && pl_is_digit(*cell(log, USED)))
        return "a memory.used that is not in MiB was left out";
    return is_cut ? PL_CUT_SHORT : NULL;
}

// The command that starts a log names its columns too.
static bool is_header(const char *text) {
    return strcasestr(text, USED_NAME) && !strstr(text, "--query-");
}

static bool is_blank(const char *text) { return !text[strspn(text, " \t,;\"|")]; }

struct pl_error *pl_read_nvidia_smi(struct pl_reading *reading) {
    struct log log = {.reading = reading};
    if (reading->options.columns) {
        PL_AUTO_FREE char *header = pl_format("%s", reading->options.columns);
        read_header(&log, header);
    }
    struct pl_text_line line = {0};
    while (pl_text_line_next(reading->stream, &line)) {
        if (is_header(line.text)) read_header(&log, line.text);
        else if (log.width && !is_blank(line.text)) {
            split(&log, line.text);
            const char *trouble = read_row(&log, line.is_unended);
            if (trouble)
                pl_reading_damage(reading, line.offset, line.is_unended ? PL_CUT_SHORT : trouble);
        }
    }
    arrfree(log.cells);
    pl_map_deinit(&log.gpus);
    if (line.error) return line.error;
    if (!log.width || (!reading->input->events && log.places[USED] == SIZE_MAX))
        return pl_error_hint(
            pl_error_create(
                "it may be an nvidia-smi log, but no header names a memory.used column"),
            "name the columns as in --query-gpu: --columns timestamp,index,memory.used");
    reading->model->import.is_untimed = !log.is_timed;
    if (!log.is_timed && log.places[TIME] != SIZE_MAX && reading->input->events)
        pl_model_notice(reading->model, "the timestamps are not in the form 2026/03/01 10:00:00, "
                                        "so the rows are taken in order, without times");
    pl_reading_replay(reading);
    return NULL;
}
