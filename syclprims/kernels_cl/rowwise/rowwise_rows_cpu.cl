// A softmax, a norm or the like on a CPU, along an axis that is contiguous.
//
// One group takes a strip of rows at a time, and its work-items are SIMD lanes: with 8 lanes, lane
// 3 has elements 3, 11, 19 and so on of each row. After a pass over the strip, each lane finds the
// statistic of a different row. So no row pays for a logarithm or a division of its own. A strip
// with a row that is out of range is done again, with each row at the scale that it needs.
//
// STRIP         the most rows in a strip
// p.rows, p.row_count, p.along  the nest from row to row, its steps, and the axis along a row
// p.strip_rows  rows in a strip
// p.chunk       rows for each group
// p.ahead       from a row of the source to the same row of the next strip
// passes.cl and held_cpu.cl describe the functors and the other parameters.

#include "rowwise/held_cpu.cl"

#define EACH_ROW(r, strip) SCALAR_LOOP for (index_t r = 0; r < strip.rows; r++)

typedef struct {
    index_t first, rows;
    index_t row_slots;     // in `held`, for each row
    local real_t *held;
    local real_t *totals;  // of each term, for each row, in each lane
    local real_t *settled; // each member of stats_t, for each row
} strip_t;

INLINE position_t find_row(const params_t *p, strip_t strip, index_t r)
{
    return locate(origin(), p->rows, RANK(p->rows), strip.first + r);
}

// The compiler drops the loads of members that a pass doesn't use.
INLINE stats_t recall(strip_t strip, index_t r, bool is_rescaled)
{
    stats_t stats;
    UNROLLED for (int k = 0; k < STATISTICS; k++) stats.of[k] = strip.settled[k * STRIP + r];
#ifdef SCALED
    if (!is_rescaled) stats.of[SCALE_SLOT] = 1; // a constant, so nothing is multiplied by it
#endif
    return stats;
}

INLINE void remember(strip_t strip, index_t r, stats_t stats, int first, int end)
{
    UNROLLED for (int k = first; k < end; k++) strip.settled[k * STRIP + r] = stats.of[k];
}

// A row's last vector steps back to end with it, and has slots of its own. So no load is masked.
INLINE void reduce_row(int pass, context_t c, const params_t *p, position_t row,
                       local real_t *slots, stats_t stats, local real_t *totals)
{
    const position_t stride = inner_stride(p->along);
    const index_t length = p->along.extent.value, lane = get_local_id(0);
    running_t total[LAST_TERMS];
    EACH_TERM(j, pass) total[j] = no_terms(pass);
    index_t step = 0;
    SCALAR_LOOP while (step + BLOCK * GROUP_SIZE <= length) {
        real_t terms[LAST_TERMS][2];
        EACH_TERM(j, pass) terms[j][0] = terms[j][1] = neutral(pass);
        UNROLLED for (int k = 0; k < BLOCK; k++, step += GROUP_SIZE) {
            prefetch_for_later(pass, c, advance(row, stride, step), p->ahead);
            const position_t at = advance(row, stride, step + lane);
            const step_t own = visit(pass, c, at, slots + step + lane, stats);
            EACH_TERM(j, pass) terms[j][k % 2] = combine(pass, terms[j][k % 2], own.terms[j]);
        }
        EACH_TERM(j, pass)
            total[j] = add_terms(pass, total[j], combine(pass, terms[j][0], terms[j][1]));
    }
    real_t rest[LAST_TERMS];
    EACH_TERM(j, pass) rest[j] = neutral(pass);
    SCALAR_LOOP for (; step < length; step += GROUP_SIZE) {
        const index_t start = min(step, length - GROUP_SIZE);
        prefetch_for_later(pass, c, advance(row, stride, start), p->ahead);
        const step_t own =
            visit(pass, c, advance(row, stride, start + lane), slots + step + lane, stats);
        const bool is_repeat = (int)lane < (int)(step - start);
        EACH_TERM(j, pass)
            rest[j] = combine(pass, rest[j], is_repeat ? neutral(pass) : own.terms[j]);
    }
    EACH_TERM(j, pass) totals[j * STRIP * GROUP_SIZE] = combine(pass, total[j].value, rest[j]);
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

INLINE real_t combine_lanes(int pass, strip_t strip, index_t r, int term)
{
    local const real_t *lanes = strip.totals + (term * STRIP + r) * GROUP_SIZE;
    real_t halves[2] = {lanes[0], GROUP_SIZE > 1 ? lanes[GROUP_SIZE / 2] : neutral(pass)};
    UNROLLED for (int k = 1; k < GROUP_SIZE / 2; k++)
        UNROLLED for (int h = 0; h < 2; h++)
            halves[h] = combine(pass, halves[h], lanes[h * GROUP_SIZE / 2 + k]);
    return combine(pass, halves[0], halves[1]);
}

INLINE void settle_row(int pass, context_t c, strip_t strip, index_t r, bool is_rescaled)
{
    stats_t stats = recall(strip, r, is_rescaled);
    EACH_TERM(j, pass) {
        const real_t total = is_sum(pass) ? stats.of[pass + j] : combine_lanes(pass, strip, r, j);
        stats.of[pass + j] = settle(pass + j, c, total, stats);
    }
    remember(strip, r, stats, pass, pass + TERMS_IN(pass));
}

INLINE void make_pass(int pass, context_t c, const params_t *p, strip_t strip, bool is_rescaled)
{
    EACH_ROW(r, strip) {
        const position_t row = find_row(p, strip, r);
        const bool is_new = pass == 0 && !is_rescaled;
        const stats_t stats = is_new ? first_stats(c, load(c, row)) : recall(strip, r, is_rescaled);
        if (is_new) remember(strip, r, stats, FIRST_ROW_INPUT, STATISTICS);
        reduce_row(pass, c, p, row, strip.held + r * strip.row_slots, stats,
                   strip.totals + r * GROUP_SIZE + get_local_id(0));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    // What all lanes add alike compiles to scalar code, which beats gathers. A comparison doesn't.
    if (is_sum(pass)) {
        EACH_ROW(r, strip)
            EACH_TERM(j, pass)
                strip.settled[(pass + j) * STRIP + r] = combine_lanes(pass, strip, r, j);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    ACROSS_LANES(r, 0, strip.rows, settle_row(pass, c, strip, r, is_rescaled));
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Until it `is_rescaled`, a constant, it stops at a row that is out of range, and returns false.
INLINE bool map_strip(context_t c, const params_t *p, strip_t strip, bool is_rescaled)
{
    EACH_PASS(pass) make_pass(pass, c, p, strip, is_rescaled);
    EACH_ROW(r, strip) {
        const stats_t stats = recall(strip, r, is_rescaled);
        if (!is_rescaled && is_out_of_range(c, stats)) return false;
        map_row(c, p, find_row(p, strip, r), strip.held + r * strip.row_slots, stats);
    }
    return true;
}

KERNEL rowwise_rows_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local real_t held[HELD_LENGTH], totals[LAST_TERMS * STRIP * GROUP_SIZE];
    local real_t settled[STATISTICS * STRIP];
    const index_t row_slots = HOLDS * ((p.along.extent.value + GROUP_SIZE - 1) & -GROUP_SIZE);
    const index_t last = min(((index_t)get_group_id(0) + 1) * p.chunk, p.row_count);

    for (index_t first = get_group_id(0) * p.chunk; first < last; first += p.strip_rows) {
        const index_t rows = min(p.strip_rows, last - first);
        const strip_t strip = {first, rows, row_slots, held, totals, settled};
        const bool is_done = map_strip(c, &p, strip, false);
#ifdef SCALED
        if (!is_done) {
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            SCALAR_LOOP for (index_t r = get_local_id(0); r < rows; r += GROUP_SIZE)
                settled[SCALE_SLOT * STRIP + r] = needed_scale(c, recall(strip, r, false));
            barrier(CLK_LOCAL_MEM_FENCE);
            map_strip(c, &p, strip, true);
        }
#endif
        // The next strip starts by remembering its own row inputs.
        if (FIRST_ROW_INPUT < STATISTICS) barrier(CLK_LOCAL_MEM_FENCE);
    }
}
