// A reduction on a GPU of many rows that have a few elements each, such as the colours of pixels.
//
// A work-item takes VECTOR_WIDTH rows, which together are LENGTH whole vectors. It loads them all,
// reduces each row in registers, and stores one vector. With float rows of 3, it loads 12 elements
// in 3 instructions, and stores 4.
//
// LENGTH      steps in a row. ACCESS is for a walk along the rows, and for outputs, down them
// p.row       the reduced axis
// p.kept      the nest of outputs, with its axis 0 rounded up to whole vectors
// p.run_rows  the true extent of that axis
// p.items     work-items in all
// common.cl describes the functors.

#include "reduce/scales.cl"

#define EACH_STEP(step) UNROLLED for (int step = 0; step < LENGTH; step++)

// For the rows that end a run, and those whose squares are out of range.
INLINE acc_t reduce_slowly(context_t c, const params_t *p, position_t row)
{
    acc_t acc = map(c, load(c, row), row);
    ROLLED for (int step = 1; step < LENGTH; step++) {
        const position_t at = advance(row, p->row.stride, step);
        acc = merge_element(acc, map(c, load(c, at), at));
    }
    return acc;
}

INLINE void store_slowly(context_t c, const params_t *p, position_t row)
{
    acc_t acc;
    enum scale scale = UNSCALED;
    AGAIN_IF((scale = scale_for(acc)) != UNSCALED) acc = reduce_slowly(at_scale(c, scale), p, row);
    store(c, row, finish(at_scale(c, scale), acc, row));
}

// It stores nothing, and returns false, if a row is out of range.
INLINE bool stored_rows(context_t c, const params_t *p, position_t first)
{
    position_t rows[VECTOR_WIDTH], at[VECTOR_WIDTH * LENGTH];
    inputs_t in[VECTOR_WIDTH * LENGTH];
    vector_positions(first, p->kept[0].stride, rows);
    EACH_COMPONENT(k) EACH_STEP(step) {
        const int element = k * LENGTH + step;
        at[element] = advance(rows[k], p->row.stride, step);
        at[element].of[AT_LEAD] = first.of[AT_LEAD] + element;
    }
    EACH_STEP(n) load_vector(c, at + n * VECTOR_WIDTH, in + n * VECTOR_WIDTH);

    outputs_t out[VECTOR_WIDTH];
    bool are_in_range = true;
    EACH_COMPONENT(k) {
        acc_t acc = map(c, in[k * LENGTH], at[k * LENGTH]);
        UNROLLED for (int element = k * LENGTH + 1; element < (k + 1) * LENGTH; element++)
            acc = merge_element(acc, map(c, in[element], at[element]));
        are_in_range &= is_in_range(acc);
        out[k] = finish(c, acc, rows[k]);
    }
    if (are_in_range) store_vector(c, rows, out);
    return are_in_range;
}

KERNEL reduce_short_rows_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        const index_t row = item * VECTOR_WIDTH;
        const index_t in_run = row - quotient(row, p.kept[0].extent) * p.kept[0].extent.value;
        const int count = min(p.run_rows - in_run, (index_t)VECTOR_WIDTH);
        const position_t first = locate(origin(), p.kept, RANK(p.kept), row);
        if (count == VECTOR_WIDTH && stored_rows(c, &p, first)) continue;
        ROLLED for (int k = 0; k < count; k++)
            store_slowly(c, &p, advance(first, p.kept[0].stride, k));
    }
}
