// A scan on a CPU along an outer axis, such as `cumsum(x, axis=0)`.
//
// One group takes a chunk of tasks, each one split of a strip of neighbouring rows. Its work-items
// are SIMD lanes, each on a row. It goes across the strip for every few steps, so that memory is
// read and written in order, while each row's carry stays in the cache.
//
// STRIP              the most rows in a strip
// p.rows, p.along    the nest from row to row, whose axis 0 the strips cut, and that along a row
// p.strip_rows, p.run_strips   rows in a strip, and strips along that axis
// p.splits           in each row
// p.tasks, p.chunk   tasks in all, and for each group
// common.cl describes the other parameters and the functors.

#include "scan/common.cl"

#define BLOCK 4

// Takes `count` steps, a constant, of the row that is `column` further on than `row`.
INLINE carry_t scan_block(context_t c, const params_t *p, position_t at, index_t row,
                          index_t column, index_t split, index_t step, int count, carry_t blocks)
{
    const carry_t splits = earlier_splits(c, p, row + column, split);
    acc_t sum = identity();
    UNROLLED for (int k = 0; k < count; k++) {
        const position_t first = locate(at, p->along, RANK(p->along), step + k);
        const position_t own = advance(first, inner_stride(p->rows[0]), column);
        sum = scan_element(c, own, splits, blocks, sum);
    }
    return carry_on(blocks, sum);
}

// Runs `body` for each vector of a strip, and saves the carries that it gives. The last vector
// steps back to end with the strip, and has slots of its own, so no load is masked.
#define ACROSS_STRIP(column, carry, width, body)                                     \
    SCALAR_LOOP for (index_t start_ = 0; start_ < width; start_ += GROUP_SIZE) {     \
        const index_t slot_ = start_ + get_local_id(0);                              \
        const index_t column = min(start_, width - GROUP_SIZE) + get_local_id(0);    \
        carry_t carry = {high[slot_], low[slot_]};                                   \
        body;                                                                        \
        high[slot_] = carry.high, low[slot_] = carry.low;                            \
    }

KERNEL scan_columns_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local acc_t high[STRIP], low[STRIP];
    const index_t run_rows = p.rows[0].extent.value;
    const index_t last = min(((index_t)get_group_id(0) + 1) * p.chunk, p.tasks);

    for (index_t task = get_group_id(0) * p.chunk; task < last; task++) {
        const index_t strip = quotient(task, p.splits), split = task - strip * p.splits.value;
        const index_t run = quotient(strip, p.run_strips);
        const index_t left = (strip - run * p.run_strips.value) * p.strip_rows;
        const index_t width = min(p.strip_rows, run_rows - left), row = run * run_rows + left;
        const position_t at = locate(origin(), p.rows, RANK(p.rows), row);

        ACROSS_STRIP(column, carry, width, carry = no_carry())
        const index_t end = min((split + 1) * p.split_steps, p.length);
        index_t step = split * p.split_steps;
        for (; step + BLOCK <= end; step += BLOCK)
            ACROSS_STRIP(column, carry, width,
                         carry = scan_block(c, &p, at, row, column, split, step, BLOCK, carry))
        for (; step < end; step++)
            ACROSS_STRIP(column, carry, width,
                         carry = scan_block(c, &p, at, row, column, split, step, 1, carry))
        if (FINDS_TOTALS)
            ACROSS_STRIP(column, carry, width, end_split(c, &p, row + column, split, carry))
    }
}
