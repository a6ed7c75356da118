// Bags on a GPU. With a VECTOR_WIDTH of 1 it takes any strides, and is bag_general.
//
// One work-item reduces one vector of columns over all entries of one bag, and groups share
// nothing. With float rows of 64, 16 neighbouring work-items read each row of a bag together.
//
// Rows that have no aligned vectors are SPREAD instead: with rows of 55, 14 work-items share a row,
// and the first has columns 0, 14, 28 and 42.
//
// UNROLL     rows in flight
// p.items    work-items in all
// p.spread   from one of a work-item's columns to the next. The counter `column` numbers them
// p.columns  in a row
// common.cl and chunks.cl describe the other parameters and the functors.

#include "bag/common.cl"

// Adds a block of entries from `first` on. Only a `tail` is checked against `end`. All the indices
// are loaded first and then all the rows, so that the loads overlap.
INLINE void add_entry_block(context_t c, const params_t *p, const position_t *at, index_t first,
                            index_t end, bool tail, total_t *totals)
{
    position_t steps[UNROLL];
    inputs_t in[UNROLL];
    row_t rows[UNROLL];
    struct { table_t table; } values[UNROLL][VECTOR_WIDTH];
    UNROLLED for (int n = 0; n < UNROLL; n++)
        steps[n] = entry_step(c, p, tail ? min(first + n, end - 1) : first + n);
    UNROLLED for (int n = 0; n < UNROLL; n++) in[n] = load(c, advance(at[0], steps[n], 1));
    UNROLLED for (int n = 0; n < UNROLL; n++) rows[n] = row_of(c, in[n], steps[n]);
    UNROLLED for (int n = 0; n < UNROLL; n++) {
        EACH_COMPONENT(k) values[n][k].table = 0;
        if (rows[n].found && (!tail || first + n < end)) {
            LOAD_VECTOR(values[n], table, rows[n].offset)
        }
    }
    EACH_COMPONENT(k) {
        acc_t block[UNROLL];
        UNROLLED for (int n = 0; n < UNROLL; n++) {
            const acc_t value = map(c, values[n][k].table, in[n]);
            block[n] = n == 0 || !tail || first + n < end ? value : identity();
        }
        totals[k] = add_block(totals[k], reduce_block(block, UNROLL));
    }
}

INLINE void add_entries(context_t c, const params_t *p, const position_t *at, index_t entry,
                        index_t end, total_t *totals)
{
    ROLLED for (; entry + UNROLL <= end; entry += UNROLL)
        add_entry_block(c, p, at, entry, end, false, totals);
    if (UNROLL > 1 && entry < end) add_entry_block(c, p, at, entry, end, true, totals);
}

#if CHUNKED
#define PARTIALS_IN_FLIGHT (VECTOR_WIDTH * sizeof(acc_t) > 16 ? 4 : 8)

INLINE void add_partials(context_t c, const params_t *p, const position_t *at, index_t chunk,
                         index_t end, total_t *totals)
{
    ROLLED for (; chunk < end; chunk += PARTIALS_IN_FLIGHT) {
        struct { acc_t partial; } values[PARTIALS_IN_FLIGHT][VECTOR_WIDTH];
        UNROLLED for (int n = 0; n < PARTIALS_IN_FLIGHT; n++) {
            LOAD_VECTOR(values[n], partial, min(chunk + n, end - 1) * p->chunk_stride)
        }
        EACH_COMPONENT(k) {
            acc_t block[PARTIALS_IN_FLIGHT];
            UNROLLED for (int n = 0; n < PARTIALS_IN_FLIGHT; n++)
                block[n] = chunk + n < end ? values[n][k].partial : identity();
            totals[k] = add_block(totals[k], reduce_block(block, PARTIALS_IN_FLIGHT));
        }
    }
}
#endif

#include "bag/chunks.cl"

// Whether the component at `at` lies within the row.
INLINE bool is_column(const params_t *p, position_t at)
{
#if SPREAD
    return at.of[AT_column] < p->columns;
#else
    return true;
#endif
}

KERNEL bag_packs(ARGUMENTS)
{
    const context_t c = CONTEXT;
    FOR_EACH_ITEM(item, p.items) {
        const index_t step = SPREAD ? item : item * VECTOR_WIDTH;
        bag_t bag;
        if (!find_bag(c, &p, locate_inner(origin(), p.axes, RANK(p.axes), step), &bag)) continue;
        position_t at[VECTOR_WIDTH];
        bool is_own[VECTOR_WIDTH];
        vector_positions(bag.at, SPREAD ? p.spread : inner_stride(p.axes[0]), at);
        EACH_COMPONENT(k) {
            is_own[k] = is_column(&p, at[k]);
            if (!is_own[k]) at[k] = bag.at; // so that it is safe to read
        }
#if READS_OLD
        struct { old_t old; } before[VECTOR_WIDTH];
        LOAD_VECTOR(before, old, 0)
#endif
        total_t totals[VECTOR_WIDTH];
        EACH_COMPONENT(k) totals[k] = empty_total();
        add_bag(c, &p, at, bag, totals);

        outputs_t out[VECTOR_WIDTH];
        EACH_COMPONENT(k) out[k] = FINISH(totals[k].value, at[k], bag, before[k].old);
        if (!SPREAD) store_vector(c, at, out);
        else EACH_COMPONENT(k) if (is_own[k]) store(c, at[k], out[k]);
    }
}
