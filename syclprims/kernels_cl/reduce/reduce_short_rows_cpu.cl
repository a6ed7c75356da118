// A reduction of many short rows on a CPU, such as `x.sum(axis=1)` with rows of 2 to a few hundred.
//
// One group takes a strip of outputs, ROWS at a time. Its work-items are SIMD lanes, and read each
// row as whole vectors. The last vector of a row steps back, and its repeated lanes are ignored: a
// row of 19 is read at 0, 8 and 11. That leaves ROWS vectors of accumulators. Each step of a
// butterfly then merges them in pairs, until lane k has the result of row k. So eight rows of
// floats cost seven shuffles, and there is no masked load or gather.
//
// A row that is strided or shorter than any vector gets a group of one work-item.
//
// p.kept, p.row    the nest of outputs, and the one reduced axis
// p.strip_width    outputs in a strip. The last strip of a run also takes the remainder
// p.strips_per_run
// p.prefetch_bytes the bytes of the main input that ROWS rows span, if they are worth prefetching
// LEAD             that input's name
// UNIT_OUTPUT      if defined, an output operand whose stride from row to row is 1

#include "include/prefetch.cl"
#include "reduce/mending.cl"
#include "reduce/shuffles.cl"

#define ROWS 8 // and a group has no more lanes
#define EACH_ROW(r) UNROLLED for (int r = 0; r < ROWS; r++)
#define AHEAD_BYTES 4096

INLINE acc_t element(context_t c, position_t at) { return map(c, load(c, at), at); }

INLINE void read_rows(context_t c, const params_t *p, position_t top, acc_t *accs)
{
    const position_t across = inner_stride(p->row), down = p->kept[0].stride;
    const index_t lane = get_local_id(0), last = p->row.extent.value - GROUP_SIZE;
    const bool is_repeat = lane < -p->row.extent.value % (uindex_t)GROUP_SIZE;
    position_t row = advance(top, across, last);
    EACH_ROW(r) {
        const acc_t value = element(c, advance(row, across, lane));
        accs[r] = is_repeat ? identity() : (acc_t)value; // C++ needs the cast
        row = advance(row, down, 1);
    }
    SCALAR_LOOP for (index_t step = 0; step < last; step += GROUP_SIZE)
        EACH_ROW(r) {
            const position_t at = advance(advance(top, down, r), across, step + lane);
            accs[r] = merge_element(accs[r], element(c, at));
        }
}

// Afterwards, lane k has in `accs[n]` the result of row `n * GROUP_SIZE + k`.
INLINE void butterfly(local acc_t *shared, acc_t *accs)
{
    UNROLLED for (int mask = 1; mask < GROUP_SIZE; mask *= 2)
        UNROLLED for (int pair = 0; pair < ROWS / 2; pair++)
            if (pair < ROWS / 2 / mask) {
                const bool odd = get_local_id(0) & mask;
                const acc_t even_row = accs[2 * pair], odd_row = accs[2 * pair + 1];
                const acc_t theirs = exchange(shared, odd ? even_row : odd_row, mask);
                accs[pair] = merge(odd ? odd_row : even_row, theirs);
            }
}

INLINE void mend_row(context_t c, const params_t *p, position_t at, acc_t acc)
{
    if (is_in_range(acc)) return;
    c = at_scale(c, scale_for(acc));
    store(c, at, finish(c, reduce_again(c, at, &p->row, 1, 0, 1, p->row.extent.value), at));
}

// Reduces the group's rows. If it `mends`, a constant, it stores only those that are out of range.
INLINE watch_t reduce_strip(context_t c, const params_t *p, local acc_t *shared, bool mends)
{
    const index_t run = quotient(get_group_id(0), p->strips_per_run), lane = get_local_id(0);
    const index_t strip = get_group_id(0) - run * p->strips_per_run.value;
    const bool is_last = strip + 1 == p->strips_per_run.value;
    const index_t end = is_last ? p->kept[0].extent.value : (strip + 1) * p->strip_width;
    const position_t start = locate(origin(), p->kept + 1, RANK(p->kept) - 1, run);
    position_t stride = p->kept[0].stride;
#ifdef UNIT_OUTPUT
    stride.of[UNIT_OUTPUT] = 1;
#endif

    watch_t watch = start_watch();
    for (index_t first = strip * p->strip_width; first < end; first += ROWS) {
        const position_t top = advance(start, p->kept[0].stride, min(first, end - ROWS));
        global const uchar *ahead = (global const uchar *)(c.LEAD + top.of[AT_LEAD]) + AHEAD_BYTES;
        SCALAR_LOOP for (index_t byte = 0; byte < p->prefetch_bytes; byte += CACHE_LINE)
            prefetch_line(ahead + byte);

        acc_t accs[ROWS];
        read_rows(c, p, top, accs);
        butterfly(shared, accs);
        if (mends)
            SCALAR_LOOP for (int n = 0; n < ROWS / GROUP_SIZE; n++)
                mend_row(c, p, advance(top, stride, n * GROUP_SIZE + lane), accs[n]);
        else
            UNROLLED for (int n = 0; n < ROWS / GROUP_SIZE; n++) {
                const position_t at = advance(top, stride, n * GROUP_SIZE + lane);
                watch_range(&watch, accs[n]);
                store(c, at, finish(c, accs[n], at));
            }
    }
    return watch;
}

KERNEL reduce_short_rows_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local acc_t shared[GROUP_SIZE];
    local int ballot;
    open_ballot(&ballot);
    const watch_t watch = reduce_strip(c, &p, shared, false);
    if (must_mend(&ballot, watch)) reduce_strip(c, &p, shared, true);
}
