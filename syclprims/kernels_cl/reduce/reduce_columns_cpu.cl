// A reduction on a CPU whose innermost axis is kept, such as `x.sum(axis=0)`.
//
// One group takes one split of a strip of columns, whose running totals stay in the cache. Its
// work-items are SIMD lanes, each on a column. It reads UNROLL rows at a time, and takes them far
// apart, so that even narrow rows make several long sequential reads: of 800 rows, the first block
// is rows 0, 100, ..., 700, and the second is rows 1, 101, ..., 701.
//
// STRIP  the most columns in a strip
// SHORT  whether the rows are so few that a column is reduced in one go, with no running total
// strips.cl and common.cl describe the parameters and the functors.

#include "reduce/strips.cl"
#include "reduce/struct_of_arrays.cl"

INLINE void locate_rows(const params_t *p, position_t top, index_t first, index_t gap,
                        position_t *rows)
{
    UNROLLED for (int row = 0; row < UNROLL; row++)
        rows[row] = locate(top, p->reduced, RANK(p->reduced), first + row * gap);
}

// Adds UNROLL rows to one column's total, or only `count` of them if the block is a `tail`.
INLINE void add_rows(context_t c, local MEMBER_T *totals, const position_t *rows,
                     position_t stride, index_t column, index_t count, bool tail)
{
    acc_t block[UNROLL];
    UNROLLED for (int row = 0; row < UNROLL; row++) {
        const position_t at = advance(rows[row], stride, column);
        block[row] = !tail || row < count ? element(c, at) : identity();
    }
    const total_t total = read_total(totals, STRIP, column);
    write_total(totals, STRIP, column, add_block(total, reduce_block(block, UNROLL)));
}

INLINE void reduce_short_column(context_t c, const params_t *p, position_t top)
{
    acc_t acc = element(c, top);
    ROLLED for (index_t step = 1; step < p->steps; step++)
        acc = merge(acc, element(c, locate(top, p->reduced, RANK(p->reduced), step)));
    store(c, top, finish(c, acc));
}

KERNEL reduce_columns_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local MEMBER_T totals[MEMBERS(total_t) * STRIP];
    const position_t stride = inner_stride(p.kept[0]);
    const index_t split = get_group_id(1), first = split * p.split_steps;
    const index_t steps = split_end(&p, split) - first;
    const index_t blocks = steps / UNROLL, left = steps % UNROLL;

    FOR_EACH_GROUP(index, p.strips) {
        const strip_t strip = find_strip(&p, stride, index);
        const index_t width = strip.outputs;
        if (SHORT) {
            ACROSS_LANES(x, 0, width, reduce_short_column(c, &p, advance(strip.at, stride, x)));
            continue;
        }
        ACROSS_LANES(x, 0, width, write_total(totals, STRIP, x, empty_total()));
        position_t rows[UNROLL];
        for (index_t block = 0; block < blocks; block++) {
            locate_rows(&p, strip.at, first + block, blocks, rows);
            ACROSS_LANES(x, 0, width, add_rows(c, totals, rows, stride, x, UNROLL, false));
        }
        if (left) {
            locate_rows(&p, strip.at, first + blocks * UNROLL, 1, rows);
            ACROSS_LANES(x, 0, width, add_rows(c, totals, rows, stride, x, left, true));
        }
        ACROSS_LANES(x, 0, width,
                     store_result(c, &p, advance(strip.at, stride, x), split,
                                  read_total(totals, STRIP, x).value));
    }
}
