// A reduction on a CPU whose innermost axis is kept. A group streams UNROLL rows at a time across a
// strip of columns, whose totals stay in cache. The rows are far apart, so that even narrow ones
// make several long streams.
//
// STRIP  the most columns in a strip
// SHORT  whether the rows are so few that a column is folded whole, with no total

#include "lib/strips.cl"
#include "lib/planes.cl"

typedef struct {
    bindings_t bindings;
    reduction_t r;
    strips_t strips;
} params_t;

INLINE void locate_rows(const reduction_t *r, position_t top, index_t first, index_t gap,
                        position_t *rows)
{
    UNROLLED for (int row = 0; row < UNROLL; row++)
        rows[row] = locate(top, r->reduced, REDUCED, first + row * gap);
}

// Adds UNROLL rows to one column's total, or only `count` of them if the block is `ragged`.
INLINE void add_rows(context_t c, local PLANE_T *totals, const position_t *rows, position_t stride,
                     index_t column, index_t count, bool ragged)
{
    acc_t block[UNROLL];
    UNROLLED for (int row = 0; row < UNROLL; row++) {
        const position_t at = moved(rows[row], stride, column);
        block[row] = !ragged || row < count ? element(c, at) : identity();
    }
    const total_t total = read_total(totals, STRIP, column);
    write_total(totals, STRIP, column, add_block(total, fold_pairwise(block, UNROLL)));
}

INLINE void reduce_column(context_t c, const reduction_t *r, position_t top)
{
    acc_t acc = element(c, top);
    ROLLED for (index_t step = 1; step < r->steps; step++)
        acc = merge(acc, element(c, locate(top, r->reduced, REDUCED, step)));
    store(c, top, finish(c, acc));
}

KERNEL reduce_columns_cpu(POINTERS const params_t p)
{
    BIND(c, p);
    local PLANE_T totals[PLANES_OF(total_t) * STRIP];
    const position_t stride = known_stride(p.r.kept[0]);
    const index_t part = get_group_id(1), first = part * p.r.part_steps;
    const index_t steps = part_end(&p.r, part) - first;
    const index_t blocks = steps / UNROLL, left = steps % UNROLL;

    FOR_EACH_GROUP(index, p.strips.count) {
        const strip_t strip = find_strip(&p.r, p.strips, stride, index);
        const index_t width = strip.outputs;
        if (SHORT) {
            ACROSS_LANES(x, 0, width, reduce_column(c, &p.r, moved(strip.at, stride, x)));
            continue;
        }
        ACROSS_LANES(x, 0, width, write_total(totals, STRIP, x, no_total()));
        position_t rows[UNROLL];
        for (index_t block = 0; block < blocks; block++) {
            locate_rows(&p.r, strip.at, first + block, blocks, rows);
            ACROSS_LANES(x, 0, width, add_rows(c, totals, rows, stride, x, UNROLL, false));
        }
        if (left) {
            locate_rows(&p.r, strip.at, first + blocks * UNROLL, 1, rows);
            ACROSS_LANES(x, 0, width, add_rows(c, totals, rows, stride, x, left, true));
        }
        ACROSS_LANES(x, 0, width,
                     store_part(c, &p.r, moved(strip.at, stride, x), part,
                                read_total(totals, STRIP, x).value));
    }
}
