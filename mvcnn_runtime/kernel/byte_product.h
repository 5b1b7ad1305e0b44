/* The matrix product in whole numbers, for a quantised model.
 *
 * A row is cut into spans of 64 features, and each span is rounded to bytes with a scale of its own.
 * Without an instruction for dot products, a span is summed in two 16-bit halves. These cannot
 * overflow: each is the dot product of 32 features, whose length is under 183, and 32 weights, whose
 * length planning/shortcuts.py keeps to 179. So all instructions give the same sums.
 *
 * The file that includes this defines BYTE_ROWS and BYTE_VECTORS, the tile that fits in its
 * registers; BYTE_OFFSET, which is added to each feature; and `dot_start`, `dot` and `dot_end`.
 */

enum { QUAD = 4, QUADS = SPAN / QUAD };
enum { CHUNK = 24 }; /* rows, which is whole tiles, and whose products stay in the nearest cache */

typedef float Quad __attribute__((vector_size(4 * QUAD)));

static const float ROUNDER = 0x1.8p23f; /* A sum with this has a whole number in its last bits. */

INLINE float highest_of_four(Quad four) {
    float first = four[0] > four[1] ? four[0] : four[1];
    float second = four[2] > four[3] ? four[2] : four[3];
    return first > second ? first : second;
}

/* For lanes that are not negative, whose bits are ordered as they are. */
INLINE float highest_lane(Vector vector) {
    int32_t lanes[LANES], most = 0;
    memcpy(lanes, &vector, sizeof lanes);
#pragma GCC unroll 1
    for (size_t lane = 0; lane < LANES; lane++) most = lanes[lane] > most ? lanes[lane] : most;
    float value;
    memcpy(&value, &most, sizeof value);
    return value;
}

/* `bytes` is `[spans, rows, SPAN]`, and `scales` `[spans, rows]`. The rows are whole tiles. */
typedef struct {
    uint8_t *bytes;
    float *scales;
    size_t spans, rows;
} Rounded;

/* Every fourth feature makes a vector, and the longest of the four gets the length 127. */
INLINE void round_span(const float *values, uint8_t *bytes, float *scale) {
    Vector squares = all(0);
    for (size_t at = 0; at < SPAN; at += LANES) squares += load(values + at) * load(values + at);
    Quad parts[LANES / QUAD], sums = {1e-30f, 1e-30f, 1e-30f, 1e-30f};
    memcpy(parts, &squares, sizeof squares);
    for (size_t part = 0; part < LANES / QUAD; part++) sums += parts[part];
    *scale = sqrtf(highest_of_four(sums)) * (1.f / 127);
    const float factor = 1 / *scale, rounder = ROUNDER + BYTE_OFFSET;
    for (size_t at = 0; at < SPAN; at += LANES)
        store_low_bytes(bytes + at, (Integers)(load(values + at) * factor + rounder));
}

/* Its `bytes` are NULL if memory ran out. */
static Rounded rounded_rows(const Flow *in, Buffer *buffer) {
    size_t count = in->starts[in->texts], rows = round_up(count, BYTE_ROWS);
    size_t spans = round_up(in->width, SPAN) / SPAN;
    uint8_t *bytes = reserve(buffer, rows, spans * (SPAN + sizeof(float)));
    if (!bytes) return (Rounded){0};
    float *scales = (float *)(bytes + spans * rows * SPAN);
    for (size_t span = 0, at = 0; span < spans; span++) {
        size_t width = smaller(in->width - span * SPAN, SPAN);
        float short_span[SPAN] = {0};
        for (size_t row = 0; row < rows; row++, at++) {
            const float *values = short_span;
            if (row < count) values = in->values + row * in->stride + span * SPAN;
            if (row < count && width < SPAN) values = memcpy(short_span, values, width * 4);
            round_span(values, bytes + at * SPAN, scales + at);
        }
    }
    return (Rounded){bytes, scales, spans, rows};
}

INLINE Integers load_integers(const void *from) {
    Integers vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

INLINE void multiply_byte_tile(const uint8_t *bytes, const float *scales, const int8_t *weights,
                               const int16_t *totals, float *restrict out, const bool has_dot) {
    Integers sums[BYTE_ROWS][BYTE_VECTORS];
    UNROLLED for (size_t v = 0; v < BYTE_VECTORS; v++) {
        Integers start = dot_start(load_integers(totals + 2 * v * LANES), has_dot);
        UNROLLED for (size_t row = 0; row < BYTE_ROWS; row++) sums[row][v] = start;
    }
    UNROLLED for (size_t quad = 0; quad < QUADS; quad++) {
        UNROLLED for (size_t row = 0; row < BYTE_ROWS; row++) {
            int32_t four;
            memcpy(&four, bytes + row * SPAN + quad * QUAD, QUAD);
            UNROLLED for (size_t v = 0; v < BYTE_VECTORS; v++) {
                Integers factors = load_integers(weights + (quad * SPAN + v * LANES) * QUAD);
                sums[row][v] = dot(sums[row][v], (Integers){0} + four, factors, has_dot);
            }
        }
    }
    UNROLLED for (size_t row = 0; row < BYTE_ROWS; row++) {
        UNROLLED for (size_t v = 0; v < BYTE_VECTORS; v++) {
            Vector whole = __builtin_convertvector(dot_end(sums[row][v], has_dot), Vector);
            store(out + row * SPAN + v * LANES, whole * scales[row]);
        }
    }
}

static void multiply_span(const Rounded *left, size_t first, const Filter *filter, size_t panel,
                          size_t span, float *out, bool has_dot) {
    size_t rows = smaller(left->rows - first, CHUNK), start = span * left->rows + first;
    size_t columns = (panel * left->spans + span) * SPAN;
    for (size_t column = 0; column < SPAN; column += BYTE_VECTORS * LANES) {
        const int8_t *weights = filter->bytes + columns * SPAN + column * QUAD;
        const int16_t *totals = filter->totals + 2 * (columns + column);
        for (size_t row = 0; row < rows; row += BYTE_ROWS) {
            const uint8_t *bytes = left->bytes + (start + row) * SPAN;
            const float *scales = left->scales + start + row;
            float *to = out + row * SPAN + column;
            __asm__ volatile("" ::: "memory"); /* Or the compiler copies the weights to the stack. */
            if (has_dot) multiply_byte_tile(bytes, scales, weights, totals, to, true);
            else multiply_byte_tile(bytes, scales, weights, totals, to, false);
        }
    }
}

/* Writes `[CHUNK, SPAN]`: the rows from `first` on times one panel, but for the panel's scales. */
static void multiply_chunk(const Rounded *left, size_t first, const Filter *filter, size_t panel,
                           float *out, bool has_dot) {
    multiply_span(left, first, filter, panel, 0, out, has_dot);
    for (size_t span = 1; span < left->spans; span++) {
        float more[CHUNK * SPAN];
        multiply_span(left, first, filter, panel, span, more, has_dot);
        for (size_t at = 0; at < smaller(left->rows - first, CHUNK) * SPAN; at += LANES)
            store(out + at, load(out + at) + load(more + at));
    }
}
