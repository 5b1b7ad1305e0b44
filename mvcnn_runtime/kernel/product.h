/* The matrix product, where nearly all of the time goes.
 *
 * An output's terms are added in one order, whichever tile holds it. So a text's answer does not
 * depend on its batch, and equal windows tie exactly in k-max pooling.
 */

enum { VECTORS_IN_PANEL = PANEL / LANES };
enum { USUAL_STRIDE = 64 }; /* the width of the default model's word vectors */

/* `rows` rows of `depth` floats, which start `stride` floats apart and may overlap. */
typedef struct {
    const float *values;
    size_t rows, depth, stride;
} Matrix;

/* `rows` and `vectors` are constants once this is inlined, so the sums stay in registers. */
INLINE void multiply_tile(Matrix left, const float *panel, float *out, size_t out_stride,
                          const size_t rows, const size_t vectors) {
    Vector sums[TILE_ROWS][VECTORS_IN_PANEL] = {0};
#pragma GCC unroll 4
    for (size_t k = 0; k < left.depth; k++) {
#pragma GCC unroll 16
        for (size_t row = 0; row < rows; row++) {
            Vector factor = all(left.values[row * left.stride + k]);
#pragma GCC unroll 4
            for (size_t v = 0; v < vectors; v++)
                sums[row][v] += factor * load(panel + k * PANEL + v * LANES);
        }
    }
#pragma GCC unroll 16
    for (size_t row = 0; row < rows; row++) {
#pragma GCC unroll 4
        for (size_t v = 0; v < vectors; v++)
            store(out + row * out_stride + v * LANES, sums[row][v]);
    }
}

INLINE void multiply_in_tiles(Matrix left, const float *panel, float *out, size_t out_stride,
                              const size_t vectors) {
    while (left.rows) {
        /* The last two tiles share their rows: one of few rows would wait on its own sums. */
        size_t rows = left.rows >= 2 * TILE_ROWS ? TILE_ROWS
                      : left.rows > TILE_ROWS    ? left.rows / 2
                                                 : left.rows;
#pragma GCC unroll 16
        for (size_t constant = 1; constant <= TILE_ROWS; constant++)
            if (rows == constant) multiply_tile(left, panel, out, out_stride, constant, vectors);
        left.values += rows * left.stride;
        left.rows -= rows;
        out += rows * out_stride;
    }
}

/* `left` times one panel, `[depth, PANEL]`. It writes `columns` columns, or up to a panel. */
static void multiply_panel(Matrix left, const float *panel, size_t columns, float *out,
                           size_t out_stride) {
    /* With a constant stride, a row's address needs no index register, which on x86 would split
     * each multiply-add into two micro-operations. */
    Matrix usual = {left.values, left.rows, left.depth, USUAL_STRIDE};
    if (VECTORS_IN_PANEL > 1 && columns <= PANEL / 2)
        multiply_in_tiles(left, panel, out, out_stride, VECTORS_IN_PANEL / 2);
    else if (left.stride == USUAL_STRIDE)
        multiply_in_tiles(usual, panel, out, out_stride, VECTORS_IN_PANEL);
    else
        multiply_in_tiles(left, panel, out, out_stride, VECTORS_IN_PANEL);
}

/* For so few columns that a panel would be mostly padding. The weights are `[columns, depth]`. */
static void few_products(const Filter *filter, const Flow *in, Flow *out) {
    size_t depth = filter->depth, whole = depth / PANEL * PANEL;
    for (size_t row = 0; row < in->starts[in->texts]; row++) {
        const float *values = in->values + row * in->stride, *weights = filter->weights;
        float *to = memset(out->values + row * out->stride, 0, PANEL * sizeof(float));
        for (size_t column = 0; column < filter->columns; column++, weights += depth) {
            Vector sums[VECTORS_IN_PANEL] = {0};
            for (size_t at = 0; at < whole; at += PANEL)
                UNROLLED for (size_t v = 0; v < VECTORS_IN_PANEL; v++)
                    sums[v] += load(values + at + v * LANES) * load(weights + at + v * LANES);
            float lanes[PANEL];
            memcpy(lanes, sums, sizeof lanes);
            UNROLLED for (size_t half = PANEL / 2; half; half /= 2)
                UNROLLED for (size_t at = 0; at < half; at++) lanes[at] += lanes[at + half];
            for (size_t at = whole; at < depth; at++) lanes[0] += values[at] * weights[at];
            to[column] = lanes[0];
        }
    }
}
