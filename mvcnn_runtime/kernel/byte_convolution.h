/* What toom_cook.h computes, in whole numbers.
 *
 * For each SPAN of its columns, a filter has a panel for each lag: what a step adds to the output
 * that many steps after it.
 */

enum { MOST_LAGS = 3, POOLED_VECTORS = BYTE_VECTORS };

/* SPAN columns of one text so far. `waiting` are the outputs that later steps will add to. */
typedef struct {
    _Alignas(CACHE_LINE) float most[SPAN];
    float sum[SPAN], waiting[MOST_LAGS - 1][SPAN], bias[SPAN];
} Pooled;

INLINE void start_text(Pooled *pooled) {
    for (size_t at = 0; at < SPAN; at += LANES) {
        store(pooled->most + at, all(0));
        store(pooled->sum + at, all(0));
        for (size_t lag = 0; lag < MOST_LAGS - 1; lag++)
            store(pooled->waiting[lag] + at, load(pooled->bias + at));
    }
}

/* `products` is `[lags, CHUNK, SPAN]`, and `scales` `[lags, SPAN]`. */
INLINE void pool_steps(Pooled *pooled, const float *products, size_t steps, const float *scales,
                       const size_t size) {
    for (size_t first = 0; first < SPAN; first += POOLED_VECTORS * LANES) {
        Vector most[POOLED_VECTORS], sum[POOLED_VECTORS], waiting[POOLED_VECTORS][MOST_LAGS];
        UNROLLED for (size_t v = 0; v < POOLED_VECTORS; v++) {
            size_t at = first + v * LANES;
            most[v] = load(pooled->most + at);
            sum[v] = load(pooled->sum + at);
            UNROLLED for (size_t lag = 0; lag < size; lag++)
                waiting[v][lag] = load((lag + 1 < size ? pooled->waiting[lag] : pooled->bias) + at);
        }
        for (const float *row = products; row < products + steps * SPAN; row += SPAN) {
            UNROLLED for (size_t v = 0; v < POOLED_VECTORS; v++) {
                size_t at = first + v * LANES;
                Vector active = highest(waiting[v][0] + load(row + at) * load(scales + at), all(0));
                most[v] = highest(most[v], active);
                sum[v] += active;
                UNROLLED for (size_t lag = 1; lag < size; lag++)
                    waiting[v][lag - 1] = waiting[v][lag] + load(row + lag * CHUNK * SPAN + at) *
                                                                load(scales + lag * SPAN + at);
            }
        }
        UNROLLED for (size_t v = 0; v < POOLED_VECTORS; v++) {
            size_t at = first + v * LANES;
            store(pooled->most + at, most[v]);
            store(pooled->sum + at, sum[v]);
            UNROLLED for (size_t lag = 0; lag + 1 < size; lag++)
                store(pooled->waiting[lag] + at, waiting[v][lag]);
        }
    }
}

/* Takes in the outputs that lie past the text's last step, and writes `columns` of each kind. */
INLINE void end_text(const Pooled *pooled, size_t waiting, float share, size_t columns,
                     float *maxima, float *means) {
    for (size_t at = 0; at < columns; at += LANES) {
        Vector most = load(pooled->most + at), sum = load(pooled->sum + at);
        for (size_t lag = 0; lag < waiting; lag++) {
            Vector active = highest(load(pooled->waiting[lag] + at), all(0));
            most = highest(most, active);
            sum += active;
        }
        store_some(maxima + at, most, columns - at);
        store_some(means + at, sum * share, columns - at);
    }
}

/* For the SPAN columns of `filter` from `first` on. A chunk of rows may hold several texts. */
static void pool_span(const Step *step, const Filter *filter, size_t first, const Rounded *rows,
                      const Flow *in, Flow *out, float *products, bool has_dot) {
    size_t size = filter->size, panel = first / SPAN * size, multiplied = 0;
    size_t columns = smaller(filter->columns - first, SPAN), output = filter->output + first;
    const float *scales = filter->scales + panel * SPAN;
    Pooled pooled = {0};
    memcpy(pooled.bias, step->bias + output, columns * sizeof(float));
    for (size_t text = 0; text < in->texts; text++) {
        start_text(&pooled);
        for (size_t row = in->starts[text], steps; row < in->starts[text + 1]; row += steps) {
            if (row == multiplied) {
                for (size_t lag = 0; lag < size; lag++)
                    multiply_chunk(rows, row, filter, panel + lag, products + lag * CHUNK * SPAN,
                                   has_dot);
                multiplied += CHUNK;
            }
            steps = smaller(multiplied, in->starts[text + 1]) - row;
            const float *from = products + (row + CHUNK - multiplied) * SPAN;
            if (size == 3) pool_steps(&pooled, from, steps, scales, 3);
            else if (size == 2) pool_steps(&pooled, from, steps, scales, 2);
            else pool_steps(&pooled, from, steps, scales, 1);
        }
        size_t length = steps_of(in, text);
        float share = 1.f / (float)larger(length + step->widest - 1, 1);
        float *maxima = first_row(out, text) + output;
        end_text(&pooled, length ? size - 1 : 0, share, columns, maxima, maxima + out->width / 2);
    }
}

static bool convolve_bytes_and_pool(const Step *step, const Flow *in, Flow *out, Room *room) {
    Rounded rows = rounded_rows(in, &room->scratch[0]);
    float *products = reserve(&room->scratch[1], MOST_LAGS * CHUNK * SPAN, sizeof(float));
    if (!rows.bytes || !products) return false;
    for (const Filter *filter = step->filters; filter < step->filters + step->filter_count;
         filter++)
        for (size_t first = 0; first < filter->columns; first += SPAN)
            pool_span(step, filter, first, &rows, in, out, products, room->has_dot);
    return true;
}
