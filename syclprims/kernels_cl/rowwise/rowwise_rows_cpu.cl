// A softmax, a norm or the like on a CPU, along an axis that is contiguous.
//
// One group takes a strip of rows at a time, and its work-items are SIMD lanes: with 8 lanes, lane
// 3 has elements 3, 11, 19 and so on of each row. After a pass over the strip, each lane combines
// the 8 totals of a different row, and finds its statistic. So no row pays for a horizontal
// reduction, a logarithm or a division of its own.
//
// STRIP         the most rows in a strip
// p.rows, p.row_count, p.along  the nest from row to row, its steps, and the axis along a row
// p.strip_rows  rows in a strip
// p.chunk       rows for each group
// p.ahead       from a row of the source to the same row of the next strip
// passes.cl and held_cpu.cl describe the functors and the other parameters.

#include "rowwise/held_cpu.cl"

// Each row's statistics so far. Before `pass`, only those of earlier passes have been stored.
INLINE stats_t stats_before(int pass, context_t c, position_t row, local const real_t *settled)
{
    stats_t stats = first_stats(c, load(c, row));
    EACH_PASS(earlier) if (earlier < pass) stats.of[earlier] = settled[earlier * STRIP];
    return stats;
}

// A row's last vector steps back to end with it, and has slots of its own. So no load is masked.
INLINE real_t reduce_row(int pass, context_t c, const params_t *p, position_t row,
                         local real_t *slots, stats_t stats)
{
    const position_t stride = inner_stride(p->along);
    const index_t length = p->along.extent.value, lane = get_local_id(0);
    running_t total = no_terms(pass);
    index_t step = 0;
    SCALAR_LOOP while (step + BLOCK * GROUP_SIZE <= length) {
        real_t terms[2] = {neutral(pass), neutral(pass)};
        UNROLLED for (int k = 0; k < BLOCK; k++, step += GROUP_SIZE) {
            prefetch_for_later(pass, c, advance(row, stride, step), p->ahead);
            const position_t at = advance(row, stride, step + lane);
            const real_t term = visit(pass, c, at, slots + step + lane, stats);
            terms[k % 2] = combine(pass, terms[k % 2], term);
        }
        total = add_terms(pass, total, combine(pass, terms[0], terms[1]));
    }
    real_t rest = neutral(pass);
    SCALAR_LOOP for (; step < length; step += GROUP_SIZE) {
        const index_t start = min(step, length - GROUP_SIZE);
        prefetch_for_later(pass, c, advance(row, stride, start), p->ahead);
        const real_t term =
            visit(pass, c, advance(row, stride, start + lane), slots + step + lane, stats);
        rest = combine(pass, rest, (int)lane < (int)(step - start) ? neutral(pass) : term);
    }
    return combine(pass, total.value, rest);
}

INLINE void map_row(context_t c, const params_t *p, position_t row, local const real_t *slots,
                    stats_t stats)
{
    const index_t length = p->along.extent.value, lane = get_local_id(0);
    SCALAR_LOOP for (index_t step = 0; step < length; step += GROUP_SIZE) {
        const index_t own = min(step, length - GROUP_SIZE) + lane;
        prefetch_for_later(PASSES, c, advance(row, inner_stride(p->along), step), p->ahead);
        map_element(c, advance(row, inner_stride(p->along), own), slots + step + lane, stats);
    }
}

INLINE void settle_row(int pass, context_t c, local const real_t *totals, local real_t *settled)
{
    real_t total = totals[0];
    UNROLLED for (int k = 1; k < GROUP_SIZE; k++) total = combine(pass, total, totals[k]);
    stats_t stats = {0};
    EACH_PASS(earlier) if (earlier < pass) stats.of[earlier] = settled[earlier * STRIP];
    settled[pass * STRIP] = settle(pass, c, total, stats);
}

KERNEL rowwise_rows_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local real_t held[HELD_LENGTH], totals[STRIP * GROUP_SIZE], settled[PASSES * STRIP];
    const index_t row_slots = HOLDS * ((p.along.extent.value + GROUP_SIZE - 1) & -GROUP_SIZE);
    const index_t last = min(((index_t)get_group_id(0) + 1) * p.chunk, p.row_count);

    for (index_t first = get_group_id(0) * p.chunk; first < last; first += p.strip_rows) {
        const index_t count = min(p.strip_rows, last - first);
        EACH_PASS(pass) {
            SCALAR_LOOP for (index_t r = 0; r < count; r++) {
                const position_t at = locate(origin(), p.rows, RANK(p.rows), first + r);
                const stats_t stats = stats_before(pass, c, at, settled + r);
                totals[r * GROUP_SIZE + get_local_id(0)] =
                    reduce_row(pass, c, &p, at, held + r * row_slots, stats);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            ACROSS_LANES(r, 0, count, settle_row(pass, c, totals + r * GROUP_SIZE, settled + r));
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        SCALAR_LOOP for (index_t r = 0; r < count; r++) {
            const position_t at = locate(origin(), p.rows, RANK(p.rows), first + r);
            map_row(c, &p, at, held + r * row_slots, stats_before(PASSES, c, at, settled + r));
        }
    }
}
