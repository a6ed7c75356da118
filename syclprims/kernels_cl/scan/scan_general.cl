// A scan with any strides. One work-item takes a chunk of tasks, each one split of one row, and
// groups share nothing. The sums within different blocks don't depend on each other, so a CPU's
// core overlaps them.
//
// p.rows, p.along    the nest from row to row, and that along a row
// p.inner            rows whose tasks come before the next split, as they share cache lines
// p.splits           in each row
// p.tasks, p.chunk   tasks in all, and for each work-item
// p.items            work-items in all
// common.cl describes the other parameters and the functors.

#include "scan/common.cl"

#define BLOCK 16

INLINE void scan_split(context_t c, const params_t *p, index_t row, index_t split)
{
    const position_t start = locate(origin(), p->rows, RANK(p->rows), row);
    const carry_t splits = earlier_splits(c, p, row, split);
    const index_t end = min((split + 1) * p->split_steps, p->length);
    carry_t blocks = no_carry();
    index_t step = split * p->split_steps;
    SCALAR_LOOP for (; step + BLOCK <= end; step += BLOCK) {
        acc_t sum = identity();
        UNROLLED for (int k = 0; k < BLOCK; k++) {
            const position_t at = locate_inner(start, p->along, RANK(p->along), step + k);
            sum = scan_element(c, at, splits, blocks, sum);
        }
        blocks = carry_on(blocks, sum);
    }
    acc_t sum = identity();
    SCALAR_LOOP for (; step < end; step++) {
        const position_t at = locate_inner(start, p->along, RANK(p->along), step);
        sum = scan_element(c, at, splits, blocks, sum);
    }
    end_split(c, p, row, split, carry_on(blocks, sum));
}

KERNEL scan_general(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        const index_t end = min((item + 1) * p.chunk, p.tasks);
        SCALAR_LOOP for (index_t task = item * p.chunk; task < end; task++) {
            if (FINDS_TOTALS || READS_CARRIES) {
                const index_t rest = quotient(task, p.inner), outer = quotient(rest, p.splits);
                const index_t row = task + (outer - rest) * p.inner.value;
                scan_split(c, &p, row, rest - outer * p.splits.value);
            } else {
                scan_split(c, &p, task, 0);
            }
        }
    }
}
