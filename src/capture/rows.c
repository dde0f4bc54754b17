#include "capture/rows.h"

#include "base/varint.h"
#include "capture/schema.h"
#include "model/source.h"
#include "model/tracks.h"

enum { MOST_FIELDS = 64 };
// After damage, row numbers may skip what was lost; but not so far as to exhaust memory.
#define MOST_SKIPPED_BYTES (256 * PL_MIB)
enum { MOST_SKIPPED_ROWS = 1 << 19 };

static void encode_fields(const struct pl_schema *schema, const char *row, uint8_t **bytes) {
    uint8_t encoded[MOST_FIELDS * PL_VARINT_MOST_BYTES], *end = encoded;
    uint64_t present = 0;
    for (size_t i = 0; i < schema->field_count; i++) {
        uint64_t value = pl_field_get(schema->fields[i], row);
        if (!value) continue;
        present |= (uint64_t)1 << i;
        end = pl_varint_put(end, value);
    }
    pl_varint_append(bytes, present);
    PL_APPEND(*bytes, encoded, (size_t)(end - encoded));
}

static void encode_series(const struct pl_series *series, enum pl_row_choice choice,
                          uint8_t **bytes) {
    size_t first = choice == PL_ALL_ROWS ? 0 : series->unchanged;
    pl_varint_append(bytes, first);
    pl_varint_append(bytes, arrlenu(series->points) - first);
    struct pl_point last = {0};
    for (size_t i = first; i < arrlenu(series->points); last = series->points[i++]) {
        pl_varint_append(bytes, (uint64_t)(series->points[i].time_ns - last.time_ns));
        pl_varint_append(bytes, pl_zigzag(series->points[i].bytes - last.bytes));
    }
}

static void encode_table(const struct pl_model *model, enum pl_table table,
                         enum pl_row_choice choice, uint8_t **bytes) {
    const struct pl_schema *schema = &pl_schemas[table];
    const char *rows = *pl_schema_rows(schema, model);
    const uint32_t *changed = model->changes[table].rows;
    size_t listed = choice == PL_ALL_ROWS ? arrlenu(rows) : arrlenu(changed), count = listed;
    if (!listed) return;
    for (size_t i = 0; choice != PL_ALL_ROWS && i < listed; i++)
        count -= changed[i] >= arrlenu(rows);
    pl_varint_append(bytes, table);
    if (schema->can_shrink) pl_varint_append(bytes, arrlenu(rows));
    pl_varint_append(bytes, count);
    uint64_t expected = 0;
    for (size_t i = 0; i < listed; i++) {
        uint64_t index = choice == PL_ALL_ROWS ? i : changed[i];
        if (index >= arrlenu(rows)) continue;
        const char *row = rows + index * schema->row_bytes;
        pl_varint_append(bytes, pl_zigzag(index - expected));
        expected = index + 1;
        if (table == PL_TEXTS) {
            const char *text = pl_text(model, (uint32_t)index);
            PL_APPEND(*bytes, text, strlen(text) + 1);
        } else encode_fields(schema, row, bytes);
        if (schema->series_offset)
            encode_series((const void *)(row + schema->series_offset), choice, bytes);
    }
}

void pl_rows_encode(const struct pl_model *model, enum pl_row_choice choice, uint8_t **bytes) {
    for (enum pl_table table = 0; table < PL_TABLE_COUNT; table++)
        encode_table(model, table, choice, bytes);
}

static void decode_text(struct pl_varint_cursor *cursor, char **text) {
    const uint8_t *end = memchr(cursor->at, 0, (size_t)(cursor->end - cursor->at));
    cursor->failed |= !end;
    if (!end) return;
    size_t bytes = (size_t)(end - cursor->at) + 1;
    *text = memcpy(pl_realloc(*text, bytes), cursor->at, bytes);
    cursor->at = end + 1;
}

static void decode_fields(struct pl_varint_cursor *cursor, const struct pl_schema *schema,
                          char *row) {
    uint64_t present = pl_varint_take(cursor);
    for (size_t i = 0; present || i < schema->field_count; i++, present >>= 1) {
        uint64_t value = present & 1 ? pl_varint_take(cursor) : 0;
        if (i < schema->field_count) pl_field_set(schema->fields[i], row, value);
    }
}

static void decode_series(struct pl_varint_cursor *cursor, struct pl_series *series) {
    size_t first = pl_varint_take(cursor);
    if (first < arrlenu(series->points)) arrsetlen(series->points, first);
    uint64_t time_ns = 0, bytes = 0;
    for (uint64_t count = pl_varint_take(cursor); count && !cursor->failed; count--) {
        time_ns += pl_varint_take(cursor);
        bytes += pl_unzigzag(pl_varint_take(cursor));
        struct pl_point point = {(int64_t)(time_ns & INT64_MAX), bytes};
        // Points from before a lost chunk may have been thinned away in it.
        while (arrlen(series->points) && arrlast(series->points).time_ns > point.time_ns)
            (void)arrpop(series->points);
        arrput(series->points, point);
    }
}

static uint64_t decode_table(struct pl_varint_cursor *cursor, struct pl_model *model,
                             enum pl_table table) {
    const struct pl_schema *schema = &pl_schemas[table];
    char **rows = pl_schema_rows(schema, model);
    uint64_t length = schema->can_shrink ? pl_varint_take(cursor) : UINT64_MAX;
    if (length < arrlenu(*rows)) PL_TRUNCATE(*rows, length);
    uint64_t count = pl_varint_take(cursor), index = 0, done = 0;
    uint64_t ceiling = arrlenu(*rows) + (size_t)(cursor->end - cursor->at) / 2 +
                       pl_min(MOST_SKIPPED_BYTES / schema->row_bytes, MOST_SKIPPED_ROWS);
    for (; done < count && !cursor->failed; done++, index++) {
        index += pl_unzigzag(pl_varint_take(cursor));
        cursor->failed |= index >= pl_min(ceiling, PL_ABSENT - 1);
        if (cursor->failed) break;
        char *row = pl_schema_reach(schema, model, index);
        if (table == PL_TEXTS) decode_text(cursor, (void *)row);
        else decode_fields(cursor, schema, row);
        if (schema->series_offset) decode_series(cursor, (void *)(row + schema->series_offset));
    }
    return done;
}

bool pl_rows_decode(struct pl_model *model, const uint8_t *bytes, size_t length, uint64_t *rows) {
    struct pl_varint_cursor cursor = {bytes, bytes + length, false};
    for (uint64_t table, least = 0; cursor.at < cursor.end && !cursor.failed; least = table + 1) {
        table = pl_varint_take(&cursor);
        if (table < least || table >= PL_TABLE_COUNT) return false;
        *rows += decode_table(&cursor, model, (enum pl_table)table);
    }
    return !cursor.failed;
}

static void repair_table(struct pl_model *model, const struct pl_schema *schema) {
    char *rows = *pl_schema_rows(schema, model);
    for (const struct pl_field *field = schema->fields;
         field && field < schema->fields + schema->field_count; field++) {
        if (!field->is_reference) continue;
        const struct pl_schema *target = &pl_schemas[field->target];
        if (arrlen(rows)) pl_schema_reach(target, model, 0);
        size_t target_count = arrlenu(*pl_schema_rows(target, model));
        for (size_t i = 0; i < arrlenu(rows); i++)
            if (pl_field_get(*field, rows + i * schema->row_bytes) >= target_count)
                pl_field_set(*field, rows + i * schema->row_bytes, 0);
    }
}

static void repair_marks(struct pl_model *model) {
    PL_EACH (mark, model->marks) {
        for (size_t side = 0; side < PL_SIDE_COUNT; side++)
            if (mark->levels[side].device >= arrlenu(model->devices))
                mark->levels[side] = (struct pl_mark_level){PL_ABSENT, PL_NONE, PL_NONE, PL_NONE};
    }
    PL_EACH (step, model->steps) {
        if (step->phase >= PL_PHASE_COUNT) step->phase = PL_NO_PHASE;
        if (step->duration_ns < 0) step->duration_ns = PL_NONE;
    }
}

void pl_rows_repair(struct pl_model *model) {
    // Last table first: repairing one can add a row to a table before it.
    for (size_t table = PL_TABLE_COUNT; table--;) repair_table(model, &pl_schemas[table]);
    for (uint32_t i = 0; i < arrlenu(model->stacks); i++)
        if (model->stacks[i].caller >= i) model->stacks[i].caller = 0;
    for (uint32_t i = 0; i < arrlenu(model->frames); i++)
        if (model->frames[i].inlined_into <= i) model->frames[i].inlined_into = 0;
    repair_marks(model);
    PL_EACH (track, model->tracks) {
        if (track->scope >= PL_SCOPE_COUNT) track->scope = PL_SCOPE_LINE;
    }
    PL_EACH (process, model->processes) {
        if (process->outcome.kind > PL_OOM_KILLED) process->outcome.kind = PL_OUTCOME_UNKNOWN;
    }
    pl_tracks_index(model);
    pl_sources_forget(model);
}
