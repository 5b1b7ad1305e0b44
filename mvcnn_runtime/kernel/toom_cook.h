/* A convolution with filters of sizes 1 to 3, then ReLU, then max and mean pooling.
 *
 * Wide convolution is the product of two polynomials, whose coefficients are the steps and the
 * filter's taps. Toom-Cook evaluates a tile of four steps at a few points, multiplies there, and
 * interpolates: 5 matrix products in place of 8 for size 2, and 6 in place of 12 for size 3.
 * A filter's weights are `[panels, points, depth, PANEL]`, from planning/shortcuts.py.
 */

enum { TILE = 4 };
enum { AT_0, AT_1, AT_MINUS_1, AT_2, AT_INFINITY, AT_MINUS_2, POINTS }; /* size 2 lacks the last */

typedef struct {
    Vector bias, most, sum;
} Pool;

static size_t tiles_of(const Flow *flow, size_t text) {
    return (steps_of(flow, text) + TILE - 1) / TILE;
}

/* Writes `[points, tiles, in->stride]`. */
static void evaluate_tiles(const Flow *in, size_t tiles, float *values) {
    size_t stride = in->stride, point = tiles * stride;
    for (size_t text = 0; text < in->texts; text++) {
        for (size_t first = 0; first < steps_of(in, text); first += TILE, values += stride) {
            size_t left = steps_of(in, text) - first;
            const float *rows = first_row(in, text) + first * stride;
            for (size_t at = 0; at < in->width; at += LANES) {
                Vector x0 = load(rows + at);
                Vector x1 = left > 1 ? load(rows + stride + at) : all(0);
                Vector x2 = left > 2 ? load(rows + 2 * stride + at) : all(0);
                Vector x3 = left > 3 ? load(rows + 3 * stride + at) : all(0);
                Vector even = x0 + x2, odd = x1 + x3;
                Vector even_at_2 = x0 + 4 * x2, half_odd_at_2 = x1 + 4 * x3;
                store(values + AT_0 * point + at, x0);
                store(values + AT_1 * point + at, even + odd);
                store(values + AT_MINUS_1 * point + at, even - odd);
                store(values + AT_2 * point + at, even_at_2 + 2 * half_odd_at_2);
                store(values + AT_INFINITY * point + at, x3);
                store(values + AT_MINUS_2 * point + at, even_at_2 - 2 * half_odd_at_2);
            }
        }
    }
}

/* From a tile's `[points, PANEL]` products to its TILE + size - 1 outputs, and then zeros. */
INLINE void interpolate(const float *products, const size_t size, Vector y[POINTS]) {
    Vector zero = load(products + AT_0 * PANEL), infinity = load(products + AT_INFINITY * PANEL);
    Vector one = load(products + AT_1 * PANEL), minus_one = load(products + AT_MINUS_1 * PANEL);
    Vector two = load(products + AT_2 * PANEL);
    Vector sum = one + minus_one, difference = one - minus_one;
    if (size == 2) {
        Vector ends = two - 2 * infinity;
        y[0] = zero + zero;
        y[1] = -2 * difference - (zero + ends);
        y[2] = difference - 2 * (zero + sum) - infinity;
        y[3] = (zero + sum) + ends;
        y[4] = infinity;
        y[5] = all(0);
        return;
    }
    Vector minus_two = load(products + AT_MINUS_2 * PANEL);
    Vector sum_at_2 = two + minus_two, difference_at_2 = two - minus_two;
    y[0] = 4 * zero;
    y[1] = 4 * (infinity - difference) - 2 * difference_at_2;
    y[2] = -5 * zero - (4 * sum + sum_at_2);
    y[3] = (difference + 2 * difference_at_2) - 5 * infinity;
    y[4] = (zero + sum) + sum_at_2;
    y[5] = infinity;
}

INLINE void take_in(Pool *pool, Vector output) {
    Vector active = highest(output + pool->bias, all(0));
    pool->most = highest(pool->most, active);
    pool->sum += active;
}

/* A tile's last size - 1 outputs overlap the next tile's first. */
INLINE void pool_tiles(Pool *pool, const float *products, size_t steps, const size_t size) {
    Vector y[POINTS], carried[2] = {all(0), all(0)};
    for (; steps; products += POINTS * PANEL) {
        interpolate(products, size, y);
        take_in(pool, y[0] + carried[0]);
        take_in(pool, y[1] + carried[1]);
        size_t outputs = steps > TILE ? TILE : steps + size - 1;
#pragma GCC unroll 4
        for (size_t at = 2; at < TILE + size - 1; at++)
            if (at < outputs) take_in(pool, y[at]);
        carried[0] = y[TILE];
        carried[1] = y[TILE + 1];
        steps -= smaller(steps, TILE);
    }
}

/* Pools the products of one panel of `filter`, which starts at its column `first`. */
static void pool_panel(const Step *step, const Filter *filter, size_t first, const float *products,
                       const Flow *in, Flow *out) {
    for (size_t text = 0; text < in->texts; text++) {
        size_t steps = steps_of(in, text);
        float share = 1.f / (float)larger(steps + step->widest - 1, 1);
        for (size_t lane = 0; lane < PANEL && first + lane < filter->columns; lane += LANES) {
            size_t column = filter->output + first + lane, left = filter->columns - first - lane;
            Pool pool = {load(step->bias + column), all(0), all(0)};
            if (filter->size == 3)
                pool_tiles(&pool, products + lane, steps, 3);
            else if (filter->size == 2)
                pool_tiles(&pool, products + lane, steps, 2);
            else
                for (size_t at = 0; at < steps; at++)
                    take_in(&pool, load(products + at * PANEL + lane));
            store_some(first_row(out, text) + column, pool.most, left);
            store_some(first_row(out, text) + out->width / 2 + column, pool.sum * share, left);
        }
        products += (filter->size == 1 ? steps : tiles_of(in, text) * POINTS) * PANEL;
    }
}

static bool convolve_and_pool(const Step *step, const Flow *in, Flow *out, Room *room) {
    size_t tiles = 0, depth = in->width;
    for (size_t text = 0; text < in->texts; text++) tiles += tiles_of(in, text);
    float *values = reserve(&room->scratch[0], tiles, POINTS * in->stride * sizeof(float));
    float *products = reserve(&room->scratch[1], tiles, POINTS * PANEL * sizeof(float));
    if (!values || !products) return false;
    evaluate_tiles(in, tiles, values);

    for (const Filter *filter = step->filters; filter < step->filters + step->filter_count;
         filter++) {
        const float *panel = filter->weights;
        for (size_t first = 0; first < filter->columns; first += PANEL) {
            size_t columns = filter->columns - first;
            if (filter->size == 1) {
                Matrix steps = {in->values, in->starts[in->texts], depth, in->stride};
                multiply_panel(steps, panel, columns, products, PANEL);
                panel += depth * PANEL;
            }
            for (size_t point = 0; filter->size > 1 && point < TILE + filter->size - 1; point++) {
                Matrix at_point = {values + point * tiles * in->stride, tiles, depth, in->stride};
                multiply_panel(at_point, panel, columns, products + point * PANEL, POINTS * PANEL);
                panel += depth * PANEL;
            }
            pool_panel(step, filter, first, products, in, out);
        }
    }
    return true;
}
