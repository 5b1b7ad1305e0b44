/* Wide convolution, of which a dense layer is the case with filters of size 1. */

/* The features that `filter` reads, with widest - 1 steps of zeros before each text and after the
 * last. Each output's window is then one run of floats. */
static float *spaced_out(const Filter *filter, size_t widest, const Flow *in, const Flow *out,
                         Room *room) {
    size_t gap = widest - 1, depth = filter->depth;
    float *line = zeroed(&room->scratch[0], out->starts[out->texts] + gap, depth * sizeof(float));
    if (!line) return NULL;
    for (size_t text = 0; text < in->texts; text++) {
        const float *from = first_row(in, text) + filter->input;
        float *to = line + (out->starts[text] + gap) * depth;
        for (size_t step = 0; step < steps_of(in, text); step++)
            memcpy(to + step * depth, from + step * in->stride, depth * sizeof(float));
    }
    return line;
}

/* Filters come in the order of their outputs, so each writes over the padding of the one before. */
static bool convolve(const Step *step, const Flow *in, Flow *out, Room *room) {
    for (const Filter *filter = step->filters; filter < step->filters + step->filter_count;
         filter++) {
        size_t rows = out->starts[out->texts], depth = filter->size * filter->depth;
        Matrix windows = {in->values + filter->input, rows, depth, in->stride};
        if (step->widest > 1) {
            const float *line = spaced_out(filter, step->widest, in, out, room);
            if (!line) return false;
            windows.values = line + (step->widest - filter->size) * filter->depth;
            windows.stride = filter->depth;
        }
        for (size_t column = 0; column < filter->columns; column += PANEL)
            multiply_panel(windows, filter->weights + column * depth, filter->columns - column,
                           out->values + filter->output + column, out->stride);
    }
    return true;
}

/* The same for words that come with their products: an input row holds, for each lag, what the
 * word adds to the output that many steps after it. */
static void add_taps(const Step *step, const Flow *in, Flow *out) {
    for (size_t text = 0; text < in->texts; text++) {
        size_t length = steps_of(in, text);
        for (size_t end = 0; end < steps_of(out, text); end++) {
            size_t first = end < step->widest ? 0 : end + 1 - step->widest;
            size_t last = smaller(end, length - 1);
            for (size_t column = 0; column < out->stride; column += LANES) {
                Vector sum = all(0);
                for (size_t at = first; at <= last; at++) {
                    const float *row = row_at(in, in->starts[text] + at);
                    sum += load(row + (end - at) * out->stride + column);
                }
                store(first_row(out, text) + end * out->stride + column, sum);
            }
        }
    }
}

/* Adds the bias and applies the activation, in place. */
static void activate(const Step *step, Flow *flow) {
    for (size_t row = 0; row < flow->starts[flow->texts]; row++) {
        float *values = flow->values + row * flow->stride;
        for (size_t column = 0; column < flow->width; column += LANES) {
            Vector x = load(values + column) + load(step->bias + column);
            if (step->activation == RELU) x = highest(x, all(0));
            if (step->activation == SIGMOID) x = times_sigmoid(all(1), x);
            if (step->activation == TANH) x = hyperbolic_tangent(x);
            store(values + column, x);
        }
    }
}

/* A smaller filter's features end `short_by` steps before the others. This puts `filler` there. */
static void trim(const Step *step, Flow *flow) {
    for (size_t text = 0; text < flow->texts; text++) {
        size_t steps = steps_of(flow, text);
        for (size_t column = 0; column < flow->width; column++)
            for (size_t at = steps - smaller(step->short_by[column], steps); at < steps; at++)
                first_row(flow, text)[at * flow->stride + column] = step->filler;
    }
}
