// A reduction on a CPU whose innermost axis is kept, such as `x.sum(axis=0)`.
//
// One group takes one split of a strip of columns, whose running totals stay in the cache. Its
// work-items are SIMD lanes, each on a column. It reads UNROLL rows at a time, and takes them far
// apart, so that even narrow rows make several long sequential reads: of 800 rows, the first block
// is rows 0, 100, ..., 700, and the second is rows 1, 101, ..., 701.
//
// STRIP  the most columns in a strip
// SHORT  whether the rows are so few that a column is reduced in one go, with no running total
// LEAD   if defined, an input to prefetch: strips are then so small that the hardware can't. Each
//        row of a strip prefetches `p.prefetch_bytes`, starting `p.ahead` elements further on
// strips.cl and common.cl describe the parameters and the functors.

#include "reduce/mending.cl"
#include "reduce/strips.cl"
#include "reduce/struct_of_arrays.cl"
#include "include/prefetch.cl"

INLINE void locate_rows(const params_t *p, position_t top, index_t first, index_t gap,
                        position_t *rows)
{
    UNROLLED for (int row = 0; row < UNROLL; row++)
        rows[row] = locate(top, p->reduced, RANK(p->reduced), first + row * gap);
}

INLINE void prefetch_row(context_t c, const params_t *p, position_t row)
{
#ifdef LEAD
    prefetch_bytes(c.LEAD + row.of[AT_LEAD] + p->ahead, p->prefetch_bytes);
#endif
}

// Runs `body` for each vector of a strip. `slot` numbers this lane's total, and `x` its column. The
// last vector steps back to end with the strip, and has slots of its own, so no load is masked. In
// a strip narrower than a vector it steps back into the strip before, and stores equal results.
#define ACROSS_COLUMNS(slot, x, width, body)                                     \
    ROLLED for (index_t start_ = 0; start_ < width; start_ += GROUP_SIZE) {      \
        const index_t slot = start_ + get_local_id(0);                           \
        const index_t x = min(start_, width - GROUP_SIZE) + get_local_id(0);     \
        body;                                                                    \
    }

// Adds UNROLL rows to one column's total, or only `count` of them if the block is a `tail`.
INLINE void add_rows(context_t c, local MEMBER_T *totals, index_t slot, const position_t *rows,
                     position_t stride, index_t column, index_t count, bool tail)
{
    acc_t block[UNROLL];
    UNROLLED for (int row = 0; row < UNROLL; row++) {
        const position_t at = advance(rows[row], stride, column);
        block[row] = !tail || row < count ? element(c, at) : identity();
    }
    const total_t total = read_total(totals, STRIP, slot);
    write_total(totals, STRIP, slot, add_block(total, reduce_block(block, UNROLL)));
}

INLINE acc_t reduce_short_column(context_t c, const params_t *p, position_t top)
{
    acc_t acc = element(c, top);
    SCALAR_LOOP for (index_t step = 1; step < p->steps; step++)
        acc = merge_element(acc, element(c, locate(top, p->reduced, RANK(p->reduced), step)));
    return acc;
}

INLINE acc_t result_of(context_t c, const params_t *p, position_t top, local const MEMBER_T *totals,
                       index_t slot)
{
    return SHORT ? reduce_short_column(c, p, top) : read_total(totals, STRIP, slot).value;
}

INLINE void store_column(context_t c, const params_t *p, position_t top, index_t split,
                         local const MEMBER_T *totals, index_t slot, watch_t *watch)
{
    const acc_t acc = result_of(c, p, top, totals, slot);
    watch_range(watch, acc);
    store_result(c, p, top, SHORT ? 0 : split, acc);
}

INLINE void mend_column(context_t c, const params_t *p, position_t top, index_t split,
                        local const MEMBER_T *totals, index_t slot)
{
    const enum scale scale = scale_for(result_of(c, p, top, totals, slot));
    if (scale == UNSCALED) return;
    c = at_scale(c, scale);
    store_result(c, p, top, split, reduce_again(c, top, p->reduced, RANK(p->reduced),
                                                split * p->split_steps, 1, split_end(p, split)));
}

// Leaves the total of each column of a strip in `totals`.
INLINE void add_strip(context_t c, const params_t *p, strip_t strip, index_t split,
                      local MEMBER_T *totals)
{
    const position_t stride = inner_stride(p->kept[0]);
    const index_t first = split * p->split_steps, steps = split_end(p, split) - first;
    const index_t blocks = steps / UNROLL, left = steps % UNROLL, width = strip.outputs;
    ACROSS_COLUMNS(slot, x, width, write_total(totals, STRIP, slot, empty_total()))
    position_t rows[UNROLL];
    for (index_t block = 0; block < blocks; block++) {
        locate_rows(p, strip.at, first + block, blocks, rows);
        UNROLLED for (int row = 0; row < UNROLL; row++) prefetch_row(c, p, rows[row]);
        ACROSS_COLUMNS(slot, x, width, add_rows(c, totals, slot, rows, stride, x, UNROLL, false))
    }
    if (left) {
        locate_rows(p, strip.at, first + blocks * UNROLL, 1, rows);
        for (int row = 0; row < left; row++)
            prefetch_row(c, p, advance(rows[0], p->reduced[0].stride, row));
        ACROSS_COLUMNS(slot, x, width, add_rows(c, totals, slot, rows, stride, x, left, true))
    }
}

KERNEL reduce_columns_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local MEMBER_T totals[MEMBERS(total_t) * STRIP];
    local int ballot;
    open_ballot(&ballot);
    const position_t stride = inner_stride(p.kept[0]);
    const index_t split = get_group_id(1);

    FOR_EACH_GROUP(index, p.strips) {
        const strip_t strip = find_strip(&p, stride, index);
        if (SHORT)
            for (index_t row = 0; row < p.steps; row++)
                prefetch_row(c, &p, locate(strip.at, p.reduced, RANK(p.reduced), row));
        else
            add_strip(c, &p, strip, split, totals);
        watch_t watch = start_watch();
        ACROSS_COLUMNS(slot, x, strip.outputs,
                       store_column(c, &p, advance(strip.at, stride, x), split, totals, slot,
                                    &watch))
        if (must_mend(&ballot, watch))
            ACROSS_COLUMNS(slot, x, strip.outputs,
                           mend_column(c, &p, advance(strip.at, stride, x), split, totals, slot))
    }
}
