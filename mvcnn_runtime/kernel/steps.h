/* Runs a list of steps. Each of the steps_*.c files compiles this for its own instructions, after
 * it has defined TILE_ROWS: the rows of a product whose sums fit in the registers. */
#include "flow.h"

#include "product.h"

#include "convolution.h"
#include "gate.h"
#include "pooling.h"
#include "toom_cook.h"

#include "byte_product.h"

#include "byte_convolution.h"
#include "byte_gate.h"

/* How many rows `step` writes for a text of so many tokens, which now has `steps` rows. */
static size_t steps_after(const Step *step, size_t steps, size_t tokens) {
    switch (step->kind) {
    case ADD_TAPS:
    case CONVOLVE:
        return steps ? steps + step->widest - 1 : 0;
    case K_MAX: {
        size_t share = (step->total_layers - step->layer) * (step->text_lengths ? tokens : steps);
        return larger(step->k_top, (share + step->total_layers - 1) / step->total_layers);
    }
    case FEW_PRODUCTS:
    case GATE:
    case NARROW_GATE:
    case NARROW_ROLES:
        return steps;
    default:
        return 1;
    }
}

/* Gives `out` its shape and its memory, which has a row to spare for k-max pooling. */
static bool lay_out(const Step *step, const Flow *words, const Flow *in, Flow *out, Room *room) {
    *out = (Flow){.texts = in->texts, .width = step->width, .stride = padded(step->width)};
    for (size_t text = 0; text < in->texts; text++)
        out->starts[text + 1] =
            out->starts[text] + steps_after(step, steps_of(in, text), steps_of(words, text));
    if (step->kind == CONVOLVE) {
        const Filter *last = &step->filters[step->filter_count - 1];
        out->stride = padded(last->output + padded(last->columns));
    }
    if (step->kind == NARROW_GATE) out->stride = round_up(step->width, SPAN);
    room->turn = !room->turn;
    size_t rows = out->starts[out->texts] + 1;
    out->values = reserve(&room->outputs[room->turn], rows, out->stride * sizeof(float));
    return out->values && rows < INT32_MAX;
}

static bool run_step(const Step *step, const Flow *in, Flow *out, Room *room) {
    switch (step->kind) {
    case CONVOLVE:
        return convolve(step, in, out, room);
    case CONVOLVE_AND_POOL:
        return convolve_and_pool(step, in, out, room);
    case CONVOLVE_BYTES_AND_POOL:
        return convolve_bytes_and_pool(step, in, out, room);
    case GATE:
        return gate(step, in, out, room);
    case NARROW_GATE:
        return narrow_gate(step, in, out, room);
    case NARROW_ROLES:
        return narrow_roles(step, in, out, room);
    case FEW_PRODUCTS:
        few_products(step->filters, in, out);
        return true;
    case ADD_TAPS:
        add_taps(step, in, out);
        return true;
    case FLATTEN:
        flatten(in, out);
        return true;
    case K_MAX:
        k_max(in, out);
        return true;
    default:
        pool_over_time(in, out, step->kind == MAX_AND_MEAN);
        return true;
    }
}

/* Only ADD_TAPS and the gates can start on a flow of `rows`. */
static bool run_steps(Steps steps, Flow *flow, Room *room) {
    const Flow words = *flow;
    for (const Step *step = steps.steps; step < steps.steps + steps.count; step++) {
        if (step->kind == ACTIVATE) {
            activate(step, flow);
        } else if (step->kind == TRIM) {
            trim(step, flow);
        } else {
            const Flow in = *flow;
            if (!lay_out(step, &words, &in, flow, room) || !run_step(step, &in, flow, room))
                return false;
        }
    }
    return true;
}
