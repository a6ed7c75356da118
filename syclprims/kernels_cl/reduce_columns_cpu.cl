// A reduction on a CPU whose innermost axis is kept. A group's work-items are the lanes of one SIMD
// register. They stream UNROLL rows at a time across a strip of columns whose totals stay in cache.
//
// STRIP  the most columns in a strip

#include "lib/reduce.cl"
#include "lib/planes.cl"

typedef struct {
    bindings_t bindings;
    reduction_t r;
    index_t strip;    // columns in each
    divisor_t strips; // in each run of the kept nest
    index_t groups;   // strips in all
} params_t;

// Only the tail diverges, so the body is vector code without masks.
#define FOR_EACH_COLUMN(column, columns, body)                                       \
    {                                                                                \
        index_t start = 0;                                                           \
        ROLLED for (; start + GROUP <= columns; start += GROUP) {                    \
            const index_t column = start + get_local_id(0);                          \
            body;                                                                    \
        }                                                                            \
        const index_t column = start + get_local_id(0);                              \
        if (column < columns) body;                                                  \
    }

// Adds `count` rows to one column's total: UNROLL of them, or fewer if the block is `ragged`.
INLINE void add_rows(context_t c, local PLANE_T *totals, const position_t *rows,
                     index_t count, bool ragged, position_t stride, index_t column)
{
    acc_t block[UNROLL];
    UNROLLED for (int row = 0; row < UNROLL; row++)
        block[row] = !ragged || row < count ? element(c, moved(rows[row], stride, column)) : identity();
    const total_t total = read_total(totals, STRIP, column);
    write_total(totals, STRIP, column, add_block(total, fold_pairwise(block, UNROLL)));
}

KERNEL reduce_columns_cpu(POINTERS const params_t p)
{
    BIND(c, p);
    local PLANE_T totals[PLANES_OF(total_t) * STRIP];
    const position_t stride = known_stride(p.r.kept[0]);
    const index_t part = get_group_id(1), end = part_end(&p.r, part);

    FOR_EACH_GROUP(group, p.groups) {
        const index_t run = quotient(group, p.strips);
        const index_t left = (group - run * p.strips.value) * p.strip;
        const index_t columns = min(p.strip, p.r.kept[0].extent.value - left);
        const position_t top = moved(locate(origin(), p.r.kept + 1, KEPT - 1, run), stride, left);

        FOR_EACH_COLUMN(column, columns, write_total(totals, STRIP, column, no_total()))
        for (index_t step = part * p.r.part_steps; step < end; step += UNROLL) {
            position_t rows[UNROLL];
            UNROLLED for (int row = 0; row < UNROLL; row++)
                rows[row] = locate(top, p.r.reduced, REDUCED, step + row);
            if (step + UNROLL <= end)
                FOR_EACH_COLUMN(column, columns, add_rows(c, totals, rows, UNROLL, false, stride, column))
            else
                FOR_EACH_COLUMN(column, columns, add_rows(c, totals, rows, end - step, true, stride, column))
        }
        FOR_EACH_COLUMN(column, columns,
                        store_part(c, &p.r, moved(top, stride, column), part,
                                   read_total(totals, STRIP, column).value))
    }
}
