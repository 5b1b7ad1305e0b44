/* The steps that shorten a text: k-max pooling, sums and maxima over time, and flattening. */

enum { SMALL_K = 24 };

/* LANES features of one text. */
typedef struct {
    const float *values;
    size_t steps, stride;
} Columns;

INLINE Vector value_at(Columns columns, size_t step) {
    return load(columns.values + step * columns.stride);
}

/* Each value sinks through the k best so far. */
static Vector kth_by_insertion(Columns columns, size_t k) {
    Vector best[SMALL_K];
    for (size_t rank = 0; rank < k; rank++) best[rank] = all(-INFINITY);
    for (size_t step = 0; step < columns.steps; step++) {
        Vector value = value_at(columns, step);
        for (size_t rank = 0; rank < k; rank++) {
            Vector held = best[rank];
            best[rank] = highest(held, value);
            value = lowest(held, value);
        }
    }
    return best[k - 1];
}

/* Between a float's bits and integers that are ordered as the floats are, in either direction. */
INLINE Integers in_order(Integers bits) { return bits ^ ((bits >> 31) & INT32_MAX); }

/* Settles one bit in each pass, so the time does not grow with k. */
static Vector kth_by_bisection(Columns columns, size_t k) {
    Integers found = (Integers){0} + INT32_MIN;
    for (uint32_t bit = 1u << 31; bit; bit >>= 1) {
        Integers tried = (Integers)((Bits)found + bit), reaching = {0};
        for (size_t step = 0; step < columns.steps; step++)
            reaching -= in_order((Integers)value_at(columns, step)) >= tried;
        found = choose(reaching >= (int32_t)k, tried, found);
    }
    return (Vector)in_order(found);
}

/* Writes k rows of `out`, and may spoil the one after them. Minus infinity never competes. */
static void keep_largest(Columns columns, size_t k, size_t lanes, float *out, size_t out_stride) {
    Vector least = k > columns.steps ? all(-INFINITY)
                   : k <= SMALL_K    ? kth_by_insertion(columns, k)
                                     : kth_by_bisection(columns, k);
    Integers is_full = least > -INFINITY;
    if (k == 1) {
        store(out, (Vector)((Integers)least & is_full));
        return;
    }
    Integers ties_left = (Integers){0} + (int32_t)k, kept = {0};
    for (size_t step = 0; step < columns.steps; step++) ties_left += value_at(columns, step) > least;
    ties_left &= is_full;
    for (size_t step = 0; step < columns.steps; step++) {
        Vector value = value_at(columns, step);
        /* Each value is written, and the next one replaces it unless it is kept. */
        const float *values = columns.values + step * columns.stride;
        for (size_t lane = 0; lane < lanes; lane++)
            out[(size_t)kept[lane] * out_stride + lane] = values[lane];
        Integers ties = (value == least) & (ties_left > 0);
        ties_left += ties;
        kept -= ((value > least) | ties) & (kept < (int32_t)k);
    }
    for (size_t lane = 0; lane < lanes; lane++)
        for (size_t row = (size_t)kept[lane]; row < k; row++) out[row * out_stride + lane] = 0;
}

/* Each feature's k largest values in their order, ties going to the earlier, and then zeros. */
static void k_max(const Flow *in, Flow *out) {
    for (size_t text = 0; text < in->texts; text++) {
        for (size_t column = 0; column < in->width; column += LANES) {
            Columns columns = {first_row(in, text) + column, steps_of(in, text), in->stride};
            keep_largest(columns, steps_of(out, text), smaller(LANES, in->width - column),
                         first_row(out, text) + column, out->stride);
        }
    }
}

/* Each feature's sum, or with `max_and_mean` all maxima, which are at least 0, then all means. */
static void pool_over_time(const Flow *in, Flow *out, bool max_and_mean) {
    for (size_t text = 0; text < in->texts; text++) {
        size_t steps = steps_of(in, text);
        for (size_t column = 0; column < in->width; column += LANES) {
            Vector most = all(0), sum = all(0);
            for (size_t row = in->starts[text]; row < in->starts[text + 1]; row++) {
                Vector value = load(row_at(in, row) + column);
                most = highest(most, value);
                sum += value;
            }
            float *to = first_row(out, text) + column;
            size_t left = in->width - column;
            store_some(to, max_and_mean ? most : sum, left);
            if (max_and_mean) store_some(to + in->width, sum / (float)larger(steps, 1), left);
        }
    }
}

/* A text's rows, of which every text has as many, one after another. */
static void flatten(const Flow *in, Flow *out) {
    for (size_t text = 0; text < in->texts; text++)
        for (size_t step = 0; step < steps_of(in, text); step++)
            memcpy(first_row(out, text) + step * in->width, first_row(in, text) + step * in->stride,
                   in->width * sizeof(float));
}
