// A reduction on a CPU whose innermost axis is reduced, such as `x.sum(axis=1)`.
//
// One group takes one split of a strip of outputs. Its work-items are SIMD lanes: with 8 lanes,
// lane 3 reduces elements 3, 11, 19 and so on of each row, and leaves its result in local memory.
// After one barrier, each lane merges the 8 results of a different output. So no row pays for a
// horizontal reduction of its own.
//
// One sequential read can't keep a core's memory system busy, and four far apart are a third
// faster. So the kernel reads several rows at once, or one row from several places:
//
// ROWS_AT_ONCE  how many outputs are read at once, each from its own part of the strip
// STREAMS       from how many places each run is read at once, for when outputs are few
// STRIP         the most outputs in a strip
// SHORT         whether each output is one run, too short to need blocks
// strips.cl and common.cl describe the parameters and the functors.

#include "reduce/mending.cl"
#include "reduce/strips.cl"
#include "reduce/struct_of_arrays.cl"
#include "reduce/shuffles.cl"
#include "include/runs.cl"

#define EACH_ROW(r) UNROLLED for (int r = 0; r < ROWS_AT_ONCE; r++)

// Reduces this lane's share of block `index`, of the `blocks` whole ones in a run.
INLINE acc_t block_of(context_t c, position_t run, position_t stride, index_t index, index_t blocks)
{
    const int share = UNROLL / STREAMS;
    acc_t block[UNROLL];
    UNROLLED for (int k = 0; k < UNROLL; k++) {
        const index_t vector = (k / share * blocks + index) * share + k % share;
        block[k] = element(c, advance(run, stride, vector * GROUP_SIZE + get_local_id(0)));
    }
    return reduce_in_order(block, UNROLL);
}

INLINE void add_blocks(context_t c, const position_t *runs, position_t stride, index_t blocks,
                       total_t *totals)
{
#if defined(ORDINALS_RISE) && STREAMS == 1
    // For argmax and argmin, the loop compares only keys. The best block is then read again to find
    // the ordinal.
    KEY_T best_key[ROWS_AT_ONCE];
    int best_block[ROWS_AT_ONCE];
    EACH_ROW(r) best_key[r] = WORST, best_block[r] = 0;
    for (int index = 0; index < blocks; index++)
        EACH_ROW(r) {
            const KEY_T key = block_of(c, runs[r], stride, index, blocks).x;
            best_block[r] = key BEATS best_key[r] ? index : best_block[r];
            best_key[r] = key BEATS best_key[r] ? key : best_key[r];
        }
    EACH_ROW(r)
        totals[r] = add_block(totals[r], block_of(c, runs[r], stride, best_block[r], blocks));
#else
    SCALAR_LOOP for (index_t index = 0; index < blocks; index++)
        EACH_ROW(r) totals[r] = add_block(totals[r], block_of(c, runs[r], stride, index, blocks));
#endif
}

INLINE void add_step(context_t c, const position_t *runs, position_t stride, index_t step,
                     bool is_repeat, acc_t *accs)
{
    EACH_ROW(r) {
        const acc_t value = element(c, advance(runs[r], stride, step));
        accs[r] = merge(accs[r], is_repeat ? identity() : (acc_t)value); // C++ needs the cast
    }
}

// The last vector steps back if it can, as a masked load of narrow elements is slow.
INLINE void reduce_steps(context_t c, const position_t *runs, position_t stride, index_t first,
                         index_t end, acc_t *accs)
{
    const index_t lane = get_local_id(0), last = end - GROUP_SIZE + lane;
    EACH_ROW(r) accs[r] = identity();
    SCALAR_LOOP for (; first + GROUP_SIZE <= end; first += GROUP_SIZE)
        add_step(c, runs, stride, first + lane, false, accs);
    if (first == end) return;
    if (end >= GROUP_SIZE)
        add_step(c, runs, stride, last, last < first, accs);
    else if (lane < end)
        add_step(c, runs, stride, lane, false, accs);
}

// Reduces this lane's share of one split of the outputs at `at`.
INLINE void reduce_split(context_t c, const params_t *p, const position_t *at, index_t split,
                         acc_t *accs)
{
    const position_t stride = inner_stride(p->reduced[0]);
#if SHORT
    reduce_steps(c, at, stride, 0, p->steps, accs);
#else
    total_t totals[ROWS_AT_ONCE];
    EACH_ROW(r) totals[r] = empty_total();
    FOR_EACH_RUN(run, p->reduced, RANK(p->reduced), split * p->split_steps, split_end(p, split)) {
        position_t runs[ROWS_AT_ONCE];
        EACH_ROW(r) runs[r] = advance(at[r], run.at, 1);
        const index_t blocks = run.length / (UNROLL * GROUP_SIZE);
        const index_t done = blocks * UNROLL * GROUP_SIZE;
        if (blocks) add_blocks(c, runs, stride, blocks, totals);
        if (done < run.length) {
            reduce_steps(c, runs, stride, done, run.length, accs);
            EACH_ROW(r) totals[r] = add_block(totals[r], accs[r]);
        }
    }
    EACH_ROW(r) accs[r] = totals[r].value;
#endif
}

INLINE acc_t merge_lanes(local const MEMBER_T *results, index_t output)
{
    acc_t lanes[GROUP_SIZE];
    UNROLLED for (int k = 0; k < GROUP_SIZE; k++)
        lanes[k] = read_acc(results, STRIP * GROUP_SIZE, output * GROUP_SIZE + k);
    return reduce_block(lanes, GROUP_SIZE);
}

INLINE void store_output(context_t c, const params_t *p, position_t at, index_t split, acc_t acc,
                         watch_t *watch)
{
    watch_range(watch, acc);
    store_result(c, p, at, split, acc);
}

// All lanes share the work, as the output may be the group's only one.
INLINE void mend_output(context_t c, const params_t *p, position_t at, index_t split, acc_t acc,
                        local acc_t *shared)
{
    if (is_in_range(acc)) return;
    c = at_scale(c, scale_for(acc));
    const index_t first = split * p->split_steps + get_local_id(0);
    acc = reduce_again(c, at, p->reduced, RANK(p->reduced), first, GROUP_SIZE, split_end(p, split));
    SCALAR_LOOP for (int mask = 1; mask < GROUP_SIZE; mask *= 2)
        acc = merge(acc, exchange(shared, acc, mask));
    if (get_local_id(0) == 0) store_result(c, p, at, split, acc);
}

KERNEL reduce_rows_cpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local MEMBER_T results[MEMBERS(acc_t) * STRIP * GROUP_SIZE];
    local acc_t shared[GROUP_SIZE];
    local int ballot;
    open_ballot(&ballot);
    const position_t stride = p.kept[0].stride;
    const index_t split = get_group_id(1), lane = get_local_id(0);
    const strip_t strip = find_strip(&p, stride, get_group_id(0));

    const index_t rounds = (strip.outputs + ROWS_AT_ONCE - 1) / ROWS_AT_ONCE;
    for (index_t round = 0; round < rounds; round++) {
        index_t outputs[ROWS_AT_ONCE]; // those past the strip's end repeat its last
        position_t at[ROWS_AT_ONCE];
        acc_t accs[ROWS_AT_ONCE];
        EACH_ROW(r) outputs[r] = min(r * rounds + round, strip.outputs - 1);
        EACH_ROW(r) at[r] = advance(strip.at, stride, outputs[r]);
        reduce_split(c, &p, at, split, accs);
        EACH_ROW(r) write_acc(results, STRIP * GROUP_SIZE, outputs[r] * GROUP_SIZE + lane, accs[r]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    watch_t watch = start_watch();
    ACROSS_LANES(output, 0, strip.outputs,
                 store_output(c, &p, advance(strip.at, stride, output), split,
                              merge_lanes(results, output), &watch));
    if (must_mend(&ballot, watch))
        SCALAR_LOOP for (index_t output = 0; output < strip.outputs; output++)
            mend_output(c, &p, advance(strip.at, stride, output), split,
                        merge_lanes(results, output), shared);
}
