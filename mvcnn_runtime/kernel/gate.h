/* GatedContext, for words that come with their products.
 *
 * An input row holds what the word adds to a step's values and gates in each of four roles, and
 * then the word's own vector. The bias has three rows of values and gates: for the step's place,
 * for the text's length, and a constant.
 */

enum { AS_BEFORE, AS_ITSELF, AS_AFTER, AS_RECENT, ROLES };
enum { RECENT_WORDS = 6, ROWS_AHEAD = 2 };

static void gate_text(const Step *step, const Flow *in, size_t text, Flow *out, float *running,
                      const float *zeros) {
    size_t width = out->stride, both = 2 * width;
    size_t start = in->starts[text], length = steps_of(in, text);
    const float *of_place = step->bias, *of_length = of_place + both, *bias = of_length + both;
    float log_length = logf((float)length) / 3;
    for (size_t at = 0; at < both; at += LANES)
        store(running + at, load(bias + at) + log_length * load(of_length + at));

    for (size_t time = 0; time < length; time++) {
        size_t row = start + time, recent = AS_RECENT * both;
        const float *own = row_at(in, row);
        const float *before = time ? row_at(in, row - 1) + AS_BEFORE * both : zeros;
        const float *after = time + 1 < length ? row_at(in, row + 1) + AS_AFTER * both : zeros;
        const float *entering = time >= 2 ? row_at(in, row - 2) + recent : zeros;
        const float *leaving =
            time >= RECENT_WORDS + 2 ? row_at(in, row - RECENT_WORDS - 2) + recent : zeros;
        const float *coming = row_at(in, smaller(row + ROWS_AHEAD, in->starts[in->texts] - 1));
        float place = (float)(2 * time + 1) / (float)length - 1;

        for (size_t column = 0; column < width; column += LANES) {
            Vector sums[2];
            for (size_t half = 0; half < 2; half++) {
                size_t at = half * width + column;
                Vector so_far = load(running + at) + (load(entering + at) - load(leaving + at));
                store(running + at, so_far);
                Vector nearby = load(before + at) + load(own + AS_ITSELF * both + at);
                sums[half] = (nearby + load(after + at)) + (so_far + place * load(of_place + at));
            }
            Vector gated = times_sigmoid(sums[0], sums[1]);
            store(out->values + row * width + column, load(own + ROLES * both + column) + gated);
            for (size_t at = 0; at < (2 * ROLES + 1) * LANES; at += PANEL)
                __builtin_prefetch(coming + (2 * ROLES + 1) * column + at);
        }
    }
}

static bool gate(const Step *step, const Flow *in, Flow *out, Room *room) {
    size_t both = 2 * out->stride;
    float *running = reserve(&room->scratch[0], 2 * both, sizeof(float));
    if (!running) return false;
    const float *zeros = memset(running + both, 0, both * sizeof(float));
    for (size_t text = 0; text < in->texts; text++)
        if (steps_of(in, text)) gate_text(step, in, text, out, running, zeros);
    return true;
}
