// One work-item's walk down a pack of neighbouring columns, with UNROLL loads in flight.

#include "lib/reduce.cl"

// Folds the steps `first`, `first + gap` and so on, up to `end` if the block is `ragged`.
INLINE void add_rows(context_t c, const reduction_t *r, position_t top, index_t first, index_t gap,
                     index_t end, bool ragged, total_t *totals)
{
    position_t at[UNROLL][WIDTH];
    inputs_t in[UNROLL][WIDTH];
    UNROLLED for (int row = 0; row < UNROLL; row++) {
        const index_t step = first + row * gap;
        spread(locate(top, r->reduced, REDUCED, step), known_stride(r->kept[0]), at[row]);
        if (!ragged || step < end) load_pack(c, at[row], in[row]);
    }
    EACH_LANE(lane) {
        acc_t block[UNROLL];
        UNROLLED for (int row = 0; row < UNROLL; row++)
            block[row] = !ragged || first + row * gap < end ? map(c, in[row][lane], at[row][lane])
                                                            : identity();
        totals[lane] = add_block(totals[lane], fold_pairwise(block, UNROLL));
    }
}

INLINE void fold_columns(context_t c, const reduction_t *r, position_t top, index_t first,
                         index_t gap, index_t end, acc_t *accs)
{
    total_t totals[WIDTH];
    EACH_LANE(lane) totals[lane] = no_total();
    ROLLED for (; first + (UNROLL - 1) * gap < end; first += UNROLL * gap)
        add_rows(c, r, top, first, gap, end, false, totals);
    if (first < end) add_rows(c, r, top, first, gap, end, true, totals);
    EACH_LANE(lane) accs[lane] = totals[lane].value;
}
