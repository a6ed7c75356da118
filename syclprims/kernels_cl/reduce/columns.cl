// One work-item's walk down a vector of neighbouring columns, with UNROLL loads in flight.

#include "reduce/common.cl"

// Adds the block of rows `first`, `first + gap` and so on. Only a `tail` is checked against `end`.
// One that `is_only` has no block before it.
INLINE void add_rows(context_t c, const params_t *p, position_t top, index_t first, index_t gap,
                     index_t end, bool tail, bool is_only, int scales, total_t *totals)
{
    position_t at[UNROLL][VECTOR_WIDTH];
    inputs_t in[UNROLL][VECTOR_WIDTH];
    UNROLLED for (int row = 0; row < UNROLL; row++) {
        const bool is_past = tail && first + row * gap >= end;
        const index_t step = is_past && loads_words() ? first : first + row * gap;
        const position_t start = locate(top, p->reduced, RANK(p->reduced), step);
        vector_positions(start, inner_stride(p->kept[0]), at[row]);
        if (!is_past || loads_words()) load_vector(c, at[row], in[row]);
    }
    EACH_COMPONENT(k) {
        const context_t own = at_own_scale(c, scales, k);
        if (tail && COUNTS) {
            acc_t acc = map(own, in[0][k], at[0][k]);
            UNROLLED for (int row = 1; row < UNROLL; row++) {
                if (first + row * gap >= end) break;
                acc = merge(acc, map(own, in[row][k], at[row][k]));
            }
            totals[k] = is_only ? (total_t){acc} : add_block(totals[k], acc);
            continue;
        }
        acc_t block[UNROLL];
        UNROLLED for (int row = 0; row < UNROLL; row++)
            block[row] =
                !tail || first + row * gap < end ? map(own, in[row][k], at[row][k]) : identity();
        totals[k] = add_block(totals[k], reduce_block(block, UNROLL));
    }
}

// Reduces every `gap`th row from `first` to `end`, into one of `accs` for each column.
// `scales` has the scale of each.
INLINE void reduce_columns(context_t c, const params_t *p, position_t top, index_t first,
                           index_t gap, index_t end, int scales, acc_t *accs)
{
    const index_t start = first;
    total_t totals[VECTOR_WIDTH];
    EACH_COMPONENT(k) totals[k] = empty_total();
    ROLLED for (; first + (UNROLL - 1) * gap < end; first += UNROLL * gap)
        add_rows(c, p, top, first, gap, end, false, false, scales, totals);
    if (first < end) add_rows(c, p, top, first, gap, end, true, first == start, scales, totals);
    EACH_COMPONENT(k) accs[k] = totals[k].value;
}
