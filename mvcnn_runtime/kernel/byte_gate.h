/* What gate.h computes, from rows that take a quarter of the memory, and so arrive sooner.
 *
 * A word's row is a NarrowSpan for each SPAN of the features. The bias is `[spans, 3, 2, SPAN]`.
 */

enum { OWN_VECTOR = 2 * ROLES, PARTS };
enum { ROWS_BEFORE = RECENT_WORDS + 2, NARROW_ROWS_AHEAD = 12 };

/* A part is `bytes` times its scale. The values and the gates of each role come first. */
typedef struct {
    int8_t bytes[PARTS][SPAN];
    float scales[PANEL];
} NarrowSpan;

INLINE void set_part(NarrowSpan *span, size_t part, const float *values, const float *factors) {
    Vector scaled[SPAN / LANES], largest = all(1e-30f);
    UNROLLED for (size_t v = 0; v < SPAN / LANES; v++) {
        scaled[v] = load(values + v * LANES) * (factors ? load(factors + v * LANES) : all(1));
        largest = highest(largest, highest(scaled[v], -scaled[v]));
    }
    float scale = span->scales[part] = highest_lane(largest) * (1.f / 127);
    UNROLLED for (size_t v = 0; v < SPAN / LANES; v++)
        store_low_bytes((uint8_t *)span->bytes[part] + v * LANES,
                        (Integers)(scaled[v] * (1 / scale) + ROUNDER));
}

/* From word vectors to their rows. The filter has a panel for each span and each of its roles. */
static bool narrow_roles(const Step *step, const Flow *in, Flow *out, Room *room) {
    const Filter *filter = step->filters;
    size_t count = in->starts[in->texts];
    Rounded rows = rounded_rows(in, &room->scratch[0]);
    float *products = reserve(&room->scratch[1], CHUNK * SPAN, sizeof(float));
    if (!rows.bytes || !products) return false;
    for (size_t span = 0; span < rows.spans; span++) {
        NarrowSpan *spans = (NarrowSpan *)out->values + span;
        for (size_t first = 0; first < count; first += CHUNK) {
            for (size_t part = 0, panel = span * OWN_VECTOR; part < OWN_VECTOR; part++, panel++) {
                multiply_chunk(&rows, first, filter, panel, products, room->has_dot);
                for (size_t row = first; row < smaller(first + CHUNK, count); row++)
                    set_part(spans + row * rows.spans, part, products + (row - first) * SPAN,
                             filter->scales + panel * SPAN);
            }
        }
        float own[SPAN] = {0};
        for (size_t row = 0; row < count; row++) {
            size_t width = smaller(in->width - span * SPAN, SPAN);
            memcpy(own, in->values + row * in->stride + span * SPAN, width * sizeof(float));
            set_part(spans + row * rows.spans, OWN_VECTOR, own, NULL);
        }
    }
    return true;
}

INLINE Vector part_of(const NarrowSpan *span, size_t part, size_t column) {
    Integers values = load_bytes(span->bytes[part] + column);
    return __builtin_convertvector(values, Vector) * span->scales[part];
}

INLINE void prefetch_span(const NarrowSpan *span) {
    UNROLLED for (size_t at = 0; at < sizeof *span; at += CACHE_LINE)
        __builtin_prefetch((const char *)span + at);
}

/* `rows` has ROWS_BEFORE rows of zeros before it, and one after. `coming` are later steps' rows. */
INLINE void gate_span(const float *bias, const NarrowSpan *const *rows, size_t length,
                      const NarrowSpan *const *coming, float *restrict out, size_t stride) {
    const float *of_place = bias, *of_length = bias + 2 * SPAN, *constant = bias + 4 * SPAN;
    float log_length = logf((float)length) / 3, per_step = 1 / (float)length;
    Vector running[2 * SPAN / LANES];
    UNROLLED for (size_t at = 0; at < 2 * SPAN; at += LANES)
        running[at / LANES] = load(constant + at) + log_length * load(of_length + at);

    for (size_t time = 0; time < length; time++, rows++, out += stride) {
        float place = (float)(2 * (int32_t)time + 1) * per_step - 1;
        prefetch_span(coming[time]);
        UNROLLED for (size_t column = 0; column < SPAN; column += LANES) {
            Vector sums[2];
            UNROLLED for (size_t half = 0; half < 2; half++) {
                size_t at = half * SPAN + column;
                running[at / LANES] += part_of(rows[-2], 2 * AS_RECENT + half, column);
                running[at / LANES] -= part_of(rows[-ROWS_BEFORE], 2 * AS_RECENT + half, column);
                sums[half] = running[at / LANES] + place * load(of_place + at);
                sums[half] += part_of(rows[-1], 2 * AS_BEFORE + half, column);
                sums[half] += part_of(rows[0], 2 * AS_ITSELF + half, column);
                sums[half] += part_of(rows[1], 2 * AS_AFTER + half, column);
            }
            Vector gated = times_rough_sigmoid(sums[0], sums[1]);
            store(out + column, gated + part_of(rows[0], OWN_VECTOR, column));
        }
    }
}

static bool narrow_gate(const Step *step, const Flow *in, Flow *out, Room *room) {
    static const NarrowSpan zeros;
    size_t count = in->starts[in->texts], spaced_count = count + (in->texts + 1) * ROWS_BEFORE;
    size_t pointers = spaced_count + count + NARROW_ROWS_AHEAD;
    const NarrowSpan **spaced = reserve(&room->scratch[0], pointers, sizeof *spaced);
    if (!spaced) return false;
    const NarrowSpan **rows = spaced + spaced_count;
    for (size_t at = 0; at < pointers; at++) spaced[at] = &zeros;
    for (size_t span = 0; span < out->stride / SPAN; span++) {
        for (size_t row = 0; row < count; row++)
            rows[row] = (const NarrowSpan *)row_at(in, row) + span;
        for (size_t row = 0; row < NARROW_ROWS_AHEAD; row++) prefetch_span(rows[row]);
        for (size_t text = 0; text < in->texts; text++) {
            size_t start = in->starts[text], length = steps_of(in, text);
            const NarrowSpan **own = spaced + start + (text + 1) * ROWS_BEFORE;
            memcpy(own, rows + start, length * sizeof *own);
            if (length)
                gate_span(step->bias + span * 6 * SPAN, own, length,
                          rows + start + NARROW_ROWS_AHEAD, first_row(out, text) + span * SPAN,
                          out->stride);
        }
    }
    return true;
}
